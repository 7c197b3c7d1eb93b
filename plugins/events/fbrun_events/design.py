"""The choices of an event study, and their application to a table of events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import time
from pathlib import Path
from re import fullmatch
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import Floats, InputError, Inputs, Table
from fbrun_events import dating
from fbrun_events.abnormal import Abnormal, Timing, abnormal_returns
from fbrun_events.returns import Returns, daily, on_days, read_returns, typical_size

File = Path | pd.DataFrame
Day = Annotated[int, Field(ge=-500, le=500)]
_PERCENT_SIZE = 0.1  # a typical daily move that no market has had, in decimals
_MOST_CELLS = 200_000_000


@dataclass(frozen=True)
class Measured:
    table: pd.DataFrame
    """A row for each event: event_day, car, scar, alpha, beta, estimation_days and reason."""
    market: "_Market"
    securities: np.ndarray
    days: np.ndarray
    abnormal: Abnormal  # of the events that could be placed
    placed: np.ndarray

    def among(self, events: np.ndarray) -> Abnormal:
        chosen = events & self.placed
        return self.abnormal if events.all() else self.market.abnormal(self.securities[chosen], self.days[chosen])


@dataclass(frozen=True, kw_only=True)
class Design:
    market: str | None = None
    """The column of the market's return: in `factors` if that is given, and else among the returns."""
    model: Literal["market", "market-adjusted", "factor"] = "market"
    estimation: Annotated[int, Field(ge=10, le=2000)] = 150
    gap: Annotated[int, Field(ge=0, le=2000)] = 15
    window: tuple[Day, Day] = (-1, 1)
    min_estimation: Annotated[int, Field(ge=10)] | None = None
    """By default, two thirds of `estimation`."""
    factors: Path | pd.DataFrame | None = None
    factor_columns: tuple[str, ...] = ()
    risk_free: str | None = None
    percent: bool = False
    close: time = time(16)
    timezone: str = "America/New_York"
    columns: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.window[0] > self.window[1]:
            raise ValueError("the window's first day comes after its last. Write it as -1,1.")
        if (self.min_estimation or 0) > self.estimation:
            raise ValueError("min_estimation cannot exceed estimation.")
        if self.factor_columns and self.model != "factor":
            raise ValueError("factor columns need --model factor.")
        if unknown := self.columns.keys() - {"security", "date", "return"}:
            raise ValueError(f"the returns have no role '{unknown.pop()}'. Name their security, date or return.")
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"there is no time zone '{self.timezone}'. Write one such as Europe/London.") from None

    @property
    def timing(self) -> Timing:
        first, last = self.window
        estimation = range(first - self.gap - self.estimation, first - self.gap)
        return Timing(estimation, range(first, last + 1), self.min_estimation or max(-(-2 * self.estimation // 3), 10))

    def measure(
        self, inputs: Inputs, returns: File, events: Table, securities: pd.Series, roles: Mapping[str, str]
    ) -> Measured:
        """`securities` names each event's. `roles` names the events' date and time, if they have unusual names."""
        if len(events) * len(self.timing.window) > _MOST_CELLS:
            raise InputError(f"The events' windows hold over {_MOST_CELLS:,} days in all. Shorten them, or use fewer.")
        stamps = dating.moments(events, roles, self.timezone)
        market = self._market(inputs, returns, pd.Index(securities.dropna().unique()))
        calendar, window = market.returns.days, self.timing.window
        close = np.timedelta64(3600 * self.close.hour + 60 * self.close.minute + self.close.second, "s")
        days, codes = (
            dating.event_days(stamps, close, calendar),
            market.returns.securities.get_indexer(pd.Index(securities)),
        )
        holes = np.append(0, np.cumsum(np.diff(calendar) > dating.LONGEST_CLOSURE))
        ends = (holes.take(days + day, mode="clip") for day in (min(window[0], 0), max(window[-1], 0)))
        obstacles = {
            "no security": securities.isna().to_numpy(),
            "no date": np.isnat(stamps),
            "security not in the returns": codes < 0,
            "date not covered by the returns": days < 0,
            "window not covered by the returns": (days + window[0] < 0)
            | (days + window[-1] >= len(calendar))
            | (next(ends) != next(ends)),
        }
        placed = ~np.any(list(obstacles.values()), axis=0)
        found = market.abnormal(codes[placed], days[placed])
        car = found.daily.sum(axis=1)
        singular = "the factors are constant or collinear" if self.model == "factor" else "the market does not vary"
        unfitted = np.where(found.observed < self.timing.fewest, "too few estimation days", singular)
        table = pd.DataFrame(
            {
                "car": car,
                "scar": car / found.errors[:, -1],
                "alpha": found.coefficients[:, 0],
                "beta": found.coefficients[:, 1],
                "estimation_days": pd.array(found.observed, "Int64"),
                "reason": np.where(
                    found.complete, np.where(np.isnan(car), unfitted, ""), "missing return in the window"
                ),
            },
            np.flatnonzero(placed),
        ).reindex(range(len(events)))
        table["reason"] = pd.Series(np.select(list(obstacles.values()), list(obstacles), ""), dtype="str").mask(
            placed, table.reason
        )
        table.insert(
            0, "event_day", np.where(days >= 0, calendar[days], np.datetime64("NaT", "s")).astype("datetime64[s]")
        )
        if moved := int(np.count_nonzero((days >= 0) & (calendar[days] != stamps.astype("datetime64[D]")))):
            inputs.ledger.note(f"Events on a closed day or after the close, moved to the next trading day: {moved:,}.")
        return Measured(table, market, codes, days, found, placed)

    def _market(self, inputs: Inputs, data: File, wanted: pd.Index) -> "_Market":
        if not self.market and self.factors is None:
            raise InputError("Name the column of the market's return with --market.")
        market, percent, columns = self.market or "Mkt-RF", self.percent, self.columns
        header = market if self.factors is None else dating.names_for("date", columns)
        table = securities = inputs.read(data, [header], name="the table of returns")
        if self.factors is not None:
            table, columns = inputs.read(self.factors, [market], name="the table of factors"), {}
            if percent := typical_size(daily(table, market, False, checked=False)) > _PERCENT_SIZE:
                inputs.ledger.note(f"The values in {table.name} are read as percentages, as their size shows.")
        # Kenneth French's files leave the date column unnamed.
        date = "" if table.columns[0] == "" and not table.has("date") else dating.column_for(table, "date", columns)
        risk_free = self.risk_free or ("RF" if fullmatch("(?i)mkt.?rf", market) else None)
        names = [market, *self._further_factors(table, date, market, risk_free)]
        values = {name: daily(table, name, percent) for name in filter(None, (*names, risk_free))}
        dates = own = dating.Days.of(table, date)
        if self.factors is not None:
            own = dating.Days.of(securities, dating.column_for(securities, "date", self.columns))
        market_days = dates.among(~np.isnan(values[market]))
        returns = read_returns(securities, own, self.columns, wanted, self.percent, market_days, inputs.ledger)
        series = {name: on_days(table, dates, each, returns.days) for name, each in values.items()}
        if empty := [name for name, each in series.items() if np.isnan(each).all()]:
            raise InputError(f"{table.name} has no value of {empty[0]} on any day of the returns. Check their dates.")
        if np.nanmin(values[market]) > 0 and np.nanmax(values[market]) > np.nanmin(values[market]):
            raise InputError(f"{market} in {table.name} is never negative. If it is an index, turn it into returns.")
        for note in (*securities.notes(), *table.notes()):
            inputs.ledger.note(note)
        excess = f", with returns in excess of {risk_free}" * bool(risk_free)
        inputs.ledger.note(f"The {self.model} model uses {', '.join(names)}{excess}.")
        factors = np.column_stack([series[name] for name in names])
        return _Market(returns, factors, series[risk_free] if risk_free else np.zeros(len(factors)), self)

    def _further_factors(self, table: Table, date: str, market: str, risk_free: str | None) -> Sequence[str]:
        if self.model != "factor" or self.factor_columns:
            return self.factor_columns
        used = {"", date, *map(table.find, filter(None, (market, risk_free)))}
        if self.factors is None or not (others := [name for name in table.columns if name not in used]):
            raise InputError("The factor model needs factors. Give --factors FILE, or --factor-columns.")
        return others


@dataclass(frozen=True)
class _Market:
    returns: Returns
    factors: Floats
    risk_free: Floats
    design: Design

    def abnormal(self, securities: np.ndarray, days: np.ndarray) -> Abnormal:
        fitted = self.design.model != "market-adjusted"
        return abnormal_returns(
            self.returns, self.factors, self.risk_free, securities, days, self.design.timing, fitted
        )
