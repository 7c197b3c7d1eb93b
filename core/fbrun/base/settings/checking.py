"""Checking the settings that a user gave, and laying them over one another."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from fbrun.base.errors import InputError
from fbrun.base.messages import suggest

_Settings = TypeVar("_Settings", bound=BaseModel)


def checked(model: type[_Settings], values: Mapping[str, Any], also: Iterable[str] = ()) -> _Settings:
    """`also` has further names to suggest for a misspelt one."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            raise InputError(f"Unknown setting '{key}'. {suggest(key, [*also, *model.model_fields])}") from None
        raise InputError(complaint(key, first["input"], error)) from None


def layered(*layers: _Settings) -> _Settings:
    """Combine settings, so that what a later layer sets explicitly overrides the earlier ones."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.model_dump(exclude_unset=True).items():
            if isinstance(value, dict) and key != "sweep":
                merged[key] = merged.get(key, {}) | value
            else:
                merged[key] = value
    return type(layers[0]).model_validate(merged)


def complaint(key: str, value: object, error: ValidationError) -> str:
    """pydantic's reasons, as one sentence."""
    reasons = dict.fromkeys(problem["msg"].removeprefix("Value error, ") for problem in error.errors())
    reason = ", or ".join(text[0].lower() + text[1:] for text in reasons)
    reason = reason.replace("input should", "it should").replace("field required", "it needs more values")
    return f"{key} cannot be {value!r}: {reason}."
