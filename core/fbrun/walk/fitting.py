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
from fbrun.walk.cache.identity import being_fitted
from fbrun.walk.cache.workers import Expectation, WorkerDiffers
from fbrun.walk.calling import checked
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
    count = (workers.jobs or _affordable(windows)) if model.trains and len(pending) > 1 and not gpus else 1

    def finished(run: _Runner, expected: Expectation | None) -> Iterator[list[tuple[Window, list[Forecast]]]]:
        numbers = list(pending)
        for position, results in run(_Work(variants, list(pending.values()), expected)):
            yield list(zip(pending.pop(numbers[position]), results, strict=True))

    with threadpool_limits(1), being_fitted(variants if model.trains else ()) as identities:
        # Local processes are stopped by any error, so a second attempt has new ones, with nothing stale in them.
        attempts: list[_Runner] = []
        if len(gpus) > 1:
            attempts = [lambda work: on_gpus(work, len(work.batches), gpus)] * 2
        elif (address := workers.scheduler) and model.trains and not gpus:
            attempts = [lambda work: on_cluster(work, len(work.batches), address, identities, model.releases_gil)]
        elif count > 1 and not model.releases_gil:
            attempts = [partial(_with_joblib, count, backend="loky", inner_max_num_threads=1)] * 2

        difference = None
        for attempt in attempts:
            try:
                yield from finished(attempt, Expectation.of(identities))
                return
            except WorkerDiffers as error:
                difference = error
        if difference:
            notice = f"{type(model).__name__} is fitted in this process, not by workers: {difference}."
            print(printable(notice), file=sys.stderr)
        yield from finished(partial(_with_joblib, count if model.releases_gil else 1, backend="threading"), None)


def _with_joblib(count: int, work: "_Work", **backend: object) -> Iterator[_Finished]:
    """Each task carries only its own windows."""
    fit_one = joblib.delayed(_fit_batch)
    tasks = (fit_one(work.variants, batch, number, work.expected) for number, batch in enumerate(work.batches))
    with joblib.parallel_config(**backend):
        yield from joblib.Parallel(count, return_as="generator_unordered")(tasks)


def _batches(model: Forecaster, windows: Sequence[Window]) -> list[Sequence[Window]]:
    if size := model.windows_at_once:
        return [windows[start : start + size] for start in range(0, len(windows), size)]
    shares_work = any("forecast_many" in vars(kind) for kind in type(model).__mro__ if kind is not Forecaster)
    return [list(batch) for _, batch in groupby(windows, lambda each: each.cutoff.year if shares_work else each.cutoff)]


def _affordable(windows: Sequence[Window]) -> int:
    largest = max(window.n_train * len(window.predictors) for window in windows) * 8
    fits_in_memory = psutil.virtual_memory().available // (_WORKER_BYTES + _COPIES_OF_A_WINDOW * largest)
    return int(max(1, min(joblib.cpu_count(), fits_in_memory)))


@dataclass(frozen=True)
class _Work:
    """All of a horizon's tasks, for workers that receive the data once and then only numbers."""

    variants: Sequence[Forecaster]
    batches: Sequence[Sequence[Window]]
    expected: Expectation | None  # if it is for other processes

    def __call__(self, number: int) -> _Finished:
        return _fit_batch(self.variants, self.batches[number], number, self.expected)


def _fit_batch(
    variants: Sequence[Forecaster], windows: Sequence[Window], number: int, expected: Expectation | None
) -> _Finished:
    if expected:
        expected.check()
    windows = [replace(window, _keeps_missing=variants[0].accepts_missing) for window in windows]
    results = type(variants[0]).forecast_many(variants, windows)
    return number, [
        [checked(forecast, window) for _, forecast in zip(variants, forecasts, strict=True)]
        for window, forecasts in zip(windows, results, strict=True)
    ]
