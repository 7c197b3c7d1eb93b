"""manifest.json: all that is needed to repeat a run."""

import platform
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

from fbrun.loading import Data, file_digest
from fbrun.options import options_of
from fbrun.selection import Selection
from fbrun.settings import Grid
from fbrun.walk.engine import Engine

FORMAT_VERSION = 1


def manifest(
    data: Data, plan: Grid, selection: Selection, lineup: Sequence[str], engine: Engine, seconds: Mapping[str, float]
) -> dict[str, Any]:
    panel, registry = data.panel, selection.catalog.registry
    chosen = {"forecasters": lineup, "tests": selection.plugins["test"], "splits": selection.plugins["split"]}
    return {
        "format_version": FORMAT_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "data": {
            "label": data.label,
            "path": data.path and str(data.path),
            "sha256": data.sha256,
            "simulated": data.simulated,
        },
        "registry": registry and {"path": str(registry), "sha256": file_digest(registry)},
        "dataset": panel.dataset.model_dump() | {"frequency": panel.frequency, "predictors": engine.predictors},
        "grid": plan.model_dump(exclude={"data"}) | {key: list(names) for key, names in chosen.items()},
        "seed": plan.seed,
        "plugins": {
            kind: {
                name: {"class": f"{type(plugin).__module__}.{type(plugin).__qualname__}", "options": options_of(plugin)}
                for name, plugin in plugins.items()
            }
            for kind, plugins in selection.plugins.items()
        },
        "device": {name: model.device for name, model in engine.models.items()},
        "jobs": engine.jobs,
        "versions": {"python": platform.python_version(), **_versions(selection.catalog.packages)},
        "platform": platform.platform(),
        "timings": {**seconds, "forecasters": dict(engine.seconds)},
        "notes": panel.ledger.notes,
        "rows": panel.ledger.attrition().to_dict("records"),
        "details": engine.details,
    }


def _versions(packages: Mapping[str, str]) -> dict[str, str]:
    """Of the plugin packages, and of each installed library that they require."""
    versions = dict(packages)
    for package in packages:
        for requirement in metadata.requires(package) or ():
            name = re.split(r"[^\w.-]", requirement)[0]
            if "extra ==" not in requirement:
                with suppress(metadata.PackageNotFoundError):  # required on another platform only
                    versions[name] = metadata.version(name)
    return versions
