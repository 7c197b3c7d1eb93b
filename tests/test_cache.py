"""The cache never refits what it holds, and never gives a stale answer."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge as SklearnRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import fbrun
from support import HISTORY, history

SETTINGS = HISTORY | {"known_at": "filed", "jobs": 1, "options": {"gbm.n_estimators": 5, "rf.n_estimators": 5}}
MODELS = ["lasso", "gbm", "rf"]


def run(frame=None, forecasters="gbm", cache="cache", tests="mz", **settings):
    frame = history(holes=0.1) if frame is None else frame
    results = fbrun.run(frame, forecasters=forecasters, tests=tests, cache=cache, **SETTINGS | settings)
    assert not results.failures
    return results


def counts(results):
    return tuple(sum(results.manifest["cache"][key].values()) for key in ("fitted", "reused"))


def assert_same(left, right):
    for table in ("forecasts", "estimates", "details", "attrition"):
        pd.testing.assert_frame_equal(getattr(left, table), getattr(right, table), check_exact=True)
    assert left.notes == right.notes


def entries():
    return sorted(path for path in Path("cache").rglob("*") if path.is_file() and path.suffix != ".partial")


def test_a_repeat_a_new_test_a_new_split_and_another_row_order_refit_nothing():
    settings = {"forecasters": [*MODELS, "elastic_net"], "options": SETTINGS["options"] | {"elastic_net.alpha": "auto"}}
    first = run(**settings)
    fits = counts(first)[0]
    assert counts(first) == (len(entries()), 0) and fits > 80
    again = run(**settings)
    assert counts(again) == counts(run(history(holes=0.1).iloc[::-1, ::-1], **settings)) == (0, fits)
    assert_same(again, first)
    assert counts(run(tests=["levels", "accuracy"], splits="rd", **settings)) == (0, fits)


@pytest.mark.parametrize("window", ["expanding", "40m"])
def test_one_more_month_fits_only_that_month(window):
    frame = history(holes=0.1)
    newcomer = frame[frame.filed.between("2008-03-01", "2008-03-31")].head(1).assign(firm="AAA")
    frame = pd.concat([frame, newcomer])  # first in the alphabet, so it renumbers every other firm
    before = run(frame[frame.filed < "2008-03"], MODELS, window=window)
    after = run(frame[frame.filed < "2008-04"], MODELS, window=window)
    assert counts(after) == (len(MODELS), counts(before)[0])
    assert_same(after, run(frame[frame.filed < "2008-04"], MODELS, window=window, cache=False))


def test_a_sweep_fits_only_its_new_values():
    fits = counts(run(sweep={"gbm.max_depth": [1, 2]}))[0]
    wider = run(sweep={"gbm.max_depth": [3, 2, 1]})
    assert counts(wider) == (fits / 2, fits)
    assert_same(wider, run(sweep={"gbm.max_depth": [3, 2, 1]}, cache=False))


class Everything(fbrun.Forecaster):
    """Its forecasts move with all that a window shows."""

    accepts_missing = True

    def forecast(self, window):
        trial, outcomes = window.holdout(0.3)
        tables = [window.train, window.predict, trial.predict, window.X_train, window.X_predict, window.anchor.X_train]
        tables += [window.y_train, outcomes, window.predictors, [window.seed]]
        digests = np.concatenate([pd.util.hash_pandas_object(pd.DataFrame(table)) for table in tables])
        return np.random.default_rng(digests % 1000).normal(size=window.n_predict)


def revised(column, change):
    frame = history(firms=40, years=8, holes=0.1)
    row = frame.index[(frame.firm == "F007") & (frame.fyend.dt.year == 2002)]
    frame.loc[row, column] = change(frame.loc[row, column])
    return frame


@pytest.mark.parametrize(
    "change",
    [
        {"frame": revised("eps", lambda value: np.nextafter(value, 9))},
        {"frame": revised("rd", lambda value: value * 2)},
        {"frame": revised("rd", lambda value: np.nan)},
        {"frame": revised("filed", lambda value: value + pd.Timedelta(days=1))},
        {"frame": revised("rd", lambda value: value).replace("F007", "F007a")},
        {"frame": revised("rd", lambda value: value).rename(columns={"rd": "rdx"})},
        {"seed": 1},
        {"winsorize": 0.05},
        {"window": "40m"},
        {"refit": "1q"},
        {"predictors": ["eps", "rd"]},
    ],
)
def test_a_revised_input_or_setting_gets_a_fresh_answer(change):
    settings = {"frame": revised("rd", lambda value: value), "window": "4y", "min_train": 50, "predictors": "all"}
    settings["forecasters"] = [Everything(), "lasso", "gbm"]
    original, changed = run(**settings), run(**settings | change)
    assert not original.manifest["cache"]["uncached"]
    assert not original.forecasts.forecast.equals(changed.forecasts.forecast)
    assert_same(changed, run(**settings | change, cache=False))


def test_estimators_are_told_apart_by_all_their_parameters():
    def scaled(alpha, **options):
        return make_pipeline(StandardScaler(**options), SklearnRidge(alpha, solver="svd"))

    fits = counts(run(forecasters=scaled(1)))[0]
    assert counts(run(forecasters=scaled(1))) == (0, fits)
    assert counts(run(forecasters=scaled(2))) == counts(run(forecasters=scaled(1, with_mean=False))) == (fits, 0)


@dataclass(frozen=True)
class FromAFile(fbrun.Forecaster):
    file: str = "level.txt"

    def forecast(self, window):
        return window.predict.last_outcome + float(Path(self.file).read_text())


def test_a_file_that_an_option_names_is_part_of_the_key():
    means = []
    for level in ("1", "5", "1"):
        Path("level.txt").write_text(level)
        means.append((results := run(forecasters=FromAFile())).forecasts.forecast.mean())
    assert means[1] - means[0] == pytest.approx(4) and counts(results)[0] == 0


class Declines(Everything):
    cacheable = False


def test_what_has_no_lasting_code_is_never_cached():
    class Local(Everything): ...

    notebook = type("Notebook", (Everything,), {"__module__": "__main__"})
    anonymous = make_pipeline(FunctionTransformer(lambda X: X / X.std()), SklearnRidge(solver="svd"))
    results = run(forecasters={"a": Local(), "b": notebook(), "c": anonymous, "d": Declines()}, refit="5y")
    assert set(results.manifest["cache"]["uncached"]) == set("abcd") and not Path("cache").exists()


PLUGIN = """
import os, time
import numpy as np
class Model:
    def fit(self, X, y):
        time.sleep(float(os.environ.get("PAUSE", 0)))
        self.level = y.mean()
    def predict(self, X):
        from helper import SHIFT
        return self.level + SHIFT + {weight} * X[:, 1]
