"""A sheet with a column for each horizon gives the results of the forecast table that it stands for."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import fbrun

COLUMNS = {0: "Nowcast", 1: "1Q ahead", 2: "2Q ahead"}
SHEET = {"entity": "country", "time": "quarter", "outcome": "Actual CPI"}
LONG = {"entity": "country", "time": "origin", "target": "target", "outcome": "actual", "given": "forecasts"}
GRID = {"tests": ["cg", "mz", "accuracy", "orthogonality"], "horizons": [0, 1]}


def sheet(countries=4):
    """With a gap, which row order would bridge, and a blank forecast."""
    index = pd.MultiIndex.from_product([range(countries), pd.period_range("2005Q1", periods=40, freq="Q")])
    values = np.random.default_rng(0).normal(size=(len(index), 5))
    frame = pd.DataFrame(values, index, ["Actual CPI", *COLUMNS.values(), "oil"]).rename_axis(["country", "quarter"])
    frame.iloc[20, 2] = np.nan
    return frame.reset_index().assign(euro=lambda rows: rows.country % 2).drop(index=10)


def by_hand(frame, layout):
    outcomes, rows = frame.set_index(["country", "quarter"])["Actual CPI"], []
    for _, row in frame.iterrows():
        for horizon, column in COLUMNS.items():
            origin = row.quarter - horizon * (layout == "earlier")
            actual = outcomes.get((row.country, origin + horizon))
            rows.append((row.country, str(origin), str(origin + horizon), row[column], actual))
    return pd.DataFrame(rows, columns=["country", "origin", "target", "forecasts", "actual"])


@pytest.mark.parametrize("countries", [1, 4])
@pytest.mark.parametrize("layout", ["ahead", "earlier"])
def test_both_layouts_equal_the_long_table(layout, countries):
    frame = sheet(countries)
    ours = fbrun.run(frame.sample(frac=1, random_state=0), **{layout: COLUMNS}, **SHEET, **GRID)
    theirs = fbrun.run(by_hand(frame, layout), **LONG, **GRID)
    assert ours.headlines.p_value.count() > 10
    pd.testing.assert_frame_equal(ours.estimates.drop(columns="data"), theirs.estimates.drop(columns="data"), rtol=1e-7)
    pd.testing.assert_frame_equal(ours.forecasts, theirs.forecasts)


@pytest.mark.parametrize("layout, signal", [("ahead", "Actual CPI"), ("ahead", "twice"), ("earlier", "oil")])
def test_what_the_row_learns_later_is_no_signal(layout, signal):
    settings = {layout: COLUMNS, "derive": {"twice": "2 * `Actual CPI`"}, "options": {"levels.signals": [signal]}}
    with pytest.raises(fbrun.InputError, match="look-ahead"):
        fbrun.run(sheet(), tests="levels", **settings, **SHEET)


@pytest.mark.parametrize("layout, column", [("ahead", "oil"), ("earlier", "euro")])
def test_what_was_known_can_split_the_sample(layout, column):
    results = fbrun.run(sheet(), tests="cg", splits="by", options={"by.column": column}, **{layout: COLUMNS}, **SHEET)
    assert results.headlines.estimate.count() >= 3


def test_from_init_to_a_run_and_an_audit(cli):
    sheet().to_csv("mine.csv", index=False)
    proposed = fbrun.init("mine.csv", registry="proposed.toml").replace("# ahead =", "ahead =")
    assert tomllib.loads(proposed)["datasets"]["mine"]["ahead"] == {str(key): name for key, name in COLUMNS.items()}
    flags = ["--outcome", "Actual CPI", "--ahead", "1=1Q ahead", "--ahead", "2=2Q ahead"]
    for command in ("--test cg", "check", "audit --forecaster ridge --predictors oil --min-train 20"):
        assert cli(f"{command} --data mine.csv --entity country --time quarter", *flags).exit_code == 0
    assert "just one of" in cli("--data mine.csv --time quarter --earlier 1=Nowcast", *flags).stderr


def test_init_reads_roles_from_a_persons_headings():
    headings = ["Country", "Forecast date", "Target quarter", "My forecast (%)", "Actual CPI (%)"]
    table = by_hand(sheet(), "ahead").set_axis(headings, axis=1).assign(**{"Forecast error": 0.5})
    table.assign(**{"Quarters ahead": np.arange(len(table)) % 3}).to_csv("mine.csv", index=False)
    roles = tomllib.loads(fbrun.init("mine.csv"))["datasets"]["mine"]
    assert [roles[role] for role in ("entity", "time", "target", "outcome")] == [*headings[:3], headings[4]]
    assert (roles["given"], roles["horizon_column"]) == ([headings[3]], "Quarters ahead")
