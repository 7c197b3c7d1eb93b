"""Delimited text, as columns of strings."""

import csv
import io
import zipfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from fbrun.base.errors import InputError
from fbrun.base.limits import in_memory
from fbrun.data.files.headers import HEADER_LINES, Candidate, Named, column_name, headers
from fbrun.data.table import Table

_SEPARATORS = ",;\t|"
_CHUNK = 1 << 22
_TEXT_SUFFIXES = ("", ".csv", ".tsv", ".txt", ".tab", ".dat")


def read_text(path: Path, named: Named, encoding: str | None, only: Sequence[str]) -> Table:
    with io.TextIOWrapper(_unpacked(path), encoding or "utf-8") as stream:
        start = stream.read(_CHUNK).removeprefix("\ufeff")
        top = list(islice(io.StringIO(start), HEADER_LINES))
        csv.field_size_limit(max(csv.field_size_limit(), _CHUNK))  # with the wrong separator, a line is one field
        candidates = [_row(top, start_line, separator) for start_line in range(len(top)) for separator in _SEPARATORS]
        (separator, header_line), columns = headers(path, candidates, named)[0]
        header_end = sum(map(len, top[:header_line]))
        body = bytearray(start[header_end:].encode())
        while chunk := stream.read(_CHUNK):
            body += chunk.encode()
            held_whole(path, len(body))  # an archive's size shows only now
    body += b"\n"

    wanted = {name.casefold() for name in only}
    positions = [position for position, name in enumerate(columns) if not wanted or name.casefold() in wanted]
    cells, lines = _parsed(
        path, body, separator=separator or ",", width=len(columns), positions=positions, header_line=header_line
    )
    is_filled = np.zeros(len(lines), bool)
    for column in cells.columns:
        is_filled |= compute.binary_length(column).to_numpy() > 0
    rows = np.flatnonzero(is_filled)

    def fetch(position: int) -> pd.Series:
        column = cells.column(position)
        if is_filled[: len(rows)].all():  # any blank rows are at the end, so a slice saves a copy
            return pd.Series(column[: len(rows)], dtype="str")
        return pd.Series(column.take(rows), dtype="str")

    return Table(path.name, [columns[position] for position in positions], fetch, lines[rows], "line")


def _row(lines: list[str], start: int, separator: str) -> Candidate:
    """The row that starts at a line. It is placed by the line on which it ends, since a cell may hold line breaks."""
    reader = csv.reader(lines[start:], delimiter=separator)
    cells = list(map(column_name, next(reader, [])))
    return (separator, start + reader.line_num), cells


def held_whole(path: Path, size: int) -> None:
    """Refuse a file that must be held whole, if its `size` in bytes is too much for the memory."""
    in_memory(size, path.name, "Keep fewer columns, or save it as Parquet, which is read a column at a time.")


def _unpacked(path: Path) -> IO[bytes]:
    if path.suffix.lower() != ".zip":
        stream: IO[bytes] = pa.input_stream(path)
        return stream
    with zipfile.ZipFile(path) as archive:
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
        names = [name for name in names if not Path(name).name.startswith(".")]  # a Mac adds hidden files of its own
        if len(names) != 1 or Path(names[0]).suffix.lower() not in _TEXT_SUFFIXES:
            raise InputError(f"{path.name} holds {', '.join(names[:5]) or 'nothing'}, not one text file. Unzip it.")
        return archive.open(names[0])


def _parsed(
    path: Path, body: bytearray, separator: str, width: int, positions: list[int], header_line: int
) -> tuple[pa.Table, np.ndarray]:
    """The cells, and each row's line number.

    Arrow does the parsing, because pandas silently pads a short row, so that a cut-off file would pass.
    """
    skipped: list[int] = []
    ragged: list[Any] = []

    def note_ragged(row: Any) -> str:
        if not ragged and row.text.strip(" \t\x1a" + separator):
            ragged.append(row)
        skipped.append(row.number)
        return "skip"

    names = [str(position) for position in range(width)]
    cells = arrow_csv.read_csv(
        pa.BufferReader(body),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=4 * _CHUNK),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=note_ragged
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), include_columns=[names[position] for position in positions]
        ),
    )
    if ragged:
        row = ragged[0]
        raise InputError(
            f"{path.name}, line {header_line + row.number}, has {row.actual_columns} fields where the header has "
            f"{width}: '{row.text[:80]}'. Complete or delete that line, and quote any text that holds the separator."
        )
    # Arrow numbers rows from 1, and the skipped ones count.
    row_numbers = np.arange(len(cells) + len(skipped)) + 1
    return cells, header_line + np.delete(row_numbers, np.array(skipped, int) - 1)
