"""Fixed events, whose revisions are from the previous edition; and Nordhaus's test."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import fbrun
from size_editions import DESIGNS, ROLES
from support import lost, one, sample_rows

EDITIONS = """who origin target actual forecast
    x 2000-04-15 2001 9 1
    x 2000-10-15 2001 9 2
    x 2001-04-15 2001 9 4
    x 2001-10-15 2001 9 8
    x 2001-04-15 2002 7 10
    x 2001-10-15 2002 7 30
    x 2002-04-15 2002 7 70
    x 2002-10-15 2002 7 150"""
SERIES = {"time": "origin", "target": "target", "outcome": "actual", "given": "forecast"}


def editions():
    return pd.read_csv(io.StringIO(EDITIONS), sep=r"\s+")


@pytest.mark.parametrize(
    "settings, revisions",
    [
        ({}, [2, 4, 40, 80]),
        ({"horizons": 2}, [1, 20]),
        ({"origins": "last"}, [4, 80]),
        ({"filters": "forecast in (8, 150, 1, 10)"}, [4, 80]),
        ({"revision": "horizon"}, [3, 60]),
        ({"revision": "horizon", "origins": "all"}, [3, 6, 60, 120]),
    ],
)
def test_a_fixed_events_revision_is_from_the_previous_edition(settings, revisions):
    assert list(sample_rows(editions(), "revision", **SERIES, **settings).revision) == revisions


def test_with_dates_of_announcement_it_is_from_the_next_horizon_unless_asked():
    table = editions().assign(announced=lambda rows: (rows.target + 1).astype("str") + "-02-10")
    settings = SERIES | {"known_at": "announced"}
    assert list(sample_rows(table, "revision", **settings).revision) == [3, 60]
    assert list(sample_rows(table, "revision", **settings, revision="edition").revision) == [2, 4, 40, 80]
    as_ibes = editions().rename(columns={"target": "fpedats"})
    assert list(sample_rows(as_ibes, "revision", **SERIES | {"target": "fpedats"}).revision) == [3, 60]


def test_a_respondent_who_missed_a_round_has_made_no_revision():
    table = pd.concat([editions().assign(who=who) for who in "xyz"], ignore_index=True).drop(index=2)
    rows = sample_rows(table, "revision", **SERIES, author="who")
    assert rows.groupby("author").revision.agg(list).to_dict() == {
        "x": [40, 80],
        "y": [2, 4, 40, 80],
        "z": [2, 4, 40, 80],
    }


def test_forecasters_with_their_own_dates_each_revise_their_own_last():
    later = editions().assign(who="y", origin=lambda rows: rows.origin.str.replace("-15", "-28"))
    table = pd.concat([editions(), later.assign(forecast=-later.forecast)])
    as_authors = sample_rows(table, "revision", **SERIES, author="who")
    assert as_authors.groupby("author").revision.sum().to_dict() == {"x": 126, "y": -126}
    in_a_long_table = sample_rows(table, "revision", **SERIES, forecaster_column="who", forecasters="y")
    assert list(in_a_long_table.revision) == [-2, -4, -40, -80]


def test_a_model_revises_from_edition_to_edition_too():
    table = DESIGNS["countries"].table(0, 0)
    settings = {"forecasters": "ols", "predictors": "forecast", "min_train": 30, "refit": "5y"}
    made = fbrun.run(table, **ROLES, **settings, tests="nordhaus").forecasts.sort_values("origin")
    made["change"] = made.groupby(["entity", "target"]).forecast.diff()
    made["change_before"] = made.groupby(["entity", "target"]).change.shift()
    rows = sample_rows(table, "last_revision", **ROLES, **settings).astype({"entity": "str"})
    both = rows.merge(made, on=["entity", "origin", "target"])
    assert len(both) == len(rows) > 300
    np.testing.assert_allclose(both[["revision", "last_revision"]], both[["change", "change_before"]])


def test_a_backtest_with_a_step_of_three_revises_from_the_previous_cutoff():
    cutoffs = pd.date_range("2020-01-01", periods=12, freq="3D")
    rows = pd.MultiIndex.from_product([cutoffs, range(1, 7)], names=["cutoff", "h"]).to_frame(index=False)
    rows = rows.assign(ds=rows.cutoff + pd.to_timedelta(rows.h, "D"), model=rows.h**2)
    table = rows.assign(y=rows.ds.dt.day).drop(columns="h")
    found = sample_rows(table, "revision", time="cutoff", target="ds", outcome="y", given="model", horizons=2)
    assert list(found.revision) == [2**2 - 5**2] * 11 and "revisions_overlap" not in found


def test_revisions_that_span_several_periods_are_marked_as_overlapping():
    rows = sample_rows(DESIGNS["rolling"].table(0, 0), "revision", **ROLES, horizons=4)
    assert ((rows.origin - rows.older_origin).dt.days.isin([365, 366])).all() and "revisions_overlap" in rows


def test_copies_of_an_edition_do_not_narrow_the_interval():
    table = DESIGNS["series"].table(0, 0)
    once = table[table.origin.dt.month == 4]
    copies = pd.concat(once.assign(origin=once.origin + pd.DateOffset(months=months)) for months in (0, 3, 6))
    single, tripled = (one(fbrun.run(each, **ROLES, tests="mz"), term="forecast") for each in (once, copies))
    assert tripled.n == 3 * single.n
    assert tripled.estimate == pytest.approx(single.estimate) and 1 <= tripled.std_error / single.std_error < 1.1


@pytest.mark.parametrize("design", ["series", "quarters"])
def test_nordhaus_agrees_with_statsmodels_and_needs_no_outcome(design):
    table, horizon = DESIGNS[design].table(1, 0.5).drop(columns="actual"), DESIGNS[design].horizon
    results = fbrun.run(table, **ROLES | {"outcome": None}, tests="nordhaus", horizons=horizon)
    table["revision"] = table.groupby("target").forecast.diff()
    table["before"] = table.groupby("target").revision.shift()
    days = (table.target - table.origin).dt.days
    rows = table[days < 365 if design == "series" else days.between(300, 365)]
    fit = sm.OLS(rows.revision, sm.add_constant(rows.before)).fit()
    headline = one(results)
    assert (headline.estimate, headline.n) == (pytest.approx(fit.params.before), len(rows))
    assert headline.verdict == "revisions continue"


def test_nordhaus_does_not_weight_a_row_by_its_own_revision():
    table = replace(DESIGNS["countries"], countries=30).table(0, 0)
    is_last = (table.origin == table.origin.max()) & (table.country == 3)
    changed = table.assign(forecast=table.forecast + 3 * is_last)
    before, after = (sample_rows(each, "last_revision", **ROLES) for each in (table, changed))
    row = (before.revision - after.revision).abs().idxmax()
    assert before.revision_size.std() > 0.2
    assert after.revision_size[row] == pytest.approx(before.revision_size[row], rel=0.03)


def test_rows_without_an_earlier_revision_are_counted():
    results = fbrun.run(editions().drop(index=0), **SERIES, tests="nordhaus")
    assert lost(results, "no revision of its own") == 1
