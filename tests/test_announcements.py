"""A file of announcements: firm, date, reported, consensus."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fbrun
from support import lost, one, real_data

ROLES = {"entity": "firm", "known_at": "date", "outcome": "reported", "given": "consensus"}


def announcements(firms=40, quarters=32, seed=0):
    """Analysts are too low by an amount that persists. Some firms report around the turn of a calendar quarter."""
    random = np.random.default_rng(seed)
    firm, quarter = np.indices((firms, quarters)).reshape(2, -1)
    ends = pd.DatetimeIndex(np.datetime64("2010-01") + 3 * quarter + firm % 3) + pd.offsets.MonthEnd(0)
    size = random.lognormal(0, 0.7, firms)[firm]
    expected = size * (2 + 0.5 * (quarter % 4) + 0.2 * random.normal(size=(firms, quarters)).cumsum(axis=1).ravel())
    surprise = size * (random.normal(0.05, 0.1, firms)[firm] + random.normal(0, 0.05, len(firm)))
    dates = ends + pd.to_timedelta(random.integers(22, 40, len(firm)) + 20 * (quarter % 4 == 3), "D")
    columns = {"firm": [f"F{each}" for each in firm], "date": dates, "period_end": ends, "consensus": expected}
    return pd.DataFrame(columns).assign(reported=expected + surprise)


def test_it_is_tested_as_it_is():
    frame = announcements().drop(columns="period_end").sample(frac=1, random_state=0)
    assert frame.assign(quarter=frame.date.dt.to_period("Q")).duplicated(["firm", "quarter"]).sum() > 20
    results = fbrun.run(frame, **ROLES)
    errors = frame.reported - frame.consensus
    assert one(results, term="mse").estimate == pytest.approx((errors**2).mean())
    assert one(results, term="bias", spec="pooled").estimate == pytest.approx(errors.mean())
    assert one(results, term="bias").n == len(frame) and one(results, term="bias").p_value < 0.01
    slope = np.polyfit(frame.consensus, frame.reported, 1)[0]
    assert one(results, test="mz", spec="pooled", term="forecast").estimate == pytest.approx(slope)
    assert "only the last forecast before it" in results.estimates.query("test == 'cg'").note.iloc[0]


def test_the_order_of_announcements_gives_the_periods_that_a_column_would():
    frame = announcements().drop(index=[5, 70, 71, 300])
    made = [
        fbrun.run(frame, forecasters="seasonal_walk", tests="mz", **ROLES | more).forecasts.query("horizon == 1")
        for more in ({}, {"target": "period_end"})
    ]
    both = pd.merge(*made, on=["entity", "origin"], how="outer")
    assert len(both) > 1000 and (both.forecast_x == both.forecast_y).mean() > 0.98


def test_models_learn_the_analysts_bias_from_their_past():
    names = ["consensus", "ridge", "gbm", "random_walk"]
    results = fbrun.run(announcements(firms=80), forecasters=names, tests="accuracy", refit="1y", **ROLES)
    mse = {name: one(results, forecaster=name, term="mse").estimate for name in names}
    assert max(mse["ridge"], mse["gbm"]) < 0.5 * mse["consensus"] < 0.05 * mse["random_walk"]


@pytest.mark.parametrize("more", [{}, {"target": "period_end"}])
def test_no_later_announcement_moves_a_forecast(more):
    frame, settings = announcements(), ROLES | more | {"forecasters": "ridge"}
    day = frame.date.sort_values().iloc[700]
    changed = frame.copy()
    changed.loc[frame.date >= day, "reported"] *= -3  # even that day's own
    changed.loc[frame.date > day, ["consensus"]] += 5
    changed.loc[frame.date > day, "date"] += pd.Timedelta(days=9)
    made = [fbrun.run(each, tests="mz", **settings).forecasts for each in (frame, changed)]
    before, after = (each[each.origin < day] for each in made)
    assert len(before) > 400 and before.forecast.equals(after.forecast)
    assert not fbrun.audit(frame, **settings).movements.moved.any()


def test_an_announcement_that_is_repeated_is_refused_or_counted():
    frame = announcements()
    again = frame.iloc[[10]].assign(date=lambda rows: rows.date + pd.Timedelta(days=2))
    with pytest.raises(fbrun.InputError, match="--duplicates"):
        fbrun.run(pd.concat([frame, again]), **ROLES)
    assert lost(fbrun.run(pd.concat([frame, again]), duplicates="first", **ROLES), "repeated key") == 1


@pytest.mark.parametrize(
    "change, settings, message",
    [
        ({}, {"entity": None}, "fits no one frequency"),
        ({"date": lambda rows: rows.date.dt.to_period("Q").astype("str")}, {}, "need their days"),
        ({}, {"outcome": None}, "what was announced"),
        ({"consensus": lambda rows: rows.reported}, {"forecasters": "ridge"}, "equals it"),
    ],
)
def test_refusals(change, settings, message):
    with pytest.raises(fbrun.InputError, match=message):
        fbrun.run(announcements().assign(**change), **ROLES | settings)


@pytest.mark.parametrize(
    "names",
    [
        ("firm", "date", None, "consensus", "reported"),
        ("symbol", "reportedDate", "fiscalDateEnding", "estimatedEPS", "reportedEPS"),
        ("Ticker", "Earnings Date", None, "EPS Estimate", "Reported EPS"),
        ("ticker", "anndats", "pends", "surpmean", "actual"),
    ],
)
def test_init_proposes_the_consensus(names, cli):
    frame = announcements(firms=12).assign(surprise=lambda rows: rows.reported - rows.consensus)
    frame.set_axis([*names, "surprise"], axis=1).drop(columns=[None], errors="ignore").to_csv("eps.csv", index=False)
    assert cli("init eps.csv").exit_code == 0
    roles = tomllib.loads(Path("registry.toml").read_text())["datasets"]["eps"]
    found = roles["entity"], roles["known_at"], roles.get("target"), *roles["given"], roles["outcome"]
    assert found == names and "time" not in roles
    assert cli("check").exit_code == 0 and one(fbrun.run(), term="mse").n == len(frame)


def test_real_dates_of_filing_give_their_periods():
    filings = pd.read_csv(real_data("sec/quarterly.csv"), parse_dates=["period_end", "available_date"])
    filings = filings[(filings.available_date - filings.period_end).dt.days < 100].dropna(subset="net_income")
    filings = filings.drop_duplicates(["ticker", "available_date"]).assign(consensus=0.0)
    roles = {"entity": "ticker", "known_at": "available_date", "outcome": "net_income", "given": "consensus"}
    settings = roles | {"forecasters": "seasonal_walk", "tests": "mz", "duplicates": "first"}
    guessed, named = (fbrun.run(filings, **settings | more) for more in ({}, {"target": "period_end"}))
    both = guessed.forecasts.merge(named.forecasts, on=["entity", "origin"], how="outer")
    assert (both.forecast_x == both.forecast_y).mean() > 0.99
