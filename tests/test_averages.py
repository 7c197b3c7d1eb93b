"""The test `averages` must allow for the news that neighbouring years share."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import signal, stats

import fbrun
from panels import ROLES, Economy
from support import one

QUARTERS = 40


def quarterly_errors(draws, horizon):
    """Those of rational forecasts of a random walk: each is the sum of the next `horizon` shocks."""
    shocks = np.random.default_rng(0).normal(size=(draws, QUARTERS + horizon - 1))
    return signal.convolve(shocks, np.ones((1, horizon)), "valid")


def quarterly_bias(errors, horizon):
    origins = pd.period_range("1990Q1", periods=len(errors), freq="Q")
    table = pd.DataFrame({"firm": "GDP", "origin": origins.astype(str), "target": (origins + horizon).astype(str)})
    table = table.assign(actual=np.arange(len(errors)), analyst=np.arange(len(errors)) - errors)
    return one(fbrun.run(table, tests="averages", horizons=horizon, **ROLES), term="bias")


def lags_of(estimate):
    return float(estimate.inference.split()[1]) if "Newey-West" in estimate.inference else 0.0


@pytest.mark.parametrize("horizon", [1, 2, 4, 8])
def test_yearly_means_of_a_quarterly_series_keep_the_size(horizon):
    errors = quarterly_errors(1000, horizon)
    yearly = errors.reshape(len(errors), -1, 4).mean(axis=2)
    found = quarterly_bias(errors[0], horizon)
    assert found.estimate == pytest.approx(yearly[0].mean())

    # The pipeline is slow, so the other draws go straight to the function that it is seen to agree with.
    p_values = np.array([fbrun.mean_over_time(pd.Series(means), lags_of(found)).p_value for means in yearly])
    assert found.p_value == pytest.approx(p_values[0])
    assert 0.02 < np.mean(p_values < 0.05) < 0.07
    correlations = [np.mean(yearly[:, lag:] * yearly[:, :-lag]) / yearly.var() for lag in (1, 2)]
    assert lags_of(found) == pytest.approx(2 * sum(correlations), abs=0.06)


def test_fiscal_years_that_end_in_different_months_overlap():
    table = Economy(firms=20).panel(0)
    ends = np.where(table.firm % 2, "-06-30", "-12-31")
    table = table.assign(origin=table.origin.astype(str) + ends, target=table.target.astype(str) + ends)
    found = one(fbrun.run(table, tests="averages", horizons=1, **ROLES), term="bias")
    # A year's mean has weights 1, 2 and 1 on three half-years' shocks, and shares the last with the next year.
    assert lags_of(found) == pytest.approx(2 * 1 / 6, abs=0.005)


def test_years_that_share_no_news_get_the_plain_t_test_whatever_the_firms_sizes():
    table = Economy(size_spread=1.5).panel(0)
    found = one(fbrun.run(table, tests="averages", horizons=1, **ROLES), term="bias")
    rows = table.query("target == origin + 1")
    means = (rows.actual - rows.analyst).groupby(rows.origin).mean()
    assert (found.estimate, found.p_value) == pytest.approx((means.mean(), stats.ttest_1samp(means, 0).pvalue))


@pytest.mark.parametrize("overlap", [0.4, 1, 1.7])
def test_any_overlap_gives_an_unbiased_multiple_of_newey_wests_variance(overlap):
    weights = np.maximum(1 - np.arange(12) / (overlap + 1), 0)
    correlations = weights[np.abs(np.subtract.outer(np.arange(12), np.arange(12)))]
    # The variance is a quadratic form, so its sum over these columns is its mean for errors with these correlations.
    columns = np.linalg.cholesky(correlations).T
    ours = np.array([fbrun.mean_over_time(pd.Series(column), overlap).std_error ** 2 for column in columns])
    assert ours.sum() == pytest.approx(correlations.mean())

    kernel = {"maxlags": 3, "weights_func": lambda lags: weights[: lags + 1]}
    theirs = np.array([sm.OLS(column, np.ones(12)).fit(cov_type="HAC", cov_kwds=kernel).bse[0] for column in columns])
    assert ours / ours.sum() == pytest.approx(theirs**2 / (theirs @ theirs))
