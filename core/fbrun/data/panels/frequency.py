"""How long a period is, judged from the gaps between an entity's dates. Each gap is one vote."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun.base.arrays import Bools, Ints
from fbrun.base.errors import InputError
from fbrun.base.spans import Span, frequency_name
from fbrun.data.calendar import BusinessDays, Calendar, Counted, Days, Months

FREQUENCY_FLAG = "--frequency daily|business|weekly|monthly|quarterly|semiannual|annual, or a span such as 2w or 5y"
_REGULAR = 0.7  # of the gaps must be whole periods
_RARE_WEEKDAY = 0.2  # of the commonest weekday's rows
_FEWEST_OPEN_WEEKDAYS = 4
_LONELY = 0.02  # of the entities that the days around it have
_LONGEST_CLOSURE = 7  # weekdays in a row; a longer one is a gap in the data
_MOST_HOLIDAYS = 0.15  # for each business day
_DAYS_BEYOND = 3000  # on each side of the data, for the longest horizons and lags


@dataclass(frozen=True)
class _Candidate:
    period: Span
    shortest: int  # days from one date to the next
    longest: int

    @property
    def days(self) -> float:
        return self.period.length * (365.25 / 12 if self.period.unit == "months" else 1)

    def is_one_period(self, gaps: Ints) -> Bools:
        return (self.shortest <= gaps) & (gaps <= self.longest)

    def is_whole_periods(self, gaps: Ints) -> Bools:
        leeway = min((self.longest - self.shortest) / 2, self.days / 4)
        multiples = np.maximum(np.round(gaps / self.days), 1)
        return np.asarray(self.is_one_period(gaps) | (np.abs(gaps - multiples * self.days) <= leeway))


_DAILY = _Candidate(Span(1, "days"), 1, 1)
_FOUR_WEEKS = _Candidate(Span(28, "days"), 28, 28)
_CANDIDATES = [
    _DAILY,
    _Candidate(Span(7, "days"), 6, 8),
    _Candidate(Span(14, "days"), 14, 14),
    _Candidate(Span(1, "months"), 21, 40),
    _Candidate(Span(3, "months"), 70, 120),  # some retailers have one quarter of 16 or 17 weeks
    _Candidate(Span(6, "months"), 160, 205),
    _Candidate(Span(12, "months"), 320, 410),
]


def distinct_days(groups: Ints, days: Ints) -> tuple[Ints, Ints]:
    """Each pair of a group and a day once, in order."""
    first, width = days.min(), np.ptp(days) + 1
    distinct_groups, offsets = np.divmod(np.sort(pd.unique(groups * width + (days - first))), width)
    return distinct_groups, offsets + first


def gaps_within(groups: Ints, days: Ints) -> Ints:
    """The days from each of a group's dates to its next."""
    groups, days = distinct_days(groups, days)
    return np.asarray(np.diff(days)[np.diff(groups) == 0])


def inferred_length(gaps: Ints, column: str) -> Span:
    """The commonest gap, if the others are multiples of it."""
    if not len(gaps):
        raise InputError(
            f"The dates in '{column}' do not show how long a period is, since no entity has two. Check --entity, or "
            f"say it with {FREQUENCY_FLAG}."
        )
    if len(gaps) > 5 and _FOUR_WEEKS.is_one_period(gaps).mean() > 0.8:  # months of 4, 4 and 5 weeks reach two thirds
        return _FOUR_WEEKS.period
    candidates = [*_CANDIDATES, *_several_years(gaps)]
    votes = [np.count_nonzero(candidate.is_one_period(gaps)) for candidate in candidates]
    winner = int(np.argmax(votes))
    best = candidates[winner]
    for shorter, its_votes in zip(candidates[:winner], votes, strict=False):
        if 2 * its_votes > votes[winner] and its_votes + votes[winner] > _REGULAR * len(gaps):
            first, second = frequency_name(shorter.period), frequency_name(best.period)
            raise InputError(
                f"The dates in '{column}' could be {first} ({its_votes:,} steps) or {second} ({votes[winner]:,}). "
                f"Keep the rows of one kind, or choose with --frequency {first} or --frequency {second}."
            )
    is_regular = votes[winner] > len(gaps) / 4 if best is _DAILY else best.is_whole_periods(gaps).mean() >= _REGULAR
    if not votes[winner] or not is_regular:
        low, high = np.quantile(gaps, [0.1, 0.9], method="nearest")
        apart = f"{low} to {high}" if low < high else f"about {low}"
        raise InputError(
            f"The dates in '{column}' are {apart} days apart, which fits no frequency. Check --entity. Then say what "
            f"period each outcome covers, with {FREQUENCY_FLAG}. If each row is simply the next step, number the rows "
            "1, 2, 3 and use that column."
        )
    return best.period


