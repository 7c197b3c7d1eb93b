"""Numbers and dates from text.

A column converts only if all the candidate formats that parse every one of its values agree.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from fbrun.arrays import Bools, Dates, Durations, Floats, Ints
from fbrun.data.calendar import DATE, month_end, month_of, month_start
from fbrun.errors import InputError

_Values = TypeVar("_Values", Floats, Dates)

# Blank, the usual words, a spreadsheet's error values, and Stata's and SAS's . and .a
_MISSING = r"|na|n/a|n\.a\.|nan|nat|null|none|<na>|#n/a|#div/0!|#value!|#num!|\.[a-z]?"
_GROUPING = {".": ",' \u00a0\u202f\u2019", ",": ".' \u00a0\u202f\u2019"}
_CURRENCY = "[$\u20ac\u00a3\u00a5]"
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
    (12, _YEAR),
    (3, _YEAR + r"[-: ]?q(?P<part>[1-4])"),
    (3, r"q(?P<part>[1-4])[-/ ]?" + _YEAR),
    (3, r"(?P<part>[1-4])q[-/ ]?" + _YEAR),
    (1, _YEAR + r"[-:/m](?P<part>0?[1-9]|1[0-2])"),
    (1, _YEAR + r"(?P<part>0[1-9]|1[0-2])"),
    (1, r"(?P<part>0?[1-9]|1[0-2])/" + _YEAR),
]


class Unreadable(Exception):
    """The value at `position` stops a column from converting."""

    def __init__(self, position: int, problem: str) -> None:
        super().__init__(problem)
        self.position = position


@dataclass(frozen=True)
class When:
    """A column of dates, as they were written. If it named whole periods (2015, 2015Q3), these are their last days."""

    dates: Dates
    span: int = 0  # months in each named period; 0 for exact dates
    offsets: Durations | None = None  # from UTC, if any time stated its zone; NaT for those that did not

    def first_moment(self) -> Dates:
        return month_start(month_of(self.dates) - self.span + 1) if self.span else self.dates

    def take(self, rows: Ints) -> "When":
        return When(self.dates[rows], self.span, None if self.offsets is None else self.offsets[rows])

    def in_zone(self, zone: str | tzinfo) -> Dates:
        """Times that stated their zone, on the clock of this one. The others stay as they were written."""
        if self.offsets is None:
            return self.dates
        instants = pd.DatetimeIndex(self.dates - self.offsets, tz="UTC")
        local = instants.tz_convert(zone).tz_localize(None).to_numpy(DATE)
        return np.where(np.isnat(self.offsets), self.dates, local)


def is_missing(text: pd.Series) -> Bools:
    return (text.isna() | text.str.fullmatch(_MISSING, case=False)).to_numpy(bool)


def share_of_numbers(text: pd.Series) -> float:
    """How much of a column, missing values aside, looks numeric. NaN if it is all missing."""
    if (values := _machine_written(text, ".")) is not None and not np.isnan(values).all():
        return 1.0
    present = _plain(text[~is_missing(text)])
    return float(present.str.fullmatch("|".join(map(_number_pattern, _GROUPING)), case=False).mean())


def parse_numbers(text: pd.Series, decimal: str | None = None) -> Floats:
    if (quick := _machine_written(text, decimal)) is not None:
        return quick
    if (quick := _machine_written(text := text.str.strip(), decimal)) is not None:
        return quick
    present = ~is_missing(text)
    plain = _plain(text[present])
    readings = [_numbers(plain, mark) for mark in ([decimal] if decimal else _GROUPING)]
    values = np.full(len(text), np.nan)
    values[present] = _agreed(
        readings,
        np.flatnonzero(present),
        unparsed="is not a number like the others. Correct it, or leave the cell empty",
        ambiguous="reads two ways. Say which mark is the decimal one: --decimal . or --decimal ,",
    )[1]
    return values


def parse_dates(text: pd.Series, date_format: str | None = None) -> When:
    codes, unique = pd.factorize(text)
    distinct = pd.Series(unique, dtype="str")
    present = ~is_missing(distinct)
    readers: list[tuple[int, Callable[[pd.Series], Dates]]] = [(0, _iso_dates)]
    readers += [(span, partial(_period_ends, span=span, pattern=pattern)) for span, pattern in _PERIODS]
    possible = partial(_could_fit, "".join(distinct[present].head(100)))
    readers += [(1, partial(_named_months, layout=layout)) for layout in filter(possible, _MONTH_FORMATS)]
    readers += [(0, partial(_days, layout=layout)) for layout in filter(possible, _DAY_FORMATS)]
    if date_format:
        chosen = _formatted(distinct[present], date_format)
        if not np.isnat(chosen).all():
            span = 0 if re.search("%[djcx]", date_format) else 1 if re.search("%[mbB]", date_format) else 12
            readers = [(span, partial(_last_days, layout=date_format, span=span))]
    first_seen = np.unique(codes[codes >= 0], return_index=True)[1]
    winner, parsed = _agreed(
        [read(distinct[present]) for _, read in readers],
        np.flatnonzero(codes >= 0)[first_seen][present],
        unparsed="is not a date like the others. Delete the row if it is a remark. Write dates as 2015-12-31, "
        "2015Q4 or 2015, or give their layout, as in --date-format %d/%m/%y",
        ambiguous="reads as day/month and as month/day. Say which, as in --date-format %d/%m/%Y",
    )
    dates = np.full(len(distinct) + 1, _NO_DATE, DATE)  # the spare slot serves code -1
    dates[:-1][present] = parsed
    return When(dates, readers[winner][0], _offsets(distinct, dates, date_format)).take(codes)


def _offsets(text: pd.Series, written: Dates, date_format: str | None) -> Durations | None:
    """How far from UTC each time was, where it said so. `written` ends with a spare slot."""
    zoned = text.str.contains(_CLOCK + _ZONE).to_numpy(bool)
    if not zoned.any():
        return None
    layout = date_format if date_format and "%z" in date_format else "ISO8601"
    instants = pd.to_datetime(
        text.where(zoned).str.replace(" ?UTC$", "Z", regex=True), format=layout, errors="coerce", utc=True
    )
    return np.asarray(written - np.append(instants.dt.tz_localize(None).to_numpy(DATE), _NO_DATE))


def read_date(text: str, setting: str) -> When:
    """One date or period that a user typed."""
    with suppress(Unreadable):
        when = parse_dates(pd.Series([text.strip()], dtype="str"))
        if not np.isnat(when.dates[0]):
            return when
    raise InputError(f"{setting} cannot be '{text}'. Write a date or a period: 2015-12-31, 2015-07, 2015Q3 or 2015.")


def _agreed(readings: list[_Values], positions: np.ndarray, unparsed: str, ambiguous: str) -> tuple[int, _Values]:
    failures = [np.flatnonzero(pd.isna(reading)) for reading in readings]
    best = int(np.argmin([len(failed) for failed in failures]))
    if len(failures[best]):
        raise Unreadable(int(positions[failures[best][0]]), unparsed)
    for reading, failed in zip(readings, failures, strict=True):
        if not len(failed) and (differs := np.flatnonzero(reading != readings[best])).size:
            raise Unreadable(int(positions[differs[0]]), ambiguous)
    return best, readings[best]


def _machine_written(text: pd.Series, decimal: str | None) -> Floats | None:
    """The usual case, twenty times faster: nothing but plain numbers and blanks, which can be read only one way."""
    cells = pa.array(text)
    try:
        values = compute.if_else(compute.equal(cells, ""), None, cells).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    if decimal != ".":
        for some in (cells[:10_000], cells):
            if len(with_point := some.filter(compute.match_substring(some, "."))):
                break
        could_be_grouped = compute.match_substring_regex(with_point[:1000], f"^(?:{_number_pattern(',')})$")
        if len(with_point) and (decimal or compute.all(could_be_grouped).as_py()):
            return None
    return np.asarray(values.to_numpy(zero_copy_only=False))


def _plain(text: pd.Series) -> pd.Series:
    """Without a spreadsheet's dress: currency signs, (12) for -12, a typographic minus, TRUE and FALSE."""
    if text.str.fullmatch("true|false", case=False).all():
        return text.str.lower().map({"true": "1", "false": "0"}).astype("str")
    if not text.str.contains(f"[(\u2212]|{_CURRENCY}").any():
        return text
    text = text.str.replace(f"[ \u00a0]*{_CURRENCY}[ \u00a0]*", "", regex=True).str.replace("\u2212", "-")
    return text.str.replace(r"^\((.*)\)$", r"-\1", regex=True)


