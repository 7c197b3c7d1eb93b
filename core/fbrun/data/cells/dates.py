"""Dates from text."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, tzinfo
from functools import partial

import numpy as np
import pandas as pd

from fbrun.base.arrays import Dates, Durations, Ints
from fbrun.base.errors import InputError
from fbrun.data.calendar import DATE, MONTHLY, Calendar
from fbrun.data.cells.parsing import Unreadable, agreed, is_missing

_DAY_FORMATS = [
    *(mark.join(order) for mark in "/.-" for order in (("%m", "%d", "%Y"), ("%d", "%m", "%Y"))),
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"),
    *(layout.replace("%b", name) for name in ("%b", "%B") for layout in ("%d %b %Y", "%b %d, %Y")),
    *("%d%b%Y", "%d-%b-%Y"),
]
_MONTH_FORMATS = ("%b %Y", "%B %Y", "%b-%Y")
_NO_DATE = np.datetime64("NaT", "s")
_CLOCK = r"\d:\d\d(?::\d\d(?:\.\d+)?)?"
_ZONE = r" ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)$"
_YEAR = r"(?P<year>[12]\d{3})"
_PERIODS = [
    (12, r"(?:fy ?)?" + _YEAR),
    (6, _YEAR + r"[-: ]?[hs](?P<part>[12])"),
    (3, _YEAR + r"[-: ]?q(?P<part>[1-4])"),
    (3, r"q(?P<part>[1-4])[-/ ]?" + _YEAR),
    (3, r"(?P<part>[1-4])q[-/ ]?" + _YEAR),
    (1, _YEAR + r"[-:/m](?P<part>0?[1-9]|1[0-2])"),
    (1, _YEAR + r"(?P<part>0[1-9]|1[0-2])"),
    (1, r"(?P<part>0?[1-9]|1[0-2])/" + _YEAR),
]
_LIKE_A_DAY = (
    r"\d{1,4}[-/. ](?:\d\d?|[a-z]{3,9})[-/. ]\d{1,4}(?:[T ].*)?|\d\d?[a-z]{3}\d{2,4}.*|[a-z]{3,9} \d\d?, \d{4}"
    r"|(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:\.0+)?"
)
_LIKE_A_MONTH = r"(?:19|20)\d\d(?:[-/m]\d\d?|0[1-9]|1[0-2])(?:\.0+)?|[a-z]{3,9}[- ](?:19|20)\d\d"
DAY_ZERO = {"excel": "1899-12-30", "sas": "1960-01-01", "stata": "1960-01-01"}
_YEARS_AHEAD = 10  # of today, up to which a two-digit year or a day number may reach

_Reader = tuple[int, Callable[[pd.Series], Dates]]  # the months in each period that it reads, or 0 for exact dates


@dataclass(frozen=True)
class When:
    """A column of dates, as they were written. If it named whole periods (2015, 2015Q3), these are their last days."""

    dates: Dates
    span: int = 0  # months in each named period; 0 for exact dates
    offsets: Durations | None = None  # from UTC, if any time stated its zone; NaT for those that did not
    are_counts: bool = False  # the stand-ins of integer time

    def first_moment(self) -> Dates:
        return MONTHLY.first_day(MONTHLY.period_of(self.dates) - self.span + 1) if self.span else self.dates

    def last_moment(self) -> Dates:
        """A date with no time of day lasts until its end."""
        is_whole_day = self.dates == self.dates.astype("datetime64[D]")
        return np.where(is_whole_day, self.dates + np.timedelta64(86_399, "s"), self.dates)

    def take(self, rows: Ints) -> "When":
        return replace(self, dates=self.dates[rows], offsets=None if self.offsets is None else self.offsets[rows])

    def in_zone(self, zone: str | tzinfo) -> Dates:
        """Times that stated their zone, on the clock of this one. The others stay as they were written."""
        if self.offsets is None:
            return self.dates
        instants = pd.DatetimeIndex(self.dates - self.offsets, tz="UTC")
        local = instants.tz_convert(zone).tz_localize(None).to_numpy(DATE)
        return np.where(np.isnat(self.offsets), self.dates, local)


def look_like_days(text: pd.Series) -> bool:
    """Whether most of these are written as days are. Years, quarters and day numbers could be anything."""
    present = text[~is_missing(text)]
    return len(present) > 0 and bool(present.str.fullmatch(_LIKE_A_DAY, case=False).mean() > 0.9)


def look_like_months(text: pd.Series) -> bool:
    present = text[~is_missing(text)]
    return len(present) > 0 and bool(present.str.fullmatch(_LIKE_A_MONTH, case=False).all())


def parse_dates(text: pd.Series, date_format: str | None = None) -> When:
    codes, unique = pd.factorize(text)
    distinct = pd.Series(unique, dtype="str")
    present = ~is_missing(distinct)
    first_seen = np.unique(codes[codes >= 0], return_index=True)[1]
    positions = np.flatnonzero(codes >= 0)[first_seen][present]
    readers = _readers(distinct[present], positions, date_format)
    winner, parsed = agreed(
        [read(distinct[present]) for _, read in readers],
        positions,
        unparsed="is not a date like the others. Delete the row if it is a remark. Write dates as 2015-12-31, "
        "2015Q4, 2015-W52 or 2015, or give their layout, as in --date-format %d/%m/%y. For periods that are numbered, "
        "say --frequency integer",
        ambiguous="reads as day/month and as month/day. Say which, as in --date-format %d/%m/%Y",
    )
    dates = np.full(len(distinct) + 1, _NO_DATE, DATE)  # the spare slot serves code -1
    dates[:-1][present] = parsed
    return When(dates, readers[winner][0], _offsets(distinct)).take(codes)


def typed_dates(values: pd.Series) -> When:
    if values.dt.tz is None:
        return When(values.to_numpy(DATE))
    written = values.dt.tz_localize(None).to_numpy(DATE)
    return When(written, offsets=written - values.dt.tz_convert(None).to_numpy(DATE))


def typed_periods(values: pd.Series) -> When:
    """Pandas' periods. A fiscal one, such as 2015Q1 of a year that ends in March, is not the calendar's 2015Q1."""
    ends, months = values.dt.end_time, {"ME": 1, "QE": 3, "YE": 12}.get(values.dt.freq.rule_code.partition("-")[0], 0)
    return When(np.maximum(ends.dt.normalize().to_numpy(DATE), values.dt.start_time.to_numpy(DATE)), months)


def read_date(text: str, setting: str, calendar: Calendar | None = None) -> When:
    """One date or period that a user typed, such as 2015-12-31 or 2015Q3. `setting` names it in a refusal.

    Pass `panel.calendar`, so that in integer time it is read as the number of a period.
    """
    if calendar is not None and not calendar.has_dates:
        if not re.fullmatch(r"-?\d{1,6}", text.strip()):
            raise InputError(f"{setting} cannot be '{text}'. The data's periods are whole numbers, so write one.")
        return When(calendar.last_day([int(text)]), are_counts=True)
    when = date_or_none(text)
    if when is None:
        raise InputError(
            f"{setting} cannot be '{text}'. Write a date or a period: 2015-12-31, 2015-07, 2015Q3 or 2015."
        )
    return when


def date_or_none(text: str, date_format: str | None = None) -> When | None:
    if re.fullmatch(r"\d{5}", text.strip()):  # nobody types a day number
        return None
    with suppress(Unreadable):
        when = parse_dates(pd.Series([text.strip()], dtype="str"), date_format)
        if not np.isnat(when.dates[0]):
            return when
    return None


def _readers(text: pd.Series, positions: Ints, date_format: str | None) -> list[_Reader]:
    """The formats that these distinct values could be in."""
    program = _program_that_counted_days(text, positions, date_format)
    if program:
        return [(0, partial(_day_numbers, program=program))]
    if date_format and date_format not in DAY_ZERO and not np.isnat(_formatted(text, date_format)).all():
        span = _span_of(date_format)
        return [(span, partial(_last_days, layout=date_format, span=span))]

    could_fit = partial(_could_fit, "".join(text.head(100)))
    readers: list[_Reader] = [(0, _iso_dates), (0, _week_ends)]
    readers += [(span, partial(_period_ends, span=span, pattern=pattern)) for span, pattern in _PERIODS]
    readers += [(1, partial(_named_months, layout=layout)) for layout in filter(could_fit, _MONTH_FORMATS)]
    readers += [(0, partial(_days, layout=layout)) for layout in filter(could_fit, _DAY_FORMATS)]
    return readers


def _span_of(layout: str) -> int:
    if re.search("%[djcx]", layout):
        return 0
    return 1 if re.search("%[mbB]", layout) else 12


def _program_that_counted_days(text: pd.Series, positions: Ints, date_format: str | None) -> str | None:
    """A date that has lost its format is a count of days: from 1900 in Excel, and from 1960 in SAS and Stata."""
    five_digits = text.str.fullmatch(r"[1-9]\d{4}(\.\d+)?").to_numpy(bool)
    if date_format in DAY_ZERO:
        other_counts = text.str.fullmatch(r"-?\d{1,4}(\.\d+)?") & ~text.str.fullmatch(r"(19|20)\d\d(\.0+)?")
        return date_format if five_digits.any() or other_counts.any() else None
    if date_format or not five_digits.any():
        return None
    latest = np.datetime64(str(date.today().year + _YEARS_AHEAD))
    if _day_numbers(text[five_digits], "sas").max() < latest:
        raise Unreadable(
            int(positions[five_digits.argmax()]),
            "could be a count of days. Say whose, with --date-format excel, sas or stata, or write dates as "
            "2015-12-31. For periods that are numbered, say --frequency integer",
        )
    return "excel"


def _day_numbers(text: pd.Series, program: str) -> Dates:
    """In a sheet, some cells of the column may still be formatted as dates."""
    days = text.where(text.str.fullmatch(r"-?\d{1,5}(\.\d+)?")).astype(float)
    counted = pd.Timestamp(DAY_ZERO[program]).as_unit("s") + pd.to_timedelta((days * 86_400).round(), unit="s")
    return np.where(days.isna(), _iso_dates(text), counted.to_numpy(DATE))


def _offsets(text: pd.Series) -> Durations | None:
    """How far from UTC each time was, where it said so. A spare slot at the end serves missing cells."""
    zoned = text.str.contains(_CLOCK + _ZONE).to_numpy(bool)
    if not zoned.any():
        return None
    zone = text.str.extract(r"(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?$")  # nothing, for Z and UTC
    minutes = 60 * zone.hours.astype(float).fillna(0) + zone.minutes.astype(float).fillna(0)
    seconds = (60 * minutes.mask(zone.sign == "-", -minutes)).where(zoned)
    return np.append(seconds, np.nan).astype("timedelta64[s]")


def _could_fit(sample: str, layout: str) -> bool:
    """Trying a layout is slow, and needless if the text lacks its marks or its letters."""
    marks = set(re.sub("%.| ", "", layout))
    return marks <= set(sample) and ("%b" not in layout.lower() or any(map(str.isalpha, sample)))


def _iso_dates(text: pd.Series) -> Dates:
    text = text.str.replace(r"^(\d{8})\.0+$", r"\1", regex=True)  # a column with blanks is saved as floats
    full = text.where(text.str.fullmatch(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?|[12]\d{7}"))
    return _formatted(full, "ISO8601")


def _week_ends(text: pd.Series) -> Dates:
    """ISO weeks such as 2018-W05, and weeks as pandas writes them: 2018-01-29/2018-02-04."""
    week = text.str.extract(r"^(\d{4})-?W(\d\d)$")
    if week[0].notna().any():
        return _formatted(week[0] + " " + week[1] + " 7", "%G %V %u")
    return _iso_dates(text.str.extract(r"^\d{4}-\d\d-\d\d/(.*)")[0])


def _days(text: pd.Series, layout: str) -> Dates:
    # Spreadsheets add a midnight to plain dates. strptime would take 15 for the year 15.
    plain = text.str.replace(r" (0?0:00(:00)?|12:00(:00)? AM)$", "", regex=True)
    return _formatted(plain.where(plain.str.contains(r"\d{4}")), layout)


def _formatted(text: pd.Series, layout: str) -> Dates:
    """On the clock that each was written in."""
    local = text.str.replace(f"({_CLOCK}){_ZONE}", r"\1", regex=True)
    dates = pd.to_datetime(local, format=layout.replace("%z", "").strip(), errors="coerce")
    if "%y" in layout:
        # strptime would put 1950 in 2050.
        dates = dates.mask(dates.dt.year > date.today().year + _YEARS_AHEAD, dates - pd.DateOffset(years=100))
    return dates.to_numpy(DATE)


def _named_months(text: pd.Series, layout: str) -> Dates:
    return _last_days(text.where(text.str.fullmatch(r"\D+\d{4}")), layout, 1)


def _last_days(text: pd.Series, layout: str, span: int) -> Dates:
    """A layout with no day names a month or a year, and what is dated so may have come on its last day."""
    dates = _formatted(text, layout)
    return np.where(np.isnat(dates), dates, MONTHLY.last_day(MONTHLY.period_of(dates) + span - 1)) if span else dates


def _period_ends(text: pd.Series, span: int, pattern: str) -> Dates:
    parts = text.str.extract(rf"(?i)^{pattern}(?:\.0+)?$").astype(float)
    months = (parts["year"] - 1970) * 12 + parts.get("part", 1) * span - 1
    return np.where(months.isna(), _NO_DATE, MONTHLY.last_day(months.fillna(0)))
