"""Dates and times as the files give them, on an exchange's own clock."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun import InputError, Table
from fbrun_events.choices import Choices
from fbrun_events.columns import identifiers
from fbrun_events.markers import Markers

NEW_YORK = "America/New_York"
_DAY = "datetime64[D]"
_NO_OFFSET = np.timedelta64("NaT", "s")
_CLOCK = (
    r"(?i)^(?:(?P<date>\S+)[ T])?(?P<h>\d\d?):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d)(?:\.\d+)?)? ?(?P<half>[ap]m)?"
    r" ?(?P<zone>Z|UTC|[-+][\d:]+)?$"
)
_LAST_EPOCH = np.datetime64("1970-01-02")  # programs save a bare time of day on a date up to this one


def local_times(table: Table, column: str, zone: str) -> np.ndarray:
    """The column's times on the clock of `zone`. Midnight is how a plain date is saved, so it keeps its day."""
    when = table.dates(column)
    if when.span:
        raise InputError(f"{table.name}, column '{column}': these are months, quarters or years. Give days.")
    if when.offsets is None:
        return when.dates
    return np.where(has_time(when.dates), when.in_zone(zone), when.dates)


def has_time(stamps: np.ndarray) -> np.ndarray:
    return np.asarray(stamps > stamps.astype(_DAY))


def on_weekend(days: np.ndarray) -> bool:
    return not np.is_busday(days[~np.isnat(days)]).all()


@dataclass(frozen=True)
class Days:
    """The dates of a table of returns or factors, as positions among its few distinct ones."""

    codes: np.ndarray
    distinct: np.ndarray
    from_instants: bool  # whether the days depend on the zone
    foreign: bool  # whether they were written on a clock that is neither New York's nor UTC

    @classmethod
    def of(cls, table: Table, column: str, choices: Choices) -> "Days":
        when = table.dates(column)
        stamps = local_times(table, column, choices.timezone or NEW_YORK)
        from_instants = foreign = False
        if when.offsets is not None:
            instants = ~np.isnat(when.offsets) & has_time(when.dates)
            from_instants = bool(instants.any())
            is_not_utc = np.abs(when.offsets) > np.timedelta64(0)
            foreign = bool((is_not_utc & (when.in_zone(NEW_YORK) != when.dates)).any())
            stamps = _on_each_exchange(table, column, choices, instants)
        codes, distinct = pd.factorize(stamps.view(np.int64))
        return cls(codes, distinct.view(stamps.dtype).astype(_DAY), from_instants, foreign)

    def among(self, rows: np.ndarray) -> np.ndarray:
        """The days of the rows marked, in order."""
        seen = np.zeros(len(self.distinct), bool)
        seen[self.codes[rows]] = True
        return np.unique(self.distinct[seen & ~np.isnat(self.distinct)])

    def places(self, calendar: np.ndarray) -> np.ndarray:
        """Each row's position in the calendar, or -1."""
        return np.take(pd.Index(calendar).get_indexer(pd.Index(self.distinct)).astype(np.int32), self.codes)


def _on_each_exchange(table: Table, column: str, choices: Choices, instants: np.ndarray) -> np.ndarray:
    """The times on each exchange's clock. With no zone they stand as written, unless that puts some on weekends."""
    stamps = table.dates(column).dates
    unconverted = instants
    if choices.timezone:
        stamps = local_times(table, column, choices.timezone)
        unconverted = np.zeros(len(table), bool)
    if choices.exchange and table.has(choices.exchange):
        codes, names = identifiers(table, choices.exchange)
        for name, zone in choices.exchange_timezones.items():
            if name in names:
                rows = codes == names.get_loc(name)
                stamps = np.where(rows, local_times(table, column, zone), stamps)
                unconverted = unconverted & ~rows
    if on_weekend(stamps[unconverted].astype(_DAY)):
        raise InputError(
            f"{table.name}, column '{column}': its times state a zone, and as written some fall on weekends. Give the "
            "exchange's own zone, as in --timezone Europe/Berlin."
        )
    return stamps


def moments(table: Table, date: str, time: str, zone: str) -> tuple[np.ndarray, np.ndarray]:
    """Each event's time on the clock of `zone`, and whether it was converted from a zone that it stated.

    `date` and `time` are columns, and `time` may be "". An event with no time of day is at midnight, which is also how
    IBES marks an unknown time.
    """
    when = table.dates(date)
    stamps = local_times(table, date, zone)
    converted = np.zeros(len(table), bool) if when.offsets is None else ~np.isnat(when.offsets) & has_time(when.dates)
    if not time:
        return stamps, converted

    clock, offsets, own_days = _times_of_day(table, time)
    timed = clock > np.timedelta64(0)
    zoned = timed & ~np.isnat(offsets) & ~np.isnat(stamps)
    days = np.where(own_days >= _LAST_EPOCH, own_days, stamps.astype(_DAY))
    written = (days + clock).astype(stamps.dtype)
    local = pd.DatetimeIndex(written - offsets, tz="UTC").tz_convert(zone).tz_localize(None).to_numpy(stamps.dtype)
    return np.select([zoned, timed], [local, written], stamps), zoned | (converted & ~timed)


def _times_of_day(table: Table, column: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The time since midnight. For times that state a zone, also their offset from UTC, and any date of their own."""
    codes, texts = table.coded(column)
    parts = texts.str.extract(_CLOCK)
    hours = parts.h.astype(float)
    half = parts.half.str.lower()
    on_12_hour_clock = hours % 12 + np.where(half == "pm", 12, 0)
    hours = hours.mask(half.notna(), on_12_hour_clock).where(hours < 24)
    seconds = 3600 * hours + 60 * parts.m.astype(float) + parts.s.astype(float).fillna(0)

    # A zone is read as that of any date is, at noon on the time's own date or else on a stand-in.
    noons = parts.date.fillna("1970-01-01") + " 12:00" + parts.zone.str.upper()
    try:
        when = Table.of(pd.DataFrame({column: noons}), table.name).dates(column)
        unreadable = hours.isna() & ~Markers.of(texts).recognized
    except InputError:
        when = None
        unreadable = parts.zone.notna()
    if when is None or unreadable.any():
        row = int(unreadable.to_numpy()[codes].argmax())
        raise InputError(
            f"{table.cell(row, column)}: '{texts[codes[row]]}' is not a time of day. Write it as 16:30 or "
            "16:30-05:00, or as bmo (before the open) or amc (after the close), or leave it empty."
        )
    offsets = np.full(len(texts), _NO_OFFSET) if when.offsets is None else when.offsets
    return (
        seconds.fillna(0).to_numpy(np.int64).astype("timedelta64[s]")[codes],
        offsets[codes],
        when.dates.astype(_DAY)[codes],
    )
