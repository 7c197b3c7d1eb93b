"""GPU forecasters. Tests marked `gpu` need the hardware; the others check all that can be checked without it."""

import os
import time
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

import fbrun
from fbrun.config.catalog import Catalog
from fbrun.walk import devices
from fbrun_forecasters import MLP, Boosting, CumlForest, CumlRidge, Forest, Ridge, XGBoosting
from support import HISTORY, history, one
from test_forecasters import forecasts, nonlinear


@pytest.fixture
def gpus(monkeypatch):
    return lambda *names: monkeypatch.setattr(devices, "visible_gpus", lambda: names)


@pytest.mark.parametrize(
    "flags, install, equivalent",
    [
        ("--forecaster cuml_rf", "fbrun[cuda13]", "use rf"),
        ("--forecaster ridge,cuml_ridge", "fbrun[cuda12]", "use ridge"),
        ("--forecaster xgb_gbm", "fbrun[cuda13]", "use gbm"),
        ("--forecaster mlp --device cuda", "fbrun[torch]", "--device cpu"),
    ],
)
def test_without_a_gpu_the_command_stops_before_it_reads_the_data(cli, gpus, flags, install, equivalent):
    gpus()
    result = cli(f"{flags} --test cg --data absent.csv")
    assert result.exit_code == 2 and not Path("fbrun-out").exists()
    assert all(text in result.stderr for text in ("no NVIDIA GPU", install, equivalent))


def test_without_the_extra_it_stops_too_even_for_a_component(cli, gpus, monkeypatch):
    gpus("0")
    monkeypatch.setattr(devices, "find_spec", lambda module: None)
    result = cli("--set simulated.firms=10 --forecaster average --set average.of=ridge,cuml_rf")
    assert result.exit_code == 2 and "cuml is not installed. Install it with: pip install" in result.stderr
    assert "torch is not installed" in cli("--forecaster mlp").stderr
    assert " ".join(cli("list").stdout.split()).count("Not available") == 4


def test_device_never_falls_back(cli, gpus):
    gpus("0")
    assert "runs only on a GPU. With --device cpu, use rf" in cli("--forecaster cuml_rf --device cpu").stderr
    assert (
        "none of these forecasters can use a GPU" in cli("--forecaster rf --device cuda --set simulated.firms=9").stderr
    )


def test_all_means_those_that_can_run(gpus):
    gpus()
    quick = {f"{name}.n_estimators": 2 for name in ("gbm", "rf", "sklearn_gbm", "sklearn_rf")} | {"mlp.epochs": 1}
    results = fbrun.run(history(), forecasters="all", tests="mz", options=quick, refit="5y", jobs=1, **HISTORY)
    ran = set(results.manifest["grid"]["forecasters"])
    assert ran ^ set(results.forecasts.forecaster) == {"hvz", "ep", "ri"}  # the data lacks their items
    assert ran > {"ridge", "lasso", "average"} and not ran & {"cuml_rf", "xgb_gbm"}
    assert any("leaves out" in note and "cuml_rf" in note for note in results.notes)


class WhichGpu(fbrun.Forecaster):
    device = "cuda"

    def forecast(self, window):
        time.sleep(0.02)
        where = {"gpu": os.environ.get("CUDA_VISIBLE_DEVICES"), "process": os.getpid()}
        return fbrun.Forecast(Ridge().forecast(window), where)


class Dies(WhichGpu):
    def forecast(self, window):
        os._exit(1)


def test_windows_are_shared_out_with_one_process_for_each_gpu(gpus):
    gpus("GPU-a", "GPU-b")
    assert fbrun.run(history(), forecasters=Dies(), tests="mz", **HISTORY).failures
    results = fbrun.run(history(), forecasters=[WhichGpu(), "ridge"], tests="cg", **HISTORY)
    pairs = results.details[["gpu", "process"]].drop_duplicates()
    assert sorted(pairs.gpu) == ["GPU-a", "GPU-b"] and len({*pairs.process, os.getpid()}) == 3
    made = results.forecasts.groupby("forecaster").forecast
    assert list(made.get_group("WhichGpu")) == list(made.get_group("ridge"))
    assert results.manifest["device"]["WhichGpu"] == "cuda"
    limited = fbrun.run(history(), forecasters=WhichGpu(), tests="mz", jobs=1, **HISTORY)
    assert set(limited.details.process) == {os.getpid()}


@pytest.mark.parametrize("gpu_model, twin", [(CumlForest, Forest), (CumlRidge, Ridge), (XGBoosting, Boosting)])
def test_options_match_the_cpu_twins(gpu_model, twin):
    assert {(each.name, each.default) for each in fields(twin)} <= {
        (each.name, each.default) for each in fields(gpu_model)
    }


def test_the_real_cuml_estimators_get_the_intended_parameters():
    cuml = pytest.importorskip("cuml")
    forest = CumlForest(n_estimators=30, max_depth=np.int64(4), min_samples_leaf=np.int64(9), max_features=1)
    for rows, share, bins in [(500, 1.0, 500), (5000, 0.2, 1024), (50_000, 0.05, 1024)]:
        model = forest.estimator(np.int64(rows), seed=np.int64(7))
        expected = {
            "n_estimators": 30,
            "max_depth": 4,
            "min_samples_leaf": 9,
            "max_features": 1.0,
            "max_samples": share,
        }
        expected |= {"max_batch_size": 8}
        expected |= {"n_bins": bins, "random_state": 7, "bootstrap": True, "split_criterion": "mse"}
        actual = {key: model.get_params()[key] for key in expected}
        assert isinstance(model, cuml.ensemble.RandomForestRegressor) and actual == expected
        assert list(map(type, actual.values())) == list(map(type, expected.values()))
    ridge = CumlRidge(penalty=0.5).estimator(rows=400)
    assert isinstance(ridge, cuml.Ridge) and (ridge.alpha, ridge.solver, ridge.fit_intercept) == (200, "auto", False)


