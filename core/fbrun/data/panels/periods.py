"""Choosing a table's calendar, and how its dates name periods. Every choice is a vote, which no single row decides."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fbrun.base.arrays import Ints
from fbrun.base.errors import InputError
from fbrun.base.ledger import Ledger
from fbrun.base.messages import count
from fbrun.base.settings import Dataset
from fbrun.base.spans import BUSINESS, INTEGER, Span, period_length
from fbrun.data.calendar import SUNDAY, Calendar, Days, Months, day_numbers
from fbrun.data.cells.dates import When
from fbrun.data.panels import frequency
from fbrun.data.panels.datings import Dating, Named, OnAWeekday, Within
from fbrun.data.panels.month_days import MonthDays

_CLUSTERED = 2 / 3
_FEW = 0.15


@dataclass
class Reading:
    """`records` have an entity, the `stated` date, and perhaps known_at and a backtest's `cutoff`."""

    records: pd.DataFrame
    when: When  # the whole column
    column: str
    dataset: Dataset
    ledger: Ledger

    def dating(self) -> Dating:
        if self.when.span == 1:
            self._refuse_quarters_like_months()
        calendar = self._calendar()
        if not calendar.has_dates:
            return Named(calendar)
        if isinstance(calendar, Days) and calendar.step > 2:
            return self._weekly(calendar)
        if not isinstance(calendar, Months):
            return Within(calendar)
        if self._has_several_dates_a_period(calendar):
            return Within(calendar)
        odd = frequency.share_of_odd_steps(self._gaps, period_length(calendar.frequency))
        if odd > _FEW and len(self._gaps) > 10:
            self.ledger.warn(
                f"{odd:.0%} of the steps from one {self.column} to an entity's next are not whole {calendar.frequency} "
                "periods. Check --frequency and --entity, and that all rows cover periods of one length."
            )
        return MonthDays(self.records, self.when, self.column, calendar, self.dataset.dated, self.ledger).dating()

    def _calendar(self) -> Calendar:
        stated = self.dataset.frequency
        if self.when.are_counts:
            return frequency.counted_calendar(self._gaps, self.column, is_stated=stated == INTEGER)
        if stated == BUSINESS:
            return frequency.business_days(*self._entities_and_days)
        if stated:
            return frequency.calendar_of(period_length(stated))
        length = self._inferred_length()
        if length != Span(1, "days"):
            return frequency.calendar_of(length)
        if frequency.skips_weekdays(*self._entities_and_days) or self._steps_over_weekends:
            self.ledger.note("Some weekdays have no rows, so periods are business days: those that the data has.")
            return frequency.business_days(*self._entities_and_days)
        closed = 0 if self.dataset.target else frequency.entities_without_weekends(*self._entities_and_days)
        if closed:
            self.ledger.warn(
                f"Periods are days, but {count(closed, 'entity has', 'entities have')} no rows at weekends, so their "
                "Fridays have no next day. Run them apart from the others."
            )
        return frequency.calendar_of(length)

    @property
    def _steps_over_weekends(self) -> bool:
        """A backtest too short to show its weekdays may still go from a Friday's cutoff straight to Monday."""
        if "cutoff" not in self.records or not np.is_busday(self._entities_and_days[1].astype("datetime64[D]")).all():
            return False
        firsts = self.records.groupby(["entity", "cutoff"], as_index=False).stated.min()
        return bool(((firsts.cutoff.dt.day_of_week == 4) & ((firsts.stated - firsts.cutoff).dt.days == 3)).any())

    def _refuse_quarters_like_months(self) -> None:
        months = pd.DatetimeIndex(self.records.stated.unique())
        if self.dataset.frequency != "monthly" and set(months.month) == {1, 2, 3, 4} and len(months) > 8:
            raise InputError(
                f"'{self.column}' reads as months, but only January to April. If 200004 is a fourth quarter, write it "
                "as 2000Q4. If they are months, say --frequency monthly."
            )

    def _inferred_length(self) -> Span:
        named = self.when.span
        if named == 12:
            return frequency.years_apart(self._gaps)
        if named and not len(self._gaps):
            return Span(named, "months")
        return frequency.inferred_length(self._gaps, self.column)

    @cached_property
    def _days(self) -> Ints:
        return day_numbers(self.records.stated)

    @cached_property
    def _entities_and_days(self) -> tuple[Ints, Ints]:
        """A backtest's cutoffs are periods of the data too."""
        entities = self.records.entity.to_numpy()
        if "cutoff" not in self.records:
            return entities, self._days
        return np.tile(entities, 2), np.append(self._days, day_numbers(self.records.cutoff))

    @cached_property
    def _gaps(self) -> Ints:
        """A backtest may skip any number of periods from one cutoff to the next, but none after a cutoff."""
        records = self.records
        if "cutoff" not in records:
            return frequency.gaps_within(records.entity.to_numpy(), self._days)
        gaps = frequency.gaps_within(np.asarray(records.groupby(["entity", "cutoff"]).ngroup(), np.int64), self._days)
        leads = self._days - day_numbers(records.cutoff)
        if len(gaps):
            return gaps
        if self.when.are_counts or frequency.is_one_period(leads):
            return leads[leads > 0]
        return frequency.gaps_within(records.entity.to_numpy(), self._days)

    def _has_several_dates_a_period(self, calendar: Calendar) -> bool:
        """As eight meetings a year have in each quarter. Such dates cannot be the periods' ends."""
        if self.when.span or not len(self._gaps):
            return False
        return bool(np.mean(self._gaps < 0.7 * calendar.period_length.days) > _CLUSTERED) and not self._are_month_ends

    @property
    def _are_month_ends(self) -> bool:
        return bool(self.records.stated.dt.is_month_end.mean() > _CLUSTERED)

    def _weekly(self, calendar: Days) -> Dating:
        rows_on = np.bincount(self._days % calendar.step)
        usual, dated = int(rows_on.argmax()), self.dataset.dated
        if rows_on[usual] < _CLUSTERED * len(self._days):
            return Within(calendar)
        if dated == "start":
            return OnAWeekday(replace(calendar, ends_on=usual - 1), usual)
        if dated == "end" or calendar.step != 7:
            return OnAWeekday(replace(calendar, ends_on=usual), usual)
        if usual != SUNDAY:
            self.ledger.note(
                f"Each {self.column} names the week that holds it, from Monday to Sunday. For weeks that start or end "
                "on that date, say --dated start or --dated end."
            )
        return OnAWeekday(calendar, usual)
