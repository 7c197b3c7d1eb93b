"""The command line, registry.toml and exit statuses."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from fbrun.config.catalog import Catalog
from fbrun.report.output import FILES
from support import ROOT, history, real_data

FIRMS = "--data firms.csv --entity firm --time fyend --outcome eps"


@pytest.fixture(autouse=True)
def firms(empty_folder):
    history().to_csv("firms.csv", index=False)


def manifest(folder="fbrun-out"):
    return json.loads(Path(folder, "manifest.json").read_text())


def test_the_default_grid_is_labelled_as_simulated_everywhere(cli):
    result = cli("--set simulated.firms=40 --set rf.n_estimators=5 --set gbm.n_estimators=5")
    assert result.exit_code == 0
    assert sorted(path.name for path in Path("fbrun-out").iterdir()) == sorted(
        [*FILES, "coefficients.parquet", "next.csv", "figures", "tables"]
    )
    texts = [Path("fbrun-out", name).read_text() for name in FILES if name != "forecasts.parquet"]
    for text in (result.stdout, *texts, pd.read_parquet("fbrun-out/forecasts.parquet").attrs["data"]):
        assert "SIMULATED DATA" in text
    assert manifest()["grid"]["forecasters"] == ["analysts", "ridge", "gbm", "rf"]
    assert "tests" in result.stderr and "0:00:00" in result.stderr and "0:00:00" not in result.stdout


@pytest.mark.usefixtures("no_figures")
def test_any_forecaster_runs_with_any_test_and_split(cli):
    line = "--set simulated.firms=50 --forecaster analysts,ridge --forecaster random_walk --test all --split all"
    line += " --set influence.entities=1 --set influence.rows=1 --set real_effects.draws=50 --set frontier.values=0,1"
    line += " --from 2012 --refit 4y"
    assert cli(line, "--horizon", "1,3", "--quiet").exit_code == 0
    results = pd.read_csv("fbrun-out/results.csv", keep_default_na=False)
    key = ["forecaster", "variant", "versus", "test", "split", "group", "period", "horizon", "spec", "term"]
    assert list(results.columns[:10]) == key and not results.duplicated(key).any()
    alone = results[~results.test.isin(["compare", "encompassing"])]  # the last forecaster has none after it to meet
    tests = len(Catalog.installed().entries["test"]) - 2
    assert alone.groupby(["forecaster", "test", "split", "horizon"]).ngroups == 3 * tests * 6 * 2
    assert set(results.status) == {"ok", "not_applicable"}
    assert (results.note[results.status != "ok"] != "").all()
    assert "needs an earlier forecast" in results.query("test == 'cg' and horizon == 3").note.iloc[0]


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--forecaster rigde", "no forecaster called 'rigde'. Did you mean 'ridge'?"),
        ("--test gc", "no test called 'gc'"),
        ("--split size", "no split called 'size'"),
        ("--grid big", "no grid called 'big'"),
        ("--data firm.csv", "Did you mean 'firms.csv'?"),
        ("--predictors eps,sigal", "no column 'sigal'. Did you mean 'signal'?"),
        ("--column rd=xrd", "no column 'xrd'"),
        ("--split by --set by.column=sector", "no column 'sector'"),
        ("--set levels.signals=sector", "no column 'sector'"),
        ("--entity industry", "repeated (industry, fyend) keys: (I0, 2000-06-30) at lines 2 and 122"),
        ("--outcome industry", "line 2, column 'industry': 'I0' is not a number"),
        ("--set ridge.alpah=1", "ridge has no option 'alpah'. Did you mean 'alpha'?"),
        ("--set ols.alpha=1", "ols has no option 'alpha'"),
        ("--set rigde.alpha=1", "Did you mean 'ridge'?"),
        ("--set ridge.alpha=-1", "ridge.alpha cannot be '-1': it should be greater than or equal to 0"),
        ("--set ridge.alpha=nan", "finite"),
        ("--set ridge.alpha=1 --set ridge.penalty=1", "Give only one"),
        ("--set ridge.alpha", "has no value"),
        ("--set cg.cluster=firm", "'entity'"),
        ("--set cg.specs=time,fixed", "'within'"),
        ("--forecaster average --set average.of=ridge,average", "built from itself"),
        ("--window 12x", "18m, 2q, 10y"),
        ("--horizon one", "horizons cannot be 'one'"),
        ("--horizon 0", "horizons from 1 up"),
        ("--from soon", "--from cannot be 'soon'"),
        ("--from 2050 --forecaster ridge", "Nothing could be estimated. ridge has no row left"),
        ("--min-train 9999", "Lower --min-train"),
        ("--given signal", "needs --target"),
        ("--target filed --frequency annual --forecaster ridge", "needs --predictors"),
        ("--target filed --frequency annual --derive ridge=rd --given ridge", "has a forecaster's name"),
        ("--jobs 0", "jobs cannot be 0"),
        ("--out firms.csv/x", "not a writable folder"),
        ("--registry nowhere.toml", "cannot be opened"),
        ("--forcaster ridge", "--forecaster"),
    ],
)
def test_mistakes_exit_with_status_2_and_name_the_fix(cli, flags, message):
    result = cli(f"{FIRMS} {flags}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert not Path("fbrun-out").exists()


REGISTRY = """
[datasets.firms]
file = "../firms.csv"
entity = "firm"
time = "fyend"
outcome = "eps"
predictors = ["eps", "log_assets"]
derive = { log_assets = "log(assets)" }
window = "6y"

