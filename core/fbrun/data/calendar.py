"""Period arithmetic, in whole months counted from January 1970."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fbrun.base.arrays import Dates, Ints

DATE = np.dtype("datetime64[s]")
FREQUENCIES = {"monthly": 1, "quarterly": 3, "semiannual": 6, "annual": 12}


def month_of(dates: ArrayLike) -> Ints:
    return np.asarray(dates).astype("datetime64[M]").astype(np.int64)


def month_start(months: ArrayLike) -> Dates:
    return np.asarray(months, dtype=np.int64).astype("datetime64[M]").astype(DATE)


def month_end(months: ArrayLike) -> Dates:
    return month_start(np.asarray(months) + 1) - np.timedelta64(1, "D")


def nearest_month(dates: Dates) -> Ints:
    """The month whose end is closest, so that a 53-week year ending 2 January counts as December."""
    months, days = month_of(dates), dates.astype("datetime64[D]")
    return np.where(days - month_end(months - 1) < month_end(months) - days, months - 1, months)


def months_before(dates: ArrayLike, months: int) -> Dates:
    return (pd.DatetimeIndex(np.asarray(dates)) - pd.DateOffset(months=months)).to_numpy(DATE)


def refits(origins: Dates, refit: int) -> tuple[Dates, Ints]:
    """The earliest of the sorted origins in each calendar block of `refit` months, and its position."""
    first, last = month_of(origins[[0, -1]]).tolist() if len(origins) else (0, -1)
    starts = np.unique(np.searchsorted(origins, month_start(range(first - first % refit, last + 1, refit))))
    return origins[starts].astype(DATE), starts


def day(date: np.datetime64 | pd.Timestamp) -> str:
    return pd.Timestamp(date).date().isoformat()
