import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from fbrun import Sample, Yearly, YearlyTest


@dataclass(frozen=True)
class Averages(YearlyTest):
    """Bias and accuracy as averages over time of each origin year's, or month's, mean or median.

    Every year counts the same, however many firms it has. With --scale, these are the measures of Hou, van Dijk
    and Zhang (2012).

    Parameters
    ----------
    per : {"year", "month"}
        The periods of the origin to average over.
    statistic : {"mean", "median"}
        How each period's rows are summarized.
    versus, lags
        As for `fbrun.YearlyTest`.
    """

    per: Literal["year", "month"] = "year"
    statistic: Literal["mean", "median"] = "mean"

    question = "How biased and how accurate are the forecasts in the average year?"

    def series(self, sample: Sample) -> Iterator[Yearly]:
        rows = sample.rows
        months_spanned = (sample.overlap + 1) * sample.panel.step
        if self.per == "month":
            periods = 12 * rows.origin.dt.year + rows.origin.dt.month
            overlap = months_spanned - 1
        else:
            periods = rows.origin.dt.year
            overlap = math.ceil(months_spanned / 12) - 1
        by_row = rows[["forecast", "actual"]].assign(bias=rows.error, mae=rows.error.abs(), mse=rows.error**2)
        for term, values in by_row.groupby(periods).agg(self.statistic).items():
            series = Yearly(
                term=str(term),
                values=values,
                n=len(rows),
                spec=f"by_{self.per}",
                overlap=overlap,
                compared=term in ("bias", "mae", "mse"),
            )
            if term == "bias":
                series = replace(
                    series,
                    claim=f"the {self.statistic} error is 0 in the average {self.per}",
                    signs=("biased up", "biased down"),
                    nearer_zero=("less biased", "more biased"),
                )
            yield series
