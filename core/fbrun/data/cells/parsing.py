"""What the parsers of numbers and of dates share.

A column converts only if all the candidate formats that parse every one of its values agree.
"""

from typing import TypeVar

import numpy as np
import pandas as pd

from fbrun.base.arrays import Bools, Dates, Floats

_Values = TypeVar("_Values", Floats, Dates)

# Blank, the usual words, a spreadsheet's error values, and Stata's and SAS's . and .a
_MISSING = r"|na|n/a|n\.a\.|nan|nat|null|none|<na>|#n/a|#div/0!|#value!|#num!|\.[a-z]?"


class Unreadable(Exception):
    """The value at `position` stops a column from converting."""

    def __init__(self, position: int, problem: str) -> None:
        super().__init__(problem)
        self.position = position


def is_missing(text: pd.Series) -> Bools:
    return (text.isna() | text.str.fullmatch(_MISSING, case=False)).to_numpy(bool)


def agreed(readings: list[_Values], positions: np.ndarray, unparsed: str, ambiguous: str) -> tuple[int, _Values]:
    """The index and values of a reading that parses everything. `positions` place the values in their column."""
    failures = [np.flatnonzero(pd.isna(reading)) for reading in readings]
    best = int(np.argmin([len(failed) for failed in failures]))
    if len(failures[best]):
        raise Unreadable(int(positions[failures[best][0]]), unparsed)
    for reading, failed in zip(readings, failures, strict=True):
        if not len(failed) and (differs := np.flatnonzero(reading != readings[best])).size:
            raise Unreadable(int(positions[differs[0]]), ambiguous)
    return best, readings[best]
