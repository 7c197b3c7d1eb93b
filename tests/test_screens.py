"""A run sees what `check` sees: what would change the answer stops it, and the advice gives the right number."""

import subprocess

import numpy as np
import pandas as pd
import pytest

import fbrun
from support import ROLES, TABLE, forecast_table, history, one

OLS = {"forecasters": "ols", "tests": "accuracy"}
CONSENSUS = {"given": "consensus", "known_at": "announced", "tests": "cg", **TABLE}
NAMED, ADJUSTED = {"share_factor": "cfacshr"}, {"share_factor": "none"}


@pytest.mark.parametrize("code", [-999, -99, 9999, -99.99, -9, -88, 99999999, -32768])
@pytest.mark.parametrize("column", ["eps", "signal"])
def test_a_missing_value_code_stops_the_run_until_it_is_named(code, column):
    frame, settings = history(), {"predictors": ["eps", "signal"], **ROLES, **OLS}
    coded, blank = (frame.assign(**{column: frame[column].mask(frame.index % 33 == 5, each)}) for each in (code, None))
    with pytest.raises(fbrun.InputError, match=rf"{column} is {code} in 19 rows.*--missing {code}\."):
        fbrun.run(coded, **settings)
    assert f"A run would stop: {column} is {code}" in repr(fbrun.check(coded, predictors="signal", **ROLES))
    results = fbrun.run(coded, missing=code, **settings)
    assert results.forecasts.equals(fbrun.run(blank, **settings).forecasts)
    assert f"Cells that held a --missing code: 19 in {column}." in results.notes


def test_a_code_is_found_inside_the_range_in_a_formula_in_a_split_and_in_single_precision():
    frame = history().assign(income=lambda rows: (rows.signal * 2000).round(1))
    is_coded = frame.index % 40 == 1
    uses = {
        "income": (-999, {"predictors": "income"}),
        "assets": (-999, {"predictors": "ratio", "derive": {"ratio": "eps / assets"}}),
        "rd": (-999, {"splits": "rd"}),
        "eps": (np.float32(-99.99), {}),
    }
    for column, (code, use) in uses.items():
        coded = frame.assign(**{column: frame[column].mask(is_coded, code)})
        with pytest.raises(fbrun.InputError, match=f"{column} is -99"):
            fbrun.run(coded, **ROLES, **OLS, **use)
        assert fbrun.run(coded, missing=[-999, -99.99], **ROLES, **OLS, **use).has_estimates


def test_codes_that_are_real_discarded_or_unused_stop_nothing():
    frame = history()
    frame.loc[7, ["eps", "rd"]] = -999
    assert fbrun.run(frame, missing="eps=none", **ROLES, **OLS).forecasts.actual.min() == -999
    assert fbrun.run(frame, discard="eps == -999", **ROLES, **OLS).has_estimates
    assert fbrun.run(frame, missing="eps=-999", **ROLES, **OLS).forecasts.actual.min() > -999
    with pytest.raises(fbrun.InputError, match="--missing"):  # a filter leaves the outcome in
        fbrun.run(frame, filters="eps > -900", **ROLES, **OLS)


@pytest.mark.parametrize("seed", range(4))
def test_clean_numbers_of_many_kinds_get_no_objection(seed):
    random, frame = np.random.default_rng(seed), history(firms=300, seed=seed)
    kinds = {
        "counts": random.poisson(80, len(frame)),
        "heavy": (random.standard_t(1.5, len(frame)) * 100).round(),
        "percent": random.beta(8, 1, len(frame)).round(2) * 100,
        "prices": random.lognormal(4, 1, len(frame)).round() - 0.01,
        "rounded": random.normal(2, 1, len(frame)).round(),
    }
    for outcome in kinds:
        assert not fbrun.check(frame.assign(**kinds), predictors="all", **ROLES | {"outcome": outcome}).objections


def test_text_among_numbers_is_said_and_can_be_named():
    frame = history().astype({"signal": object})
    frame.loc[frame.index % 10 == 0, "signal"] = "NM"
    with pytest.raises(fbrun.InputError, match=r"'NM' is not a number.*--missing"):
        fbrun.run(frame, predictors="all", **ROLES, **OLS)
    assert "'NM' is not a number" in repr(fbrun.check(frame, **ROLES))
    frame.loc[frame.index % 10 < 7, "signal"] = "NM"
    assert "add --missing NM" in fbrun.run(frame, predictors="all", **ROLES, **OLS).warnings[0]
    results = fbrun.run(frame.replace("F001", "NM"), predictors="all", missing="NM", **ROLES, **OLS)
    assert "signal" in results.manifest["dataset"]["predictors"] and "NM" in set(results.forecasts.entity)


def with_splits(table):
    """Half of the firms split 2-for-1, each in its own year."""
    number = table.firm.str[1:].astype(int)
    factor = np.where((number % 2 == 0) & (table.origin.dt.year < 2003 + number % 5), 2.0, 1.0)
    return table.assign(cfacshr=factor, consensus=table.consensus * factor, actual=table.actual * factor)


def test_an_unnamed_split_factor_stops_the_run_and_naming_it_undoes_the_splits():
    table = with_splits(forecast_table())
    with pytest.raises(fbrun.InputError, match=r"--column share_factor=cfacshr.*--column share_factor=none"):
        fbrun.run(table, **CONSENSUS)
    named = fbrun.run(table, columns=NAMED, scale="cfacshr", **CONSENSUS)
    assert one(named).estimate == pytest.approx(one(fbrun.run(forecast_table(), **CONSENSUS)).estimate)


