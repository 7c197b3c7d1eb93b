"""Tables of forecasts below monthly: the backtests of forecasting libraries, and the files of forecast hubs."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fbrun
from support import one, sample_rows

ROLES = {"entity": "unique_id", "time": "cutoff", "target": "ds", "outcome": "y", "given": "model"}


def backtest(frequency, horizons=3, step=3, windows=30):
    """As `cross_validation` lays it out, with each row's true horizon and the outcome at its cutoff."""
    length = step * windows + horizons + 1
    dates = np.arange(length) if frequency is None else pd.date_range("1980-01-01", periods=length, freq=frequency)
    random = np.random.default_rng(0)
    y = random.normal(size=(3, length)).cumsum(axis=1)
    entity, cutoff, ahead = np.indices((3, windows, horizons)).reshape(3, -1)
    cutoff, target = step * cutoff, step * cutoff + ahead + 1
    columns = {"unique_id": np.array(list("ABC"))[entity], "ds": dates[target], "cutoff": dates[cutoff]}
    table = pd.DataFrame(
        columns | {"y": y[entity, target], "model": y[entity, cutoff] + random.normal(size=len(ahead))}
    )
    return table, ahead + 1, y[entity, cutoff]


@pytest.mark.parametrize("frequency", ["D", "B", "W-MON", "W-SUN", "W-FRI", "MS", "ME", "QS", None])
@pytest.mark.parametrize("horizons, step", [(3, 3), (4, 1), (2, 5), (1, 7)])
def test_the_mse_at_each_horizon_equals_pandas(frequency, horizons, step):
    table, horizon, _ = backtest(frequency, horizons, step, windows=20)
    results = fbrun.run(table, tests="accuracy", horizons="all", **ROLES)
    expected = ((table.y - table.model) ** 2).groupby(horizon).agg(["mean", "size"])
    found = results.headlines.query("term == 'mse'").set_index("horizon")
    assert list(found.index) == list(expected.index) and list(found.n) == list(expected["size"])
    assert found.estimate.to_numpy() == pytest.approx(expected["mean"].to_numpy(), rel=1e-12)


@pytest.mark.parametrize("frequency", ["D", "B", "W-MON", "MS", "QS", None])
def test_the_random_walk_is_the_outcome_at_the_cutoff_or_nothing(frequency):
    table, horizon, at_cutoff = backtest(frequency)
    rows = sample_rows(table, horizons=2, **ROLES).sort_values(["entity", "origin"])
    is_first = (table.cutoff == table.cutoff.min())[horizon == 2]
    assert rows.last_outcome.to_numpy() == pytest.approx(
        np.where(is_first, np.nan, at_cutoff[horizon == 2]), nan_ok=True
    )
    assert sample_rows(backtest(frequency, step=5)[0], **ROLES).last_outcome.isna().all()


def test_revisions_from_one_cutoff_to_the_next():
    table, horizon, _ = backtest("B", step=1)
    rows = sample_rows(table, "revision", **ROLES).sort_values(["entity", "target"])
    forecasts = table.assign(horizon=horizon).pivot(index=["unique_id", "ds"], columns="horizon", values="model")
    assert rows.revision.to_numpy() == pytest.approx((forecasts[1] - forecasts[2]).dropna().to_numpy())


def test_windows_that_do_not_overlap_are_tested_as_independent():
    table, horizon, _ = backtest("D", horizons=7, step=7, windows=40)
    last = table[horizon == 7]
    weekly = fbrun.run(last, tests="accuracy", **ROLES)
    daily = fbrun.run(table, tests="accuracy", horizons=7, **ROLES)
    assert weekly.manifest["dataset"]["frequency"] == "weekly"
    assert one(daily, term="bias").p_value == pytest.approx(one(weekly, term="bias").p_value)


def test_init_takes_every_model_and_no_interval(cli):
    table, horizon, _ = backtest("W-MON")
    bounds = {f"model-{side}-{level}": table.model for side in ("lo", "hi") for level in (80, 97.5)}
    table.assign(**bounds, **{"NHITS-median": table.model + 1}).to_csv("cv.csv")
    assert cli("init cv.csv").exit_code == 0 and cli("--test accuracy").exit_code == 0
    entry = tomllib.loads(Path("registry.toml").read_text())["datasets"]["cv"]
    assert entry == ROLES | {"file": "cv.csv", "given": ["model", "NHITS-median"]}
    found = pd.read_csv("fbrun-out/results.csv").query("term == 'mse' and headline and forecaster == 'model'")
    assert list(found.estimate) == pytest.approx(list(((table.y - table.model) ** 2).groupby(horizon).mean()))


def test_init_reads_a_backtest_in_integer_time(tmp_path):
    backtest(None)[0].to_csv(tmp_path / "cv.csv", index=False)
    text = fbrun.init(tmp_path / "cv.csv", registry=tmp_path / "registry.toml")
    assert tomllib.loads(text)["datasets"]["cv"] == ROLES | {"file": "cv.csv", "given": ["model"]}
    assert "SETTLE" not in text


