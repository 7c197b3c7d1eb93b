"""Every frequency, however its periods are dated."""

import numpy as np
import pandas as pd
import pytest

import fbrun
from support import lost, one, sample_rows

ROLES = {"entity": "id", "time": "d", "outcome": "y"}
WALK = {"forecasters": "random_walk", "tests": "accuracy", **ROLES}
DAY = pd.Timedelta(days=1)


def panel_on(dates, entities=4, seed=0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(entities, len(dates))).cumsum(axis=1)
    names = np.repeat([f"F{number}" for number in range(entities)], len(dates))
    return pd.DataFrame({"id": names, "d": np.tile(dates, entities), "y": values.ravel()})


def assert_walks_one_row_at_a_time(frame, frequency, **settings):
    results = fbrun.run(frame, **WALK, **settings)
    changes, mse = frame.groupby("id").y.diff().dropna(), one(results, term="mse")
    assert results.manifest["dataset"]["frequency"] == frequency
    assert (mse.n, mse.estimate) == (len(changes), pytest.approx((changes**2).mean()))
    return results


def on_a_weekday(dates, weekday):
    return dates + ((weekday - dates.day_of_week + 3) % 7 - 3) * DAY


def nearest_weekday(dates):
    return dates + dates.day_of_week.map(lambda day: {5: -1, 6: 1}.get(day, 0)) * DAY


def a_few_off(dates, random):
    return dates + random.integers(-3, 4, len(dates)) * (random.random(len(dates)) < 0.05) * DAY


HOLIDAYS = pd.to_datetime(["2018-01-15", "2018-02-19", "2018-03-30"])
FREQUENCIES = {
    "daily": pd.date_range("2018-01-01", periods=120),
    "business": pd.bdate_range("2018-01-01", periods=120).drop(HOLIDAYS),
    "weekly": pd.date_range("2018-01-01", periods=80, freq="W-MON"),
    "2w": pd.date_range("2018-01-05", periods=60, freq="14D"),
    "4w": pd.date_range("2018-01-05", periods=60, freq="28D"),
    "monthly": pd.date_range("2005-01-01", periods=60, freq="MS") + 14 * DAY,
    "quarterly": pd.date_range("2005-02-01", periods=40, freq="3MS") + 14 * DAY,
    "5y": np.arange(1850, 2021, 5),
    "integer": np.arange(1, 151),
}


@pytest.mark.parametrize("frequency", FREQUENCIES)
def test_the_frequency_is_inferred_and_each_row_follows_the_last(frequency):
    assert_walks_one_row_at_a_time(panel_on(FREQUENCIES[frequency]), frequency)


