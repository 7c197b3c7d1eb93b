"""Changes that no source file shows: to code in memory, and to the files that options name."""

import importlib
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import fbrun
from support import HISTORY, history

SETTINGS = HISTORY | {"tests": "accuracy", "refit": "2y", "min_train": 20, "predictors": ["eps", "signal"], "jobs": 1}
PLUGIN = """
import functools, os
import numpy as np
import fbrun

SHIFT, TABLE, ARRAY, CALLS = 0, {"shift": [0], "names": {"a", "b", "c"}}, np.zeros(2), []

def extra(shift=0):
    return shift

def huge(*_):
    return 1e6

@functools.cache
def remembered():
    return SHIFT

class Base(fbrun.Forecaster):
    shift = 0
    def more(self):
        return 0

class Model(Base):
    def forecast(self, window):
        import my_helper
        CALLS.append(1)
        level = SHIFT + remembered() + TABLE["shift"][0] + ARRAY[1] + extra() + self.shift + self.more()
        return fbrun.Forecast(np.full(window.n_predict, 1.0 + level + my_helper.SHIFT), {"process": os.getpid()})
"""
CHANGES = {
    "constant": "my_plugin.SHIFT = 0.5",
    "class attribute": "my_plugin.Base.shift = 1",
    "dict": "my_plugin.TABLE['shift'][0] = 1",
    "array": "my_plugin.ARRAY[1] = 1",
    "function": "my_plugin.extra = lambda: 1",
    "default": "my_plugin.extra.__defaults__ = (1,)",
    "bytecode": "my_plugin.extra.__code__ = (lambda shift: 1).__code__",
    "method": "my_plugin.Model.more = lambda self: 1",
    "helper": "import my_helper; my_helper.SHIFT = 1",
    "memo": "my_plugin.SHIFT = 1; my_plugin.remembered(); my_plugin.SHIFT = 0",
}


def run(model, **settings):
    results = fbrun.run(history(firms=20), forecasters=model, **{"cache": "cache"} | SETTINGS | settings)
    assert not results.failures
    return results


def level(results):
    (only,) = results.forecasts.forecast.unique()
    return only


def fitted(results):
    return sum(results.manifest["cache"]["fitted"].values())


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Imports the plugin anew, as if its files were older than this process."""
    Path("my_plugin.py").write_text(PLUGIN)
    Path("my_helper.py").write_text("SHIFT = 0")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("fbrun.walk.cache.code._STARTED", time.time() + 1)

    def forget():
        for name in ("my_plugin", "my_helper"):
            sys.modules.pop(name, None)

    def imported():
        forget()
        return importlib.import_module("my_plugin")

    yield imported
    forget()


@pytest.mark.parametrize("change", CHANGES)
def test_changed_and_unchanged_code_never_get_each_others_forecasts(fresh, change):
    def changed():
        exec(CHANGES[change], {"my_plugin": (plugin := fresh())})
        return plugin.Model()

    assert level(run(changed())) == 2
    model = fresh().Model()
    assert level(run(model)) == 1 and not fitted(run(model)) and not fitted(run(fresh().Model()))
    assert level(run(changed())) == 2


def test_a_change_after_a_run_and_its_undoing_are_both_seen(fresh):
    plugin = fresh()
    plugin.SHIFT = 1
    assert level(run(plugin.Model())) == 3
    plugin.SHIFT = 0
    assert level(run(plugin.Model())) == 2  # its memo still holds 1
    assert level(run(fresh().Model())) == 1


SCRIPT = """
import json, sys
import fbrun, my_plugin
import fbrun_forecasters.linear as linear
if sys.argv[1] == "changed":
    my_plugin.SHIFT = 1
    linear.SklearnRidge.alpha_for = my_plugin.huge
models = {"mine": my_plugin.Model(), "ridge": "sklearn_ridge", "gbm": "gbm", "rf": "rf"}
for _ in range(2):
    results = fbrun.run("firms.parquet", forecasters=models, cache="cache", **json.loads(sys.argv[2]))
    print(json.dumps(sorted(results.manifest["cache"]["fitted"])))
