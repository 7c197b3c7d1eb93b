"""Seeded simulations: does the headline find the truth, and only the truth?"""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import designs
import fbrun
from panels import ROLES, Economy
from size import CG, FURTHER, HEADLINES, LEVEL, WITH_EFFECTS, Key, simulate
from size_further import CASES, PLAIN, Trial
from support import one

WEIGHTED = HEADLINES | FURTHER | {"levels of earnings": Key("levels", "earnings")}
UNWEIGHTED = {
    "time": WITH_EFFECTS["time"],
    "forward": Key("cg", "revision", "forward"),
    "levels, time": Key("levels", "earnings", "time"),
    "mz, pooled": Key("mz", "joint", "pooled"),
    "bias, pooled": Key("accuracy", "bias", "pooled"),
} | {f"{name}, time": key._replace(spec="time") for name, key in FURTHER.items()}


def rejections(found):
    return (found < LEVEL).sum()


def most_by_chance(samples, rate=LEVEL):
    return stats.binom.ppf(0.995, samples, rate)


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
    assert found.estimate.mean()["weighted"] == pytest.approx(published, abs=0.012)
    assert found.estimate.mean()["time"] == pytest.approx(published, abs=0.012)
    assert set(found.get_group("weighted").verdict) == {"underreaction" if published > 0 else "overreaction"}
    assert found.estimate.mean()["within"] < published - 0.05


@pytest.mark.parametrize("noise, penalty", [(0.25, 0.5), (1, 0)])
def test_weights_leave_the_slope_of_equation_10_where_it_is(noise, penalty):
    economy = Economy(firms=4000, noise=noise, penalty=penalty, size_spread=1.5)
    assert slopes(economy, 6).estimate.mean()["weighted"] == pytest.approx(economy.true_slope(), abs=0.02)


@pytest.mark.parametrize("horizon, bias", [(1, -0.1), (2, -0.2)])
def test_within_rejects_rational_forecasts_every_time(horizon, bias):
    found = slopes(Economy(firms=2000), 6, horizon)
    assert found.estimate.max()["within"] < bias and found.p_value.max()["within"] < 0.001
    assert abs(found.estimate.mean()[["weighted", "time", "forward", "pooled"]]).max() < 0.025


def test_forward_sees_through_a_constant_bias_that_fools_the_headline():
    means = slopes(Economy(firms=2000, optimism=0.3), 6).estimate.mean()
    assert means[["weighted", "time"]].min() > 0.1 and abs(means["forward"]) < 0.025


@pytest.mark.parametrize(
    "features",
    [{}, {"size_spread": 1.5}, {"common": 0.5}, {"size_spread": 1.5, "common": 0.5, "missing": 0.15, "horizon": 2}],
    ids=["equal sizes", "lognormal sizes", "unequal loadings", "both, with gaps, at horizon 2"],
)
def test_rational_forecasts_are_rejected_no_more_than_about_5_percent_of_the_time(features):
    panels = 120
    found = simulate(partial(designs.economy, **features), WEIGHTED | UNWEIGHTED, panels)
    assert found.notna().mean().min() > 0.9
    assert rejections(found).max() <= most_by_chance(panels)
    assert rejections(found[list(WEIGHTED)]).mean() / panels < 0.055
    assert rejections(found[list(UNWEIGHTED)]).mean() / panels < 0.055


@pytest.mark.parametrize("firms, periods, own, rate", [(20, 80, 0.5, 0.05), (300, 8, 1, 0.1)])
def test_forecasters_with_only_their_own_signals_fool_time_effects_but_not_the_headline(firms, periods, own, rate):
    samples = 60
    design = partial(designs.own_signals, firms=firms, periods=periods, common=1, own=own)
    found = simulate(design, CG | WITH_EFFECTS, samples)
    assert found.cg.notna().mean() > 0.9
    assert rejections(found.cg) <= most_by_chance(samples, rate)
    assert rejections(found.time) > 0.9 * samples


def test_a_short_series_fools_newey_west_but_not_the_headline():
    samples = 120
    design = partial(designs.series, periods=41, horizon=4, persistence=0.8)
    found = simulate(design, HEADLINES | {"newey_west": Key("mz", "joint", "pooled")}, samples)
    assert found.notna().mean().min() > 0.9
    assert rejections(found.cg) <= most_by_chance(samples)
    assert rejections(found[["levels", "mz", "bias"]]).max() <= most_by_chance(samples, 0.07)
    assert rejections(found.newey_west) > most_by_chance(samples, 0.07)


def test_the_headline_has_power_on_a_series():
    found = simulate(partial(designs.series, periods=160, horizon=1, persistence=0.8), CG, 10, sticky=0.5)
    assert rejections(found.cg) >= 9


def test_weights_give_power_where_a_few_large_firms_leave_time_effects_none():
    panels = 80
    found = simulate(partial(designs.economy, size_spread=1.5), CG | WITH_EFFECTS, panels, penalty=0.1)
    assert rejections(found.cg) >= stats.binom.ppf(0.005, panels, 0.55)
    assert rejections(found.time) < 0.2 * panels


def test_entity_clusters_would_over_reject():
    options = {"cg.cluster": "entity", "cg.specs": "time"}
    runs = [designs.economy(seed, common=0.5).run(tests="cg", options=options) for seed in range(40)]
    for spec in ("weighted", "time"):
        assert np.mean([one(results, spec=spec).p_value < LEVEL for results in runs]) > 0.2


def test_joint_tests_have_power():
    found = simulate(designs.economy, WEIGHTED | UNWEIGHTED, 5, firms=1000, penalty=0.3)
    assert (found[["cg", "mz", "orthogonality", "levels", "levels of earnings"]] < LEVEL).all(axis=None)
    assert (found[["time", "mz, pooled", "orthogonality, time", "levels, time"]] < LEVEL).all(axis=None)


def test_one_wild_row_leaves_no_verdict_and_points_to_the_cause():
    table = Economy().panel(0)
    table.loc[100, "analyst"] = 1e3
    results = fbrun.run(table, tests="cg", out="out", **ROLES)
    headline, unweighted = one(results), one(results, spec="time")
    assert headline.verdict == "" and np.isnan(headline.p_value)
    assert headline.note.startswith("No verdict") and f"most of it through {table.firm[100]}" in headline.note
    assert (unweighted.conf_low, unweighted.conf_high) == (-np.inf, np.inf)
    assert "look for a wild value" in unweighted.note


def test_a_finding_that_rests_on_a_few_rows_says_so():
    table = Economy(firms=7500).panel(0)
    clean = one(fbrun.run(table, tests="cg", **ROLES))
    wild = table.query("target == origin + 1").sample(30, random_state=0).index
    table.loc[wild, "analyst"] += 25
    results = fbrun.run(table, tests="cg", **ROLES)
    assert one(results).estimate < -0.5 and abs(one(results).trimmed_estimate) < 0.03
    assert one(results).rests_on_few_rows and not clean.rests_on_few_rows
    assert "resting on a few rows" in results.report.exhibits[-1].findings[0]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_further_tests_have_size_and_power(case):
    under_null = [case(Trial(PLAIN, 1, False, seed)) for seed in range(16)]
    # One refit can move every forecast at once, and a slope that one period carries has no verdict.
    assert under_null.count(None) <= (4 if case.__name__ == "refitting" else 0)
    assert under_null.count(True) <= stats.binom.ppf(0.995, 16, 0.05)
    # At least half must reject. Eight samples settle that, unless the power is near a half.
    assert any(sum(case(Trial(PLAIN, 1, True, seed)) for seed in range(count)) >= count / 2 for count in (8, 32))
