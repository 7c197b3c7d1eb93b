"""Showing the settings that a function takes as **keywords in `help()` and a notebook's completion."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

from fbrun.base.settings.dataset import Dataset
from fbrun.base.settings.declaring import declarations
from fbrun.base.settings.grid import Grid

_Function = TypeVar("_Function", bound=Callable[..., Any])


def showing(keywords: type) -> Callable[[_Function], _Function]:
    """Spell out a function's `**settings`, which are the keys of this TypedDict, in its signature and docstring."""

    def decorate(function: _Function) -> _Function:
        declared = declarations(Dataset) | declarations(Grid)
        settings = [declared[name] for name in keywords.__annotations__]
        own = inspect.signature(function).parameters.values()
        parameters = [each.replace(annotation=each.empty) for each in own if each.kind != each.VAR_KEYWORD]
        entries = []
        for setting in settings:
            parameters.append(
                inspect.Parameter(setting.name, inspect.Parameter.KEYWORD_ONLY, default=setting.field.default)
            )
            description = textwrap.fill(setting.description, 100, initial_indent="    ", subsequent_indent="    ")
            entries.append(f"{setting.name} : {setting.keyword_type}\n{description}")
        function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        summary = inspect.getdoc(function) or ""
        function.__doc__ = "\n".join([summary, "", "Other Parameters", "----------------", *entries])
        return function

    return decorate