def _number_pattern(decimal: str) -> str:
    point, whole = re.escape(decimal), rf"(\d+|[1-9]\d{{0,2}}([{_GROUPING[decimal]}]\d{{3}})+)"
    pattern = rf"[-+]?(({whole}({point}\d*)?|{point}\d+)(e[-+]?\d+)?( ?%)?|inf|infinity)"
    return pattern.replace(r"\d", "[0-9]")  # Python's \d takes other scripts' digits, which Arrow cannot parse


def _numbers(text: pd.Series, decimal: str) -> Floats:
    valid, group = text.str.fullmatch(_number_pattern(decimal), case=False), f"[{_GROUPING[decimal]}]"
    digits = text[valid]
    percent = digits.str.endswith("%")
    if digits.str.contains(f"{group}|%").any():
        digits = digits.str.replace(f"{group}|%", "", regex=True)
    values = np.full(len(text), np.nan)
    # Arrow's parser rounds correctly; pandas' own does not.
    parsed = digits.str.replace(decimal, ".").astype("float64[pyarrow]").to_numpy(np.float64)
    values[valid.to_numpy(bool)] = parsed / np.where(percent, 100, 1)
    return values


def _could_fit(sample: str, layout: str) -> bool:
    """Trying a layout is slow, and needless if the text lacks its marks or its letters."""
    marks = set(re.sub("%.| ", "", layout))
    return marks <= set(sample) and ("%b" not in layout.lower() or any(map(str.isalpha, sample)))


