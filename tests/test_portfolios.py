"""Portfolio sorts, against plain pandas and statsmodels."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import linalg, stats

import fbrun
import size_portfolios
from fbrun_valuation import Portfolios, icc
from support import lost, one, real_data

ROLES = {"entity": "firm", "time": "origin", "target": "target", "given": "said", "frequency": "monthly"}
ROLES |= {"horizons": "all"}
MONTHS = pd.date_range("2000-01-31", periods=60, freq="ME")
FIRMS = [f"F{firm:02}" for firm in range(40)]


def sort(rows, settings=(), **options):
    tests = {"portfolios": Portfolios(**{"signal": "x"} | options)}
    return fbrun.run(rows, tests=tests, **ROLES | dict(settings))


@pytest.fixture(scope="module")
def rows():
    """Origins in the middle of each month."""
    random = np.random.default_rng(0)
    rows = pd.MultiIndex.from_product([MONTHS[:-1], FIRMS], names=["target", "firm"]).to_frame(index=False)
    sizes = random.lognormal(size=len(rows))
    return rows.assign(
        origin=rows.target - pd.Timedelta(days=12), x=random.normal(size=len(rows)), said=0.0, market_equity=sizes
    )


@pytest.fixture(scope="module")
def returns():
    random = np.random.default_rng(1)
    values = random.normal(0.01, 0.08, (len(MONTHS), len(FIRMS)))
    return pd.DataFrame(values, MONTHS, FIRMS).mask(random.random(values.shape) < 0.03)


@pytest.fixture(scope="module")
def factors():
    values = np.random.default_rng(2).normal(0.5, 4, (len(MONTHS), 2)).round(2)
    return pd.DataFrame(values, MONTHS, ["Mkt-RF", "SMB"]).assign(RF=0.25)


def long(returns):
    return returns.rename_axis(index="date", columns="firm").stack().rename("ret").reset_index()


def fifths(signal, by):
    return np.ceil(5 * signal.groupby(by).rank(pct=True).round(12))


def series(results, weighting="equal"):
    return results.files["portfolio_returns.csv"].query("weighting == @weighting").set_index("date")


def same(found, fit):
    assert (found.estimate, found.std_error) == pytest.approx((100 * fit.params.iloc[0], 100 * fit.bse.iloc[0]))


def newey_west(y, X, lags):
    return sm.OLS(y, sm.add_constant(X)).fit(cov_type="HAC", cov_kwds={"maxlags": lags, "use_correction": True})


def test_monthly_sorts_and_alphas(rows, returns, factors):
    held = rows.assign(fifth=fifths(rows.x, rows.origin), date=rows.target + pd.offsets.MonthEnd(1))
    held = held.merge(long(returns)).dropna()
    results = sort(rows, returns=long(returns), factors=factors)
    lagged = sort(rows, returns=100 * returns, percent=True, factors=factors / 100, lags=3)
    for weighting, weights in {"equal": 1 + 0 * held.x, "value": held.market_equity}.items():
        by = [held.date, held.fifth]
        means = ((held.ret * weights).groupby(by).sum() / weights.groupby(by).sum()).unstack()
        np.testing.assert_allclose(series(results, weighting).filter(like="portfolio"), means)
        spread, X = means[5] - means[1], factors.loc[means.index] / 100
        found = one(results, term=f"{weighting}_spread")
        assert (found.estimate, found.p_value) == pytest.approx((100 * spread.mean(), stats.ttest_1samp(spread, 0)[1]))
        fit = sm.OLS(spread, sm.add_constant(X[["Mkt-RF", "SMB"]])).fit(cov_type="HC2")
        same(one(results, term=f"{weighting}_alpha"), fit)
        assert one(results, spec="percent", term=f"{weighting}_beta_SMB").estimate == pytest.approx(fit.params.SMB)
        top = newey_west(means[5] - X.RF, X[["Mkt-RF", "SMB"]], 3)
        same(one(lagged, spec="percent", term=f"{weighting}_alpha_5"), top)
    assert lost(results, "with no return") == len(rows) - len(held) > 0


def test_overlapping_holdings_are_bought_and_held(rows, returns):
    filled = returns.fillna(0.01)
    cohorts = {}
    for month, stocks in rows.groupby("target"):
        top = stocks.nlargest(8, "x").set_index("firm").market_equity
        wealth = (1 + filled.loc[filled.index > month, top.index].iloc[1:4]).cumprod() @ top
        cohorts[month] = wealth / wealth.shift(fill_value=top.sum()) - 1
    found = series(sort(rows, returns=filled, hold=3, skip=1), "value").portfolio_5
    np.testing.assert_allclose(found, pd.DataFrame(cohorts).mean(axis=1))


def test_an_old_signal_stands_until_it_is_replaced_and_its_weight_follows_returns(rows, returns):
    yearly = rows[rows.origin.dt.month == 6]
    yearly = yearly.assign(x=yearly.x.mask((yearly.firm == "F00") & (yearly.origin > "2001")))
    members = sort(yearly, returns=returns, max_age="2y").files["portfolio_members.parquet"].query("entity == 'F00'")
    assert list(members.formed) == list(MONTHS[5:17])
    grown = (1 + returns.F00.fillna(0)[6:17]).cumprod()
    np.testing.assert_allclose(members.weight, yearly.market_equity.iloc[0] * np.append(1, grown))


@pytest.mark.parametrize("options", [{}, {"hold": 6}, {"rebalance": "1q", "max_age": "1y"}])
def test_changing_returns_after_a_date_moves_no_earlier_portfolio(rows, returns, options):
    date = MONTHS[30]
    changed = returns.copy()
    changed[changed.index > date] = -changed[changed.index > date]
    changed.loc[changed.index > date, FIRMS[:15]] = np.nan
    first, *others = (sort(rows, returns=each, **options) for each in (returns, changed, returns[:date]))
    members = first.files["portfolio_members.parquet"]
    for other in others:
        theirs = other.files["portfolio_members.parquet"]
        assert members[members.formed <= date].equals(theirs[theirs.formed <= date])
        assert members.drop(columns="weight").equals(theirs.drop(columns="weight"))
        for weighting in ("equal", "value"):
            pd.testing.assert_frame_equal(series(first, weighting)[:date], series(other, weighting)[:date], rtol=1e-12)
    assert not np.allclose(series(first).spread, series(others[0]).spread)


def test_membership_ignores_outcomes_realized_returns_and_the_choice_of_origins(rows):
    year_ends = rows.origin + pd.offsets.YearEnd(0)
    table = rows.assign(target=year_ends, actual=np.cos(rows.x), later=np.sin(rows.x) / 10, horizon=1)
    settings = {"outcome": "actual", "realized": "later", "frequency": "annual", "horizon_column": "horizon"}
    gone = table.assign(actual=table.actual.where(table.firm > "F10"), later=table.later.where(table.x < 1))
    members = [
        sort(each, settings | {"origins": origins}, realized="later", span="1m").files["portfolio_members.parquet"]
        for each, origins in ((table, "all"), (gone, "first"))
    ]
    assert members[0].equals(members[1]) and len(members[0]) == len(rows)


def test_a_return_that_was_under_way_at_the_origin_is_not_earned(rows, returns):
    known = rows.assign(x=returns.stack().to_numpy()[: len(rows)])
    assert abs(one(sort(known, returns=returns), term="equal_spread").estimate) < 1.5
    foreseen = rows.assign(x=returns.stack().to_numpy()[len(FIRMS) :])
    assert one(sort(foreseen, returns=returns), term="equal_spread").estimate > 15


@pytest.mark.parametrize("frequency, skip, wait", [("B", None, 2), ("B", 0, 1), ("W-FRI", None, 1)])
def test_daily_and_weekly_sorts(frequency, skip, wait):
    days = pd.date_range("2020-01-01", periods=30, freq=frequency)
    random = np.random.default_rng(3)
    returns, signals = (pd.DataFrame(random.normal(0, 0.02, (30, 10)), days, FIRMS[:10]) for _ in range(2))
    table = long(signals).rename(columns={"date": "origin", "ret": "x"})
    table = table.assign(said=0.0, target=table.origin + pd.tseries.frequencies.to_offset(frequency))
    settings = {"frequency": "business" if frequency == "B" else "weekly"}
    found = series(sort(table, settings, returns=returns, skip=skip)).portfolio_5
    expected = returns.where(signals.shift(wait).rank(axis=1) > 8).mean(axis=1).dropna()
    assert found.to_dict() == pytest.approx(expected.to_dict())


def test_overlapping_realized_returns_by_matrices(rows, returns, factors):
    ahead = (1 + returns.fillna(0)).rolling(6).apply(np.prod, raw=True).shift(-6) - 1
    table = rows.assign(origin=rows.target, target=rows.target + pd.offsets.MonthEnd(1))
    table["later"] = ahead.stack().to_numpy()[: len(rows)]
    results = sort(table, {"realized": "later"}, realized="later", span="6m", factors=factors)
    spread = series(results).spread
    compounded = lambda values: (1 + values / 100).rolling(6).apply(np.prod).shift(-6).loc[spread.index]  # noqa: E731
    X = sm.add_constant(compounded(factors[["Mkt-RF", "SMB"]] + 0.25) - 1.0025**6).to_numpy()
    count, solver = len(X), np.linalg.pinv(X)
    overlaps = linalg.toeplitz(np.maximum(1 - np.arange(count) / 6, 0))
    waves = np.cos(np.pi * np.outer(range(1, 6), np.arange(count) + 0.5) / count)
    scores = waves @ np.diag(solver[0]) @ (np.eye(count) - X @ solver)
    variance = (
        np.sum((scores @ spread) ** 2) * (solver[0] @ overlaps @ solver[0]) / np.trace(scores @ overlaps @ scores.T)
    )
    found = one(results, term="equal_alpha")
    assert (found.estimate, found.std_error) == pytest.approx((100 * solver[0] @ spread, 100 * np.sqrt(variance)))


def test_a_split_sorts_within_each_group(rows, returns):
    table = rows.assign(kind=np.where(rows.firm < "F20", "a", "b"))
    results = sort(table, {"splits": "by", "options": {"by.column": "kind"}}, returns=returns)
    alone = sort(table[table.kind == "b"], returns=returns)
    assert one(results, group="b", term="value_spread").estimate == one(alone, term="value_spread").estimate


def test_noise_is_rarely_significant_and_a_premium_is_recovered():
    design = size_portfolios.Design(held=12, realized=True, persistence=0.98)
    noise = size_portfolios.simulate(design, 0).query("term in @size_portfolios.TERMS")
    assert noise.p_value.count() == 80 and (noise.p_value < 0.05).mean() < 0.2
    planted = size_portfolios.simulate(size_portfolios.Design(), 0, premium=2, signals=1).set_index("term")
    assert planted.conf_low.equal_alpha < 2 < planted.conf_high.equal_alpha and planted.p_value.equal_alpha < 0.001


def test_real_annual_returns():
    firms = pd.read_csv(real_data("sec/annual_with_returns.csv"))
    daily = pd.read_csv(real_data("events/factors_daily.csv"), index_col="date", parse_dates=True) / 100
    options = {"signal": "random_walk / market_equity", "factors": real_data("events/factors_daily.csv")}
    options |= {"factor_columns": "Mkt-RF"}
    settings = {"entity": "ticker", "time": "period_end", "outcome": "netIncome", "forecasters": "random_walk"}
    results = fbrun.run(
        firms, tests="portfolios", options={f"portfolios.{k}": v for k, v in options.items()}, **settings
    )

    ends = pd.to_datetime(firms.period_end) - pd.Timedelta(days=14)
    firms = firms.assign(origin=ends + pd.offsets.MonthEnd(0) + pd.offsets.MonthEnd(3))
    firms = firms.assign(x=firms.netIncome / firms.market_equity).dropna(subset="x")
    firms = firms[firms.groupby("origin").x.transform("size") >= 5]
    firms = firms.assign(fifth=fifths(firms.x, firms.origin), year=firms.origin.dt.year).dropna(subset="return_1")
    sorts = firms.groupby(["year", "origin", "fifth"])
    value = sorts.apply(lambda rows: np.average(rows.return_1, weights=rows.market_equity))
    value = (value * sorts.size()).groupby(["year", "fifth"]).sum() / sorts.size().groupby(["year", "fifth"]).sum()

    def market(origin):
        days = daily[origin + pd.Timedelta(days=1) : origin + pd.offsets.MonthEnd(12)]
        return (1 + days["Mkt-RF"] + days.RF).prod() - (1 + days.RF).prod()

    covered = firms[firms.year < 2018]
    factor = covered.origin.map({each: market(each) for each in covered.origin.unique()}).groupby(covered.year).mean()
    for weighting, means in {"equal": firms.groupby(["year", "fifth"]).return_1.mean(), "value": value}.items():
        means = means.unstack()
        np.testing.assert_allclose(series(results, weighting).filter(like="portfolio"), means)
        spread = means[5] - means[1]
        assert one(results, term=f"{weighting}_spread").estimate == pytest.approx(100 * spread.mean())
        fit = sm.OLS(spread[factor.index], sm.add_constant(factor)).fit()
        assert one(results, term=f"{weighting}_alpha").estimate == pytest.approx(100 * fit.params.const)


def test_real_filings_daily_returns_and_factors():
    paths = {name: real_data(f"events/{name}_daily.csv") for name in ("returns", "factors")}
    returns, factors = (pd.read_csv(path, index_col=0, parse_dates=True) for path in paths.values())
    returns = returns.dropna(how="all").copy()  # the file has some days with no return at all
    filings = pd.read_csv(real_data("events/filings.csv"), parse_dates=["archive_date", "end_date"])
    filings = filings[filings.symbol.isin(returns.columns)].drop_duplicates(["symbol", "archive_date"])
    table = filings.assign(firm=filings.symbol, origin=filings.archive_date, x=filings.net_income / filings.assets)
    table = table.assign(target=table.origin + pd.offsets.MonthEnd(0), said=0.0, horizon=1).replace(np.inf, np.nan)
    results = sort(table, {"horizon_column": "horizon"}, weight="assets", lags=5, **paths)

    earned = {"equal": [], "value": []}
    for month in pd.date_range(table.origin.min(), returns.index[-1], freq="ME"):
        latest = table[table.origin <= month].sort_values("origin").drop_duplicates("firm", keep="last")
        latest = latest[latest.origin > month - pd.offsets.MonthEnd(3)].dropna(subset="x").set_index("firm")
        start, stop = returns.index.searchsorted([month, month + pd.offsets.MonthEnd(1)], side="right") + 1
        days, past = returns.iloc[start:stop][latest.index], returns.loc[:month, latest.index]
        since = (1 + past.where(past.index.to_numpy()[:, None] > latest.origin.to_numpy())).prod()
        fifth = np.ceil(5 * latest.x.rank(pct=True).round(12))
        for weighting, bought in {"equal": 1, "value": latest.assets.where(latest.assets > 0) * since}.items():
            worth = ((1 + days.fillna(0)).cumprod().shift(fill_value=1) * bought).where(days.notna())
            earned[weighting].append(((worth * days).T.groupby(fifth).sum() / worth.T.groupby(fifth).sum()).T)
    for weighting, parts in earned.items():
        means = pd.concat(parts).dropna(how="all")
        assert len(means) > 400
        np.testing.assert_allclose(series(results, weighting).filter(like="portfolio"), means, atol=1e-12)
        fit = newey_west(means[5] - means[1], factors.loc[means.index, ["Mkt-RF", "SMB", "HML"]] / 100, 5)
        same(one(results, term=f"{weighting}_alpha"), fit)


def test_deciles_is_the_same_sort():
    options = {"simulated_annual.firms": 60, "deciles.models": "gordon", "portfolios.quantiles": 10}
    options["portfolios.signal"] = "forecast / market_equity / (0 < forecast <= market_equity)"
    results = icc(forecasters="ep", tests=["deciles", "portfolios"], options=options)
    assert one(results, term="equal_spread").estimate == pytest.approx(100 * one(results, term="spread_1y").estimate)


def test_raw_wrds_tables_are_sorted_on_the_conditional_bias_in_one_command(cli, no_figures):
    cli("wrds simulate raw --firms 60 --from 2012 --crsp legacy --format parquet")
    result = cli(
        "--data wrds --set wrds.folder=raw --test portfolios --set portfolios.signal=(analysts-ridge)/price --jobs 1"
    )
    assert result.exit_code == 0 and "value-weighted return" in result.stdout and "rows read from wrds" in result.stdout
    members = pd.read_parquet("fbrun-out/portfolio_members.parquet").astype({"entity": int})
    assert (members.formed == members.origin + pd.offsets.MonthEnd(0)).all() and members.formed.nunique() > 60

    crsp = pd.read_parquet("raw/msf.parquet").rename(columns={"permno": "entity"})
    crsp = crsp.assign(month=pd.to_datetime(crsp.date).dt.to_period("M")).set_index(["entity", "month"])
    gone = pd.read_parquet("raw/msedelist.parquet")
    finals = gone.dlret.mask(gone.dlret.isna() & gone.dlstcd.between(500, 584), -0.3)
    finals = finals.set_axis([gone.permno, pd.to_datetime(gone.dlstdt).dt.to_period("M")])
    before, after = (pd.MultiIndex.from_arrays([members.entity, members.formed.dt.to_period("M") + k]) for k in (-1, 1))
    np.testing.assert_allclose(members.weight, (crsp.prc.abs() * crsp.shrout / 1000)[before])
    gross = (1 + crsp.ret.where(crsp.ret >= -1).reindex(after)).mul(1 + finals.reindex(after), fill_value=1)
    expected = pd.Series(gross.to_numpy() - 1).groupby([members.formed, members.portfolio]).mean().unstack()
    found = pd.read_csv("fbrun-out/portfolio_returns.csv").query("weighting == 'equal'").filter(like="portfolio")
    assert finals.reindex(after).count()
    np.testing.assert_allclose(found.dropna(how="all"), expected.dropna(how="all"))


def as_french_publishes(factors, mark=","):
    header = "".join(f"{mark}{name:>8}" if mark != "," else f",{name}" for name in factors)
    months = [f"{day:%Y%m}" + "".join(f"{mark}{value:8.2f}" for value in row) for day, row in factors.iterrows()]
    years = [f"  {year}" + f"{mark}   12.00" * factors.shape[1] for year in (2000, 2001)]
    top = ["This file was created using the 200412 CRSP database.", "Bills, from a vendor, Inc.", ""]
    end = ["", " Annual Factors: January-December ", header, *years, "", "Copyright 2005 Kenneth R. French", ""]
    return "\r\n".join([*top, header, *months, *end])


@pytest.mark.parametrize("name, columns", [("F.CSV", 3), ("F.zip", 3), ("F.txt", 3), ("Mom.CSV", 1)])
def test_frenchs_files_are_read_as_published(rows, returns, factors, name, columns):
    factors = factors.iloc[:, :columns].copy()
    factors.iloc[7, 0] = -99.99
    text = as_french_publishes(factors, " " if name.endswith("txt") else ",")
    if name.endswith("zip"):
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("F.CSV", text)
    else:
        Path(name).write_bytes(text.encode())
    results = sort(rows, returns=returns, factors=Path(name))
    found = one(results, term="equal_alpha")
    expected = one(sort(rows, returns=returns, factors=factors.drop(MONTHS[7]) / 100), term="equal_alpha")
    assert found.estimate == pytest.approx(expected.estimate) and "Left out 1 of 59 periods" in found.note
    assert name in results.manifest["data"]["files"]


def test_daily_factors_are_compounded_into_whole_months(rows, returns):
    days = pd.bdate_range("2000-03-15", "2004-06-10")
    daily = pd.DataFrame({"Mkt-RF": np.random.default_rng(4).normal(0, 0.01, len(days)), "RF": 1e-4}, days)
    daily = daily.drop(daily["2002-05-06":"2002-05-24"].index)
    gross = (1 + daily.assign(market=daily["Mkt-RF"] + daily.RF)).resample("ME").prod()[1:-1].drop("2002-05-31")
    monthly = pd.DataFrame({"Mkt-RF": gross.market - gross.RF, "RF": gross.RF - 1})
    found, expected = (one(sort(rows, returns=returns, factors=each), term="value_alpha") for each in (daily, monthly))
    assert found.estimate == pytest.approx(expected.estimate) and found.n_clusters == len(monthly)


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda r, f: {"returns": 100 * r}, "portfolios.percent=true"),
        (lambda r, f: {"percent": True}, "too small to be in percent"),
        (lambda r, f: {"returns": r.add_prefix("x")}, "none of the data's entities"),
        (lambda r, f: {"returns": r[::12]}, "daily, weekly or monthly"),
        (lambda r, f: {"returns": r.set_axis(r.index - pd.Timedelta(days=15))}, "middle of months"),
        (lambda r, f: {"returns": pd.concat([long(r), long(r / 2)])}, "two different returns"),
        (lambda r, f: {"returns": r.set_axis(r.index - pd.DateOffset(years=9))}, "no return of any stock after"),
        (lambda r, f: {"returns": r.set_axis(pd.bdate_range("2001", periods=60)), "factors": f}, "Give daily factors"),
        (lambda r, f: {"factors": f / 20}, "could be in percent or in decimals"),
        (lambda r, f: {"factors": f, "factor_unit": "decimal"}, "does not fit"),
        (lambda r, f: {"factors": f.assign(SMB=f.SMB / 100)}, "SMB of one in decimals"),
        (lambda r, f: {"factors": f.rename(columns={"RF": "bill"})}, "call it RF"),
        (lambda r, f: {"factors": (f / 100).assign(RF=0.25)}, "RF in the table of factors is too high"),
        (lambda r, f: {"returns": None, "realized": "said", "span": "1m"}, "--realized said"),
        (lambda r, f: {"returns": None, "hold": 3}, "need a table of returns"),
        (lambda r, f: {"returns": None}, "There are no returns"),
        (lambda r, f: {"signal": None}, "No signal to sort on"),
    ],
)
def test_bad_input_is_refused(rows, returns, factors, change, message):
    with pytest.raises(fbrun.InputError, match=message):
        sort(rows, **{"returns": returns} | change(returns, factors))


def test_icc_says_when_the_composites_mix_changes():
    firms = pd.MultiIndex.from_product([FIRMS, MONTHS[5::12]], names=["firm", "date"]).to_frame(index=False)
    firms = firms.assign(market_equity=20.0, book=10.0, payout=0.4, growth=0.02, industry_roe=0.1)
    firms = firms.assign(**{f"e{year}": 2 + year / 10 for year in range(1, 6)})
    late_books = firms.assign(book=firms.book.where(firms.date > "2002"))
    steady, changing = (
        icc(each, entity="firm", time="date", forecasts=["e1", "e2", "e3", "e4", "e5"]) for each in (firms, late_books)
    )
    assert one(steady, spec="composite", term="median").note == ""
    assert "GLS enters from 0% in 2000 to 100% in 2002; CT" in one(changing, spec="composite", term="median").note
    assert "mix of models changes" in repr(changing)
    assert one(changing, spec="composite", term="share with ct", period="2001").estimate == 0
