"""Writing a table of registry.toml, with comments."""

import json
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from fbrun.base.messages import printable


class Line(NamedTuple):
    """One line of a TOML table."""

    key: str  # if empty, the line holds only the comment
    value: Any  # None leaves it for the user to fill in
    comment: str = ""
    active: bool = True  # if false, the line is commented out


def section(title: str, lines: Iterable[Line]) -> str:
    """The text of one TOML table."""
    return "\n".join([f"[{title}]", *map(_text, lines)]) + "\n"


def _text(line: Line) -> str:
    if not line.key:
        return textwrap.fill(
            printable(line.comment), 120, initial_indent="# ", subsequent_indent="#   ", break_on_hyphens=False
        )
    value = "" if line.value is None else line.value
    text = f"{line.key} = {_literal(value)}"
    if line.value is None or not line.active:
        text = f"# {text}"
    if not line.comment:
        return text
    comment = "".join(filter(str.isprintable, line.comment))
    return f"{text:31} # {comment}"


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = [f"{_literal(str(key))} = {_literal(item)}" for key, item in value.items()]
        return "{ " + ", ".join(pairs) + " }"
    # JSON's strings, numbers and lists are TOML's too, but for one control character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