def _iso_dates(text: pd.Series) -> Dates:
    text = text.str.replace(r"^(\d{8})\.0+$", r"\1", regex=True)  # a column with blanks is saved as floats
    full = text.where(text.str.fullmatch(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?|[12]\d{7}"))
    return _formatted(full, "ISO8601")


def _days(text: pd.Series, layout: str) -> Dates:
    # Spreadsheets add a midnight to plain dates. strptime would take 15 for the year 15.
    plain = text.str.replace(r" (0?0:00(:00)?|12:00(:00)? AM)$", "", regex=True)
    return _formatted(plain.where(plain.str.contains(r"\d{4}")), layout)


def _formatted(text: pd.Series, layout: str) -> Dates:
    """On the clock that each was written in."""
    local = text.str.replace(f"({_CLOCK}){_ZONE}", r"\1", regex=True)
    return pd.to_datetime(local, format=layout.replace("%z", "").strip(), errors="coerce").to_numpy(DATE)


def _named_months(text: pd.Series, layout: str) -> Dates:
    return _last_days(text.where(text.str.fullmatch(r"\D+\d{4}")), layout, 1)


def _last_days(text: pd.Series, layout: str, span: int) -> Dates:
    """A layout with no day names a month or a year, and what is dated so may have come on its last day."""
    dates = _formatted(text, layout)
    return np.where(np.isnat(dates), dates, month_end(month_of(dates) + span - 1)) if span else dates


def _period_ends(text: pd.Series, span: int, pattern: str) -> Dates:
    parts = text.str.extract(rf"(?i)^{pattern}(?:\.0+)?$").astype(float)
    months = (parts["year"] - 1970) * 12 + parts.get("part", 1) * span - 1
    return np.where(months.isna(), _NO_DATE, month_end(months.fillna(0)))
