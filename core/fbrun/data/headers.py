"""Finding the header among a file's top rows."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from fbrun.errors import InputError, suggest

HEADER_LINES = 100
Candidate: TypeAlias = tuple[tuple[str, int], list[str]]  # a separator or a sheet, a line, and its cells


def headers(path: Path, rows: Iterable[Candidate], named: Sequence[str]) -> list[Candidate]:
    """The rows that hold all the named columns, in order. With none named, those that fill most of the width."""
    rows, wanted = list(rows), {name.casefold() for name in named}
    if not wanted:
        return _full_rows(rows)
    found = [len(wanted & {cell.casefold() for cell in cells}) for _, cells in rows]
    if complete := [row for row, number in zip(rows, found, strict=True) if number == len(wanted)]:
        return complete
    closest = max(zip(found, rows, strict=True), key=lambda each: (each[0], len(each[1][1])), default=(0, (0, [])))[1][
        1
    ]
    absent = next(name for name in named if name.casefold() not in {cell.casefold() for cell in closest})
    raise InputError(f"{path.name} has no column '{absent}'. {suggest(absent, filter(None, closest))}")


def _full_rows(rows: list[Candidate]) -> list[Candidate]:
    filled = [sum(map(bool, cells)) for _, cells in rows]
    full = [row for row, count in zip(rows, filled, strict=True) if count > 0.7 * max(filled)]
    # The first sets the separator or sheet: decimal commas can split later rows as finely as the separator does.
    return [row for row in full if row[0][0] == full[0][0][0]] or [(("", 0), [])]