"""
LINE = "--data firms.parquet --entity firm --time fyend --outcome eps --known-at filed --test mz --cache cache"


def start(*flags, pause=0):
    path = os.pathsep.join([".", os.environ.get("PYTHONPATH", ".")])
    environment = os.environ | {"PYTHONPATH": path, "PAUSE": str(pause), "PYTHONDONTWRITEBYTECODE": "1"}
    line = [sys.executable, "-m", "fbrun", *LINE.split(), "--forecaster", "mine.Model", "--jobs", "1", *flags]
    line += ["--predictors", "all"]
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on "ignore"
    try:
        return subprocess.Popen(line, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    finally:
        signal.signal(signal.SIGINT, inherited)


def finish(process, out="fbrun-out"):
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
    cache = json.loads(Path(out, "manifest.json").read_text())["cache"]
    return sum(cache["fitted"].values()), pd.read_parquet(Path(out, "forecasts.parquet")).forecast


@pytest.fixture
def plugin():
    history().to_parquet("firms.parquet")
    Path("mine.py").write_text(PLUGIN.format(weight=0.5))
    Path("helper.py").write_text("SHIFT = 0")


def wait_for_entries(process, number):
    while len(entries()) < number:
        assert process.poll() is None, process.communicate()[1]
        time.sleep(0.02)


def test_an_edit_to_a_plugin_its_helper_or_a_library_refits(plugin):
    fits, original = finish(start())
    assert finish(start())[0] == 0
    Path("mine.py").write_text(PLUGIN.format(weight=0.6))
    refits, edited = finish(start())
    Path("helper.py").write_text("SHIFT = 1")
    assert refits == fits and not edited.equals(original)
    np.testing.assert_allclose(finish(start())[1], edited + 1)
    Path("numpy-99.dist-info").mkdir()
    Path("numpy-99.dist-info/METADATA").write_text("Name: numpy\nVersion: 99\n")
    assert finish(start())[0] == fits


def test_code_edited_during_a_run_is_not_cached_any_further(plugin):
    wait_for_entries(process := start(pause=0.1), 1)
    Path("helper.py").write_text("SHIFT = 1")
    assert "helper.py changed after Python started" in process.communicate()[1]
    assert process.returncode == 0 and len(entries()) < 20


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
@pytest.mark.parametrize("how, status, jobs", [("SIGINT", 130, "2"), ("SIGKILL", -9, "1")])
def test_an_interrupted_run_goes_on_from_its_finished_windows(plugin, how, status, jobs):
    wait_for_entries(process := start("--jobs", jobs, pause=0.3), 3)
    process.send_signal(getattr(signal, how))
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == status and not Path("fbrun-out").exists()
    kept, (resumed, _) = len(entries()), finish(start())
    assert resumed > 0 and finish(start("--no-cache", "--out", "whole"), "whole")[0] == kept + resumed
    for name in ("results.csv", "forecasts.parquet"):
        assert Path("fbrun-out", name).read_bytes() == Path("whole", name).read_bytes()


def test_two_runs_share_a_cache(plugin):
    both = {out: start("--out", out, pause=0.05) for out in ("a", "b")}
    results = [finish(process, out)[1] for out, process in both.items()]
    fits, third = finish(start())
    assert fits == 0 and third.equals(results[0]) and third.equals(results[1])


def test_a_damaged_entry_is_fitted_again():
    first = run()
    flipped, cut, emptied, swapped, other, *_ = entries()
    flipped.write_bytes(flipped.read_bytes()[:-3] + b"\xff\x01\xff")
    cut.write_bytes(cut.read_bytes()[:-8])
    emptied.write_bytes(b"")
    swapped.write_bytes(other.read_bytes())
    second = run()
    assert counts(second)[0] == 4 and counts(run())[0] == 0
    assert_same(second, first)


def test_a_full_disk_is_a_clear_error_and_loses_nothing(cli, monkeypatch):
    history().to_parquet("firms.parquet")
    write = Path.write_bytes

    def until_full(path, content):
        write(path, content if len(entries()) < 5 else content[:10])
        if len(entries()) >= 5:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", until_full)
        result = cli(LINE + " --forecaster gbm")
    assert result.exit_code == 2 and "No space left on device" in result.stderr and "--no-cache" in result.stderr
    assert not list(Path("cache").rglob("*.partial")) and not Path("fbrun-out").exists()
    assert "Reused 5 of" in cli(LINE + " --forecaster gbm").stderr


def test_the_cache_command_shows_it_and_clears_nothing_else(cli, monkeypatch):
    monkeypatch.setenv("FBRUN_CACHE", "cache")
    fits = counts(run(cache=True))[0]
    Path("cache/thesis.tex").write_text("mine")
    shown = cli("cache").stdout
    assert shown.startswith("Boosting ") and f"holds {fits} windows" in shown
    assert f"Deleted {fits} windows" in cli("cache --clear").stdout
    assert [path.name for path in Path("cache").iterdir()] == ["thesis.tex"] and "holds 0" in cli("cache").stdout


def test_what_is_quicker_to_fit_than_to_read_is_not_kept():
    results = run(forecasters=["ridge", "ols", "random_walk"])
    assert not entries() and not results.manifest["cache"]["uncached"]


def test_past_its_limit_it_forgets_what_has_gone_unused_for_longest(monkeypatch):
    fits = counts(run(seed=1))[0]
    size = sum(path.stat().st_size for path in entries())
    monkeypatch.setenv("FBRUN_CACHE_GB", str(2.5 * size / 1e9))
    run(seed=2)
    assert counts(run(seed=1)) == (0, fits)
    run(seed=3)
    assert sum(path.stat().st_size for path in entries()) <= 2.5 * size
    assert counts(run(seed=1)) == counts(run(seed=3)) == (0, fits) and counts(run(seed=2))[0] > 0
    monkeypatch.setenv("FBRUN_CACHE_GB", "lots")
    with pytest.raises(fbrun.InputError, match="positive number of gigabytes"):
        run()


def test_the_audit_neither_reads_nor_writes_it(monkeypatch):
    monkeypatch.setenv("FBRUN_CACHE", "cache")
    assert fbrun.audit(history(), forecasters="lasso", **HISTORY).passed and not Path("cache").exists()
