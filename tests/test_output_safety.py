"""A save loses no file of the user's, whatever else is in the folder and whenever it is killed."""

import hashlib
import itertools
import json
import multiprocessing
import os
import shutil
import signal
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fbrun
from fbrun.report import output
from fbrun_events import event_study
from support import HISTORY, history

pytestmark = pytest.mark.usefixtures("no_figures")
OUT = Path("out")
LINE = "--data firms.csv --entity firm --time fyend --outcome eps --forecaster random_walk --test mz --quiet"
needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="it forks")


def run(data=None, **settings):
    data = history(firms=20) if data is None else data
    return fbrun.run(data, **{"forecasters": "random_walk", "tests": "mz"} | HISTORY | settings)


def contents(folder=OUT):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def unlisted(folder=OUT):
    """Checks that the set is whole, and gives the files that are not part of it."""
    found = contents(folder)
    for name, digest in json.loads(found.pop("manifest.json"))["outputs"].items():
        assert hashlib.sha256(found.pop(name)).hexdigest() == digest
    return found


def save(version, *more):
    """A small set whose every file depends on the version."""
    names = [*output.FILES[:-1], "figures/all.pdf", f"tables/only-{version}.tex", *more]
    output.write(OUT, {name: f"{name} {version}".encode() for name in names}, {"format_version": 1}, [])


class NeverRuns(fbrun.Forecaster):
    def forecast(self, window):
        pytest.exit("the work began")


@pytest.mark.parametrize("name", output.FILES)
def test_a_foreign_file_with_a_main_name_is_refused_before_any_work(name):
    Path(name).write_text('{"name": "mine"}')
    with pytest.raises(fbrun.InputError, match=f"would replace {name}"):
        run(out=".", forecasters=NeverRuns())
    with pytest.raises(fbrun.InputError, match=f"would replace {name}"):
        fbrun.study("theory", out=".")
    with pytest.raises(fbrun.InputError, match=f"would replace {name}"):
        run().save(".")
    assert contents(Path()) == {name: b'{"name": "mine"}'}


def test_an_edit_is_kept_each_time_and_said_even_when_quiet(cli):
    history(firms=20).to_csv("firms.csv")
    cli(LINE, "--out", "out")
    for text, kept in (("first", "tables.kept.tex"), ("second", "tables.kept-2.tex")):
        (OUT / "tables.tex").write_text(text)
        result = cli(LINE, "--out", "out")
        assert result.exit_code == 0 and f"is kept as {OUT / kept}" in result.stderr
    assert cli(LINE, "--out", "out").stderr == ""
    assert unlisted() == {"tables.kept.tex": b"first", "tables.kept-2.tex": b"second"}


def test_whatever_is_in_the_way_is_kept(capsys):
    (OUT / "icc.parquet").mkdir(parents=True)
    (OUT / "tables").mkdir()
    for name in ("figures", "icc.parquet/part", "tables/only-1.tex"):
        (OUT / name).write_text(name)
    save(1, "icc.parquet")
    assert capsys.readouterr().err.count("is kept as") == 3
    save(2)
    assert unlisted() == {
        "figures.kept": b"figures",
        "icc.kept.parquet/part": b"icc.parquet/part",
        "tables/only-1.kept.tex": b"tables/only-1.tex",
    }


@pytest.mark.parametrize("edit", [lambda text: text + "\n", lambda text: text.replace('version": 1', 'version": 1.0')])
def test_an_edited_manifest_is_kept(edit):
    save(1)
    edited = edit((OUT / "manifest.json").read_text()).encode()
    (OUT / "manifest.json").write_bytes(edited)
    save(2)
    assert unlisted() == {"manifest.kept.json": edited}


