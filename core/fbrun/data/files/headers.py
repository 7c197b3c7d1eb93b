"""Finding the header among a file's top rows."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from fbrun.base.errors import MissingColumn
from fbrun.base.messages import suggest

HEADER_LINES = 100
Candidate: TypeAlias = tuple[tuple[str, int], list[str]]  # ((a separator or a sheet, a line), the line's cells)
Named: TypeAlias = Sequence[str | tuple[str, ...]]  # of a tuple, any one will do
_NO_HEADER: Candidate = (("", 0), [])
_FULL = 0.7  # a header fills more than this share of the cells that the fullest row fills


def column_name(cell: object) -> str:
    """A heading as one line of text, even if it wraps in its cell."""
    text = str(cell)
    if not text.isprintable():  # every cell of a file's top rows comes here, and few need the slow pattern
        text = re.sub(r"\s*[\x00-\x1f]\s*", " ", text)
    return text.strip()


def spellings(name: str | tuple[str, ...]) -> tuple[str, ...]:
    return (name,) if isinstance(name, str) else name


def headers(path: Path, rows: Iterable[Candidate], named: Named) -> list[Candidate]:
    """The rows that hold all the named columns, in order. With none named, those that fill most of the width."""
    candidates = list(rows)
    if not named:
        return _full_rows(candidates)
    complete = [(place, cells) for place, cells in candidates if not _absent(named, cells)]
    if complete:
        return complete

    # The likeliest header lacks the fewest names. Among those, it is the widest.
    all_cells = [cells for _, cells in candidates] or [[]]
    closest = min(all_cells, key=lambda cells: (len(_absent(named, cells)), -len(cells)))
    absent = _absent(named, closest)[0]
    raise MissingColumn(f"{path.name} has no column '{absent}'. {suggest(absent, filter(None, closest))}")


def _absent(named: Named, cells: list[str]) -> list[str]:
    present = {cell.casefold() for cell in cells}
    return [names[0] for names in map(spellings, named) if present.isdisjoint(map(str.casefold, names))]


def _full_rows(rows: list[Candidate]) -> list[Candidate]:
    n_filled = [len(cells) - cells.count("") for _, cells in rows]
    threshold = _FULL * max(n_filled, default=0)
    full = [row for row, count in zip(rows, n_filled, strict=True) if count > threshold]
    if not full:
        return [_NO_HEADER]
    # The first sets the separator or sheet: decimal commas can split later rows as finely as the separator does.
    return [row for row in full if _separator_or_sheet(row) == _separator_or_sheet(full[0])]


def _separator_or_sheet(row: Candidate) -> str:
    (separator_or_sheet, _line), _cells = row
    return separator_or_sheet
