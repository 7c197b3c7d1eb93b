"""Writing a table of registry.toml, with comments."""

import json
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from fbrun.base.messages import printable


class Line(NamedTuple):
    key: str
    value: Any  # None leaves it for the user to fill in
    comment: str = ""
    active: bool = True


def section(title: str, entries: Iterable[Line]) -> str:
    lines = [f"[{title}]"]
    for key, value, comment, active in entries:
        if not key:  # a remark on a line of its own
            lines += textwrap.wrap(
                printable(comment), 120, initial_indent="# ", subsequent_indent="#   ", break_on_hyphens=False
            )
            continue
        line = "# " * (value is None or not active) + f"{key} = {_literal('' if value is None else value)}"
        lines.append(f"{line:31} # {''.join(filter(str.isprintable, comment))}" if comment else line)
    return "\n".join(lines) + "\n"


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_literal(str(key))} = {_literal(each)}" for key, each in value.items()) + " }"
    # JSON's strings, numbers and lists are TOML's too, but for one control character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
