"""`accuracy`'s benchmark, RMSE and R2; Clark and West's test; and the caveat on forecasters that miss the mean."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import fbrun
from fbrun.testing import check
from fbrun_tests import Compare
from panels import ROLES, Economy
from support import HISTORY, history, one, real_data, sample_rows

SERIES = {"entity": "shop", "time": "date", "outcome": "sales", "horizons": 1, "cache": False, "jobs": 1}


def shops(frequency, season, periods=40, wandering=0.0):
    random = np.random.default_rng(0)
    dates, parts = pd.date_range("1980-01-01", periods=periods, freq=frequency), []
    for shop in range(6):
        pattern = np.resize(3 * random.normal(size=season), periods)
        sales = pattern + random.normal(size=periods) + wandering * random.normal(size=periods).cumsum()
        parts.append(pd.DataFrame({"shop": shop, "date": dates, "sales": sales, "kind": shop % 2}))
    return pd.concat(parts)


class Half(fbrun.Forecaster):
    trains = False

    def forecast(self, window):
        return window.predict.last_outcome / 2


def accuracy(data, **settings):
    return fbrun.run(data, forecasters={"half": Half()}, tests="accuracy", **SERIES | settings)


@pytest.mark.parametrize(
    "data, expected",
    [
        (shops("QE", 4), "seasonal_walk"),
        (shops("ME", 12), "seasonal_walk"),
        (shops("W", 52, periods=160), "seasonal_walk"),
        (shops("D", 7), "seasonal_walk"),
        (shops("QE", 4, wandering=20), "random_walk"),
        (shops("W", 52, periods=60), "random_walk"),
        (shops("B", 5), "random_walk"),
        (shops("YE", 4), "random_walk"),
    ],
)
def test_the_benchmark_suits_the_data_and_no_other_is_run(data, expected):
    results = accuracy(data)
    assert set(results.estimates.versus) == {"", expected}
    assert set(results.manifest["plugins"]["forecaster"]) == {"half", expected}
    assert f"are against {expected.replace('_', ' ')}." in repr(results)


def test_one_large_entity_does_not_choose_the_benchmark_but_the_user_does():
    data = pd.concat([shops("QE", 4), shops("QE", 4, wandering=1e6).query("shop == 0").assign(shop=9)])
    assert one(accuracy(data), term="r2_oos").versus == "seasonal_walk"
    assert one(accuracy(data, options={"accuracy.benchmark": "random_walk"}), term="r2_oos").versus == "random_walk"


def test_quarterly_earnings_are_set_against_the_seasonal_walk():
    roles = {"entity": "ticker", "time": "period_end", "outcome": "net_income", "known_at": "available_date"}
    results = accuracy(real_data("sec/quarterly.csv"), duplicates="first", **roles)
    assert one(results, term="r2_oos").versus == "seasonal_walk"


def test_rmse_has_every_row_and_r2_those_that_the_benchmark_has():
    data = shops("QE", 4)
    results = accuracy(data, splits=["full", "by"], options={"by.column": "kind"})
    by_shop = data.groupby("shop")
    data = data.assign(ours=(data.sales - by_shop.sales.shift(1) / 2) ** 2, theirs=by_shop.sales.diff(4) ** 2)
    for group, rows in ("all", data), ("0", data[data.kind == 0]), ("1", data[data.kind == 1]):
        mse, rmse, r2 = (one(results, term=term, group=group) for term in ("mse", "rmse", "r2_oos"))
        assert (rmse.estimate, rmse.n) == pytest.approx((rows.ours.mean() ** 0.5, rows.ours.count()))
        interval = stats.t.interval(0.95, mse.df, mse.estimate, mse.std_error)
        assert (rmse.conf_low**2, rmse.conf_high**2) == pytest.approx(np.maximum(interval, 0))
        shared = rows.dropna()
        assert (r2.estimate, r2.n) == pytest.approx((1 - shared.ours.mean() / shared.theirs.mean(), len(shared)))
        assert r2.n < rmse.n and "leave out the rows" in r2.note
    assert (results.estimates.term == "rmse").sum() == 3


def test_a_benchmark_with_no_error_gives_no_r2():
    results = accuracy(shops("QE", 4).assign(sales=lambda rows: rows.date.dt.quarter + rows.shop))
    assert one(results, term="r2_oos").status == "not_applicable"


def nested(shrinkage, **options):
    table = Economy(firms=80, years=20, size_spread=1).panel(0).query("target == origin + 1")
    noise = table["size"] * np.random.default_rng(1).normal(0, 0.1, len(table))
    table = table.assign(large=table.analyst + noise, small=shrinkage * table.analyst)
    options = {f"compare.{name}": value for name, value in options.items()}
    return table, fbrun.run(table, tests="compare", options=options, **ROLES | {"given": ["large", "small"]})


@pytest.mark.parametrize("shrinkage, verdict", [(0.7, "adds to the smaller model"), (1, "not rejected")])
def test_clark_west_by_hand(shrinkage, verdict):
    table, results = nested(shrinkage, nested="small", lags=2)
    gains = table.eval("(actual - small) ** 2 - ((actual - large) ** 2 - (small - large) ** 2)")
    yearly = gains.groupby(table.target).mean().to_numpy()
    fit = sm.OLS(yearly, np.ones(len(yearly))).fit(cov_type="HAC", cov_kwds={"maxlags": 2, "use_correction": True})
    usual = one(results, term="clark_west", spec="by_period")
    expected = fit.params[0], fit.bse[0], stats.t.sf(fit.tvalues[0], len(yearly) - 1)
    assert (usual.estimate, usual.std_error, usual.p_value) == pytest.approx(expected) and usual.verdict == ""

    large, small = (sample_rows(table, **ROLES | {"given": name}) for name in ("large", "small"))
    gains = small.error**2 - large.error**2 + (small.forecast - large.forecast) ** 2
    found = one(results, term="clark_west")
    assert found.estimate == pytest.approx(np.average(gains, weights=1 / (large.error_size * small.error_size)))
    assert (found.forecaster, found.versus, found.verdict) == ("large", "small", verdict)


def test_a_significantly_negative_gain_is_not_a_rejection():
    table = nested(1)[0]
    table = table.assign(small=0.7 * table.analyst, large=0.4 * table.analyst)
    settings = ROLES | {"given": ["large", "small"], "options": {"compare.nested": "small"}}
    found = one(fbrun.run(table, tests="compare", **settings), term="clark_west")
    assert found.conf_high < 0 and found.p_value > 0.975 and found.verdict == "not rejected"


def test_clark_west_is_tested_only_against_models_that_are_named_as_smaller():
    rows = nested(0.7)[1].estimates.query("term == 'clark_west'")
    assert (rows.estimate > 0).sum() == 2 and rows.p_value.isna().all() and not rows.headline.any()
    rows = nested(0.7, nested=["small", "large"])[1].headlines.query("term == 'clark_west'")
    assert rows[["forecaster", "versus"]].to_numpy().tolist() == [["large", "small"]]
    check(Compare(nested=("random_walk",)))


def caveats(forecasters, tests, options=None, **settings):
    """The results, and for each test the findings that are caveats."""
    options = {"lgbm.n_estimators": 3} | (options or {})
    settings |= HISTORY | {"refit": "1y", "horizons": 1, "cache": False, "jobs": 1}
    results = fbrun.run(history(), forecasters=forecasters, tests=tests, options=options, **settings)
    assert not results.failures
    found = [(each.name, text) for each in results.report.exhibits for text in each.findings if " not aim at" in text]
    return results, {title.partition(",")[0]: text for title, text in found}


def test_only_tests_of_the_mean_say_that_a_forecaster_does_not_aim_at_it():
    of_the_mean = ["cg", "mz", "levels", "orthogonality", "accuracy", "averages"]
    results, found = caveats(["lgbm", "ridge"], [*of_the_mean, "compare", "summary"], {"lgbm.loss": "absolute"})
    sentence = "LightGBM does not aim at the mean, so it is not expected to pass a test of the mean error."
    assert found == dict.fromkeys(of_the_mean, sentence)
    assert f"In cg, mz, levels, orthogonality, accuracy and averages: {sentence}" in repr(results)
    assert not caveats("lgbm", "mz")[1]
    assert not caveats("lgbm", "averages", {"lgbm.loss": "absolute", "averages.statistic": "median"})[1]


@pytest.mark.parametrize(
    "forecaster, options, sweep, named",
    [
        ("average", {"average.of": "ridge,lgbm", "lgbm.loss": "huber"}, {}, "average"),
        ("lgbm", {"lgbm.loss": "huber", "lgbm.num_leaves": [2, 4]}, {}, "LightGBM"),
        ("lgbm", {}, {"lgbm.loss": ["squared", "huber"]}, "LightGBM with loss huber"),
    ],
)
def test_the_caveat_follows_averages_tuning_and_sweeps(forecaster, options, sweep, named):
    results, found = caveats(forecaster, "mz", options, sweep=sweep)
    assert found["mz"].startswith(f"{named} does not aim") and found["mz"] in repr(results)
