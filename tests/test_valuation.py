"""The implied cost of capital: the five models, the command, and the tests that use returns."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import fft, linalg, stats
from statsmodels.stats.multitest import multipletests

import fbrun
import pricing
from fbrun.formatting import stars
from fbrun_valuation import CHARACTERISTICS, MODELS, Valuation, icc
from support import one, real_data

FORECASTS = ["e1", "e2", "e3", "e4", "e5"]


def steady(rate=0.1, payout=0.4, **changes):
    """Priced at book value, and earning `rate` on it for ever."""
    earnings = {f"e{year + 1}": 100 * rate * (1 + rate * (1 - payout)) ** year for year in range(5)}
    firm = {"market_equity": 100, "book": 100, "payout": payout, "industry_roe": rate, "growth": 0.02}
    return pd.DataFrame([firm | earnings | changes])


@pytest.mark.parametrize("rate, payout", [(0.1, 0.4), (0.03, 0.9), (0.45, 0), (1.0 * 0.005 * 200 ** (30 / 47), 0.5)])
@pytest.mark.parametrize("conventions", [{}, {"gordon_years": 5, "gls_explicit_years": 2}])
def test_every_model_returns_the_rate_in_the_analytic_case(rate, payout, conventions):
    found = Valuation(**conventions).rates(steady(rate, payout)).iloc[0]
    assert list(found[[*MODELS, "composite"]]) == pytest.approx([rate] * 6, abs=1e-10) and found.models == 5


def test_roots_return_the_price_and_agree_with_a_slow_solver():
    firms = pricing.valuation_sample(3000)
    found = Valuation().rates(firms)
    slow = pd.DataFrame(map(pricing.slow_rates, firms.itertuples()))
    for model in MODELS:
        single = found[f"{model}_reason"] != "several roots"
        np.testing.assert_allclose(found[model][single], slow[model][single], atol=1e-10)
        assert (found[model].isna() == (found[f"{model}_reason"] != "")).all() and found[model].count() > 1500
    np.testing.assert_allclose(found.composite, found[list(MODELS)].mean(axis=1))
    for firm, rate in zip(firms.itertuples(), found.itertuples(), strict=True):
        growth = (firm.e3 / firm.e2 + firm.e5 / firm.e4) / 2 - 1
        excess = firm.e1 * (growth - rate.oj) + rate.oj * firm.payout * firm.e1
        values = [
            firm.e1 / rate.gordon,
            pricing.gls_value(rate.gls, *pricing.gls_path(firm)),
            pricing.ct_value(rate.ct, *pricing.ct_path(firm), firm.growth),
            (firm.e2 + rate.mpeg * firm.payout * firm.e1 - firm.e1) / rate.mpeg**2,
            firm.e1 / rate.oj + excess / (rate.oj * (rate.oj - firm.growth)),
        ]
        assert not (np.abs(np.array(values) / firm.market_equity - 1) > 1e-6).any()


@pytest.mark.parametrize(
    "changes, reasons",
    [
        ({"market_equity": 0}, dict.fromkeys(MODELS, "no price") | {"composite": "no model gave a rate"}),
        ({"book": -5}, {"gls": "negative book value", "ct": "negative book value"}),
        ({"book": np.nan, "e4": np.inf}, {"gls": "no book value", "ct": "no forecast", "oj": "no forecast"}),
        (
            {"growth": np.nan, "industry_roe": np.nan},
            {"gls": "no industry ROE", "ct": "no growth rate", "oj": "no growth rate"},
        ),
        ({"e1": -1}, dict.fromkeys(("gordon", "mpeg", "oj"), "earnings not positive")),
        ({"e2": 9, "e3": 5, "e5": 5}, {"mpeg": "earnings falling", "oj": "negative radicand"}),
        ({"market_equity": 1}, dict.fromkeys(MODELS, "no root") | {"composite": "no model gave a rate"}),
    ],
)
def test_every_missing_rate_has_its_reason(changes, reasons):
    found = Valuation().rates(steady(**changes)).iloc[0]
    assert {name: found[f"{name}_reason"] for name in (*MODELS, "composite") if np.isnan(found[name])} == reasons


def test_several_roots_are_not_chosen_among():
    firm = steady(payout=1, e1=60, e2=60, e3=60, e4=60, e5=1)
    values = [pricing.ct_value(rate, *pricing.ct_path(next(firm.itertuples())), 0.02) for rate in (0.021, 0.1, 0.9)]
    assert list(np.sign(np.subtract(values, 100))) == [-1, 1, -1]
    assert Valuation().rates(firm).ct_reason.iloc[0] == "several roots"


@pytest.mark.parametrize(
    "accounts, payout", [((2, 5, 80), 0.4), ((3, -1, 100), 0.5), ((9, 0.1, 80), 1), ((0, np.nan, 0), 0)]
)
def test_payout_comes_from_the_accounts(accounts, payout):
    stated = steady().assign(payout=payout)
    derived = stated.drop(columns="payout").assign(
        **dict(zip(("dividends", "earnings", "assets"), accounts, strict=True))
    )
    pd.testing.assert_frame_equal(Valuation().rates(derived), Valuation().rates(stated))


def test_your_own_forecasts_wide_or_long(cli):
    firms = pricing.valuation_sample(200).assign(firm=[f"{number:03}" for number in range(200)], date="2020-06-30")
    expected = Valuation().rates(firms)[[*MODELS, "composite"]]
    firms.rename(columns={"book": "CEQ"}).to_csv("wide.csv", index=False, sep=";", decimal=",")
    long = firms.melt([name for name in firms if name not in FORECASTS], value_name="mine")
    long.assign(year=2019 + long.variable.str[1].astype(int)).to_csv("long.csv", index=False)
    for flags in ("wide.csv --forecasts e1,e2,e3,e4,e5 --column book=ceq", "long.csv --target year --given mine"):
        result = cli(f"icc --entity firm --time date --data {flags}")
        found = pd.read_parquet("fbrun-out/icc.parquet")
        assert result.exit_code == 0 and list(found.entity) == list(firms.firm)
        pd.testing.assert_frame_equal(found[expected.columns], expected)
        assert "failed: negative book value" in Path("fbrun-out/report.html").read_text()


@pytest.mark.parametrize(
    "change, message",
    [
        ({"growth": 2.5}, "looks like a percentage"),
        ({"market_equity": None}, "--column market_equity=COLUMN"),
        ({"e2": "x"}, "column 'e2'"),
    ],
)
def test_mistakes_in_your_own_forecasts(change, message):
    firms = steady(**change).dropna(axis=1).assign(date="2020-06-30")
    with pytest.raises(fbrun.InputError, match=message):
        icc(firms, forecasts=FORECASTS, time="date")


def priced(firms=60):
    rows = pricing.valuation_sample(firms).assign(firm=range(firms), date="2020-06-30")
    return rows.assign(earnings=rows.e1, dividends=rows.payout * rows.e1.abs(), assets=2 * rows.book.abs()).drop(
        columns="payout"
    )


@pytest.mark.parametrize("factor", [1e-6, 1e-3, 1e3, 1e6])
@pytest.mark.parametrize("column", ["market_equity", "book", "dividends", "earnings", "e1", "e4"])
def test_an_amount_in_another_unit_is_refused(column, factor):
    firms = priced()
    firms[column] *= factor
    with pytest.raises(fbrun.InputError, match=f"different units: .*{column}"):
        Valuation().rates(firms)
    named = f"year {column[1]}" if column in FORECASTS else column
    with pytest.raises(fbrun.InputError, match=f"different units: .*{named}.*--derive"):
        icc(firms, forecasts=FORECASTS, entity="firm", time="date")


def test_assets_in_another_unit_give_no_payout_ratio():
    firms = priced()
    firms["assets"] *= 1000
    with pytest.raises(fbrun.InputError, match="different units: assets"):
        Valuation().rates(firms)
    firms.loc[:9, "earnings"] *= -1
    results = icc(firms, forecasts=FORECASTS, entity="firm", time="date")
    reasons = results.files["icc.parquet"].astype({"entity": int}).set_index("entity").sort_index().mpeg_reason
    needing = (firms.earnings <= 0) & (firms.dividends > 0)
    assert needing.any() and list(reasons == "no payout ratio") == list(needing)
    assert "assets seems to be in another unit" in " ".join(results.notes)


def test_forecasts_per_share_beside_totals_are_refused_and_so_is_a_single_firm():
    firms = priced()
    firms[FORECASTS] /= 10  # ten million shares
    with pytest.raises(fbrun.InputError, match="different units: e1"):
        Valuation().rates(firms)
    with pytest.raises(fbrun.InputError, match="different units"):
        Valuation().rates(steady(market_equity=1e8))
    assert Valuation(check_units=False).rates(steady(market_equity=1e8)).gordon.iloc[0] == pytest.approx(1e-7)


def test_the_advice_on_units_gives_the_right_rates():
    firms = priced()
    advice = {"derive": {"dollars": "market_equity * 1e6"}, "columns": {"market_equity": "dollars"}}
    in_millions = firms.assign(market_equity=firms.market_equity / 1e6)
    found, expected = (
        icc(rows, forecasts=FORECASTS, entity="firm", time="date", **settings).files["icc.parquet"]
        for rows, settings in ((in_millions, advice), (firms, {}))
    )
    pd.testing.assert_frame_equal(found, expected)


def test_real_filings_are_untrimmed_and_their_units_are_checked():
    filings = pd.read_csv(real_data("sec/annual_with_returns.csv"))
    settings = {"entity": "ticker", "time": "period_end", "outcome": "netIncome", "refit": "1y", "tests": "deciles"}
    settings |= {"derive": {"growth": "0.02"}, "realized": ["return_1", "return_2", "return_3"]}
    assert one(icc(filings, **settings), term="spread_2y").estimate == pytest.approx(0.046, abs=0.001)
    with pytest.raises(fbrun.InputError, match=r"netIncome is typically .* times market_equity"):
        icc(filings.assign(market_equity=filings.market_equity / 1e6), **settings)


@pytest.fixture(scope="module")
def market():
    tests = ["deciles", "erc", "characteristics", "icc_correlations"]
    results = icc(forecasters="ri", tests=tests, options={"characteristics.winsorize": 0}, cache=False)
    firms = fbrun.check("simulated_annual").table.dropna(subset="permno").sort_values("datadate")
    firms = firms.drop_duplicates(["gvkey", "origin"], keep="last").rename(columns={"gvkey": "entity"})
    rows = results.files["icc.parquet"].merge(firms).merge(results.forecasts.query("horizon == 1"))
    return results, rows.assign(year=rows.origin.dt.year), firms


def test_the_composite_recovers_the_rates_in_prices_and_returns_rise_with_it(market):
    results, rows, _ = market
    assert stats.spearmanr(rows.composite, rows.true_rate, nan_policy="omit").statistic > 0.6
    assert rows.composite.median() == pytest.approx(0.09, abs=0.01) and rows.actual.isna().mean() > 0.05
    deciles = [one(results, spec="composite", term=f"decile_{decile}_1y").estimate for decile in range(1, 11)]
    assert stats.spearmanr(deciles, range(10)).statistic > 0.8
    assert one(results, term="spread_1y").verdict == "returns rise with the rate"


def test_with_equal_rates_the_spread_is_not_significant():
    options = {"simulated_annual.rate_spread": 0, "simulated_annual.firms": 300}
    found = icc(tests="deciles", options=options).headlines.query("test == 'deciles'")
    assert list(found.verdict) == ["not rejected"] * 3


def test_deciles_erc_and_correlations_by_hand(market):
    results, rows, _ = market
    rated = rows.dropna(subset="composite")
    shares = rated.groupby("year").composite.rank(pct=True)
    top, bottom = (
        np.sqrt(1 + part.return_2).groupby(part.year).mean() for part in (rated[shares > 0.9], rated[shares <= 0.1])
    )
    assert one(results, term="spread_2y").estimate == pytest.approx((top - bottom).mean())
    scored = rows.assign(bias=(rows.actual - rows.forecast) / rows.market_equity).dropna(subset=["bias", "return_1"])
    slopes = [np.polyfit(year.bias / year.bias.std(), year.return_1, 1)[0] for _, year in scored.groupby("year")]
    assert one(results, term="erc").statistic == pytest.approx(stats.ttest_1samp(slopes, 0).statistic)
    assert one(results, spec="gls", term="oj").estimate == pytest.approx(rows.gls.corr(rows.oj))


def test_fama_macbeth_regressions_by_hand(market):
    results, rows, _ = market
    options = {"characteristics.winsorize": 0, "characteristics.lags": 3}
    lagged = icc(forecasters="ri", tests="characteristics", options=options)
    for spec, formula in {"all": f"composite ~ {' + '.join(CHARACTERISTICS)}", "returns": "return_1 ~ noa"}.items():
        complete = rows.dropna(subset=formula.replace("~", "+").split(" + "))
        complete = complete[complete.groupby("year").year.transform("size") >= 5 * (formula.count("+") + 2)]
        slopes = pd.DataFrame(smf.ols(formula, year).fit().params for _, year in complete.groupby("year"))
        mean = smf.ols("noa ~ 1", slopes).fit(cov_type="HAC", cov_kwds={"maxlags": 3, "use_correction": True})
        found = one(lagged, spec=spec, term="noa")
        assert (found.estimate, found.std_error, found.n) == pytest.approx(
            (mean.params.iloc[0], mean.bse.iloc[0], len(complete))
        )
        default = one(results, spec=spec, term="noa")
        if spec == "returns":
            assert default.std_error == pytest.approx(slopes.noa.sem())
        else:
            assert default.std_error == pytest.approx(cosine_error(slopes.noa.to_numpy())) and default.df == 3


def cosine_error(values):
    """For consecutive years, from SciPy's cosine transform."""
    correlations = linalg.toeplitz(0.9 ** np.arange(len(values)))
    variances = np.diag(fft.dctn(correlations, norm="ortho"))
    return np.sqrt(np.mean(fft.dct(values, norm="ortho")[1:4] ** 2 / variances[1:4]) * variances[0] / len(values))


