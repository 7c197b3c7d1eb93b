"""Everything that can be named in a run: what plugins register, and what registry.toml adds."""

import inspect
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import pluggy

from fbrun.base.errors import InputError
from fbrun.base.messages import suggest
from fbrun.base.settings import Dataset, Grid
from fbrun.contracts import hooks
from fbrun.contracts.exporter import Exporter
from fbrun.contracts.forecaster import Forecaster, Requires
from fbrun.contracts.plugin import Plugin
from fbrun.contracts.source import Source
from fbrun.contracts.split import SampleSplit
from fbrun.contracts.study import Study
from fbrun.contracts.test import EfficiencyTest
from fbrun.walk.devices import obstacle

KINDS: dict[str, type[Plugin]] = {
    "forecaster": Forecaster,
    "test": EfficiencyTest,
    "split": SampleSplit,
    "source": Source,
    "study": Study,
}
EVERY = "all"


@dataclass(frozen=True)
class Entry:
    plugin: type[Plugin] | str  # or an estimator's import path, which is imported only when used
    package: str
    options: Mapping[str, Any] = field(default_factory=dict)
    is_renamed: bool = False  # the user chose its name

    @property
    def summary(self) -> str:
        if isinstance(self.plugin, str):
            return self.plugin
        return inspect.cleandoc(self.plugin.__doc__ or "").partition("\n")[0]

    @property
    def device(self) -> str:
        return str(self.options.get("device", getattr(self.plugin, "device", "cpu")))

    @property
    def obstacle(self) -> str:
        """Why it cannot run here, if it cannot."""
        if isinstance(self.plugin, str):
            library = self.plugin.replace(":", ".").partition(".")[0]
            return obstacle(Requires(modules=(library,)), self.device)
        return obstacle(getattr(self.plugin, "requires", Requires()), self.device)


@dataclass(frozen=True)
class NamedDataset:
    origin: Path | str  # a file, or a source's name
    settings: Dataset


@dataclass
class Catalog:
    entries: dict[str, dict[str, Entry]] = field(default_factory=lambda: {kind: {} for kind in KINDS})
    grids: dict[str, Grid] = field(default_factory=dict)
    fallback: Grid = field(default_factory=Grid)  # the plugins' default grid, whatever the registry says
    datasets: dict[str, NamedDataset] = field(default_factory=dict)
    aliases: dict[str, list[str]] = field(default_factory=dict)  # columns' usual names, by role
    exporters: dict[str, Exporter] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    packages: dict[str, str] = field(default_factory=dict)  # each plugin distribution's version
    registry: Path | None = None

    @classmethod
    def installed(cls) -> "Catalog":
        catalog = cls()
        # pluggy's own loader would stop at the first error.
        for package, version, point in _entry_points():
            try:
                catalog.add(point.load(), package)
                catalog.packages[package] = version
            except Exception as error:
                catalog.problems.append(
                    f"The plugin '{point.name}' of {package} did not load: {type(error).__name__}: {error}"
                )
        catalog.fallback = catalog.grids.get("default", Grid())
        return catalog

    def add(self, module: object, package: str) -> None:
        """Register all that a plugin module offers, or nothing."""
        manager = pluggy.PluginManager(hooks.GROUP)
        manager.add_hookspecs(hooks)
        manager.register(module)
        manager.check_pending()  # catches a misspelt hook
        offers = {kind: _offered(manager, kind) for kind in KINDS}
        grids, exporters = _offered(manager, "grid"), _offered(manager, "exporter")
        _check_new_names("grid", grids, self.grids)
        _check_new_names("exporter", exporters, self.exporters)
        for kind, offer in offers.items():
            _check_new_names(kind, offer, self.entries[kind])
            for name, plugin in offer.items():
                if not (isinstance(plugin, type) and issubclass(plugin, KINDS[kind])):
                    raise TypeError(f"the {kind} '{name}' must be a subclass of fbrun.{KINDS[kind].__name__}")

        self.grids |= grids
        self.exporters |= exporters
        for aliases in manager.hook.register_aliases():
            for role, names in aliases.items():
                self.aliases.setdefault(role, []).extend(names)
        for kind, offer in offers.items():
            self.entries[kind] |= {name: Entry(plugin, package) for name, plugin in offer.items()}

    def entry(self, kind: str, name: str, also: tuple[str, ...] = ()) -> Entry:
        if name not in self.entries[kind]:
            hint = suggest(name, [*also, *self.entries[kind]])
            raise InputError(" ".join([f"There is no {kind} called '{name}'.", hint, *self.problems]))
        return self.entries[kind][name]


def _entry_points() -> list[tuple[str, str, EntryPoint]]:
    """Each with its package's name and version. Built-ins go first, so that they keep their names."""
    points = entry_points(group=hooks.GROUP)
    metadata = {dist: dist.metadata for dist in {point.dist for point in points} if dist}  # slow to parse
    found = []
    for point in points:
        about = metadata[point.dist] if point.dist else {"Name": point.module, "Version": ""}
        found.append((about["Name"], about["Version"], point))
    return sorted(found, key=lambda each: (each[0] != "fbrun", each[2].name))


def _offered(manager: pluggy.PluginManager, kind: str) -> dict[str, Any]:
    offers = getattr(manager.hook, f"register_{plural(kind)}")()
    return {name: item for offer in offers for name, item in offer.items()}


def _check_new_names(kind: str, names: Iterable[str], taken: Container[str]) -> None:
    for name in names:
        check_name(name)
        if name in taken:
            raise ValueError(f"there is already a {kind} called '{name}'")


def plural(kind: str) -> str:
    return "studies" if kind == "study" else f"{kind}s"


def check_name(name: str) -> None:
    if name == EVERY or not name or set(name) & set(",="):
        raise InputError(f"'{name}' cannot be a name. Choose one that is not '{EVERY}' and has no comma or = in it.")
