"""Writing one output file."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

Content = bytes | pd.DataFrame | Callable[[Path], None]


def save(content: Content, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif not isinstance(content, pd.DataFrame):
        content(path)
    elif path.suffix == ".parquet":
        content.to_parquet(path, index=False)
    else:
        _as_text_cells(content).to_csv(path, index=False, lineterminator="\n")


def _as_text_cells(table: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet would run a cell that starts with = + - or @, so such text gets an apostrophe."""
    table = table.set_axis(_inert(pd.Series(table.columns)), axis=1)
    for position, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "O":
            table.isetitem(position, _inert(column).array)
    return table


def _inert(cells: pd.Series) -> pd.Series:
    """The cells as text, with an apostrophe before any that a spreadsheet would take for a formula."""
    text = cells.astype("str")
    is_number = text.str.fullmatch(r"[-+]\d*\.?\d+([eE][-+]?\d+)?")
    return text.mask(text.str.match(r"[-=+@\t\r]") & ~is_number, "'" + text)
