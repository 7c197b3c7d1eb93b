"""A careless plugin cannot change another's numbers, nor lose the run."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fbrun
from fbrun.testing import check
from support import ROLES, history, lost, one

WALK = {"forecasters": "random_walk", **ROLES}


class Overwrites(fbrun.EfficiencyTest):
    def run(self, sample):
        sample.rows["error"] = 0.0
        sample.rows.loc[:, "revision"] *= -1
        for rows in (sample.rows_of(sample.forecaster, sample.horizon), sample.panel.rows(sample.horizon)):
            rows["actual"] = rows["error"] = 1.0
        yield fbrun.Estimate(estimate=0.0)

    def needs(self):
        return fbrun.Needs(variables="revision")


class OverwritingSplit(fbrun.SampleSplit):
    def split(self, sample):
        sample.rows["error"] = 0.0


def test_each_test_and_split_gets_its_own_rows():
    expected = one(fbrun.run(history(), tests=["cg", "compare"], **WALK), test="cg").estimate
    results = fbrun.run(history(), tests=[Overwrites(), "cg"], splits=[OverwritingSplit(), "full"], **WALK)
    assert list(results.headlines.query("test == 'cg'").estimate) == [expected, expected]


REARRANGED = {
    "sorted": pd.Series.sort_values,
    "array": pd.Series.to_numpy,
    "renumbered": lambda values: values.reset_index(drop=True),
    "other labels": lambda values: values.set_axis([f"row {number}" for number in range(len(values))]),
}


@dataclass(frozen=True)
class OnLastOutcome(fbrun.RegressionTest):
    how: str

    def regressions(self, sample):
        rows = sample.rows[sample.rows.last_outcome > 1]
        yield fbrun.Regression(rows, sample.rows.error, {"last": REARRANGED[self.how](rows.last_outcome)})


@pytest.mark.parametrize("how", REARRANGED)
def test_a_regressor_is_matched_by_its_index(how):
    results = fbrun.run(history(), tests=OnLastOutcome(how), **WALK)
    rows = results.forecasts.dropna().query("forecast > 1")
    slope = np.polyfit(rows.forecast, rows.actual - rows.forecast, 1)[0]
    assert one(results, spec="pooled").estimate == pytest.approx(slope)


class SortedLabels(fbrun.SampleSplit):
    def split(self, sample):
        last = sample.rows.last_outcome.sort_values()
        return fbrun.Groups(pd.cut(last, [-np.inf, 2, np.inf], labels=["low", "high"]), last.iloc[::-1])


def test_a_splits_labels_are_matched_by_their_index():
    results = fbrun.run(history(), tests=["accuracy", "levels"], splits=SortedLabels(), **WALK)
    rows = results.forecasts.dropna().query("forecast > 2")
    assert one(results, term="bias", group="high", spec="pooled").estimate == pytest.approx(
        (rows.actual - rows.forecast).mean()
    )


class SortsItsForecasts(fbrun.Forecaster):
    def forecast(self, window):
        return window.predict.last_outcome.sort_values()


def test_forecasts_are_matched_by_their_index():
    forecasts = fbrun.run(history(), forecasters=SortsItsForecasts(), tests="accuracy", **ROLES)
    assert one(forecasts, term="win_rate").estimate == pytest.approx(0.5)


@dataclass(frozen=True)
class Breaks(fbrun.EfficiencyTest):
    piece: str

    def run(self, sample):
        yield fbrun.Estimate(estimate=1.0)

    def findings(self, headlines):
        return [str(1 / (self.piece != "findings"))]

    def charts(self, estimates, samples):
        y = [1, 2, 3] if self.piece == "drawing" else [1, 1 / (self.piece != "charts")]
        yield fbrun.Chart("mine", "Mine.", [fbrun.Plot([fbrun.Series([1, 2], y)])])

    def files(self, samples):
        return {"mine.parquet": pd.DataFrame({"a": [1, "b" if self.piece == "files" else 2]})}


@pytest.mark.parametrize("piece", ["findings", "charts", "files", "drawing"])
def test_a_failing_piece_fails_alone_and_the_suite_says_so(piece):
    results = fbrun.run(history(), tests={"mine": Breaks(piece), "mz": "mz"}, out="out", **WALK)
    assert one(results, test="mine", status="ok").estimate == 1 and Path("out/results.csv").exists()
    assert Path("out/mine.parquet").exists() == (piece != "files")
    assert Path("out/figures/mine.pdf").exists() == (piece not in ("charts", "drawing"))
    (failure,) = results.failures
    assert ("could not be drawn" if piece == "drawing" else f"The {piece} of mine failed") in failure
    with pytest.raises(AssertionError, match="cannot be drawn" if piece == "drawing" else piece):
        check(Breaks(piece))


@dataclass(frozen=True)
class Needing(fbrun.EfficiencyTest):
    variables: tuple[str, ...]

    def needs(self):
        return fbrun.Needs(variables=self.variables)

    def run(self, sample):
        yield fbrun.Estimate(estimate=float(sample.numbers("signal").isna().sum()), n=len(sample.rows))


def test_needs_drops_and_counts_rows_without_a_column_and_refuses_a_typo():
    frame = history(holes=0.1)
    every, some = (fbrun.run(frame, tests=Needing(names), **WALK) for names in [(), ("signal",)])
    assert one(some).estimate == 0 and lost(some, "no signal") == one(every).estimate == one(every).n - one(some).n > 0
    with pytest.raises(fbrun.InputError, match=r"needs 'revison'.*Did you mean 'revision'"):
        fbrun.run(frame, tests=Needing(("signal", "revison")), **WALK)
    with pytest.raises(AssertionError, match="revison"):
        check(Needing(("revison",)))
