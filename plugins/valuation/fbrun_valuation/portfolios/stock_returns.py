"""A table of stocks' returns, long or wide, matched to the data's entities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fbrun import Floats, InputError, Inputs, Panel, Table
from fbrun_events import identifiers
from fbrun_events.dating import Days
from fbrun_events.returns import Returns, daily, read_returns, typical_size
from fbrun_valuation.portfolios import dated
from fbrun_valuation.portfolios.sorting import DAY, DAYS

_SECURITY_NAMES = ("security", "permno")
_RETURN_NAMES = ("return", "ret", "mthret", "dlyret")
_TYPICAL = (0.001, 0.2)  # the sizes that a stock's median return can have, from daily to monthly
_POSSIBLE = (-1, 100)
_NAME_THEM = "Name the columns of a long table with --set portfolios.return_columns=SECURITY,DATE,RETURN."


@dataclass(frozen=True)
class StockReturns:
    name: str
    length: str  # of a period
    returns: Returns
    securities: np.ndarray  # each entity's place in `returns`, or -1

    @classmethod
    def read(
        cls, inputs: Inputs, data: Path | pd.DataFrame, panel: Panel, columns: Sequence[str] | None, percent: bool
    ) -> "StockReturns":
        codes, names = identifiers(Table.of(pd.DataFrame({"entity": panel.entities}), "the entities"), "entity")
        entities = names[codes]
        securities: Sequence[str] = (panel.dataset.entity or "security", *_SECURITY_NAMES)
        dates: Sequence[str] = (*dated.DATE_NAMES, panel.time_column)
        values: Sequence[str] = _RETURN_NAMES
        if columns:
            securities, dates, values = ([name] for name in columns)
        table, date = dated.read_dated(
            inputs, data, dates, "the table of returns", [*securities, *dates, *values, *entities]
        )
        roles = {"date": date}
        series = None
        if columns or any(map(table.has, securities)):
            roles |= {"security": _column(table, securities), "return": _column(table, values)}
            series, listed = identifiers(table, roles["security"])
            _check_values(table, [roles["return"]], percent)
        else:
            listed = pd.Index([name for name in names if table.has(name)])
            _check_values(table, list(listed), percent)
        if not entities.isin(listed).any():
            raise InputError(f"{table.name} has none of the data's entities, such as '{entities[0]}'. {_NAME_THEM}")

        length, ends = dated.period_ends(table, date, series)
        if not date:
            table.add("date", ends)
            roles["date"] = "date"
        day_codes, distinct = pd.factorize(ends.view(np.int64))
        days = Days(day_codes, distinct.view(DAYS), from_instants=False, foreign=False)
        known = days.distinct[~np.isnat(days.distinct)]
        # A month that the table lacks is still a month.
        every_month = np.unique(dated.month_ends(np.arange(known.min(), known.max() + DAY)))
        calendar = every_month if length == dated.MONTHS else known[:0]
        returns = read_returns(table, days, roles, names, percent, calendar, inputs.ledger)
        places = returns.securities.get_indexer(entities)
        places[returns.last[places] < 0] = -1
        for note in table.notes():
            inputs.ledger.note(note)
        if (places < 0).any():
            inputs.ledger.note(
                f"Entities with no return in {table.name}: {(places < 0).sum():,} of {len(places):,}, such as "
                f"{entities[places < 0][0]}. They are sorted all the same."
            )
        return cls(table.name, length, returns, places)

    @property
    def ends(self) -> np.ndarray:
        return self.returns.days

    @cached_property
    def starts(self) -> np.ndarray:
        return dated.period_starts(self.length, self.ends)

    def first_after(self, dates: ArrayLike) -> np.ndarray:
        """The first period that lies wholly after each date."""
        days = np.asarray(dates).astype(DAYS)
        if self.length == dated.DAILY:
            return np.searchsorted(self.ends, days, side="right")
        return np.searchsorted(self.starts, days)

    def of(self, entities: np.ndarray, periods: np.ndarray) -> Floats:
        """A row for each entity, and a column for each period."""
        securities = self.securities[entities]
        return np.where(securities[:, None] >= 0, self.returns.on(securities, periods), np.nan)

    def growth(self, entities: ArrayLike, since: ArrayLike, until: np.ndarray) -> Floats:
        """What 1 in each entity became, over the periods that lie between two dates."""
        securities = self.securities[np.asarray(entities)]
        first = self.first_after(since)
        stop = np.maximum(np.searchsorted(self.ends, until, side="right"), first)
        before, after = (self._index_before(securities, periods) for periods in (first, stop))
        return np.where((securities >= 0) & (before > 0), after / np.where(before > 0, before, 1), 1)

    def _index_before(self, securities: np.ndarray, periods: np.ndarray) -> Floats:
        latest = np.minimum(periods - 1, self.returns.last[securities])
        return np.nan_to_num(self._indexes.on(securities, latest[:, None])[:, 0], nan=1)

    @cached_property
    def _indexes(self) -> Returns:
        parts = np.split(1 + np.nan_to_num(self.returns.values), self.returns.starts[1:])
        return replace(self.returns, values=np.concatenate([np.cumprod(part) for part in parts]))


def _column(table: Table, names: Sequence[str]) -> str:
    found = next(filter(table.has, names), None)
    if found is None:
        raise InputError(f"{table.name} has no column {' or '.join(names)}. {_NAME_THEM}")
    return table.find(found)


def _check_values(table: Table, columns: Sequence[str], percent: bool) -> None:
    has_values = False
    for column in columns:
        values = daily(table, column, percent, checked=False)
        has_values |= not np.isnan(values).all()
        typical = typical_size(values)
        where = f"{table.name}, column '{column}'"
        if typical > _TYPICAL[1]:
            raise InputError(
                f"{where}: its values are typically {typical:.3g} in size, too large for returns. If they are in "
                "percent, add --set portfolios.percent=true. If they are prices, turn them into returns."
            )
        if percent and 0 < typical < _TYPICAL[0]:
            raise InputError(f"{where}: its values are too small to be in percent. Leave out portfolios.percent.")
        impossible = (values < _POSSIBLE[0]) | (values > _POSSIBLE[1])
        if impossible.any():
            row = int(impossible.argmax())
            raise InputError(
                f"{table.cell(row, column)}: {100 * values[row]:g}% is no return. Blank it if it means missing. "
                "Turn log returns into simple ones."
            )
    if len(table) and columns and not has_values:
        raise InputError(f"{table.name} has no values in '{columns[0]}'. Export the returns again.")
