"""Calling a forecaster: which can be fitted together, and what a valid answer is."""

import json
from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fbrun.base.alignment import aligned
from fbrun.base.disk import as_json
from fbrun.base.limits import LARGEST_NUMBER
from fbrun.contracts.forecaster import Forecast, Forecaster
from fbrun.contracts.window import Window
from fbrun.data.calendar import label

HOW_IT_RUNS = ("device", "accepts_missing", "accepts_categories", "learns_changes", "releases_gil", "windows_at_once")


def execution(model: Forecaster) -> Hashable:
    """How a forecaster is run. Those for which this is equal can be fitted together."""
    return type(model), *(getattr(model, name) for name in HOW_IT_RUNS)


def is_costly(model: Forecaster) -> bool:
    """Whether it is slower to run than to read from the cache."""
    return model.trains if model.costly is None else model.costly


def does_work(model: Forecaster) -> bool:
    """Whether it is more than a quick rule, and so is spread over the cores."""
    return model.trains or is_costly(model)


def checked(result: ArrayLike | Forecast, window: Window) -> Forecast:
    """A forecaster's result as a Forecast with one float for each row. Raises ValueError if it is not valid."""
    forecast = result if isinstance(result, Forecast) else Forecast(result)
    expected = window.n_predict
    values = forecast.values
    # A longer Series is about other rows, such as the training rows, though its index covers these too.
    if isinstance(values, pd.Series) and len(values) <= expected:
        values = aligned(values, pd.RangeIndex(expected), "its forecasts")
    values = np.asarray(values, np.float64)
    if values.shape not in ((expected,), (expected, 1)):
        raise ValueError(
            f"it returned shape {values.shape} for the {expected} rows at {label(window.cutoff)}. Return one value "
            "for each row of window.predict"
        )
    if (np.abs(values) > LARGEST_NUMBER).any():
        raise ValueError(
            f"it returned an infinite forecast, or one beyond {LARGEST_NUMBER:g}, at {label(window.cutoff)}"
        )
    # The details go through JSON, as cached ones do, so that a repeated run gives the same manifest.
    details = json.loads(as_json(dict(forecast.details))) if forecast.details else {}
    coefficients = None if forecast.coefficients is None else np.asarray(forecast.coefficients, np.float64)
    if coefficients is not None and coefficients.shape != (len(window.predictors) + 1,):
        raise ValueError("its coefficients must be a slope for each of window.predictors, and then the intercept")
    return Forecast(values.ravel(), details, coefficients)
