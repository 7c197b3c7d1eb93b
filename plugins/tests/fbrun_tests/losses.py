"""The parts of `compare` that are about accuracy. They share one test, so for two forecasters they agree."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from fbrun import (
    EfficiencyTest,
    Estimate,
    Estimation,
    NotApplicable,
    Regression,
    Sample,
    difference,
    mean_over_time,
)
from fbrun_tests.pairs import rivals

Loss = Literal["squared", "absolute"]
_POWERS = {"squared": 2, "absolute": 1}
_KEY = ["entity", "origin", "target", "time"]
_OUTSIDE = "outside the confidence set"


@dataclass(frozen=True)
class _Losses:
    """Several forecasters' losses on the rows that they all have, each averaged over any authors."""

    rows: pd.DataFrame  # with the geometric mean of their error sizes
    of: dict[str, pd.Series]
    power: int

    @classmethod
    def among(cls, sample: Sample, names: Sequence[str], loss: Loss) -> "_Losses":
        tables = {name: _by_row(sample, name, _POWERS[loss]) for name in sorted(names)}
        joined = pd.concat(tables, axis=1, join="inner").sort_index()
        if joined.empty:
            raise NotApplicable(f"{' and '.join(names)} have no forecast with the same origin and target.")
        rows = joined.index.to_frame(index=False)
        joined = joined.reset_index(drop=True)
        sizes = np.exp(np.mean([joined[name].log_size for name in tables], axis=0))
        rows = rows.assign(author=None, actual=joined[sample.forecaster].actual, error_size=sizes)
        return cls(rows, {name: joined[name].loss for name in names}, _POWERS[loss])

    def gaps(self, first: str, second: str) -> Regression:
        return Regression(
            self.rows,
            outcome=difference(self.of[first], self.of[second]),
            intercept="loss",
            signs=("more accurate", "less accurate"),
            versus=second,
            size_power=self.power,
        )

    def mean(self, name: str) -> float:
        return float(np.average(self.of[name], weights=self.rows.error_size**-self.power))


def _by_row(sample: Sample, name: str, power: int) -> pd.DataFrame:
    rows = sample.rows if name == sample.forecaster else sample.rows_of(name, sample.horizon)
    rows = rows.assign(loss=rows.error.abs() ** power, log_size=np.log(rows.error_size))
    return rows.groupby(_KEY, sort=False)[["loss", "log_size", "actual"]].mean()


def weighted_and_by_period(estimation: Estimation, gaps: Regression, overlap: int) -> list[Estimate]:
    """Two tests that a gap in loss has mean 0: the headline, and the usual one on each target period's plain mean."""
    headline = estimation.headline(gaps, overlap + 1)
    usual = mean_over_time(gaps.outcome.groupby(gaps.rows.time).mean(), overlap, estimation.lags)
    usual = replace(usual, versus=gaps.versus, spec="by_period", term=headline.term, headline=False, n=len(gaps.rows))
    return [headline, usual]


@dataclass(frozen=True, kw_only=True)
class _LossTest(Estimation, EfficiencyTest):
    versus: tuple[str, ...]
    loss: Loss


@dataclass(frozen=True, kw_only=True)
class DieboldMariano(_LossTest):
    """The mean difference between two forecasters' losses: weighted, and over target periods as is usual."""

    label = "loss"

    def run(self, sample: Sample) -> Iterator[Estimate]:
        claim = f"the two forecasters' mean {self.loss} errors are equal"
        for found in rivals(sample, self.versus, self._differences):
            if isinstance(found, Estimate):
                yield replace(found, term=self.label)
            else:
                yield from (replace(each, hypothesis=claim) for each in found)

    def _differences(self, sample: Sample, other: str) -> list[Estimate]:
        gaps = _Losses.among(sample, [sample.forecaster, other], self.loss).gaps(sample.forecaster, other)
        return weighted_and_by_period(self, gaps, sample.overlap)


@dataclass(frozen=True, kw_only=True)
class ConfidenceSet(_LossTest):
    """The forecasters that may be the most accurate: those that no other beats, allowing for the number of rivals."""

    label = "confidence_set"

    def run(self, sample: Sample) -> Iterator[Estimate]:
        losses, own = _Losses.among(sample, self._with_rows(sample), self.loss), sample.forecaster
        others = [name for name in losses.of if name != own]
        result = Estimate(
            spec="weighted",
            term=self.label,
            estimate=losses.mean(own),
            p_value=1.0,
            n=len(losses.rows),
            hypothesis="the forecaster is among the most accurate",
            inference="loss tests, with Bonferroni's bound",
        )
        better = [name for name in others if losses.mean(name) < result.estimate]
        for other in better:
            gaps = losses.gaps(own, other)
            if gaps.outcome.any():
                test = self.headline(gaps, sample.overlap + 1)
                if np.isnan(test.p_value):
                    raise NotApplicable(f"Against {other}: {test.note}")
                result = replace(result, p_value=min(result.p_value, len(others) * test.p_value))
        yield result.judged(_OUTSIDE, _OUTSIDE)

    def _with_rows(self, sample: Sample) -> list[str]:
        names = []
        for name in dict.fromkeys([*sample.lineup, *self.versus]):
            with suppress(NotApplicable):
                sample.rows_of(name, sample.horizon)
                names.append(name)
        if len(names) < 2:
            raise NotApplicable("There is no other forecaster to compare with.")
        return names
