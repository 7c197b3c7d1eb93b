"""Whether the dates of months, quarters or years are their starts, their ends, or days inside them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fbrun.base.arrays import Bools, Dates, Ints
from fbrun.base.errors import InputError
from fbrun.base.ledger import Ledger
from fbrun.data.calendar import DATE, MONTHLY, Months, day_numbers
from fbrun.data.cells.dates import When
from fbrun.data.panels.datings import Dating, Ends, Firsts, Named, Within
from fbrun.data.panels.frequency import distinct_days

_CLUSTERED, _SCATTERED = 0.75, 0.6  # of the dates lie within a week of a month end; by chance, 46% would
_RUN = 4  # dates in a row on the first of a month, or on the last, which years of 52 or 53 weeks never have
_SAY_WHICH = "Say which, with --dated start or --dated end; or --dated middle, for the calendar period that holds it."


@dataclass
class MonthDays:
    """`records` have an entity, the `stated` date and perhaps known_at."""

    records: pd.DataFrame
    when: When  # the whole column
    column: str
    calendar: Months
    dated: str | None  # what the user said
    ledger: Ledger

    def dating(self) -> Dating:
        if self.when.span:
            return self._of_names()
        if self.dated == "middle":
            return Within(self.calendar)
        if not self.dated:
            self._refuse_two_conventions()
        if self._opens_month.mean() >= 2 / 3:
            return self._of_firsts()
        if self.dated == "start":
            return Firsts(self.calendar, self.calendar.step - 1)
        if self.dated == "end":
            return Ends(self.calendar) if self._near_a_month_end > _SCATTERED else self._ends_inside_months
        self._refuse_eastern_midnights()
        if self._near_a_month_end <= _SCATTERED:
            return self._of_middles()
        if self._closes_month.mean() < 0.2:
            return self._of_first_weeks()
        if self._near_a_month_end < _CLUSTERED:
            self._refuse_if_ends_and_middles_differ()
        return Ends(self.calendar)

    def _of_names(self) -> Dating:
        """Quarters named 2015-01, 2015-04 may start in those months, or end in them as a retailer's do."""
        calendar, span = self.calendar, self.when.span
        meaning = self.dated
        opens_periods = span == 1 < calendar.step and self._share_in_month_of_period(0) > 0.5
        if not meaning and opens_periods:
            meaning = self._by_publication("the month in which a period starts or the one in which it ends")
        return Named(calendar, max(calendar.step - span, 0) if meaning == "start" else 0)

    def _of_firsts(self) -> Dating:
        """Snapping 1 January back to December would make a year's outcome public before it happened."""
        calendar, meaning = self.calendar, self.dated
        if meaning == "start":
            return Firsts(calendar, calendar.step - 1)
        if meaning == "end" and self._share_on_the_first < 0.5:
            return Ends(calendar)
        if not meaning and self._share_in_month_of_period(0) > 0.5:
            meaning = "start"
        elif not meaning and self._share_in_month_of_period(calendar.cycle - 1) > 0.5:
            meaning = "end"
        meaning = meaning or self._by_publication("the first day of a period or the month in which it ends")
        reading = "the start of its period" if meaning == "start" else "the month in which its period ends"
        self.ledger.note(f"The dates in {self.column} open a month, so each is read as {reading}.")
        return Firsts(calendar, calendar.cycle - 1 if meaning == "start" else 0)

    def _of_first_weeks(self) -> Dating:
        """The first Saturday of January may end a year of 52 or 53 weeks, or start one."""
        weekdays = np.bincount(day_numbers(self._dates) % 7)
        if weekdays.max() < _CLUSTERED * weekdays.sum():
            return self._of_middles()
        if self._by_publication("the start of a period or the end of the one before") == "end":
            return Ends(self.calendar)
        return Firsts(self.calendar, self.calendar.cycle - 1)

    def _of_middles(self) -> Dating:
        calendar, records = self.calendar, self.records
        if calendar.step == 1:
            return Within(calendar)
        if "known_at" in records:
            is_out_sooner = records.known_at < calendar.last_day(calendar.period_of(records.stated))
            periods = self._ends_inside_months.periods(self._dates, self._entities)
            in_step = calendar.are_in_step(periods[:-1], periods[1:])[np.diff(self._entities) == 0]
            if is_out_sooner.mean() > 0.25 and np.count_nonzero(in_step) >= _CLUSTERED * len(in_step):
                return self._ends_inside_months
        self.ledger.note(
            f"Each {self.column} names the calendar period that holds it. If it is the day on which a period starts or "
            "ends, say --dated start or --dated end."
        )
        return Within(calendar)

    def _by_publication(self, readings: str) -> str:
        """An outcome that is public within a period of its date has ended by then."""
        dated = self.records.dropna(subset="known_at") if "known_at" in self.records else self.records[:0]
        if dated.empty:
            raise InputError(
                f"'{self.column}' holds dates such as {self._example}, which could be {readings}. {_SAY_WHICH}"
            )
        waits = MONTHLY.period_of(dated.known_at) - MONTHLY.period_of(dated.stated)
        return "start" if np.median(waits) >= self.calendar.cycle else "end"

    def _refuse_two_conventions(self) -> None:
        are_firsts, are_lasts = self._days.is_month_start, self._days.is_month_end
        has_runs = self._has_a_run(are_firsts) and self._has_a_run(are_lasts)
        is_torn = len(self._days) > 5 and self._opens_month.mean() > 0.45 and self._closes_month.mean() > 0.25
        if has_runs or is_torn:
            first, last = (MONTHLY.label(self._dates[each][0]) for each in (self._opens_month, self._closes_month))
            raise InputError(
                f"'{self.column}' has many dates that open a month, such as {first}, and many that close one, such as "
                f"{last}. If each names the period that holds it, say --dated middle. If all of them are near the "
                "starts of periods, or all near the ends, say --dated start or --dated end."
            )

    def _refuse_if_ends_and_middles_differ(self) -> None:
        ends, middles = (kind(self.calendar).periods(self._dates, self._entities) for kind in (Ends, Within))
        if (ends != middles).any():
            example = MONTHLY.label(self._dates[ends != middles][0])
            raise InputError(
                f"'{self.column}' holds dates such as {example}, which could be near the end of a period, or name the "
                "calendar period that holds them. Say which, with --dated end or --dated middle."
            )

    def _refuse_eastern_midnights(self) -> None:
        """Databases store 1 January in Paris as 23:00 on 31 December, and some exports then drop the zone."""
        times, offsets = self.records.stated, self.when.offsets
        is_in_utc = offsets is not None and not (np.abs(offsets) > np.timedelta64(0)).any()
        is_late = times.dt.hour >= (10 if is_in_utc else 22)
        if not is_late.any():
            return
        is_midnight_somewhere = is_late & times.dt.is_month_end & (times.dt.minute % 15 == 0)
        is_midnight_in_utc = times.dt.is_month_start & (times.dt.hour == 0)  # London's, in winter
        if (is_midnight_somewhere | is_midnight_in_utc).mean() > 0.9:
            raise InputError(
                f"'{self.column}' holds times such as {times.iloc[0]}, which could be the end of a period, or the "
                "midnight that starts the next one in a zone east of UTC. Say which, with --dated end or --dated start."
            )

    def _has_a_run(self, marked: Bools) -> bool:
        follows = np.append(False, marked[1:] & marked[:-1] & (np.diff(self._entities) == 0))
        return bool(np.bincount(np.cumsum(~follows)).max() >= _RUN)

    def _share_in_month_of_period(self, position: int) -> float:
        months = MONTHLY.period_of(self._dates) if self.when.span else MONTHLY.period_ending_near(self._dates) + 1
        return float(np.mean(months % self.calendar.cycle == position))

    @property
    def _ends_inside_months(self) -> Ends:
        return Ends(self.calendar, days_late=3)

    @property
    def _example(self) -> str:
        text = MONTHLY.label(self._dates[0])
        return text[: len("2015-01")] if self.when.span else text

    @cached_property
    def _votes(self) -> tuple[Ints, Ints]:
        return distinct_days(self.records.entity.to_numpy(), day_numbers(self.records.stated))

    @property
    def _entities(self) -> Ints:
        return self._votes[0]

    @cached_property
    def _dates(self) -> Dates:
        return self._votes[1].astype("datetime64[D]").astype(DATE)

    @cached_property
    def _days(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self._dates)

    @cached_property
    def _opens_month(self) -> Bools:
        """The first, or one of the first two weekdays, since the first weekday may be a holiday."""
        days = self._dates.astype("datetime64[D]")
        weekdays_before = np.busday_count(days.astype("datetime64[M]").astype(days.dtype), days)
        return np.asarray(self._days.is_month_start | (np.is_busday(days) & (weekdays_before <= 1)))

    @cached_property
    def _closes_month(self) -> Bools:
        return np.asarray(self._days.days_in_month - self._days.day < 7)

    @property
    def _share_on_the_first(self) -> float:
        return float(self._days.is_month_start.mean())

    @cached_property
    def _near_a_month_end(self) -> float:
        return float(np.mean(self._closes_month | (self._days.day <= 7)))
