"""The example packages install and run as the tutorial says."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd

from support import ROOT

PACKAGE = ROOT / "examples" / "fbrun-example"
TUTORIAL = (ROOT / "examples" / "README.md").read_text()


def test_the_tutorial_shows_every_file_as_it_is():
    shown = dict(re.findall(r"`([\w/]+\.(?:py|toml))`:\n\n```\w+\n(.*?)```", TUTORIAL, re.DOTALL))
    files = [PACKAGE / "pyproject.toml", *PACKAGE.rglob("*.py")]
    assert shown == {path.relative_to(PACKAGE).as_posix(): path.read_text() for path in files}


def installed(package):
    """Install a package apart from the environment, and return a function that runs a command with it."""
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", "site", package], check=True)
    environment = os.environ | {"PYTHONPATH": str(Path("site").resolve()), "COLUMNS": "200"}

    def fbrun(line):
        command = [sys.executable, "-m", *shlex.split(line)]
        return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout

    return fbrun


def test_the_installed_plugins_are_listed_and_run_beside_the_built_ins():
    fbrun = installed(PACKAGE)
    listing, grid, *others = re.findall(r"^fbrun .*", TUTORIAL.partition("## A pretrained")[0], re.MULTILINE)
    assert re.findall(r"^ (\w+) .*\[fbrun-example\]", fbrun(listing), re.MULTILINE) == ["knn", "momentum", "losses"]
    fbrun(f"{grid} --set simulated.firms=100")
    cells = pd.read_csv("fbrun-out/results.csv").query("status == 'ok'").groupby(["forecaster", "test", "split"])
    assert set(cells.groups) == {
        (f, t, s) for f in ("knn", "ridge") for t in ("cg", "momentum") for s in ("losses", "rd")
    }
    for line in others:
        assert "knn" in fbrun(f"{line} --set simulated.firms=40")


def test_the_chronos_package_registers_its_forecaster():
    fbrun = installed(ROOT / "examples" / "fbrun-chronos")
    assert re.findall(r"^ (\w+) .*\[fbrun-chronos\]", fbrun("fbrun list"), re.MULTILINE) == ["chronos"]