def test_a_file_does_not_become_fbruns_by_being_added_to_the_manifest():
    save(1)
    manifest = json.loads((OUT / "manifest.json").read_text())
    for name in ("mine.txt", "../outside.txt"):
        (OUT / name).write_text("mine")
        manifest["outputs"][name] = hashlib.sha256(b"mine").hexdigest()
    (OUT / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")
    save(2)
    assert unlisted()["mine.txt"] == Path("outside.txt").read_bytes() == b"mine"


def test_a_link_is_the_users_even_if_it_leads_to_an_untouched_file():
    save(1)
    (OUT / "tables.tex").rename("paper.tex")
    (OUT / "tables.tex").symlink_to("../paper.tex")
    (OUT / "events.csv").symlink_to("nowhere")
    save(2, "events.csv")
    assert (OUT / "events.kept.csv").is_symlink() and (OUT / "tables.kept.tex").is_symlink()
    assert Path("paper.tex").read_text() == "tables.tex 1" and not Path(OUT, "nowhere").exists()


@pytest.mark.parametrize("spelling", ["out/sample/firms.csv", "link.csv"])
def test_an_input_from_the_earlier_set_is_kept(spelling, tmp_path, monkeypatch):
    replace(run(), files={"sample/firms.csv": history(firms=20), "sample/other.csv": b""}).save(OUT)
    original = contents()["sample/firms.csv"]
    Path("link.csv").symlink_to("out/sample/firms.csv")
    results = run(spelling)
    monkeypatch.chdir(OUT)
    results.save(".")
    monkeypatch.chdir(tmp_path)
    run(out=OUT)
    assert unlisted() == {"sample/firms.csv": original}


def test_a_new_sample_goes_beside_the_one_that_was_read():
    replace(run(), files={"sample/firms.csv": history(firms=20)}).save(OUT)
    original = contents()["sample/firms.csv"]
    replace(run("out/sample/firms.csv"), files={"sample/firms.csv": b"new", "sample/rerun.R": b"R"}).save(OUT)
    assert unlisted() == {"sample/firms.csv": original}
    assert contents(OUT / "sample.new") == {"firms.csv": b"new", "rerun.R": b"R"}


def test_earlier_forecasts_are_not_replaced_by_the_run_that_reads_them():
    run(out=OUT)
    before = contents()
    roles = {"entity": "entity", "time": "origin", "target": "target", "outcome": "actual", "given": "forecast"}
    with pytest.raises(fbrun.InputError, match="would replace the input"):
        fbrun.run("out/forecasts.parquet", tests="mz", out=OUT, **roles)
    assert contents() == before


@dataclass(frozen=True)
class Reads(fbrun.Forecaster):
    files: tuple[str, ...] = ()

    def forecast(self, window):
        return window.predict.last_outcome


def test_the_registry_and_a_file_that_an_option_names_are_inputs():
    replace(run(), files={"registry.toml": b"", "weights.txt": b"1", "other.txt": b"2"}).save(OUT)
    run(out=OUT, registry="out/registry.toml", forecasters=Reads(("out/weights.txt",)))
    assert unlisted() == {"registry.toml": b"", "weights.txt": b"1"}


def test_an_event_study_keeps_its_own_events_csv(capsys):
    days = pd.bdate_range("2020-01-01", periods=260)
    returns = pd.DataFrame(np.random.default_rng(0).normal(0, 0.01, (260, 4)), columns=["A", "B", "C", "mkt"])
    returns.assign(date=days).to_csv("returns.csv", index=False)
    pd.DataFrame({"security": list("ABC"), "date": days[[200, 220, 240]]}).to_csv("events.csv", index=False)
    before = contents(Path())
    for _ in range(2):
        event_study("returns.csv", "events.csv", market="mkt", out=".")
        assert unlisted(Path()) == before and len(pd.read_csv("events.new.csv").columns) > 2
        assert "the new events.csv is written as events.new.csv" in capsys.readouterr().err


def in_a_process(work, *arguments):
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    process.start()
    return process


def save_until_killed(step, version):
    """Dies before the given one of the operations that open, make, move or delete anything."""
    steps = itertools.count()

    def count(event, _):
        if event in ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir") and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count)
    save(version)


@needs_fork
@pytest.mark.parametrize("earlier", ["none", "untouched", "edited"])
def test_a_rerun_recovers_from_a_kill_at_any_step(earlier):
    for step in itertools.count():
        shutil.rmtree(OUT, ignore_errors=True)
        mine = []
        if earlier != "none":
            save(1)
        if earlier == "edited":
            mine = [b"my table", (OUT / "manifest.json").read_bytes() + b" "]
            (OUT / "tables.tex").write_bytes(mine[0])
            (OUT / "manifest.json").write_bytes(mine[1])
        statuses = []
        for version in (2, 3):  # the second may be killed while it recovers
            process = in_a_process(save_until_killed, step, version)
            process.join()
            statuses.append(process.exitcode)
            if (OUT / "manifest.json").exists() and (OUT / "manifest.json").read_bytes() not in mine:
                unlisted()
        output.check_folder(OUT)
        save(4)
        assert sorted(unlisted().values()) == sorted(mine) and not list(OUT.glob(".*"))
        assert set(statuses) <= {0, -signal.SIGKILL}
        if statuses[0] == 0:
            break
    assert step > 20


def save_repeatedly(version):
    for _ in range(25):
        output.check_folder(OUT)
        save(version)


@needs_fork
def test_saves_at_the_same_time_leave_one_whole_set():
    processes = [in_a_process(save_repeatedly, version) for version in range(4)]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 4
    assert unlisted() == {} and not list(OUT.glob(".*"))
