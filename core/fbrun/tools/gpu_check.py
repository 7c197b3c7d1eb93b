"""`fbrun check --device cuda`: fit each GPU forecaster on a small sample, and compare it with its CPU twin."""

from collections.abc import Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import NamedTuple

import numpy as np
import pandas as pd
from rich.console import RenderableType

from fbrun.base.errors import InputError, NotApplicable
from fbrun.config.catalog import Catalog
from fbrun.contracts.exhibits import TextTable
from fbrun.contracts.forecaster import Forecaster
from fbrun.contracts.options import defaults
from fbrun.report import terminal
from fbrun.runner.job import prepare
from fbrun.runner.progress import progress_bars
from fbrun.walk import devices
from fbrun.walk.engine import ForecasterFailed

_FIRMS, _YEARS = 2000, 3
_ROLES = {"entity": "firm", "time": "year", "outcome": "y", "predictors": ("a", "b", "c", "dollars"), "lag": "3m"}
_AGREES, _NOT_INSTALLED = "agrees", "not installed"


class _Trial(NamedTuple):
    forecaster: str
    twin: str
    result: str
    gap: str = ""
    allowed: str = ""
    seconds: str = ""
    note: str = ""


@dataclass(frozen=True)
class GpuCheck:
    trials: list[_Trial]

    @property
    def passed(self) -> bool:
        results = {trial.result for trial in self.trials}
        return results - {_NOT_INSTALLED} == {_AGREES}

    def parts(self) -> Iterator[RenderableType]:
        cells = pd.DataFrame(self.trials, columns=_Trial._fields).drop(columns="note").rename(columns=str.capitalize)
        notes = ["Gap: the root mean square of the two forecasts' difference, as a share of the twin's error."]
        notes += [f"{trial.forecaster}: {trial.note}" for trial in self.trials if trial.note]
        numeric = frozenset(["Gap", "Allowed", "Seconds"])
        yield from terminal.table_parts(TextTable("GPU forecasters against their CPU twins", cells, numeric, notes))
        verdict = "Passed: each one that is installed agrees with its twin." if self.passed else "FAILED: see above."
        yield from terminal.lines(["", verdict], "bold")


def check_gpu() -> GpuCheck:
    if not devices.visible_gpus():
        raise InputError("No NVIDIA GPU was found. Check the driver with nvidia-smi, and CUDA_VISIBLE_DEVICES.")
    catalog, sample = Catalog.installed(), _sample()  # a registry's options could set the twins apart
    trials = []
    for name, entry in catalog.entries["forecaster"].items():
        kind = entry.plugin
        if not (isinstance(kind, type) and issubclass(kind, Forecaster)):
            continue
        runs_on_either = "device" in defaults(kind)
        has_other_twin = kind.requires.cpu_equivalent in catalog.entries["forecaster"]
        if runs_on_either or (kind.device == "cuda" and has_other_twin):
            twin = kind.requires.cpu_equivalent if has_other_twin else name
            trials.append(_tried(name, twin, kind, catalog, sample))
    return GpuCheck(trials)


def _tried(name: str, twin: str, kind: type[Forecaster], catalog: Catalog, sample: pd.DataFrame) -> _Trial:
    obstacle = devices.obstacle(kind.requires, "cuda")
    if obstacle:
        return _Trial(name, twin, _NOT_INSTALLED, note=obstacle)
    try:
        started = perf_counter()
        on_gpu = _forecasts(name, "cuda", catalog, sample)
        seconds = perf_counter() - started
        on_cpu = _forecasts(twin, "cpu", catalog, sample)
    except (InputError, NotApplicable, ForecasterFailed) as error:
        return _Trial(name, twin, "failed", note=str(error))
    differences = (on_gpu.forecast - on_cpu.forecast).to_numpy()
    gap = np.sqrt(np.mean(differences**2) / ((on_cpu.actual - on_cpu.forecast) ** 2).mean())
    allowed = kind.requires.tolerance
    return _Trial(name, twin, _AGREES if gap <= allowed else "differs", f"{gap:.2g}", f"{allowed:g}", f"{seconds:.1f}")


def _forecasts(name: str, device: str, catalog: Catalog, sample: pd.DataFrame) -> pd.DataFrame:
    job = prepare(sample, forecasters=name, device=device, jobs=1, catalog=catalog, **_ROLES)  # type: ignore[arg-type]
    engine = job.engine(job.data.panel, progress_bars(shown=False))
    engine.compute(job.lineup, 1)
    return engine.forecasts(name, 1).set_index("row")


def _sample() -> pd.DataFrame:
    """Two windows. The next outcome is partly nonlinear in heavy-tailed predictors, one of them in dollars."""
    random = np.random.default_rng(0)
    year, firm = np.indices((_YEARS, _FIRMS)).reshape(2, -1)
    a, b, c, d = random.standard_t(5, (4, len(firm)))
    outcome = np.roll(a + np.abs(b) + np.tanh(d), _FIRMS) + random.normal(size=len(firm))
    return pd.DataFrame({"firm": firm, "year": 2000 + year, "y": outcome, "a": a, "b": b, "c": c, "dollars": 1e9 * d})
