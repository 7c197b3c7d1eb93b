"""The annual panel against slow calculations from its raw tables, and the models that run on it."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fbrun
from fbrun_sources.wrds.simulation import exports
from fbrun_sources.wrds.simulation.market import Market
from support import HISTORY, ROLES, ROOT, history, real_data


def market():
    return Market(firms=220, first_year=1984, last_year=1998, seed=0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    exports.write(market(), path := tmp_path_factory.mktemp("annual"), "legacy", "parquet", monthly_predictors=False)
    return path


def built(folder, **options):
    return fbrun.check(
        "wrds_annual", options={f"wrds_annual.{key}": value for key, value in (options | {"folder": folder}).items()}
    ).table


@pytest.fixture(scope="module")
def panel(folder):
    return built(folder)


def edited(folder, **changes):
    shutil.copytree(folder, "edited")
    for name, change in changes.items():
        change(pd.read_parquet(f"edited/{name}.parquet")).to_parquet(f"edited/{name}.parquet")
    return "edited"


def test_a_year_that_ends_by_march_is_used_that_june_unless_it_came_out_later(panel):
    truth = market()
    announced = truth.years.assign(gvkey=truth.firms.gvkey[truth.years.firm].to_numpy())[["gvkey", "year", "announced"]]
    rows = panel.merge(announced, left_on=["gvkey", "fyear"], right_on=["gvkey", "year"])
    usual = pd.to_datetime((rows.datadate.dt.year + (rows.datadate.dt.month > 3)).astype(str) + "-06-30")
    late = rows.announced > usual
    assert late.any() and (rows.origin == usual)[~late].all() and (rows.origin >= rows.announced).all()


def test_one_firms_characteristics(folder, panel):
    row = (
        panel[panel.origin == "1995-06-30"]
        .dropna(subset=["smoothness", "accruals_quality", "analyst_dispersion", "return_3"])
        .iloc[0]
    )
    years = (
        panel[panel.gvkey == row.gvkey]
        .set_index("fyear")
        .loc[: row.fyear]
        .fillna(dict.fromkeys(("ivao", "ivst", "pstk"), 0))
    )
    now, last, change = years.iloc[-1], years.iloc[-2], years.select_dtypes("number").diff()
    working = (change.act - change.che) - (change.lct - change.dlc - change.txp)
    accruals = (years.ib - years.oancf).where(years.index >= 1988, working - years.dp)
    net_assets = years["at"] - years.che - years["lt"] + years.ivst - years.pstk
    recent = (
        pd.DataFrame({"earnings": years.ib, "cash": years.ib - accruals})
        .div(years["at"].shift(), axis=0)
        .tail(10)
        .dropna()
    )

    crsp = pd.read_parquet(folder / "msf.parquet").assign(month=lambda rows: rows.date.dt.to_period("M"))
    crsp = crsp.merge(pd.read_parquet(folder / "msenames.parquet").query("shrcd == 11")[["permno"]])
    crsp = crsp.assign(size=crsp.prc.abs() * crsp.shrout / 1000)
    final = crsp.permno.map(pd.read_parquet(folder / "msedelist.parquet").set_index("permno").dlret)
    crsp = crsp.assign(ret=crsp.ret.mask(crsp.ret == -66, final), weight=crsp.groupby("permno")["size"].shift()).dropna(
        subset="ret"
    )
    index = (crsp.ret * crsp.weight).groupby(crsp.month).sum() / crsp.weight.groupby(crsp.month).sum()
    stock = crsp[crsp.permno == row.permno].set_index("month").assign(market=index)
    risk = smf.ols("ret ~ market", stock["1990-07":"1995-06"]).fit()

    peers = panel.sort_values("datadate").assign(
        **{f"last_{name}": panel.groupby("gvkey")[name].shift() for name in ("at", "sale", "datadate")}
    )
    peers = peers.query("origin == @row.origin and industry == @row.industry")
    peers = peers[peers.datadate == peers.last_datadate + pd.offsets.MonthEnd(12)]
    jones = smf.ols(
        "I(accruals / last_at) ~ 0 + I(1 / last_at) + I((sale - last_sale) / last_at) + I(ppegt / last_at)", peers
    ).fit()
    normal = jones.params @ np.array([1, now.sale - last.sale - (now.rect - last.rect), now.ppegt]) / last["at"]
    summary = pd.read_parquet(folder / "statsumu_epsus.parquet").query(
        "fpi == '1' and '1995-06-01' < statpers < '1995-06-30'"
    )
    analysts = summary.merge(pd.read_parquet(folder / "ibcrsphist.parquet")).query("permno == @row.permno").iloc[0]

    expected = {
        "market_equity": stock["size"]["1995-06"],
        "beta": risk.params["market"],
        "idiosyncratic_volatility": risk.resid.std(),
        "return_1": (1 + stock.ret["1995-07":"1996-06"]).prod() - 1,
        "size": np.log(stock["size"]["1995-06"]),
        "log_bm": np.log(now.ceq / stock["size"][now.datadate.to_period("M")]),
        "leverage": (now.dltt + now.dlc) / now.ceq,
        "noa": ((now["at"] - now.che) - (now["at"] - now.dlc - now.dltt - now.pstk - now.ceq)) / last["at"],
        "capex": now.capx / last["at"],
        "asset_growth": now["at"] / last["at"] - 1,
        "scaled_accruals": accruals.iloc[-1] / last["at"],
        "total_accruals": net_assets.diff().iloc[-1],
        "smoothness": -recent.earnings.std() / recent.cash.std(),
        "accruals_quality": -abs(accruals.iloc[-1] / last["at"] - normal),
        "analyst_coverage": analysts.numest,
        "analyst_dispersion": analysts.stdev / abs(stock.prc["1995-06"]),
    }
    assert dict(row[list(expected)]) == pytest.approx(expected, rel=1e-4) and years.index[1] < 1988
    np.testing.assert_allclose(years.accruals, accruals)


def test_a_delisting_for_cause_loses_30_percent_if_its_return_is_missing(folder, panel):
    gone = pd.read_parquet(folder / "msedelist.parquet").dropna()
    other = built(
        edited(
            folder,
            msedelist=lambda rows: rows.assign(dlret=rows.dlret.mask(rows.permno == gone.permno.iloc[50]), dlstcd=574),
        )
    )
    before, after = (table[table.permno == gone.permno.iloc[50]].return_1.iloc[-1] for table in (panel, other))
    assert (1 + after) / (1 + before) == pytest.approx(0.7 / (1 + gone.dlret.iloc[50]), rel=2e-3)
    assert (
        panel.query("origin > '1998-01-01'").return_1.isna().all()
        and panel.query("permno > 0 and origin < '1996-01-01'").return_3.notna().all()
    )


def test_a_second_class_of_shares_adds_to_market_equity(folder, panel):
    def twins(rows):
        return pd.concat([rows, rows.assign(permno=rows.permno + 500_000)])

    np.testing.assert_allclose(built(edited(folder, msf=twins, msenames=twins)).market_equity, 2 * panel.market_equity)


def test_csv_exports_in_the_newer_format_give_the_same_panel(panel):
    exports.write(market(), Path("raw"), "ciz", "csv", monthly_predictors=False)
    pd.testing.assert_frame_equal(built("raw"), panel)


@pytest.fixture(scope="module")
def newer(tmp_path_factory):
    exports.write(market(), path := tmp_path_factory.mktemp("ciz"), "ciz", "parquet", monthly_predictors=False)
    return path


def test_the_newer_format_counts_each_delisting_return_once(newer, panel):
    cases = pd.DataFrame(
        [
            ("M", "GDR", "BKPY", np.nan, -0.3),
            ("M", "GDR", "UNAV", np.nan, -0.3),
            ("M", "GDR", "MVNM", np.nan, 0),
            ("M", "MER", "UNAV", np.nan, 0),
            ("G", "GDR", "LP", -0.6, -0.6),
            *[(flag, "GDR", "LP", -0.6, 0) for flag in "APV"],
        ],
        columns=["mthdelflg", "delactiontype", "delreasontype", "delret", "added"],
    )
    gone = pd.read_parquet(newer / "stkdelists.parquet").dropna().query("'1990' < delistingdt < '1997'")
    last = panel.dropna(subset="permno").drop_duplicates("permno", keep="last").set_index("permno")
    gone = gone[gone.delistingdt < gone.permno.map(last.origin) + pd.DateOffset(months=11)]
    gone = gone.head(len(cases)).set_index("permno")
    cases = cases.set_axis(gone.index)

    def monthly(rows):
        final = rows.permno.isin(cases.index) & (rows.mthdelflg != "N")
        flags = rows.mthdelflg.mask(final, rows.permno.map(cases.mthdelflg))
        return rows.assign(mthdelflg=flags, mthret=rows.mthret.mask(final, -0.1))

    def delistings(rows):
        changed = cases.drop(columns=["mthdelflg", "added"]).assign(delistingdt=gone.delistingdt).reset_index()
        return pd.concat([rows[~rows.permno.isin(cases.index)], changed])

    other = built(edited(newer, msf_v2=monthly, stkdelists=delistings))
    after = other.drop_duplicates("permno", keep="last").set_index("permno").return_1[cases.index]
    # The edits move the market a little, and the money is there after a delisting.
    expected = (1 + last.return_1[cases.index]) / (1 + gone.delret) * 0.9 * (1 + cases.added)
    np.testing.assert_allclose(1 + after, expected, rtol=0.02)


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"msf_v2": lambda rows: rows.drop(columns="mthdelflg")}, "no column 'mthdelflg'"),
        ({"msf_v2": lambda rows: rows.assign(mthdelflg="")}, "mthdelflg of msf_v2 is blank"),
        ({"stkdelists": lambda rows: rows.drop(columns="delreasontype")}, "no column 'delreasontype'"),
        ({"stkdelists": lambda rows: rows.head(3)}, "Export stkdelists for all stocks"),
        ({}, "lacks these tables: stkdelists"),
    ],
)
def test_the_newer_format_without_its_delistings_is_refused(newer, changes, message):
    cut = edited(newer, **changes)
    if not changes:
        Path(cut, "stkdelists.parquet").unlink()
    with pytest.raises(fbrun.InputError, match=message):
        built(cut)


def test_cutting_the_tables_off_changes_no_earlier_forecast_or_characteristic(folder, panel):
    def until(column):
        return lambda rows: rows[rows[column] <= "1993-06-30"]

    cut = edited(
        folder, msf=until("date"), funda=until("datadate"), statsumu_epsus=until("statpers"), msedelist=until("dlstdt")
    )
    before, after = (
        table.query("permno > 0 and origin <= '1993-06-30'")
        .drop(columns=["return_1", "return_2", "return_3"])
        .reset_index(drop=True)
        for table in (panel, built(cut))
    )
    pd.testing.assert_frame_equal(before, after)
    whole, part = (
        fbrun.run(
            "wrds_annual", forecasters=["ridge", "hvz"], tests="mz", options={"wrds_annual.folder": each}
        ).forecasts.query("origin <= '1993-06-30'")
        for each in (folder, cut)
    )
    np.testing.assert_allclose(part.forecast, whole.forecast)


def test_the_analysts_views_recover_the_truth(folder):
    truth = market()
    years = truth.years.join(truth.firms[["gvkey", "outstanding"]], on="firm")
    years = years.assign(target=(years.period + 1).to_numpy().astype("datetime64[M]") - np.timedelta64(1, "D"))
    june = built(folder, view="analysts").dropna(subset="actual").merge(years, on=["gvkey", "target"])
    assert len(june) > 2000 and set(june.origin.dt.month) == {6}
    np.testing.assert_allclose(june.actual, june.eps * june.outstanding)
    quarterly = built(folder, view="quarterly").merge(pd.read_parquet(folder / "fundq.parquet"), on=["gvkey", "ibq"])
    assert len(quarterly) > 800 and (quarterly.rdq <= quarterly.origin).all()
    assert (quarterly.target - quarterly.datadate).dt.days.between(85, 95).mean() > 0.99


def test_what_a_folder_lacks_is_named(folder):
    cut = edited(folder, funda=lambda rows: rows.drop(columns="ceq"))
    with pytest.raises(fbrun.InputError, match="no column 'ceq'"):
        built(cut)
    Path(cut, "msedelist.parquet").unlink()
    with pytest.raises(fbrun.InputError, match="lacks these tables: msedelist"):
        built(cut)


@pytest.mark.parametrize(
    "name, formula",
    [
        ("hvz", "later ~ at + dvt + I(dvt > 0) + ib + I(ib < 0) + accruals"),
        ("ep", "I(later / csho) ~ I(ib < 0) * I(ib / csho)"),
        ("ri", "I(later / csho) ~ I(ib < 0) * I(ib / csho) + I(ceq / csho) + I(total_accruals / csho)"),
    ],
)
def test_the_linear_models_equal_a_plain_regression_each_year(folder, panel, name, formula):
    results = fbrun.run(
        "wrds_annual", forecasters=name, tests="mz", horizons=2, bounds=False, options={"wrds_annual.folder": folder}
    )
    later = panel.assign(datadate=panel.datadate - pd.offsets.MonthEnd(24))[["gvkey", "datadate", "ib", "origin"]]
    rows = panel.merge(later.rename(columns={"ib": "later", "origin": "public"}), how="left")
    rows = rows.query("permno > 0").drop_duplicates(["gvkey", "origin"], keep="last")
    for year in (1990, 1998):
        fit = smf.ols(formula, rows[rows.public.dt.year.between(year - 9, year)]).fit()
        new = rows[rows.origin.dt.year == year]
        expected = (fit.predict(new) * (1 if name == "hvz" else new.csho)).dropna()
        np.testing.assert_allclose(results.forecasts.query("origin.dt.year == @year").forecast, expected, rtol=1e-7)


@pytest.mark.parametrize("predict_from", ["raw", "winsorized"])
def test_winsorizing_is_within_each_training_year(predict_from):
    frame = history(firms=80).query("fyend.dt.month == 12").assign(shares=1.0)
    results = fbrun.run(
        frame, forecasters="ep", tests="mz", options={"ep.winsorize": 0.1, "ep.predict_from": predict_from}, **HISTORY
    )
    rows = frame.assign(later=frame.groupby("firm").eps.shift(-1), losses=frame.eps.clip(upper=0))
    old, new = rows.dropna(), rows[rows.later.isna()].copy()
    for name in ("eps", "later", "losses"):
        limits = [old[name].groupby(old.fyend).transform("quantile", share) for share in (0.1, 0.9)]
        old[f"clipped_{name}"] = old[name].clip(*limits)
        new[f"clipped_{name}"] = (
            new[name] if predict_from == "raw" else new[name].clip(*(each.iloc[-1] for each in limits))
        )
    expected = smf.ols("clipped_later ~ clipped_eps + I(eps < 0) + clipped_losses", old).fit().predict(new)
    np.testing.assert_allclose(results.forecasts.forecast.tail(len(new)), expected)


def test_a_model_that_lacks_its_inputs_says_which():
    with pytest.raises(fbrun.InputError, match=r"hvz cannot run.*--column dividends=COLUMN"):
        fbrun.run(history(), forecasters="hvz", **HISTORY)


def test_predictors_are_chosen_in_each_window_from_its_own_past():
    frame = history(years=12)
    early, noise = frame.fyend.dt.year < 2006, np.random.default_rng(0).normal(size=len(frame))
    frame = frame.assign(twin=frame.eps + 0.2 * noise, old=frame.signal.where(early), new=frame.rd.mask(early))
    frame.loc[::19, "twin"] = np.nan
    settings = ROLES | {"forecasters": "ridge", "tests": "mz", "window": "3y", "refit": "1y"}
    chosen = fbrun.run(frame, predictors=["eps", "twin", "old", "new"], best_filled=3, max_correlation=0.9, **settings)
    assert "The last: eps, new." in " ".join(chosen.notes)
    for year, kept in {2004: "old", 2011: "new"}.items():
        plain = fbrun.run(frame, predictors=["eps", kept], **settings)
        np.testing.assert_allclose(
            *(each.forecast[each.origin.dt.year == year] for each in (chosen.forecasts, plain.forecasts))
        )


def test_the_example_compares_the_network_with_hvz(monkeypatch, capsys):
    pytest.importorskip("torch")
    monkeypatch.setattr("sys.argv", ["", str(real_data("sec/annual.csv"))])
    runpy.run_path(ROOT / "examples" / "network_and_hvz.py", run_name="__main__")
    assert "difference in MAE against HVZ" in capsys.readouterr().out
