"""Seeded simulations on 8-year panels: does the headline find the truth, and only the truth?"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fbrun
from panels import ROLES, Economy
from size import p_values
from size_further import CASES, PLAIN, Trial
from support import one


def slopes(economy, panels, horizon=1):
    runs = [fbrun.run(economy.panel(seed, horizon), tests="cg", horizons=horizon, **ROLES) for seed in range(panels)]
    return pd.concat(results.estimates for results in runs).groupby("spec")


@pytest.mark.parametrize(
    "noise, penalty, published", [(0.25, 0, -0.216), (0.25, 0.5, 0.069), (0.5, 0.3, -0.147), (1, 0.1, -0.293)]
)
def test_headline_recovers_equation_10(noise, penalty, published):
    economy = Economy(firms=4000, noise=noise, penalty=penalty)
    assert economy.true_slope() == pytest.approx(published, abs=5e-4)  # Table A2
    found = slopes(economy, 8)
    assert found.estimate.mean()["time"] == pytest.approx(published, abs=0.012)
    assert set(found.get_group("time").verdict) == {"underreaction" if published > 0 else "overreaction"}
    assert found.estimate.mean()["within"] < published - 0.05


@pytest.mark.parametrize("horizon, bias", [(1, -0.1), (2, -0.2)])
def test_within_rejects_rational_forecasts_every_time(horizon, bias):
    found = slopes(Economy(firms=2000), 6, horizon)
    assert found.estimate.max()["within"] < bias and found.p_value.max()["within"] < 0.001
    assert abs(found.estimate.mean()[["time", "forward", "pooled"]]).max() < 0.025


def test_forward_sees_through_a_constant_bias_that_fools_the_headline():
    means = slopes(Economy(firms=2000, optimism=0.3), 6).estimate.mean()
    assert means["time"] > 0.1 and abs(means["forward"]) < 0.025


@pytest.mark.parametrize(
    "economy, horizon",
    [
        (Economy(), 1),
        (Economy(size_spread=1.5), 1),
        (Economy(common=0.5), 1),
        (Economy(size_spread=1.5, common=0.5, missing=0.15), 2),
    ],
)
def test_rational_forecasts_are_rejected_no_more_than_about_5_percent_of_the_time(economy, horizon):
    panels = 120
    found = pd.DataFrame(p_values(economy, horizon, seed) for seed in range(panels)).drop(columns="within")
    assert found.notna().mean().min() > 0.9
    assert (found < 0.05).sum().max() <= stats.binom.ppf(0.995, panels, 0.05)
    assert (found < 0.05).to_numpy().mean() < 0.055


def test_entity_clusters_would_over_reject():
    options = {"cg.cluster": "entity", "cg.specs": "time"}
    runs = [fbrun.run(Economy(common=0.5).panel(seed), tests="cg", options=options, **ROLES) for seed in range(40)]
    assert np.mean([one(results).p_value < 0.05 for results in runs]) > 0.2


def test_joint_tests_have_power():
    found = pd.DataFrame(p_values(Economy(firms=1000, penalty=0.3), 1, seed) for seed in range(5))
    assert (found[["cg", "mz", "orthogonality", "levels"]] < 0.05).all(axis=None)


def test_one_wild_row_leaves_an_endless_interval_and_points_to_the_cause():
    table = Economy().panel(0)
    table.loc[100, "analyst"] = 1e3
    results = fbrun.run(table, tests="cg", out="out", **ROLES)
    assert (one(results).conf_low, one(results).conf_high) == (-np.inf, np.inf)
    assert one(results).verdict == "not rejected" and "look for a wild value" in one(results).note


def test_a_finding_that_rests_on_a_few_rows_says_so():
    table = Economy(firms=7500).panel(0)
    clean = one(fbrun.run(table, tests="cg", **ROLES))
    wild = table.query("target == origin + 1").sample(30, random_state=0).index
    table.loc[wild, "analyst"] += 25
    results = fbrun.run(table, tests="cg", **ROLES)
    assert one(results).estimate < -0.5 and abs(one(results).trimmed_estimate) < 0.03
    assert one(results).rests_on_few_rows and not clean.rests_on_few_rows
    assert "rests on a few rows" in results.report.exhibits[-1].findings[0]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_further_tests_have_size_and_power(case):
    under_null = [case(Trial(PLAIN, 1, False, seed)) for seed in range(16)]
    assert None not in under_null and sum(under_null) <= stats.binom.ppf(0.995, 16, 0.05)
    assert sum(case(Trial(PLAIN, 1, True, seed)) for seed in range(8)) >= 4
