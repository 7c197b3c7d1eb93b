"""Tuning, sweeps, and scikit-learn-style estimators."""

import base64
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fbrun
from fbrun_forecasters import Ridge
from support import HISTORY, history, one
from test_forecasters import PREDICTORS, forecasts, plain_loop, scaled_ridge

FIRMS = "--data firms.csv --entity firm --time fyend --outcome eps --predictors all --jobs 1"


@pytest.fixture(autouse=True)
def firms(empty_folder):
    history().to_csv("firms.csv", index=False)


@pytest.mark.parametrize("name, ratio", [("lasso", 1), ("elastic_net", 0.5)])
def test_sparse_models_equal_scikit_learns_on_standardized_data(name, ratio):
    def model(rows):
        net = make_pipeline(StandardScaler(), linear_model.ElasticNet(0.05, l1_ratio=ratio, tol=1e-12))
        return TransformedTargetRegressor(net, transformer=StandardScaler())

    frame = history().assign(eps=lambda rows: rows.eps * 1e9)
    ours = forecasts(frame, name, {f"{name}.alpha": 0.05}, known_at="filed")
    np.testing.assert_allclose(ours, plain_loop(frame, model), rtol=1e-5)


def test_tuning_scores_on_the_latest_outcomes_and_refits_on_all():
    frame, alphas = history(firms=40), [0.1, 10, 30, 100, 1000]
    results = fbrun.run(frame, forecasters=Ridge(alpha=alphas), tests="mz", known_at="filed", **HISTORY)
    outcomes = frame.assign(fyend=frame.fyend - pd.DateOffset(years=1))[["firm", "fyend", "eps", "filed"]]
    rows = frame.merge(outcomes, on=["firm", "fyend"], suffixes=("", "_next")).sort_values(["filed_next", "firm"])
    for window in results.details.itertuples():
        past = rows[rows.filed_next <= window.cutoff]
        early, late = past[: round(0.8 * len(past))], past[round(0.8 * len(past)) :]
        low, high = early[PREDICTORS].min(), early[PREDICTORS].max()
        held_out = late[PREDICTORS].clip(2 * low - high, 2 * high - low, axis=1)
        fits = [scaled_ridge(alpha).fit(early[PREDICTORS], early.eps_next) for alpha in alphas]
        losses = [np.mean((fit.predict(held_out) - late.eps_next) ** 2) for fit in fits]
        assert (window.alpha, window.validation_mse) == pytest.approx((alphas[np.argmin(losses)], min(losses)))
    assert results.details.alpha.nunique() > 1

    last = results.details.sort_values("cutoff").iloc[-1]
    fixed = fbrun.run(frame, forecasters=Ridge(alpha=last.alpha), tests="mz", known_at="filed", **HISTORY).forecasts
    assert results.forecasts[fixed.origin >= last.cutoff].equals(fixed[fixed.origin >= last.cutoff])


def test_auto_shrinks_hard_where_there_is_only_noise():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 41)), columns=["eps", *map(str, range(40))])
    frame = pd.concat([history()[["firm", "fyend"]], noise], axis=1)
    results = fbrun.run(
        frame, forecasters={"tuned": Ridge(alpha="auto"), "fixed": "ridge"}, tests="accuracy", **HISTORY
    )
    assert results.details.alpha.median() >= 1000
    assert (
        one(results, forecaster="tuned", term="mse").estimate
        < 0.95 * one(results, forecaster="fixed", term="mse").estimate
    )


class Splitter(fbrun.Forecaster):
    def forecast(self, window):
        trial, outcomes = window.holdout(0.2)
        fitted, scored = (
            set(map(tuple, rows[["entity", "target"]].to_numpy())) for rows in (trial.train, trial.predict)
        )
        details = {"shared": len(fitted & scored), "share": len(outcomes) / window.n_train}
        return fbrun.Forecast(np.zeros(len(window.predict)), details)


def test_monthly_forecasts_of_one_outcome_stay_on_one_side_of_the_holdout():
    options = {"simulated.firms": 30, "simulated.origins": "monthly", "simulated.horizons": 1}
    details = fbrun.run(forecasters=Splitter(), tests="mz", options=options, refit="1y", window="2y", jobs=1).details
    assert details.shared.max() == 0 and details.share.between(0.17, 0.23).all()


