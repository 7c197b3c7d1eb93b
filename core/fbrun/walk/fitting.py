"""Running forecasters over windows, side by side, one thread each."""

import json
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import joblib
import numpy as np
import psutil
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before thread limits can reach it)
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from fbrun import devices
from fbrun.contracts.forecaster import Forecast, Forecaster
from fbrun.disk import as_json
from fbrun.limits import LARGEST_NUMBER
from fbrun.walk.cluster import on_cluster
from fbrun.walk.gpus import on_gpus
from fbrun.walk.window import Window

_WORKER_BYTES = 300e6
_COPIES_OF_A_WINDOW = 5


@dataclass(frozen=True)
class Workers:
    jobs: int | None = None
    scheduler: str | None = None  # a Dask scheduler's address


def execution(model: Forecaster) -> Hashable:
    """Forecasters that agree on this can be fitted together."""
    return type(model), model.device, model.accepts_missing, model.releases_gil, model.windows_at_once


def fit(
    variants: Sequence[Forecaster], windows: Sequence[Window], workers: Workers
) -> Iterator[list[tuple[Window, list[Forecast]]]]:
    """Batches of windows with each variant's forecasts, as they finish. The latest, and so largest, start first."""
    model = variants[0]
    batches = _batches(model, windows)[::-1]
    work = _Work(variants, batches)
    gpus = devices.visible_gpus()[: workers.jobs] if model.device == "cuda" else ()
    count = (workers.jobs or _affordable(windows)) if model.trains and len(batches) > 1 and not gpus else 1
    backend = {"backend": "threading"} if model.releases_gil else {"backend": "loky", "inner_max_num_threads": 1}
    with threadpool_limits(1), joblib.parallel_config(**backend):
        if len(gpus) > 1:
            finished = on_gpus(work, len(batches), gpus)
        elif workers.scheduler and model.trains and not gpus:
            finished = on_cluster(work, len(batches), workers.scheduler, variants, model.releases_gil)
        else:
            tasks = (joblib.delayed(_fit_batch)(variants, batch, number) for number, batch in enumerate(batches))
            finished = joblib.Parallel(count, return_as="generator_unordered")(tasks)
        for number, results in finished:
            yield list(zip(batches[number], results, strict=True))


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

    def __call__(self, number: int) -> tuple[int, list[list[Forecast]]]:
        return _fit_batch(self.variants, self.batches[number], number)


def _fit_batch(
    variants: Sequence[Forecaster], windows: Sequence[Window], number: int
) -> tuple[int, list[list[Forecast]]]:
    windows = [replace(window, _keeps_missing=variants[0].accepts_missing) for window in windows]
    results = type(variants[0]).forecast_many(variants, windows)
    return number, [
        [checked(forecast, window) for _, forecast in zip(variants, forecasts, strict=True)]
        for window, forecasts in zip(windows, results, strict=True)
    ]


def checked(result: ArrayLike | Forecast, window: Window) -> Forecast:
    forecast = result if isinstance(result, Forecast) else Forecast(result)
    values, expected = np.asarray(forecast.values, np.float64), window.n_predict
    if values.shape not in ((expected,), (expected, 1)):
        raise ValueError(f"it returned shape {values.shape} for the {expected} rows at {window.cutoff:%Y-%m-%d}")
    if (np.abs(values) > LARGEST_NUMBER).any():
        raise ValueError(
            f"it returned an infinite forecast, or one beyond {LARGEST_NUMBER:g}, at {window.cutoff:%Y-%m-%d}"
        )
    # As the cache would return them, so that a repeated run gives the same.
    return Forecast(values.ravel(), json.loads(as_json(dict(forecast.details))) if forecast.details else {})
