"""Running a horizon's tasks on a Dask cluster, which needs no disk in common with this machine."""

import pickle
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import nullcontext, suppress
from functools import cached_property
from importlib.util import find_spec
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from fbrun.base.errors import InputError
from fbrun.walk.cache.code import Unidentifiable, code_of
from fbrun.walk.cache.identity import Identity

_Result = TypeVar("_Result")
_CONNECTING_SECONDS = 10
_SMALL_BYTES = 1 << 20
_one_at_a_time = threading.Lock()


def connect(address: str) -> Any:
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask. Install it with: pip install 'fbrun[dask]'")
    from distributed import Client

    try:
        return Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one, and give its address as tcp://HOST:PORT."
        ) from error


def on_cluster(
    work: Callable[[int], _Result], tasks: int, address: str, models: Sequence[Identity], thread_safe: bool
) -> Iterator[_Result]:
    """The results of work(0), work(1), ..., as they finish. The data inside `work` travels once to each worker."""
    from distributed import KilledWorker, as_completed

    expected: dict[str, str] = {}
    packages: set[str] = set()
    for identity in models:
        with suppress(Unidentifiable):  # a notebook's class travels whole, with its code
            expected |= identity.code().versions
            packages |= identity.packages

    with connect(address) as client, warnings.catch_warnings():
        # As a task, not scattered, so that the scheduler keeps a copy and any worker may die.
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            shared = client.submit(_Parcel(work), pure=False)
            futures = [
                client.submit(
                    _run, shared, frozenset(packages), expected, thread_safe, task, pure=False, priority=-task
                )
                for task in range(tasks)
            ]
            for future in as_completed(futures, loop=client.loop):
                yield future.result()
        except (KilledWorker, CancelledError) as error:
            raise InputError(
                f"The cluster at {address} could not finish ({type(error).__name__}). Check that its scheduler is up "
                "and its workers have memory enough, then run the same command again."
            ) from error


class _Parcel:
    """An object that is pickled in advance. Dask would send its thousands of small arrays one by one, for minutes."""

    def __init__(self, content: object) -> None:
        import cloudpickle

        self.arrays: list[np.ndarray] = []
        self.rest = cloudpickle.dumps(content, protocol=5, buffer_callback=self._set_aside)

    def _set_aside(self, buffer: pickle.PickleBuffer) -> bool:
        """Keep a large array out of the pickle, to save copying it. True tells pickle to include the buffer."""
        is_small = buffer.raw().nbytes < _SMALL_BYTES
        if not is_small:
            self.arrays.append(np.asarray(buffer.raw()))
        return is_small

    @cached_property
    def content(self) -> Any:
        return pickle.loads(self.rest, buffers=self.arrays)

    def __getstate__(self) -> dict[str, object]:
        return {"rest": self.rest, "arrays": self.arrays}

    def __call__(self) -> "_Parcel":
        """Lets the parcel be submitted as a task whose result is itself."""
        return self


def _run(parcel: _Parcel, packages: frozenset[str], expected: Mapping[str, str], thread_safe: bool, task: int) -> Any:
    _check_code(packages, expected)
    with nullcontext() if thread_safe else _one_at_a_time:
        work = parcel.content
        threadpool_limits(1)  # not restored: another task's thread may be running
        return work(task)


def _check_code(packages: frozenset[str], expected: Mapping[str, str]) -> None:
    """Refuse a worker whose code differs from this machine's. Its numbers would be cached under the wrong code."""
    advice = "Install the same environment on every worker, and restart them."
    try:
        versions = code_of(packages).versions
    except Unidentifiable as reason:
        raise InputError(f"On a Dask worker, {reason}. {advice}") from None
    differing = sorted(name for name, version in expected.items() if versions.get(name) != version)
    if differing:
        raise InputError(f"A Dask worker differs from this machine in {', '.join(differing)}. {advice}")
