"""From the names, objects and options that a user gave to configured plugins."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from fbrun.base.errors import InputError
from fbrun.base.messages import suggest
from fbrun.config import variants
from fbrun.config.catalog import EVERY, KINDS, Catalog, plural
from fbrun.config.variants import Variant
from fbrun.contracts.forecaster import Forecaster
from fbrun.contracts.options import configured, defaults, options_of
from fbrun.contracts.plugin import Plugin
from fbrun.contracts.sample import Sweep
from fbrun.walk import estimators
from fbrun.walk.devices import obstacle

Choice: TypeAlias = Any  # a name, a plugin object, or an estimator
Choices: TypeAlias = Choice | Sequence[Choice] | Mapping[str, Choice]


@dataclass
class Selection:
    """The plugins that one run uses, by kind and name."""

    catalog: Catalog
    settings: Mapping[str, Any]  # NAME.option or KIND.NAME.option
    device: str | None = None
    given: tuple[str, ...] = ()
    plugins: dict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    variants: dict[str, Variant] = field(default_factory=dict)
    sweeps: dict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))  # each variant's value
    notes: list[str] = field(default_factory=list)
    applied: dict[str, str] = field(default_factory=dict)  # the kind that took each setting

    def choose(self, kind: str, choices: Choices) -> list[str]:
        """Configure the choices, and return their names in order."""
        for name, choice in (named := self._named(kind, choices)).items():
            self.plugins[kind][name] = self._build(kind, name, choice)
        return list(named)

    def choose_forecasters(self, choices: Choices, sweeps: Mapping[str, Any]) -> list[str]:
        """The same, with each swept forecaster replaced by its variants."""
        named, swept = self._named("forecaster", choices), {}
        for key, values in sweeps.items():
            found, (name, _) = variants.swept(key, values), variants.sweep_address(key)
            if name in swept:
                raise InputError(f"{name} is swept twice. Sweep one option at a time, or name a variant of it.")
            if name not in named or name in self.given:
                raise InputError(f"--sweep {key} names no model in this run. Add it to --forecaster.")
            swept[name] = found
        lineup = []
        for name, choice in named.items():
            for variant, value in swept.get(name, ()):
                self._add_variant(variant, value, choice)
                self.variants[variant.name] = variant
                lineup.append(variant.name)
            if name not in swept:
                lineup.append(name)
                if name not in self.given:
                    self.plugins["forecaster"][name] = self._build("forecaster", name, choice)
        return lineup

    def add_sweep(self, key: str, values: Sequence[float]) -> None:
        """Variants that a test needs. They are not tested themselves."""
        name, option = variants.sweep_address(key)
        plugin, _ = self._class_and_options("forecaster", name, name)
        if not (values := values or plugin.auto.get(option, ())):
            raise InputError(f"{key} has no `auto` values to sweep. List some in the test's option `values`.")
        for variant, value in variants.swept(key, list(values)):
            self._add_variant(variant, value, name)

    def ordered_sweeps(self) -> dict[str, Sweep]:
        """Each sweep's variants, from the least regularized to the most if the model says which is which."""
        ordered = {}
        for key, values in self.sweeps.items():
            _, option = variants.sweep_address(key)
            model = self.plugins["forecaster"][next(iter(values))]
            ordered[key] = variants.in_order(values, variants.raising(model, option))
        return ordered

    def _add_variant(self, variant: Variant, value: Any, choice: Choice) -> None:
        model = self._build("forecaster", variant.forecaster, choice, {variant.option: value})
        self.plugins["forecaster"][variant.name] = model
        self.sweeps[f"{variant.forecaster}.{variant.option}"][variant.name] = value

    def refuse_unavailable(self, choices: Choices) -> None:
        """Before the data is read. Names that are not plugins' may be its given forecasts, and so must wait."""
        for name, choice in self._named("forecaster", choices).items():
            if isinstance(choice, Forecaster) or (
                isinstance(choice, str) and choice in self.catalog.entries["forecaster"]
            ):
                plugin, options = self._class_and_options("forecaster", name, choice)
                self._require_available(name, plugin, options)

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
        unused = [key for key in self.settings if key not in self.applied]
        for key in unused:
            kind, name, option = self._address(key)
            plugin, _ = self._class_and_options(kind, name, name)
            variants.check_options(plugin, name, {option: self.settings[key]})
        return unused

    def _named(self, kind: str, choices: Choices) -> dict[str, Choice]:
        given = self.given if kind == "forecaster" else ()
        pairs: list[tuple[str, Choice]] = []
        if isinstance(choices, Mapping):
            pairs = list(choices.items())
        else:
            for choice in choices if isinstance(choices, list | tuple) else [choices]:
                if isinstance(choice, str) and choice == EVERY:
                    pairs += [(name, name) for name in (*given, *self._available(kind))]
                else:
                    pairs.append((self._name(kind, choice), choice))
        named: dict[str, Choice] = {}
        for name, choice in pairs:
            if named.setdefault(name, choice) != choice or (name in given and choice != name):
                raise InputError(f"Two {plural(kind)} are called '{name}'. Pass a dict that gives each its own name.")
        if not named:
            raise InputError(f"No {kind} was chosen. Name one with --{kind}.")
        return named

    def _available(self, kind: str) -> list[str]:
        entries = self.catalog.entries[kind]
        absent = [
            name for name, entry in entries.items() if entry.obstacle or (entry.device, self.device) == ("cuda", "cpu")
        ]
        if absent:
            self.notes.append(f"`{EVERY}` leaves out {', '.join(absent)}, which cannot run here. See `fbrun list`.")
        return [name for name in entries if name not in absent]

    def _name(self, kind: str, choice: Choice) -> str:
        if isinstance(choice, str):
            return choice
        registered = (name for name, entry in self.catalog.entries[kind].items() if entry.plugin is type(choice))
        return next(registered, type(choice).__name__)

    def _build(self, kind: str, name: str, choice: Choice, overrides: Mapping[str, Any] | None = None) -> Plugin:
        plugin, options = self._class_and_options(kind, name, choice)
        options |= overrides or {}
        if isinstance(choice, Plugin) and not options:
            built = choice  # it may be a plain class, with state of its own
        elif kind == "forecaster":
            built = variants.forecaster(plugin, name, options)
        else:
            built = configured(plugin, name, options)
        if isinstance(built, Forecaster):
            self._require_available(name, plugin, {"device": built.device})
        return built

    def _class_and_options(self, kind: str, name: str, choice: Choice) -> tuple[type[Any], dict[str, Any]]:
        changes = {}
        for key, value in self.settings.items():
            owner, _, option = key.rpartition(".")
            if owner in (name, f"{kind}.{name}"):
                if owner == name and len({kind, self.applied.get(key, kind), *self._kinds_with(name)}) > 1:
                    raise InputError(f"Several plugins are called '{name}'. Say which, as in {kind}.{key}.")
                changes[option], self.applied[key] = value, kind

        plugin: type[Any] | str
        options: Mapping[str, Any] = {}
        if isinstance(choice, KINDS[kind]):
            plugin, options = type(choice), options_of(choice)
        elif kind == "forecaster" and estimators.is_estimator(choice):
            plugin = estimators.wrapped(choice)
        elif isinstance(choice, type):
            raise InputError(f"A {kind} must be a name or an instance, not a class. Pass {choice.__name__}().")
        elif not isinstance(choice, str):
            raise InputError(f"A {kind} must be a name or an instance of fbrun.{KINDS[kind].__name__}, not {choice!r}.")
        elif kind == "forecaster" and choice not in self.catalog.entries[kind] and estimators.is_import_path(choice):
            plugin = choice
        else:
            entry = self.catalog.entry(kind, choice, also=self.given if kind == "forecaster" else ())
            plugin, options = entry.plugin, entry.options
        if isinstance(plugin, str):
            plugin = estimators.imported(plugin, {**options, **changes})
        on_device = {"device": self.device} if self.device and "device" in defaults(plugin) else {}
        return plugin, {**options, **on_device, **changes}

    def _require_available(self, name: str, plugin: type[Forecaster], options: Mapping[str, Any]) -> None:
        device = options.get("device", getattr(plugin, "device", "cpu"))
        if (device, self.device) == ("cuda", "cpu") and "device" not in defaults(plugin):
            instead = plugin.requires.cpu_equivalent or "another forecaster"
            raise InputError(f"{name} runs only on a GPU. With --device cpu, use {instead}.")
        if reason := obstacle(plugin.requires, device):
            raise InputError(f"{name} cannot run here: {reason}")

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
