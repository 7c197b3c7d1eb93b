"""Options that change a test's inference or its rows, against slow and obvious calculations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.multitest import multipletests

import fbrun
from fbrun.regression import wild
from panels import Economy
from support import HISTORY, history, one
from test_further import rows_of, run, with_rival


@pytest.mark.parametrize("spec, effects", [("time", "C(time)"), ("within", "C(time) + C(firm)")])
@pytest.mark.parametrize("by", ["entity", "time"])
def test_the_wild_bootstrap_equals_refitting_each_draw(spec, effects, by, monkeypatch):
    monkeypatch.setattr(wild, "_DRAWS", 199)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(np.indices((7, 9)).reshape(2, -1).T, columns=["firm", "time"]).sample(55, random_state=0)
    frame = frame.assign(x=random.normal(size=55), z=random.normal(size=55)).eval("y = 0.2 * x + z")
    frame["y"] += random.normal(size=55)
    found = fbrun.regress(frame, "y", ["x", "z"], entity="firm", time="time", cluster=f"wild_{by}").loc[spec, "x"]
    X = smf.ols(f"y ~ x + z + {effects}", frame).exog
    reach = np.linalg.pinv(X)[-2]

    def p_value(null):
        """By entity, the bootstrap by runs of periods must reject too. Here each period is a run."""
        return max(clustered_p(null, frame[name].to_numpy()) for name in ["time"] + ["firm"] * (by == "entity"))

    def clustered_p(null, clusters):
        weights = wild.weights(len(set(clusters)))[:, clusters]
        restricted = smf.ols(f"I(y - {null} * x) ~ z + {effects}", frame).fit()
        outcomes = restricted.fittedvalues.to_numpy() + np.vstack([np.ones(55), weights]) * restricted.resid.to_numpy()
        residuals = outcomes - outcomes @ np.linalg.pinv(X).T @ X.T
        t = np.abs(outcomes @ reach) / np.linalg.norm(residuals * reach @ np.eye(9)[clusters], axis=1)
        return np.mean(t >= t[0] - 1e-9)

    assert found.p_value == pytest.approx(p_value(0))
    for edge, outward in ((found.conf_low, -1e-6), (found.conf_high, 1e-6)):
        assert p_value(edge - outward) >= 0.05 > p_value(edge + outward)


def test_a_joint_wild_test_of_one_term_is_the_single_one_and_many_clusters_are_declined():
    options = {"orthogonality.regressors": "revision", "orthogonality.cluster": "wild_time"}
    results = run(Economy().panel(0), "orthogonality", options=options)
    assert one(results, term="joint").p_value == pytest.approx(one(results, term="revision").p_value)
    many = run(Economy(firms=600).panel(0), "cg", options={"cg.cluster": "wild_entity"})
    assert "use cluster=entity" in one(many).note and np.isnan(one(many).p_value)


def test_conventional_errors_entity_effects_and_winsorizing():
    options = {"cg.cluster": "iid", "cg.specs": "within,entity"}
    results = run(Economy(firms=40).panel(0), "cg", options=options, winsorize_sample=0.05)
    rows = rows_of(results)
    rows = rows.assign(**{name: rows[name].clip(*rows[name].quantile([0.05, 0.95])) for name in ("error", "revision")})
    for spec, effects in {"within": "C(year) + C(entity)", "entity": "C(entity)"}.items():
        fit, found = smf.ols(f"error ~ revision + {effects}", rows).fit(), one(results, spec=spec)
        assert (found.estimate, found.p_value) == pytest.approx((fit.params["revision"], fit.pvalues["revision"]))


def test_adjusted_p_values_cover_the_verdicts():
    rows = run(with_rival(Economy(penalty=0.05)), ["cg", "mz", "accuracy"], given=["analyst", "rival"]).estimates
    judged = rows[rows.verdict != ""]
    assert len(judged) == rows.p_holm.count() == 8
    for column, method in {"p_holm": "holm", "p_by": "fdr_by"}.items():
        assert list(judged[column]) == pytest.approx(list(multipletests(judged.p_value, method=method)[1]))


def test_require_gives_every_test_the_same_rows():
    results = fbrun.run(history(), forecasters="ridge", tests=["cg", "mz"], require="revision", **HISTORY)
    assert results.headlines.n.nunique() == 1
