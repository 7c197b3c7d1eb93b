"""What tables of returns and of factors share: a column of dates, a day, a week or a month apart."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from fbrun import InputError, Inputs, MissingColumn, Table
from fbrun.calendar import MONTHLY
from fbrun_valuation.portfolios.sorting import DAY, DAYS

DAILY, WEEKLY, MONTHS = "1d", "1w", "1m"
ADJECTIVES = {DAILY: "daily", WEEKLY: "weekly", MONTHS: "monthly"}
DATE_NAMES = ("date", "mthcaldt", "dlycaldt", "month", "dateff")
_GAPS = {DAILY: (1, 4), WEEKLY: (6, 8), MONTHS: (27, 33)}  # in days
_MONTH_EDGE = 7  # days


def read_dated(
    inputs: Inputs, data: Path | pd.DataFrame, names: Sequence[str], what: str, only: Sequence[str] = ()
) -> tuple[Table, str]:
    """The table, and its column of dates: the first of these `names` that it has, or else one with no name."""
    if isinstance(data, pd.DataFrame) and isinstance(data.index, pd.DatetimeIndex | pd.PeriodIndex):
        data = data.rename_axis(str(data.index.name or "date"))
    try:
        table = inputs.read(data, [tuple(names)], only, name=what)
    except MissingColumn as absent:
        try:
            table = inputs.read(data, [""], only and [*only, ""], name=what)
        except InputError:
            raise absent from None
        return table, ""
    return table, table.find(next(filter(table.has, names)))


def period_ends(table: Table, column: str, series: np.ndarray | None = None) -> tuple[str, np.ndarray]:
    """The length of the periods, and the last day of each row's. `series` tells a long table's series apart."""
    days = table.dates(column).dates.astype(DAYS)
    rows = pd.DataFrame({"series": 0 if series is None else series, "day": days})
    rows = rows[rows.series % (rows.series.max() // 200 + 1) == 0]  # some series are enough
    rows = rows.dropna().drop_duplicates().sort_values("day")
    gap = rows.groupby("series").day.diff().dt.days.median()
    length = next((name for name, (least, most) in _GAPS.items() if least <= gap <= most), None)
    if length is None:
        found = "no two dates to compare" if np.isnan(gap) else f"dates that are usually {gap:g} days apart"
        raise InputError(f"{table.name} has {found}. Give daily, weekly or monthly returns.")
    if length == WEEKLY and rows.day.dt.day_of_week.mode()[0] == 0:
        raise InputError(f"{table.name} has weeks dated on Mondays, which may open them. Date each by its last day.")
    if length != MONTHS:
        return length, days
    if rows.day.dt.day.between(_MONTH_EDGE, 28 - _MONTH_EDGE).mean() > 0.5:
        raise InputError(f"{table.name} is dated in the middle of months. Give calendar months, dated by their ends.")
    return length, np.where(np.isnat(days), days, month_ends(days))


def month_ends(days: np.ndarray) -> np.ndarray:
    return MONTHLY.last_day(MONTHLY.period_of(days)).astype(DAYS)


def period_starts(length: str, ends: np.ndarray) -> np.ndarray:
    """The day before each period, at whose close its return starts. `ends` are in order, and may have holes."""
    if length == MONTHS:
        return np.asarray(MONTHLY.first_day(MONTHLY.period_of(ends)).astype(DAYS) - DAY)
    usual = ends - 7 * DAY if length == WEEKLY else np.busday_offset(ends, -1, roll="forward")
    previous = np.append(usual[:1], ends[:-1])
    longest_closure = (4 if length == WEEKLY else 7) * DAY
    return np.where(usual - previous <= longest_closure, previous, usual)
