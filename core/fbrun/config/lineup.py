"""A run's forecasters: those that are tested, their sweeps, and all the others that these or the tests need."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fbrun.base.errors import InputError
from fbrun.config import variants
from fbrun.config.building import Builder, Choice, Choices
from fbrun.config.catalog import EVERY
from fbrun.contracts.forecaster import Forecaster
from fbrun.contracts.variant import Sweep, Variant
from fbrun.data.panels import predictors
from fbrun.walk.estimators import is_import_path


@dataclass
class Lineup:
    builder: Builder
    given: Collection[str]  # the forecasters that the data holds
    tested: list[str] = field(default_factory=list)
    models: dict[str, Forecaster] = field(default_factory=dict)
    choices: dict[str, predictors.Choice] = field(default_factory=dict)  # of those that have their own predictors
    headings: dict[str, str] = field(default_factory=dict)  # of those that run under their registered names
    _swept: dict[str, dict[Variant, Any]] = field(default_factory=dict)  # each variant's value, by NAME.option

    def __post_init__(self) -> None:
        for name in self.given:
            if name == EVERY or name in self.builder.catalog.entries["forecaster"]:
                raise InputError(f"The --given column '{name}' has a forecaster's name. Rename it, or --derive a copy.")

    def add_tested(self, choices: Choices, sweeps: Mapping[str, Any]) -> None:
        """Each forecaster that is swept is replaced by its variants."""
        named = self.builder.named("forecaster", choices, self.given)
        variants_of: dict[str, dict[Variant, Any]] = {}
        for key, values in sweeps.items():
            swept = variants.swept(key, values)
            name, _ = variants.sweep_address(key)
            if name in variants_of:
                raise InputError(f"{name} is swept twice. Sweep one option at a time, or name a variant of it.")
            if name not in named or name in self.given:
                raise InputError(f"--sweep {key} names no model in this run. Add it to --forecaster.")
            variants_of[name] = swept
        for name, choice in named.items():
            if name in variants_of:
                self._add_variants(variants_of[name], choice)
                self.tested += variants_of[name]
            else:
                self.tested.append(name)
                if name not in self.given:
                    self._add(name, name, choice)

    def add_sweep(self, key: str, values: Sequence[float]) -> None:
        """Variants that a test needs. They are not tested themselves."""
        name, option = variants.sweep_address(key)
        model_class, _ = self.builder.class_and_options("forecaster", name, name)
        values = values or model_class.auto.get(option, ())
        if not values:
            raise InputError(f"{key} has no `auto` values to sweep. List some in the test's option `values`.")
        self._add_variants(variants.swept(key, list(values)), name)

    def add_needed(self, names: Iterable[str], path: tuple[str, ...] = ()) -> None:
        """These forecasters, unless they are here already, and all that they are built from."""
        for name in names:
            if name in path:
                raise InputError(f"{name} is built from itself ({' -> '.join([*path, name])}). Break the circle.")
            if name in self.given:
                continue
            if name not in self.models:
                self._add(name, name, name)
            self.add_needed(self.models[name].components(), (*path, name))

    def sweeps(self) -> dict[str, Sweep]:
        return {key: variants.in_order(values, self.models[next(iter(values))]) for key, values in self._swept.items()}

    def _add_variants(self, values: Mapping[Variant, Any], choice: Choice) -> None:
        for variant, value in values.items():
            self._add(variant, variant.forecaster, choice, {variant.option: value})
            self._swept.setdefault(f"{variant.forecaster}.{variant.option}", {})[variant] = value

    def _add(self, key: str, name: str, choice: Choice, overrides: Mapping[str, Any] | None = None) -> None:
        if isinstance(choice, str) and not is_import_path(choice):
            self.builder.catalog.entry("forecaster", choice, also=tuple(self.given))  # a typo may be of a given one
        self.models[key] = model = self.builder.build("forecaster", name, choice, overrides)
        model_class, options = self.builder.class_and_options("forecaster", name, choice)
        entry = self.builder.catalog.entries["forecaster"].get(name)
        if entry and choice == name and not entry.is_renamed and vars(model_class).get("heading"):
            self.headings[name] = model_class.heading
        own = variants.own_choice(model_class, name, {**options, **(overrides or {})})
        if own == predictors.AS_THE_RUN:
            return
        if not takes_predictors(model):
            raise InputError(f"{name} chooses its own inputs, so it takes neither `predictors` nor `per`. Remove them.")
        self.choices[key] = own


def takes_predictors(model: Forecaster) -> bool:
    return model.trains and not model.components() and model.inputs() is None
