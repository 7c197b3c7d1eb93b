"""Plugins arrive through entry points, and a broken one takes nothing else down."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fbrun
from support import HISTORY, history, one

GOOD = '''
from dataclasses import dataclass
import fbrun

@dataclass(frozen=True)
class Mean(fbrun.Forecaster):
    """The training mean."""
    shift: float = 0.0
    def forecast(self, window):
        if self.shift < 0:
            raise RuntimeError("boom")
        return fbrun.Forecast([window.y_train.mean() + self.shift] * len(window.predict), {"rows": window.n_train})

class Median(fbrun.EfficiencyTest):
    def run(self, sample):
        yield fbrun.Estimate(term="median", estimate=sample.rows.error.median(), n=len(sample.rows))

class Sign(fbrun.SampleSplit):
    def split(self, sample):
        return fbrun.Groups(sample.numbers("signal") > 0)

@fbrun.hookimpl
def register_forecasters():
    return {"mean": Mean}

@fbrun.hookimpl
def register_tests():
    return {"median": Median, "mean": Median}

@fbrun.hookimpl
def register_splits():
    return {"sign": Sign}
'''
BROKEN = {
    "missing": ("import not_installed", "ModuleNotFoundError"),
    "misspelt": ("import fbrun\n@fbrun.hookimpl\ndef register_forcasters(): pass", "register_forcasters"),
    "clashing": (GOOD.replace('{"mean": Mean}', '{"ridge": Mean}'), "already a forecaster called 'ridge'"),
    "mistyped": (GOOD.replace('{"mean": Mean}', '{"other": Sign}'), "subclass of fbrun.Forecaster"),
}
LINE = "--data firms.csv --entity firm --time fyend --outcome eps --predictors all --jobs 1"


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(name, source):
        Path(f"plugin_{name}.py").write_text(source)
        (info := Path(f"plugin_{name}-1.0.dist-info")).mkdir()
        (info / "METADATA").write_text(f"Name: plugin-{name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[fbrun]\n{name} = plugin_{name}\n")
        monkeypatch.delitem(sys.modules, f"plugin_{name}", raising=False)
        monkeypatch.syspath_prepend(tmp_path)

    history().to_csv("firms.csv", index=False)
    return install


def test_a_strangers_plugins_mix_with_the_built_ins(install, cli):
    install("good", GOOD)
    assert "The training mean. [plugin-good]" in cli("list").stdout
    results = fbrun.run(
        "firms.csv", forecasters=["mean", "ridge"], tests=["median", "cg"], splits=["sign", "rd"], jobs=1, **HISTORY
    )
    assert results.headlines.query("status == 'ok'").groupby(["forecaster", "test", "split"]).ngroups == 8
    halves = [
        one(results, forecaster="mean", test="median", split="sign", group=group).n for group in ("False", "True")
    ]
    assert sum(halves) == results.forecasts.query("forecaster == 'mean' and horizon == 1").actual.count()
    assert min(each["details"]["rows"] for each in results.manifest["details"]) >= 100
    assert "forecaster.mean.shift" in cli(LINE, "--forecaster", "mean", "--set", "mean.shift=1").stderr


@pytest.mark.parametrize("name", BROKEN)
def test_a_plugin_that_does_not_load_is_named(install, cli, name):
    install(name, BROKEN[name][0])
    for result in (cli("list"), cli(LINE, "--forecaster", "ridge")):
        assert (
            result.exit_code == 0
            and f"plugin-{name} did not load" in result.stdout
            and BROKEN[name][1] in result.stdout
        )


def test_a_crash_is_recorded_and_the_rest_finish(install, cli):
    install("good", GOOD)
    Path("registry.toml").write_text('[forecasters.bad]\nuse = "mean"\nshift = -1\n')
    result = cli(LINE, "--forecaster", "bad,mean,average", "--set", "average.of=bad,mean", "--test", "mz")
    assert result.exit_code == 1 and "bad failed: RuntimeError: boom" in result.stderr
    statuses = pd.read_csv("fbrun-out/results.csv").query("headline").groupby("forecaster").status.first()
    assert statuses.to_dict() == {"average": "failed", "bad": "failed", "mean": "ok"}


@dataclass(frozen=True)
class Faulty(fbrun.Forecaster):
    fault: str

    def forecast(self, window):
        if self.fault == "exit":
            os._exit(1)
        return {"scalar": 1.0, "short": [1.0], "infinite": np.full(len(window.predict), np.inf)}[self.fault]


@pytest.mark.parametrize(
    "fault, message", [("scalar", "shape"), ("short", "shape"), ("infinite", "infinite"), ("exit", "worker")]
)
def test_bad_forecasts_fail_their_cells(fault, message):
    results = fbrun.run(
        history(), forecasters=[Faulty(fault), "ridge"], tests="mz", jobs=1 + (fault == "exit"), **HISTORY
    )
    assert message in results.failures[0]
    assert one(results, forecaster="ridge", term="joint").status == "ok"


class Stack(fbrun.Forecaster):
    def components(self):
        return ["ridge", "random_walk"]

    def forecast(self, window):
        return window.X_predict @ np.linalg.lstsq(window.X_train, window.y_train, rcond=None)[0]


def test_a_combination_can_learn_its_weights_from_past_forecasts():
    forecasts = fbrun.run(
        history(), forecasters=[Stack(), "ridge", "random_walk"], tests="mz", jobs=1, **HISTORY
    ).forecasts
    wide = forecasts.pivot(
        index=["entity", "origin", "target", "actual"], columns="forecaster", values="forecast"
    ).reset_index()
    past, new = wide[(wide.target <= "2008-12-31") & wide.ridge.notna()], wide[wide.origin == "2009-03-31"]
    weights = np.linalg.lstsq(past[["ridge", "random_walk"]], past.actual, rcond=None)[0]
    np.testing.assert_allclose(new.Stack, new[["ridge", "random_walk"]] @ weights)


def test_every_public_name_resolves():
    assert all(getattr(fbrun, name) is not None for name in dir(fbrun))
    with pytest.raises(fbrun.InputError, match=r"Unknown setting 'horizon'\. Did you mean 'horizons'"):
        fbrun.run(history(), horizon=1, **HISTORY)
