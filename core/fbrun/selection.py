"""From the names, objects and options that a user gave to configured plugins."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from fbrun.catalog import EVERY, KINDS, Catalog
from fbrun.contracts.forecaster import Forecaster
from fbrun.contracts.plugin import Plugin
from fbrun.errors import InputError, suggest
from fbrun.options import configured, converted, revalidated

Choices: TypeAlias = str | Plugin | Sequence[str | Plugin] | Mapping[str, str | Plugin]


@dataclass
class Selection:
    """The plugins that one run uses, by kind and name."""

    catalog: Catalog
    settings: Mapping[str, Any]  # NAME.option or KIND.NAME.option
    given: tuple[str, ...] = ()
    plugins: dict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    _applied: dict[str, str] = field(default_factory=dict)  # the kind that took each setting

    def choose(self, kind: str, choices: Choices) -> list[str]:
        """Configure the choices, and return their names in order."""
        pairs: list[tuple[str, str | Plugin]] = []
        if isinstance(choices, Mapping):
            pairs = list(choices.items())
        else:
            for choice in choices if isinstance(choices, Sequence) and not isinstance(choices, str) else [choices]:
                every = [*self._given(kind), *self.catalog.entries[kind]]
                pairs += [(name, name) for name in every] if choice == EVERY else [(self._name(kind, choice), choice)]
        chosen: dict[str, str | Plugin] = {}
        for name, choice in pairs:
            if chosen.setdefault(name, choice) != choice or (name in self._given(kind) and choice != name):
                raise InputError(f"Two {kind}s are called '{name}'. Pass a dict that gives each its own name.")
        if not chosen:
            raise InputError(f"No {kind} was chosen. Name one with --{kind}.")
        for name, choice in chosen.items():
            if name not in self._given(kind):
                self.plugins[kind][name] = self._build(kind, name, choice)
        return list(chosen)

    def add_forecasters(self, names: Iterable[str], path: tuple[str, ...] = ()) -> None:
        """Configure forecasters that are needed but not chosen, and all that they are built from."""
        for name in names:
            if name in path:
                raise InputError(f"{name} is built from itself ({' -> '.join([*path, name])}). Break the circle.")
            if name not in self.given:
                if name not in self.plugins["forecaster"]:
                    self.plugins["forecaster"][name] = self._build("forecaster", name, name)
                model: Forecaster = self.plugins["forecaster"][name]
                self.add_forecasters(model.components(), (*path, name))

    def unused_settings(self) -> list[str]:
        """Those for plugins outside this run. They are checked all the same."""
        unused = [key for key in self.settings if key not in self._applied]
        for key in unused:
            kind, name, option = self._address(key)
            converted(self.catalog.entry(kind, name).plugin, name, {option: self.settings[key]})
        return unused

    def _given(self, kind: str) -> tuple[str, ...]:
        return self.given if kind == "forecaster" else ()

    def _name(self, kind: str, choice: str | Plugin) -> str:
        if isinstance(choice, str):
            return choice
        registered = (name for name, entry in self.catalog.entries[kind].items() if entry.plugin is type(choice))
        return next(registered, type(choice).__name__)

    def _build(self, kind: str, name: str, choice: str | Plugin) -> Plugin:
        changes = {}
        for key, value in self.settings.items():
            owner, _, option = key.rpartition(".")
            if owner in (name, f"{kind}.{name}"):
                if owner == name and len({kind, self._applied.get(key, kind), *self._kinds_with(name)}) > 1:
                    raise InputError(f"Several plugins are called '{name}'. Say which, as in {kind}.{key}.")
                changes[option], self._applied[key] = value, kind
        if isinstance(choice, str):
            entry = self.catalog.entry(kind, choice, also=self._given(kind))
            return configured(entry.plugin, name, {**entry.options, **changes})
        if not isinstance(choice, KINDS[kind]):
            raise InputError(f"A {kind} must be a name or an instance of fbrun.{KINDS[kind].__name__}, not {choice!r}.")
        return revalidated(choice, name, changes)

    def _kinds_with(self, name: str) -> list[str]:
        return [kind for kind, entries in self.catalog.entries.items() if name in entries]

    def _address(self, key: str) -> tuple[str, str, str]:
        owner, _, option = key.rpartition(".")
        kind, _, name = owner.partition(".")
        if kind in KINDS and name:
            return kind, name, option
        if kinds := self._kinds_with(owner):
            return kinds[0], owner, option
        known = [name for entries in self.catalog.entries.values() for name in entries]
        hint = suggest(owner, known) if owner else ""
        raise InputError(f"The option '{key}' names no plugin. Write NAME.option=value. {hint}".strip())
