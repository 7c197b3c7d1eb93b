"""Checking a plugin's options against its dataclass fields."""

import re
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from inspect import get_annotations
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from fbrun.base.errors import InputError
from fbrun.base.messages import suggest
from fbrun.base.settings import complaint

_Plugin = TypeVar("_Plugin")
_BETWEEN_ITEMS = re.compile(r",(?![^()]*(?:\([^()]*\)[^()]*)*\))")  # not the comma in max(a, b)
_CONFIG = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def defaults(kind: type) -> dict[str, Any]:
    """Each option's default, or `MISSING` if it is required."""
    if not is_dataclass(kind):
        return {}
    return {
        option.name: option.default_factory() if callable(option.default_factory) else option.default
        for option in fields(kind)
        if option.init
    }


def options_of(plugin: object) -> dict[str, Any]:
    return {name: getattr(plugin, name) for name in defaults(type(plugin))}


def path_options(kind: type) -> list[str]:
    """The names of the options whose values are paths."""
    hints = get_type_hints(kind)
    return [name for name in defaults(kind) if Path in (hints[name], *get_args(hints[name]))]


def converted(kind: type, name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options' values, each converted to its field's type. `name` is the plugin's, for messages."""
    known = defaults(kind)
    hints = get_type_hints(kind, include_extras=True)
    for key in options:
        if key not in known and key in get_annotations(kind) and "__dataclass_fields__" not in vars(kind):
            raise InputError(f"{name} has no option '{key}'. Put @dataclass(frozen=True) above {kind.__name__}.")
        if key not in known:
            raise InputError(f"{name} has no option '{key}'. {suggest(key, known)}")
    return {key: _convert(hints[key], value, f"{name}.{key}") for key, value in options.items()}


def configured(kind: type[_Plugin], name: str, options: Mapping[str, Any]) -> _Plugin:
    """An instance of a plugin class, with these options."""
    values = converted(kind, name, options)
    for key, default in defaults(kind).items():
        if default is MISSING and key not in values:
            raise InputError(f"{name} needs its option '{key}'. Give it with --set {name}.{key}=VALUE.")
    try:
        return kind(**values)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from error


def _convert(hint: Any, value: Any, label: str) -> Any:
    # Wrapped in a tuple, because pydantic refuses a config for a type that is itself a model.
    adapter: TypeAdapter[Any] = TypeAdapter(tuple[hint], config=_CONFIG)
    errors = []
    for reading in _readings(value):
        try:
            return adapter.validate_python((reading,))[0]
        except ValidationError as error:
            errors.append(error)
    wants_list = any(problem["type"] in ("tuple_type", "list_type") for problem in errors[0].errors())
    raise InputError(complaint(label, value, errors[-1] if wants_list else errors[0]))


def _readings(value: Any) -> list[Any]:
    """What a value may stand for, in the order to try them. The last is a list."""
    if not isinstance(value, str):
        return [value, [value]]
    # The command line has only text, which may stand for None or for a comma-separated list.
    as_list = [part.strip() for part in _BETWEEN_ITEMS.split(value)]
    if value.lower() == "none":
        return [value, None, as_list]
    return [value, as_list]
