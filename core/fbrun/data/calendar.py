"""The calendar: all arithmetic on periods, at every frequency."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fbrun.base.arrays import Dates, Durations, Floats, Ints
from fbrun.base.errors import InputError
from fbrun.base.spans import BUSINESS, INTEGER, Span, frequency_name

DATE = np.dtype("datetime64[s]")
DAY = np.timedelta64(86_400, "s")
SUNDAY = 3  # day 0, the first of January 1970, was a Thursday
_DAYS_IN_A_MONTH = 30.44
_DAYS_IN_52_WEEKS = 364
_EVERY_PERIOD_AT_FIRST = 64  # refits in integer time; after them, half as many each time that its length doubles
_MOST_STRETCHES = 20
_PERIOD_ZERO = np.datetime64("8000-01-01", "s")  # of integer time; so far off that no stand-in passes for a date
_FIRST_STAND_IN = np.datetime64("6000-01-01", "s")


@dataclass(frozen=True, eq=False)
class Calendar(ABC):
    """The periods of a panel, which has its own as `panel.calendar`.

    A period is a whole number: that of its last month, if periods are months or longer, and otherwise that of its
    last day. So two firms' years differ if they end in different months. Use `later` to move between periods.

    A span is text such as "10d", "2w", "18m", "2q" or "10y", or a count of periods such as "4". The methods take
    arrays, and return arrays of the same length.

    Integer time has no dates. Inside a run, period n has a stand-in: the date n days after 1 January 8000. Use
    `label` to show one.

    Attributes
    ----------
    step : int
        The months or days in a period.

    Examples
    --------
    >>> from fbrun.calendar import MONTHLY
    >>> import numpy as np
    >>> months = MONTHLY.period_of(np.array(["2015-11-20"], "datetime64[D]"))
    >>> MONTHLY.label(MONTHLY.last_day(MONTHLY.later(months, 3))[0])
    '2016-02-29'
    """

    step: int

    @property
    @abstractmethod
    def frequency(self) -> str:
        """Its name, as `--frequency` takes it."""

    @property
    def has_dates(self) -> bool:
        """False for integer time."""
        return True

    @property
    def has_months(self) -> bool:
        """Whether periods are months or longer."""
        return False

    @property
    def period_length(self) -> pd.Timedelta:
        """Of the average period."""
        return pd.Timedelta(days=self.step)

    @property
    def season(self) -> int:
        """The periods in a year; for daily and business data, in a week. It is 1 where there is no season."""
        return 1

    def period_of(self, dates: ArrayLike) -> Ints:
        """The day, week, calendar month, calendar quarter or calendar year that holds each date."""
        return self.period_ending(dates)

    def period_ending(self, dates: ArrayLike) -> Ints:
        """The period that ends on each date, or in its month. It is the inverse of `last_day`."""
        return day_numbers(dates)

    def later(self, periods: ArrayLike, count: ArrayLike) -> Ints:
        """The period that comes `count` periods after each, or before it if `count` is negative."""
        return np.asarray(np.asarray(periods) + np.asarray(count) * self.step)

    def periods_between(self, earlier: ArrayLike, later: ArrayLike) -> Ints:
        """How many periods it is from one period to another, rounded up."""
        return np.asarray(-((np.asarray(earlier) - np.asarray(later)) // self.step))

    def are_in_step(self, earlier: ArrayLike, later: ArrayLike) -> np.ndarray:
        """Whether two periods are a whole number of periods apart, as years that end in one month are."""
        return np.asarray((np.asarray(later) - np.asarray(earlier)) % self.step == 0)

    def number(self, periods: ArrayLike) -> Ints:
        """Consecutive numbers for consecutive periods. Fiscal years that end in one calendar year share theirs."""
        return np.asarray(np.asarray(periods) // self.step)

    def first_day(self, periods: ArrayLike) -> Dates:
        """The first day of each period."""
        return self._start_of(np.asarray(periods, np.int64) - self.step + 1)

    def last_day(self, periods: ArrayLike) -> Dates:
        """The last day of each period, at the midnight that starts it."""
        return self._start_of(np.asarray(periods, np.int64))

    def after_end(self, periods: ArrayLike, span: str) -> Dates:
        """The day that comes a span after each period ends. Months after a month end reach a month end."""
        length, unit = self._span(span)
        if unit == "periods":
            return self.last_day(self.later(periods, length))
        return _moved(self.last_day(periods), Span(length, unit))

    def before(self, dates: ArrayLike, span: str) -> Dates:
        """The date a span earlier: in months, the same day of the month, or its last if it is too short."""
        length, unit = self._span(span)
        if unit == "periods":
            return self._periods_before(np.asarray(dates, DATE), length)
        return _moved(np.asarray(dates, DATE), Span(-length, unit))

    def elapsed(self, earlier: ArrayLike, later: ArrayLike) -> Floats:
        """The time between two dates, in periods."""
        waits = pd.DatetimeIndex(np.asarray(later)) - pd.DatetimeIndex(np.asarray(earlier))
        return np.asarray(waits / self.period_length)

    def blocks(self, dates: ArrayLike, span: str) -> Ints:
        """Cut time into blocks of a span, such as calendar quarters for "3m", and number the block of each date."""
        length, unit = self._span(span)
        if unit == "months":
            return MONTHLY.period_of(dates) // length
        if unit == "days":
            return (day_numbers(dates) - SUNDAY - 1) // length  # weeks start on Monday
        return self.period_ending(dates) // (length * self.step)

    def refits(self, origins: Dates, span: str | None = None) -> tuple[Dates, Ints]:
        """The earliest of the sorted origins in each block of a span, by default a month, and its position."""
        changes = _where_it_changes(origins)
        distinct = origins[changes]
        starts = changes[_where_it_changes(self.blocks(distinct, span) if span else self._usual_blocks(distinct))]
        return origins[starts].astype(DATE), starts

    def oldest_current(self, dates: ArrayLike) -> Dates:
        """How far back an entity's latest row may lie and still stand for it: a year, or a period if that is longer."""
        return np.minimum(self.before(dates, "1y"), self.before(dates, "1"))

    def years(self, dates: ArrayLike) -> Ints:
        """Each date's year. Integer time is cut into at most 20 round stretches, each named by its first period."""
        return MONTHLY.period_of(dates) // 12 + 1970

    @staticmethod
    def label(date: np.datetime64 | pd.Timestamp) -> str:
        """A date as YYYY-MM-DD, or in integer time its period."""
        (written,) = Calendar.as_written([pd.Timestamp(date).to_datetime64().astype(DATE)])
        return str(written.astype("datetime64[D]") if written.dtype == DATE else written)

    @staticmethod
    def as_written(dates: ArrayLike) -> np.ndarray:
        """Dates for an output file: themselves, or in integer time their periods."""
        dates = np.asarray(dates)
        are_stand_ins = len(dates) and dates.max().astype(DATE) >= _FIRST_STAND_IN
        return INTEGERS.period_of(dates) if are_stand_ins else dates

    def _start_of(self, units: Ints) -> Dates:
        """The first moment of a day or month, by its number."""
        return units.astype("datetime64[D]").astype(DATE)

    def _periods_before(self, dates: Dates, count: int) -> Dates:
        return _moved(dates, Span(-count * self.step, "days"))

    def _usual_blocks(self, origins: Dates) -> Ints:
        return self.blocks(origins, "1m")

    def _span(self, text: str) -> Span:
        return Span.of(text)


