"""Running a horizon's tasks on a Dask cluster, which needs no disk in common with this machine."""

import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import nullcontext, suppress
from importlib.util import find_spec
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from fbrun.caching.code import Unidentifiable, code_of
from fbrun.caching.identity import identify
from fbrun.errors import InputError

_Result = TypeVar("_Result")
_CONNECTING_SECONDS = 10
_one_at_a_time = threading.Lock()


def connect(address: str) -> Any:
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask. Install it with: pip install '.[dask]' in fbrun's folder.")
    from distributed import Client

    try:
        return Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one, and give its address as tcp://HOST:PORT."
        ) from error


def on_cluster(
    work: Callable[[int], _Result], tasks: int, address: str, models: Sequence[object], thread_safe: bool
) -> Iterator[_Result]:
    """work(0), work(1), ..., as they finish. The data inside `work` travels once to each worker."""
    from distributed import KilledWorker, as_completed

    expected: dict[str, str] = {}
    packages: set[str] = set()
    for model in models:
        with suppress(Unidentifiable):  # a notebook's class travels whole, with its code
            identity = identify(model)
            expected |= identity.code.versions
            packages |= identity.packages

    with connect(address) as client, warnings.catch_warnings():
        # As a task, not scattered, so that the scheduler keeps a copy and any worker may die.
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            client.submit(_check_code, frozenset(packages), expected, pure=False).result()
            shared = client.submit(_Parcel(work), pure=False)
            arguments = shared, frozenset(packages), expected, thread_safe
            futures = [client.submit(_run, *arguments, task, pure=False, priority=-task) for task in range(tasks)]
            for future in as_completed(futures, loop=client.loop):
                yield future.result()
        except (KilledWorker, CancelledError) as error:
            raise InputError(
                f"The cluster at {address} could not finish: {error} Check that its scheduler is up and its "
                "workers have memory enough, then run the same command again."
            ) from error


class _Parcel:
    """Keeps Dask from searching the data for tasks."""

    def __init__(self, content: object) -> None:
        self.content = content

    def __call__(self) -> "_Parcel":
        return self


def _run(parcel: Any, packages: frozenset[str], expected: Mapping[str, str], thread_safe: bool, task: int) -> Any:
    _check_code(packages, expected)  # again, since workers may join at any time
    with nullcontext() if thread_safe else _one_at_a_time:
        threadpool_limits(1)  # not restored: another task's thread may be running
        return parcel.content(task)


def _check_code(packages: frozenset[str], expected: Mapping[str, str]) -> None:
    """Other code would give other numbers, which the cache would then keep under this code's name."""
    advice = "Install the same environment on every worker, and restart them."
    try:
        found = code_of(packages).versions
    except Unidentifiable as reason:
        raise InputError(f"On a Dask worker, {reason}. {advice}") from None
    if differing := sorted(name for name, version in expected.items() if found.get(name) != version):
        raise InputError(f"A Dask worker differs from this machine in {', '.join(differing)}. {advice}")
