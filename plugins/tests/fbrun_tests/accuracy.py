from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun import Estimate, Needs, NotApplicable, Regression, RegressionTest, Sample, difference


@dataclass(frozen=True)
class Accuracy(RegressionTest):
    """MSE, MAE, bias, and the win rate against a benchmark, overall and by the target's year.

    Each is a mean, so a regression on a constant gives its standard error and the groups' difference.
    A tie with the benchmark counts as half a win.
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
        )

    def run(self, sample: Sample) -> Iterator[Estimate]:
        yield from super().run(sample)
        for mean in self.regressions(sample):
            if isinstance(mean, Regression):
                yield from _by_year(mean)

    def findings(self, headlines: pd.DataFrame) -> list[str]:
        rankings = []
        for horizon, rows in headlines[(headlines.term == "mse") & (headlines.group == "all")].groupby("horizon"):
            ranked = rows.sort_values("estimate")
            best, *others = ranked.forecaster
            if others and ranked.estimate.iloc[0] > 0:
                excess = ranked.estimate.iloc[1:] / ranked.estimate.iloc[0] - 1
                behind = ", ".join(f"{name} {share:+.1%}" for name, share in zip(others[:5], excess, strict=False))
                if len(others) > 5:
                    behind += ", ..."
                # Losses on different rows do not rank the forecasters.
                basis = "" if ranked.n.nunique() == 1 else ", but the forecasters' rows differ"
                rankings.append(f"At horizon {horizon}, {best} has the lowest MSE ({behind}){basis}.")
        return rankings + super().findings(headlines)


def _by_year(mean: Regression) -> Iterator[Estimate]:
    rows = mean.rows
    groups = rows.group if "group" in rows else pd.Series("all", rows.index)
    yearly = mean.outcome.groupby([groups, rows.target.dt.year]).agg(["mean", "size"])
    for (group, year), value, n in zip(yearly.index, yearly["mean"], yearly["size"], strict=True):
        term = str(mean.intercept)
        yield Estimate(
            versus=mean.versus, group=group, period=str(year), term=term, headline=False, estimate=value, n=n
        )
