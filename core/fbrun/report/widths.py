"""Which of a table's columns must wrap for it to fit a line."""

from fbrun.contracts.exhibits import TextTable

_NARROWEST = 14
_GAP = 2


def longest(table: TextTable) -> list[int]:
    """Each column's longest cell, in characters."""
    return [max(map(len, column), default=0) for column in table.cells.to_numpy().T]


def wrapped(table: TextTable, line: int) -> dict[int, int]:
    """The width in characters of each column that wraps, by position. The widest text gives way first."""
    cells = longest(table)
    widths = [max(width, len(str(header))) for width, header in zip(cells, table.cells, strict=True)]
    of_text = [place for place, header in enumerate(table.cells) if header not in table.numeric]
    room = line - _GAP * len(widths) - sum(width for place, width in enumerate(widths) if place not in of_text)
    limit = min(max(widths, default=0), line)
    while limit > _NARROWEST and sum(min(widths[place], limit) for place in of_text) > room:
        limit -= 1
    if limit <= _NARROWEST:  # it cannot be made to fit, so only long text is worth wrapping
        limit = line // 3
    return {place: limit for place in of_text if cells[place] > limit}
