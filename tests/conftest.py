import pytest
from click.testing import CliRunner

from fbrun.cli import main
from fbrun.report import drawing


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """Away from the repository's registry.toml and fbrun-out."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def no_cache():
    """A test that compares two runs must compare two fits."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FBRUN_CACHE", "off")
        yield


@pytest.fixture(autouse=True, scope="session")
def one_job():
    """The tests themselves fill the cores. Those of parallel work ask for their jobs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")
        yield


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing them is slow, and is tested elsewhere."""
    monkeypatch.setattr(drawing, "draw", lambda chart, stamp: drawing.Picture(b"", b""))


@pytest.fixture
def cli():
    return lambda line, *more: CliRunner().invoke(main, [*line.split(), *more], catch_exceptions=False)
