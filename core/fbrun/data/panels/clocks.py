"""Putting origins and dates of publication on one clock, so that times in different zones compare as instants."""

from datetime import timezone

import numpy as np
import pandas as pd

from fbrun.base.arrays import Dates
from fbrun.base.errors import InputError
from fbrun.data.cells.dates import When
from fbrun.data.table import Table

_WIDEST_OFFSET = np.timedelta64(26, "h")  # between any two zones


def on_one_clock(table: Table, columns: list[str]) -> list[Dates]:
    """The columns' times, on the clock of the first that states a zone."""
    whens = [table.dates(column) for column in columns]
    # A column that holds only midnights holds plain dates, whatever zone it was saved with.
    zoned = [when.offsets is not None and _has_times(when) for when in whens]
    if not any(zoned):
        return [when.dates for when in whens]

    first = zoned.index(True)
    # The most easterly of its offsets, so that no time falls back into an earlier day.
    clock = timezone(pd.Series(whens[first].offsets).max().to_pytimedelta())
    times = [when.in_zone(clock) if is_zoned else when.dates for when, is_zoned in zip(whens, zoned, strict=True)]
    for column, when, own in zip(columns, whens, times, strict=True):
        is_close = np.abs(own - times[first]) < _WIDEST_OFFSET
        if when.offsets is None and _has_times(when) and is_close.any():
            raise InputError(
                f"{table.cell(int(is_close.argmax()), column)}: this time states no zone, and {columns[first]} does, "
                "so there is no telling which came first. Give both a zone, or neither."
            )
    return times


def _has_times(when: When) -> bool:
    return bool((when.dates > when.dates.astype("datetime64[D]")).any())
