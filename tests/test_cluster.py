"""--scheduler, on a real Dask cluster of local processes."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

import fbrun
from fbrun_forecasters import Ridge
from support import HISTORY, history

distributed = pytest.importorskip("distributed")
SETTINGS = HISTORY | {"known_at": "filed", "tests": "cg", "window": "5y"}


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch):
    """Its workers start in another folder, so they see neither the data nor the cache."""
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("workers"))
        local = distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with local:
        yield local


@dataclass(frozen=True)
class KillsItsWorker(fbrun.Forecaster):
    """Once, halfway through the windows."""

    marker: str

    def forecast(self, window):
        if window.cutoff.year == 2006 and not Path(self.marker).exists():
            Path(self.marker).mkdir()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.02)
        return fbrun.Forecast(Ridge().forecast(window), {"process": os.getpid()})


def test_results_equal_the_local_runs_though_a_worker_is_killed(cluster, tmp_path):
    history(holes=0.1).to_parquet("firms.parquet")
    models = {"dies": KillsItsWorker(str(tmp_path / "died")), "ridge": "ridge", "gbm": "gbm", "mean": "average"}
    settings = SETTINGS | {"forecasters": models, "options": {"gbm.n_estimators": 10, "average.of": "ridge,gbm"}}
    remote = fbrun.run("firms.parquet", scheduler=cluster.scheduler_address, cache="cache", **settings)
    assert (tmp_path / "died").exists() and not remote.failures
    assert remote.details.process.nunique() >= 2 and os.getpid() not in set(remote.details.process)
    local = fbrun.run("firms.parquet", jobs=1, **settings)
    pd.testing.assert_frame_equal(remote.forecasts, local.forecasts, check_exact=True)
    pd.testing.assert_frame_equal(remote.estimates, local.estimates, check_exact=True)
    assert set(fbrun.run("firms.parquet", cache="cache", **settings).manifest["cache"]["fitted"]) == {"ridge"}


def test_failures_on_workers_are_reported(cluster, tmp_path, monkeypatch):
    class Crashes(fbrun.Forecaster):
        def forecast(self, window):
            raise KeyError("oops")

    address = cluster.scheduler_address
    results = fbrun.run(history(), forecasters=[Crashes(), "ridge"], scheduler=address, **SETTINGS)
    assert results.failures == ["Crashes failed: KeyError: 'oops'"] and results.has_estimates

    Path("only_here.py").write_text("from sklearn.dummy import DummyRegressor\nclass Model(DummyRegressor): ...")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("fbrun.walk.cache.code._STARTED", time.time() + 1)
    with pytest.raises(fbrun.InputError, match=r"On a Dask worker, only_here .* Install the same environment"):
        fbrun.run(history(), forecasters="only_here.Model", scheduler=address, **SETTINGS)


def test_no_scheduler_is_a_clear_error(cli, monkeypatch):
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as gone:
        address = gone.scheduler_address
    monkeypatch.setattr("fbrun.walk.cluster._CONNECTING_SECONDS", 0.5)
    result = cli(f"--scheduler {address}")
    assert result.exit_code == 2 and f"No Dask scheduler answers at {address}" in result.stderr
    monkeypatch.setattr("fbrun.walk.cluster.find_spec", lambda name: None)
    assert "pip install 'fbrun[dask]'" in cli(f"--scheduler {address}").stderr


def test_a_change_in_memory_is_not_lost_on_the_way_to_the_workers(cluster, monkeypatch, capsys):
    explicit = fbrun.run(history(), forecasters=Ridge(alpha=1e6), **SETTINGS)
    monkeypatch.setattr(Ridge, "alpha_for", lambda self, rows: 1e6)
    remote = fbrun.run(history(), forecasters="ridge", scheduler=cluster.scheduler_address, **SETTINGS)
    assert "not by workers: fbrun_forecasters.linear.Ridge differs" in capsys.readouterr().err
    assert remote.forecasts.forecast.equals(explicit.forecasts.forecast)
