"""When outcomes became public, if no column was named for that: an assumed delay, checked against the file's dates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fbrun.base.arrays import Bools, Dates, Ints
from fbrun.base.errors import InputError
from fbrun.base.ledger import Ledger
from fbrun.base.messages import count
from fbrun.base.settings import Dataset
from fbrun.base.spans import Span
from fbrun.data.calendar import DATE, DAY, MONTHLY, label, time_of_day
from fbrun.data.panels.clocks import on_one_clock
from fbrun.data.panels.datings import Dating, Ends
from fbrun.data.panels.names import UsualNames
from fbrun.data.table import Table

_USUAL_LAG, _NO_LAG = "3m", "0"
_FISCAL_YEAR_LAG = "8m"  # the usual three months, from the next May
_FEW = 0.05  # of the rows; with more, the assumption itself is wrong
_MOSTLY = 0.8
_LIKE_A_COUNT_OF_DAYS = r"\d{4,8}(?:\.\d+)?"
_MONTHS_AROUND_A_PERIOD = (-12, 24)


@dataclass(frozen=True)
class _Witness:
    """A column of dates that moves with the rows' periods."""

    column: str
    dates: Dates  # for each record
    ends_periods: bool  # or else it dates their publication
    is_named_as_publication: bool


@dataclass
class Assumption:
    """`records` have a row, an entity and a period; those of a forecast table have an origin too.

    Those of a backtest have the period that was `last_seen`.
    """

    records: pd.DataFrame
    period_column: str
    dating: Dating
    table: Table
    dataset: Dataset
    names: UsualNames
    ledger: Ledger

    def known_at(self) -> tuple[Dates, str]:
        """Each record's date of publication, and the delay that was assumed."""
        witnesses = list(self._witnesses()) if self.dating.calendar.has_dates else []
        lag = self.dataset.lag or self._default_lag(witnesses)
        self.ledger.note(
            f"Outcomes are assumed public {self._in_words(lag)}. "
            "Give the true dates with --known-at, or another delay with --lag."
        )
        assumed = self._after(lag)
        known_at, objections = assumed, []
        for witness in witnesses:
            implied = self._implied_by(witness, lag)
            later, earlier = implied > assumed, self._public_before_origin(witness, assumed)
            known_at = np.where((implied > known_at) | earlier, implied, known_at)
            wrong = later | earlier
            if wrong.sum() > _FEW * np.count_nonzero(~np.isnat(witness.dates)):
                objections.append(self._objection(witness, wrong, assumed))
            elif wrong.any():
                rows = count(int(wrong.sum()), "row")
                self.ledger.warn(f"{witness.column} contradicts that delay in {rows}, which are dated by it instead.")
        if objections:
            self.ledger.object(" ".join(objections) + " A column that dates something else goes in --realized.")
        return known_at, lag

    def _default_lag(self, witnesses: list[_Witness]) -> str:
        if "last_seen" in self.records:
            return _NO_LAG
        if not self.dating.calendar.has_months:
            # A sheet's forecast is dated at the end of the period in which it was made, before that period's outcome.
            return "1" if self.dataset.ahead or self.dataset.earlier else _NO_LAG
        if witnesses or self.dataset.target or not self.names.among([self.period_column], "fiscal_year"):
            return _USUAL_LAG
        self.ledger.note(f"A {self.period_column} can end as late as the next May, so the delay counts from then.")
        return _FISCAL_YEAR_LAG

    def _in_words(self, lag: str) -> str:
        length, unit = Span.of(lag)
        if not length:
            return "when their period ends"
        if unit == "periods":
            return f"{count(length, 'period')} after theirs"
        is_month_end = unit == "months" and self.dating.calendar.has_months
        return f"at the month end {lag} after their period" if is_month_end else f"{lag} after their period"

    def _after(self, lag: str) -> Dates:
        records, calendar = self.records, self.dating.calendar
        assumed = calendar.after_end(records.period, lag)
        if isinstance(self.dating, Ends):  # December's year of 53 weeks ends in January
            assumed = np.maximum(assumed, records.stated.dt.normalize().to_numpy())
        if self.dataset.target and not calendar.has_months and "last_seen" not in records:
            times = time_of_day(records.origin.to_numpy())
            if times.any():  # a forecast that is made during a day has not seen that day's outcome
                assumed = assumed + DAY - np.timedelta64(1, "s")
        elif calendar.period_length.days == 1 and not self.dataset.target:
            # Tokyo closes before New York, and has not seen New York's close of the same day.
            (instants,) = on_one_clock(self.table, [self.period_column])
            assumed = assumed + (instants[records.row] - records.stated.dt.normalize().to_numpy())
        return assumed

    def _witnesses(self) -> Iterator[_Witness]:
        table, dataset = self.table, self.dataset
        roles = (dataset.entity, dataset.time, dataset.target, dataset.outcome, dataset.author, *dataset.realized)
        taken = {table.find(name) for name in roles if name}
        others = [name for name in table.distinct_columns if name not in taken]
        as_publication = self.names.among(others, "known_at")
        names_periods = bool(table.dates(self.period_column).span)
        named = [*as_publication, *(self.names.among(others, "time") if names_periods else ())]
        for column in others:
            if column not in named and not table.holds_days(column) and not table.holds_months(column):
                continue
            try:
                when = table.dates(column)
            except InputError as error:
                self._unreadable(column, error)
                continue
            if when.span > 1:  # a fiscal year or quarter says little of the calendar
                continue
            dates = when.dates[self.records.row].astype("datetime64[D]").astype(DATE)
            if self._moves_with_periods(dates):
                ends_periods = names_periods and column not in as_publication and _are_month_ends(dates)
                yield _Witness(column, dates, ends_periods, column in as_publication)

    def _unreadable(self, column: str, error: InputError) -> None:
        """It may contradict the delay, if it is new in each period."""
        text = self.table.text(column).iloc[self.records.row].set_axis(self.records.index)
        if not self.table.holds_days(column) and text.str.fullmatch(_LIKE_A_COUNT_OF_DAYS).mean() < 0.5:
            return
        dated = self.records[["entity", "period"]].assign(date=text).dropna()
        if not self._is_new_each_period(dated):
            return
        problem = f"The assumed dates of publication cannot be checked against {column}. {error}"
        if self.dataset.lag:
            self.ledger.warn(problem)
        else:
            self.ledger.object(f"{problem} Or state a --lag that covers every row.")

    def _moves_with_periods(self, dates: Dates) -> bool:
        """A date of listing, or of the download, stands still. That of a forecast changes within a period."""
        dated = self.records[["entity", "period"]].assign(date=dates).dropna()
        if dated.empty:
            return False
        is_near = pd.Series(self._months_after(dated.period, dated.date)).between(*_MONTHS_AROUND_A_PERIOD)
        return bool(is_near.mean() > 0.5) and self._is_new_each_period(dated)

    def _months_after(self, periods: pd.Series, dates: ArrayLike) -> Ints:
        return MONTHLY.period_of(dates) - MONTHLY.period_of(self.dating.calendar.last_day(periods))

    def _is_new_each_period(self, dated: pd.DataFrame) -> bool:
        periods = len(dated.drop_duplicates(["entity", "period"]))
        days = len(dated.drop_duplicates(["entity", "date"]))
        if self.dataset.target and _MOSTLY * days > periods:
            return False
        return days > 0.5 * periods

    def _implied_by(self, witness: _Witness, lag: str) -> Dates:
        if not witness.ends_periods:
            return witness.dates
        is_dated, implied = ~np.isnat(witness.dates), witness.dates.copy()
        implied[is_dated] = self.dating.calendar.after_end(MONTHLY.period_ending_near(witness.dates[is_dated]), lag)
        return implied

    def _public_before_origin(self, witness: _Witness, assumed: Dates) -> Bools:
        """The assumption would score these as forecasts, though their outcome was out."""
        if not (self.dataset.target and witness.is_named_as_publication):
            return np.zeros(len(assumed), bool)
        calendar = self.dating.calendar
        ended = (MONTHLY if calendar.has_months else calendar).first_day(self.records.period)
        origins = self.records.origin.to_numpy()
        return np.asarray((ended <= witness.dates) & (witness.dates <= origins) & (origins < assumed))

    def _objection(self, witness: _Witness, wrong: Bools, assumed: Dates) -> str:
        first, column = int(wrong.argmax()), witness.column
        text = (
            f"{column} contradicts the assumed date of publication in {count(int(wrong.sum()), 'row')}: at "
            f"{self.table.where([self.records.row.iloc[first]])} it is {label(witness.dates[first])}, and the "
            f"outcome would count as public on {label(assumed[first])}."
        )
        if witness.ends_periods:
            flag = "--target" if self.dataset.target else "--time"
            return f"{text} If {column} ends the period, use {flag} {column} in place of {self.period_column}."
        advice = f"If it dates publication, add --known-at {column}"
        if not self.dataset.target:
            advice += f", or --lag {self._lag_that_covers(witness)} to cover every row"
        return f"{text} {advice}."

    def _lag_that_covers(self, witness: _Witness) -> str:
        calendar, is_dated = self.dating.calendar, ~np.isnat(witness.dates)
        periods, dates = self.records.period[is_dated], witness.dates[is_dated]
        if calendar.has_months:
            return f"{self._months_after(periods, dates).max()}m"
        return f"{(dates - calendar.last_day(periods)).max() // DAY}d"


def _are_month_ends(dates: Dates) -> bool:
    """To within a week, as 52/53-week years are."""
    dates = dates[~np.isnat(dates)]
    distances = np.abs(dates - MONTHLY.last_day(MONTHLY.period_ending_near(dates)))
    return bool(np.mean(distances <= np.timedelta64(7, "D")) > _MOSTLY)
