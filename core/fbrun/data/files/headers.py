"""Finding the header among a file's top rows."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from fbrun.base.errors import MissingColumn
from fbrun.base.messages import suggest

HEADER_LINES = 100
Candidate: TypeAlias = tuple[tuple[str, int], list[str]]  # a separator or a sheet, a line, and its cells
Named: TypeAlias = Sequence[str | tuple[str, ...]]  # of a tuple, any one will do


def column_name(cell: object) -> str:
    """A heading that wraps in its cell is one line."""
    text = str(cell)  # every cell of a file's top rows comes here, and few need the slow pattern
    return (text if text.isprintable() else re.sub(r"\s*[\x00-\x1f]\s*", " ", text)).strip()


def spellings(name: str | tuple[str, ...]) -> tuple[str, ...]:
    return (name,) if isinstance(name, str) else name


def headers(path: Path, rows: Iterable[Candidate], named: Named) -> list[Candidate]:
    """The rows that hold all the named columns, in order. With none named, those that fill most of the width."""
    if not named:
        return _full_rows(list(rows))
    lacking = [(row, _absent(named, row[1])) for row in rows]
    if complete := [row for row, absent in lacking if not absent]:
        return complete
    (_, closest), absent = min(
        lacking, key=lambda each: (len(each[1]), -len(each[0][1])), default=((("", 0), []), _absent(named, []))
    )
    raise MissingColumn(f"{path.name} has no column '{absent[0]}'. {suggest(absent[0], filter(None, closest))}")


def _absent(named: Named, cells: list[str]) -> list[str]:
    present = {cell.casefold() for cell in cells}
    return [names[0] for names in map(spellings, named) if present.isdisjoint(map(str.casefold, names))]


def _full_rows(rows: list[Candidate]) -> list[Candidate]:
    filled = [sum(map(bool, cells)) for _, cells in rows]
    full = [row for row, count in zip(rows, filled, strict=True) if count > 0.7 * max(filled)]
    # The first sets the separator or sheet: decimal commas can split later rows as finely as the separator does.
    return [row for row in full if row[0][0] == full[0][0][0]] or [(("", 0), [])]
