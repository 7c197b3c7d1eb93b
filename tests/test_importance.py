"""Which predictors a model relies on, and linear models' coefficients."""

import numpy as np
import pandas as pd
import pytest

import fbrun
from support import one

ROLES = {"entity": "id", "time": "year", "outcome": "y", "predictors": ["early", "late", "noise", "kind"], "jobs": 1}


def panel(entities=400, years=20):
    """Next year's outcome follows `early` until 2000, and `late` with half the slope throughout."""
    random = np.random.default_rng(0)
    x = {name: random.normal(size=(entities, years)) for name in ("early", "late", "noise")}
    kinds = random.choice(["a", "b"], (entities, years))
    signal = 2 * x["early"] * (np.arange(years) < 10) + x["late"] + (kinds == "b")
    y = np.roll(signal, 1, axis=1) + random.normal(size=signal.shape)
    entity, year = np.indices(signal.shape).reshape(2, -1)
    columns = {name: values.ravel() for name, values in x.items()}
    return pd.DataFrame({"id": entity, "year": 1990 + year, "y": y.ravel(), "kind": kinds.ravel(), **columns})


@pytest.mark.parametrize("settings", [{}, {"per": "two"}, {"scale": "two"}])
def test_the_rise_for_a_linear_model_is_twice_the_variance_that_a_predictor_explains(settings):
    frame = panel().query("year >= 2000").assign(two=2.0)
    results = fbrun.run(frame, forecasters="ols", tests="importance", **ROLES, **settings)
    found = [one(results, term=name).estimate for name in ("late", "kind", "noise")]
    assert found == pytest.approx([2, 0.5, 0], rel=0.12, abs=0.02)


def test_reliance_is_followed_over_time_and_drawn(tmp_path):
    options = {"gbm.n_estimators": 30, "average.of": ["ols", "gbm"]}
    settings = {"forecasters": ["gbm", "ols", "average", "random_walk"], "window": "2y", "options": options}
    results = fbrun.run(panel(100), tests="importance", out=tmp_path / "out", **settings, **ROLES)
    early = results.estimates.query("forecaster == 'gbm' and term == 'early'").set_index("period").estimate
    assert early["1998"] > 2 and abs(early["2008"]) < 0.2
    assert set(results.headlines.query("forecaster == 'average'").term) == {"ols", "gbm"}
    assert "has no predictors" in results.estimates.query("forecaster == 'random_walk'").note.item()
    assert list((tmp_path / "out" / "figures").glob("importance-gbm*")) and not results.failures


def test_asking_again_changes_no_forecast_and_suits_a_tuned_model_and_the_cache(tmp_path):
    settings = {"forecasters": "ridge", "options": {"ridge.alpha": [1, 1e6]}, "cache": tmp_path, **ROLES}
    first, again = (fbrun.run(panel(60), tests="importance", **settings) for _ in range(2))
    assert first.estimates.equals(again.estimates) and first.coefficients.equals(again.coefficients)
    assert first.forecasts.equals(fbrun.run(panel(60), tests="mz", **settings | {"cache": False}).forecasts)
    assert not again.manifest["cache"]["fitted"]


@pytest.mark.parametrize("model", ["ols", "ridge", "lasso"])
def test_the_coefficients_give_the_forecasts(model, tmp_path):
    frame = panel(60)
    forecasts = fbrun.run(frame, forecasters=model, tests="mz", out=tmp_path / "out", **ROLES).forecasts
    last = pd.read_parquet(tmp_path / "out" / "coefficients.parquet").query("cutoff == cutoff.max()")
    rows = frame[frame.year == 2009].sort_values("id", key=lambda ids: ids.astype("str"))
    X = pd.get_dummies(rows, prefix_sep="=", dtype=float).assign(**{"(intercept)": 1})[last.predictor.astype("str")]
    assert forecasts.forecast.tail(60).to_numpy() == pytest.approx(X.to_numpy() @ last.coefficient.to_numpy())
