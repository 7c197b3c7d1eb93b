"""The market's return, other factors and the risk-free rate, in a factor file or among the returns."""

from dataclasses import dataclass
from re import fullmatch

import numpy as np

from fbrun import Floats, InputError, Ledger, Table
from fbrun_events.choices import Choices
from fbrun_events.columns import column_for
from fbrun_events.dating import Days
from fbrun_events.returns import daily, on_days, typical_size

_PERCENT_SIZE = 0.1  # a typical daily move that no market has had, in decimals


def market_columns(choices: Choices) -> list[str]:
    named = [*filter(None, [choices.market]), *choices.exchange_markets.values()]
    if not named and choices.factors is None:
        raise InputError("Name the column of the market's return with --market.")
    return list(dict.fromkeys(named)) or ["Mkt-RF"]


@dataclass(frozen=True)
class Indexes:
    table: Table
    dates: Days
    markets: list[str]
    further: list[str]
    risk_free: str | None
    values: dict[str, Floats]  # of each of those columns, by row

    @classmethod
    def read(cls, table: Table, choices: Choices, ledger: Ledger) -> "Indexes":
        markets = market_columns(choices)
        if choices.factors is None:
            percent = choices.percent
            columns = choices.columns
        else:
            percent = typical_size(daily(table, markets[0], percent=False, checked=False)) > _PERCENT_SIZE
            columns = {}
            if percent:
                ledger.note(f"The values in {table.name} are read as percentages, as their size shows.")
        # Kenneth French's files leave the date column unnamed.
        date = "" if table.columns[0] == "" and not table.has("date") else column_for(table, "date", columns)
        risk_free = choices.risk_free
        if not risk_free and any(fullmatch("(?i)mkt.?rf", market) for market in markets):
            risk_free = "RF"

        further = list(choices.factor_columns)
        if choices.model == "factor" and not further:
            named = [name for name in (*markets, risk_free, choices.exchange) if name and table.has(name)]
            used = {"", date, *map(table.find, named)}
            further = [name for name in table.columns if name not in used]
            if choices.factors is None or not further:
                raise InputError("The factor model needs factors. Give --factors FILE, or --factor-columns.")

        values = {name: daily(table, name, percent) for name in filter(None, (*markets, *further, risk_free))}
        excess = f", with returns in excess of {risk_free}" if risk_free else ""
        ledger.note(f"The {choices.model} model uses {', '.join([' or '.join(markets), *further])}{excess}.")
        return cls(table, Days.of(table, date, choices), markets, further, risk_free, values)

    def market_days(self) -> np.ndarray:
        return self.dates.among(np.any([~np.isnan(self.values[name]) for name in self.markets], axis=0))

    def series(self, market: str, rows: np.ndarray, places: np.ndarray, size: int) -> tuple[Floats, Floats]:
        """From these rows: the factors, with the market first, and the risk-free rate. `places` has each row's day."""
        table = self.table
        by_day = {}
        for name in filter(None, (market, *self.further, self.risk_free)):
            by_day[name] = on_days(table, name, places, self.values[name], rows, size)
            if np.isnan(by_day[name]).all():
                raise InputError(f"{table.name} has no value of {name} on any day of the returns. Check their dates.")
        lowest = np.nanmin(self.values[market])
        highest = np.nanmax(self.values[market])
        if 0 < lowest < highest:
            raise InputError(f"{market} in {table.name} is never negative. If it is an index, turn it into returns.")
        factors = np.column_stack([by_day[name] for name in (market, *self.further)])
        risk_free = by_day[self.risk_free] if self.risk_free else np.zeros(size)
        return factors, risk_free
