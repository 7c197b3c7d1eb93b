"""Opening CSV, Parquet, Stata, SAS and Excel files as a Table."""

import csv
import io
import threading
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from fbrun.data.table import Table
from fbrun.errors import InputError, suggest
from fbrun.settings import Dataset

_SEPARATORS = ",;\t|"
_HEADER_LINES = 100
_STATA_PERIODS = {"%tm": (12, "m"), "%tq": (4, "q")}


def read_table(path: Path, dataset: Dataset) -> Table:
    if not path.stat().st_size:
        raise InputError(f"{path.name} is empty. Export the data again.")
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path)
        if suffix in (".dta", ".sas7bdat", ".xpt"):
            return _read_statistical(path, dataset.encoding)
        if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
            return _read_workbook(path, dataset)
        return _read_text(path, dataset)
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


def _read_workbook(path: Path, dataset: Dataset) -> Table:
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine")
    if dataset.sheet is not None:
        if dataset.sheet not in sheets:
            raise InputError(f"{path.name} has no sheet '{dataset.sheet}'. {suggest(dataset.sheet, sheets)}")
        sheets = {dataset.sheet: sheets[dataset.sheet]}
    tops = [
        ((name, line), [str(cell).strip() for cell in row])
        for name, sheet in sheets.items()
        for line, row in enumerate(sheet.head(_HEADER_LINES).to_numpy(), start=1)
    ]
    headers = _headers(path, tops, dataset.named_columns())
    if len(holders := dict.fromkeys(name for (name, _), _ in headers)) > 1:
        raise InputError(f"{path.name} has these columns in sheets {', '.join(holders)}. Pick one with --sheet.")
    (name, line), columns = headers[0]
    return _below_header(sheets[name].iloc[line:], path, columns, "row")


def _read_text(path: Path, dataset: Dataset) -> Table:
    with io.TextIOWrapper(pa.input_stream(path), dataset.encoding or "utf-8-sig") as stream:
        text = stream.read().removeprefix("\ufeff")
    top = list(islice(io.StringIO(text[: 1 << 22]), _HEADER_LINES))
    candidates = [
        ((separator, line), [cell.strip() for cell in next(csv.reader([content], delimiter=separator), [])])
        for line, content in enumerate(top, start=1)
        for separator in _SEPARATORS
    ]
    (separator, line), columns = _headers(path, candidates, dataset.named_columns())[0]

    skipped: list[int] = []
    ragged: list[Any] = []

    def note_ragged(row: Any) -> str:
        if row.text.strip(" \t\x1a" + separator):
            ragged.append(row)
        skipped.append(row.number)
        return "skip"

    positions = [str(position) for position in range(len(columns))]
    # Arrow, because pandas pads a short row without a word, and a cut-off file would pass.
    frame = arrow_csv.read_csv(
        io.BytesIO(text[sum(map(len, top[:line])) :].encode() + b"\n"),
        arrow_csv.ReadOptions(column_names=positions, use_threads=False),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=note_ragged
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
    ).to_pandas()
    if ragged:
        row = ragged[0]
        raise InputError(
            f"{path.name}, line {line + row.number}, has {row.actual_columns} fields where the header has "
            f"{len(columns)}: '{row.text[:80]}'. Complete or delete that line, and quote any text that "
            "holds the separator."
        )
    frame.index = np.setdiff1d(np.arange(len(frame) + len(skipped)) + 1, skipped) + line - 1
    return _below_header(frame, path, columns, "line")


def _headers(
    path: Path, rows: Iterable[tuple[tuple[str, int], list[str]]], named: Sequence[str]
) -> list[tuple[tuple[str, int], list[str]]]:
    """The rows that hold all the named columns, in order."""
    rows, wanted = list(rows), {name.casefold() for name in named}
    found = [len(wanted & {cell.casefold() for cell in cells}) for _, cells in rows]
    if headers := [row for row, number in zip(rows, found, strict=True) if number == len(wanted)]:
        return headers
    _, closest = max(zip(found, (cells for _, cells in rows), strict=True), key=_fit, default=(0, []))
    absent = next(name for name in named if name.casefold() not in {cell.casefold() for cell in closest})
    raise InputError(f"{path.name} has no column '{absent}'. {suggest(absent, filter(None, closest))}")


def _fit(candidate: tuple[int, list[str]]) -> tuple[int, int]:
    return candidate[0], len(candidate[1])


def _below_header(body: pd.DataFrame, path: Path, columns: list[str], unit: str) -> Table:
    body = body[(body != "").any(axis=1)]
    return Table(path.name, columns, lambda position: body.iloc[:, position], body.index.to_numpy() + 1, unit)
