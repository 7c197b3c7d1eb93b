"""No reading of a date makes an outcome public early."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import fbrun
from support import ROLES, TABLE, forecast_table, history, one, real_data

OLS = {"forecasters": "ols", "tests": "accuracy", "min_train": 20}
WALK = {"forecasters": "random_walk", "tests": "accuracy"}
BY_FYEAR = ROLES | {"time": "fyear"}


def may_years():
    frame = history(firms=20).drop(columns="filed")
    years = frame.fyend.dt.year
    ends = pd.to_datetime((years + 1).astype("str") + "-05-31")
    return frame.drop(columns="fyend").assign(fyear=years, datadate=ends, rdq=ends + pd.Timedelta(days=45))


def test_fiscal_years_that_end_next_may_are_refused_naming_both_columns():
    with pytest.raises(fbrun.InputError, match=r"use --time datadate.*--known-at rdq"):
        fbrun.run(may_years(), **BY_FYEAR, **OLS)


@pytest.mark.parametrize("layout", ["%Y-%m-%d", "%Y%m%d", "%d%b%Y"])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_following_the_advice_dates_no_forecast_before_its_row_was_out(layout, suffix, cli):
    frame = may_years().drop(columns="datadate").rename(columns={"rdq": "out_on"})
    saved = frame.assign(out_on=frame.out_on.dt.strftime(layout))
    getattr(saved, f"to_{suffix}")(f"firms.{suffix}", index=False)
    line = f"--data firms.{suffix} --entity firm --time fyear --outcome eps --forecaster random_walk --test mz"
    refusal = cli(line)
    remedies = re.findall(r"--known-at \w+|--lag \w+", refusal.stderr)
    assert refusal.exit_code == 2 and len(remedies) == 2
    for remedy in remedies:
        assert cli(line, *shlex.split(remedy)).exit_code == 0
        assert (pd.read_parquet("fbrun-out/forecasts.parquet").origin >= frame.out_on.sort_values().to_numpy()).all()


def test_a_bare_fyear_is_public_only_after_the_next_may():
    frame = may_years().drop(columns=["datadate", "rdq"])
    assert fbrun.run(frame, **BY_FYEAR, **WALK).forecasts.origin.min() == pd.Timestamp("2001-08-31")
    assert fbrun.run(frame, lag="3m", **BY_FYEAR, **WALK).forecasts.origin.min() == pd.Timestamp("2001-03-31")


def test_dates_that_agree_or_stand_still_get_no_word():
    frame = history().assign(downloaded=pd.Timestamp("2012-01-05"), listed=pd.Timestamp("1990-01-05"))
    assert not fbrun.run(frame, **ROLES, **OLS).warnings


def test_a_few_late_filers_wait_for_their_own_dates():
    frame = history()
    frame.loc[15, "filed"] += pd.Timedelta(days=200)
    results = fbrun.run(frame, **ROLES, **WALK)
    assert frame.filed[15] in set(results.forecasts.origin) and "filed contradicts" in results.warnings[0]


def test_a_forecast_made_after_the_unnamed_announcement_is_not_scored():
    table = forecast_table().rename(columns={"announced": "anndats"})
    table = table.assign(origin=table.origin.mask(table.horizon == 1, table.anndats + pd.Timedelta(days=5)))
    with pytest.raises(fbrun.InputError, match="--known-at anndats"):
        fbrun.run(table, given="consensus", horizon_column="horizon", tests="accuracy", **TABLE)


def test_years_dated_by_a_first_of_july():
    frame = history().assign(fyend=lambda rows: pd.to_datetime(rows.fyend.dt.year.astype("str") + "-07-01"))
    frame = frame.drop(columns="filed")
    with pytest.raises(fbrun.InputError, match="--dated start or --dated end"):
        fbrun.run(frame, **ROLES, **WALK)
    firsts = [fbrun.run(frame, dated=dated, **ROLES, **WALK).forecasts.origin.min() for dated in ("start", "end")]
    assert firsts == [pd.Timestamp("2001-09-30"), pd.Timestamp("2000-10-31")]
    filed = frame.assign(filed=frame.fyend + pd.DateOffset(months=14))
    targets = fbrun.run(filed, known_at="filed", **ROLES, **WALK).forecasts.target
    assert targets.min() == pd.Timestamp("2002-06-30")


def series():
    dates = pd.date_range("1950-03-31", "2019-12-31", freq="QE")
    return pd.DataFrame({"date": dates, "cpi": np.random.default_rng(0).normal(size=len(dates)).cumsum()})


def test_two_digit_years_are_in_the_past():
    roles, short = {"time": "date", "outcome": "cpi"}, series().assign(date=series().date.dt.strftime("%m/%d/%y"))
    expected = fbrun.run(series(), **roles, **OLS).forecasts
    assert fbrun.run(short, date_format="%m/%d/%y", **roles, **OLS).forecasts.equals(expected)


def test_outcomes_decades_ahead_stop_the_run_but_a_long_simulation_does_not():
    misread = series().assign(
        date=lambda rows: rows.date.mask(rows.date < "1969", rows.date + pd.DateOffset(years=100))
    )
    with pytest.raises(fbrun.InputError, match=r"date lies far in the future.*76 rows.*--date-format"):
        fbrun.run(misread, time="date", outcome="cpi", **OLS)
    simulated = series().assign(date=lambda rows: rows.date + pd.DateOffset(years=60))
    assert fbrun.run(simulated, time="date", outcome="cpi", **OLS).has_estimates


@pytest.mark.parametrize("typed", [False, True])
def test_times_that_state_a_zone_are_instants(typed):
    """At 09:00 in New York, an announcement at 13:00 UTC is an hour old, and one at 15:00 is still to come."""
    table = forecast_table().query("horizon == 1").reset_index(drop=True)
    day, is_late = table.announced.dt.strftime("%Y-%m-%d"), table.index % 3 == 0
    table["origin"] = day + " 09:00:00-05:00"
    table["announced"] = day + np.where(is_late, " 13:00:00+00:00", " 15:00:00+00:00")
    if typed:
        table = table.assign(origin=pd.to_datetime(table.origin), announced=pd.to_datetime(table.announced))
    roles = {"given": "consensus", "known_at": "announced", "horizon_column": "horizon", **TABLE}
    mse = one(fbrun.run(table, tests="accuracy", **roles), term="mse")
    assert mse.n == (~is_late).sum()
    assert mse.estimate == pytest.approx(((table.actual - table.consensus)[~is_late] ** 2).mean())


def test_a_time_with_no_zone_beside_one_with_a_zone_is_refused():
    table = forecast_table()
    day = table.announced.dt.strftime("%Y-%m-%d")
    table = table.assign(origin=day + " 09:00:00", announced=day + " 13:00:00+00:00")
    with pytest.raises(fbrun.InputError, match="states no zone"):
        fbrun.run(table, given="consensus", known_at="announced", **TABLE)


def test_a_later_filing_changes_no_forecast_and_is_what_forecasts_are_scored_against():
    frame, settings = history(), {"known_at": "filed", "duplicates": "last", **ROLES, **OLS}
    again = frame[frame.fyend.dt.year == 2004].assign(filed=pd.Timestamp("2008-06-15"), eps=lambda rows: rows.eps + 5)
    before = fbrun.run(frame, **settings).forecasts
    after = fbrun.run(pd.concat([again, frame]), **settings).forecasts
    assert after.drop(columns="actual").equals(before.drop(columns="actual"))
    assert np.allclose((after.actual - before.actual).dropna(), 5 * (before.dropna().target.dt.year == 2004))


@pytest.mark.parametrize(
    "file, outcome", [("annual", "netIncome"), ("annual", "eps"), ("annual_with_returns", "netIncome")]
)
def test_real_filings_trip_no_screen(file, outcome):
    roles = {"entity": "ticker", "time": "period_end", "outcome": outcome}
    assert not fbrun.check(real_data(f"sec/{file}.csv"), predictors="all", **roles).objections
    assert not fbrun.run(real_data(f"sec/{file}.csv"), **roles, **WALK).warnings


def days_since(dates, zero):
    return (dates - pd.Timestamp(zero)).dt.days


@pytest.mark.parametrize(
    "written",
    [
        lambda dates: dates.dt.strftime("%Y-%m"),
        lambda dates: dates.dt.strftime("%Y%m").astype(int),
        lambda dates: dates.dt.to_period("M"),
        lambda dates: days_since(dates, "1899-12-30"),
        lambda dates: days_since(dates, "1960-01-01"),
        lambda dates: dates.dt.strftime("%Y%m%d").astype(int).mask(dates.index % 4 == 0, 0),
        lambda dates: dates.dt.strftime("%Y-%m-%d").mask(dates.index == 7, "TBD"),
        lambda dates: dates.dt.strftime("%m/%d/%y"),
        lambda dates: dates.dt.strftime("%m/%d/%Y 16:05"),
        lambda dates: dates.dt.strftime("%d%b%Y:00:00:00").str.upper(),
    ],
)
@pytest.mark.parametrize("column", ["datadate", "rdq"])
def test_a_column_that_contradicts_the_delay_stops_the_run_however_it_is_written(written, column):
    frame = may_years()
    frame = frame.drop(columns=["datadate", "rdq"]).assign(**{column: written(frame[column])})
    with pytest.raises(fbrun.InputError, match=column):
        fbrun.run(frame.rename(columns={"fyear": "year"}), **ROLES | {"time": "year"}, **WALK)


def test_two_digit_years_that_wrap_into_the_future_are_refused():
    ends = pd.date_range("1926-12-31", "2023-12-31", freq="YE")
    frame = pd.DataFrame({"date": ends.strftime("%m/%d/%y"), "gdp": np.random.default_rng(0).normal(size=len(ends))})
    settings = {"time": "date", "outcome": "gdp", "date_format": "%m/%d/%y", **WALK}
    with pytest.raises(fbrun.InputError, match=r"far in the future.*four-digit years"):
        fbrun.run(frame, **settings)
    assert fbrun.run(frame[ends.year >= 1960], **settings).forecasts.origin.min().year == 1961


@pytest.mark.parametrize("zone", ["Europe/Paris", "Europe/London", "Asia/Tokyo", "Asia/Kolkata"])
def test_local_midnights_stored_in_utc_are_not_read_a_period_early(zone):
    starts = pd.date_range("2000-01-01", periods=40, freq="QS")
    frame = pd.DataFrame({"date": starts, "gdp": np.random.default_rng(0).normal(size=40)})
    stored = frame.assign(date=starts.tz_localize(zone).tz_convert("UTC"))
    settings = {"time": "date", "outcome": "gdp", **WALK}
    with pytest.raises(fbrun.InputError, match="--dated end or --dated start"):
        fbrun.run(stored, **settings)
    assert fbrun.run(stored, dated="start", **settings).forecasts.equals(fbrun.run(frame, **settings).forecasts)


@pytest.mark.parametrize("number", [2004, 20040101])
@pytest.mark.parametrize(
    "written", [lambda dates: days_since(dates, "1899-12-30"), lambda dates: dates.dt.strftime("%Y%m").astype(int)]
)
def test_an_unquoted_date_filters_a_time_column_of_numbers(written, number):
    frame = history(firms=20).drop(columns="filed")
    expected = fbrun.run(frame, filters="fyend >= '2004'", **ROLES, **WALK).forecasts
    found = fbrun.run(frame.assign(fyend=written(frame.fyend)), filters=f"fyend >= {number}", **ROLES, **WALK)
    assert found.forecasts.equals(expected) and expected.origin.min().year == 2004


def test_zones_are_read_though_the_date_format_leaves_them_out():
    frame = history(firms=20)
    text = frame.assign(filed=frame.filed.dt.strftime("%d/%m/%Y 16:05-0500"))
    settings = {"known_at": "filed", **ROLES, **WALK}
    expected = fbrun.run(frame.assign(filed=frame.filed + pd.Timedelta("16:05:00")), **settings).forecasts
    assert fbrun.run(text, date_format="%d/%m/%Y %H:%M", **settings).forecasts.equals(expected)