def test_init_names_the_sheet_that_it_took_or_asks(tmp_path):
    table, notes = (
        backtest("D")[0],
        pd.DataFrame({"About": ["Made up"], "Owner": ["Us"], **dict.fromkeys("abcde", "x")}),
    )

    def proposal(**sheets):
        with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
            for name, frame in sheets.items():
                frame.to_excel(book, sheet_name=name, index=False)
        return fbrun.init(tmp_path / "book.xlsx", registry=tmp_path / f"{len(sheets)}.toml")

    assert tomllib.loads(proposal(Notes=notes, Daily=table))["datasets"]["book"]["sheet"] == "Daily"
    with pytest.raises(fbrun.InputError, match=r"sheets Daily, Older\. .*--sheet"):
        proposal(Notes=notes, Daily=table, Older=table)


@pytest.mark.parametrize("days_before, nearest", [(5, 1), (0, 0)])
def test_a_hubs_weeks_that_end_on_saturday(days_before, nearest):
    saturdays = pd.date_range("2021-01-02", periods=30, freq="W-SAT")
    y = np.random.default_rng(0).normal(size=30)
    made, ahead = np.indices((26, 4)).reshape(2, -1)
    columns = {"made": saturdays[made] - pd.Timedelta(days=days_before), "week": saturdays[made + ahead]}
    table = pd.DataFrame(columns | {"y": y[made + ahead], "f": y[made + ahead] - ahead})
    results = fbrun.run(table, time="made", target="week", outcome="y", given="f", tests="accuracy", horizons="all")
    found = results.headlines.query("term == 'mse'")
    assert list(found.horizon) == list(range(nearest, nearest + 4)) and list(found.estimate) == pytest.approx(
        [0, 1, 4, 9]
    )


def test_a_forecast_made_in_the_morning_has_not_seen_that_day():
    days, y = pd.date_range("2021-01-01", periods=40), np.arange(40.0) ** 2
    table = pd.DataFrame({"made": days + pd.Timedelta(hours=9), "day": days, "y": y, "f": y + 1})
    rows = sample_rows(table, time="made", target="day", outcome="y", given="f", horizons=0)
    assert len(rows) == 40 and list(rows.last_outcome[1:]) == list(y[:-1])


def test_a_surveys_cutoff_is_only_a_date():
    quarters = pd.period_range("2001Q1", periods=20, freq="Q")
    y = np.random.default_rng(0).normal(size=20)
    parts = [{"cutoff": (quarters - h).start_time + pd.Timedelta(days=20), "f": y + h} for h in (0, 1)]
    table = pd.concat(pd.DataFrame(part | {"ds": quarters.astype("str"), "y": y}) for part in parts)
    results = fbrun.run(table, time="cutoff", target="ds", outcome="y", given="f", tests="accuracy")
    assert set(results.forecasts.origin) <= set(table.cutoff) and results.manifest["dataset"]["lag"] == "3m"


@pytest.mark.parametrize("horizons, windows", [(2, 1), (5, 2), (10, 1)])
def test_a_short_backtest_from_a_friday_counts_business_days(horizons, windows):
    table, horizon, _ = backtest("B", horizons, horizons, windows)
    table[["ds", "cutoff"]] = table[["ds", "cutoff"]].map(lambda day: day + pd.offsets.BDay(3))
    assert table.cutoff[0].day_name() == "Friday"
    assert sorted(fbrun.run(table, tests="accuracy", horizons="all", **ROLES).forecasts.horizon) == sorted(horizon)


def test_series_with_holidays_of_their_own_keep_their_horizons():
    table, horizon, _ = backtest("B", horizons=2, step=1, windows=100)
    for column in ("ds", "cutoff"):
        is_later = (table.unique_id == "A") & (table[column] >= "1980-02-18")
        table.loc[is_later, column] += pd.offsets.BDay(1)
    assert sorted(fbrun.run(table, tests="accuracy", horizons="all", **ROLES).forecasts.horizon) == sorted(horizon)


def test_a_table_with_only_some_business_days_counts_them_all():
    days, ahead = pd.bdate_range("2020-01-06", periods=500), np.tile([1, 2, 3, 10, 20], 20)
    made = np.repeat(21 * np.arange(20), 5)
    table = pd.DataFrame({"made": days[made], "day": days[made + ahead], "y": np.sin(made + ahead), "f": 0.0})
    settings = {"time": "made", "target": "day", "outcome": "y", "given": "f", "frequency": "business"}
    assert list(fbrun.run(table, tests="accuracy", horizons="all", **settings).forecasts.horizon.unique()) == [
        1,
        2,
        3,
        10,
        20,
    ]


@pytest.mark.parametrize("first", [1850, 2950, 45_000])
def test_a_backtests_whole_numbers_are_never_dates(first):
    table = backtest(None)[0]
    table[["ds", "cutoff"]] += first
    assert fbrun.run(table, tests="accuracy", **ROLES).forecasts.origin.min() == first
