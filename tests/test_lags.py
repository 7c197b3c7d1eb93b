"""lag, diff, growth and mean in formulas."""

import numpy as np
import pandas as pd
import pytest

import fbrun
from support import HISTORY, TABLE, forecast_table, history
from test_history import ROLES, filings, public_outcome


def derived(data, formula, **roles):
    return fbrun.check(data, derive={"made": formula}, **roles).table.made.to_numpy()


@pytest.mark.parametrize(
    "formula, by_hand",
    [
        ("lag(eps, 1)", lambda at: at(1)),
        ("diff(eps, 4)", lambda at: at(0) - at(4)),
        ("growth(eps, 2)", lambda at: (at(0) - at(2)) / abs(at(2))),
        ("mean(eps, 3)", lambda at: (at(0) + at(1) + at(2)) / 3),
        ("lag(eps / 2, 3) + 1", lambda at: at(3) / 2 + 1),
    ],
)
def test_they_follow_the_calendar_the_filing_dates_and_the_share_basis(formula, by_hand):
    frame = filings(firms=6).sample(frac=1, random_state=0)
    expected = [by_hand(lambda back, row=row: public_outcome(frame, row, back)) for row in frame.itertuples()]
    assert derived(frame, formula, **ROLES) == pytest.approx(np.array(expected), nan_ok=True)


def test_only_the_outcome_is_put_on_the_rows_share_basis():
    frame = filings().assign(filed=lambda rows: rows.end)
    expected = frame.merge(frame.assign(quarter=frame.quarter + 1), "left", ["firm", "quarter"]).assets_y
    assert derived(frame, "lag(assets, 1)", **ROLES) == pytest.approx(expected.to_numpy(), nan_ok=True)


def test_a_later_filing_of_a_period_does_not_replace_the_first():
    frame = filings(firms=6)
    again = frame.assign(filed=frame.filed + pd.Timedelta(days=10), eps=frame.eps + 1)
    found = derived(pd.concat([frame, again]), "lag(eps, 2)", duplicates="last", **ROLES)
    assert found[: len(frame)] == pytest.approx(derived(frame, "lag(eps, 2)", **ROLES), nan_ok=True)


def test_the_outcome_and_filters_can_look_back():
    frame = pd.DataFrame({"month": pd.period_range("2000-01", periods=60, freq="M").astype("str")})
    frame["cpi"] = 100 * np.exp(np.random.default_rng(0).normal(0.002, 0.01, 60).cumsum())
    by_hand = frame.assign(inflation=100 * np.log(frame.cpi).diff(12))
    settings = {"time": "month", "outcome": "inflation", "forecasters": "random_walk", "tests": "accuracy"}
    derive = {"change": "diff(log(cpi), 12)", "inflation": "100 * change"}
    found = fbrun.run(frame, derive=derive, filters="lag(cpi, 1) < cpi", **settings).forecasts
    expected = fbrun.run(by_hand.assign(rose=frame.cpi.diff() > 0), filters="rose", **settings).forecasts
    pd.testing.assert_frame_equal(found, expected)


def test_in_a_table_a_lagged_outcome_waits_for_its_announcement():
    table = forecast_table(firms=8)
    roles = {"known_at": "announced", "given": "consensus", **TABLE}
    before = table.drop_duplicates(["firm", "target"]).assign(target=lambda rows: rows.target + pd.DateOffset(years=1))
    last_year = table[["firm", "target"]].merge(before, "left").actual
    expected = last_year.where(table.horizon == 1).to_numpy()
    assert derived(table, "lag(actual, 1)", **roles) == pytest.approx(expected, nan_ok=True)

    settings = {"forecasters": "ols", "predictors": "made", "tests": "mz", "min_train": 10, **roles}
    assert fbrun.run(table, derive={"made": "lag(actual, 1)"}, **settings).has_estimates
    for formula in ("diff(actual, 1)", "mean(actual, 2)", "lag(actual, 1) + actual"):
        with pytest.raises(fbrun.InputError, match="not known at the origin"):
            fbrun.run(table, derive={"made": formula}, **settings)


def test_the_lag_of_what_is_realized_later_is_no_predictor():
    settings = {"derive": {"made": "lag(leverage, 1)"}, "realized": "leverage", "predictors": "made"}
    with pytest.raises(fbrun.InputError, match="not known at the origin"):
        fbrun.run(filings(), forecasters="ols", **settings, **ROLES)


@pytest.mark.parametrize("formula", ["lag(eps, -1)", "lag(eps, 0)", "lag(eps)", "mean(eps, 1.5)", "diff(eps, quarter)"])
def test_nothing_looks_ahead(formula):
    with pytest.raises(fbrun.InputError, match="whole number of periods from 1"):
        derived(filings(), formula, **ROLES)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"discard": "diff(eps, 1) > 5"}, "Use it in --derive or --filter"),
        ({"derive": {"split": "lag(factor, 1)"}, "columns": {"share_factor": "split"}}, "needed to find them"),
    ],
)
def test_what_is_needed_to_find_earlier_rows_cannot_use_them(settings, message):
    with pytest.raises(fbrun.InputError, match=message):
        fbrun.check(filings(), **ROLES | settings)


def test_a_parquet_files_derived_columns_are_predictors_too():
    frame = history()
    frame.to_parquet("firms.parquet")
    settings = HISTORY | {
        "derive": {"change": "diff(eps, 1)", "twice": "2 * rd"},
        "forecasters": "ridge",
        "tests": "mz",
    }
    assert fbrun.run("firms.parquet", **settings).forecasts.equals(fbrun.run(frame, **settings).forecasts)
