"""A bias, a slope or relative accuracy through time, with a band that holds in all windows at once."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fbrun import Floats, NotApplicable, Sample, difference
from fbrun.calendar import Calendar
from fbrun_tests import suprema
from fbrun_tests.rolling import Estimator, Rolled, Windows, bartlett, log_rmse_ratio, mean, slope
from fbrun_tests.scatters import as_in_the_headline

_FEWEST_PERIODS = 3  # in a window, beyond the overlap
_FEWEST_ROWS = 6
_SHORTEST_DEFAULT = 12
_MOST_WINDOWS_END_TO_END = 50
_SUBJECTS = {
    "bias": "mean error",
    "revision": "slope on revision",
    "forecast": "slope on forecast",
    "rmse_ratio": "RMSE relative to {versus}",
}


@dataclass(frozen=True)
class TimePath:
    """One term in each window. For `rmse_ratio`, `rolled` holds logarithms."""

    term: str
    versus: str
    windows: Windows
    rolled: Rolled
    reference: suprema.Reference
    first: np.ndarray  # each window's first and last target
    last: np.ndarray
    calendar: Calendar
    counts: Floats
    n: int
    usual: Floats  # as published: with equal weights, and for `rmse_ratio` the mean difference in squared error
    usual_t: Floats

    @classmethod
    def of(cls, sample: Sample, term: str, window: int | None, benchmark: str, lags: int | None) -> "TimePath":
        rows, estimator, values, plain = _variables(sample, term, benchmark)
        times, periods = np.unique(rows.time, return_inverse=True)
        # Targets that are several periods apart share less of their news.
        spacing = np.median(np.diff(times)) if len(times) > 1 else 1
        overlap = math.ceil((sample.overlap + 1) / spacing) - 1
        windows = _windows(len(times), overlap, window)
        counts = windows.of(np.bincount(periods)).sum(axis=-1)
        if counts.max() < _FEWEST_ROWS:
            raise NotApplicable(f"A window of {windows.length} periods has under {_FEWEST_ROWS} rows.")

        sums = _by_period(values, periods)
        rolled = Rolled.of(estimator, sums, windows)
        if np.isnan(rolled.std_errors).all():
            raise NotApplicable(f"No standard error for {term}: in no window do enough periods vary.")
        if estimator is slope:
            reference = suprema.for_a_slope(windows, overlap, sums)
        elif estimator is mean:
            reference = suprema.for_a_mean(windows, overlap, float(rolled.dependence))
        else:
            reference = suprema.for_a_ratio(windows, overlap, float(rolled.dependence), len(rows))
        usual, usual_t = _newey_west(_by_period(plain, periods), windows, overlap if lags is None else lags)
        targets = rows.target.groupby(periods)
        return cls(
            term=term,
            versus=benchmark if estimator is log_rmse_ratio else "",
            windows=windows,
            rolled=rolled,
            reference=reference,
            first=windows.of(targets.min().to_numpy())[:, 0],
            last=windows.of(targets.max().to_numpy())[:, -1],
            calendar=sample.panel.calendar,
            counts=counts,
            n=len(rows),
            usual=usual,
            usual_t=usual_t,
        )

    @property
    def subject(self) -> str:
        return _SUBJECTS[self.term].format(versus=self.versus)

    def dates(self, window: int) -> str:
        return f"{Calendar.label(self.first[window])} to {Calendar.label(self.last[window])}"

    @property
    def null(self) -> float:
        return float(self.shown(0.0))

    def shown(self, values: ArrayLike) -> Floats:
        """In the reader's units."""
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(values) if self.versus else values)

    @property
    def band(self) -> tuple[Floats, Floats]:
        reach = self.reference.zero.critical_value * self.rolled.std_errors
        return self.shown(self.rolled.estimates - reach), self.shown(self.rolled.estimates + reach)

    @property
    def differs_from_whole(self) -> np.ndarray:
        return np.abs(self.rolled.gaps) > self.reference.constant.critical_value * self.rolled.gap_errors


def _variables(sample: Sample, term: str, benchmark: str) -> tuple[pd.DataFrame, Estimator, Floats, Floats]:
    """The rows, the estimator, each row's part in its sums with the headline's weights, and the same without them."""
    rows = sample.rows
    if term == "rmse_ratio":
        rows, theirs = sample.paired(benchmark)
        gaps = difference(rows.error**2, theirs.error**2)
        if not gaps.any():
            raise NotApplicable(f"{sample.forecaster} and {benchmark} have the same errors.")
        losses = np.array([theirs.error**2, rows.error**2]) / rows.error_size.to_numpy() ** 2
        return rows, log_rmse_ratio, losses, np.array([np.ones(len(rows)), gaps])
    if term == "bias":
        plain = np.array([np.ones(len(rows)), rows.error])
        return rows, mean, plain / rows.error_size.to_numpy(), plain
    if np.ptp(rows[term]) <= 1e-12 * rows.forecast.abs().max():
        raise NotApplicable(f"The {term} does not vary.")
    net = as_in_the_headline(rows.assign(revision=rows[term]))
    return rows, slope, _products(net.revision, net.error), _products(rows[term] - rows[term].mean(), rows.error)


def _by_period(values: Floats, periods: np.ndarray) -> Floats:
    return np.array([np.bincount(periods, each) for each in values], np.float64)


def _products(x: pd.Series, y: pd.Series) -> Floats:
    return np.array([np.ones(len(x)), x, y, x * x, x * y])


def _windows(periods: int, overlap: int, length: int | None) -> Windows:
    shortest = overlap + _FEWEST_PERIODS
    if periods < 2 * shortest:
        raise NotApplicable(f"Rolling windows need {2 * shortest} target periods at this horizon, not {periods}.")
    if length is None:
        length = min(max(round(periods / 3), _SHORTEST_DEFAULT, 4 * (overlap + 1)), periods // 2)
    shortest = max(shortest, math.ceil(periods / _MOST_WINDOWS_END_TO_END))
    longest = periods * 9 // 10
    if not shortest <= length <= longest:
        raise NotApplicable(f"With {periods} target periods, set fluctuation.window from {shortest} to {longest}.")
    bandwidth = min(max(2 * overlap + 1, round(length / 5)), length // 2)
    return Windows(periods, length, bandwidth)


def _newey_west(sums: Floats, windows: Windows, lags: int) -> tuple[Floats, Floats]:
    """Each window's mean or slope and its t statistic, from that window alone, with no small-sample correction."""
    parts = windows.of(sums)
    totals = parts.sum(axis=-1, keepdims=True)
    with np.errstate(all="ignore"):
        if len(sums) == 2:
            count, y = parts
            estimates, information = mean(totals), totals[0]
            scores = y - estimates * count
        else:
            count, x, y, xx, xy = parts
            x_mean, y_mean = totals[1:3] / totals[0]
            products = xy - x_mean * y - y_mean * x + count * x_mean * y_mean
            squares = xx - 2 * x_mean * x + count * x_mean**2
            estimates, information = slope(totals), squares.sum(axis=-1, keepdims=True)
            scores = products - estimates * squares
        return estimates[:, 0], (estimates * information)[:, 0] / np.sqrt(bartlett(scores, lags + 1))
