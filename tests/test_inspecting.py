"""`fbrun init` and `fbrun check`."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fbrun
from fbrun_sources import Simulated
from support import HISTORY, TABLE, history, real_data


def proposed(file, **settings):
    return next(iter(tomllib.loads(fbrun.init(file, **settings))["datasets"].values()))


def test_init_then_check_then_run_needs_no_other_flag(cli):
    frame = history().rename(columns={"firm": "GVKEY", "fyend": "datadate", "filed": "rdq"})
    Path("my firms.csv").write_text("Exported firms;;\n\n" + frame.to_csv(index=False, sep=";", decimal=","))
    assert cli("init", "my firms.csv").exit_code == 0
    roles = tomllib.loads(Path("registry.toml").read_text())["datasets"]["my_firms"]
    assert roles == {"file": "my firms.csv", "entity": "GVKEY", "time": "datadate", "outcome": "eps", "known_at": "rdq"}
    assert "600 rows on 60 entities" in cli("check").stdout and cli("--forecaster ridge --test cg").exit_code == 0


def test_init_knows_a_forecast_table():
    table = Simulated(firms=20).load(fbrun.Inputs())[0]
    names = {
        "firm": "TICKER",
        "origin": "STATPERS",
        "target": "FPEDATS",
        "announced": "ANNDATS_ACT",
        "analysts": "MEANEST",
    }
    table.rename(columns=names).to_stata("ibes.dta", write_index=False)
    assert proposed("ibes.dta") == {
        **{"file": "ibes.dta", "entity": "TICKER", "time": "STATPERS", "target": "FPEDATS", "outcome": "actual"},
        **{"known_at": "ANNDATS_ACT", "given": ["MEANEST"], "author": "author", "horizon_column": "horizon"},
    }
    assert fbrun.run(tests="cg").has_estimates


def test_init_prefers_a_unique_entity_on_real_filings():
    assert proposed(real_data("sec/annual.csv"))["entity"] == "ticker"
    assert "4 repeated (ticker, period_end) keys" in fbrun.init(real_data("sec/quarterly.csv"))


def test_init_says_what_it_guessed_and_leaves_the_outcome_to_the_user(cli):
    frame = history()[["fyend", "firm", "signal", "filed"]].set_axis(["when", 'who "x"\\', "a\nb = 1", "out"], axis=1)
    frame.to_parquet("odd.parquet")
    text = fbrun.init("odd.parquet")
    assert tomllib.loads(text)["datasets"]["odd"] == {
        "file": "odd.parquet",
        "entity": 'who "x"\\',
        "time": "when",
        "known_at": "out",
    }
    assert text.count("A GUESS") == 3 and "CHOOSE ONE" in text and "--outcome" in cli("check").stderr


def test_init_keeps_what_the_registry_holds_and_the_flags_it_is_given(cli):
    Path("registry.toml").write_text(earlier := '[grids.default]\ntests = ["cg"]  # mine')
    history().to_csv("firms.csv", index=False, date_format="%d.%m.%y")
    assert cli("init firms.csv --outcome signal --date-format %d.%m.%y --derive size=log(assets)").exit_code == 0
    text = Path("registry.toml").read_text()
    roles = tomllib.loads(text)["datasets"]["firms"]
    assert text.startswith(earlier) and (roles["outcome"], roles["derive"]) == ("signal", {"size": "log(assets)"})
    assert cli("check --data firms").exit_code == 0
    assert "already has a dataset 'firms'" in cli("init firms.csv").stderr and Path("registry.toml").read_text() == text


def test_init_refuses_ambiguous_dates_and_writes_nothing(cli):
    Path("a.csv").write_text("firm,date,eps\nA,03/04/2019,1\nA,03/04/2020,2\n")
    assert "--date-format" in cli("init a.csv").stderr and not Path("registry.toml").exists()


def test_check_finds_what_was_planted():
    frame = history().assign(flat=0.5)
    assert not fbrun.check(frame.drop(columns="flat"), **HISTORY).warnings
    frame.loc[[3, 4], "signal"] = np.nan
    frame.loc[25, "rd"] = 2.77e6
    frame.loc[(frame.firm == "F001") & (frame.fyend > "2005"), "fyend"] += pd.DateOffset(months=3)
    found = fbrun.check(frame.drop(index=[55, 57, 58]), **HISTORY)
    columns, text = found.columns.set_index("column"), repr(found)
    assert (columns.missing["signal"], columns.wild["rd"], columns.wild.sum()) == (2, 1, 1)
    assert "2.77e+06 for F002 (row 26)" in text and "flat never varies" in text
    assert "periods: 2, in 1 entity (F005)" in text and "year end: 1, in 1 entity (F001)" in text
    assert "7 at least, 10 at the median" in text and found.horizons.rows[0] == 597


def test_check_flags_splits_until_their_factor_is_named():
    table = Simulated(firms=200, origins="monthly", horizons=2).load(fbrun.Inputs())[0].query("technical == 0")
    table = table.drop(columns="technical")
    settings = TABLE | {"given": "analysts", "horizon_column": "horizon", "known_at": "announced"}
    assert not fbrun.check(table, **settings).warnings
    factor = np.where(table.firm.str.endswith("7") & (table.origin < "2004-06"), 2, 1)
    split = table.assign(analysts=table.analysts * factor, actual=table.actual * factor, cfacshr=factor)
    (objection,) = fbrun.check(split.drop(columns="cfacshr"), **settings).objections
    assert "share_factor=COLUMN" in objection
    assert not fbrun.check(split, columns={"share_factor": "cfacshr"}, **settings).warnings


@pytest.mark.parametrize("name", ["firms.parquet", "panel.csv"])
def test_check_saves_over_nothing(cli, name):
    history().to_parquet("firms.parquet")
    result = cli(f"check --data firms.parquet --entity firm --time fyend --outcome eps --save {name}")
    assert result.exit_code == 2 and pd.read_parquet("firms.parquet").equals(history())