# Each takes the periods' first and last days.
WAYS = {
    "starts": lambda first, last, random: first,
    "middles": lambda first, last, random: first + (last - first) // 2,
    "the 15th of the last month": lambda first, last, random: last + pd.offsets.MonthBegin(-1) + 14 * DAY,
    "the 10th of the first month": lambda first, last, random: first + 9 * DAY,
    "first business days": lambda first, last, random: first + pd.offsets.BDay(0),
    "last business days": lambda first, last, random: last + DAY - pd.offsets.BDay(1),
    "weekdays nearest the starts": lambda first, last, random: nearest_weekday(first),
    "weekdays nearest the ends": lambda first, last, random: nearest_weekday(last),
    "Saturdays nearest the ends": lambda first, last, random: on_a_weekday(last, 5),
    "last Sundays": lambda first, last, random: on_a_weekday(last - 3 * DAY, 6),
    "ends, a few off": lambda first, last, random: a_few_off(last, random),
    "starts, a few off": lambda first, last, random: a_few_off(first, random),
    "middles, a few off": lambda first, last, random: a_few_off(first + (last - first) // 2, random),
    "ends at the close": lambda first, last, random: last + pd.Timedelta(hours=16),
    "first Saturdays after the ends": lambda first, last, random: on_a_weekday(last + 4 * DAY, 5),
    "starts and then ends": lambda first, last, random: first.where(first.year < np.median(first.year), last),
    "any day": lambda first, last, random: first + ((last - first) * random.random(len(first))).floor("D"),
}
AMBIGUOUS = {"first Saturdays after the ends", "starts and then ends", "any day"}
MODELS = {"forecasters": ["ols", "random_walk"], "tests": "accuracy", "min_train": 10, "horizons": [1, 2], "jobs": 1}


def forecasts_or_refusal(frame, **settings):
    try:
        return fbrun.run(frame, **ROLES | MODELS | settings).forecasts
    except fbrun.InputError as refusal:
        assert "--dated" in str(refusal) or "--frequency" in str(refusal)
        return None


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("frequency", ["M", "Q", "Y"])
def test_the_same_periods_dated_in_any_way_give_the_same_forecasts_or_a_refusal(frequency, seed):
    random = np.random.default_rng(seed)
    periods = pd.period_range(str(random.integers(1960, 1990)), periods=30, freq=frequency)
    frame = panel_on(np.arange(len(periods)), seed=seed).sample(frac=0.93, random_state=seed)
    first, last = periods.start_time[frame.d], periods.end_time.normalize()[frame.d]
    expected = forecasts_or_refusal(frame.assign(d=periods.astype("str")[frame.d]))
    for way, dated in WAYS.items():
        found = forecasts_or_refusal(frame.assign(d=dated(first, last, random)))
        may_refuse = way in AMBIGUOUS or (frequency == "Y" and "middles" in way)  # 1 July may start a fiscal year
        assert may_refuse if found is None else found.equals(expected), way


@pytest.mark.parametrize("seed", range(3))
def test_the_same_weeks_dated_in_any_way_give_the_same_forecasts(seed):
    random = np.random.default_rng(seed)
    frame = panel_on(pd.date_range("2015-01-04", periods=60, freq="W-SUN"), seed=seed)
    expected = forecasts_or_refusal(frame)
    for days_earlier in range(7):
        holidays = random.integers(-1, 2, len(frame)) * (random.random(len(frame)) < 0.05)
        assert forecasts_or_refusal(frame.assign(d=frame.d + (holidays - days_earlier) * DAY)).equals(expected)
    assert forecasts_or_refusal(frame.assign(d=frame.d - 7 * DAY + DAY), dated="start").equals(expected)


@pytest.mark.parametrize("frequency", ["weekly", "business", "monthly", "quarterly", "5y", "starts", "ends"])
def test_no_single_row_changes_how_the_others_are_read(frequency):
    named = {"starts": "QS", "ends": "QE"}
    dates = pd.date_range("2001", periods=40, freq=named[frequency]) if frequency in named else FREQUENCIES[frequency]
    frame = panel_on(dates)
    expected = fbrun.run(frame, **WALK).forecasts.query("entity != 'F0'").reset_index(drop=True)
    for days in (1, 3) if frequency == "5y" else (-2, 1, 5, 17, 45):
        stray = frame.copy()
        stray.loc[9, "d"] += days if frequency == "5y" else days * DAY
        found = fbrun.run(stray, duplicates="first", **WALK).forecasts
        assert found.query("entity != 'F0'").reset_index(drop=True).equals(expected), days


def test_a_quarter_dated_by_its_first_business_day_is_public_only_after_it_ends():
    dates = pd.date_range("2005-01-01", periods=20, freq="BQS")
    assert fbrun.run(panel_on(dates), lag="1m", **WALK).forecasts.origin.min() == pd.Timestamp("2005-04-30")


def test_quarters_of_twelve_and_sixteen_weeks_stay_in_step_among_ordinary_firms():
    years = on_a_weekday(pd.date_range("2004-08-31", periods=10, freq="YE-AUG"), 6)
    retailer = pd.DatetimeIndex([end + weeks * 7 * DAY for end in years for weeks in (0, 12, 24, 36)])
    ordinary = panel_on(pd.date_range("2004-09-30", periods=40, freq="QE"), entities=9)
    frame = pd.concat([ordinary, panel_on(retailer, 1).assign(id="retailer")], ignore_index=True)
    assert_walks_one_row_at_a_time(frame, "quarterly")


def test_no_outcome_is_public_before_the_day_on_which_its_period_ended():
    frame = panel_on(on_a_weekday(pd.date_range("2000-12-31", periods=20, freq="YE"), 5), 1)
    assert (fbrun.run(frame, lag=0, **WALK).forecasts.origin >= frame.d).all()


@pytest.mark.parametrize(
    "dates, flag",
    [
        (pd.date_range("2005-01-01", periods=20, freq="QS").strftime("%Y-%m"), "--dated start or --dated end"),
        (pd.Timestamp("2000-01-28") + np.tile([43, 48], 20).cumsum() * DAY, "--frequency"),
        (pd.date_range("2005-01-01", periods=200, freq="h"), "shortest period is a day"),
        (np.array([year * 100 + quarter for year in range(2000, 2010) for quarter in range(1, 5)]), "2000Q4"),
        (pd.date_range("2020", periods=400, tz="Europe/London").tz_convert("UTC"), "local midnights"),
        (np.arange(19_990, 20_020), "--frequency integer"),
        (np.array([1990, 1991, 199, 1993, 1994, 1995]), "'199' is not a date"),
        ((pd.date_range("1965", periods=40, freq="QE") - pd.Timestamp("1960")).days, "--date-format"),
    ],
)
def test_dates_that_fit_two_readings_or_none_are_refused(dates, flag):
    with pytest.raises(fbrun.InputError, match=flag):
        fbrun.run(panel_on(dates), **WALK)


def test_quarterly_and_annual_entities_in_equal_parts_are_refused():
    quarterly = panel_on(pd.date_range("2001", periods=31, freq="QE"), 1).assign(id="Q")
    frame = pd.concat([quarterly, panel_on(pd.date_range("2001", periods=11, freq="YE"))])
    with pytest.raises(fbrun.InputError, match="--frequency quarterly or --frequency annual"):
        fbrun.run(frame, **WALK)


def test_a_coarser_frequency_never_drops_rows():
    with pytest.raises(fbrun.InputError, match="name one monthly period"):
        fbrun.run(panel_on(FREQUENCIES["weekly"]), frequency="monthly", duplicates="last", **WALK)


def test_a_stray_saturday_is_dropped_and_counted():
    frame = panel_on(FREQUENCIES["business"])
    stray = pd.concat([frame, pd.DataFrame({"id": ["F0"], "d": [pd.Timestamp("2018-02-03")], "y": [9.0]})])
    results = fbrun.run(stray, **WALK)
    assert results.forecasts.equals(fbrun.run(frame, **WALK).forecasts) and lost(results, "hardly any other") == 1


@pytest.mark.parametrize(
    "frequency, lag, first_origin",
    [
        ("daily", None, "2018-01-01"),
        ("daily", "2", "2018-01-03"),
        ("daily", "1m", "2018-02-01"),
        ("business", 10, "2018-01-16"),
        ("business", "10d", "2018-01-11"),
        ("weekly", None, "2018-01-07"),
        ("weekly", "1w", "2018-01-14"),
        ("quarterly", "45d", "2005-05-15"),
        ("quarterly", 2, "2005-09-30"),
        ("5y", None, "1851-03-31"),
    ],
)
def test_spans_in_days_weeks_and_periods(frequency, lag, first_origin):
    results = fbrun.run(panel_on(FREQUENCIES[frequency]), lag=lag, horizons=12, **WALK)
    assert results.forecasts.origin.min() == pd.Timestamp(first_origin)


@pytest.mark.parametrize("frequency", FREQUENCIES)
def test_a_rolling_window_of_so_many_periods_equals_least_squares_by_hand(frequency):
    frame = panel_on(FREQUENCIES[frequency])
    settings = {"forecasters": "ols", "predictors": "y", "window": 8, "refit": 1, "lag": 0, "bounds": False}
    forecasts = fbrun.run(frame, tests="accuracy", min_train=32, jobs=1, **ROLES, **settings).forecasts
    y = frame.y.to_numpy().reshape(4, -1)
    lines = [
        np.polyfit(y[:, now - 8 : now].ravel(), y[:, now - 7 : now + 1].ravel(), 1) for now in range(8, y.shape[1])
    ]
    expected = [np.polyval(line, y[:, now]) for now, line in enumerate(lines, start=8)]
    assert forecasts.forecast.to_numpy() == pytest.approx(np.ravel(expected))


@pytest.mark.parametrize("frequency", FREQUENCIES)
def test_scrambling_the_future_moves_no_forecast(frequency):
    frame = panel_on(FREQUENCIES[frequency], entities=8)
    settings = {"forecasters": ["ridge", "gbm"], "min_train": 40, "horizons": [1, 3], "jobs": 1, **ROLES}
    assert fbrun.audit(frame, options={"gbm.n_estimators": 3}, **settings).passed

    # The audit holds the calendar fixed. Here it is inferred again, from the rows up to a date.
    settings |= {"forecasters": "ridge", "tests": "accuracy"}
    past = fbrun.run(frame[frame.d <= frame.d[len(frame) // 10]], **settings).forecasts
    both = past.merge(fbrun.run(frame, **settings).forecasts, on=["entity", "origin", "horizon"])
    assert len(both) == len(past) and both.forecast_x.equals(both.forecast_y)


@pytest.mark.parametrize("frequency", ["business", "weekly", "5y", "integer"])
def test_time_effects_and_revisions_follow_the_periods(frequency):
    frame = panel_on(FREQUENCIES[frequency])
    rows = sample_rows(frame, "revision", forecasters="random_walk", **ROLES).query("entity == 'F0'")
    assert (rows.time.diff().dropna() == 1).all()
    assert rows.revision.to_numpy() == pytest.approx(np.diff(frame.y[frame.id == "F0"])[:-1])


@pytest.mark.parametrize("frequency", ["business", "weekly", "5y", "integer"])
def test_every_test_and_split_runs_and_is_drawn(frequency, tmp_path):
    frame = panel_on(FREQUENCIES[frequency][:70], entities=12)
    frame = frame.assign(rd=frame.y**2, age=frame.index % 9, investment=np.sin(frame.index))
    settings = {"forecasters": ["ridge", "random_walk"], "splits": ["full", "period", "rd"], "min_train": 40, "jobs": 1}
    tests = ["cg", "mz", "levels", "accuracy", "averages", "compare", "influence", "orthogonality", "real_time"]
    results = fbrun.run(frame, tests=tests, out=tmp_path / "out", export_sample=True, **settings, **ROLES)
    answered = results.estimates[results.estimates.p_value.notna()]
    assert not results.failures and set(answered.split) == {"full", "period", "rd"}
    assert set(tests) - set(answered.test) <= {"averages"}  # a few months have too few years
    written = [path for path in (tmp_path / "out").rglob("*") if path.suffix in (".csv", ".tex", ".json")]
    assert not any("8000-" in path.read_text() for path in written)


def test_integer_time_is_written_and_selected_as_numbers(cli):
    panel_on(np.arange(995, 1100)).to_csv("steps.csv", index=False)
    line = "--data steps.csv --entity id --time d --outcome y --forecaster random_walk --test accuracy"
    assert (
        cli(line, "--filter", "d <= 1050", "--from", "1001", "--split", "period", "--set", "period.at=1021").exit_code
        == 0
    )
    forecasts, results = pd.read_parquet("fbrun-out/forecasts.parquet"), pd.read_csv("fbrun-out/results.csv")
    assert (forecasts.origin.min(), forecasts.target.max()) == (995, 1051)
    counts = results.query("term == 'mse' and headline and period == 'all'").set_index("group").n
    assert (counts["before 1021"], counts["from 1021"]) == (4 * 20, 4 * 30)
    assert "count of periods" in cli(line, "--refit", "1y").stderr


def test_a_long_series_in_integer_time_is_refitted_less_and_less_often():
    results = fbrun.run(panel_on(np.arange(2000), 1), forecasters="ols", tests="mz", min_train=10, jobs=1, **ROLES)
    assert results.manifest["cache"]["fitted"]["ols"] == (64 - 10) + 32 * 4 + 31


def meetings():
    """Perfect forecasts for the next two quarters, made twice a quarter."""
    quarters = pd.period_range("2000Q1", periods=30, freq="Q")
    y = pd.Series(np.random.default_rng(0).normal(size=30))
    rows = pd.DataFrame({"actual": y, "F1": y.shift(-1), "F2": y.shift(-2)})
    return pd.concat(rows.assign(meeting=quarters.start_time + days * DAY) for days in (27, 70))


def test_eight_meetings_a_year_do_not_set_the_frequency():
    settings = {"time": "meeting", "outcome": "actual", "ahead": {1: "F1", 2: "F2"}, "tests": "accuracy"}
    with pytest.raises(fbrun.InputError, match="--frequency"):
        fbrun.run(meetings(), **settings)
    results = fbrun.run(meetings(), frequency="quarterly", origins="all", horizons="all", **settings)
    assert [(row.n, row.estimate) for row in (one(results, term="mse", horizon=h) for h in (1, 2))] == [
        (58, 0),
        (56, 0),
    ]
    assert set(results.forecasts.origin) <= set(meetings().meeting)
    with pytest.raises(fbrun.InputError, match="their outcomes differ"):
        fbrun.run(meetings(), frequency="annual", **settings)


@pytest.mark.parametrize("frequency", FREQUENCIES)
@pytest.mark.parametrize("direction", ["ahead", "earlier"])
def test_a_column_for_each_horizon(frequency, direction):
    frame = panel_on(FREQUENCIES[frequency])
    for horizon in (1, 2):
        frame[f"F{horizon}"] = frame.groupby("id").y.shift(-horizon if direction == "ahead" else 0) - horizon
    results = fbrun.run(frame, tests="accuracy", horizons="all", **{direction: {1: "F1", 2: "F2"}}, **ROLES)
    assert [one(results, term="mse", horizon=horizon).estimate for horizon in (1, 2)] == pytest.approx([1, 4])


def test_all_horizons_are_for_tables():
    with pytest.raises(fbrun.InputError, match="For a history list them"):
        fbrun.run(panel_on(FREQUENCIES["daily"]), horizons="all", **WALK)


@pytest.mark.parametrize("frequency, season", [("D", [2, 2.4, 2.9, 3.3, 3.6, 4, 2]), ("QE", [2, 2.5, 3, 4])])
def test_sales_that_halve_every_season_are_not_taken_for_stock_splits(frequency, season):
    frame = panel_on(pd.date_range("2001", periods=56, freq=frequency), entities=20)
    assert fbrun.run(frame.assign(y=np.resize(season, len(frame)) + frame.y / 1000), **WALK).has_estimates


@pytest.mark.parametrize("frequency", ["business", "weekly", "integer"])
def test_a_sheets_forecast_has_not_seen_the_outcome_of_its_own_period(frequency):
    frame = panel_on(FREQUENCIES[frequency], 1).assign(y=lambda rows: rows.index * 1.0, now=0.0, next=0.0)
    settings = {"ahead": {0: "now", 1: "next"}, "horizons": [0, 1]}
    results = fbrun.run(frame, **WALK, **settings)
    assert [one(results, term="mse", horizon=horizon).estimate for horizon in (0, 1)] == pytest.approx([1, 4])


def test_months_without_rows_are_a_gap_and_no_holiday():
    days = pd.bdate_range("2019-01-01", "2020-12-31")
    frame = panel_on(days[days.month.isin([6, 7, 8])])
    assert one(fbrun.run(frame, **WALK), term="mse").n == len(frame) - 2 * 4


def test_stocks_beside_a_series_that_trades_every_day_are_pointed_out():
    frame = pd.concat(
        [panel_on(FREQUENCIES["business"], 3), panel_on(FREQUENCIES["daily"], 2).replace("F", "C", regex=True)]
    )
    assert "3 entities have no rows at weekends" in fbrun.run(frame, **WALK).warnings[0]


def test_a_close_in_tokyo_has_not_seen_that_days_close_in_new_york():
    frame = panel_on(FREQUENCIES["business"])
    is_tokyo = frame.id < "F2"
    frame["d"] = frame.d.dt.strftime("%Y-%m-%d") + np.where(is_tokyo, " 15:00+09:00", " 16:00-05:00")
    shocked = frame.assign(y=frame.y + 5 * (frame.d == "2018-04-18 16:00-05:00"))
    settings = {"forecasters": "ols", "predictors": "y", "tests": "mz", "refit": 1, "jobs": 1, **ROLES}
    before, after = (fbrun.run(each, **settings).forecasts for each in (frame, shocked))
    assert before.origin[before.forecast != after.forecast].min() > pd.Timestamp("2018-04-18 15:00")


@pytest.mark.parametrize("frequency", ["Q-MAR", "Y-JUN", "W-SUN", "D"])
def test_pandas_periods_end_when_pandas_says(frequency):
    periods = pd.period_range("1990-01-01", periods=20, freq=frequency)
    targets = fbrun.run(pd.DataFrame({"id": "A", "d": periods, "y": np.arange(20.0) ** 2}), **WALK).forecasts.target
    assert list(targets[:-1]) == list(periods.end_time.normalize()[1:])


def test_weeks_by_their_names():
    frame = panel_on(pd.date_range("2020-06-01", periods=60, freq="W-SUN"))
    expected = fbrun.run(frame, **WALK).forecasts
    for names in (frame.d.dt.strftime("%G-W%V"), frame.d.dt.to_period("W").astype("str")):
        assert fbrun.run(frame.assign(d=names), **WALK).forecasts.equals(expected)
    with pytest.raises(fbrun.InputError, match="2015-W52"):
        fbrun.run(frame.assign(d=frame.d.dt.strftime("%Y-%U")), date_format="%Y-%U", **WALK)
