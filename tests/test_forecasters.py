"""Each forecaster against an independent computation."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import fbrun
import fbrun_forecasters
from fbrun_forecasters.trees import Trees
from support import HISTORY, history, one

PREDICTORS = ["assets", "eps", "rd", "signal"]


def forecasts(frame, forecaster, options=None, **settings):
    results = fbrun.run(frame, forecasters=forecaster, tests="mz", options=options, **(HISTORY | settings))
    return results.forecasts.set_index(["entity", "origin"]).forecast.sort_index()


def plain_loop(frame, model, horizon=1, years=100, by="filed", refit="M"):
    """Walk forward as one would by hand."""
    outcomes = frame.assign(fyend=frame.fyend - pd.DateOffset(years=horizon))[["firm", "fyend", "eps", "filed"]]
    rows = frame.merge(outcomes, on=["firm", "fyend"], how="left", suffixes=("", "_next"))
    made = []
    for _, new in rows.groupby(rows.filed.dt.to_period(refit)):
        cutoff = new.filed.min()
        past = rows[(rows.filed_next <= cutoff) & (rows[by] >= cutoff - pd.DateOffset(years=years))]
        if len(past) >= 100:
            low, high = past[PREDICTORS].min(), past[PREDICTORS].max()
            bounded = new[PREDICTORS].clip(2 * low - high, 2 * high - low, axis=1)
            made.append(new.assign(forecast=model(len(past)).fit(past[PREDICTORS], past.eps_next).predict(bounded)))
    return pd.concat(made).set_index(["firm", "filed"]).forecast.sort_index()


@pytest.mark.parametrize("standardize", [True, False])
def test_ridge_with_more_predictors_than_rows(standardize):
    """The early windows have fewer rows than predictors, and the later ones more."""
    frame = history(firms=12)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(len(frame), 50))).add_prefix("x")
    frame = frame.assign(assets=frame.assets / 1e8, constant=1.5).join(noise)
    ours, theirs = (
        forecasts(frame, name, {f"{name}.alpha": 3, f"{name}.standardize": standardize}, min_train=10)
        for name in ("ridge", "sklearn_ridge")
    )
    assert len(ours) > 90
    pd.testing.assert_series_equal(ours, theirs, rtol=1e-8)


def scaled_ridge(alpha):
    return make_pipeline(StandardScaler(), Ridge(alpha))


@pytest.mark.parametrize("name", ["ridge", "sklearn_ridge"])
@pytest.mark.parametrize(
    "settings, loop",
    [
        ({}, {}),
        ({"horizons": 2, "window": "5y"}, {"horizon": 2, "years": 5}),
        ({"window": "36m", "window_by": "known_at", "refit": "1y"}, {"years": 3, "by": "filed_next", "refit": "Y"}),
    ],
)
def test_ridge_equals_a_plain_scikit_learn_loop(name, settings, loop):
    frame = history().sample(frac=0.93, random_state=0)
    frame.loc[frame.index[5], "rd"] = 1e6
    ours = forecasts(frame, name, known_at="filed", jobs=1, **settings)
    expected = plain_loop(frame, lambda rows: scaled_ridge(30), **loop)
    assert list(ours.index) == list(expected.index)
    np.testing.assert_allclose(ours, expected, rtol=1e-9)


@pytest.mark.parametrize(
    "name, options, model",
    [
        ("ridge", {"ridge.penalty": 0.3}, lambda rows: scaled_ridge(0.3 * rows)),
        ("ridge", {"ridge.standardize": False}, lambda rows: Ridge(30, solver="svd")),
        ("ols", {}, lambda rows: make_pipeline(StandardScaler(), LinearRegression())),
    ],
)
def test_linear_options(name, options, model):
    frame = history()
    np.testing.assert_allclose(forecasts(frame, name, options, known_at="filed"), plain_loop(frame, model), rtol=1e-6)


def test_ols_ignores_constant_and_repeated_columns():
    frame = history()
    padded = frame.assign(flat=0.1, again=frame.assets * 3)
    np.testing.assert_allclose(forecasts(padded, "ols"), forecasts(frame, "ols"), rtol=1e-9)


def test_variants_fitted_together_equal_each_alone():
    variants = {"light": fbrun_forecasters.Ridge(alpha=0.1), "heavy": fbrun_forecasters.Ridge(penalty=2)}
    together = fbrun.run(history(), forecasters=variants, tests="mz", **HISTORY).forecasts
    for name, variant in variants.items():
        alone = fbrun.run(history(), forecasters=variant, tests="mz", **HISTORY).forecasts
        assert list(together.forecast[together.forecaster == name]) == list(alone.forecast)


def test_random_walk_and_weighted_average():
    frame = history()
    walk, ridge = forecasts(frame, "random_walk", known_at="filed"), forecasts(frame, "ridge", known_at="filed")
    assert list(walk) == list(frame.set_index(["firm", "filed"]).eps.sort_index())
    options = {"average.of": "ridge,random_walk", "average.weights": "3,1"}
    np.testing.assert_allclose(
        forecasts(frame, "average", options, known_at="filed"), (0.75 * ridge + 0.25 * walk).dropna()
    )


def nonlinear(firms, scale=1.0):
    """Three years, of which only the last can be forecast with `firms` x 1 training rows."""
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"firm": np.tile(range(firms), 3), "fyend": np.repeat([2000, 2001, 2002], firms)})
    frame[["a", "b", "c"]] = random.standard_t(4, (len(frame), 3))
    truth = (np.abs(frame.a) + 2 * np.tanh(frame.b * 2) * (frame.c > 0)).shift(firms).fillna(0)
    return frame.assign(eps=scale * (truth + random.normal(size=len(frame))))


@pytest.mark.parametrize("firms", [500, 12_000])
def test_trees_are_as_accurate_as_scikit_learns_on_small_and_large_windows(firms):
    names = ["ridge", "gbm", "sklearn_gbm", "rf", "sklearn_rf"]
    results = fbrun.run(nonlinear(firms), forecasters=names, tests="accuracy", jobs=1, **HISTORY)
    mse = {name: one(results, forecaster=name, term="mse").estimate for name in names}
    assert max(mse["gbm"], mse["rf"]) < 0.75 * mse["ridge"]
    assert mse["gbm"] == pytest.approx(mse["sklearn_gbm"], rel=0.03 if firms < 1000 else 0.01)
    assert mse["rf"] == pytest.approx(mse["sklearn_rf"], rel=0.03 if firms < 1000 else 0.01)


@pytest.mark.parametrize("name", ["gbm", "rf"])
@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_trees_do_not_depend_on_units(name, scale):
    np.testing.assert_allclose(
        forecasts(nonlinear(300, scale), name) / scale, forecasts(nonlinear(300), name), rtol=1e-9
    )


def test_forest_samples_5_percent_but_at_least_1000_or_all():
    assert [fbrun_forecasters.Forest().draws(rows) for rows in (500, 5000, 50_000)] == [500, 1000, 2500]


@pytest.mark.parametrize("rows, draws", [(200, 200), (3000, 900), (70_000, 70_000)])
def test_a_tree_equals_scikit_learns_on_the_same_sample(rows, draws):
    random = np.random.default_rng(rows)
    X = random.permuted(np.tile(np.arange(rows, dtype=float)[:, None], 4), axis=0)
    y = 1e9 * (np.sin(6 * X[:, 0] / rows) + X[:, 1] / rows + random.standard_t(5, rows))
    new, sample = random.integers(rows, size=(500, 4)) + 0.25, random.integers(rows, size=draws)
    reference = DecisionTreeRegressor(max_depth=5, min_samples_leaf=8).fit(X, y, np.bincount(sample, minlength=rows))
    np.testing.assert_allclose(Trees(X, y, new).grow(sample, 5, 8, 4, random), reference.predict(new), rtol=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_a_split_attains_the_best_gain_among_tied_values(seed):
    random = np.random.default_rng(seed)
    X, y = random.integers(6, size=(60, 3)).astype(float), random.normal(size=60)
    sides = [X[:, j] <= cut for j in range(3) for cut in range(5)]
    losses = [y[s].var() * s.sum() + y[~s].var() * (~s).sum() for s in sides if 12 <= s.sum() <= 48]
    fitted = Trees(X, y, X).grow(np.arange(60), 1, 12, 3, random)
    assert np.sum((y - fitted) ** 2) == pytest.approx(min(losses))


def test_max_features_limits_each_splits_choice():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 4))
    trees = Trees(X, X[:, 0], X)
    fits = [np.corrcoef(trees.grow(np.arange(300), 1, 5, 1, random), X[:, 0])[0, 1] for _ in range(400)]
    assert np.mean(np.array(fits) > 0.7) == pytest.approx(0.25, abs=0.07)