def test_adjusted_values_run_beside_a_factor_and_are_not_adjusted_twice():
    table = forecast_table().assign(cfacshr=with_splits(forecast_table()).cfacshr)
    assert one(fbrun.run(table, **CONSENSUS)).estimate == one(fbrun.run(table, columns=ADJUSTED, **CONSENSUS)).estimate
    assert "already adjusted" in fbrun.run(table, columns=NAMED, **CONSENSUS).warnings[0]


def test_a_factor_that_runs_the_other_way_and_an_outcome_on_another_basis():
    table = with_splits(forecast_table())
    inverse = table.assign(cfacshr=1 / table.cfacshr)
    with pytest.raises(fbrun.InputError, match="share_factor=1 / cfacshr"):
        fbrun.run(inverse, **CONSENSUS)
    assert "its inverse" in fbrun.run(inverse, columns=NAMED, **CONSENSUS).warnings[0]
    restated = fbrun.run(table.assign(actual=forecast_table().actual), columns=NAMED, horizons=[1, 2], **CONSENSUS)
    assert "not on each row's share basis" in restated.warnings[0]
    assert not fbrun.run(table, columns=NAMED, horizons=[1, 2], **CONSENSUS).warnings


def test_splits_with_no_factor_at_all_stop_the_run():
    table = with_splits(forecast_table()).drop(columns="cfacshr")
    with pytest.raises(fbrun.InputError, match="falls to a half"):
        fbrun.run(table, **CONSENSUS)
    assert fbrun.run(table, columns=ADJUSTED, **CONSENSUS).has_estimates


def test_a_long_file_names_the_column_that_tells_its_rows_apart():
    wide = history()[["firm", "fyend", "eps", "rd"]]
    long = wide.melt(["firm", "fyend"], var_name="concept").sample(frac=1, random_state=0)
    settings = ROLES | OLS | {"outcome": "value"}
    with pytest.raises(fbrun.InputError, match="'concept' tells them apart") as refusal:
        fbrun.run(long, **settings)
    assert "--duplicates" not in str(refusal.value) and "--discard \"concept != '" in str(refusal.value)
    with pytest.raises(fbrun.InputError, match="would mix several values of concept"):
        fbrun.run(long, duplicates="last", **settings)
    expected = fbrun.run(wide, **ROLES, **OLS).forecasts
    assert fbrun.run(long, discard="concept != 'eps'", **settings).forecasts.equals(expected)


def test_entities_that_look_alike_are_said():
    frame = history().replace("F001", "Acme").replace("F002", "ACME")
    assert "'ACME' and 'Acme'" in fbrun.run(frame, **ROLES, **OLS).warnings[0]
    assert "Nothing looks wrong" not in repr(fbrun.check(frame, **ROLES))


def test_the_terminal_says_how_many_rows_were_used_and_why_most_were_lost(cli):
    table = forecast_table()
    table.assign(firm=table.firm.where(table.index % 4 == 0)).to_csv("table.csv", index=False)
    flags = "--data table.csv --entity firm --time origin --target target --outcome actual --given consensus"
    kept = len(table) // 4
    loss = f"The largest loss is {len(table) - kept:,}: no firm."
    flags += " --known-at announced --horizon-column horizon --frequency annual"
    output = cli(f"{flags} --test accuracy --horizon 2 --quiet").stdout
    assert f"{len(table):,} rows read from table.csv, and {kept} kept. {loss}" in output
    assert f"Each test used {kept} forecasts." in output
    checked = cli(f"check {flags}").stdout
    assert loss in checked and "Nothing" not in checked


def test_check_is_silent_only_about_a_clean_file():
    assert repr(fbrun.check(history(), **ROLES)).endswith("Nothing looks wrong.\n")
    assert "Nothing looks wrong" not in repr(fbrun.check(history(holes=0.1), **ROLES))
    unpaired = history().assign(firm=lambda rows: rows.index)
    assert "Only 0 of 600 forecasts" in repr(fbrun.check(unpaired, frequency="annual", **ROLES))


def test_a_long_file_with_two_telling_columns_names_both_and_its_advice_survives_a_shell():
    wide = history()[["firm", "fyend", "eps", "rd"]]
    long = wide.melt(["firm", "fyend"], var_name="line item")
    both = pd.concat([long.assign(basis="gaap"), long.assign(basis="street", value=long.value + 1)])
    settings = ROLES | OLS | {"outcome": "value"}
    with pytest.raises(fbrun.InputError, match="would mix"):
        fbrun.run(both.sample(frac=1, random_state=0), duplicates="last", **settings)
    with pytest.raises(fbrun.InputError, match="'basis' and 'line item' tell them apart") as refusal:
        fbrun.run(both, **settings)
    advice = str(refusal.value).partition("--discard ")[2].removesuffix(".")
    formula = subprocess.run(["sh", "-c", f"printf %s {advice}"], capture_output=True, text=True, check=True).stdout
    assert fbrun.run(both, discard=formula, **settings).forecasts.equals(fbrun.run(wide, **ROLES, **OLS).forecasts)
