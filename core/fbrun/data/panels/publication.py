"""When outcomes became public, if no column was named for that: an assumed delay, checked against the file's dates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun.base.arrays import Bools, Dates
from fbrun.base.errors import InputError
from fbrun.base.ledger import Ledger
from fbrun.base.messages import count
from fbrun.base.settings import Dataset, months
from fbrun.data import calendar
from fbrun.data.panels.names import UsualNames
from fbrun.data.table import Table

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
    """`records` have a row, an entity and a period; those of a forecast table have an origin too."""

    records: pd.DataFrame
    period_column: str
    table: Table
    dataset: Dataset
    names: UsualNames
    ledger: Ledger

    def known_at(self) -> tuple[Dates, str]:
        """Each record's date of publication, and the delay that was assumed."""
        witnesses, lag = list(self._witnesses()), self.dataset.lag
        if not witnesses and self._has_only_fiscal_years():
            lag = _FISCAL_YEAR_LAG
            self.ledger.note(f"A {self.period_column} can end as late as the next May, so the delay counts from then.")
        self.ledger.note(
            f"Outcomes are assumed public at the month end {lag} after their period. "
            "Give the true dates with --known-at, or another delay with --lag."
        )
        assumed = calendar.month_end(self.records.period + months(lag))
        known_at, objections = assumed, []
        for witness in witnesses:
            implied = self._implied_by(witness, months(lag))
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

    def _has_only_fiscal_years(self) -> bool:
        is_left_to_us = "lag" not in self.dataset.model_fields_set and not self.dataset.target
        return is_left_to_us and bool(self.names.among([self.period_column], "fiscal_year"))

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
            dates = when.dates[self.records.row].astype("datetime64[D]").astype(calendar.DATE)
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
        if "lag" in self.dataset.model_fields_set:
            self.ledger.warn(problem)
        else:
            self.ledger.object(f"{problem} Or state a --lag that covers every row.")

    def _moves_with_periods(self, dates: Dates) -> bool:
        """A date of listing, or of the download, stands still. That of a forecast changes within a period."""
        dated = self.records[["entity", "period"]].assign(date=dates).dropna()
        if dated.empty:
            return False
        is_near = (calendar.month_of(dated.date) - dated.period).between(*_MONTHS_AROUND_A_PERIOD)
        return bool(is_near.mean() > 0.5) and self._is_new_each_period(dated)

    def _is_new_each_period(self, dated: pd.DataFrame) -> bool:
        periods = len(dated.drop_duplicates(["entity", "period"]))
        days = len(dated.drop_duplicates(["entity", "date"]))
        if self.dataset.target and _MOSTLY * days > periods:
            return False
        return days > 0.5 * periods

    def _implied_by(self, witness: _Witness, lag: int) -> Dates:
        if not witness.ends_periods:
            return witness.dates
        is_dated, implied = ~np.isnat(witness.dates), witness.dates.copy()
        implied[is_dated] = calendar.month_end(calendar.nearest_month(witness.dates[is_dated]) + lag)
        return implied

    def _public_before_origin(self, witness: _Witness, assumed: Dates) -> Bools:
        """The assumption would score these as forecasts, though their outcome was out."""
        if not (self.dataset.target and witness.is_named_as_publication):
            return np.zeros(len(assumed), bool)
        origins, ended = self.records.origin.to_numpy(), calendar.month_start(self.records.period)
        return np.asarray((ended <= witness.dates) & (witness.dates <= origins) & (origins < assumed))

    def _objection(self, witness: _Witness, wrong: Bools, assumed: Dates) -> str:
        first, column = int(wrong.argmax()), witness.column
        text = (
            f"{column} contradicts the assumed date of publication in {count(int(wrong.sum()), 'row')}: at "
            f"{self.table.where([self.records.row.iloc[first]])} it is {calendar.day(witness.dates[first])}, and the "
            f"outcome would count as public on {calendar.day(assumed[first])}."
        )
        if witness.ends_periods:
            flag = "--target" if self.dataset.target else "--time"
            return f"{text} If {column} ends the period, use {flag} {column} in place of {self.period_column}."
        advice = f"If it dates publication, add --known-at {column}"
        if not self.dataset.target:
            is_dated = ~np.isnat(witness.dates)
            longest = (calendar.month_of(witness.dates[is_dated]) - self.records.period[is_dated]).max()
            advice += f", or --lag {longest}m to cover every row"
        return f"{text} {advice}."


def _are_month_ends(dates: Dates) -> bool:
    """To within a week, as 52/53-week years are."""
    dates = dates[~np.isnat(dates)]
    distances = np.abs(dates - calendar.month_end(calendar.nearest_month(dates)))
    return bool(np.mean(distances <= np.timedelta64(7, "D")) > _MOSTLY)
