"""Estimates in rolling windows, and their standard errors, from each period's sums.

An array of sums has one kind of sum on its first axis, and periods on its last. Any axes between hold simulated draws.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fbrun import Floats

Estimator = Callable[[Floats], Floats]
_MOST_VALUES = 1_000_000  # windows times their length; beyond it, windows start several periods apart
_WINDOWS_FOR_DEPENDENCE = 12
_ROUNDING = 1e-10


def mean(sums: Floats) -> Floats:
    count, y = sums
    return np.asarray(y / count)


def slope(sums: Floats) -> Floats:
    count, x, y, xx, xy = sums
    spread = xx - x * x / count
    return np.asarray((xy - x * y / count) / np.where(spread > _ROUNDING * xx, spread, np.nan))


def log_rmse_ratio(sums: Floats) -> Floats:
    theirs, ours = sums
    return np.asarray(np.log(ours / theirs) / 2)


@dataclass(frozen=True)
class Windows:
    """`bandwidth` is the number of neighbouring periods over which serial correlation is measured."""

    periods: int
    length: int
    bandwidth: int

    @property
    def step(self) -> int:
        return min(math.ceil((self.periods - self.length + 1) * self.length / _MOST_VALUES), self.length)

    def of(self, values: np.ndarray) -> np.ndarray:
        """A view whose last two axes are the windows and their periods. The last window ends with the sample."""
        first = (self.periods - self.length) % self.step
        return sliding_window_view(values, self.length, axis=-1)[..., first :: self.step, :]


@dataclass(frozen=True)
class Rolled:
    """Each window's estimate, and its gap from the whole sample's. A window that cannot be tested has NaN errors."""

    estimates: Floats
    std_errors: Floats
    whole: Floats
    gap_errors: Floats
    dependence: Floats  # what serial correlation multiplies a variance by

    @classmethod
    def of(cls, estimator: Estimator, sums: Floats, windows: Windows) -> "Rolled":
        """Each window has a variance of its own, since volatility changes. All share one serial correlation."""
        with np.errstate(all="ignore"):
            estimates, moves = _jackknife(estimator, windows.of(sums))
            whole, whole_moves = _jackknife(estimator, sums)
            variances = np.vecdot(moves, moves)
            variances[~(np.isfinite(variances) & (variances > (_ROUNDING * estimates) ** 2))] = np.nan

            some = slice(None, None, math.ceil(moves.shape[-2] / _WINDOWS_FOR_DEPENDENCE))
            ratios = bartlett(moves[..., some, :], windows.bandwidth) / variances[..., some]
            dependence = np.nansum(ratios, axis=-1) / np.isfinite(ratios).sum(axis=-1)

            # The window is part of the whole sample, so that much of its noise cancels in the gap.
            information = sums[3] if estimator is slope else sums[0]
            share = windows.of(information).sum(axis=-1) / information.sum(axis=-1, keepdims=True)
            outside = np.vecdot(whole_moves, whole_moves)[..., None] - windows.of(whole_moves**2).sum(axis=-1)
            gap_variances = (1 - share) ** 2 * variances + outside
            if estimator is log_rmse_ratio:
                variances = np.maximum(variances, _as_for_a_difference(estimates, windows.of(sums[1] - sums[0])))
            factor = dependence[..., None]
            return cls(estimates, np.sqrt(factor * variances), whole, np.sqrt(factor * gap_variances), dependence)

    @property
    def gaps(self) -> Floats:
        return self.estimates - self.whole[..., None]


def bartlett(scores: Floats, bandwidth: int) -> Floats:
    """Newey and West's variance of the sum along the last axis, with `bandwidth` - 1 lags."""
    padding = [(0, 0)] * (scores.ndim - 1) + [(bandwidth, bandwidth - 1)]
    totals = np.pad(scores, padding).cumsum(axis=-1)
    moving = totals[..., bandwidth:] - totals[..., :-bandwidth]
    return np.asarray(np.vecdot(moving, moving) / bandwidth)


def _as_for_a_difference(estimates: Floats, differences: Floats) -> Floats:
    """The variance that gives a ratio the t statistic of the mean difference in loss.

    Two crisis periods can set a ratio and agree by chance. Leaving out either then hardly moves it.
    """
    variances = differences.var(axis=-1, ddof=1) / differences.shape[-1]
    return np.asarray(np.nan_to_num(variances * (estimates / differences.mean(axis=-1)) ** 2))


def _jackknife(estimator: Estimator, sums: Floats) -> tuple[Floats, Floats]:
    """The estimate, and how far leaving out each period moves it. The squares of those moves sum to its variance."""
    totals = sums.sum(axis=-1, keepdims=True)
    without = estimator(totals - sums)
    without -= without.mean(axis=-1, keepdims=True)
    return estimator(totals)[..., 0], without * math.sqrt(1 - 1 / sums.shape[-1])
