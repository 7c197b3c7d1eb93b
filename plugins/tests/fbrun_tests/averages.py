from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from fbrun import EfficiencyTest, Estimate, Needs, NotApplicable, Sample, mean_over_time


@dataclass(frozen=True)
class Averages(EfficiencyTest):
    """Bias and accuracy as averages over time of each origin year's, or month's, mean or median.

    Every year counts the same, however many firms it has. With --scale, these are the measures of Hou, van Dijk
    and Zhang (2012).
    """

    per: Literal["year", "month"] = "year"
    statistic: Literal["mean", "median"] = "mean"
    versus: str | None = None
    """Also test the differences from this forecaster, on their common rows."""
    lags: Annotated[int, Field(ge=0, le=1000)] | None = None
    """For plain Newey-West errors, in years or months."""

    question = "How biased and how accurate are the forecasts in the average year?"
    side_by_side = True

    def needs(self) -> Needs:
        return Needs(forecasters=[self.versus] if self.versus else [])

    def run(self, sample: Sample) -> Iterator[Estimate]:
        for term, values in self._each_period(sample.rows).items():
            result = replace(self._mean(sample, values, len(sample.rows)), term=str(term))
            if term == "bias":
                yield replace(result, hypothesis="the average error is 0").judged("biased up", "biased down")
            else:
                yield result.untested()
        if self.versus and self.versus != sample.forecaster:
            try:
                ours, theirs = sample.paired(self.versus)
            except NotApplicable as reason:
                yield Estimate(versus=self.versus, status="not_applicable", note=str(reason))
                return
            gaps = self._each_period(ours) - self._each_period(theirs)
            for term in ("bias", "mae", "mse"):
                result = self._mean(sample, gaps[term], len(ours)).judged(f"lower {term}", f"higher {term}")
                claim = f"the two forecasters' {term} is the same"
                yield replace(result, versus=self.versus, term=f"{term}_difference", hypothesis=claim)

    def _each_period(self, rows: pd.DataFrame) -> pd.DataFrame:
        values = rows[["forecast", "actual"]].assign(bias=rows.error, mae=rows.error.abs(), mse=rows.error**2)
        periods = rows.origin.dt.year * 12 + rows.origin.dt.month if self.per == "month" else rows.origin.dt.year
        return values.groupby(periods).agg(self.statistic)

    def _mean(self, sample: Sample, values: pd.Series, n: int) -> Estimate:
        months = (sample.overlap + 1) * sample.panel.step
        overlap = months - 1 if self.per == "month" else -(-months // 12) - 1
        return replace(mean_over_time(values, overlap, self.lags), spec=f"by_{self.per}", n=n)
