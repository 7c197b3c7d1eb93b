"""Input that could give a plausible but wrong number gets the right one, or a refusal."""

import numpy as np
import pandas as pd
import pytest

import fbrun
from fbrun_events import event_study
from fbrun_valuation import Valuation
from support import HISTORY, history, one


def run(frame, **settings):
    return fbrun.run(frame, **{"forecasters": "ridge", "tests": "cg"} | HISTORY | settings)


@pytest.mark.parametrize("layout, offset", [("%b %Y", pd.offsets.MonthEnd(0)), ("%Y", pd.offsets.YearEnd(0))])
def test_a_date_with_no_day_means_its_last(layout, offset):
    frame = history().assign(fyend=lambda rows: rows.fyend.dt.strftime("%Y-%m-%d"))
    named = run(frame.assign(filed=frame.filed.dt.strftime(layout)), known_at="filed", date_format=layout)
    exact = run(frame.assign(filed=frame.filed + offset), known_at="filed")
    pd.testing.assert_frame_equal(named.forecasts, exact.forecasts)


def test_forecasts_for_the_training_rows_are_not_taken_for_the_new_ones():
    class Fitted(fbrun.Forecaster):
        def forecast(self, window):
            return window.train.last_outcome

    assert "one value for each row" in run(history(), forecasters=Fitted()).failures[0]


def test_a_plugin_that_declines_the_data_beforehand_gives_its_reason():
    class Monthly(fbrun.Forecaster):
        def check(self, panel):
            raise fbrun.NotApplicable("It needs months.")

        def forecast(self, window):
            return window.predict.last_outcome

    with pytest.raises(fbrun.InputError, match=r"Monthly does not apply to this data\. It needs months"):
        run(history(), forecasters=Monthly())


def test_forecasters_that_differ_by_rounding_get_no_p_value():
    options = {
        "ridge.alpha": 0,
        "sklearn_ridge.alpha": 1e-13,
        "averages.versus": "ridge",
        "accuracy.benchmark": "ridge",
    }
    results = run(
        history(),
        forecasters=["sklearn_ridge", "ols", "ridge"],
        tests=["compare", "averages", "accuracy"],
        options=options,
    )
    pairs = results.estimates.query("versus != '' and estimate.notna()")
    assert set(pairs.test) == {"compare", "averages", "accuracy"} and pairs.p_value.isna().all()
    assert one(results, forecaster="sklearn_ridge", term="win_rate").estimate == pytest.approx(0.5)


@pytest.mark.parametrize(
    "change, settings, message",
    [
        ({"signal": lambda rows: rows.signal.mask(rows.index == 7, 8.9e307)}, {}, "row 8, column 'signal'"),
        ({"eps": lambda rows: rows.eps * 1e-160}, {}, "change the unit"),
        ({"eps": np.nan}, {}, "no row has a known eps"),
        ({"joint": 1.5}, {"tests": "levels", "options": {"levels.signals": "joint"}}, "Rename that regressor"),
        ({"all": 1.5}, {"time": "made", "target": "fyend", "given": "all"}, "has a forecaster's name"),
        ({}, {"time": "filed", "target": "fyend", "lag": "0m", "given": "rd"}, "no row is a forecast"),
        ({}, {"columns": {"share_facter": "rd"}}, "Did you mean 'share_factor'"),
        ({}, {"date_format": "%Y%Y"}, "for the year"),
        ({}, {"date_format": "%Q"}, "for the year"),
    ],
)
def test_refusals(change, settings, message):
    frame = history().assign(made=lambda rows: rows.fyend - pd.DateOffset(months=6), **change)
    with pytest.raises(fbrun.InputError, match=message):
        run(frame, **settings)


def test_late_forecasts_are_counted_whatever_their_horizon():
    frame = history().assign(made=lambda rows: rows.fyend - pd.DateOffset(months=6))
    frame.loc[:4, "made"] += pd.DateOffset(years=1)
    results = run(frame, time="made", target="fyend", given="signal", forecasters=None, tests="mz")
    assert "Left out, since the outcome was public at the origin: 5 rows." in results.notes


def test_a_column_with_a_variables_name_is_mentioned():
    results = run(history().assign(revision=1.5), tests="levels", options={"levels.signals": "revision"})
    assert any("revision is fbrun's own" in note for note in results.notes)


def test_an_audit_needs_a_future():
    with pytest.raises(fbrun.InputError, match="a past and a future"):
        fbrun.audit(history(), forecasters="ridge", at="2100", **HISTORY)


def test_a_heading_may_wrap_and_a_line_may_be_long():
    frame = history().rename(columns={"assets": "Total\nassets"}).assign(remark="", more="")
    frame.loc[0, ["remark", "more"]] = "x" * 100_000
    frame.to_csv("firms.csv", index=False)
    read = run("firms.csv", predictors=["Total assets"]).forecasts
    pd.testing.assert_frame_equal(read, run(history(), predictors=["assets"]).forecasts)


@pytest.mark.parametrize(
    "flags", ["--data ~$book.xlsx", f"--data {'x' * 300}", "--data firms.csv --save firms.csv/x.parquet"]
)
def test_unusable_paths(cli, flags):
    history().to_csv("firms.csv")
    result = cli(f"check --entity firm --time fyend --outcome eps {flags}")
    assert result.exit_code == 2 and flags[-9:] in result.stderr


@pytest.mark.parametrize(
    "column, values, message",
    [
        ("A", lambda old: old.mask(old.index == 200, -9999), "row 201, column 'A': -999900% is no daily return"),
        ("A", lambda old: old.mask(old.index == 200, 999), "is no daily return"),
        ("market", lambda old: (1 + old).cumprod() / 10, "never negative"),
    ],
)
def test_impossible_returns(column, values, message):
    returns = pd.DataFrame(np.random.default_rng(0).normal(0, 0.01, (300, 2)), columns=["A", "market"])
    returns = returns.assign(date=pd.bdate_range("2020", periods=300), **{column: values(returns[column])})
    with pytest.raises(fbrun.InputError, match=message):
        event_study(returns, pd.DataFrame({"security": ["A"], "date": [returns.date[200]]}), market="market")


@pytest.mark.parametrize("change, message", [({"payout": 40}, "looks like a percentage"), ({"e1": "n.m."}, "'e1'")])
def test_valuation_inputs(change, message):
    with pytest.raises(fbrun.InputError, match=message):
        Valuation().rates(pd.DataFrame({"market_equity": [100], "e1": 8, "e2": 9, "payout": 0.4} | change))


@pytest.mark.parametrize("layout", ["%b %Y", "%B %Y", "%b-%Y"])
def test_months_by_name(layout):
    frame = history()
    pd.testing.assert_frame_equal(
        run(frame.assign(fyend=frame.fyend.dt.strftime(layout))).forecasts, run(frame).forecasts
    )


def test_a_tiny_divisor_is_named():
    frame = history(firms=100)
    frame.loc[56, "assets"] = 130
    named = [note for note in run(frame, tests="accuracy", scale="assets").notes if "from one row" in note]
    assert len(named) == 1 and "F005 at 2007-03-31 (row 57)" in named[0]


def test_a_crash_shows_its_traceback_in_python(caplog):
    class Buggy(fbrun.Forecaster):
        def forecast(self, window):
            return window.X_predict["eps"]

    with caplog.at_level("WARNING", "fbrun"):
        assert run(history(), forecasters=Buggy(), jobs=1).failures
    assert 'return window.X_predict["eps"]' in caplog.text
