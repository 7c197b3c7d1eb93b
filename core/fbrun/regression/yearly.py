"""The base of every test that averages one number a year, as Fama and MacBeth do."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun.base.errors import NotApplicable
from fbrun.contracts.estimate import NO_DIFFERENCE, Estimate
from fbrun.contracts.sample import Sample
from fbrun.contracts.test import EfficiencyTest, Needs
from fbrun.regression.series import difference, mean_over_time, persistent_mean

_YEARS = range(1000, 3000)


@dataclass(frozen=True)
class Yearly:
    term: str
    values: pd.Series
    """Indexed by year, or by another whole period number."""
    n: int
    spec: str = "by_year"
    overlap: int = 0
    claim: str = ""
    """In words, the null that the mean is 0. Without one it is not tested."""
    signs: tuple[str, str] | None = None
    """The verdict when the null is rejected from below, and from above."""
    headline: bool = True
    compared: bool = False
    """Whether to give each year's value, and the difference from `versus`."""
    adj_r2: float = float("nan")
    persistent: bool = False
    """Whether the values drift slowly, so that even distant years are alike."""
    nearer_zero: tuple[str, str] | None = None
    """If 0 is the ideal: the verdict when the mean is nearer to it than another forecaster's, and when farther."""

    def mean(self, lags: int | None = None) -> Estimate:
        """With `lags`, the error is plain Newey-West."""
        if self.persistent and lags is None:
            result = persistent_mean(self.values)
        else:
            result = mean_over_time(self.values, self.overlap, lags)
        if result.status == "ok" and not self.claim:
            result = result.untested()
        elif self.signs and self.headline:
            result = result.judged(*self.signs)
        named = replace(result, spec=self.spec, term=self.term, headline=self.headline, hypothesis=self.claim)
        return replace(named, n=self.n, adj_r2=self.adj_r2)

    def differences(self, theirs: pd.Series, lags: int | None = None) -> Iterator[Estimate]:
        """The mean less that of another forecaster's values; and with `nearer_zero`, the same for their sizes."""
        gaps = replace(
            self,
            term=f"{self.term}_difference",
            values=difference(self.values, theirs),
            claim=f"the two forecasters' {self.term} is the same",
            signs=None,
        )
        gap = gaps.mean(lags)
        if self.nearer_zero:
            yield gap
            gap = self._difference_in_size(theirs, gap, lags)
        below, above = self.nearer_zero or (f"lower {self.term}", f"higher {self.term}")
        yield gap.judged(below, above, NO_DIFFERENCE) if self.headline else gap

    def _difference_in_size(self, theirs: pd.Series, gap: Estimate, lags: int | None) -> Estimate:
        """Two means have the same size if their difference is 0 or their sum is, so both nulls must be rejected."""
        sums = difference(self.values, -theirs).dropna()
        total = replace(self, values=sums, claim=gap.hypothesis, signs=None).mean(lags)
        return Estimate(
            spec=self.spec,
            term=f"absolute_{self.term}_difference",
            headline=self.headline,
            estimate=abs(self.values.reindex(sums.index).mean()) - abs(theirs.reindex(sums.index).mean()),
            p_value=float(np.maximum(gap.p_value, total.p_value)),
            n=self.n,
            n_clusters=gap.n_clusters,
            hypothesis=f"the two forecasters' {self.term} is equally far from 0",
            status=gap.status,
            note=gap.note or total.note,
            inference=gap.inference,
        )


@dataclass(frozen=True, kw_only=True)
class YearlyTest(EfficiencyTest):
    versus: str | None = None
    """Also test the differences from this forecaster, on their common rows."""
    lags: Annotated[int, Field(ge=0, le=1000)] | None = None
    """For plain Newey-West errors."""

    side_by_side = True

    @abstractmethod
    def series(self, sample: Sample) -> Iterable[Yearly]: ...

    def needs(self) -> Needs:
        return Needs(forecasters=[self.versus] if self.versus else [])

    def run(self, sample: Sample) -> Iterator[Estimate]:
        for series in self.series(sample):
            yield series.mean(self.lags)
            for year, value in series.values.dropna().items() if series.compared else ():
                if year in _YEARS:
                    yield Estimate(period=str(year), spec=series.spec, term=series.term, headline=False, estimate=value)
        if self.versus and self.versus != sample.forecaster:
            try:
                yield from list(self._differences(sample, self.versus))
            except NotApplicable as reason:
                yield Estimate(versus=self.versus, term="difference", status="not_applicable", note=str(reason))

    def _differences(self, sample: Sample, other: str) -> Iterator[Estimate]:
        ours, theirs = sample.paired(other)
        pairs = self.series(replace(sample, rows=ours)), self.series(replace(sample, forecaster=other, rows=theirs))
        for own, others in zip(*pairs, strict=True):
            if own.compared:
                for estimate in own.differences(others.values, self.lags):
                    yield replace(estimate, versus=other)