@pytest.mark.parametrize("years", [10, 45])
def test_a_drifting_slope_with_mean_zero_is_seldom_rejected(years):
    correlations = linalg.toeplitz(0.9 ** np.arange(years))
    draws = np.random.default_rng(0).multivariate_normal(np.zeros(years), correlations, 400)
    series = [fbrun.Yearly("slope", pd.Series(draw), years, claim="0", persistent=True) for draw in draws]
    assert 0.02 < np.mean([each.mean().p_value < 0.05 for each in series]) < 0.08
    assert np.mean([each.mean(lags=3).p_value < 0.05 for each in series]) > 0.4


def test_industry_roe_and_growth_use_only_what_was_public(market):
    results, rows, firms = market
    firm = rows.query("year == 2010 and gls > 0 and ct > 0").iloc[0]
    opening = firms.assign(datadate=firms.datadate + pd.offsets.MonthEnd(12))[["entity", "datadate", "ceq"]]
    pool = firms.merge(opening, on=["entity", "datadate"], suffixes=("", "_opening"))
    pool = pool.query("industry == @firm.industry and '2000-12-31' < origin < '2010-12-31' and ib > 0")
    made = results.forecasts.query("entity == @firm.entity and origin == @firm.origin").forecast
    inputs = {"market_equity": firm.market_equity, "book": firm.ceq, "payout": min(firm.dvt / firm.ib, 1)}
    inputs |= {"industry_roe": (pool.ib / pool.ceq_opening).median(), "growth": firm.treasury_yield - 0.03}
    expected = pricing.slow_rates(pd.Series(inputs | dict(zip(FORECASTS, made, strict=True))))
    assert (firm.gls, firm.ct) == pytest.approx((expected["gls"], expected["ct"]))


