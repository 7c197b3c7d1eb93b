"""Opening CSV, Parquet, Stata, SAS and Excel files as a Table."""

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pyarrow import parquet

from fbrun.data.headers import HEADER_LINES, Named, column_name, headers, spellings
from fbrun.data.table import Table
from fbrun.data.text import held_whole, read_text
from fbrun.errors import InputError, suggest
from fbrun.settings import Dataset

_STATA_PERIODS = {"%tm": (12, "m"), "%tq": (4, "q")}


def read_table(path: Path, named: Named, dataset: Dataset, only: Sequence[str] = ()) -> Table:
    """The table whose header holds the `named` columns. With `only`, other columns may be left unread."""
    return configured_table(_opened(path, named, dataset, only), named, dataset)


def configured_table(table: Table, named: Named, dataset: Dataset) -> Table:
    table.decimal, table.date_format = dataset.decimal, dataset.date_format
    for names in map(spellings, named):
        table.find(next(filter(table.has, names), names[0]))
    return table


def _opened(path: Path, named: Named, dataset: Dataset, only: Sequence[str]) -> Table:
    if not path.stat().st_size:
        raise InputError(f"{path.name} is empty. Export the data again.")
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path)
        held_whole(path, path.stat().st_size)
        if suffix in (".dta", ".sas7bdat", ".xpt"):
            return _read_statistical(path, dataset.encoding)
        if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
            return _read_workbook(path, named, dataset.sheet)
        return read_text(path, named, dataset.encoding, only)
    except InputError:
        raise
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path.name} cannot be read as {dataset.encoding or 'UTF-8'} text ({error}). Save it as UTF-8, "
            "or name its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from error
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(
            f"{path.name} cannot be read as a {suffix or 'text'} file ({error}). Check that it is complete "
            "and that its extension matches its format."
        ) from error


def _read_parquet(path: Path) -> Table:
    file = parquet.ParquetFile(path)
    names, one_reader = file.schema_arrow.names, threading.Lock()

    def fetch(position: int) -> pd.Series:
        with one_reader:
            column = file.read([names[position]])
        frame: pd.DataFrame = column.to_pandas(date_as_object=False)
        return (frame if frame.shape[1] else frame.reset_index()).iloc[:, 0]

    columns = ["" if name.startswith("__index_level_") else name.strip() for name in names]
    return Table(path.name, columns, fetch, np.arange(1, file.metadata.num_rows + 1))


def _read_statistical(path: Path, encoding: str | None) -> Table:
    import pyreadstat

    readers = {".dta": "read_dta", ".sas7bdat": "read_sas7bdat", ".xpt": "read_xport"}
    frame, meta = getattr(pyreadstat, readers[path.suffix.lower()])(path, encoding=encoding)
    for name, layout in meta.original_variable_types.items():
        # Stata counts months and quarters from 1960.
        if (layout or "")[:3] in _STATA_PERIODS:
            per_year, letter = _STATA_PERIODS[layout[:3]]
            number = frame[name].astype("Int64")
            frame[name] = (1960 + number // per_year).astype("str") + letter + (number % per_year + 1).astype("str")
    return Table.of(frame, path.name)


def _read_workbook(path: Path, named: Named, sheet: str | None) -> Table:
    with pd.ExcelFile(path, engine="calamine") as workbook:
        names = list(map(str, workbook.sheet_names))
        if sheet is not None and sheet not in names:
            raise InputError(f"{path.name} has no sheet '{sheet}'. {suggest(sheet, names)}")
        sheets = pd.read_excel(
            workbook, names if sheet is None else [sheet], header=None, dtype=object, na_filter=False
        )
    tops = [
        ((name, line), list(map(column_name, row)))
        for name, cells in sheets.items()
        for line, row in enumerate(cells.head(HEADER_LINES).to_numpy(), start=1)
    ]
    found = headers(path, tops, named)
    if len(holders := dict.fromkeys(name for (name, _), _ in found)) > 1:
        raise InputError(f"{path.name} has these columns in sheets {', '.join(holders)}. Pick one with --sheet.")
    (name, line), columns = found[0]
    body = sheets[name].iloc[line:]
    body = body[(body != "").any(axis=1)]
    return Table(path.name, columns, lambda position: body.iloc[:, position], body.index.to_numpy() + 1)
