"""The manual's examples run as they are written, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import documented
import fbrun
import generate
from fbrun.cli import main
from fbrun_studies.regularization import grids
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ELSEWHERE = (
    "wrds pull|--scheduler|SLURMCluster|cuml_rf|--device cuda"  # each has tests of its own, with its server or GPU
)


class MyForecaster(fbrun.Forecaster):
    def forecast(self, window):
        return window.predict.last_outcome


def blocks(language):
    for page in PAGES:
        for found in re.finditer(rf"^```{language}\n(.*?)^```", text := page.read_text(), re.DOTALL | re.MULTILINE):
            yield f"{page.name}:{text.count(chr(10), 0, found.start()) + 1}", found[1]


def commands_in(block):
    lines = re.split(r"\n| && ", block.replace("\\\n", " "))
    return [line for line in lines if line.split()[:1] == ["fbrun"] and not re.search(ELSEWHERE, line)]


@pytest.fixture
def prepared(monkeypatch, tmp_path_factory, no_figures):
    monkeypatch.setenv("FBRUN_CACHE", str(tmp_path_factory.getbasetemp() / "documented"))
    monkeypatch.setattr(grids, "_SETTINGS", {"rf.n_estimators": 2})  # a study's own settings override the registry's
    Path("registry.toml").write_text(documented.SMALL)

    def prepare(text):
        for name, write in documented.FILES.items():
            if re.search(rf'(?<!simulate)[ ="]{name}\b', text) and not Path(name).exists():
                write(name)

    return prepare


@pytest.mark.parametrize(
    "lines", [pytest.param(lines, id=at) for at, text in blocks("sh") if (lines := commands_in(text))]
)
def test_commands(lines, prepared):
    for line in lines:
        words = shlex.split(line, comments=True)[1:]
        prepared(" ".join(words))
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.mark.parametrize(
    "code", [pytest.param(text, id=at) for at, text in blocks("python") if not re.search(ELSEWHERE, text)]
)
def test_python(code, prepared):
    prepared(code)
    names = {"fbrun": fbrun, "frame": documented.firms(), "MyForecaster": MyForecaster}
    exec(code, names)
    for results in (value for value in names.values() if isinstance(value, fbrun.Results)):
        assert results.has_estimates and not results.failures


@pytest.mark.parametrize("text", [pytest.param(text, id=at) for at, text in blocks("toml")])
def test_registries(text, cli):
    Path("registry.toml").write_text(text)
    assert re.search(r"\.(\w+)\]", text)[1] in cli("list").stdout


@pytest.mark.parametrize("page", [*PAGES, ROOT / "examples" / "README.md"], ids=lambda page: page.name)
def test_links(page):
    assert not re.search(r"^[A-Z_]{6,}$", page.read_text(), re.MULTILINE), "a placeholder is left"
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("name", generate.FILES)
def test_generated_files_are_current(name):
    assert (ROOT / name).read_text() == generate.FILES[name](), "run `make docs`"
