"""Excel and OpenDocument workbooks."""

from pathlib import Path
from typing import Any

import pandas as pd

from fbrun.base.errors import InputError
from fbrun.base.messages import suggest
from fbrun.data.files.headers import HEADER_LINES, Named, column_name, headers
from fbrun.data.table import Table

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read_workbook(path: Path, named: Named, sheet: str | None) -> Table:
    with pd.ExcelFile(path, engine="calamine") as workbook:
        names = list(map(str, workbook.sheet_names))
        if sheet is not None and sheet not in names:
            raise InputError(f"{path.name} has no sheet '{sheet}'. {suggest(sheet, names)}")
        wanted = names if sheet is None else [sheet]
        sheets = pd.read_excel(workbook, wanted, header=None, dtype=object, na_filter=False)
        name, header_line, columns = _header(path, sheets, named)
        book: Any = workbook.book
        merged = book.get_sheet_by_name(name).merged_cell_ranges or ()

    cells = sheets[name]
    body = cells.to_numpy(copy=True)
    for (top, left), (bottom, _) in merged:
        # A cell that is merged down several rows shows its value beside each of them.
        if header_line <= top < len(body) and left < body.shape[1]:
            body[top : bottom + 1, left] = body[top, left]
    rows = pd.DataFrame(body, dtype=object)[(cells != "").any(axis=1) & (cells.index >= header_line)]
    lines, others = rows.index.to_numpy() + 1, [other for other in names if other != name]
    return Table(path.name, columns, lambda position: rows.iloc[:, position], lines, sheets=[name, *others])


def _header(path: Path, sheets: dict[str, pd.DataFrame], named: Named) -> tuple[str, int, list[str]]:
    """The sheet and line that hold the named columns, and all the names on that line."""
    top_rows = [
        ((name, line), list(map(column_name, row)))
        for name, cells in sheets.items()
        for line, row in enumerate(cells.head(HEADER_LINES).to_numpy(), start=1)
    ]
    found = headers(path, top_rows, named)
    holders = dict.fromkeys(name for (name, _), _ in found)
    if len(holders) > 1:
        raise InputError(f"{path.name} has these columns in sheets {', '.join(holders)}. Pick one with --sheet.")
    (name, line), columns = found[0]
    if not name:
        raise InputError(f"{path.name} has no cells in the sheet {', '.join(sheets)}. Check the file, and --sheet.")
    return name, line, columns
