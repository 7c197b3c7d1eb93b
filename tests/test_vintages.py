"""Outturns in a file of their own, with vintages; and long tables."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fbrun
from support import lost, sample_rows

QUARTERS = pd.period_range("2000Q1", "2014Q4", freq="Q")
ROLES = {"entity": "country", "time": "made", "target": "date", "outcome": "gdp", "vintage": "vintage", "given": "f"}
MODELS = ["ridge", "ar", "random_walk", "seasonal_walk"]


def day(periods):
    return periods.end_time.normalize()


def outturns(seed=0):
    """Each quarter's vintage revises the whole past, and from 2008 the base is another."""
    random, rows = np.random.default_rng(seed), []
    for country in "AB":
        truth = 100 * np.exp(random.normal(0.005, 0.01, len(QUARTERS)).cumsum())
        for number in range(8, len(QUARTERS)):
            vintage = QUARTERS[number].start_time + pd.Timedelta(days=44)
            values = truth[:number] * (1 + random.normal(0, 0.002, number)) * (3 if vintage.year >= 2008 else 1)
            rows.append(
                pd.DataFrame({"country": country, "date": day(QUARTERS[:number]), "vintage": vintage, "gdp": values})
            )
    return pd.concat(rows, ignore_index=True)


def forecasts():
    """Of growth, made at each quarter's end for it and the next five."""
    keys = pd.MultiIndex.from_product([list("AB"), QUARTERS[10:], range(6)], names=["country", "made", "ahead"])
    rows = keys.to_frame(index=False)
    made = pd.PeriodIndex(rows.made)
    rows = rows.assign(made=day(made), date=day(made + rows.pop("ahead").to_numpy()))
    return rows.assign(f=np.random.default_rng(1).normal(2, 1, len(rows)))


def by_hand(table, release):
    """Year-on-year growth and its date, by country and period."""
    found = {}
    levels = table.set_index(["country", "vintage", "date"]).gdp.to_dict()
    for (country, date), rows in table.groupby(["country", "date"]):
        vintages = sorted(rows.vintage)
        base = date - pd.offsets.QuarterEnd(4)
        if (release == "latest" or release <= len(vintages)) and base >= table.date.min():
            vintage = vintages[-1 if release == "latest" else release - 1]
            found[country, date] = 100 * (levels[country, vintage, date] / levels[country, vintage, base] - 1), vintage
    return found


def run(table=None, **settings):
    settings = ROLES | {"outturns": outturns(), "growth": 4, "tests": "accuracy"} | settings
    return fbrun.run(forecasts() if table is None else table, **settings)


def scored(**settings):
    return run(**settings).forecasts[["entity", "origin", "target", "forecast", "actual"]]


@pytest.mark.parametrize("release", [1, 3, "latest"])
def test_an_outcome_is_its_kth_release_with_growth_inside_that_vintage(release):
    rows = sample_rows(forecasts(), **ROLES, outturns=outturns(), growth=4, release=release)
    expected = by_hand(outturns(), release)
    wanted = [key for key in expected if key[1] > day(QUARTERS)[10]]
    assert sorted(zip(rows.entity, rows.target, strict=True)) == sorted(wanted)
    for row in rows.itertuples():
        value, vintage = expected[row.entity, row.target]
        assert (row.actual, row.known_at) == (pytest.approx(value), vintage)


def test_the_latest_stands_in_for_a_later_release_only_when_asked():
    strict, lenient = (scored(release=5, provisional=each) for each in (False, True))
    filled = lenient[strict.actual.isna() & lenient.actual.notna()]
    latest = by_hand(outturns(), "latest")
    assert len(filled) == 2 * 4
    assert list(filled.actual) == pytest.approx([latest[row.entity, row.target][0] for row in filled.itertuples()])


