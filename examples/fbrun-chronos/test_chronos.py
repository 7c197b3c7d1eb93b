import shutil
from datetime import date
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import fbrun
import fbrun.testing
from fbrun_chronos import Chronos, forecaster

TINY = "amazon/chronos-bolt-tiny"
SETTINGS = {"entity": "firm", "time": "period", "outcome": "sales", "known_at": "filed", "tests": "accuracy", "jobs": 1}


@pytest.fixture(scope="module")
def folder():
    pytest.importorskip("chronos")
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(TINY))
    except OSError as error:
        pytest.skip(f"{TINY} cannot be downloaded: {error}")


@pytest.fixture(scope="module")
def library(folder):
    """The median that the library itself gives for a history, so many steps ahead."""
    import torch
    from chronos import BaseChronosPipeline

    pipeline = BaseChronosPipeline.from_pretrained(folder)

    def median(history, steps):
        quantiles = pipeline.predict(torch.tensor(list(history), dtype=torch.float32), prediction_length=steps)
        return quantiles[0, pipeline.quantiles.index(0.5), steps - 1].item()

    return median


@pytest.fixture
def no_model(monkeypatch):
    """Nothing is fetched, and loading a model fails the test."""
    pytest.importorskip("chronos")
    monkeypatch.setattr(forecaster, "hub_commit", lambda name, revision: "0" * 40)
    monkeypatch.setattr(forecaster, "loaded", lambda *arguments: pytest.fail("the model was loaded"))


def quarters(last="2025-12-31", count=16):
    ends = pd.date_range(end=last, periods=count, freq="QE")
    sales = 10 + np.arange(count) / 2 + np.resize([0, 3, -1, 5], count)
    return pd.DataFrame({"firm": "A", "period": ends, "filed": ends + pd.Timedelta(days=30), "sales": sales})


def run(frame, model, **settings):
    return fbrun.run(frame, forecasters={"chronos": model}, **SETTINGS | {"cache": False} | settings)


def by_origin(results):
    return results.forecasts.set_index("origin").forecast


@pytest.mark.filterwarnings("ignore:We recommend keeping prediction length")
@pytest.mark.parametrize("horizon", [1, 3, 70])  # the model's own length is 64
def test_it_equals_the_library_on_a_history_with_a_gap(library, horizon):
    frame = quarters(count=16 + horizon)
    forecasts = by_origin(run(frame.drop(index=9), Chronos(TINY, any_origin=True), horizons=horizon))
    assert forecasts[frame.filed[14]] == pytest.approx(library(frame.sales[:15].mask(frame.index[:15] == 9), horizon))


def test_periods_missing_from_the_end_lengthen_the_forecast(library):
    frame = quarters()
    frame.loc[[13, 14], "sales"] = np.nan
    forecasts = by_origin(run(frame, Chronos(TINY, context=8)))
    assert forecasts[frame.filed[14]] == pytest.approx(library(frame.sales[7:13], 3))


def test_horizon_0_is_one_step_from_the_period_before(library):
    frame = quarters()
    table = frame.assign(origin=frame.period + pd.Timedelta(days=10), ahead=0)
    roles = {"time": "origin", "target": "period", "horizon_column": "ahead"}
    forecasts = by_origin(run(table, Chronos(TINY, any_origin=True), horizons=0, **roles))
    assert forecasts[table.origin[15]] == pytest.approx(library(frame.sales[:15], 1))
    assert table.origin[0] not in forecasts  # it has no history


def test_conformance(folder):
    # A late date keeps it quick, and leaves a window with rows on both sides of it.
    fbrun.testing.check(Chronos(TINY, released=date(2016, 2, 15)))


def test_it_passes_the_audit(folder):
    frame = pd.concat([quarters(), quarters()[5:].assign(firm="B", sales=lambda rows: rows.sales**2)])
    settings = {key: value for key, value in SETTINGS.items() if key != "tests"}
    assert fbrun.audit(frame, forecasters=Chronos(TINY), refit="1y", **settings).passed