def test_candidates_for_several_options_are_crossed_and_the_choices_saved(cli):
    line = f"{FIRMS} --forecaster gbm --test mz --set gbm.max_depth=1,3 --set gbm.n_estimators=2,30"
    assert "gbm was tuned in" in cli(line).stdout
    manifest = json.loads(Path("fbrun-out/manifest.json").read_text())
    described = manifest["plugins"]["forecaster"]["gbm"]
    assert described["tuned"] == ["max_depth", "n_estimators"] and described["options"]["max_depth"] == [1, 3]
    assert {each["details"]["n_estimators"] for each in manifest["details"]} == {30}


def test_a_sweep_equals_separate_runs_and_gives_one_table_and_one_figure(cli):
    result = cli(FIRMS, "--sweep", "ridge.alpha=0:300:4")
    swept = pd.read_csv("fbrun-out/results.csv", dtype={"variant": str}).query(
        "headline and term in ('revision', 'mse')"
    )
    assert set(swept.forecaster) == {"ridge"} and list(swept.variant) == ["0", "100", "200", "300"] * 2
    alone = fbrun.run("firms.csv", forecasters=Ridge(alpha=200), tests=["cg", "accuracy"], **HISTORY)
    expected = [one(alone, term=term).estimate for term in ("revision", "mse")]
    assert list(swept.estimate[swept.variant == "200"]) == pytest.approx(expected, rel=1e-12)
    assert set(pd.read_parquet("fbrun-out/forecasts.parquet").variant) == set(swept.variant)

    assert re.search(rf"^ *200 +{expected[0]:.3f}.* {expected[1]:.3f} ", result.stdout, re.MULTILINE)
    assert (
        "higher is more regularized" in result.stdout and "Ridge, by alpha" in Path("fbrun-out/tables.tex").read_text()
    )
    figure = base64.b64decode(
        re.search(r'base64,([^"]+)" alt="Ridge, by', Path("fbrun-out/report.html").read_text())[1]
    ).decode()
    assert "Slope on revision" in figure and "MSE" in figure


def test_the_headline_slope_rises_with_ridges_penalty_and_falls_with_the_learning_rate():
    sweep = {"ridge.penalty": [0, 0.1, 0.3, 1], "gbm.learning_rate": "0.01,0.03,0.1,0.4"}
    rows = fbrun.run(sweep=sweep, options={"simulated.firms": 300}, refit="2y").estimates.query("test == 'cg'")
    for spec, least_step in {"weighted": 0.01, "time": 0.02}.items():
        slopes = rows[rows.spec == spec]
        ridge, gbm = (slopes.estimate[slopes.forecaster == name].to_numpy() for name in ("ridge", "gbm"))
        assert (np.diff(ridge) > least_step).all() and ridge[0] < 0 < ridge[-1]
        assert (np.diff(gbm) < -0.02).all() and gbm[0] > 0 > gbm[-1]


def test_sweeps_from_the_registry_over_lists_and_beside_other_forecasters(cli):
    Path("registry.toml").write_text(
        '[grids.mixes]\nforecasters = ["average", "ols"]\ntests = ["mz"]\nsplits = ["period"]\n'
        'sweep.average.of = [["ridge", "ols"], ["ridge", "random_walk"]]'
    )
    assert "Average, by of" in cli(FIRMS, "--grid", "mixes").stdout
    results = pd.read_csv("fbrun-out/results.csv").fillna({"variant": ""})
    assert set(results.test) == {"mz", "cg", "accuracy"}
    assert list(results.variant.unique()) == ["ridge,ols", "ridge,random_walk", ""]


def test_an_estimator_object_equals_a_plain_loop_and_is_left_unfitted():
    pipeline = scaled_ridge(1)
    ours = forecasts(history(), pipeline, {"Pipeline.ridge__alpha": "7"}, known_at="filed", jobs=2)
    np.testing.assert_allclose(ours, plain_loop(history(), lambda rows: scaled_ridge(7)), rtol=1e-9)
    assert pipeline[-1].alpha == 1 and not hasattr(pipeline[-1], "coef_")


