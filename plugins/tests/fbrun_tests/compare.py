from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from fbrun import (
    LEVEL,
    EfficiencyTest,
    Estimate,
    Floats,
    Needs,
    NotApplicable,
    Regression,
    RegressionTest,
    Sample,
    difference,
    mean_over_time,
)
from fbrun_tests.pairs import rivals, slope_difference

Loss = Literal["squared", "absolute"]
_POWERS = {"squared": 2, "absolute": 1}
_FEWEST_PERIODS = 20  # for each period that a forecast spans; with fewer, the set drops equals far too often
_DRAWS = 2000


@dataclass(frozen=True)
class Compare(RegressionTest):
    """Two forecasters' slopes on revision and their losses, and the set of those that may be the most accurate.

    Parameters
    ----------
    versus : tuple of str
        The forecasters to compare with. By default each forecaster meets those listed after it.
    loss : {"squared", "absolute"}
        For Diebold and Mariano's test and the model confidence set.
    cluster, lags, specs
        As for `fbrun.Estimation`. `lags` also gives the test of losses plain Newey-West standard errors.
    """

    versus: tuple[str, ...] = ()
    loss: Loss = "squared"

    question = "Do forecasters differ in accuracy, or in how they react to news?"

    def parts(self) -> list[EfficiencyTest]:
        return [
            self,
            DieboldMariano(versus=self.versus, loss=self.loss, lags=self.lags),
            ConfidenceSet(versus=self.versus, loss=self.loss),
        ]

    def needs(self) -> Needs:
        return Needs(variables=["revision"], forecasters=self.versus)

    def regressions(self, sample: Sample) -> Iterator[Regression | Estimate]:
        return rivals(sample, self.versus, slope_difference)


@dataclass(frozen=True)
class DieboldMariano(EfficiencyTest):
    """The mean, over target periods, of the difference between two forecasters' mean losses."""

    versus: tuple[str, ...]
    loss: Loss
    lags: int | None

    label = "loss"

    def run(self, sample: Sample) -> Iterator[Estimate]:
        for estimate in rivals(sample, self.versus, self._difference):
            yield replace(estimate, term=self.label)

    def _difference(self, sample: Sample, other: str) -> Estimate:
        ours, theirs = sample.paired(other)
        gaps = difference(_losses(ours, self.loss), _losses(theirs, self.loss)).groupby(ours.time).mean()
        result = mean_over_time(gaps, sample.overlap, self.lags).judged("more accurate", "less accurate")
        claim = f"the two forecasters' mean {self.loss} errors are equal"
        return replace(result, versus=other, spec="by_period", n=len(ours), hypothesis=claim)


@dataclass(frozen=True)
class ConfidenceSet(EfficiencyTest):
    """The model confidence set of Hansen, Lunde and Nason (2011), on each target period's mean loss."""

    versus: tuple[str, ...]
    loss: Loss

    label = "confidence_set"

    def run(self, sample: Sample) -> Iterator[Estimate]:
        losses = self._common_losses(sample)
        by_period = losses.groupby("time").mean()
        needed = _FEWEST_PERIODS * (sample.overlap + 1)
        if len(by_period) < needed:
            raise NotApplicable(f"The confidence set needs {needed} periods, and there are {len(by_period)}.")
        p_values = _p_values(by_period.to_numpy().tobytes(), forecasters=by_period.shape[1], overlap=sample.overlap)
        p_value = float(p_values[list(by_period).index(sample.forecaster)])
        yield Estimate(
            spec="by_period",
            term=self.label,
            estimate=by_period[sample.forecaster].mean(),
            p_value=p_value,
            n=len(losses),
            n_clusters=len(by_period),
            hypothesis="the forecaster is among the most accurate",
            inference="stationary bootstrap",
        ).judged("outside the confidence set", "outside the confidence set")

    def _common_losses(self, sample: Sample) -> pd.DataFrame:
        """Each forecaster's losses, averaged over any authors, on the rows that all have. One with none is left out."""
        columns = {}
        for name in dict.fromkeys([*sample.lineup, *self.versus]):
            try:
                rows = sample.rows if name == sample.forecaster else sample.rows_of(name, sample.horizon)
            except NotApplicable:
                continue
            columns[name] = _losses(rows, self.loss).groupby([rows.entity, rows.origin, rows.time]).mean()
        if len(columns) < 2:
            raise NotApplicable("There is no other forecaster to compare with.")
        return pd.concat(columns, axis=1, join="inner").sort_index()


def _losses(rows: pd.DataFrame, loss: Loss) -> pd.Series:
    return rows.error.abs() ** _POWERS[loss]


@lru_cache(maxsize=64)  # every forecaster's cell asks for the same set
def _p_values(losses: bytes, forecasters: int, overlap: int) -> Floats:
    """`losses` is a table of periods by forecasters, as bytes so that it can be a key of the cache."""
    from arch.bootstrap import MCS

    table = np.frombuffer(losses).reshape(-1, forecasters)
    table = table / (table.mean() or 1)
    # Forecasters with the same losses have a difference with no variance, so the first of them stands for all.
    first_equal = [np.flatnonzero(np.abs(table.T - column).max(axis=1) < 1e-9)[0] for column in table.T]
    distinct, positions = np.unique(first_equal, return_inverse=True)
    if len(distinct) < 2:
        return np.ones(forecasters)
    confidence_set = MCS(table[:, distinct], size=LEVEL, reps=_DRAWS, block_size=2 * overlap + 1, method="r", seed=0)
    confidence_set.compute()
    return np.asarray(confidence_set.pvalues.sort_index().to_numpy(np.float64)[positions, 0])
