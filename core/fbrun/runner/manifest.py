"""manifest.json: all that is needed to repeat a run or a study."""

import platform
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from typing import Any

from fbrun.base.disk import file_digest
from fbrun.base.ledger import Ledger
from fbrun.config.catalog import Catalog
from fbrun.contracts.forecaster import Forecaster
from fbrun.contracts.options import options_of
from fbrun.contracts.variant import Variant
from fbrun.runner.job import Job
from fbrun.runner.loading import Data
from fbrun.walk.engine import Engine
from fbrun.walk.tuning import Tuned

FORMAT_VERSION = 1
GRID_KEYS = ("dataset", "grid", "plugins", "sweep", "device", "cache", "timings")  # a study keeps these of each grid


@dataclass(frozen=True)
class DataRecord:
    label: str
    simulated: bool
    path: str | None = None
    sha256: str | None = None
    files: dict[str, str] = field(default_factory=dict)
    source_steps: int = 0
    outcome: str = ""  # in the words of the source, if there is one

    @classmethod
    def of(cls, data: Data) -> "DataRecord":
        path = None if data.path is None else str(data.path)
        outcome = data.labels.get("outcome", "")
        return cls(data.label, data.simulated, path, data.sha256, dict(data.files), data.source_steps, outcome)


def manifest(
    catalog: Catalog, data: DataRecord, seed: int, ledger: Ledger, engines: Sequence[Engine]
) -> dict[str, Any]:
    """What a run and a study have in common."""
    registry = catalog.registry
    models = [model for engine in engines for model in engine.models.values()]
    return {
        "format_version": FORMAT_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "registry": registry and {"path": str(registry), "sha256": file_digest(registry)},
        "versions": {"python": platform.python_version(), **_libraries(models), **_versions(catalog.packages)},
        "platform": platform.platform(),
        "data": asdict(data),
        "seed": seed,
        "notes": ledger.notes,
        "warnings": ledger.warnings,
        "rows": ledger.attrition().to_dict("records"),
        "details": [window for engine in engines for window in engine.details],
    }


def grid_record(job: Job, engine: Engine, seconds: Mapping[str, float]) -> dict[str, Any]:
    panel = job.data.panel
    chosen: dict[str, list[Any]]
    chosen = {"forecasters": list(map(str, job.lineup)), "tests": list(job.tests), "splits": list(job.splits)}
    plugins: dict[str, Mapping[str, object]]
    plugins = {"test": job.tests, "split": job.splits, "source": job.data.sources, "forecaster": job.models}
    raising = {variant: sweep.raising for sweep in job.sweeps.values() for variant in sweep}
    as_resolved = {
        "frequency": panel.frequency,
        "lag": panel.lag,
        "refit": panel.refit,
        "predictors": engine.predictors,
    }
    chosen["horizons"] = list(job.horizons)
    return {
        "dataset": panel.dataset.model_dump() | as_resolved,
        "grid": job.plan.model_dump(exclude={"data", "sweep"}) | chosen,
        "plugins": {kind: describe_all(named) for kind, named in plugins.items()},
        "own_predictors": {
            str(name): {"predictors": own.predictors, "per": own.per} for name, own in job.choices.items()
        },
        "sweep": [
            {"name": str(name), **vars(name), "regularization": raising[name]}
            for name in job.lineup
            if isinstance(name, Variant)
        ],
        "device": {str(name): model.device for name, model in engine.models.items()},
        "jobs": engine.workers.jobs,
        "scheduler": engine.workers.scheduler,
        "cache": {
            "folder": engine.cache.folder and str(engine.cache.folder.parent),
            "fitted": engine.fitted,
            "reused": engine.reused,
            "uncached": engine.cache.uncached,
        },
        "timings": {**seconds, "forecasters": dict(engine.seconds)},
    }


def describe_all(plugins: Mapping[str, object]) -> dict[str, Any]:
    return {str(name): described(plugin) for name, plugin in plugins.items()}


def described(plugin: object) -> dict[str, Any]:
    """Its class and options. A tuned option lists its candidates."""
    if not isinstance(plugin, Tuned):
        return {"class": f"{type(plugin).__module__}.{type(plugin).__qualname__}", "options": options_of(plugin)}
    first = described(plugin.candidates[0])
    tuned = {}
    for option in plugin.choices[0]:
        distinct = {repr(choice[option]): choice[option] for choice in plugin.choices}
        tuned[option] = list(distinct.values())
    return first | {"options": first["options"] | tuned, "tuned": list(tuned)}


def _libraries(models: Iterable[Forecaster]) -> dict[str, str]:
    """The versions of optional libraries, and of estimators' own, that this run imported."""
    names = {module for model in models for module in model.requires.modules}
    return {name: str(getattr(sys.modules.get(name), "__version__", "unknown")) for name in sorted(names)}


def _versions(packages: Mapping[str, str]) -> dict[str, str]:
    """Of the plugin packages, and of each installed library that they require."""
    versions = dict(packages)
    for package in packages:
        versions |= _required(package)
    return versions


@cache  # a library that is upgraded after its import is not the one in use
def _required(package: str) -> dict[str, str]:
    versions = {}
    for requirement in metadata.requires(package) or ():
        name = re.split(r"[^\w.-]", requirement)[0]
        if "extra ==" not in requirement:
            with suppress(metadata.PackageNotFoundError):  # required on another platform only
                versions[name] = metadata.version(name)
    return versions