def test_a_late_release_does_not_lengthen_the_overlap_of_errors():
    overlaps = []

    class Overlap(fbrun.EfficiencyTest):
        def run(self, sample):
            overlaps.append(sample.overlap)
            yield fbrun.Estimate(estimate=0.0)

    for release in (1, "latest"):
        run(tests=Overlap(), release=release, horizons=3)
    assert overlaps == [2, 2]


def test_a_models_history_is_the_vintage_in_force_at_its_origin():
    seen = {}

    class Looks(fbrun.Forecaster):
        trains = False

        def forecast(self, window):
            for row, history in zip(window.predict.itertuples(), window.predict_history(6), strict=True):
                seen[row.entity, row.origin] = history, row.last_outcome
            return window.predict.last_outcome

    run(forecasters=Looks(), release="latest", predictors="history")
    history, last = seen["B", pd.Timestamp("2009-06-30")]
    levels = outturns().set_index(["country", "vintage"]).sort_index().gdp["B", "2009-05-15"]
    expected = 100 * levels.pct_change(4).to_numpy()[-5:]
    np.testing.assert_allclose(history, [*expected, np.nan])
    assert last == pytest.approx(expected[-1])


@pytest.mark.parametrize("release", [1, 4, "latest"])
@pytest.mark.parametrize("shape", ["forecast table", "history"])
def test_changing_later_vintages_moves_no_earlier_forecast(shape, release):
    date, table = pd.Timestamp("2010-06-30"), outturns()
    changed = table.assign(gdp=table.gdp.where(table.vintage <= date, outturns(seed=5).gdp))
    settings = {"forecasters": MODELS, "predictors": "history", "min_train": 20, "refit": "1y", "release": release}
    if shape == "history":
        roles = {"entity": "country", "time": "date", "outcome": "gdp", "vintage": "vintage", "growth": 4}
        before, after = (fbrun.run(each, **roles, **settings, tests="accuracy").forecasts for each in (table, changed))
    else:
        before, after = (run(outturns=each, **settings).forecasts for each in (table, changed))
    is_early = before.origin <= date
    assert set(before.forecaster[is_early]) == set(MODELS)
    assert before.forecast[is_early].equals(after.forecast[is_early])
    assert (before.forecast[~is_early] != after.forecast[~is_early]).mean() > 0.95


def test_a_cached_fit_is_not_reused_once_a_past_vintage_changes(tmp_path):
    table = outturns()
    changed = table.assign(gdp=table.gdp.mask((table.vintage == "2010-05-15") & (table.date == "2008-03-31"), 200))
    settings = {"forecasters": "ar", "predictors": "history", "cache": tmp_path / "cache"}
    first, second = (scored(outturns=each, **settings) for each in (table, changed))
    assert set(first.origin[first.forecast != second.forecast]) == {pd.Timestamp("2010-06-30")}


def test_the_audit_changes_the_vintages_too():
    class Cheats(fbrun.Forecaster):
        trains = False

        def forecast(self, window):
            return np.full(window.n_predict, np.nansum(window._store.past.values))

    settings = ROLES | {"outturns": outturns(), "growth": 4, "release": 2, "predictors": "history"}
    moves = fbrun.audit(forecasts(), forecasters={"ar": "ar", "cheats": Cheats()}, **settings).movements
    assert moves.groupby("forecaster").verdict.agg(set).to_dict() == {"ar": {"unchanged"}, "cheats": {"LOOK-AHEAD"}}


@pytest.mark.parametrize("heading", ["G%yQ{}", "GDP_%Y%m%d", "%Y-%m-%d"])
def test_a_matrix_gives_what_the_long_table_gives(heading):
    long = outturns().query("country == 'A'")
    matrix = long.pivot(index="date", columns="vintage", values="gdp")
    matrix.columns = [vintage.strftime(heading).format(vintage.quarter) for vintage in matrix.columns]
    matrix.set_axis(matrix.index.to_period("Q").strftime("%Y:Q%q")).rename_axis("DATE").to_csv("m.csv", na_rep="#N/A")
    table = forecasts().query("country == 'A'")
    found = scored(table=table, outturns="m.csv", vintage=None, outcome=None, release=2)
    pd.testing.assert_frame_equal(found, scored(table=table, outturns=long, release=2))


