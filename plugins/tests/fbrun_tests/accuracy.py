from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun import Estimate, Needs, NotApplicable, Regression, RegressionTest, Sample, difference
from fbrun.calendar import Calendar

_MOST_NAMED = 5


@dataclass(frozen=True)
class Accuracy(RegressionTest):
    """MSE, MAE, bias, and the win rate against a benchmark, overall and by the target's year.

    Each is a mean, so a regression on a constant gives its standard error and the groups' difference.
    A tie with the benchmark counts as half a win.

    Parameters
    ----------
    benchmark : str
        The forecaster that the win rate is measured against. It is run even if it is not listed.
    cluster, lags, specs
        As for `fbrun.Estimation`.
    """

    benchmark: str = "random_walk"

    question = "How accurate are the forecasts?"
    side_by_side = True
    sweep_term = "mse"

    def needs(self) -> Needs:
        return Needs(forecasters=[self.benchmark])

    def regressions(self, sample: Sample) -> Iterator[Regression | Estimate]:
        rows = sample.rows
        yield Regression(rows, rows.error**2, intercept="mse", nulls={"mse": None})
        yield Regression(rows, rows.error.abs(), intercept="mae", nulls={"mae": None})
        claims = {"bias": "the mean error is 0"}
        yield Regression(rows, rows.error, intercept="bias", claims=claims, signs=("biased up", "biased down"))
        if sample.forecaster == self.benchmark:
            return
        try:
            ours, theirs = sample.paired(self.benchmark)
        except NotApplicable as reason:
            yield Estimate(term="win_rate", versus=self.benchmark, status="not_applicable", note=str(reason))
            return
        yield Regression(
            ours,
            outcome=(1 + np.sign(difference(theirs.error.abs(), ours.error.abs()))) / 2,
            intercept="win_rate",
            nulls={"win_rate": 0.5},
            claims={"win_rate": f"a forecast beats {self.benchmark} half of the time"},
            signs=("loses more often", "wins more often"),
            versus=self.benchmark,
            size_power=0,
        )

    def run(self, sample: Sample) -> Iterator[Estimate]:
        by_year: list[Estimate] = []
        for regression, _, estimates in self.solved(sample):
            yield from estimates
            if regression is not None:
                by_year += _by_year(regression, sample.panel.calendar)
        yield from by_year

    def findings(self, headlines: pd.DataFrame) -> list[str]:
        losses = headlines[(headlines.term == "mse") & (headlines.group == "all")]
        rankings = []
        for horizon, rows in losses.groupby("horizon"):
            ranked = rows.sort_values("estimate")
            if len(ranked) > 1 and ranked.estimate.iloc[0] > 0:
                rankings.append(f"At horizon {horizon}, {_ranking(ranked)}.")
        return rankings + super().findings(headlines)


def _ranking(ranked: pd.DataFrame) -> str:
    """The forecaster with the lowest MSE, and how far the next few are behind it."""
    best, *others = ranked.forecaster
    excesses = ranked.estimate.iloc[1:] / ranked.estimate.iloc[0] - 1
    behind = [f"{name} {excess:+.1%}" for name, excess in zip(others, excesses, strict=True)]
    if len(behind) > _MOST_NAMED:
        behind = [*behind[:_MOST_NAMED], "..."]
    text = f"{best} has the lowest MSE ({', '.join(behind)})"
    if ranked.n.nunique() != 1:  # losses on different rows do not rank the forecasters
        text += ", but the forecasters' rows differ"
    return text


def _by_year(regression: Regression, calendar: Calendar) -> Iterator[Estimate]:
    """The mean of a regression's outcome, for each group and target year."""
    rows = regression.rows
    years = calendar.years(rows.target)
    yearly = regression.outcome.groupby([rows.group, years] if "group" in rows else years).agg(["mean", "size"])
    keys = yearly.index if "group" in rows else [("all", year) for year in yearly.index]
    for (group, year), mean, n in zip(keys, yearly["mean"], yearly["size"], strict=True):
        yield Estimate(
            versus=regression.versus,
            group=group,
            period=str(year),
            term=str(regression.intercept),
            headline=False,
            estimate=mean,
            n=n,
        )
