"""How far the residuals of events that share days move together."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fbrun import Floats


@dataclass(frozen=True)
class Residuals:
    """The estimation residuals of one exchange's events."""

    calendar: np.ndarray  # its trading days, among those of every exchange
    days: np.ndarray  # that have events, in order, as places in the calendar
    sums: Floats  # a row for each: the sum of its events' residuals, each at unit length
    estimation: range


def summed_correlations(exchanges: Sequence[Residuals], window: range) -> float:
    """The sum of the correlations over all ordered pairs of events, including each event with itself.

    A pair's correlation is taken on the dates that both estimation periods hold, and is multiplied by the share of
    the window's dates that the two have in common.
    """
    within = sum(_within(exchange, len(window)) for exchange in exchanges)
    return within + 2 * sum(_between(first, second, window) for first, second in combinations(exchanges, 2))


def _within(exchange: Residuals, length: int) -> float:
    days = exchange.days
    sums = exchange.sums
    total = 0.0
    for lag in range(min(length, sums.shape[1])):
        _, earlier, later = np.intersect1d(days + lag, days, return_indices=True)
        shared = sums.shape[1] - lag
        products = np.vecdot(sums[earlier, lag:], sums[later, :shared]).sum() * sums.shape[1] / shared
        total += products * (2 * (1 - lag / length) if lag else 1)
    return float(total)


def _between(first: Residuals, second: Residuals, window: range) -> float:
    _, in_first, in_second = np.intersect1d(first.calendar, second.calendar, return_indices=True)
    if not len(in_first):
        return 0.0
    ours = _OnCommonDates.of(first, in_first, window)
    theirs = _OnCommonDates.of(second, in_second, window)

    # Every pair of event days whose windows meet.
    lowest = np.searchsorted(theirs.window_stop, ours.window_start, side="right")
    counts = np.maximum(np.searchsorted(theirs.window_start, ours.window_stop) - lowest, 0)
    our = np.repeat(np.arange(len(counts)), counts)
    their = np.arange(counts.sum()) + np.repeat(lowest - np.cumsum(counts) + counts, counts)

    in_window = np.minimum(ours.window_stop[our], theirs.window_stop[their])
    in_window -= np.maximum(ours.window_start[our], theirs.window_start[their])
    shared = np.minimum(ours.stop[our], theirs.stop[their]) - np.maximum(ours.start[our], theirs.start[their])
    weights = in_window / len(window) * np.sqrt(ours.length[our] * theirs.length[their]) / np.maximum(shared, 1)

    lags = theirs.start[their] - ours.start[our]
    width = len(first.estimation)
    total = 0.0
    for lag in np.unique(lags[shared > 0]).tolist():
        pairs = lags == lag
        left = ours.sums[our[pairs], max(lag, 0) : width + min(lag, 0)]
        right = theirs.sums[their[pairs], max(-lag, 0) : width + min(-lag, 0)]
        total += weights[pairs] @ np.vecdot(left, right)
    return float(total)


@dataclass(frozen=True)
class _OnCommonDates:
    """Each event day's window and estimation period, counted in the dates when both exchanges were open."""

    window_start: np.ndarray
    window_stop: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    sums: Floats  # from `start`, and 0 from `stop` on
    length: np.ndarray  # of the estimation period, in the exchange's own days

    @classmethod
    def of(cls, exchange: Residuals, common: np.ndarray, window: range) -> "_OnCommonDates":
        days = exchange.days
        width = len(exchange.estimation)
        first = days + exchange.estimation.start
        end = days + exchange.estimation.stop
        start = np.searchsorted(common, first)
        stop = np.searchsorted(common, end)
        places = start[:, None] + np.arange(width)
        columns = np.clip(common.take(places, mode="clip") - first[:, None], 0, width - 1)
        sums = np.where(places < stop[:, None], np.take_along_axis(exchange.sums, columns, axis=1), 0)
        return cls(
            window_start=np.searchsorted(common, days + window.start),
            window_stop=np.searchsorted(common, days + window.stop),
            start=start,
            stop=stop,
            sums=sums,
            length=np.maximum(end, 0) - np.maximum(first, 0),
        )