[forecasters.light]
use = "ridge"
alpha = 0.1

[splits.crisis]
use = "period"
at = [2008-01-01]

[grids.mine]
data = "firms"
forecasters = ["light", "ridge"]
tests = "cg"
splits = ["crisis"]
from = 2004
"""


def test_the_registry_names_things_and_flags_override_it(cli):
    Path("project").mkdir()
    Path("project/registry.toml").write_text(REGISTRY)
    assert cli("--registry project/registry.toml --grid mine --window 5y --set forecaster.ridge.alpha=7").exit_code == 0
    saved = manifest()
    assert (saved["dataset"]["window"], saved["dataset"]["predictors"]) == ("5y", ["eps", "log_assets"])
    assert {name: each["options"]["alpha"] for name, each in saved["plugins"]["forecaster"].items()} == {
        "light": 0.1,
        "ridge": 7,
    }
    assert saved["grid"]["start"] == "2004"
    assert "before 2008-01-01" in set(pd.read_csv("fbrun-out/results.csv").group)
    listing = cli("list --registry project/registry.toml").stdout
    assert all(word in listing for word in ("light", "alpha=0.1", "crisis", "mine", "sklearn_rf", "tech_2013"))


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("window =", "windw =", "[datasets.firms]: Unknown setting 'windw'. Did you mean 'window'?"),
        ("[grids.mine]", "[grid.mine]", "Did you mean 'grids'?"),
        ("alpha =", "alpa =", "[forecasters.light]: light has no option 'alpa'"),
        ('use = "ridge"', 'use = "rige"', "Did you mean 'ridge'?"),
        ("forecasters.light", "forecasters.gbm", "already a forecaster"),
        ('"6y"', "6y", "not valid TOML"),
    ],
)
def test_registry_mistakes(cli, old, new, message):
    Path("registry.toml").write_text(REGISTRY.replace(old, new))
    result = cli("--grid mine")
    assert result.exit_code == 2 and message in result.stderr


def test_the_example_registry_works(cli):
    shutil.copy(ROOT / "registry.toml", ".")
    assert cli("--grid heterogeneity --set small.firms=60").exit_code == 0
    assert set(pd.read_csv("fbrun-out/results.csv").query("status == 'ok'").split) == {"rd", "age", "tech_2013"}


@pytest.mark.parametrize(
    "command, unwanted",
    [("--help", "numpy pandas scipy"), ("list", "sklearn lightgbm numba pyfixest matplotlib torch xgboost")],
)
def test_light_commands_import_nothing_heavy(command, unwanted):
    run = subprocess.run([sys.executable, "-X", "importtime", "-m", "fbrun", command], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert run.returncode == 0 and "click" in imported and not imported & set(unwanted.split())


def test_real_filings(cli):
    data = ["--data", str(real_data("sec/annual.csv"))]
    line = "--time period_end --outcome netIncome --forecaster ridge,random_walk --split full,period --horizon 1,2"
    line += " --predictors all"
    line += " --test cg,levels,mz,orthogonality,accuracy"
    result = cli(line, "--entity", "ticker", *data)
    assert result.exit_code == 0 and "divPS = 2.77e+06 for STX" in result.stdout
    mse = pd.read_csv("fbrun-out/results.csv").query("term == 'mse' and horizon == 1 and group == 'all' and headline")
    assert list(mse.sort_values("estimate").forecaster) == ["ridge", "random_walk"]
    refused = cli(line, "--entity", "cik", *data)
    assert refused.exit_code == 2 and "43 repeated (cik, period_end) keys: (906107, 2015-12-31)" in refused.stderr