@dataclass(frozen=True, eq=False)
class Months(Calendar):
    """Months, quarters, half years, years and several years."""

    @property
    def frequency(self) -> str:
        return frequency_name(Span(self.step, "months"))

    @property
    def has_months(self) -> bool:
        return True

    @property
    def period_length(self) -> pd.Timedelta:
        return pd.Timedelta(days=_DAYS_IN_A_MONTH * self.step)

    @property
    def season(self) -> int:
        return 1 if 12 % self.step else 12 // self.step

    @property
    def cycle(self) -> int:
        """The months in the calendar period that a date names. In data that is five years apart, it names a year."""
        return min(self.step, 12)

    def period_of(self, dates: ArrayLike) -> Ints:
        months = self.period_ending(dates)
        return months + (-months - 1) % self.cycle

    def period_ending(self, dates: ArrayLike) -> Ints:
        return np.asarray(dates).astype("datetime64[M]").astype(np.int64)

    def period_ending_near(self, dates: ArrayLike, days_late: int = 14) -> Ints:
        """The period whose last month end is nearest, so that a 53-week year that ends on 2 January is December's."""
        return self.period_ending(np.asarray(dates, DATE) - days_late * DAY)

    def last_day(self, periods: ArrayLike) -> Dates:
        return self._start_of(np.asarray(periods, np.int64) + 1) - DAY

    def after_end(self, periods: ArrayLike, span: str) -> Dates:
        length, unit = self._span(span)
        return self.last_day(np.asarray(periods) + length) if unit == "months" else super().after_end(periods, span)

    def _start_of(self, units: Ints) -> Dates:
        return units.astype("datetime64[M]").astype(DATE)

    def _periods_before(self, dates: Dates, count: int) -> Dates:
        return _moved(dates, Span(-count * self.step, "months"))


