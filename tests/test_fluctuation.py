"""Rolling estimates against statsmodels, critical values against the published tables, and what a reader is told."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import designs
import fbrun
import size_fluctuation
from fbrun_tests import suprema
from fbrun_tests.rolling import Rolled, Windows, mean, slope
from support import one, sample_rows

TERMS = ["bias", "revision", "forecast"]


def run(draw, terms=TERMS, **options):
    options = {f"fluctuation.{name}": value for name, value in (options | {"terms": terms}).items()}
    return draw.run(forecasters="analyst", tests="fluctuation", options=options)


@pytest.fixture(scope="module")
def broken():
    draw = size_fluctuation.with_break(designs.series(0, 60, 2, 0.8), 0, "bias", 3)
    return draw, run(draw, window=20)


# Giacomini and Rossi's Table I, two-sided, and Rossi and Sekhposyan's for one restriction, which is of the square.
@pytest.mark.parametrize(
    ("share", "first", "second"),
    [(0.1, 3.393, 11.829), (0.3, 3.012, 8.9252), (0.5, 2.779, 8.1409), (0.7, 2.560, 6.4978), (0.9, 2.248, 5.4695)],
)
def test_the_limit_has_the_published_critical_values(share, first, second):
    found = suprema.in_the_limit(share).critical_value
    assert found == pytest.approx(first, abs=0.08) and found == pytest.approx(second**0.5, abs=0.1)


def test_the_headlines_critical_value_nears_the_published_one_in_a_long_sample():
    design = suprema._Design(mean, Windows(periods=400, length=120, bandwidth=1), span=1)
    assert suprema._simulated(design).zero.critical_value == pytest.approx(3.012, abs=0.1)


@pytest.mark.parametrize("term", TERMS)
def test_each_window_agrees_with_statsmodels(broken, term):
    draw, results = broken
    rows = sample_rows(draw.table, "revision", horizons=2, forecasters="analyst", **designs.ROLES).sort_values("time")
    table = results.files["fluctuation.csv"].query("term == @term")
    assert len(table) == 41 and (table.n == 20).all()
    for window in table.iloc[[0, 17, 40]].itertuples():
        part = rows[rows.target.between(window.first_target, window.last_target)]
        design = np.ones((20, 1)) if term == "bias" else sm.add_constant(part[term].to_numpy())
        fit = sm.OLS(part.error.to_numpy(), design).fit(cov_type="HAC", cov_kwds={"maxlags": 1})
        assert [window.estimate, window.newey_west_t] == pytest.approx([fit.params[-1], fit.tvalues[-1]])


def test_a_windows_variance_is_the_jackknifes():
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    rolled = Rolled.of(slope, np.array([x**0, x, y, x * x, x * y]), Windows(30, 10, bandwidth=1))
    without = [np.polyfit(np.delete(x[5:15], row), np.delete(y[5:15], row), 1)[0] for row in range(10)]
    assert rolled.std_errors[5] == pytest.approx(np.sqrt(9 * np.var(without)))


def test_a_break_is_found_dated_and_drawn(broken, tmp_path):
    _, results = broken
    assert one(results, term="bias").verdict == "biased down in some window"
    assert one(results, term="bias_change").verdict == "changes over time"
    table = results.files["fluctuation.csv"].query("term == 'bias'")
    assert table.band_low.iloc[-1] > 0 > table.band_low.iloc[0] and table.differs_from_whole.iloc[-1]
    results.save(tmp_path)
    assert "the mean error was" in (tmp_path / "report.html").read_text() and not results.failures
    assert (tmp_path / "figures" / "fluctuation-analyst-at-horizon-2.pdf").exists()


def test_a_steady_bias_is_no_change():
    draw = designs.series(1, 60, 1, 0.8)
    results = run(replace(draw, table=draw.table.assign(actual=draw.table.actual + 3)), ["bias"])
    assert one(results, term="bias").p_value < 0.01 and one(results, term="bias_change").verdict == "not rejected"


def test_the_band_excludes_the_null_just_when_the_test_rejects(broken):
    _, results = broken
    for term, table in results.files["fluctuation.csv"].groupby("term"):
        assert ((table.band_low > 0) | (table.band_high < 0)).any() == (one(results, term=term).p_value < 0.05)
        assert table.differs_from_whole.any() == (one(results, term=f"{term}_change").p_value < 0.05)


def test_in_a_panel_the_whole_sample_has_the_headlines_values():
    draw = designs.economy(0, firms=60, years=12, size_spread=1.5, penalty=0.2)
    results = draw.run(forecasters="analyst", tests=["fluctuation", "cg", "accuracy"], splits=["full", "period"])
    whole = results.files["fluctuation.csv"].groupby("term").whole_sample.first()
    assert whole["revision"] == pytest.approx(one(results, test="cg", split="full").estimate)
    assert whole["bias"] == pytest.approx(one(results, test="accuracy", split="full", term="bias").estimate)
    assert results.estimates.query("test == 'fluctuation' and split == 'period'").p_value.notna().any()


def test_relative_accuracy_is_the_ratio_of_the_windows_rmses():
    draw = size_fluctuation.with_rivals(designs.series(0, 40, 1, 0.8), 0, worse=6)
    options = {"fluctuation.terms": "rmse_ratio", "fluctuation.benchmark": "second", "fluctuation.window": 20}
    results = draw.run(forecasters="first", tests="fluctuation", options=options)
    rows = draw.table.sort_values("origin").drop_duplicates("target", keep="last").iloc[-21:-1]
    ours, theirs = (((rows.actual - rows[name]) ** 2).mean() ** 0.5 for name in ("first", "second"))
    assert results.files["fluctuation.csv"].estimate.iloc[-1] == pytest.approx(ours / theirs)
    assert one(results, term="rmse_ratio").verdict == "less accurate in some window"


def test_size_on_short_overlapping_errors():
    windows, rejections = Windows(periods=41, length=16, bandwidth=7), []
    for shocks in np.random.default_rng(1).standard_t(5, size=(600, 44)):
        errors = np.convolve(shocks, 0.9 ** np.arange(4), "valid")
        rolled = Rolled.of(mean, np.array([np.ones(41), errors]), windows)
        critical = suprema.for_a_mean(windows, 3, rolled.dependence).zero.critical_value
        rejections.append((np.abs(rolled.estimates) > critical * rolled.std_errors).any())
    assert 0.015 < np.mean(rejections) < 0.07


@pytest.mark.parametrize(
    "times", [np.arange(3000), pd.bdate_range("2010-01-04", periods=3000)], ids=["integer", "daily"]
)
def test_long_series_at_other_frequencies(times):
    values = np.random.default_rng(0).normal(size=3000) + np.where(np.arange(3000) > 2000, np.arange(3000) - 2000, 0)
    options = {"fluctuation.terms": "bias", "fluctuation.window": 1500}
    data = pd.DataFrame({"t": times, "y": values})
    results = fbrun.run(data, time="t", outcome="y", forecasters="random_walk", tests="fluctuation", options=options)
    assert one(results, term="bias_change").verdict == "changes over time"
    assert results.files["fluctuation.csv"].last_target.iloc[-1] == times[-1]


@pytest.mark.parametrize(
    ("periods", "horizon", "window", "reason"),
    [(11, 4, None, "need 12 target periods"), (40, 1, 39, "window from 3 to 36"), (40, 1, 4, "under 6 rows")],
)
def test_a_sample_that_cannot_be_tested_says_why(periods, horizon, window, reason):
    with pytest.raises(fbrun.InputError, match=reason):
        run(designs.series(0, periods, horizon, 0.8), ["bias"], window=window)


@pytest.mark.parametrize(
    "draw",
    [designs.series(0, 41, 4, 0.9), designs.survey(0), designs.staggered(0)],
    ids=["series", "survey", "staggered"],
)
def test_the_simulations_shortcut_gives_a_runs_p_values(draw):
    found = size_fluctuation.p_values(draw, TERMS)
    assert list(found.values()) == pytest.approx(list(run(draw).estimates.p_value), abs=0.01)


def test_windows_that_do_not_vary_are_counted_not_tested():
    draw = designs.series(0, 60, 1, 0.8)
    table = draw.table.assign(analyst=draw.table.analyst.where(draw.table.target > "1957Q4", draw.table.actual))
    results = run(replace(draw, table=table))
    assert "windows, which are left out" in one(results, term="bias").note and not results.failures
