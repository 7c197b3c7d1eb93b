"""The ways in which a date can name a period."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from fbrun.base.arrays import Dates, Ints
from fbrun.data.calendar import DAY, MONTHLY, Calendar, day_numbers

_CLEAR_OF_DOUBT = (3, 24)  # up to the first of these days of a month, and from the second, a month end is close
_THREE_WEEKS = 22


@dataclass(frozen=True, eq=False)
class Dating(ABC):
    calendar: Calendar

    precedes_publication: ClassVar[bool] = True  # whether a row that is public before its date must be faulty

    @abstractmethod
    def periods(self, dates: Dates, entities: Ints) -> Ints: ...

    def reached_by(self, origins: Dates) -> Ints:
        """The periods from which horizons count, for forecasts made on these dates."""
        return self.calendar.period_ending(origins)


@dataclass(frozen=True, eq=False)
class Within(Dating):
    """Each date names the period that holds it."""

    def periods(self, dates: Dates, entities: Ints) -> Ints:
        return self.calendar.period_of(dates)


@dataclass(frozen=True, eq=False)
class Named(Dating):
    """Names such as 2015Q3, which were read as their last days. The period may last some months more."""

    months_more: int = 0

    precedes_publication = False

    def periods(self, dates: Dates, entities: Ints) -> Ints:
        return self.calendar.period_ending(dates) + self.months_more


@dataclass(frozen=True, eq=False)
class Firsts(Dating):
    """Each date is near the start of a month, and the period ends with that month or some months later."""

    months_more: int

    precedes_publication = False

    def periods(self, dates: Dates, entities: Ints) -> Ints:
        return MONTHLY.period_of(dates + 7 * DAY) + self.months_more


@dataclass(frozen=True, eq=False)
class Ends(Dating):
    """Each date is the day on which a period ended, which need not be a month end."""

    days_late: int = 14  # up to this day of a month, a date counts as the end of the month before

    def periods(self, dates: Dates, entities: Ints) -> Ints:
        nearest = MONTHLY.period_ending_near(dates, self.days_late)
        own = MONTHLY.period_of(dates)
        day = day_numbers(dates) - day_numbers(MONTHLY.first_day(own)) + 1
        is_doubtful = (_CLEAR_OF_DOUBT[0] < day) & (day < _CLEAR_OF_DOUBT[1])
        if self.calendar.step == 1 or not is_doubtful.any():
            return nearest
        # Quarters of 12 and 16 weeks end in mid-month. They keep in step with the entity's last clear month end.
        order = np.argsort(dates, kind="stable")
        clear = pd.DataFrame({"day": day_numbers(dates), "month": nearest}, dtype=float)
        clear.loc[is_doubtful] = np.nan
        last = clear.iloc[order].groupby(entities[order]).ffill().sort_index()
        days_since = day_numbers(dates) - last.day.to_numpy()
        length = self.calendar.period_length.days
        periods_since = np.round(days_since / length)
        in_step = self.calendar.later(last.month, periods_since)
        # A year end that was changed is a month or more out of step, and seldom by whole weeks.
        fits = (days_since % 7 == 0) & (np.abs(days_since - periods_since * length) <= _THREE_WEEKS)
        return np.where(is_doubtful & fits, in_step, nearest).astype(np.int64)


@dataclass(frozen=True, eq=False)
class OnAWeekday(Dating):
    """Each week is dated by the same one of its days, or by the next or the last if a holiday moved it."""

    usual_day: int  # the number of any such day

    def periods(self, dates: Dates, entities: Ints) -> Ints:
        days_off = (day_numbers(dates) - self.usual_day + 1) % self.calendar.step - 1
        return self.calendar.period_of(np.where(days_off <= 1, dates - days_off * DAY, dates))

    def reached_by(self, origins: Dates) -> Ints:
        """A target that is dated up to a week after its origin is one week ahead, whichever day ends the week."""
        usual = np.array([self.usual_day], "datetime64[D]")
        return self.calendar.period_ending(origins) + (self.calendar.period_of(usual) - self.usual_day)