def test_an_estimators_own_seed_is_kept_and_a_missing_one_supplied():
    def run(random_state, seed):
        return forecasts(history(), ExtraTreesRegressor(3, random_state=random_state), seed=seed, jobs=1)

    assert run(None, 0).equals(run(None, 0)) and not run(None, 0).equals(run(None, 1))
    assert run(5, 0).equals(run(5, 1))


def test_semicolons_separate_candidates_for_an_estimators_list_parameter():
    options = {"RidgeCV.alphas": "1,2;300"}
    results = fbrun.run(history(), forecasters=linear_model.RidgeCV(), tests="mz", options=options, jobs=1, **HISTORY)
    assert results.manifest["plugins"]["forecaster"]["RidgeCV"]["options"]["alphas"] == [[1, 2], [300]]


class Bare:
    def fit(self, X, y):
        self.mean = y.mean()

    def predict(self, X):
        return [self.mean] * len(X)


def test_fit_and_predict_are_enough():
    np.testing.assert_allclose(forecasts(history(), Bare(), jobs=1), forecasts(history(), Ridge(alpha=1e15)))


def test_estimators_by_import_path_take_options_candidates_and_sweeps(cli):
    Path("registry.toml").write_text(
        '[forecasters.sk]\nuse = "sklearn.linear_model.Ridge"\nalpha = 30\nstandardize = true\n'
        '[forecasters.cv]\nuse = "sklearn.linear_model:RidgeCV"\nalphas = [1, 10]\nstandardize = true\n'
        '[forecasters.knn]\nuse = "sklearn.neighbors.KNeighborsRegressor"\nweights = ["uniform", "distance"]\n'
        '[forecasters.absent]\nuse = "catboost_absent.Regressor"\n'
    )
    assert "catboost_absent is not installed" in " ".join(cli("list").stdout.split())
    assert cli(FIRMS, "--forecaster", "sk,ridge,cv,knn", "--sweep", "knn.n_neighbors=3,9").exit_code == 0
    made = pd.read_parquet("fbrun-out/forecasts.parquet").groupby(["forecaster", "variant"]).forecast
    np.testing.assert_allclose(made.get_group(("sk", "")), made.get_group(("ridge", "")), rtol=1e-9)
    plugins = json.loads(Path("fbrun-out/manifest.json").read_text())["plugins"]["forecaster"]
    assert plugins["cv"]["options"]["alphas"] == [1, 10] and "tuned" not in plugins["cv"]
    assert plugins["knn n_neighbors=9"]["tuned"] == ["weights"]


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--set ridge.alpha=1,-2", "ridge.alpha cannot be '-2'"),
        ("--set ridge.standardize=auto", "has no `auto` values"),
        ("--forecaster average --set average.of=ridge;ols", "no forecaster called"),
        ("--sweep ridge.alpha=1", "2 to 200 values"),
        ("--sweep ridge.alpha=1,1", "repeats a value"),
        ("--sweep ridge.alpha=0:1:100000", "FIRST:LAST:COUNT"),
        ("--sweep ridge.alpa=1,2", "Did you mean 'alpha'?"),
        ("--sweep rigde.alpha=1,2", "Did you mean 'ridge'?"),
        ("--sweep alpha=1,2", "names no forecaster"),
        ("--sweep gbm.max_depth=1:2:3", "cannot be '1.5'"),
        ("--sweep ridge.alpha=1,2 --forecaster ols", "Add it to --forecaster"),
        ("--sweep ridge.alpha=1,2 --sweep ridge.penalty=1,2", "swept twice"),
        ("--forecaster sklearn.svm.SVX", "cannot be imported"),
        ("--forecaster collections.Counter", "is not an estimator"),
        ("--forecaster sklearn.pipeline.Pipeline", "cannot be built"),
        ("--forecaster sklearn.linear_model.LogisticRegression", "is a classifier"),
        ("--forecaster sklearn.svm.SVR --set sklearn.svm.SVR.c=1", "Did you mean 'C'?"),
        ("--forecaster sklearn.svm.SVR --set sklearn.svm.SVR.C=-1", "must be a float in the range"),
    ],
)
def test_mistakes(cli, flags, message):
    result = cli(f"{FIRMS} {flags}")
    assert result.exit_code == 2 and message in result.stderr