def test_forecasts_of_levels_grow_from_their_own_edition_or_the_published_level():
    levels = outturns().set_index(["country", "vintage", "date"]).gdp
    table = forecasts()
    table["f"] += np.where(table.made.dt.year >= 2008, 340, 110)
    made = run(table, horizons=[1, 5]).forecasts
    made = made[(made.entity == "A") & (made.origin == "2009-06-30")]
    own = table.f[(table.country == "A") & (table.made == "2009-06-30")].to_numpy()
    published = levels["A", pd.Timestamp("2009-05-15"), pd.Timestamp("2008-09-30")]
    assert list(made.forecast) == pytest.approx([100 * (own[1] / published - 1), 100 * (own[5] / own[1] - 1)])


def test_monthly_outturns_without_vintages_are_averaged_and_wait_for_their_lag():
    months = pd.date_range("2000-01-01", "2014-11-01", freq="MS")
    monthly = pd.DataFrame({"month": months, "gdp": 100 * 1.01 ** np.arange(len(months))})
    settings = ROLES | {"entity": None, "vintage": None, "outturns": monthly, "outturn_period": "month", "lag": "1m"}
    rows = sample_rows(forecasts().query("country == 'A'"), **settings, growth=1, annualized=True, given_as="growth")
    np.testing.assert_allclose(rows.actual, 100 * (1.01**12 - 1))
    assert (rows.known_at == rows.target + pd.offsets.MonthEnd()).all()
    assert rows.target.max() == pd.Timestamp("2014-09-30")  # the last quarter lacks a month


def test_projections_among_the_outturns_are_not_releases():
    table = outturns()
    projections = table.drop_duplicates(["country", "vintage"], keep="last")
    projections = projections.assign(date=projections.date + pd.offsets.QuarterEnd(), gdp=1.0)
    both = pd.concat([table, projections])
    pd.testing.assert_frame_equal(scored(outturns=both), scored())
    assert lost(run(outturns=both), "before the period was over") == len(projections)


def test_a_sheet_with_a_column_for_each_horizon_takes_outturns():
    table = forecasts()
    sheet = table.assign(h=table.groupby(["country", "made"]).cumcount()).pivot(
        index=["country", "made"], columns="h", values="f"
    )
    sheet = sheet.add_prefix("F").reset_index().rename(columns={"made": "date"})
    found = scored(table=sheet, time="date", target=None, given=(), ahead={1: "F1"}, release=2)
    pd.testing.assert_frame_equal(found, scored(release=2))


@pytest.mark.parametrize(
    "change, settings, message",
    [
        (None, {"growth": None}, r"vintage of 2008-02-14 multiplies past values of A by about 3.*--growth 0"),
        (None, {"vintage": None}, "add --vintage vintage"),
        (None, {"lag": "2m"}, "--lag has no use"),
        (None, {"known_at": "made"}, "leave out --known-at"),
        (None, {"outturns": None}, "--vintage is a column of the file of --outturns"),
        (None, {"outturns": None, "vintage": None}, "--growth is about a table of outturns"),
        (None, {"outturns": "absent.csv"}, "is not a file"),
        (None, {"release": 0}, "release cannot be 0"),
        (None, {"derive": {"share": "f / 100"}, "given": "share"}, "looks like fractions"),
        (None, {"derive": {"far": "f * 1e5"}, "given": "far"}, "--given-as level"),
        (lambda table: table.drop(columns="country"), {}, "no column 'country'"),
        (lambda table: table.assign(country=table.country + "x"), {}, "Spell them the same"),
        (lambda table: table.rename(columns={"date": "when"}), {}, "--outturn-period"),
        (lambda table: pd.concat([table, table.tail(1)]), {}, "2 rows that repeat a period"),
        (lambda table: table.drop_duplicates(["country", "date"]), {}, "each vintage in full"),
        (lambda table: table.assign(gdp=table.gdp.mask(table.index == 700, -999)), {}, "--missing -999"),
        (lambda table: table[table.date.dt.month == 12], {}, "is annual, which cannot make quarterly"),
        (lambda table: table[table.date.dt.year < 2002], {}, "No period of .* has an outturn"),
    ],
)
def test_what_would_mislead_is_refused(change, settings, message):
    with pytest.raises(fbrun.InputError, match=message):
        run(**{"outturns": change(outturns())} if change else {}, **settings)


