"""Ridge and least squares."""

from abc import ABC
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import NonNegativeFloat

from fbrun import BatchForecaster, Floats, Forecast, Forecaster, Regularization, Standardized, Window
from fbrun_forecasters.moments import Moments, moments_of

_PAPER_ALPHA = 30.0
_WINDOWS_AT_ONCE = 60  # each batch scans all the rows of its first window again


@dataclass(frozen=True)
class RidgeOptions(Forecaster, ABC):
    """The options that all ridge regressions share. `Ridge` describes them."""

    alpha: NonNegativeFloat = _PAPER_ALPHA
    penalty: NonNegativeFloat | None = None
    standardize: bool = True

    learns_changes = True
    regularization = Regularization(("alpha", "penalty"), raising="more")
    auto = {
        "alpha": (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1e3, 3e3, 1e4, 3e4, 1e5),
        "penalty": (1e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10),
    }

    def __post_init__(self) -> None:
        if self.penalty is not None and self.alpha != _PAPER_ALPHA:
            raise ValueError("alpha and penalty set the same thing. Give only one.")

    def alpha_for(self, rows: int) -> float:
        """The alpha in force for a window with this many training rows."""
        return self.alpha if self.penalty is None else self.penalty * rows


@dataclass(frozen=True)
class Ridge(RidgeOptions, BatchForecaster):
    """Ridge regression on standardized predictors, with an unpenalized intercept.

    Parameters
    ----------
    alpha : float
        The penalty on the sum of squared coefficients, as in scikit-learn.
    penalty : float, optional
        In place of `alpha`: the penalty per training row (the theory's lambda), which does not fade as a window grows.
    standardize : bool
        If False, the penalty is on the coefficients of the raw predictors.
    """

    costly = False
    releases_gil = True
    windows_at_once = _WINDOWS_AT_ONCE

    @classmethod
    def forecast_many(cls, variants: Sequence[Self], windows: Sequence[Window]) -> Iterator[list[Forecast]]:
        moments = moments_of([window for window in windows if not _is_wide(window)])
        for window in windows:
            if _is_wide(window):
                yield _from_rows(variants, window)
            else:
                yield _from_moments(variants, window, next(moments))


@dataclass(frozen=True)
class OLS(BatchForecaster):
    """Least squares. Collinear predictors share their coefficient."""

    heading = "OLS"
    learns_changes = True
    costly = False
    releases_gil = True
    windows_at_once = _WINDOWS_AT_ONCE

    @classmethod
    def forecast_many(cls, variants: Sequence[Self], windows: Sequence[Window]) -> Iterator[list[Forecast]]:
        return Ridge.forecast_many([Ridge(alpha=0)] * len(variants), windows)


@dataclass(frozen=True)
class SklearnRidge(RidgeOptions):
    """scikit-learn's Ridge: the reference for `ridge`.

    Parameters
    ----------
    alpha, penalty, standardize
        As for `Ridge`.
    """

    heading = "scikit-learn ridge"

    def forecast(self, window: Window) -> Floats:
        from sklearn.linear_model import Ridge as Model
        from sklearn.preprocessing import StandardScaler

        scaler = StandardScaler(with_std=self.standardize)
        model = Model(self.alpha_for(window.n_train)).fit(scaler.fit_transform(window.X_train), window.y_train)
        # Not model.predict, whose rounding of a row depends on how many others there are.
        new = np.ascontiguousarray(scaler.transform(window.X_predict))
        return np.asarray((new * model.coef_).sum(axis=1) + model.intercept_)


def _is_wide(window: Window) -> bool:
    return window.n_train < len(window.predictors)


def _from_moments(variants: Sequence[Ridge], window: Window, moments: Moments) -> list[Forecast]:
    system = _System(moments)
    slopes = np.array([system.slopes(ridge.alpha_for(window.n_train), ridge.standardize) for ridge in variants])
    # One dot product for each forecast: a matrix product would round it according to its neighbours.
    new = window.X_predict
    new -= moments.means[:-1]
    forecasts = moments.means[-1] + np.vecdot(new, slopes[:, None])
    coefficients = np.column_stack([slopes, moments.means[-1] - np.vecdot(slopes, moments.means[:-1])])
    return [Forecast(values, coefficients=row) for values, row in zip(forecasts, coefficients, strict=True)]


def _from_rows(variants: Sequence[Ridge], window: Window) -> list[Forecast]:
    """For more predictors than rows, by the dual form: X'(XX' + alpha I)^-1 y."""
    data = Standardized(window)
    solve = _solver(data.X @ data.X.T, data.y)
    # Unstandardized, XX' would lose small predictors beside large ones to rounding, so those variants use X'X.
    unstandardized = [ridge for ridge in variants if not ridge.standardize]
    from_moments = []
    if unstandardized:
        from_moments = _from_moments(unstandardized, window, next(moments_of([window])))
    forecasts = []
    for ridge in variants:
        if ridge.standardize:
            forecasts.append(data.fitted(solve(ridge.alpha_for(window.n_train)) @ data.X))
        else:
            forecasts.append(from_moments.pop(0))
    return forecasts


class _System:
    """One window's normal equations for standardized predictors. Their eigendecomposition serves every penalty."""

    def __init__(self, moments: Moments) -> None:
        spreads = np.sqrt(np.diag(moments.products)[:-1] / moments.rows)
        self.factors = Standardized.factors(moments.means[:-1], spreads)
        self.gram = moments.products[:-1, :-1] * np.outer(self.factors, self.factors)
        self.cross = moments.products[:-1, -1] * self.factors
        self.solve = _solver(self.gram, self.cross)

    def slopes(self, alpha: float, standardize: bool) -> Floats:
        """The slopes on the raw predictors."""
        if standardize or not alpha:
            return self.solve(alpha) * self.factors
        # The penalty is on raw coefficients. Rescale to a unit diagonal, so that no column is lost to rounding.
        system = self.gram + np.diag(alpha * np.where(self.factors, self.factors, 1) ** 2)
        size = np.sqrt(np.diag(system))
        solve = _solver(system / np.outer(size, size), self.cross / size)
        return np.asarray(solve(0) / size * self.factors)


def _solver(gram: Floats, cross: Floats) -> Callable[[float], Floats]:
    """A function of alpha that solves (gram + alpha I) b = cross."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > values.max(initial=0) * len(values) * 1e-14  # the others are collinearity plus rounding
    values = values[kept]
    vectors = vectors[:, kept]
    coordinates = vectors.T @ cross
    return lambda alpha: vectors @ (coordinates / (values + alpha))
