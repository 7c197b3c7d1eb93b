"""Opening CSV, Parquet, Stata, SAS and Excel files as a Table."""

import threading
from collections.abc import Sequence
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from fbrun.base.errors import InputError
from fbrun.base.settings import FileFormat
from fbrun.data.cells.missing import MissingCodes
from fbrun.data.files import statistical, workbooks
from fbrun.data.files.headers import Named, spellings
from fbrun.data.files.text import held_whole, read_text
from fbrun.data.table import Table

_TOP_ROWS = 1000


def read_table(path: Path, named: Named, dataset: FileFormat, only: Sequence[str] = ()) -> Table:
    """The table whose header holds the `named` columns. With `only`, other columns may be left unread."""
    return configured_table(_opened(path, named, dataset, only), named, dataset)


def configured_table(table: Table, named: Named, dataset: FileFormat) -> Table:
    table.decimal, table.date_format = dataset.decimal, dataset.date_format
    table.missing = MissingCodes(dataset.missing)
    for names in map(spellings, named):
        table.find(next(filter(table.has, names), names[0]))
    return table


def _opened(path: Path, named: Named, dataset: FileFormat, only: Sequence[str]) -> Table:
    if not path.stat().st_size:
        raise InputError(f"{path.name} is empty. Export the data again.")
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path)
        held_whole(path, path.stat().st_size)
        if suffix in statistical.SUFFIXES:
            return statistical.read_statistical(path, dataset.encoding)
        if suffix in workbooks.SUFFIXES:
            return workbooks.read_workbook(path, named, dataset.sheet)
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
    source = pa.OSFile(str(path))
    file = parquet.ParquetFile(source)
    names = file.schema_arrow.names

    readers = threading.local()

    def reader() -> parquet.ParquetFile:
        """One for each thread, so that they can read columns side by side."""
        if not hasattr(readers, "own"):
            readers.own = parquet.ParquetFile(source, metadata=file.metadata)
        return readers.own

    @cache
    def top_rows() -> pa.Table:
        return pa.Table.from_batches(islice(reader().iter_batches(_TOP_ROWS), 1), file.schema_arrow)

    def fetch(position: int) -> pd.Series:
        return _as_series(reader().read([names[position]], use_threads=False))

    def fetch_top(position: int) -> pd.Series:
        return _as_series(top_rows().select([position]))

    columns = ["" if name.startswith("__index_level_") else name.strip() for name in names]
    return Table(path.name, columns, fetch, np.arange(1, file.metadata.num_rows + 1), fetch_top=fetch_top)


def _as_series(column: pa.Table) -> pd.Series:
    if column.num_columns == 1 and column.field(0).type == pa.float64():  # the usual predictor, which needs no schema
        return pd.Series(column[0].to_numpy(), copy=False)
    frame: pd.DataFrame = column.to_pandas(date_as_object=False)
    if not frame.shape[1]:  # pandas had saved it as the index
        frame = frame.reset_index()
    return frame.iloc[:, 0]
