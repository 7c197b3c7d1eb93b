"""Each entity's own autoregression, fitted afresh at every origin."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field, PositiveInt

from fbrun import Floats, Forecast, Forecaster, InputError, Panel, Window
from fbrun.calendar import Calendar
from fbrun_forecasters.histories import histories, known_mean, periods_ahead, since_latest

_OBSERVATIONS_PER_COEFFICIENT = 3
_COLLINEAR = 1e-10  # the share of a lag's sum of squares that the constant and the shorter lags leave unexplained


@dataclass(frozen=True)
class Autoregression(Forecaster):
    """Each entity's own autoregression, fitted by least squares at every origin and iterated to the target.

        y(t) = a + b1 y(t-1) + ... + bp y(t-p) + u

    An observation that touches a gap is left out. The iteration starts at the latest public outcome, and a row is
    declined if one of the lags that it starts from is missing. A lag that repeats the shorter ones gets a slope of 0.

    A short history can give explosive slopes. They are kept, but each step of the iteration is bounded to the
    history's range, widened by that range on each side. The details count the forecasts that this changed.

    Parameters
    ----------
    order : int
        The number of lags, p.
    seasonal : bool
        Whether y is the seasonal difference of the outcome. With one lag, that is the model of Foster (1977).
    periods : int, optional
        How much history to use, lags included. By default 40 periods or ten years, whichever is more; for data that is
        faster than monthly, and for integer time, 200 periods.
    min_observations : int, optional
        A row whose regression has fewer is declined. By default, three for each coefficient.
    season : int, optional
        For `seasonal`, the periods in a cycle. By default those in a year, or for daily data in a week.
    """

    order: Annotated[int, Field(ge=1, le=100)] = 1
    seasonal: bool = False
    periods: Annotated[int, Field(ge=3, le=10_000)] | None = None
    min_observations: PositiveInt | None = None
    season: Annotated[int, Field(ge=1, le=1000)] | None = None

    heading = "autoregression"
    trains = False
    costly = True
    releases_gil = True

    def __post_init__(self) -> None:
        if self._fewest <= self.order:
            raise ValueError(f"min_observations must be at least {self.order + 1}, the number of coefficients.")
        if self.season and not self.seasonal:
            raise ValueError("season has no effect without seasonal=true.")

    def check(self, panel: Panel) -> None:
        periods = self._periods(panel.calendar)
        needed = self._difference(panel.calendar) + self.order + self._fewest
        if periods < needed:
            raise InputError(
                f"An autoregression of order {self.order} needs {needed} periods of history for {self._fewest} "
                f"observations, but its option periods is {periods}. Raise that, or lower order or min_observations."
            )

    def forecast(self, window: Window) -> Forecast:
        difference, ahead = self._difference(window.calendar), periods_ahead(window)
        chunks = histories(window, self._periods(window.calendar), copies=self.order)
        forecasts, bounded = zip(*(self._iterated(history, difference, ahead) for history in chunks), strict=True)
        return Forecast(np.concatenate(forecasts), {"bounded": sum(bounded)} if any(bounded) else {})

    @property
    def _fewest(self) -> int:
        return self.min_observations or _OBSERVATIONS_PER_COEFFICIENT * (self.order + 1)

    def _periods(self, calendar: Calendar) -> int:
        return self.periods or (max(40, 10 * calendar.season) if calendar.has_months else 200)

    def _difference(self, calendar: Calendar) -> int:
        """Over how many periods the outcome is differenced, or 0."""
        return (self.season or calendar.season) if self.seasonal else 0

    def _iterated(self, history: Floats, difference: int, ahead: int) -> tuple[Floats, int]:
        """Each row's forecast, and how many of them met a bound."""
        series = history[:, difference:] - history[:, :-difference] if difference else history
        mean = known_mean(series)
        series = series - mean[:, None]  # before squaring, or a high level would take all the digits
        intercept, *slopes = _least_squares(series, self.order, self._fewest)
        low, high = np.fmin.reduce(series, axis=1), np.fmax.reduce(series, axis=1)
        low, high = low - (high - low), high + (high - low)

        unseen = since_latest(history)
        lags, outcomes = _latest_first(series, unseen, self.order), _latest_first(history, unseen, difference)
        steps = unseen + ahead
        forecasts, was_bounded = np.full(len(history), np.nan), np.zeros(len(history), bool)
        for step in range(1, steps.max() + 1):
            unbounded = intercept + sum(slope * lag for slope, lag in zip(slopes, lags, strict=True))
            was_bounded |= (step <= steps) & ((unbounded < low) | (unbounded > high))
            lags = [np.clip(unbounded, low, high), *lags[:-1]]
            outcome = mean + lags[0]
            if difference:
                outcome += outcomes[-1]
                outcomes = [outcome, *outcomes[:-1]]
            forecasts = np.where(step == steps, outcome, forecasts)
        return forecasts, int(np.count_nonzero(was_bounded & ~np.isnan(forecasts)))


def _latest_first(values: Floats, skipped: np.ndarray, count: int) -> list[Floats]:
    """So many of each row's values, going back from before its `skipped` last ones."""
    rows, last = np.arange(len(values)), values.shape[1] - 1 - skipped
    return [np.where(last >= back, values[rows, np.maximum(last - back, 0)], np.nan) for back in range(count)]


def _least_squares(series: Floats, order: int, fewest: int) -> Floats:
    """The intercept and then the slopes, with a column for each row of `series`: NaN if it has too few observations."""
    shifted = sliding_window_view(series, series.shape[1] - order, axis=1)  # the longest lag first, the outcome last
    is_complete = ~np.isnan(shifted).any(axis=1, keepdims=True)
    variables = np.zeros((len(series), order + 2, shifted.shape[2]))
    variables[:, :1] = is_complete
    np.copyto(variables[:, 1:-1], shifted[:, -2::-1], where=is_complete)
    np.copyto(variables[:, -1:], shifted[:, -1:], where=is_complete)
    # Each row has a product of its own, so its rounding does not depend on the other rows.
    equations = np.moveaxis(variables[:, :-1] @ variables.mT, 0, -1).copy()
    has_enough = equations[0, 0] >= fewest

    # Gauss-Jordan elimination, for all rows at once. A library's solver would raise for all if one were singular.
    negligible = _COLLINEAR * equations.diagonal().T
    for term in range(order + 1):
        pivot = equations[term, term]
        solved = equations[term] / np.where(pivot > negligible[term], pivot, np.inf)
        equations -= equations[:, term, None] * solved
        equations[term] = solved
    return np.where(has_enough, equations[:, -1], np.nan)
