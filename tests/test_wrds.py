"""From simulated raw tables to the panel and its tests."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats.mstats import winsorize

import fbrun
from fbrun.calendar import MONTHLY
from fbrun_sources.wrds.layouts import LAYOUTS
from fbrun_sources.wrds.simulation import exports
from fbrun_sources.wrds.simulation.market import Market

KEY = ["permno", "origin", "horizon"]


def market():
    return Market(firms=150, first_year=2008, last_year=2016, seed=0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    exports.write(market(), path := tmp_path_factory.mktemp("wrds"), "legacy", "parquet")
    return path


def panel(folder, **options):
    options = {f"wrds.{key}": value for key, value in (options | {"folder": folder}).items()}
    return fbrun.check("wrds", options=options).table.set_index(KEY).sort_index()


def test_the_panel_recovers_the_truth_across_splits(folder):
    truth = market()
    years = truth.years[truth.years.announced <= truth.end][["firm", "period", "eps", "announced"]]
    rows = truth.views().merge(years, how="left", on=["firm", "period"]).set_index(KEY)
    built = panel(folder)
    assert len(built) > 0.93 * len(rows)
    rows = rows.loc[built.index]
    crossing = truth.shares(rows.firm, rows.announced.fillna(truth.end)) != rows.shares
    assert (crossing & rows.eps.notna()).sum() > 500 and (rows.announced > rows.delisted).any()
    np.testing.assert_allclose(built.actual * rows.shares, rows.eps)
    np.testing.assert_allclose(built.analysts * rows.shares, rows.view)
    known = built.last_eps.notna()
    assert known.mean() > 0.9
    np.testing.assert_allclose((built.last_eps * rows.shares)[known], rows.last_eps[known])
    np.testing.assert_allclose((built.share_factor * rows.shares).groupby("permno").std().dropna(), 0, atol=1e-12)
    assert list(built.target) == list(MONTHLY.last_day(rows.period)) and built.announced.equals(rows.announced)
    for kind in ("technical", "non_technical"):
        gap = (built[f"analysts_{kind}"] - built.analysts) * rows.shares / rows["size"]
        assert gap.count() > len(gap) / 3 and gap.abs().median() < 0.2


@pytest.mark.parametrize("crsp", ["legacy", "ciz"])
def test_web_exports_and_either_crsp_format_give_the_same_panel(folder, crsp, cli):
    result = cli(f"wrds simulate raw --firms 150 --from 2008 --until 2016 --crsp {crsp}")
    assert result.exit_code == 0 and cli("wrds simulate raw").exit_code == 2
    if crsp == "legacy":
        assert {"B", "C"} < set(pd.read_csv("raw/msf.csv", dtype=str).RET)
    pd.testing.assert_frame_equal(panel("raw"), panel(folder), atol=6e-4, rtol=0)


@pytest.mark.parametrize("date", ["2013-03-31", "2012-02-20"])
def test_cutting_the_raw_tables_off_changes_no_earlier_predictor_or_forecast(folder, date):
    starts = {
        "msenames": "namedt",
        "msedist": "exdt",
        "ibcrsphist": "sdate",
        "ccmxpf_linktable": "linkdt",
        "fundq": "rdq",
    }
    Path("cut").mkdir()
    for path in folder.iterdir():
        if path.suffix != ".parquet":
            Path("cut", path.name).write_text(path.read_text())
            continue
        table = pd.read_parquet(path)
        if path.stem == "GS10":
            continue
        if path.stem not in LAYOUTS:
            vintages = fbrun.read_vintages(fbrun.Inputs().read(path, ["DATE"]), "DATE", vintage="headings").dates
            table = table.loc[:, [True, *(vintages <= pd.Timestamp(date))]]
        elif column := starts.get(path.stem, LAYOUTS[path.stem].dated_by):
            table = table[table[column] <= date]
        for end in table.columns.intersection(["nameendt", "edate", "linkenddt"]):
            table[end] = table[end].clip(upper=pd.Timestamp(date))
        if path.stem == "msf":  # CRSP's factor is 1 on each stock's last day
            table["cfacshr"] /= table.cfacshr.where(table.cfacshr > 0).groupby(table.permno).transform("last")
        table.to_parquet(Path("cut", path.name))

    whole, cut = panel(folder, per_share=True).query("origin <= @date"), panel("cut", per_share=True)
    later = ["actual", "announced", "share_factor", "investment_change"]
    pd.testing.assert_frame_equal(cut.drop(columns=later), whole.drop(columns=later), rtol=1e-12, atol=0)
    settings = {"forecasters": ["ridge", "rf"], "tests": "mz", "horizons": [1, 2], "jobs": 1}
    before, after = (
        fbrun.run("wrds", options={"wrds.folder": each, "rf.n_estimators": 5}, **settings).forecasts.query(
            f"origin <= '{date}'"
        )
        for each in (folder, "cut")
    )
    assert len(before) > 5000
    np.testing.assert_allclose(after.forecast, before.forecast, rtol=1e-7)


def test_table_8_runs_from_raw_tables(folder, cli):
    result = cli(
        "--data wrds --forecaster analysts,rf --set rf.n_estimators=10 --test cg --split tech_2013",
        "--set",
        f"wrds.folder={folder}",
    )
    assert result.exit_code == 0 and "SIMULATED" in result.stdout and "not a priced common stock" in result.stdout
    rows = pd.read_csv("fbrun-out/results.csv").query("headline and status == 'ok'").set_index(["forecaster", "group"])
    assert {"technical, from 2013", "difference-in-differences"} < set(rows.loc["analysts"].index)
    assert list(rows.loc["rf"].index) == ["before 2013", "from 2013", "change"]
    own = fbrun.run(
        "wrds", options={"wrds.folder": folder}, forecasters="analysts_technical", tests="cg", splits="tech_2013"
    )
    assert rows.n["analysts", "technical, from 2013"] == own.headlines.set_index("group").n["from 2013"]
    assert set(map(Path, own.manifest["data"]["files"])) == set(folder.iterdir()) - {
        folder / name for name in ("SIMULATED.txt", "GS10.parquet", "msedelist.parquet")
    }


def test_ratios_are_winsorized_within_each_month_and_outcomes_never(folder):
    raw, clipped = (panel(folder, winsorize=share).xs(1, level="horizon") for share in (0, 0.1))
    assert clipped[["actual", "analysts", "last_eps"]].equals(raw[["actual", "analysts", "last_eps"]])
    expected = (
        raw.bm.dropna().groupby("origin").transform(lambda values: np.asarray(winsorize(values.to_numpy(), (0.1, 0.1))))
    )
    pd.testing.assert_series_equal(clipped.bm.dropna(), expected)


def test_a_registrys_folder_is_relative_to_it(folder, cli):
    (folder.parent / "wrds.toml").write_text(f'[sources.wrds]\nfolder = "{folder.name}"\n')
    result = cli("check --data wrds --save panel.parquet --registry", str(folder.parent / "wrds.toml"))
    assert (
        result.exit_code == 0 and "changed year end: none" not in result.stdout and "stock splits" not in result.stdout
    )
    assert len(pd.read_parquet("panel.parquet")) == len(panel(folder))
