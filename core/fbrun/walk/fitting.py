"""Running forecasters over windows, side by side, one thread each."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

import joblib
import numpy as np
import psutil
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before thread limits can reach it)
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from fbrun import devices
from fbrun.contracts.forecaster import Forecast, Forecaster
from fbrun.walk.gpus import on_gpus
from fbrun.walk.window import Window

_WORKER_BYTES = 300e6
_COPIES_OF_A_WINDOW = 5


def execution(model: Forecaster) -> Hashable:
    """Forecasters that agree on this can be fitted together."""
    return type(model), model.device, model.accepts_missing, model.releases_gil, model.windows_at_once


def fit(
    variants: Sequence[Forecaster], windows: Sequence[Window], jobs: int | None
) -> Iterator[tuple[Window, list[Forecast]]]:
    """Each window with the forecasts of each variant, latest (and so largest) first."""
    model = variants[0]
    batches = _batches(model, [replace(window, _keeps_missing=model.accepts_missing) for window in windows])[::-1]
    gpus = devices.visible_gpus()[:jobs] if model.device == "cuda" else ()
    workers = (jobs or _affordable(windows)) if model.trains and len(batches) > 1 and not gpus else 1
    backend = {"backend": "threading"} if model.releases_gil else {"backend": "loky", "inner_max_num_threads": 1}
    with threadpool_limits(1), joblib.parallel_config(**backend):
        if len(gpus) > 1:
            finished = on_gpus(partial(_fit_numbered, variants, batches), len(batches), gpus)
        else:
            tasks = (joblib.delayed(_fit_batch)(variants, batch) for batch in batches)
            finished = joblib.Parallel(workers, return_as="generator")(tasks)
        for batch, results in zip(batches, finished, strict=True):
            yield from zip(batch, results, strict=True)


def _batches(model: Forecaster, windows: list[Window]) -> list[list[Window]]:
    if size := model.windows_at_once:
        return [windows[start : start + size] for start in range(0, len(windows), size)]
    shares_work = any("forecast_many" in vars(kind) for kind in type(model).__mro__ if kind is not Forecaster)
    return [list(batch) for _, batch in groupby(windows, lambda each: each.cutoff.year if shares_work else each.cutoff)]


def _affordable(windows: Sequence[Window]) -> int:
    largest = max(window.n_train * len(window.predictors) for window in windows) * 8
    fits_in_memory = psutil.virtual_memory().available // (_WORKER_BYTES + _COPIES_OF_A_WINDOW * largest)
    return int(max(1, min(joblib.cpu_count(), fits_in_memory)))


def _fit_numbered(variants: Sequence[Forecaster], batches: Sequence[list[Window]], number: int) -> list[list[Forecast]]:
    return _fit_batch(variants, batches[number])


def _fit_batch(variants: Sequence[Forecaster], windows: Sequence[Window]) -> list[list[Forecast]]:
    results = type(variants[0]).forecast_many(variants, windows)
    return [
        [checked(forecast, window) for _, forecast in zip(variants, forecasts, strict=True)]
        for window, forecasts in zip(windows, results, strict=True)
    ]


def checked(result: ArrayLike | Forecast, window: Window) -> Forecast:
    forecast = result if isinstance(result, Forecast) else Forecast(result)
    values, expected = np.asarray(forecast.values, np.float64), len(window.predict_ids)
    if values.shape not in ((expected,), (expected, 1)):
        raise ValueError(f"it returned shape {values.shape} for the {expected} rows at {window.cutoff:%Y-%m-%d}")
    if np.isinf(values).any():
        raise ValueError(f"it returned an infinite forecast at {window.cutoff:%Y-%m-%d}")
    return Forecast(values.ravel(), forecast.details)
