"""--export-sample: other programs must get our numbers from it."""

import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import fbrun
from support import HISTORY, clustered_ols, history

LABEL = '=x"); system("y") /* `z\' $w'


@pytest.fixture
def index():
    frame = history(holes=0.2).rename(columns={"signal": "R&D_5% <b>"}).replace({"F001": "=1+1"})
    fbrun.run(
        frame,
        forecasters={LABEL: "ridge", "walk": "random_walk"},
        tests=["cg", "levels", "mz", "compare", "accuracy"],
        splits=["full", "rd"],
        options={"levels.signals": "R&D_5% <b>"},
        export_sample=True,
        out="out",
        **HISTORY,
    )
    return pd.read_csv("out/sample/index.csv")


def test_the_stata_commands_say_what_gives_our_numbers(index):
    """Stata itself is not run: a regression on dummies follows each line."""
    script, checked = Path("out/sample/rerun.do").read_text(), 0
    for file, commands in re.findall(r'import delimited "(.*?)".*\n((?:re.*\n)+)', script):
        rows = pd.read_csv(f"out/sample/{file}")
        for terms, group, effects in re.findall(
            r"reghdfe y (.*?)(?: if group == (\d))?, absorb\((.*?)\).*within", commands
        ):
            chosen = rows.query(f"group == {group}") if group else rows
            fit = clustered_ols(chosen, terms.split(), effects.split(), "unit")
            for ours in index.query(
                f"file == @file and spec == 'within' and group_number == {group or 0}"
            ).itertuples():
                theirs = tuple(fit.loc[ours.variable, ["estimate", "std_error", "n"]])
                assert theirs == pytest.approx((ours.estimate, ours.std_error, ours.n), rel=1e-4)
                checked += 1
    assert checked == (index.spec == "within").sum() > 30


def test_r_gives_our_numbers(index):
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(fixest)"], capture_output=True).returncode
    ):
        pytest.skip("needs R with fixest")
    program = 'source("rerun.R"); write.csv(results, "r.csv")'
    subprocess.run(["Rscript", "-e", program], cwd="out/sample", check=True, capture_output=True)
    theirs = pd.read_csv("out/sample/r.csv")
    parts = theirs.term.str.extract(r"^(?:group::(\d+):)?(.*)")
    theirs = theirs.assign(group_number=parts[0].astype(float).fillna(theirs.group), variable=parts[1])
    both = index.merge(theirs, on=["file", "spec", "group_number", "variable"], suffixes=("", "_r"))
    within = both[both.spec == "within"]
    assert len(both) == len(index) and list(both.estimate_r) == pytest.approx(list(both.estimate), rel=1e-7)
    assert list(within.std_error_r) == pytest.approx(list(within.std_error), rel=1e-7) and within.n_r.equals(within.n)


def test_no_label_reaches_a_script_or_runs_in_a_spreadsheet(index):
    for script in ("rerun.R", "rerun.do"):
        assert not re.search(r"system\(|/\*|`|\$w|<b>", Path("out/sample", script).read_text())
    assert f"'{LABEL}" in set(index.forecaster) and "'=1+1" in set(pd.read_csv(f"out/sample/{index.file[0]}").entity)


def test_a_later_run_removes_the_sample_but_never_an_edited_script(index):
    def rerun(**settings):
        fbrun.run(history(), forecasters="random_walk", tests="mz", out="out", **HISTORY, **settings)

    Path("out/sample/rerun.do").write_text("mine")
    rerun(export_sample=True)
    rerun()
    assert {path.name: path.read_text() for path in Path("out/sample").iterdir()} == {"rerun.kept.do": "mine"}
    assert not Path("out/figures").exists()