def test_analysts_later_years_grow_at_their_long_term_rate():
    options = {"simulated_annual.view": "analysts", "simulated_annual.firms": 200, "simulated_annual.first_year": 2008}
    rates, firms = icc(options=options).files["icc.parquet"], fbrun.check("simulated_annual", options=options).table
    firm = rates.query("oj > 0").iloc[-1]
    own = firms.query("gvkey == @firm.entity and origin == @firm.origin").sort_values("horizon")
    (first, second, third), own = own.analysts, own.iloc[0]
    half = (own.treasury_yield - 0.03 + min(own.dvt / own.earnings, 1) * first / own.market_equity) / 2
    near = (third / second - 1 + 0.02) / 2
    assert firm.forecaster == "analysts"
    assert firm.oj == pytest.approx(
        half + np.sqrt(half**2 + first / own.market_equity * (near - own.treasury_yield + 0.03))
    )


def test_the_study_makes_every_table_with_any_network():
    options = {"cost-of-capital.network": "ridge", "cost-of-capital.published": True, "ridge.alpha": 3}
    options |= {"simulated_annual.firms": 200, "simulated_annual.first_year": 2004}
    results = fbrun.study("cost-of-capital", options=options, out="out")
    assert not results.failures and [bool(exhibit.panels) for exhibit in results.report.exhibits] == [True] * 10
    assert results.manifest["grids"]["six"]["plugins"]["forecaster"]["ridge_six"]["options"]["alpha"] == 3
    key = {"test": "means", "horizon": 1, "group": "common", "term": "mae"}
    ours, theirs = (one(results, grid=grid, **key) for grid in ("covered", "analysts"))
    gap = one(results, grid="against_analysts", test="means", horizon=1, term="mae_difference")
    assert ours.n == theirs.n and gap.estimate == pytest.approx(ours.estimate - theirs.estimate)
    assert Path("out/icc.parquet").exists()

    biases = [one(results, grid=grid, **key | {"term": "bias"}).estimate for grid in ("covered", "analysts")]
    size = one(results, grid="against_analysts", test="means", horizon=1, term="absolute_bias_difference")
    assert size.estimate == pytest.approx(abs(biases[0]) - abs(biases[1])) and size.verdict
    assert "than the analysts in year 1" in " ".join(results.report.exhibits[8].findings)

    spreads = results.estimates.query("grid == 'deciles' and headline")
    holm = multipletests(spreads.p_value, method="holm")[1]
    assert len(spreads) == 6 and list(spreads.p_holm) == pytest.approx(holm)
    table = results.report.exhibits[4]
    for panel, grid in zip(table.panels[:2], ("deciles", "trimmed"), strict=True):
        spread = one(results, grid=grid, forecaster="hvz", term="spread_3y")
        cell = panel.cells.iloc[10, -1]
        assert float(cell.rstrip("*")) == pytest.approx(spread.estimate, abs=5e-4)
        assert cell.count("*") == len(stars(spread.p_value))
    assert "trimmed" in table.panels[1].title and spread.n < spreads.n.iloc[-1]

    claims = results.files["claims.csv"]
    gap = one(results, grid="compared", forecaster="ridge", term="spread_1y_difference")
    assert gap.estimate == pytest.approx(spreads.estimate.iloc[0] - spreads.estimate.iloc[3], abs=0.005)
    assert f"{gap.estimate:.3f}" in claims.evidence[0] and claims.evidence.str.contains(r"\d [\[(]").all()


def test_a_code_among_the_forecasts_is_named_by_its_own_column_and_row():
    firms, settings = priced(), {"forecasts": FORECASTS, "entity": "firm", "time": "date"}
    firms.loc[4, FORECASTS[1]] = -999
    with pytest.raises(fbrun.InputError, match=rf"{FORECASTS[1]} is -999 in 1 row \(first at row 5\)"):
        icc(firms, **settings)
    assert not any("outcome" in warning for warning in icc(firms, missing=-999, **settings).warnings)
