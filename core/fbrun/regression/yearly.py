"""The base of every test that averages one number a year, as Fama and MacBeth do."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import pandas as pd
from pydantic import Field

from fbrun.contracts.estimate import NO_DIFFERENCE, Estimate
from fbrun.contracts.sample import Sample
from fbrun.contracts.test import EfficiencyTest, Needs
from fbrun.errors import NotApplicable
from fbrun.regression.series import difference, mean_over_time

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
            yield self._mean(series)
            for year, value in series.values.dropna().items() if series.compared else ():
                if year in _YEARS:
                    yield Estimate(period=str(year), spec=series.spec, term=series.term, headline=False, estimate=value)
        if self.versus and self.versus != sample.forecaster:
            try:
                yield from list(self._differences(sample, self.versus))
            except NotApplicable as reason:
                yield Estimate(versus=self.versus, term="difference", status="not_applicable", note=str(reason))

    def _mean(self, series: Yearly) -> Estimate:
        result = mean_over_time(series.values, series.overlap, self.lags)
        if result.status == "ok" and not series.claim:
            result = result.untested()
        elif series.signs and series.headline:
            result = result.judged(*series.signs)
        named = replace(result, spec=series.spec, term=series.term, headline=series.headline, hypothesis=series.claim)
        return replace(named, n=series.n, adj_r2=series.adj_r2)

    def _differences(self, sample: Sample, other: str) -> Iterator[Estimate]:
        ours, theirs = sample.paired(other)
        pairs = self.series(replace(sample, rows=ours)), self.series(replace(sample, forecaster=other, rows=theirs))
        for own, others in zip(*pairs, strict=True):
            if own.compared:
                claim = f"the two forecasters' {own.term} is the same"
                gap = replace(
                    own,
                    term=f"{own.term}_difference",
                    values=difference(own.values, others.values),
                    claim=claim,
                    signs=None,
                )
                result = replace(self._mean(gap), versus=other)
                yield (
                    result.judged(f"lower {own.term}", f"higher {own.term}", NO_DIFFERENCE) if own.headline else result
                )