@pytest.mark.parametrize("standardize", [True, False])
def test_the_code_around_cumls_ridge_with_scikit_learns_in_its_place(standardize):
    from sklearn import linear_model

    class OnCpu(CumlRidge):
        device, requires = "cpu", fbrun.Requires()

        def estimator(self, rows):
            return linear_model.Ridge(self.alpha_for(rows), fit_intercept=False, solver="svd")

    frame = history().assign(flat=0.1)
    expected = forecasts(frame, Ridge(standardize=standardize))
    np.testing.assert_allclose(forecasts(frame, OnCpu(standardize=standardize), jobs=1), expected, rtol=1e-6)


def test_xgboost_on_the_cpu_grows_the_trees_of_gbm():
    pytest.importorskip("xgboost")
    frame = nonlinear(3000, scale=1e9)
    ours, twin = (
        forecasts(frame, XGBoosting(device="cpu", n_estimators=20)),
        forecasts(frame, Boosting(n_estimators=20)),
    )
    assert np.median(np.abs(ours - twin)) < 1e-4 * twin.std() and ours.corr(twin) > 0.999


@pytest.mark.filterwarnings("ignore:.*(GPU|CUDA)")
def test_libraries_that_cannot_reach_the_gpu_are_refused(gpus):
    pytest.importorskip("xgboost")
    pytest.importorskip("torch")
    if devices.visible_gpus():
        pytest.skip("there is a GPU")
    gpus("0")
    with pytest.raises(fbrun.InputError, match="cannot use the GPU"):
        forecasts(history(), MLP(device="cuda"))
    with pytest.raises(fbrun.InputError, match=r"built without CUDA|could not use the GPU"):
        forecasts(history(), XGBoosting())
    with pytest.raises(fbrun.InputError, match="moved to the cpu"):
        XGBoosting()._boost(np.eye(20), np.eye(20), 0, np.arange(20.0))


@pytest.mark.parametrize(
    "result, status, stand_in",
    [
        ("agrees", 0, lambda self, window: Ridge().forecast(window)),
        ("differs", 1, lambda self, window: Ridge(alpha=31).forecast(window)),
        ("differs", 1, lambda self, window: np.append(Ridge().forecast(window)[:-1], np.nan)),
        ("failed", 1, lambda self, window: 1 / 0),
    ],
)
def test_the_check_compares_each_gpu_model_with_its_twin(cli, gpus, monkeypatch, result, status, stand_in):
    gpus("0")
    monkeypatch.setattr(devices, "find_spec", lambda module: None)
    monkeypatch.setattr(CumlRidge, "requires", replace(CumlRidge.requires, modules=()))
    monkeypatch.setattr(CumlRidge, "forecast", stand_in)
    shown = cli("check --device cuda")
    lines = [line.split() for line in shown.stdout.splitlines()]
    assert shown.exit_code == status and ["cuml_ridge", "ridge", result] in [line[:3] for line in lines]
    for name, twin in {"cuml_rf": "rf", "xgb_gbm": "gbm", "mlp": "mlp"}.items():
        assert [name, twin, "not", "installed"] in lines


def test_the_check_never_passes_on_nothing(cli, gpus, monkeypatch):
    gpus()
    assert "No NVIDIA GPU" in cli("check --device cuda").stderr
    gpus("0")
    monkeypatch.setattr(devices, "find_spec", lambda module: None)
    assert cli("check --device cuda").exit_code == 1
    assert "sample of its own" in cli("check --device cuda --data mine.csv").stderr


@pytest.mark.gpu
@pytest.mark.parametrize(
    "name, twin, mse_tolerance, slope_tolerance",
    [
        ("cuml_ridge", "ridge", 1e-6, 1e-6),
        ("cuml_rf", "rf", 0.02, 0.03),
        ("xgb_gbm", "gbm", 0.01, 0.02),
        ("mlp", "mlp", 0.02, 0.03),
    ],
)
def test_each_gpu_model_agrees_with_its_cpu_twin(name, twin, mse_tolerance, slope_tolerance):
    if reason := devices.obstacle(Catalog.installed().entries["forecaster"][name].plugin.requires, "cuda"):
        pytest.skip(reason)
    on_gpu, on_cpu = (
        fbrun.run(forecasters=each, device=device, tests=["cg", "accuracy"], refit="1y")
        for each, device in ((name, "cuda"), (twin, "cpu"))
    )
    assert on_gpu.manifest["device"][name] == "cuda"
    assert one(on_gpu, term="mse").estimate == pytest.approx(one(on_cpu, term="mse").estimate, rel=mse_tolerance)
    assert one(on_gpu, test="cg").estimate == pytest.approx(one(on_cpu, test="cg").estimate, abs=slope_tolerance)
