"""Abnormal returns. Events on one day share their regressors, and are fitted together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fbrun import Floats
from fbrun_events.choices import Timing
from fbrun_events.correlation import Residuals
from fbrun_events.markets import Market

_SINGULAR = 1e-10


@dataclass(frozen=True)
class Abnormal:
    """A row for each event. Where there is no result, it is NaN."""

    daily: Floats  # a column for each day of the window
    errors: Floats  # the standard error of each day's, and last that of their sum
    coefficients: Floats
    observed: np.ndarray  # days in the estimation period
    freedom: np.ndarray
    complete: np.ndarray  # whether every return in the window is there
    residuals: list[Residuals]  # of the tested events, by exchange


def abnormal_returns(
    markets: Sequence[Market],
    exchanges: np.ndarray,
    securities: np.ndarray,
    days: np.ndarray,
    timing: Timing,
    fitted: bool,
) -> Abnormal:
    """Each event has its place in `markets`, its security, and its place among that market's trading days.

    If not `fitted`, the market's return is just subtracted.
    """
    count, length, width = len(days), len(timing.window), markets[0].factors.shape[1] + 1
    daily, errors, coefficients = (np.full((count, columns), np.nan) for columns in (length, length + 1, width))
    observed, complete, residuals = np.zeros(count, np.int64), np.zeros(count, bool), []
    for exchange, own in _by_value(exchanges):
        market, sums = markets[exchange], {}
        for day, among_own in _by_value(days[own]):
            events = own[among_own]
            old, X_old = market.around(securities[events], day, timing.estimation)
            new, X_new = market.around(securities[events], day, timing.window)
            if not fitted:
                old, new, X_old, X_new = old - X_old[:, 0], new - X_new[:, 0], X_old[:, :0], X_new[:, :0]
            fit = _Fit(old, X_old, timing.fewest)
            observed[events], complete[events] = fit.observed, ~(np.isnan(new).any(axis=1) | np.isnan(X_new).any())
            if fitted:
                daily[events], coefficients[events] = new - fit.predicted(X_new), fit.coefficients()
                errors[events] = fit.errors(X_new)
            else:
                daily[events], errors[events] = new, fit.spread[:, None] * np.sqrt([*[1] * length, length])
            sums[day] = fit.unit_residuals(complete[events])
        residuals.append(Residuals(market.days, np.array(list(sums)), np.array(list(sums.values())), timing.estimation))
    daily[~complete] = np.nan
    return Abnormal(daily, errors, coefficients, observed, observed - (width if fitted else 1), complete, residuals)


def _by_value(values: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each distinct value, in order, with its positions."""
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))


class _Fit:
    """Least squares for each row of Y, on the days that it has."""

    def __init__(self, Y: Floats, X: Floats, fewest: int) -> None:
        usable = ~np.isnan(X).any(axis=1)
        present = ~np.isnan(Y) & usable
        self.observed, weights = present.sum(axis=1), present.astype(np.float64)
        # Centred and at unit scale, so that the normal equations lose no digits.
        self._centre = X[usable].mean(axis=0) if usable.any() else np.zeros(X.shape[1])
        spreads = X[usable].std(axis=0) if usable.any() else np.ones(X.shape[1])
        self._scale = np.where(spreads > _SINGULAR, spreads, np.inf)
        X, Y = np.nan_to_num(self._design(X)), np.where(present, Y, 0)
        width = X.shape[1]
        products = (weights @ (X[:, :, None] * X[:, None]).reshape(len(X), -1)).reshape(-1, width, width)
        solvable = (self.observed >= fewest) & (np.linalg.det(products / len(X)) > _SINGULAR)
        products[~solvable] = np.eye(width)
        self._inverse = np.linalg.inv(products)
        self._slopes = np.vecdot(self._inverse, (Y @ X)[:, None])
        self._residuals = (Y - self._slopes @ X.T) * weights
        self._slopes[~solvable] = np.nan
        squares = np.vecdot(self._residuals, self._residuals)
        varies = solvable & (squares > _SINGULAR**2)
        self._lengths = np.where(varies, np.sqrt(squares), np.nan)
        self.spread = self._lengths / np.sqrt(np.maximum(self.observed - width, 1))

    def predicted(self, X: Floats) -> Floats:
        return np.asarray(self._slopes @ self._design(X).T)

    def coefficients(self) -> Floats:
        slopes = self._slopes[:, 1:] / self._scale
        return np.column_stack([self._slopes[:, 0] - slopes @ self._centre, slopes])

    def errors(self, X: Floats) -> Floats:
        """With the error of the estimates, which all the window's days share."""
        days = self._design(X)
        days = np.vstack([days, days.sum(axis=0)])
        return np.asarray(self.spread[:, None] * np.sqrt(days[:, 0] + np.vecdot(days @ self._inverse, days)))

    def unit_residuals(self, wanted: np.ndarray) -> Floats:
        return np.asarray(np.where(wanted, np.nan_to_num(1 / self._lengths), 0) @ self._residuals)

    def _design(self, X: Floats) -> Floats:
        return np.column_stack([np.ones(len(X)), (X - self._centre) / self._scale])
