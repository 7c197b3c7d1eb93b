"""The columns of the user's files, by their roles."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fbrun import Table

_USUAL_NAMES = {
    "security": ("security", "permno"),
    "date": ("date", "dlycaldt", "anndats"),
    "return": ("return", "ret", "dlyret"),
    "time": ("time", "anntims"),
}


def names_for(role: str, columns: Mapping[str, str]) -> tuple[str, ...]:
    return (columns[role],) if role in columns else _USUAL_NAMES[role]


def column_for(table: Table, role: str, columns: Mapping[str, str], needed: bool = True) -> str:
    """The one named for the role, or else one with a usual name; "" if there is none and none is needed."""
    found = columns.get(role) or next(filter(table.has, _USUAL_NAMES[role]), role * needed)
    return table.find(found) if found else ""


def identifiers(table: Table, column: str) -> tuple[np.ndarray, pd.Index]:
    """Each row's position among the distinct ones, or -1."""
    codes, texts = table.coded(column)
    # A column with blanks is often saved as floats.
    positions, distinct = pd.factorize(texts.str.replace(r"^(\d+)\.0+$", r"\1", regex=True))
    return positions.astype(np.int32)[codes], distinct
