from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from fbrun import Sample, Yearly, YearlyTest
from fbrun.calendar import ANNUAL, MONTHLY
from fbrun_tests.clauses import bias_clause, difference_clause


@dataclass(frozen=True)
class Averages(YearlyTest):
    """Bias and accuracy as averages over time of each origin year's, or month's, mean or median.

    Every year counts the same, however many firms it has. With --scale, these are the measures of Hou, van Dijk
    and Zhang (2012).

    Parameters
    ----------
    per : {"year", "month", "period"}
        What to average over: the origin's year or month, or the period that is forecast. Integer time has only periods.
    statistic : {"mean", "median"}
        How each period's rows are summarized.
    versus, lags
        As for `fbrun.YearlyTest`.
    """

    per: Literal["year", "month", "period"] = "year"
    statistic: Literal["mean", "median"] = "mean"

    question = "How biased and how accurate are the forecasts in the average year?"
    heading = "Bias and accuracy over time"
    labels = {
        "forecast": "forecast",
        "actual": "actual",
        "mse": "MSE",
        "mae": "MAE",
        "bias": "error",
        "mse_difference": "difference in MSE",
        "mae_difference": "difference in MAE",
        "bias_difference": "difference in error",
        "absolute_bias_difference": "difference in absolute bias",
        "lower mse": "lower MSE",
        "higher mse": "higher MSE",
        "lower mae": "lower MAE",
        "higher mae": "higher MAE",
        "biased up": "too high",
        "biased down": "too low",
    }

    @property
    def tests_the_mean(self) -> bool:  # type: ignore[override]
        return self.statistic == "mean"

    def series(self, sample: Sample) -> Iterator[Yearly]:
        rows = sample.rows
        per = self.per if sample.panel.calendar.has_dates else "period"
        periods, overlap = _periods_and_overlap(sample, per)
        by_row = rows[["forecast", "actual"]].assign(bias=rows.error, mae=rows.error.abs(), mse=rows.error**2)
        for term, values in by_row.groupby(periods).agg(self.statistic).items():
            series = Yearly(
                term=str(term),
                values=values,
                n=len(rows),
                spec=f"by_{per}",
                overlap=overlap,
                compared=term in ("bias", "mae", "mse"),
            )
            if term == "bias":
                series = replace(
                    series,
                    claim=f"the {self.statistic} error is 0 in the average {per}",
                    signs=("biased up", "biased down"),
                    nearer_zero=("less biased", "more biased"),
                )
            yield series

    def table_note(self) -> str:
        return f"Averages of each {self.per}'s {self.statistic}. An error is the actual less the forecast."

    def clause(self, row: Any) -> str:
        if row.term == "bias":
            return bias_clause(row, self.labels)
        return difference_clause(row, self.term_label(row.term).removeprefix("difference in "))


def _periods_and_overlap(sample: Sample, per: str) -> tuple[np.ndarray, float]:
    """Each row's year, month or period, and how many of its neighbours share news with each."""
    rows, calendar = sample.rows, sample.panel.calendar
    if per == "period":
        return rows.time.to_numpy(), sample.overlap
    periods = calendar.years(rows.origin) if per == "year" else MONTHLY.period_of(rows.origin)
    if not calendar.has_months:
        length = (ANNUAL if per == "year" else MONTHLY).period_length
        return periods, round(sample.overlap * calendar.period_length / length, 2)
    months_spanned = (sample.overlap + 1) * calendar.step
    return periods, _yearly_overlap(rows.origin, months_spanned) if per == "year" else float(months_spanned - 1)


def _yearly_overlap(origins: pd.Series, months_spanned: int) -> float:
    """How far neighbouring years' means share news, if each error sums common shocks over the months that it spans.

    A forecast made late in a year shares news with one made early in the next, even at a horizon of a year or less.
    The result is the means' long-run variance over their variance, less 1: the horizon in years less 1, if all
    origins fall in one month.
    """
    origins_by_month = np.bincount(origins.dt.month, minlength=13)
    exposures = np.convolve(origins_by_month, np.ones(months_spanned))  # of one year's mean, to each month's shock
    of_all_years = np.bincount(np.arange(len(exposures)) % 12, exposures)
    return round(float(of_all_years @ of_all_years / (exposures @ exposures)) - 1, 2)
