"""The choices of an event study."""

import math
from dataclasses import dataclass, field
from datetime import time
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pandas as pd
from pydantic import BeforeValidator, Field

from fbrun import as_frame

File = Annotated[Path | pd.DataFrame, BeforeValidator(as_frame)]
Day = Annotated[int, Field(ge=-500, le=500)]
HeldDay = Annotated[int, Field(ge=-500, le=1500)]


@dataclass(frozen=True)
class Timing:
    """In trading days from the event."""

    estimation: range
    window: range
    fewest: int  # days with a return in the estimation period
    hold: range = range(0)  # empty if there is no holding period


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The settings that define an abnormal return. `descriptions.SETTINGS` says what each means."""

    market: str | None = None
    model: Literal["market", "market-adjusted", "factor"] = "market"
    estimation: Annotated[int, Field(ge=10, le=2000)] = 150
    gap: Annotated[int, Field(ge=0, le=2000)] = 15
    window: tuple[Day, Day] = (-1, 1)
    min_estimation: Annotated[int, Field(ge=10)] | None = None
    factors: File | None = None
    factor_columns: tuple[str, ...] = ()
    risk_free: str | None = None
    percent: bool = False
    close: time = time(16)
    timezone: str | None = None
    untimed: Literal["before-close", "after-close", "drop"] | None = None
    exchange: str | None = None
    exchange_markets: dict[str, str] = field(default_factory=dict)
    exchange_closes: dict[str, time] = field(default_factory=dict)
    exchange_timezones: dict[str, str] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.window[0] > self.window[1]:
            raise ValueError("the window's first day comes after its last. Write it as -1,1.")
        if (self.min_estimation or 0) > self.estimation:
            raise ValueError("min_estimation cannot exceed estimation.")
        if self.factor_columns and self.model != "factor":
            raise ValueError("factor columns need --model factor.")
        unknown = self.columns.keys() - {"security", "date", "return"}
        if unknown:
            raise ValueError(f"the returns have no role '{unknown.pop()}'. Name their security, date or return.")
        if self.exchanges_named and not self.exchange:
            raise ValueError("settings for each exchange need --exchange, the column that names them.")
        for zone in filter(None, [self.timezone, *self.exchange_timezones.values()]):
            try:
                ZoneInfo(zone)
            except (ZoneInfoNotFoundError, ValueError, OSError):
                raise ValueError(f"there is no time zone '{zone}'. Write one such as Europe/London.") from None

    @property
    def exchanges_named(self) -> set[str]:
        return {*self.exchange_markets, *self.exchange_closes, *self.exchange_timezones}

    @property
    def delisting_file(self) -> Path | pd.DataFrame | None:
        """Only a study with a holding period has one."""
        return None

    @property
    def timing(self) -> Timing:
        first, last = self.window
        estimation = range(first - self.gap - self.estimation, first - self.gap)
        fewest = self.min_estimation or max(math.ceil(2 * self.estimation / 3), 10)
        return Timing(estimation, window=range(first, last + 1), fewest=fewest)
