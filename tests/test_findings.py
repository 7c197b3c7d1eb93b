"""Verdicts and sentences say what the numbers say."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import fbrun
from fbrun_tests import CoibionGorodnichenko
from panels import ROLES, Economy
from support import HISTORY, history, one

QUICK = {"trend.draws": 50}
findings = CoibionGorodnichenko().findings


@dataclass(frozen=True)
class Damped(fbrun.Forecaster):
    """Lower weights regularize more, but it does not say so."""

    weight: float = 1.0
    shift: float = 0.0

    auto = {"weight": (0.5, 1.0)}

    def forecast(self, window):
        return self.weight * 0.8**window.horizon * window.X_predict[:, 0] + self.shift


class Declared(Damped):
    regularization = fbrun.Regularization(("weight",), raising="less")


def swept(model, values, **options):
    return fbrun.run(
        Economy(firms=100).panel(0),
        forecasters={"model": model},
        tests="trend",
        predictors=["signal"],
        sweep={"model.weight": values},
        options=QUICK | options,
        **ROLES,
    )


def sentences(results):
    return " ".join(sentence for exhibit in results.report.exhibits for sentence in exhibit.findings)


@pytest.mark.parametrize("options", [{}, {"model.shift": "0,0.01"}])
def test_tuning_keeps_a_models_direction(options):
    results = swept(Declared(), "0.3,0.6,1", **options)
    assert one(results, term="rank").verdict == "rises with regularization"
    assert one(results, term="rank").variant == "1"
    tables = [panel for exhibit in results.report.exhibits for panel in exhibit.panels]
    assert any("For weight, higher is less regularized." in " ".join(table.notes) for table in tables)


@pytest.mark.parametrize("model, values", [(Damped(), "0.3,0.6,1"), (Declared(), "0.3,0.6,auto")])
def test_a_sweep_with_no_order_has_no_verdict(model, values):
    results = swept(model, values)
    found = one(results, term="rank")
    assert found.verdict == "" and "no order of regularization" in found.note and found.estimate < 0
    assert "regulariz" not in found.hypothesis and "with regularization" not in sentences(results)


@pytest.mark.parametrize(
    "option, values, note",
    [
        ("learning_rate", [0.3, 0.9, 1], "most regularized setting is the most accurate"),
        ("learning_rate", [0.01, 0.03, 0.1], "least regularized setting is the most accurate"),
        ("min_samples_leaf", [2, 5, 20], "no order of regularization"),
    ],
)
def test_a_tuned_frontier_knows_which_end_is_open(option, values, note):
    options = {"frontier.sweep": f"gbm.{option}", "frontier.values": values}
    options |= {"gbm.max_depth": "2,3", "gbm.n_estimators": 15}
    table = Economy(firms=100).panel(0)
    results = fbrun.run(table, tests="frontier", predictors=["signal"], options=options, **ROLES)
    found = one(results, forecaster="analyst", term="distance")
    assert found.verdict == "" and note in found.note


def test_a_model_that_declines_rows_can_be_tuned():
    frame = history().assign(shares=1.0)
    frame.loc[::7, "shares"] = np.nan
    tuned = fbrun.run(frame, forecasters="ep", tests="mz", options={"ep.winsorize": "0,1e-9"}, **HISTORY)
    plain = fbrun.run(frame, forecasters="ep", tests="mz", **HISTORY)
    np.testing.assert_allclose(tuned.forecasts.forecast, plain.forecasts.forecast, rtol=1e-5)


def with_biases(ours, theirs):
    table = Economy().panel(0)
    noise = np.random.default_rng(1).normal(0, 0.1, (2, len(table)))
    table = table.assign(analyst=table.actual - ours + noise[0], rival=table.actual - theirs + noise[1])
    options = {"averages.versus": "rival"}
    return fbrun.run(table, tests="averages", options=options, also_given=["rival"], **ROLES)


@pytest.mark.parametrize("our_sign", [-1, 1])
@pytest.mark.parametrize("their_sign", [-1, 1])
@pytest.mark.parametrize("ours, verdict", [(0.1, "less biased"), (0.2, "no difference"), (0.3, "more biased")])
def test_the_bias_nearer_zero_is_the_lesser(ours, verdict, our_sign, their_sign):
    results = with_biases(ours * our_sign, 0.2 * their_sign)
    size, signed = (one(results, term=term) for term in ("absolute_bias_difference", "bias_difference"))
    assert size.verdict == verdict and size.estimate == pytest.approx(ours - 0.2, abs=0.01)
    assert signed.verdict == "" and signed.estimate == pytest.approx(ours * our_sign - 0.2 * their_sign, abs=0.01)


def verdicts(**columns):
    rows = {"forecaster": "a", "versus": "", "test": "cg", "horizon": 1, "group": "all", "spec": "time"}
    rows |= {"term": "revision", "headline": True, "status": "ok", "estimate": 1.0, "hypothesis": "it is 0"}
    return pd.DataFrame(rows | {"p_value": 0.01, "p_holm": 1.0, "rests_on_few_rows": False} | columns).assign(
        note="", variant="", detectable=np.nan
    )


def test_a_null_that_stands_names_its_horizons():
    rows = verdicts(horizon=[1, 2, 3], p_value=[0.01, 0.4, 0.5], verdict=["underreaction", *["not rejected"] * 2])
    assert findings(rows)[-1].startswith("For a at horizons 2 and 3, the null that it is 0 is not rejected")


def test_findings_that_differ_only_in_their_spec_name_it():
    first, second = findings(verdicts(spec=["gls", "ct"], verdict="rises"))
    assert first.startswith("For a (gls), ") and second.startswith("For a (ct), ")


def test_a_ranking_on_different_rows_says_so():
    table = Economy(firms=40).panel(0)
    table["rival"] = table.analyst.where(table.firm > 10) + 0.1
    for common, said in ((True, False), (False, True)):
        results = fbrun.run(table, tests="accuracy", common_rows=common, **ROLES | {"given": ["analyst", "rival"]})
        assert ("not all from the same rows" in sentences(results)) == said
