"""Running forecasters over windows, side by side, one thread each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import joblib
import numpy as np
import psutil
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before thread limits can reach it)
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from fbrun.contracts.forecaster import Forecast, Forecaster
from fbrun.walk.window import Window

_WORKER_BYTES = 300e6
_COPIES_OF_A_WINDOW = 5


def fit(
    variants: Sequence[Forecaster], windows: Sequence[Window], jobs: int | None
) -> Iterator[tuple[Window, list[Forecast]]]:
    """Each window with the forecasts of each variant of one class, latest (and so largest) first."""
    kind = type(variants[0])
    windows = [replace(window, _keeps_missing=kind.accepts_missing) for window in windows]
    shares_work = kind.forecast_many.__func__ is not Forecaster.forecast_many.__func__  # type: ignore[attr-defined]
    by_year = groupby(windows, lambda window: window.cutoff.year if shares_work else window.cutoff)
    batches = [list(batch) for _, batch in by_year][::-1]
    workers = (jobs or _affordable(windows)) if kind.trains and len(batches) > 1 else 1
    backend = {"backend": "threading"} if kind.releases_gil else {"backend": "loky", "inner_max_num_threads": 1}
    with threadpool_limits(1), joblib.parallel_config(**backend):
        tasks = (joblib.delayed(_fit_batch)(variants, batch) for batch in batches)
        for batch, results in zip(batches, joblib.Parallel(workers, return_as="generator")(tasks), strict=True):
            yield from zip(batch, results, strict=True)


def _affordable(windows: Sequence[Window]) -> int:
    largest = max(window.n_train * len(window.predictors) for window in windows) * 8
    fits_in_memory = psutil.virtual_memory().available // (_WORKER_BYTES + _COPIES_OF_A_WINDOW * largest)
    return int(max(1, min(joblib.cpu_count(), fits_in_memory)))


def _fit_batch(variants: Sequence[Forecaster], windows: Sequence[Window]) -> list[list[Forecast]]:
    results = type(variants[0]).forecast_many(variants, windows)
    return [
        [_checked(forecast, window) for _, forecast in zip(variants, forecasts, strict=True)]
        for window, forecasts in zip(windows, results, strict=True)
    ]


def _checked(result: ArrayLike | Forecast, window: Window) -> Forecast:
    forecast = result if isinstance(result, Forecast) else Forecast(result)
    values, expected = np.asarray(forecast.values, np.float64), len(window.predict_ids)
    if values.shape not in ((expected,), (expected, 1)):
        raise ValueError(f"it returned shape {values.shape} for the {expected} rows at {window.cutoff:%Y-%m-%d}")
    if np.isinf(values).any():
        raise ValueError(f"it returned an infinite forecast at {window.cutoff:%Y-%m-%d}")
    return Forecast(values.ravel(), forecast.details)
