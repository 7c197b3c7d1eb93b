"""Running forecasters over windows, side by side, one thread each."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import joblib
import psutil
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before thread limits can reach it)
from threadpoolctl import threadpool_limits

from fbrun.base.messages import printable
from fbrun.contracts.forecaster import Forecast, Forecaster
from fbrun.contracts.window import Window
from fbrun.walk import devices
from fbrun.walk.cache.identity import Identity, being_fitted
from fbrun.walk.cache.workers import Expectation, WorkerDiffers
from fbrun.walk.calling import checked, does_work, is_costly
from fbrun.walk.cluster import on_cluster
from fbrun.walk.gpus import on_gpus

_WORKER_BYTES = 300e6
_COPIES_OF_A_WINDOW = 5
_Finished = tuple[int, list[list[Forecast]]]  # a batch's number, and each of its windows' forecasts
_Runner = Callable[["_Work"], Iterator[_Finished]]


@dataclass(frozen=True)
class Workers:
    jobs: int | None = None
    scheduler: str | None = None  # a Dask scheduler's address


def fit(
    variants: Sequence[Forecaster], windows: Sequence[Window], workers: Workers
) -> Iterator[list[tuple[Window, list[Forecast]]]]:
    """Batches of windows with each variant's forecasts, as they finish. The latest, and so largest, start first."""
    model = variants[0]
    pending = dict(enumerate(_batches(model, windows)[::-1]))
    gpus = devices.visible_gpus()[: workers.jobs] if model.device == "cuda" else ()
    n_workers = side_by_side(model, windows, workers) if len(pending) > 1 and not gpus else 1

    def finished(run: _Runner, expected: Expectation | None) -> Iterator[list[tuple[Window, list[Forecast]]]]:
        numbers = list(pending)
        for position, results in run(_Work(variants, list(pending.values()), expected)):
            yield list(zip(pending.pop(numbers[position]), results, strict=True))

    stays_here = model.releases_gil and not workers.scheduler and not gpus
    needs_identity = is_costly(model) or (model.trains and not stays_here)
    with threadpool_limits(1), being_fitted(variants if needs_identity else ()) as identities:
        difference = None
        for attempt in _in_other_processes(model, identities, gpus, workers.scheduler, n_workers):
            try:
                yield from finished(attempt, Expectation.of(identities))
                return
            except WorkerDiffers as error:
                difference = error
        if difference:
            notice = f"{type(model).__name__} is fitted in this process, not by workers: {difference}."
            print(printable(notice), file=sys.stderr)
        n_threads = n_workers if model.releases_gil else 1
        yield from finished(partial(_with_joblib, n_threads, backend="threading"), expected=None)


def side_by_side(model: Forecaster, windows: Sequence[Window], workers: Workers) -> int:
    """How many windows this machine fits at once."""
    if model.device == "cuda":
        return max(1, len(devices.visible_gpus()[: workers.jobs]))
    if not does_work(model):
        return 1
    return workers.jobs or _affordable(windows)


def _in_other_processes(
    model: Forecaster, identities: Sequence[Identity], gpus: Sequence[str], scheduler: str | None, n_workers: int
) -> list[_Runner]:
    """The attempts to make at fitting in other processes. There are none if this process should do it.

    Local processes get two. Any error stops them, so the second attempt has new ones, with nothing stale in them.
    """
    if len(gpus) > 1:
        return [lambda work: on_gpus(work, len(work.batches), gpus)] * 2
    if scheduler and does_work(model) and not gpus:
        return [lambda work: on_cluster(work, len(work.batches), scheduler, identities, thread_safe=model.releases_gil)]
    if n_workers > 1 and not model.releases_gil:
        return [partial(_with_joblib, n_workers, backend="loky", inner_max_num_threads=1)] * 2
    return []


def _with_joblib(n_workers: int, work: "_Work", **backend: object) -> Iterator[_Finished]:
    """Each task carries only its own windows."""
    fit_one = joblib.delayed(_fit_batch)
    tasks = (fit_one(work.variants, batch, number, work.expected) for number, batch in enumerate(work.batches))
    with joblib.parallel_config(**backend):
        yield from joblib.Parallel(n_workers, return_as="generator_unordered")(tasks)


def _batches(model: Forecaster, windows: Sequence[Window]) -> list[Sequence[Window]]:
    """The groups of windows that go to `forecast_many` together. A new category starts a new one."""
    alike = groupby(windows, lambda window: window._coding.dummies)
    return [batch for _, some in alike for batch in _batches_of_one_shape(model, list(some))]


def _batches_of_one_shape(model: Forecaster, windows: Sequence[Window]) -> list[Sequence[Window]]:
    size = model.windows_at_once
    if size:
        return [windows[start : start + size] for start in range(0, len(windows), size)]
    shares_work = any("forecast_many" in vars(kind) for kind in type(model).__mro__ if kind is not Forecaster)
    if shares_work:
        return [list(batch) for _, batch in groupby(windows, lambda window: window.cutoff.year)]
    return [list(batch) for _, batch in groupby(windows, lambda window: window.cutoff)]


def _affordable(windows: Sequence[Window]) -> int:
    """How many workers there are cores and free memory for."""
    largest_bytes = max(window.n_train * len(window.predictors) for window in windows) * 8
    fit_in_memory = psutil.virtual_memory().available // (_WORKER_BYTES + _COPIES_OF_A_WINDOW * largest_bytes)
    return int(max(1, min(joblib.cpu_count(), fit_in_memory)))


@dataclass(frozen=True)
class _Work:
    """All of a horizon's tasks, for workers that receive the data once and then only each batch's number."""

    variants: Sequence[Forecaster]
    batches: Sequence[Sequence[Window]]
    expected: Expectation | None  # what another process must match; None in this process

    def __call__(self, number: int) -> _Finished:
        return _fit_batch(self.variants, self.batches[number], number, self.expected)


def _fit_batch(
    variants: Sequence[Forecaster], windows: Sequence[Window], number: int, expected: Expectation | None
) -> _Finished:
    if expected:
        expected.check()
    windows = [replace(window, _keeps_missing=variants[0].accepts_missing) for window in windows]
    results = type(variants[0]).forecast_many(variants, windows)
    batch = []
    for window, forecasts in zip(windows, results, strict=True):
        # The strict zip refuses a plugin that gives too few or too many results.
        batch.append([checked(forecast, window) for _, forecast in zip(variants, forecasts, strict=True)])
    return number, batch
