"""Tables that users pass from Python."""

import hashlib
from typing import Any

import pandas as pd
import pyarrow as pa
from pandas.api import types

from fbrun.base.errors import InputError


def as_frame(data: Any) -> Any:
    """A pandas DataFrame from a polars one, an Arrow table or the like. Anything else is returned as it is."""
    if isinstance(data, pd.DataFrame | pd.Series) or not hasattr(data, "__arrow_c_stream__"):
        return data
    try:
        return pa.table(data).to_pandas(date_as_object=False)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(f"This {type(data).__name__} cannot be read as a table: {error}") from error


def with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Named levels of the index become columns, unless a column already has that name."""
    levels = [name for name in dict.fromkeys(frame.index.names) if name is not None and name not in frame.columns]
    return frame.reset_index(levels) if levels else frame


def frame_digest(frame: pd.DataFrame) -> str:
    for column, values in frame.items():
        refuse_nested(values, str(column), "the DataFrame")
    rows = pd.util.hash_pandas_object(frame).to_numpy()
    return hashlib.sha256(repr(list(frame.columns)).encode() + rows.tobytes()).hexdigest()


def refuse_nested(values: pd.Series, column: str, table: str) -> None:
    if values.dtype == object:
        is_nested = types.infer_dtype(values).startswith("mixed") and not values.map(types.is_hashable).all()
    else:
        is_nested = isinstance(values.dtype, pd.ArrowDtype) and pa.types.is_nested(values.dtype.pyarrow_dtype)
    if is_nested:
        raise InputError(
            f"{table}, column '{column}': its cells hold lists or the like, not single values. Drop the column, or "
            "spread it over several."
        )
