from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from fbrun import (
    LEVEL,
    Chart,
    Estimate,
    Needs,
    NotApplicable,
    Panel,
    Regression,
    RegressionTest,
    Sample,
    difference,
    t_test,
)
from fbrun.calendar import Calendar
from fbrun.formatting import label
from fbrun_tests.benchmark import RANDOM_WALK, usual_benchmark
from fbrun_tests.clauses import bias_clause
from fbrun_tests.records import against_outcomes, hedgehog, rmse_by_horizon

_MOST_NAMED = 5
_MOST_RANKINGS = 3


@dataclass(frozen=True)
class Accuracy(RegressionTest):
    """MSE, RMSE, MAE and bias, and the win rate and out-of-sample R2 against a benchmark.

    All but RMSE and R2 are means, so a regression on a constant gives their standard errors and the groups'
    differences. Those are also given by the target's year. A tie with the benchmark counts as half a win.

    Parameters
    ----------
    benchmark : str, optional
        The forecaster that the win rate and R2 are measured against. It is run even if it is not listed. By default it
        is `seasonal_walk` if the data has seasons and `random_walk` is not clearly better, and otherwise `random_walk`.
    cluster, lags, specs
        As for `fbrun.Estimation`.
    """

    benchmark: str | None = None

    question = "How accurate are the forecasts?"
    heading = "Accuracy"
    labels = {
        "mse": "MSE",
        "rmse": "RMSE",
        "mae": "MAE",
        "bias": "mean error",
        "win_rate": "win rate",
        "r2_oos": "out-of-sample R\N{SUPERSCRIPT TWO}",
        "biased up": "too high",
        "biased down": "too low",
    }
    side_by_side = True
    sweep_term = "mse"

    def for_panel(self, panel: Panel) -> Self:
        return self if self.benchmark else replace(self, benchmark=usual_benchmark(panel))

    @property
    def _versus(self) -> str:
        return self.benchmark or RANDOM_WALK  # needs are first asked for before there is a panel

    def needs(self) -> Needs:
        return Needs(forecasters=[self._versus])

    def regressions(self, sample: Sample) -> Iterator[Regression | Estimate]:
        rows = sample.rows
        yield Regression(rows, rows.error**2, intercept="mse", nulls={"mse": None})
        yield Regression(rows, rows.error.abs(), intercept="mae", nulls={"mae": None})
        claims = {"bias": "the mean error is 0"}
        yield Regression(rows, rows.error, intercept="bias", claims=claims, signs=("biased up", "biased down"))
        if sample.forecaster == self._versus:
            return
        try:
            ours, theirs = sample.paired(self._versus)
        except NotApplicable as reason:
            for term in ("win_rate", "r2_oos"):
                yield Estimate(term=term, versus=self._versus, status="not_applicable", note=str(reason))
            return
        yield Regression(
            ours,
            outcome=(1 + np.sign(difference(theirs.error.abs(), ours.error.abs()))) / 2,
            intercept="win_rate",
            nulls={"win_rate": 0.5},
            claims={"win_rate": f"a forecast beats {self._versus} half of the time"},
            signs=("loses more often", "wins more often"),
            versus=self._versus,
            size_power=0,
        )
        yield from self._r_squared(sample, ours.assign(ours=ours.error**2, theirs=theirs.error**2))

    def _r_squared(self, sample: Sample, shared: pd.DataFrame) -> Iterator[Estimate]:
        """1 - MSE / the benchmark's MSE, from each one's squared errors on the rows that they share."""
        own = _by_group(sample, sample.rows)
        for group, rows in _by_group(sample, shared).items():
            result = Estimate(term="r2_oos", versus=self._versus, group=group, n=len(rows))
            if not rows.theirs.sum():
                yield replace(result, status="not_applicable", note=f"No r2_oos: {self._versus} has no error here.")
                continue
            if len(rows) < len(own[group]):
                result = replace(result, note=f"win_rate and r2_oos leave out the rows that {self._versus} lacks.")
            yield replace(result, estimate=1 - rows.ours.sum() / rows.theirs.sum())

    def run(self, sample: Sample) -> Iterator[Estimate]:
        by_year: list[Estimate] = []
        groups = list(_by_group(sample, sample.rows))  # a difference between groups has no root
        for regression, _, estimates in self.solved(sample):
            yield from estimates
            yield from (_root(each) for each in estimates if each.term == "mse" and each.group in groups)
            if regression is not None:
                by_year += _by_year(regression, sample.panel.calendar)
        yield from by_year

    def findings(self, headlines: pd.DataFrame) -> list[str]:
        losses = headlines[(headlines.term == "mse") & (headlines.group == "all")]
        rankings = []
        for horizon, rows in losses.groupby("horizon"):
            ranked = rows.sort_values("estimate")
            # A sweep is ranked by its best value alone. Its own table compares the values.
            models = [name.removesuffix(value) for name, value in zip(ranked.forecaster, ranked.variant, strict=True)]
            ranked = ranked[~pd.Index(models).duplicated()]
            if len(ranked) > 1 and ranked.estimate.iloc[0] > 0:
                rankings.append(f"At horizon {horizon}, {_ranking(ranked)}")
        if len(rankings) > _MOST_RANKINGS:
            rankings = [rankings[0], rankings[-1]]
        return rankings + super().findings(headlines)

    def charts(self, estimates: pd.DataFrame, samples: Sequence[Sample]) -> Iterator[Chart]:
        yield from against_outcomes(samples)
        yield from hedgehog(samples)
        yield from rmse_by_horizon(estimates)

    def table_note(self) -> str:
        return "An error is the actual less the forecast. The win rate is tested against one half."

    def clause(self, row: Any) -> str:
        if row.term == "bias":
            return bias_clause(row, self.labels)
        if row.p_value >= LEVEL:
            return f"forecasts beat {label(row.versus)} about half of the time"
        only = "only " if row.estimate < 0.5 else ""
        return f"forecasts beat {label(row.versus)} {only}{row.estimate:.1%} of the time"


def _by_group(sample: Sample, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    if not sample.groups:
        return {"all": rows}
    return {str(group): part for group, part in rows.groupby("group", observed=False)}


def _root(mse: Estimate) -> Estimate:
    """The RMSE. Its interval is the root of the MSE's, and its standard error comes from the delta method."""
    rmse = replace(mse, term="rmse", estimate=float(np.sqrt(mse.estimate)))
    if not (mse.std_error > 0 and mse.estimate > 0):
        return rmse
    interval = t_test(mse.estimate, mse.std_error, mse.df)
    low, high = np.sqrt(np.maximum([interval.conf_low, interval.conf_high], 0))
    return replace(rmse, std_error=mse.std_error / (2 * rmse.estimate), conf_low=low, conf_high=high)


def _ranking(ranked: pd.DataFrame) -> str:
    """The forecaster with the lowest MSE, and how far the next few are behind it."""
    best, *others = map(label, ranked.forecaster)
    excesses = ranked.estimate.iloc[1:] / ranked.estimate.iloc[0] - 1
    behind = [f"{excess:.1%} for {name}" for name, excess in zip(others, excesses, strict=True)]
    text = f"{best} had the lowest MSE. It was higher by {', '.join(behind[:_MOST_NAMED])}"
    text += ", and more for the rest." if len(behind) > _MOST_NAMED else "."
    if ranked.n.nunique() != 1:  # losses on different rows do not rank the forecasters
        text += " These MSEs are not all from the same rows."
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
