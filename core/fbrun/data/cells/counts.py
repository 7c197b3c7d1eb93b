"""Integer time: periods that are numbered 1, 2, 3, and have no dates."""

import numpy as np

from fbrun.base.arrays import Floats
from fbrun.data.calendar import INTEGERS
from fbrun.data.cells.dates import When
from fbrun.data.cells.parsing import Unreadable

LARGEST_COUNT = 500_000  # so that every stand-in is a date that Python can hold
_YEARS = (1000, 3000)
_FEWEST = 3  # so that one or two mistyped years are refused, and do not turn the others into counts


def look_like_counts(distinct: Floats, could_be_dates: bool) -> bool:
    """Whole numbers that cannot be years, nor the days that Excel, SAS and Stata have counted for decades."""
    if not len(distinct) or (distinct % 1).any():
        return False
    if not could_be_dates or distinct.max() < _YEARS[0] or np.count_nonzero(distinct < _YEARS[0]) >= _FEWEST:
        return bool(np.median(distinct) <= LARGEST_COUNT / 5)
    return bool(distinct.max() < 10_000 and np.count_nonzero(distinct >= _YEARS[1]) >= _FEWEST)


def stand_ins(counts: Floats) -> When:
    is_unusable = (counts % 1 > 0) | (np.abs(counts) > LARGEST_COUNT)
    if is_unusable.any():
        raise Unreadable(
            int(is_unusable.argmax()),
            f"cannot number a period. Integer time takes whole numbers up to {LARGEST_COUNT:,}, and no dates",
        )
    dates = INTEGERS.last_day(np.nan_to_num(counts))
    return When(np.where(np.isnan(counts), np.datetime64("NaT", "s"), dates), are_counts=True)
