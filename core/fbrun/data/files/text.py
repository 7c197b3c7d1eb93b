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


def read_text(path: Path, named: Named, encoding: str | None, only: Sequence[str]) -> Table:
    with io.TextIOWrapper(_unpacked(path), encoding or "utf-8") as stream:
        start = stream.read(_CHUNK).removeprefix("\ufeff")
        top = list(islice(io.StringIO(start), HEADER_LINES))
        csv.field_size_limit(max(csv.field_size_limit(), _CHUNK))  # with the wrong separator, a line is one field
        candidates = [_row(top, line, separator) for line in range(len(top)) for separator in _SEPARATORS]
        (separator, line), columns = headers(path, candidates, named)[0]
        body = bytearray(start[sum(map(len, top[:line])) :].encode())
        while chunk := stream.read(_CHUNK):
            body += chunk.encode()
            held_whole(path, len(body))  # an archive's size shows only now
    body += b"\n"

    wanted = {name.casefold() for name in only}
    positions = [position for position, name in enumerate(columns) if not wanted or name.casefold() in wanted]
    cells, lines = _parsed(path, body, separator or ",", len(columns), positions, line)
    filled = np.zeros(len(lines), bool)
    for column in cells.columns:
        filled |= compute.binary_length(column).to_numpy() > 0
    rows = np.flatnonzero(filled)

    def fetch(position: int) -> pd.Series:
        column = cells.column(position)
        return pd.Series(column[: len(rows)] if filled[: len(rows)].all() else column.take(rows), dtype="str")

    return Table(path.name, [columns[position] for position in positions], fetch, lines[rows], "line")


def _row(lines: list[str], start: int, separator: str) -> Candidate:
    """With the line on which it ends, since a quoted cell may hold line breaks."""
    reader = csv.reader(lines[start:], delimiter=separator)
    cells = list(map(column_name, next(reader, [])))
    return (separator, start + reader.line_num), cells


def held_whole(path: Path, size: int) -> None:
    in_memory(size, path.name, "Keep fewer columns, or save it as Parquet, which is read a column at a time.")


def _unpacked(path: Path) -> IO[bytes]:
    if path.suffix.lower() != ".zip":
        stream: IO[bytes] = pa.input_stream(path)
        return stream
    with zipfile.ZipFile(path) as archive:
        # A Mac adds hidden files of its own.
        names = [
            each.filename for each in archive.infolist() if not each.is_dir() and Path(each.filename).name[0] != "."
        ]
        if len(names) != 1 or Path(names[0]).suffix.lower() not in ("", ".csv", ".tsv", ".txt", ".tab", ".dat"):
            raise InputError(f"{path.name} holds {', '.join(names[:5]) or 'nothing'}, not one text file. Unzip it.")
        return archive.open(names[0])


def _parsed(
    path: Path, body: bytearray, separator: str, width: int, positions: list[int], header_line: int
) -> tuple[pa.Table, np.ndarray]:
    """The cells, and each row's line. By Arrow, since pandas pads a short row unseen, and a cut-off file would pass."""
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
            column_types=dict.fromkeys(names, pa.string()), include_columns=[names[each] for each in positions]
        ),
    )
    if ragged:
        row = ragged[0]
        raise InputError(
            f"{path.name}, line {header_line + row.number}, has {row.actual_columns} fields where the header has "
            f"{width}: '{row.text[:80]}'. Complete or delete that line, and quote any text that holds the separator."
        )
    return cells, np.delete(np.arange(len(cells) + len(skipped)), np.array(skipped, int) - 1) + 1 + header_line