def years_apart(gaps: Ints) -> Span:
    """Annual data has holes too, so a period is several years only if nearly every gap agrees."""
    years = np.round(gaps / 365.25).astype(np.int64)
    usual = int(np.bincount(years, minlength=1).argmax())
    is_agreed = usual > 1 and len(gaps) > 2 and np.mean((years > 0) & (years % usual == 0)) >= 0.75
    return Span(12 * usual if is_agreed else 12, "months")


def _several_years(gaps: Ints) -> list[_Candidate]:
    period = years_apart(gaps)
    days = round(period.length * 365.25 / 12)
    return [_Candidate(period, days - 45, days + 45)] if period.length > 12 else []


def is_one_period(gaps: Ints) -> bool:
    """At some frequency, nearly always."""
    most = max(np.count_nonzero(candidate.is_one_period(gaps)) for candidate in _CANDIDATES)
    return bool(most >= _REGULAR * len(gaps))


def share_of_odd_steps(gaps: Ints, period: Span) -> float:
    """Of the gaps that are no whole number of periods."""
    fitting = [candidate for candidate in _CANDIDATES if candidate.period == period]
    return 1 - float(fitting[0].is_whole_periods(gaps).mean()) if fitting and len(gaps) else 0.0


def calendar_of(length: Span) -> Calendar:
    return Months(length.length) if length.unit == "months" else Days(length.length)


def counted_calendar(gaps: Ints, column: str, is_stated: bool) -> Counted:
    """Periods may be numbered 5, 10, 15. Days that have lost their format look like such numbers, but are uneven."""
    if not len(gaps) or np.mean(gaps == 1) > 0.25:
        return Counted(1)
    step = int(np.bincount(gaps).argmax())
    if np.mean(gaps % step == 0) >= _REGULAR:
        return Counted(step)
    if is_stated:
        return Counted(1)
    raise InputError(
        f"'{column}' holds whole numbers that rise unevenly. If they count days, say whose, with --date-format "
        "excel, sas or stata. If they are periods with gaps between them, say --frequency integer."
    )


def skips_weekdays(entities: Ints, days: Ints) -> bool:
    _, days = distinct_days(entities, days)
    return _FEWEST_OPEN_WEEKDAYS <= len(_open_weekdays(days)) < 7 <= int(np.ptp(days))


def entities_without_weekends(entities: Ints, days: Ints) -> int:
    """Of those with enough rows to tell."""
    is_weekend = ~np.is_busday(days.astype("datetime64[D]"))
    return int(np.count_nonzero((np.bincount(entities, is_weekend) == 0) & (np.bincount(entities) > 20)))


def business_days(entities: Ints, days: Ints) -> BusinessDays:
    """The days on which the data has rows, continued on each side by its usual weekdays.

    A day that only a stray row has is no business day, or every other entity would have a hole on it.
    """
    _, days = distinct_days(entities, days)
    dated, entities_on = np.unique(days, return_counts=True)
    usual = pd.Series(entities_on).rolling(7, center=True, min_periods=1).median().to_numpy()
    dated = dated[(usual < 3) | (entities_on > np.maximum(_LONELY * usual, 1))]

    open_weekdays = _open_weekdays(days)
    if len(open_weekdays) < _FEWEST_OPEN_WEEKDAYS and np.is_busday(dated.astype("datetime64[D]")).all():
        open_weekdays = np.flatnonzero(np.is_busday(np.arange(7).astype("datetime64[D]")))
    every_day = np.arange(dated[0] - _DAYS_BEYOND, dated[-1] + _DAYS_BEYOND)
    absent = np.setdiff1d(every_day[np.isin(every_day % 7, open_weekdays)], dated)
    _, closure, lengths = np.unique(np.searchsorted(dated, absent), return_inverse=True, return_counts=True)
    is_holiday = lengths[closure] <= _LONGEST_CLOSURE
    if np.count_nonzero(is_holiday) > max(_MOST_HOLIDAYS * len(dated), _LONGEST_CLOSURE):
        is_holiday[:] = False  # the file holds only some of the business days
    return BusinessDays(1, np.union1d(dated, absent[~is_holiday]))


def _open_weekdays(days: Ints) -> Ints:
    rows = np.bincount(days % 7, minlength=7)
    return np.flatnonzero(rows > _RARE_WEEKDAY * rows.max())
