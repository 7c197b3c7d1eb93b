"""Period arithmetic, in whole months counted from January 1970."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fbrun.base.arrays import Dates, Ints

DATE = np.dtype("datetime64[s]")
FREQUENCIES = {"monthly": 1, "quarterly": 3, "semiannual": 6, "annual": 12}


def month_of(dates: ArrayLike) -> Ints:
    """The month that holds each date.

    Parameters
    ----------
    dates : array-like of datetime64

    Returns
    -------
    ndarray of int
        Months counted from January 1970, which is 0.
    """
    return np.asarray(dates).astype("datetime64[M]").astype(np.int64)


def month_start(months: ArrayLike) -> Dates:
    """The first day of each month.

    Parameters
    ----------
    months : array-like of int
        Months counted from January 1970, which is 0.

    Returns
    -------
    ndarray of datetime64
    """
    return np.asarray(months, dtype=np.int64).astype("datetime64[M]").astype(DATE)


def month_end(months: ArrayLike) -> Dates:
    """The last day of each month, at the midnight that starts it.

    Parameters
    ----------
    months : array-like of int
        Months counted from January 1970, which is 0.

    Returns
    -------
    ndarray of datetime64
    """
    return month_start(np.asarray(months) + 1) - np.timedelta64(1, "D")


def nearest_month(dates: Dates) -> Ints:
    """The month whose end is closest to each date, so that a 53-week year ending 2 January counts as December.

    Parameters
    ----------
    dates : ndarray of datetime64

    Returns
    -------
    ndarray of int
        Months counted from January 1970, which is 0.
    """
    months = month_of(dates)
    days = dates.astype("datetime64[D]")
    since_last_end = days - month_end(months - 1)
    until_next_end = month_end(months) - days
    return np.where(since_last_end < until_next_end, months - 1, months)


def months_before(dates: ArrayLike, months: int) -> Dates:
    """The same day of the month some months earlier, or that month's last day if it is too short.

    Parameters
    ----------
    dates : array-like of datetime64
    months : int
        How many months to go back.

    Returns
    -------
    ndarray of datetime64
    """
    return (pd.DatetimeIndex(np.asarray(dates)) - pd.DateOffset(months=months)).to_numpy(DATE)


def refits(origins: Dates, refit: int) -> tuple[Dates, Ints]:
    """The earliest of the sorted origins in each calendar block of `refit` months, and its position."""
    block_starts = range(0)
    if len(origins):
        first, last = month_of(origins[[0, -1]]).tolist()
        block_starts = range(first - first % refit, last + 1, refit)
    starts = np.unique(np.searchsorted(origins, month_start(block_starts)))
    return origins[starts].astype(DATE), starts


def day(date: np.datetime64 | pd.Timestamp) -> str:
    """A date as YYYY-MM-DD."""
    return pd.Timestamp(date).date().isoformat()
