"""cluster=wild_entity, which must allow for the shocks that entities share."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fbrun
from fbrun.regression import wild
from panels import ROLES, Economy
from support import one


def panel(seed, firms=8, periods=40, common=0.0, slope=0.0):
    """x and y each have a common shock of their own, on which firms load unequally."""
    random = np.random.default_rng(seed)
    loadings = common * random.normal(1, 1, firms)
    x, noise = random.normal(size=(2, periods, firms)) + loadings * random.normal(size=(2, periods, 1))
    time, firm = np.indices(x.shape).reshape(2, -1)
    return pd.DataFrame({"firm": firm, "time": time, "x": x.ravel(), "y": (slope * x + noise).ravel()})


def by_entity(frame, cluster="wild_entity"):
    return fbrun.regress(frame, "y", "x", entity="firm", time="time", cluster=cluster, specs=()).iloc[0]


def refitted_p_value(frame, clusters, null=0.0):
    """The textbook's bootstrap: impose the null, reweight each cluster's residuals, and fit again."""
    clusters = clusters.to_numpy()
    count = clusters.max() + 1
    X = smf.ols("y ~ x + C(time)", frame).exog
    solver = np.linalg.pinv(X)
    restricted = smf.ols(f"I(y - {null} * x) ~ C(time)", frame).fit()
    weights = np.vstack([np.ones(count), wild.weights(count)])[:, clusters]
    outcomes = restricted.fittedvalues.to_numpy() + weights * restricted.resid.to_numpy()
    residuals = outcomes - outcomes @ solver.T @ X.T
    t = np.abs(outcomes @ solver[-1]) / np.linalg.norm(residuals * solver[-1] @ np.eye(count)[clusters], axis=1)
    return np.mean(t >= t[0] - 1e-9)


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr(wild, "_DRAWS", 199)


@pytest.mark.parametrize("seed, cautious", [(0, "entity"), (1, "runs of periods")])
def test_it_is_the_more_cautious_of_refitting_by_entity_and_by_runs_of_periods(seed, cautious):
    frame = panel(seed, slope=0.1)
    clusterings = {"entity": frame.firm, "runs of periods": frame.time // 2}
    found = by_entity(frame)

    def p_value(null):
        return max(refitted_p_value(frame, clusters, null) for clusters in clusterings.values())

    assert found.p_value == pytest.approx(p_value(0)) and found.inference == f"wild bootstrap by {cautious}"
    for edge, outward in ((found.conf_low, -1e-6), (found.conf_high, 1e-6)):
        assert p_value(edge - outward) >= 0.05 > p_value(edge + outward)
    if cautious != "entity":
        assert f"p = {refitted_p_value(frame, frame.firm):.2g}." in found.note
        errors = {"groups": clusterings[cautious], "use_correction": False}
        fit = smf.ols("y ~ x + C(time)", frame).fit(cov_type="cluster", cov_kwds=errors)
        assert found.std_error == pytest.approx(fit.bse["x"] * np.sqrt(20 / 19))


def test_a_common_shock_with_unequal_loadings_is_not_taken_for_a_slope():
    frames = [panel(seed, firms=20, periods=20, common=1.0) for seed in range(200)]
    assert np.mean([by_entity(frame, cluster="entity").p_value < 0.05 for frame in frames[:50]]) > 0.2
    p_values = np.array([by_entity(frame).p_value for frame in frames])
    assert np.isfinite(p_values).all() and np.mean(p_values < 0.05) <= 0.08


def test_few_entities_and_many_periods_still_find_a_slope():
    assert np.mean([by_entity(panel(seed, firms=6, periods=600, slope=0.1)).p_value < 0.05 for seed in range(10)]) > 0.7


def test_a_joint_test_allows_for_shared_shocks_as_a_single_one_does():
    options = {"orthogonality.regressors": "revision", "orthogonality.cluster": "wild_entity"}
    table = Economy(firms=30, years=12, common=1.0).panel(0)
    results = fbrun.run(table, tests="orthogonality", horizons=1, options=options, **ROLES)
    joint, single = one(results, term="joint"), one(results, term="revision")
    assert joint.inference == "wild bootstrap by runs of periods"
    assert (joint.p_value, joint.statistic) == pytest.approx((single.p_value, single.statistic**2))


def test_too_few_periods_are_refused_with_the_cause_and_the_fix():
    found = by_entity(panel(0, firms=20, periods=3))
    assert np.isfinite(found.estimate) and np.isnan(found.p_value)
    assert "shocks that entities share" in found.note and "use cluster=entity" in found.note
    assert np.isfinite(by_entity(panel(0, firms=20, periods=4)).p_value)


def test_overlapping_errors_need_longer_runs():
    def joint(years):
        table = Economy(firms=10, years=years).panel(0, horizon=2)
        results = fbrun.run(table, tests="mz", horizons=2, options={"mz.cluster": "wild_entity"}, **ROLES)
        return one(results, term="joint")

    assert "make 3 runs" in joint(years=11).note and np.isfinite(joint(years=12).p_value)


def test_a_group_is_judged_by_its_own_periods():
    frame = panel(0, periods=12)
    rows = frame.assign(entity=frame.firm, author=None, origin=frame.time, actual=frame.y)
    rows["group"] = pd.Categorical(np.where(rows.time < 3, "early", "late"))
    regression = fbrun.Regression(rows, rows.y, {"x": rows.x})
    early, late, _ = fbrun.Estimation(cluster="wild_entity", specs=()).estimate(regression, horizon=1, grouped=True)
    assert np.isnan(early.p_value) and "make 3 runs" in early.note and np.isfinite(late.p_value)
