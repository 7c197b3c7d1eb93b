"""Work that is too large is refused before anything is fitted."""

import gzip
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import fbrun
from fbrun.base import limits
from support import HISTORY, ROLES, history


class Unreached(fbrun.Forecaster):
    def forecast(self, window):
        raise fbrun.InputError("a window was fitted")


def with_memory(monkeypatch, size):
    machine = SimpleNamespace(virtual_memory=lambda: SimpleNamespace(total=size))
    monkeypatch.setattr(limits, "psutil", machine)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"sweep": {"ridge.alpha": range(200)}, "horizons": range(1, 201)}, "160,000 cells, and the limit is 100,000"),
        ({"sweep": {"ridge.alpha": range(201)}}, "2 to 200 values"),
        ({"forecasters": "rf", "options": {"rf.n_estimators": 10**9}}, "less than or equal to 100000"),
        ({"derive": {"long": "+".join(["eps"] * 5000)}}, "too long"),
        ({"derive": {"huge": "9" * 400}}, "too long"),
    ],
)
def test_requests(settings, message):
    with pytest.raises(fbrun.InputError, match=message):
        fbrun.run(history(), tests=["cg", "mz", "levels", "accuracy"], **settings, **HISTORY)


def test_predictors(monkeypatch):
    monkeypatch.setattr("fbrun.walk.preparing.MOST_PREDICTORS", 3)
    with pytest.raises(fbrun.InputError, match="has 4 predictors, and the limit is 3"):
        fbrun.run(history(), forecasters=Unreached(), **HISTORY)


@pytest.mark.parametrize(
    "forecasters, memory, message", [(1, 40_000, "600 rows of 4 predictors would take"), (12, 60_000, "The forecasts")]
)
def test_memory(monkeypatch, forecasters, memory, message):
    with_memory(monkeypatch, memory)
    with pytest.raises(fbrun.InputError, match=message):
        fbrun.run(history(), forecasters={str(name): Unreached() for name in range(forecasters)}, **HISTORY)


@pytest.mark.parametrize("name, opened", [("big.csv", open), ("big.csv.gz", gzip.open)])
def test_files_that_are_held_whole(monkeypatch, name, opened):
    with opened(name, "wt") as file:
        file.write("firm,fyend,eps\n" + "A,2000,1\n" * 1_000_000)
    with_memory(monkeypatch, 10_000_000)
    assert (Path(name).stat().st_size < 100_000) == name.endswith("gz")
    with pytest.raises(fbrun.InputError, match="save it as Parquet"):
        fbrun.run(name, **HISTORY)


def test_parquet_is_not_held_whole(monkeypatch):
    frame = history()
    frame.join(pd.DataFrame(np.random.default_rng(0).random((600, 50))).add_prefix("x")).to_parquet("big.parquet")
    with_memory(monkeypatch, Path("big.parquet").stat().st_size)
    assert fbrun.run("big.parquet", forecasters="ridge", predictors="eps", **ROLES).has_estimates
