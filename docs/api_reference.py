"""The API reference, from the public names' docstrings."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from typing import Any

import fbrun

_OPENING = (
    "# Python API\n\nThis is what `help()` shows for each public name. [Running](running.md#python) introduces them.\n"
)
_SECTIONS = {
    "Running": "run study Results init check Description audit Audit regress InputError",
    "Forecasters": "Forecaster BatchForecaster Window Block Standardized Forecast Regularization Requires",
    "Tests": "EfficiencyTest RegressionTest Regression YearlyTest Yearly Needs Sample Estimate NotApplicable",
    "Splits": "SampleSplit Groups",
    "Sources and studies": "Source Inputs Dataset Grid Study Bench Claim Judgement Exhibit TextTable Chart Plot Series",
    "Vintages": "Vintages read_vintages",
}
_MODULES = ("testing", "formatting", "calendar")
_SETTINGS_PAGE = "It also takes [the settings](settings.md)."


def page() -> str:
    sections = {title: names.split() for title, names in _SECTIONS.items()}
    placed = {name for names in sections.values() for name in names}
    sections["Further names for plugins"] = [name for name in fbrun.__all__ if name not in placed]
    lines = [_OPENING]
    for title, names in sections.items():
        lines.append(f"## {title}\n")
        for name in names:
            lines += _entry(f"fbrun.{name}", getattr(fbrun, name))
    for name in _MODULES:
        module = import_module(f"fbrun.{name}")
        lines.append(f"## fbrun.{name}\n")
        for member in module.__all__:
            lines += _entry(f"{name}.{member}", getattr(module, member))
    return "\n".join(lines)


def _entry(name: str, value: Any) -> Iterator[str]:
    """Constants and type aliases have no docstring of their own, and are described where they are used."""
    if not str(getattr(value, "__module__", "")).startswith("fbrun") or not callable(value):
        return
    yield f"### {name}\n"
    text = inspect.cleandoc(value.__doc__ or "")
    own, has_settings, _ = text.partition("\nOther Parameters\n")
    yield _as_markdown(own)
    if has_settings:
        yield f"{_SETTINGS_PAGE}\n"
    members = _members(value) if isinstance(value, type) else []
    if members:
        yield "\n".join(["**Methods and properties**\n", *members, ""])


def _members(kind: type) -> list[str]:
    lines = []
    for name, member in vars(kind).items():
        is_property = isinstance(member, property | cached_property)
        if name.startswith("_") or not (is_property or inspect.isroutine(member)) or not member.__doc__:
            continue
        parameters = (
            [] if is_property else [p for p in inspect.signature(getattr(kind, name)).parameters if p != "self"]
        )
        call = name if is_property else f"{name}({', '.join(parameters)})"
        summary = re.split(r"\n\n\w[\w ]*\n---", inspect.cleandoc(member.__doc__))[0]
        lines.append(f"- `{call}`: {' '.join(summary.split())}")
    return lines


def _as_markdown(docstring: str) -> str:
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    parts = [summary.strip() + "\n"]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        parts.append(f"**{title}**\n")
        if title == "Examples":
            parts.append(f"```pycon\n{body.strip()}\n```\n")
        elif title in ("Notes", "See Also"):
            parts.append(body.strip() + "\n")
        else:
            items = re.findall(r"^(\S.*)\n?((?:^ +.*\n?|^\n)*)", body, flags=re.MULTILINE)
            parts.append("".join(f"- `{head}` {' '.join(text.split())}".rstrip() + "\n" for head, text in items))
    return "\n".join(parts)
