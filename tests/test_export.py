"""--export-sample: other programs must get our numbers from it."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import fbrun
from panels import ROLES, Economy
from support import HISTORY, clustered_ols, history, one

LABEL = '=x"); system("y") /* `z\' $w'


def export_firms():
    """Of unequal sizes, by group, and with regressions that are stacked, interacted, or report their intercept."""
    frame = history(holes=0.2)
    frame["eps"] *= np.exp(pd.factorize(frame.firm)[0] % 7 / 2)
    frame = frame.rename(columns={"signal": "R&D_5% <b>"}).replace({"F001": "=1+1"})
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


def export_given(table, **settings):
    table = table.assign(rival=table.analyst + np.random.default_rng(0).normal(0, 0.3, len(table)))
    roles = ROLES | {"given": ["analyst", "rival"]}
    fbrun.run(table, tests=["cg", "mz", "compare"], horizons=1, export_sample=True, out="out", **roles, **settings)
    return pd.read_csv("out/sample/index.csv")


def export_series():
    return export_given(Economy(firms=1, years=40).panel(0))


def export_survey():
    table = Economy(firms=6, years=30).panel(0)
    actual = table.groupby("target").actual.transform("first")
    return export_given(table.assign(who=table.firm, firm="GDP", actual=actual), author="who")


SAMPLES = {
    export_firms: {"weighted", "time", "within"},
    export_series: {"weighted"},
    export_survey: {"weighted", "within"},
}


@pytest.fixture
def index():
    return export_firms()


def stata_columns(rows, variable):
    """What Stata makes of `name`, `i.name` and `ibn.name#c.other`, by the column and the level that each is for."""
    if found := re.fullmatch(r"ibn\.(\w+)#c\.(\w+)", variable):
        by, name = found.groups()
        return {(name, level): rows[name] * (rows[by] == level) for level in rows[by].unique()}
    if variable.startswith("i."):
        by = variable[2:]
        return {(by, level): 1.0 * (rows[by] == level) for level in np.unique(rows[by])[1:]}
    return {(variable, 0): rows[variable]}


def stata_fits(spec):
    """Stata itself is not run: statsmodels follows each line of the script. Gives each file's coefficients and N."""
    script = Path("out/sample/rerun.do").read_text()
    for file, commands in re.findall(r'import delimited "(.*?)".*\n((?:re.*\n)+)', script):
        for variables, weight, options in re.findall(rf" y (.*?)(?: \[aweight = (\w+)\])?, (.*)// {spec}", commands):
            rows = pd.read_csv(f"out/sample/{file}")
            effects = " ".join(re.findall(r"absorb\((.*?)\)", options)).split()
            for effect in effects:
                rows = rows[rows.duplicated(effect, keep=False)]
            columns = {} if "noconstant" in options else {("constant", 0): pd.Series(1.0, rows.index)}
            for variable in [*variables.split(), *(f"i.{effect}" for effect in effects)]:
                columns |= stata_columns(rows, variable)
            fit = sm.WLS(rows.y, np.column_stack(list(columns.values())), weights=rows[weight] if weight else 1).fit()
            yield file, dict(zip(columns, fit.params, strict=True)), fit.nobs


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")  # two sets of effects overlap
@pytest.mark.parametrize("export", SAMPLES)
def test_the_stata_commands_give_the_weighted_and_time_slopes(export):
    index = export()
    assert set(index.spec) == SAMPLES[export] and {"cg", "mz", "compare"} <= set(index.test)
    sizes = pd.read_csv(f"out/sample/{index.file[0]}")["size"]
    assert sizes.max() / sizes.min() > 10 if export is export_firms else sizes.eq(1).all()
    checked = 0
    for spec in ("weighted", "time"):
        for file, coefficients, n in stata_fits(spec):
            ours = index[(index.file == file) & (index.spec == spec)]
            theirs = [coefficients[row.variable, row.group_number] for row in ours.itertuples()]
            assert theirs == pytest.approx(list(ours.estimate), rel=1e-7)
            assert n == ours.groupby("group_number").n.first().sum()
            checked += len(ours)
    assert checked == (index.spec != "within").sum()


def test_a_reported_intercept_is_the_coefficient_on_size():
    table = Economy(firms=60, size_spread=1.5).panel(0)
    results = fbrun.run(table, tests="mz", horizons=1, export_sample=True, out="out", **ROLES)
    [(_, coefficients, _)] = stata_fits("weighted")
    assert coefficients["size", 0] == pytest.approx(one(results, term="intercept").estimate)


def test_the_stata_commands_give_the_within_slopes_and_standard_errors(index):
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


@pytest.mark.parametrize("export", SAMPLES)
def test_r_gives_our_numbers(export):
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(fixest)"], capture_output=True).returncode
    ):
        pytest.skip("needs R with fixest")
    index = export()
    program = 'source("rerun.R"); write.csv(results, "r.csv")'
    subprocess.run(["Rscript", "-e", program], cwd="out/sample", check=True, capture_output=True)
    theirs = pd.read_csv("out/sample/r.csv")
    parts = theirs.term.str.extract(r"^(?:group::(\d+):)?(.*)")
    theirs = theirs.assign(group_number=parts[0].astype(float).fillna(theirs.group), variable=parts[1])
    both = index.merge(theirs, on=["file", "spec", "group_number", "variable"], suffixes=("", "_r"))
    within = both[both.spec == "within"]
    assert len(both) == len(index) and list(both.estimate_r) == pytest.approx(list(both.estimate), rel=1e-7)
    assert list(within.n_r) == list(within.n)
    assert list(both.query("group_number == 0").n_r) == list(both.query("group_number == 0").n)
    if export is export_firms:  # a survey's are Driscoll-Kraay's
        assert list(within.std_error_r) == pytest.approx(list(within.std_error), rel=1e-7)


def test_the_stata_script_installs_what_it_calls_before_it_starts(index):
    opening, rest = Path("out/sample/rerun.do").read_text().split("import delimited", 1)
    installed = re.findall(r"^capture which (\w+)\nif _rc ssc install \1$", opening, re.MULTILINE)
    assert installed == ["require", "ftools", "reghdfe"]
    assert set(re.findall(r"^\w+", rest, re.MULTILINE)) - {"import", "regress"} == {"reghdfe"}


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
