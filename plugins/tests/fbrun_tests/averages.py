from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from fbrun import Sample, Yearly, YearlyTest


@dataclass(frozen=True)
class Averages(YearlyTest):
    """Bias and accuracy as averages over time of each origin year's, or month's, mean or median.

    Every year counts the same, however many firms it has. With --scale, these are the measures of Hou, van Dijk
    and Zhang (2012).
    """

    per: Literal["year", "month"] = "year"
    statistic: Literal["mean", "median"] = "mean"

    question = "How biased and how accurate are the forecasts in the average year?"

    def series(self, sample: Sample) -> Iterator[Yearly]:
        rows, months = sample.rows, (sample.overlap + 1) * sample.panel.step
        periods, overlap = rows.origin.dt.year, -(-months // 12) - 1
        if self.per == "month":
            periods, overlap = 12 * periods + rows.origin.dt.month, months - 1
        values = rows[["forecast", "actual"]].assign(bias=rows.error, mae=rows.error.abs(), mse=rows.error**2)
        for term, each in values.groupby(periods).agg(self.statistic).items():
            series = Yearly(str(term), each, len(rows), f"by_{self.per}", overlap, compared=term not in rows)
            if term == "bias":
                series = replace(
                    series,
                    claim=f"the {self.statistic} error is 0 in the average {self.per}",
                    signs=("biased up", "biased down"),
                    nearer_zero=("less biased", "more biased"),
                )
            yield series
