"""The spillover study, against a planted effect and a slow pairing of cases with recommendations."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fbrun
from fbrun_events import event_study
from fbrun_studies.spillover.simulation import simulate
from size_events import spillover_p_values
from support import lost

DATES = ("True dates", "A year earlier", "A year later")


@pytest.fixture(scope="module")
def files():
    return simulate(stocks=30, spillover=0.25, seed=3)


def study(files, tables, **options):
    options = {f"spillover.{name}": value for name, value in (files | options).items()}
    return fbrun.study("spillover", tables=tables, options=options)


def row(results, grid, term="difference", spec="clustered", test="sell", group="all", **more):
    rows = results.estimates.query("grid == @grid and term == @term and test == @test and group == @group")
    rows = rows[rows.spec == spec] if term == "difference" else rows
    (found,) = rows[(rows[list(more)] == pd.Series(more)).all(axis=1)].itertuples()
    return found


def test_a_planted_spillover_is_found_at_the_true_dates_and_nowhere_else():
    results = fbrun.study("spillover", options={"spillover.published": True}, out="out")
    assert [each.title.split(":")[0] for each in results.report.exhibits][1:9] == [f"Table {n}" for n in range(10, 18)]
    for side in ("buy", "sell"):
        assert row(results, "table_10", test=side).verdict == "the reaction weakens"
        assert all(row(results, f"table_{number}", test=side).p_value > 0.05 for number in (12, 13, 16))
        dated = [row(results, "difference_in_differences", test=side, period=when) for when in DATES]
        assert [each.p_value < 0.05 for each in dated] == [True, False, False]
    assert "41,565" in repr(results) and 41565 not in set(results.estimates.n)


def test_with_none_planted_the_clustered_test_keeps_its_size():
    found = pd.DataFrame(spillover_p_values(0, seed, stocks=30) for seed in range(6)).xs("clustered", axis=1, level=2)
    assert found.notna().all(axis=None) and (found < 0.05).sum(axis=None) <= stats.binom.ppf(0.995, found.size, 0.05)


def test_the_tables_equal_a_loop_over_cases(files):
    made = event_study(files["returns"], files["recommendations"], market="vwretd").files["events.csv"]
    made = made.drop_duplicates().query("ireccd != 3 and reason == ''")
    own, others = [], []
    for case in files["cases"].merge(files["links"]).itertuples():
        months = pd.DateOffset(months=3)
        near = made[(made.anndats >= case.date - months) & (made.anndats < case.date + months)]
        near = near.assign(before=near.anndats < case.date, type=case.type, gender=case.gender)
        own.append(near[near.estimid == case.estimid])
        others.append(near[(near.estimid != case.estimid) & near.permno.isin(own[-1].permno)])
    own, others = (pd.concat(parts).query("ireccd >= 4") for parts in (own, others))
    results = study(files, ["10", "11", "16", "S1"])

    def compared(rows):
        return rows.car[rows.before].mean() - rows.car[~rows.before].mean()

    plain = stats.ttest_ind(own.car[own.before], own.car[~own.before])
    assert row(results, "table_10", spec="plain").p_value == pytest.approx(plain.pvalue)
    assert row(results, "table_10", "before").n == own.before.sum()
    assert row(results, "table_10", group="civil").estimate == pytest.approx(compared(own[own.type == "civil"]))
    female, male = (compared(own[own.gender == label]) for label in ("female", "male"))
    assert row(results, "table_11", split="female").estimate == pytest.approx(female)
    assert row(results, "table_11", split="female - male").estimate == pytest.approx(female - male)
    assert row(results, "table_16").estimate == pytest.approx(compared(others))
    double = row(results, "difference_in_differences", period="True dates")
    assert double.estimate == pytest.approx(compared(own) - compared(others))


def test_files_with_tickers_repeats_and_another_grouping_give_the_same(files):
    expected, made = row(study(files, ["10"]), "table_10"), files["recommendations"]
    permnos = pd.Series(made.permno.unique())
    tickers = pd.DataFrame({"ticker": "T" + permnos, "permno": permnos, "sdate": "2000-01-01", "edate": "2020-01-01"})
    stale = tickers.assign(permno=np.roll(permnos, 1), sdate="1990-01-01", edate="1999-12-31")
    changed = {
        "recommendations": pd.concat([made, made[:500]]).assign(ticker=lambda rows: "T" + rows.pop("permno")),
        "tickers": pd.concat([stale, tickers]),
        "cases": files["cases"].rename(columns={"gender": "office"}),
        "links": files["links"].assign(brokerage=files["links"].brokerage.str.upper()),
    }
    for name, frame in changed.items():
        frame.to_csv(f"{name}.csv", index=False)
    results = study(files | {name: f"{name}.csv" for name in changed}, ["10", "11"], by="office")
    assert row(results, "table_10").std_error == pytest.approx(expected.std_error)
    assert lost(results, "repeats a recommendation") >= made[:500].ireccd.ne(3).sum()
    assert row(results, "table_11", split="male").n > 0


def test_missing_inputs_are_named(files):
    with pytest.raises(fbrun.InputError, match=r"spillover\.links=FILE"):
        study({name: files[name] for name in ("recommendations", "cases", "returns")}, ["10"])
    results = study(files | {"cases": files["cases"].drop(columns="gender")}, ["10", "11"])
    assert "no gender column" in repr(results)


def test_the_difference_between_groups_carries_the_finding():
    results = fbrun.study("spillover", tables=["11"], published=True)
    _, exhibit = results.report.exhibits
    # The planted effects are equal, but only the larger group's is significant.
    assert row(results, "table_11", split="male").p_value < 0.05 < row(results, "table_11", split="female").p_value
    assert len(exhibit.findings) == 2
    assert all("no difference is found between female and male" in text for text in exhibit.findings)
    assert set(results.estimates.split[results.estimates.verdict != ""]) == {"female - male"}
    panels = {panel.title: panel.cells.set_index("") for panel in exhibit.panels}
    assert panels["Female"].loc["Published: Sells, all", "Difference"] == "-0.00999"
    assert panels["Male"].loc["Published: Sells, all", "Difference"] == "-0.00212"
    assert not panels["Female less male"].index.str.contains("Published").any()


@pytest.mark.parametrize("others", [["male"], ["male", "unknown"]])
def test_the_group_that_loses_more_is_named(others):
    files = simulate(stocks=100, spillover=1, seed=0)
    real = files["cases"].query("date < '2011'").assign(gender="female")
    sham = files["cases"].assign(date=lambda rows: rows.date + pd.DateOffset(months=18))
    sham["gender"] = np.resize(others, len(sham))
    results = study(files | {"cases": pd.concat([real, sham])}, ["11"])
    assert results.report.exhibits[1].findings[1].startswith("For sells, the reaction weakens more for female than")


def test_no_reaction_is_said_to_weaken_where_prices_went_against_the_advice():
    files = simulate(stocks=100, spillover=1, seed=0)
    files["recommendations"]["ireccd"] = 6 - files["recommendations"].ireccd
    assert row(study(files, ["10"]), "table_10").verdict == "the difference is positive"


def test_polars_frames_and_dates_saved_in_utc_give_the_same(files):
    polars = pytest.importorskip("polars")
    expected = row(study(files, ["10"]), "table_10")
    frames = {name: polars.from_pandas(frame) for name, frame in files.items()}
    assert row(study(frames, ["10"]), "table_10").std_error == pytest.approx(expected.std_error)

    def in_utc(frame, column):
        return frame.assign(**{column: frame[column].dt.tz_localize("Asia/Tokyo").dt.tz_convert("UTC")})

    dated = {"recommendations": "anndats", "cases": "date", "returns": "date"}
    zoned = {name: in_utc(files[name], column) for name, column in dated.items()}
    found = row(study(files | zoned, ["10"], timezone="Asia/Tokyo"), "table_10")
    assert (found.estimate, found.n) == pytest.approx((expected.estimate, expected.n))
