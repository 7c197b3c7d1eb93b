"""manifest.json: all that is needed to repeat a run."""

import platform
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from typing import Any

from fbrun.base.disk import file_digest
from fbrun.config.catalog import Catalog
from fbrun.config.variants import raising
from fbrun.contracts.forecaster import Forecaster
from fbrun.contracts.options import options_of
from fbrun.runner.job import Job
from fbrun.runner.loading import Data
from fbrun.walk.engine import Engine
from fbrun.walk.tuning import Tuned

FORMAT_VERSION = 1


def provenance(catalog: Catalog, models: Iterable[Forecaster] = ()) -> dict[str, Any]:
    registry = catalog.registry
    return {
        "format_version": FORMAT_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "registry": registry and {"path": str(registry), "sha256": file_digest(registry)},
        "versions": {"python": platform.python_version(), **_libraries(models), **_versions(catalog.packages)},
        "platform": platform.platform(),
    }


def about_data(data: Data) -> dict[str, Any]:
    return {
        "label": data.label,
        "path": data.path and str(data.path),
        "sha256": data.sha256,
        "simulated": data.simulated,
        "files": dict(data.files),
        "source_steps": data.source_steps,
    }


def manifest(job: Job, engine: Engine, seconds: Mapping[str, float]) -> dict[str, Any]:
    data, plan, selection, lineup = job.data, job.plan, job.selection, job.lineup
    panel = data.panel
    chosen = {"forecasters": lineup, "tests": selection.plugins["test"], "splits": selection.plugins["split"]}
    return {
        **provenance(selection.catalog, engine.models.values()),
        "data": about_data(data),
        "dataset": panel.dataset.model_dump() | {"frequency": panel.frequency, "predictors": engine.predictors},
        "grid": plan.model_dump(exclude={"data", "sweep"}) | {key: list(names) for key, names in chosen.items()},
        "seed": plan.seed,
        "plugins": {
            kind: {name: described(plugin) for name, plugin in plugins.items()}
            for kind, plugins in selection.plugins.items()
        },
        "sweep": [
            {"name": name, **asdict(variant), "regularization": raising(engine.models[name], variant.option)}
            for name, variant in selection.variants.items()
        ],
        "device": {name: model.device for name, model in engine.models.items()},
        "jobs": engine.workers.jobs,
        "scheduler": engine.workers.scheduler,
        "cache": {
            "folder": engine.cache.folder and str(engine.cache.folder.parent),
            "fitted": engine.fitted,
            "reused": engine.reused,
            "uncached": engine.cache.uncached,
        },
        "timings": {**seconds, "forecasters": dict(engine.seconds)},
        "notes": panel.ledger.notes,
        "warnings": panel.ledger.warnings,
        "rows": panel.ledger.attrition().to_dict("records"),
        "details": engine.details,
    }


def described(plugin: object) -> dict[str, Any]:
    if isinstance(plugin, Tuned):
        first = described(plugin.candidates[0])
        tuned = {
            key: list({repr(choice[key]): choice[key] for choice in plugin.choices}.values())
            for key in plugin.choices[0]
        }
        return first | {"options": first["options"] | tuned, "tuned": list(tuned)}
    return {"class": f"{type(plugin).__module__}.{type(plugin).__qualname__}", "options": options_of(plugin)}


def _libraries(models: Iterable[Forecaster]) -> dict[str, str]:
    """The versions of optional libraries, and of estimators' own, that this run imported."""
    names = {module for model in models for module in model.requires.modules}
    return {name: str(getattr(sys.modules.get(name), "__version__", "unknown")) for name in sorted(names)}


def _versions(packages: Mapping[str, str]) -> dict[str, str]:
    """Of the plugin packages, and of each installed library that they require."""
    return {**packages, **{name: version for package in packages for name, version in _required(package).items()}}


@cache  # a library that is upgraded after its import is not the one in use
def _required(package: str) -> dict[str, str]:
    versions = {}
    for requirement in metadata.requires(package) or ():
        name = re.split(r"[^\w.-]", requirement)[0]
        if "extra ==" not in requirement:
            with suppress(metadata.PackageNotFoundError):  # required on another platform only
                versions[name] = metadata.version(name)
    return versions
