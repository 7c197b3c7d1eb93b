"""Abnormal returns. Events on one day share their regressors, and are fitted together."""

from dataclasses import dataclass

import numpy as np

from fbrun import Floats
from fbrun_events.returns import Returns

_SINGULAR = 1e-10


@dataclass(frozen=True)
class Timing:
    """In trading days from the event."""

    estimation: range
    window: range
    fewest: int  # days with a return in the estimation period


@dataclass(frozen=True)
class Abnormal:
    """A row for each event. Where there is no result, it is NaN."""

    daily: Floats  # a column for each day of the window
    errors: Floats  # the standard error of each day's, and last that of their sum
    coefficients: Floats
    observed: np.ndarray  # days in the estimation period
    freedom: np.ndarray
    complete: np.ndarray  # whether every return in the window is there
    residual_sums: dict[int, Floats]  # by event day: of the tested events' residuals, each at unit length


def abnormal_returns(
    returns: Returns,
    factors: Floats,
    risk_free: Floats,
    securities: np.ndarray,
    days: np.ndarray,
    timing: Timing,
    fitted: bool,
) -> Abnormal:
    """`factors` has a row for each trading day, and first the market. If not `fitted`, that is just subtracted."""
    count, length, width = len(days), len(timing.window), factors.shape[1] + 1
    daily, errors, coefficients = (np.full((count, columns), np.nan) for columns in (length, length + 1, width))
    observed, complete, residual_sums = np.zeros(count, np.int64), np.zeros(count, bool), {}
    before, after = max(-timing.estimation.start, 0), max(timing.window.stop, 0)
    factors, risk_free = (
        np.pad(each, [(before, after)] + [(0, 0)] * (each.ndim - 1), constant_values=np.nan)
        for each in (factors, risk_free)
    )
    order = np.argsort(days, kind="stable")
    distinct, starts = np.unique(days[order], return_index=True)
    for day, events in zip(distinct.tolist(), np.split(order, starts[1:]), strict=False):
        (old, X_old), (new, X_new) = (
            (
                returns.around(securities[events], day + span.start, day + span.stop) - risk_free[at],
                factors[at],
            )
            for span in (timing.estimation, timing.window)
            for at in [slice(before + day + span.start, before + day + span.stop)]
        )
        if not fitted:
            old, new, X_old, X_new = old - X_old[:, 0], new - X_new[:, 0], X_old[:, :0], X_new[:, :0]
        fit = _Fit(old, X_old, timing.fewest)
        observed[events], complete[events] = fit.observed, ~(np.isnan(new).any(axis=1) | np.isnan(X_new).any())
        if fitted:
            daily[events], coefficients[events] = new - fit.predicted(X_new), fit.coefficients()
            errors[events] = fit.errors(X_new)
        else:
            daily[events], errors[events] = new, fit.spread[:, None] * np.sqrt([*[1] * length, length])
        residual_sums[day] = fit.unit_residuals(complete[events])
    daily[~complete] = np.nan
    return Abnormal(daily, errors, coefficients, observed, observed - (width if fitted else 1), complete, residual_sums)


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