def test_origins_before_the_release_are_declined(folder):
    frame = quarters()
    frame.loc[10, "filed"] = pd.Timestamp("2024-11-25")
    assert by_origin(run(frame, Chronos(TINY))).index.min() == frame.filed[11]
    frame.loc[10, "filed"] = pd.Timestamp("2024-11-26")
    assert by_origin(run(frame, Chronos(TINY))).index.min() == frame.filed[10]
    knowingly = run(frame, Chronos(TINY, any_origin=True))
    assert by_origin(knowingly).index.min() == frame.filed[0]
    assert "may have been trained on the outcomes" in " ".join(knowingly.warnings)


def test_data_that_ends_before_the_release_is_refused(no_model):
    with pytest.raises(fbrun.InputError, match=r"amazon/chronos-2's release on 2025-10-20.*any_origin=true"):
        run(quarters(last="2025-06-30"), Chronos())


def test_integer_time_is_refused(no_model):
    with pytest.raises(fbrun.InputError, match=r"Integer time.*any_origin=true"):
        run(quarters().assign(period=range(1, 17), filed=range(1, 17)), Chronos())


def test_the_model_is_not_loaded_if_no_row_has_both_a_late_origin_and_a_history(no_model):
    frame = quarters()
    frame.loc[11:, "sales"] = np.nan
    results = fbrun.run(frame, forecasters=[Chronos(context=2), "random_walk"], cache=False, **SETTINGS)
    assert set(results.forecasts.forecaster) == {"random_walk"}


def test_an_unknown_model_or_a_folder_needs_its_date(no_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(TINY).mkdir(parents=True)
    for model in ("someone/tuned", TINY):
        with pytest.raises(fbrun.InputError, match=r"chronos\.released=YYYY-MM-DD"):
            Chronos(model)
        assert Chronos(model, released=date(2025, 1, 2)).first_origin == pd.Timestamp("2025-01-02")


def test_the_cache_notices_a_folders_new_weights(folder, tmp_path):
    from safetensors.torch import load_file, save_file

    copy = shutil.copytree(folder, tmp_path / "model")
    model = Chronos(str(copy), released=date(2025, 1, 1))
    first, again = (run(quarters(), model, cache=tmp_path / "cache") for _ in range(2))
    assert first.manifest["cache"]["fitted"] and not again.manifest["cache"]["fitted"]

    weights = load_file(folder / "model.safetensors")
    weights["output_patch_embedding.output_layer.bias"] += 1
    save_file(weights, copy / "model.safetensors", metadata={"format": "pt"})
    assert (by_origin(run(quarters(), model, cache=tmp_path / "cache")) > by_origin(first)).all()


def test_the_cache_notices_that_a_branch_has_moved(folder, tmp_path, monkeypatch):
    import huggingface_hub
    from chronos import BaseChronosPipeline

    def fitted():
        return run(quarters(), Chronos(TINY), cache=tmp_path / "cache").manifest["cache"]["fitted"]

    pipeline = BaseChronosPipeline.from_pretrained(folder)
    load = Mock(return_value=pipeline)
    download = Mock(return_value="snapshots/old/config.json")
    monkeypatch.setattr(BaseChronosPipeline, "from_pretrained", load)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert fitted() and not fitted()
    download.return_value = "snapshots/new/config.json"
    assert fitted()
    assert [call.kwargs["revision"] for call in load.call_args_list] == ["old", "new"]  # once each, for many windows


def test_a_model_that_draws_at_random_is_refused(tmp_path, monkeypatch):
    chronos = pytest.importorskip("chronos")
    sampler = Mock(forecast_type=chronos.ChronosPipeline.forecast_type)
    monkeypatch.setattr(chronos.BaseChronosPipeline, "from_pretrained", Mock(return_value=sampler))
    with pytest.raises(fbrun.InputError, match="at random"):
        run(quarters(), Chronos(str(tmp_path), any_origin=True))