print(results.forecasts.groupby("forecaster").forecast.var().ridge, results.forecasts.forecast.iloc[0], sep="\\n")
"""


def test_an_experiment_does_not_reach_a_new_process_and_all_else_is_reused(fresh):
    history(firms=20).to_parquet("firms.parquet")
    settings = json.dumps(SETTINGS | {"options": {"gbm.n_estimators": 2, "rf.n_estimators": 2}})

    def session(state):
        printed = subprocess.check_output([sys.executable, "-c", SCRIPT, state, settings], text=True)
        return [json.loads(line) for line in printed.splitlines()]

    first, again, shrunk, mine = session("changed")
    assert (first, again, mine) == (["gbm", "mine", "rf", "ridge"], [], 3)
    first, again, variance, mine = session("unchanged")
    assert (first, again, mine) == (["mine", "ridge"], [], 1) and variance > 100 * shrunk


def constant_prediction(self, X):
    return np.ones(len(X))


def test_a_method_patched_into_a_library_is_a_change(monkeypatch):
    original = run(LinearRegression())
    with monkeypatch.context() as patch:
        patch.setattr(LinearRegression, "predict", constant_prediction)
        assert level(run(LinearRegression())) == 1
    again = run(LinearRegression())
    assert not fitted(again) and again.forecasts.equals(original.forecasts)


class Meddles(fbrun.Forecaster):
    def forecast(self, window):
        import my_plugin

        my_plugin.Base.shift = 1
        return np.zeros(window.n_predict)


def test_code_that_another_forecaster_alters_is_not_cached(fresh):
    results = run({"first": Meddles(), "mine": fresh().Model()})
    assert "changed in memory during the run" in results.manifest["cache"]["uncached"]["mine"]
    assert level(run(fresh().Model())) == 1


def test_workers_fit_only_the_code_that_this_process_holds(fresh, capsys):
    def outcome(model):
        results = run(model, jobs=2, cache=False)
        return level(results), os.getpid() in set(results.details.process)

    plugin = fresh()
    assert outcome(plugin.Model()) == (1, False)
    Path("my_helper.py").write_text("SHIFT = 10")  # the workers hold the old one, and this process none
    assert outcome(plugin.Model()) == (11, False) and not capsys.readouterr().err

    class InANotebook(plugin.Model): ...

    plugin.Base.shift = 1
    assert outcome(InANotebook()) == (12, True)
    assert "not by workers: my_plugin.Base differs there" in capsys.readouterr().err


@dataclass(frozen=True)
class Counts(fbrun.Forecaster):
    """Forecasts the sum of the numbers in `folder`, whatever its option calls that."""

    option: Any = None

    def forecast(self, window):
        return np.full(window.n_predict, sum(float(path.read_text()) for path in Path("folder").rglob("*.txt")))


@pytest.mark.parametrize(
    "option",
    [
        "~/deep/w.txt",
        Path("~/deep/w.txt"),
        "$WEIGHTS/deep/w.txt",
        b"folder/deep/w.txt",
        "folder",
        Path("folder"),
        {"inside": [("~",)]},
        {"folder/deep/w.txt": 0.5},
        "folder/*/*.txt",
        "folder/**/w.txt",
        "folder/deep/{name}.txt",
        "other.txt, folder/deep/w.txt",
    ],
    ids=str,
)
def test_a_named_file_is_part_of_the_key_however_it_is_spelled(option, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE", "WEIGHTS"):
        monkeypatch.setenv(variable, str(tmp_path / "folder"))
    Path("folder/deep").mkdir(parents=True)
    assert level(run(Counts(option))) == 0
    for value in (1, 2):
        Path("folder/deep/w.txt").write_text(str(value))
        assert level(run(Counts(option))) == value
    assert not fitted(run(Counts(option)))


LOADS_ONCE = """
import functools, pathlib
@functools.cache
def load(name):
    return float(pathlib.Path(name).read_text())
"""


@dataclass(frozen=True)
class Loads(fbrun.Forecaster):
    file: str = "w.txt"

    def forecast(self, window):
        from my_helper import load

        return np.full(window.n_predict, load(self.file))


def test_workers_do_not_remember_an_older_file(fresh):
    Path("my_helper.py").write_text(LOADS_ONCE)
    for value in (1, 2):
        Path("w.txt").write_text(str(value))
        assert level(run(Loads(), jobs=2)) == value


class Rewrites(Counts):
    def forecast(self, window):
        Path("w.txt").write_text(str(window.cutoff))
        return np.zeros(window.n_predict)


class Chooses(Counts):
    def forecast(self, window):
        return importlib.import_module(self.option).zeros(window.n_predict)


def test_what_cannot_be_known_is_not_cached():
    Path("many").mkdir()
    for number in range(1001):
        Path("many", str(number)).touch()
    models = {"url": Counts("s3://bucket/w.txt"), "many": Counts("many"), "absent": Counts(Path("absent"))}
    models |= {"rewrites": Rewrites("w.txt"), "chooses": Chooses("numpy")}
    assert run(models).manifest["cache"]["uncached"].keys() == models.keys() and not Path("cache").exists()
