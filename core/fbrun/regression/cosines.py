"""A score's variance over time, from its weights on the slowest cosines (Lazarus, Lewis, Stock and Watson 2018).

The constants here were chosen by simulation, as the least that keep the size in benchmarks/size.py.
"""

import math
from dataclasses import dataclass

import numpy as np

from fbrun.base.arrays import Floats

_MOST_COSINES = 200
_OVERLAP = 1.5  # periods of dependence to allow for each period of overlap
_PRIVATE_SIGNALS = 6.0  # the same, for forecasters who learn of a common shock only slowly
_SHORT_PANEL_WITH_NEWS, _SHORT_PANEL = 12.0, 30.0  # a persistent regressor's slope is the more biased
_SKEW = 6.0


@dataclass(frozen=True)
class PeriodSums:
    """For each period: its rows, its share of the leverage, and the sums of the weights and the residuals.

    A row's weights are its part in each tested estimate. They are orthonormal over the rows, and the residuals have
    length 1, so that squares of sums are shares of variance.
    """

    counts: Floats
    leverage: Floats
    weights: Floats  # one row for each restriction
    residuals: Floats

    @property
    def effective_periods(self) -> float:
        return float(self.counts.sum() ** 2 / (self.counts @ self.counts))

    @property
    def weights_between(self) -> Floats:
        return np.asarray(self.weights @ (self.weights / self.counts).T)

    @property
    def residuals_between(self) -> float:
        return float(self.residuals @ (self.residuals / self.counts))

    @property
    def score_between(self) -> Floats:
        return np.asarray(self.weights @ (self.residuals / self.counts))

    def allowance_for_skew(self) -> Floats:
        """A variance to add where the slope between periods offsets the one within them, which skews the score."""
        score = self.score_between
        if not self.residuals_between:
            return np.zeros((len(score), len(score)))
        explained = float(score @ np.linalg.pinv(self.weights_between) @ score)
        correlation = math.sqrt(max(explained, 0) / self.residuals_between)
        return np.asarray(_SKEW * np.outer(score, score) / (self.effective_periods * max(correlation, 1e-6)))


@dataclass(frozen=True)
class Cosines:
    waves: Floats  # one row for each cosine, one column for each period
    df: float

    @classmethod
    def of(cls, sums: PeriodSums, overlap: float, persistent: bool) -> "Cosines":
        """The more of the noise is common to entities, the more it may persist, and the fewer cosines are used."""
        restrictions, periods, rows = len(sums.weights), sums.effective_periods, sums.counts.sum()
        weights_common = min(float(np.trace(sums.weights_between)) / restrictions, 1.0)
        both_common = min(weights_common * sums.residuals_between, 1.0)  # 1 for a series
        width = float(rows) / periods
        common_share = width * both_common / (width * both_common + 1 - both_common)  # of the score's variance

        learning = _PRIVATE_SIGNALS * np.sqrt(both_common) * (1 - both_common) * periods ** (1 / 3)
        dependence = 1 + common_share * (_OVERLAP * overlap + learning)
        count = max(restrictions + 1, round(min((periods - 1) / dependence, _MOST_COSINES)))
        df = min(count, max(restrictions + 1, 2 / float(sums.leverage @ sums.leverage)))

        as_a_jackknife = (1 - sums.counts / rows) / (1 - sums.leverage)
        # A short panel may have missed how large the common shocks can be.
        caution = _SHORT_PANEL if persistent else _SHORT_PANEL_WITH_NEWS
        margin = 1 + caution * common_share * (1 - weights_common) / periods
        return cls(_waves(sums.counts, count) * as_a_jackknife * np.sqrt(margin / count), float(df))

    def variance(self, scores: Floats) -> Floats:
        """`scores` has a row for each restriction, and a column for each period."""
        loadings = scores @ self.waves.T
        return np.asarray(loadings @ loadings.T)


def _waves(counts: Floats, number: int) -> Floats:
    """Cosines on a clock that ticks once a row, made orthonormal and free of the constant under the periods' shares."""
    shares = counts / counts.sum()
    raw = np.cos(np.pi * np.outer(shares.cumsum() - shares / 2, np.arange(number + 1)))
    orthonormal = np.linalg.qr(raw * np.sqrt(shares)[:, None])[0]
    return np.asarray(orthonormal[:, 1:].T / np.sqrt(shares))
