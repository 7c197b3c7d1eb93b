"""Which security an event is about, and on which trading day the market could first react."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun import InputError, Table

LONGEST_CLOSURE = np.timedelta64(10, "D")
_USUAL_NAMES = {
    "security": ("security", "permno"),
    "date": ("date", "dlycaldt", "anndats"),
    "return": ("return", "ret", "dlyret"),
    "time": ("time", "anntims"),
}
_ZONED = r".*\d:\d\d(:\d\d(\.\d+)?)? ?(Z|[-+]\d\d:?\d\d)"
_CLOCK = r"(?i)^(?:\S+ )?(?P<h>\d\d?):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d)(?:\.\d+)?)? ?(?P<half>[ap]m)?$"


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


@dataclass(frozen=True)
class Days:
    """A column of dates, as positions among its few distinct ones."""

    codes: np.ndarray
    distinct: np.ndarray

    @classmethod
    def of(cls, table: Table, column: str) -> "Days":
        if (when := table.dates(column)).span:
            raise InputError(f"{table.name}, column '{column}': these are months, quarters or years. Give days.")
        codes, distinct = pd.factorize(when.dates.view(np.int64))
        return cls(codes, distinct.view(when.dates.dtype).astype("datetime64[D]"))

    def among(self, rows: np.ndarray) -> np.ndarray:
        """The days of the rows marked, in order."""
        seen = np.zeros(len(self.distinct), bool)
        seen[self.codes[rows]] = True
        return np.unique(self.distinct[seen & ~np.isnat(self.distinct)])

    def places(self, calendar: np.ndarray) -> np.ndarray:
        """Each row's position in it, or -1."""
        return np.take(pd.Index(calendar).get_indexer(pd.Index(self.distinct)).astype(np.int32), self.codes)


def moments(table: Table, columns: Mapping[str, str], timezone: str) -> np.ndarray:
    """On the exchange's clock. With no time of day, an event is taken to come before the close."""
    date, time = column_for(table, "date", columns), column_for(table, "time", columns, needed=False)
    coded, stamps = Days.of(table, date), table.dates(date).dates.copy()
    days = coded.distinct[coded.codes]
    codes, texts = table.coded(date)
    if (zoned := texts.str.fullmatch(_ZONED).to_numpy(bool)).any():
        local = pd.to_datetime(texts.where(zoned), format="ISO8601", utc=True).dt.tz_convert(timezone)
        # Midnight is how a plain date is saved, in whatever zone.
        moved = zoned[codes] & (stamps != days)
        stamps[moved] = local.dt.tz_localize(None).to_numpy(stamps.dtype)[codes][moved]
    if not time:
        return stamps
    seconds = _seconds(table, time)
    return np.where(np.isnan(seconds), stamps, days + np.nan_to_num(seconds).astype("timedelta64[s]"))


def _seconds(table: Table, column: str) -> np.ndarray:
    codes, texts = table.coded(column)
    parts = texts.str.extract(_CLOCK)
    hours, half = parts.h.astype(float), parts.half.str.lower()
    hours = hours.mask(half.notna(), hours % 12 + 12 * (half == "pm")).where(hours < 24)
    if (bad := (texts.notna() & hours.isna()).to_numpy()[codes]).any():
        raise InputError(
            f"{table.name}, {table.where([int(bad.argmax())])}, column '{column}': '{texts[codes[bad.argmax()]]}' is "
            "not a time of day. Write it as 16:30, or leave it empty."
        )
    return (3600 * hours + 60 * parts.m.astype(float) + parts.s.astype(float).fillna(0)).to_numpy()[codes]


def event_days(stamps: np.ndarray, close: np.timedelta64, days: np.ndarray) -> np.ndarray:
    """Positions among the trading `days`, or -1 where none is near."""
    dates = stamps.astype("datetime64[D]")
    dates = dates + (stamps - dates >= close) * np.timedelta64(1, "D")
    places = np.minimum(np.searchsorted(days, dates), len(days) - 1)
    closed_for = days[places] - days[np.maximum(places - 1, 0)]
    known = (days[places] == dates) | ((days[places] > dates) & (places > 0) & (closed_for <= LONGEST_CLOSURE))
    return np.where(known, places, -1)
