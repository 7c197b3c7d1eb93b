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
    freedom: np.ndarray  # residual degrees of freedom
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
    count = len(days)
    length = len(timing.window)
    width = markets[0].factors.shape[1] + 1
    daily = np.full((count, length), np.nan)
    errors = np.full((count, length + 1), np.nan)
    coefficients = np.full((count, width), np.nan)
    observed = np.zeros(count, np.int64)
    complete = np.zeros(count, bool)
    residuals = []
    days_summed = np.append(np.ones(length), length)  # in each column of `errors`
    for exchange, on_exchange in by_value(exchanges):
        market = markets[exchange]
        sums = {}
        for day, on_day in by_value(days[on_exchange]):
            events = on_exchange[on_day]
            old, X_old = market.around(securities[events], day, timing.estimation)
            new, X_new = market.around(securities[events], day, timing.window)
            if not fitted:
                old, X_old = _less_market(old, X_old)
                new, X_new = _less_market(new, X_new)
            fit = _Fit(old, X_old, timing.fewest)
            observed[events] = fit.observed
            complete[events] = ~(np.isnan(new).any(axis=1) | np.isnan(X_new).any())
            if fitted:
                daily[events] = new - fit.predicted(X_new)
                coefficients[events] = fit.coefficients()
                errors[events] = fit.errors(X_new)
            else:
                daily[events] = new
                errors[events] = fit.spread[:, None] * np.sqrt(days_summed)
            sums[day] = fit.unit_residuals(complete[events])
        residuals.append(Residuals(market.days, np.array(list(sums)), np.array(list(sums.values())), timing.estimation))
    daily[~complete] = np.nan
    freedom = observed - (width if fitted else 1)
    return Abnormal(daily, errors, coefficients, observed, freedom, complete, residuals)


def _less_market(returns: Floats, factors: Floats) -> tuple[Floats, Floats]:
    """The returns less the market's, and no factor left to fit."""
    return returns - factors[:, 0], factors[:, :0]


def by_value(values: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each distinct value, in order, with its positions."""
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))


class _Fit:
    """Least squares for each row of Y, on the days that it has."""

    def __init__(self, Y: Floats, X: Floats, fewest: int) -> None:
        usable = ~np.isnan(X).any(axis=1)
        present = ~np.isnan(Y) & usable
        self.observed = present.sum(axis=1)
        weights = present.astype(np.float64)
        # Centred and at unit scale, so that the normal equations lose no digits.
        self._centre = X[usable].mean(axis=0) if usable.any() else np.zeros(X.shape[1])
        spreads = X[usable].std(axis=0) if usable.any() else np.ones(X.shape[1])
        self._scale = np.where(spreads > _SINGULAR, spreads, np.inf)
        X = np.nan_to_num(self._design(X))
        Y = np.where(present, Y, 0)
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
        """The standard errors of each day and of their sum. They include the estimates' error, which the days share."""
        days = self._design(X)
        days = np.vstack([days, days.sum(axis=0)])
        return np.asarray(self.spread[:, None] * np.sqrt(days[:, 0] + np.vecdot(days @ self._inverse, days)))

    def unit_residuals(self, wanted: np.ndarray) -> Floats:
        """The sum of the wanted rows' residuals, each scaled to unit length."""
        return np.asarray(np.where(wanted, np.nan_to_num(1 / self._lengths), 0) @ self._residuals)

    def _design(self, X: Floats) -> Floats:
        return np.column_stack([np.ones(len(X)), (X - self._centre) / self._scale])