@dataclass(frozen=True, eq=False)
class Days(Calendar):
    """Days, weeks and several weeks."""

    ends_on: int = SUNDAY  # the number of any day on which a period ends

    @property
    def frequency(self) -> str:
        return frequency_name(Span(self.step, "days"))

    @property
    def season(self) -> int:
        if self.step == 1:
            return 7
        return 1 if _DAYS_IN_52_WEEKS % self.step else _DAYS_IN_52_WEEKS // self.step

    def period_of(self, dates: ArrayLike) -> Ints:
        days = day_numbers(dates)
        return days + (self.ends_on - days) % self.step


@dataclass(frozen=True, eq=False)
class BusinessDays(Calendar):
    """A list of days. Any other date belongs to the last of them before it."""

    days: Ints  # their numbers, in order

    @property
    def frequency(self) -> str:
        return BUSINESS

    @property
    def season(self) -> int:
        return len(np.unique(self.days[:7] % 7))  # the first lie before the data, and so are free of holidays

    def period_ending(self, dates: ArrayLike) -> Ints:
        return np.searchsorted(self.days, day_numbers(dates), side="right") - 1

    def elapsed(self, earlier: ArrayLike, later: ArrayLike) -> Floats:
        is_known = ~np.isnat(np.asarray(earlier, DATE) - np.asarray(later, DATE))
        return np.where(is_known, self.period_ending(later) - self.period_ending(earlier), np.nan)

    def _start_of(self, units: Ints) -> Dates:
        return super()._start_of(self.days.take(units, mode="clip"))

    def _periods_before(self, dates: Dates, count: int) -> Dates:
        return self.last_day(self.period_ending(dates) - count) + time_of_day(dates)


@dataclass(frozen=True, eq=False)
class Counted(Calendar):
    """Integer time."""

    @property
    def frequency(self) -> str:
        return INTEGER

    @property
    def has_dates(self) -> bool:
        return False

    def period_ending(self, dates: ArrayLike) -> Ints:
        return day_numbers(dates) - day_numbers(_PERIOD_ZERO)

    def oldest_current(self, dates: ArrayLike) -> Dates:
        return self.before(dates, "1")

    def years(self, dates: ArrayLike) -> Ints:
        periods = self.period_ending(dates)
        widths = (factor * 10**power for power in range(9) for factor in (1, 2, 5))
        width = next(width for width in widths if np.ptp(periods // width) < _MOST_STRETCHES)
        return np.asarray(np.maximum(periods // width * width, periods.min()))

    def _start_of(self, units: Ints) -> Dates:
        return _PERIOD_ZERO + units * DAY

    def _usual_blocks(self, origins: Dates) -> Ints:
        """Blocks lengthen with the past. Their length cannot depend on the future, or adding data would move them."""
        age = (day_numbers(origins) - day_numbers(origins[:1])) // self.step
        doublings = np.frexp(age // _EVERY_PERIOD_AT_FIRST)[1]
        return np.asarray(age >> doublings << doublings)

    def _span(self, text: str) -> Span:
        span = Span.of(text)
        if span.length and span.unit != "periods":
            raise InputError(f"Integer time has no {span.unit}, so a span cannot be {text}. Give a count of periods.")
        return Span(span.length, "periods")


MONTHLY = Months(1)
ANNUAL = Months(12)
INTEGERS = Counted(1)
label = Calendar.label


def day_numbers(dates: ArrayLike) -> Ints:
    """Counted from the first of January 1970."""
    return np.asarray(dates).astype("datetime64[D]").astype(np.int64)


def time_of_day(dates: Dates) -> Durations:
    return np.asarray(dates - dates.astype("datetime64[D]"))


def _moved(dates: Dates, span: Span) -> Dates:
    if span.unit == "days":
        return dates + span.length * DAY
    return (pd.DatetimeIndex(dates) + pd.DateOffset(months=span.length)).to_numpy(DATE)


def _where_it_changes(values: np.ndarray) -> Ints:
    """The position at which each run of equal values starts."""
    return np.flatnonzero(np.append(len(values) > 0, values[1:] != values[:-1]))
