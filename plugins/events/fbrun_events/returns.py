"""Daily returns, long or wide, on the days when any exchange was open."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun import Floats, InputError, Ledger, Table
from fbrun_events.columns import column_for, identifiers
from fbrun_events.dating import Days

_CODES = (-44, -55, -66, -77, -88, -99, -99.99, -999)  # CRSP's and Kenneth French's, for a missing return
_LARGEST_TYPICAL = 0.2
_POSSIBLE = (-1.01, 100)  # a return in excess of the risk-free rate can be just below -100%
_MOST_CELLS = 300_000_000


@dataclass(frozen=True)
class Returns:
    """Each security's returns from its first day to its last, one security after another."""

    days: np.ndarray
    securities: pd.Index
    values: Floats
    starts: np.ndarray  # in `values`
    first: np.ndarray  # day
    last: np.ndarray
    row_securities: np.ndarray | None  # of each row of a long table, or -1

    def on(self, securities: np.ndarray, days: np.ndarray) -> Floats:
        """A row for each security, with NaN on any of the days that it lacks."""
        first = self.first[securities, None]
        returns: Floats = self.values.take(self.starts[securities, None] - first + days, mode="clip")
        returns[(days < first) | (days > self.last[securities, None])] = np.nan
        return returns

    def locate(self, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The security and the day of each of the values marked."""
        places = np.flatnonzero(marked)
        securities = np.searchsorted(self.starts, places, side="right") - 1
        return securities, places - self.starts[securities] + self.first[securities]


def read_returns(
    table: Table,
    dates: Days,
    columns: Mapping[str, str],
    wanted: pd.Index,
    percent: bool,
    market_days: np.ndarray,
    ledger: Ledger,
) -> Returns:
    """Of a wide table, only the `wanted` securities are read.

    A day is kept if the market or any security has a return on it: a day that the table lacks is no holiday.
    """
    ledger.start(table.name, "rows read", len(table))
    row_securities = None
    security_column = column_for(table, "security", columns, needed=False)
    if security_column:
        codes, securities = identifiers(table, security_column)
        row_securities = codes
        values = daily(table, column_for(table, "return", columns), percent)
        days = dates.among(~np.isnan(values))
    else:
        securities = pd.Index([name for name in wanted if table.has(name)], dtype="str")
        values = np.array([daily(table, name, percent) for name in securities]).reshape(len(securities), len(table))
        codes = np.arange(len(securities))[:, None]
        days = dates.among(_has_any_return(table, column_for(table, "date", columns), values))
    if len(days):
        days = np.union1d(days, market_days[(market_days > days[0]) & (market_days < days[-1])])
    codes, places = np.broadcast_arrays(codes, dates.places(days))
    traded = ~np.isnan(values) & (codes >= 0) & (places >= 0)
    if not traded.any():
        raise InputError(
            f"{table.name} has no return of any security in the events. It needs a column for each, or else the "
            "columns security and return, which --column can name."
        )
    codes = codes[traded]
    values = values[traded]
    places = places[traded]
    if security_column:
        ledger.lose(table.name, "no security, date or return", len(table) - len(values), len(values))
    first = np.full(len(securities), len(days), places.dtype)
    last = np.full(len(securities), -1, places.dtype)
    np.minimum.at(first, codes, places)
    np.maximum.at(last, codes, places)
    lengths = np.maximum(last - first + 1, 0)
    if lengths.sum() > _MOST_CELLS:
        raise InputError(f"{table.name} spans over {_MOST_CELLS:,} security-days. Study fewer years at a time.")
    starts = np.cumsum(lengths) - lengths
    places += (starts - first).astype(places.dtype)[codes]
    problem = "one security has two different returns on one day. Keep one."
    placed = _placed(values, places, int(lengths.sum()), table, traded, problem)
    left = int((~np.isnan(placed)).sum())
    ledger.lose(table.name, "repeats a return", len(values) - left, left)
    return Returns(days, securities, placed, starts, first, last, row_securities)


def daily(table: Table, column: str, percent: bool, checked: bool = True) -> Floats:
    """A column of returns as decimals, with missing codes as NaN. If `checked`, implausible values are refused."""
    table.blank(column, "[a-z]")
    values = table.numbers(column, keep=False)
    if (values <= _CODES[0]).any():
        # In percent, the other codes are possible returns.
        values = np.where(np.isin(values, _CODES[-2:] if percent else _CODES), np.nan, values)
    if percent:
        values = values / 100
    if checked:
        _refuse_implausible(table, column, values)
    return values


def _refuse_implausible(table: Table, column: str, values: Floats) -> None:
    typical = typical_size(values)
    if typical > _LARGEST_TYPICAL:
        raise InputError(
            f"{table.name}, column '{column}': its values are typically {typical:.3g} in size, too large for daily "
            "returns. If they are in percent, add --percent. If they are prices, turn them into returns."
        )
    impossible = (values < _POSSIBLE[0]) | (values > _POSSIBLE[1])
    if impossible.any():
        row = int(impossible.argmax())
        raise InputError(
            f"{table.cell(row, column)}: {100 * values[row]:g}% is no daily return. Blank it if it means missing. "
            "Turn log returns into simple ones."
        )


def typical_size(values: Floats) -> float:
    """The median size of the values that are not 0, from an even sample of them. It is 0 if there are too few."""
    sizes = np.abs(values[:: len(values) // 100_000 + 1])
    sizes = sizes[sizes > 0]
    return float(np.median(sizes)) if len(sizes) >= 5 else 0.0


def on_days(table: Table, column: str, places: np.ndarray, values: Floats, rows: np.ndarray, size: int) -> Floats:
    """One value a day, from a column that may repeat it on many `rows`. `places` has each row's day, or -1."""
    chosen = rows & (places >= 0) & ~np.isnan(values)
    if not chosen.all():
        values = values[chosen]
        places = places[chosen]
    problem = (
        f"'{column}' has two different returns on one day. Correct one. If each exchange has its own, name the column "
        "of exchanges with --exchange."
    )
    return _placed(values, places, size, table, chosen, problem)


def _has_any_return(table: Table, date: str, values: Floats) -> np.ndarray:
    """A spreadsheet may list holidays, with every cell blank. The calendar must not depend on the events."""
    traded = ~np.isnan(values).all(axis=0)
    for name in table.columns:
        if not traded.all() and name not in ("", date) and table.is_numeric(name):
            table.blank(name, "[a-z]")
            traded |= ~np.isnan(table.numbers(name, keep=False))
    return np.asarray(traded)


def _placed(values: Floats, places: np.ndarray, size: int, table: Table, chosen: np.ndarray, problem: str) -> Floats:
    """The values at their `places`, refusing two that differ at one. `chosen` marks the cells that they came from."""
    placed = np.full(size, np.nan)
    placed[places] = values
    if np.count_nonzero(~np.isnan(placed)) == len(values):
        return placed
    differs = placed[places] != values
    if differs.any():
        rows = np.flatnonzero(chosen) % len(table)
        lines = table.where([rows[differs.argmax()], rows[places == places[differs.argmax()]][-1]])
        raise InputError(f"{table.name}, {lines}: {problem}")
    return placed