def long_table():
    wide = forecasts().assign(g=lambda rows: rows.f / 2 + 1)
    long = wide.melt(["country", "made", "date"], var_name="model", value_name="value")
    return wide, long.assign(code=long.model.str.upper()).sample(frac=1, random_state=0)


def test_a_long_table_gives_what_a_column_for_each_forecaster_gives():
    wide, long = long_table()
    wide.loc[wide.made < "2005", "g"] = np.nan
    long = long[(long.model == "f") | (long.made >= "2005")]
    settings = {"tests": ["cg", "accuracy", "encompassing"], "release": 2}
    found = run(long, given="value", forecaster_column="model", **settings)
    pd.testing.assert_frame_equal(found.estimates, run(wide, given=["f", "g"], **settings).estimates)
    assert found.estimates.p_value.notna().any()


def test_a_long_table_takes_each_outcome_from_whichever_row_has_it():
    _, long = long_table()
    long["actual"] = long.date.dt.year.where(long.model == "g")
    roles = {"entity": "country", "time": "made", "target": "date", "outcome": "actual"}
    roles |= {"given": "value", "forecaster_column": "model"}
    rows = sample_rows(long, forecasters="f", **roles)
    assert len(rows) == 100 and (rows.actual == rows.target.dt.year).all()
    with pytest.raises(fbrun.InputError, match="'actual' differs between the forecasters"):
        fbrun.run(long.fillna({"actual": 1}), **roles)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"filters": "code == 'F'"}, "'code' differs between forecasters"),
        ({"predictors": "value", "forecasters": "ridge"}, "'value' differs between forecasters"),
        ({"given": ["value", "code"]}, "needs one --given column"),
        ({"derive": {"g": "1"}}, "'g' is both a forecaster"),
    ],
)
def test_what_a_long_table_refuses(settings, message):
    with pytest.raises(fbrun.InputError, match=message):
        run(long_table()[1], **{"given": "value", "forecaster_column": "model"} | settings)


def test_init_finds_a_long_table_and_its_outturns_and_the_registry_finds_them_from_elsewhere(cli, no_figures):
    Path("project").mkdir()
    long_table()[1].drop(columns="code").to_csv("project/mine.csv", index=False)
    outturns().to_csv("project/outturns.csv", index=False)
    text = fbrun.init("project/mine.csv", registry="project/registry.toml")
    assert 'outturns = "outturns.csv"' in text and "SETTLE THIS" in text and "--growth 4" in text
    result = cli("--registry project/registry.toml --growth 4 --release latest --test accuracy")
    assert result.exit_code == 0, result.output
    found = pd.read_parquet("fbrun-out/forecasts.parquet").query("forecaster == 'f'")
    np.testing.assert_allclose(found.actual, scored(release="latest").actual)
    assert list(json.loads(Path("fbrun-out/manifest.json").read_text())["data"]["files"]) == ["project/outturns.csv"]


def test_init_tells_vintages_from_forecasts():
    outturns().rename(columns={"gdp": "value"}).to_csv("revised.csv", index=False)
    text = fbrun.init("revised.csv")
    assert 'vintage = "vintage"' in text and 'time = "date"' in text and "target =" not in text
    forecasts().rename(columns={"made": "vintage", "f": "forecast"}).to_csv("ahead.csv", index=False)
    text = fbrun.init("ahead.csv")
    assert 'time = "vintage"' in text and 'target = "date"' in text
