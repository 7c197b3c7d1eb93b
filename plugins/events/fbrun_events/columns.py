"""The columns of the user's files, by their roles."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fbrun import Table

_USUAL_NAMES = {
    "security": ("security", "permno", "firm", "symbol"),
    "date": ("date", "dlycaldt", "anndats"),
    "return": ("return", "ret", "dlyret"),
    "time": ("time", "anntims"),
}


def names_for(role: str, columns: Mapping[str, str]) -> tuple[str, ...]:
    return (columns[role],) if role in columns else _USUAL_NAMES[role]


def column_for(table: Table, role: str, columns: Mapping[str, str], needed: bool = True) -> str:
    """The one named for the role, or else one with a usual name; "" if there is none and none is needed."""
    if columns.get(role):
        return table.find(columns[role])
    for name in _USUAL_NAMES[role]:
        if table.has(name):
            return table.find(name)
    if needed:
        return table.find(role)  # raises MissingColumn, with a suggestion
    return ""


def identifiers(table: Table, column: str) -> tuple[np.ndarray, pd.Index]:
    """Read a column of identifiers, taking "10001.0" to be "10001".

    Parameters
    ----------
    table : Table
    column : str

    Returns
    -------
    codes : ndarray
        Each row's position in `names`, or -1 if it is blank.
    names : Index
        The distinct identifiers, as text.
    """
    codes, texts = table.coded(column)
    # A column with blanks is often saved as floats.
    positions, distinct = pd.factorize(texts.str.replace(r"^(\d+)\.0+$", r"\1", regex=True))
    return positions.astype(np.int32)[codes], distinct
