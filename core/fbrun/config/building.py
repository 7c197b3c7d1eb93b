"""From the names, objects and options that a user gave to configured plugins."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from fbrun.base.errors import InputError
from fbrun.base.messages import suggest
from fbrun.config import variants
from fbrun.config.catalog import EVERY, KINDS, Catalog, plural
from fbrun.contracts.forecaster import Forecaster
from fbrun.contracts.options import configured, defaults, options_of
from fbrun.contracts.plugin import Plugin
from fbrun.walk import estimators
from fbrun.walk.devices import obstacle

Choice: TypeAlias = Any  # a name, a plugin object, or an estimator
Choices: TypeAlias = Choice | Sequence[Choice] | Mapping[str, Choice]


@dataclass
class Builder:
    """Builds plugins with the user's options, and remembers which of those it has used."""

    catalog: Catalog
    options: Mapping[str, Any]  # by NAME.option or KIND.NAME.option
    device: str | None = None
    applied: dict[str, str] = field(default_factory=dict)  # the kind of plugin that took each option
    notes: list[str] = field(default_factory=list)

    def build_all(self, kind: str, choices: Choices) -> dict[str, Any]:
        return {name: self.build(kind, name, choice) for name, choice in self.named(kind, choices).items()}

    def named(self, kind: str, choices: Choices, given: Collection[str] = ()) -> dict[str, Choice]:
        """The choices by name, in order. `given` names the forecasters that the data holds."""
        pairs: list[tuple[str, Choice]] = []
        if isinstance(choices, Mapping):
            pairs = list(choices.items())
        else:
            for choice in choices if isinstance(choices, list | tuple) else [choices]:
                if isinstance(choice, str) and choice == EVERY:
                    pairs += [(name, name) for name in (*given, *self._available(kind))]
                else:
                    pairs.append((self._name_of(kind, choice), choice))
        named: dict[str, Choice] = {}
        for name, choice in pairs:
            if named.setdefault(name, choice) != choice or (name in given and choice != name):
                raise InputError(f"Two {plural(kind)} are called '{name}'. Pass a dict that gives each its own name.")
        if not named:
            raise InputError(f"No {kind} was chosen. Name one with --{kind}.")
        return named

    def build(self, kind: str, name: str, choice: Choice, overrides: Mapping[str, Any] | None = None) -> Any:
        plugin_class, options = self.class_and_options(kind, name, choice)
        options |= overrides or {}
        if isinstance(choice, Plugin) and not variants.without_own_choice(plugin_class, options):
            plugin = choice  # it may be a plain class, with state of its own
        elif kind == "forecaster":
            plugin = variants.forecaster(plugin_class, name, options)
        else:
            plugin = configured(plugin_class, name, options)
        if isinstance(plugin, Forecaster):
            self._require_available(name, plugin_class, plugin.device)
        return plugin

    def refuse_unavailable(self, choices: Choices) -> None:
        """Before the data is read. Names that are not plugins' may be its given forecasts, and so must wait."""
        for name, choice in self.named("forecaster", choices).items():
            is_registered = isinstance(choice, str) and choice in self.catalog.entries["forecaster"]
            if is_registered or isinstance(choice, Forecaster):
                plugin_class, options = self.class_and_options("forecaster", name, choice)
                device = options.get("device", getattr(plugin_class, "device", "cpu"))
                self._require_available(name, plugin_class, device)

    def unused_options(self) -> list[str]:
        """Those for plugins outside this run. They are checked all the same."""
        unused = [key for key in self.options if key not in self.applied]
        for key in unused:
            kind, name, option = self._address(key)
            plugin_class, _ = self.class_and_options(kind, name, name)
            variants.check_options(plugin_class, name, {option: self.options[key]})
        return unused

    def class_and_options(self, kind: str, name: str, choice: Choice) -> tuple[type[Any], dict[str, Any]]:
        changes = self._take_options(kind, name)
        plugin, options = self._resolve(kind, choice)
        if isinstance(plugin, str):
            plugin = estimators.imported(plugin, {**options, **changes})
        if self.device and "device" in defaults(plugin):
            options = {**options, "device": self.device}
        return plugin, {**options, **changes}

    def _take_options(self, kind: str, name: str) -> dict[str, Any]:
        taken = {}
        for key, value in self.options.items():
            owner, _, option = key.rpartition(".")
            if owner not in (name, f"{kind}.{name}"):
                continue
            kinds = {kind, self.applied.get(key, kind), *self._kinds_with(name)}
            if owner == name and len(kinds) > 1:
                raise InputError(f"Several plugins are called '{name}'. Say which, as in {kind}.{key}.")
            taken[option] = value
            self.applied[key] = kind
        return taken

    def _resolve(self, kind: str, choice: Choice) -> tuple[type[Any] | str, Mapping[str, Any]]:
        """A choice's class, or an estimator's import path; and the options that it comes with."""
        if isinstance(choice, KINDS[kind]):
            return type(choice), options_of(choice)
        if kind == "forecaster" and estimators.is_estimator(choice):
            return estimators.wrapped(choice), {}
        if isinstance(choice, type):
            raise InputError(f"A {kind} must be a name or an instance, not a class. Pass {choice.__name__}().")
        if not isinstance(choice, str):
            raise InputError(f"A {kind} must be a name or an instance of fbrun.{KINDS[kind].__name__}, not {choice!r}.")
        if kind == "forecaster" and choice not in self.catalog.entries[kind] and estimators.is_import_path(choice):
            return choice, {}
        entry = self.catalog.entry(kind, choice)
        return entry.plugin, entry.options

    def _available(self, kind: str) -> list[str]:
        entries = self.catalog.entries[kind]
        absent = [
            name for name, entry in entries.items() if entry.obstacle or (entry.device, self.device) == ("cuda", "cpu")
        ]
        if absent:
            self.notes.append(f"`{EVERY}` leaves out {', '.join(absent)}, which cannot run here. See `fbrun list`.")
        return [name for name in entries if name not in absent]

    def _name_of(self, kind: str, choice: Choice) -> str:
        if isinstance(choice, str):
            return choice
        registered = (name for name, entry in self.catalog.entries[kind].items() if entry.plugin is type(choice))
        return next(registered, type(choice).__name__)

    def _require_available(self, name: str, plugin_class: type[Forecaster], device: str) -> None:
        if device == "cuda" and self.device == "cpu" and "device" not in defaults(plugin_class):
            instead = plugin_class.requires.cpu_equivalent or "another forecaster"
            raise InputError(f"{name} runs only on a GPU. With --device cpu, use {instead}.")
        reason = obstacle(plugin_class.requires, device)
        if reason:
            raise InputError(f"{name} cannot run here: {reason}")

    def _kinds_with(self, name: str) -> list[str]:
        return [kind for kind, entries in self.catalog.entries.items() if name in entries]

    def _address(self, key: str) -> tuple[str, str, str]:
        """The kind, name and option that a key stands for."""
        owner, _, option = key.rpartition(".")
        kind, _, name = owner.partition(".")
        if kind in KINDS and name:
            return kind, name, option
        kinds = self._kinds_with(owner)
        if kinds:
            return kinds[0], owner, option
        known = [name for entries in self.catalog.entries.values() for name in entries]
        hint = suggest(owner, known) if owner else ""
        raise InputError(f"The option '{key}' names no plugin. Write NAME.option=value. {hint}".strip())
