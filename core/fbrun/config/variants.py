"""Options with several values: candidates to tune among, and values to sweep over."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from fbrun.base.errors import InputError
from fbrun.base.limits import MOST_VALUES, at_most
from fbrun.contracts.forecaster import Forecaster
from fbrun.contracts.options import configured, converted, defaults
from fbrun.contracts.variant import Sweep, Variant
from fbrun.data.panels.predictors import Choice
from fbrun.walk.tuning import Tuned


@dataclass(frozen=True)
class _Stated:
    predictors: Annotated[tuple[str, ...], Field(min_length=1)]
    per: str


_OWN_CHOICE = tuple(defaults(_Stated))


def forecaster(kind: type[Forecaster], name: str, options: Mapping[str, Any]) -> Forecaster:
    """Configure a forecaster, tuned if any option is `auto` or a list of candidates."""
    options = without_own_choice(kind, options)
    tuned = _tuned_options(kind, name, options)
    if not tuned:
        return configured(kind, name, options)
    at_most(MOST_VALUES, prod(map(len, tuned.values())), "combinations to tune", owner=name, fix="List fewer.")
    choices = [dict(zip(tuned, each, strict=True)) for each in product(*tuned.values())]
    models = [configured(kind, name, {**options, **choice}) for choice in choices]
    try:
        return Tuned(models, choices)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def check_options(kind: type, name: str, options: Mapping[str, Any]) -> None:
    """For any kind of plugin. Only a forecaster's options may have several values."""
    if issubclass(kind, Forecaster):
        _tuned_options(kind, name, without_own_choice(kind, options))
        own_choice(kind, name, options)
    else:
        converted(kind, name, options)


def without_own_choice(kind: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """Any forecaster may be given these two, unless it has an option of the same name."""
    return {key: value for key, value in options.items() if key not in _OWN_CHOICE or key in defaults(kind)}


def own_choice(kind: type, name: str, options: Mapping[str, Any]) -> Choice:
    stated = {key: options[key] for key in options.keys() - without_own_choice(kind, options).keys()}
    values = converted(_Stated, name, stated)
    return Choice(predictors=values.get("predictors"), per=values.get("per"))


def _tuned_options(kind: type[Forecaster], name: str, options: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Check every option, and return the values of those that have several."""
    tuned = {}
    for key, value in options.items():
        candidates = _candidates(kind, name, key, value)
        if candidates:
            tuned[key] = [converted(kind, name, {key: each})[key] for each in candidates]
    return tuned


def _candidates(kind: type[Forecaster], name: str, key: str, value: Any) -> list[Any]:
    """Whatever an option accepts as it stands is one value, even if it is a list."""
    try:
        converted(kind, name, {key: value})
    except InputError:
        if key not in defaults(kind):
            raise
        if isinstance(value, str) and value == "auto":
            if key not in kind.auto:
                raise InputError(f"{name}.{key} has no `auto` values. List candidates, as in {key}=1,2,3.") from None
            return list(kind.auto[key])
        values = _listed(value)
        fewest = 2 if isinstance(value, str) else 1  # text without a separator is just a wrong value
        if len(values) < fewest:
            raise
        return values
    return []


def in_order(values: Mapping[Variant, Any], model: Forecaster) -> Sweep:
    """From the least regularized variant to the most. If `model` declares no such order, they stay as listed."""
    raising = _raising(model, next(iter(values)).option)
    if raising is None:
        return Sweep(values, is_ordered=False)
    try:
        numbers = {variant: float(value) for variant, value in values.items()}
    except (ValueError, TypeError):  # a value such as `auto` has no place in the order
        return Sweep(values, is_ordered=False, raising=raising)
    ordered = sorted(numbers, key=lambda variant: numbers[variant], reverse=raising == "less")
    return Sweep(ordered, is_ordered=True, raising=raising)


def _raising(model: Forecaster, option: str) -> Literal["more", "less"] | None:
    if isinstance(model, Tuned):
        model = model.candidates[0]
    declared = model.regularization
    return declared.raising if declared and option in declared.options else None


def sweep_address(key: str) -> tuple[str, str]:
    """The forecaster and the option."""
    name, _, option = key.rpartition(".")
    if not name:
        raise InputError(f"--sweep '{key}' names no forecaster. Write NAME.option=0.1,1,10.")
    return name.removeprefix("forecaster."), option


def swept(key: str, values: Any) -> dict[Variant, Any]:
    """The variants of NAME.option, with the value to set for each."""
    name, option = sweep_address(key)
    listed = _evenly_spaced(key, values) if isinstance(values, str) and ":" in values else _listed(values)
    if not 2 <= len(listed) <= MOST_VALUES:
        raise InputError(f"A sweep takes 2 to {MOST_VALUES} values, and {key} has {len(listed)}. Write {key}=0.1,1,10.")
    variants = {Variant(name, option, _label(value)): value for value in listed}
    if len(variants) < len(listed):
        raise InputError(f"The sweep of {key} repeats a value. List each once.")
    return variants


def _evenly_spaced(key: str, text: str) -> list[Any]:
    with suppress(ValueError):
        first, last, count = text.split(":")
        if 2 <= int(count) <= MOST_VALUES and np.isfinite([float(first), float(last)]).all():
            return [_label(value) for value in np.linspace(float(first), float(last), int(count))]
    raise InputError(f"--sweep {key} cannot be '{text}'. Write FIRST:LAST:COUNT, for 2 to {MOST_VALUES} values.")


def _listed(value: Any) -> list[Any]:
    if isinstance(value, str):
        separator = ";" if ";" in value else ","  # semicolons separate values that are lists themselves
        return [part.strip() for part in value.split(separator) if part.strip()]
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple | range):
        return []
    return [tuple(each) if isinstance(each, list) else each for each in value]


def _label(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_label, value))
    return f"{value:.12g}" if isinstance(value, float) else str(value)
