"""next.csv."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fbrun
from support import TABLE, forecast_table

WALK = {"entity": "id", "time": "month", "outcome": "y", "forecasters": "random_walk", "tests": "mz", "lag": 0}


def walks(entities=100, months=120):
    random = np.random.default_rng(0)
    steps = 10.0 ** (np.arange(entities) % 4)
    y = (random.normal(size=(entities, months)) * steps[:, None]).cumsum(axis=1)
    months = pd.date_range("2000-01-31", periods=months, freq="ME")
    return pd.DataFrame(
        {"id": np.repeat(np.arange(entities), len(months)), "month": np.tile(months, entities), "y": y.ravel()}
    )


def test_intervals_are_as_wide_as_each_entitys_errors_and_cover_as_often_as_they_say(tmp_path):
    fbrun.run(walks(), horizons=[1, 4], out=tmp_path / "out", **WALK)
    live = pd.read_csv(tmp_path / "out" / "next.csv")
    assert live.groupby("horizon").size().to_dict() == {1: 100, 4: 400}
    assert live.coverage_80.between(0.78, 0.82).all() and live.coverage_95.between(0.93, 0.97).all()
    true_width = 2 * stats.norm.ppf(0.9) * 10.0 ** (live.entity % 4) * np.sqrt(live.horizon)
    ratios = ((live.high_80 - live.low_80) / true_width).groupby([live.horizon, live.entity % 4]).median()
    assert ratios.between(0.85, 1.2).all()


def test_an_interval_uses_only_the_errors_known_at_its_origin():
    frame = walks(entities=20)
    shocked = frame.assign(y=frame.y + 1e6 * (frame.month == frame.month.max()))
    before, after = (
        fbrun.run(each, horizons=2, **WALK).next.query("origin < '2009-12-31'") for each in (frame, shocked)
    )
    columns = ["forecast", "low_80", "high_80", "low_95", "high_95"]
    assert len(before) == 20 and before[columns].equals(after[columns])


def test_coverage_is_out_of_sample():
    """Once steps turn from steady to erratic, the intervals that were learned before are too narrow."""
    frame = walks(entities=20)
    steps = frame.groupby("id").y.diff().fillna(0)
    steady = frame.assign(y=steps.where(frame.month > "2007", np.sign(steps)).groupby(frame.id).cumsum())
    assert fbrun.run(steady, **WALK).next.coverage_95[0] < 0.92


def test_entities_that_ended_and_periods_that_were_skipped_are_not_live():
    frame = walks(entities=5).query("(id != 0 or month < '2008') and (id != 1 or month != '2009-11-30')")
    live = fbrun.run(frame, **WALK).next
    assert list(live.entity) == ["1", "2", "3", "4"] and set(live.target) == {pd.Timestamp("2010-01-31")}


def test_too_few_errors_give_no_interval():
    live = fbrun.run(walks(entities=1, months=30), **WALK).next
    assert len(live) == 1 and live.low_80.isna().all() and live.coverage_n[0] == 0


def test_given_forecasts_of_outcomes_to_come():
    table = forecast_table()
    assert fbrun.run(table, given="consensus", known_at="announced", tests="mz", **TABLE).next.empty
    table.loc[table.target == table.target.max(), ["actual", "announced"]] = None
    live = fbrun.run(table, given="consensus", known_at="announced", tests="mz", **TABLE).next
    assert list(live.forecast) == pytest.approx(list(table.query("actual.isna() and horizon == 1").consensus))
    assert (live.low_95 < live.low_80).all()
