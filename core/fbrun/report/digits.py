"""One format for estimates that stand side by side, with the digits that their size calls for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fbrun.formatting import decimals, number, probability, starred, stars

Beneath = Literal["se", "t", "p"]
BENEATH = {"se": "Standard errors", "t": "t-statistics", "p": "p-values"}
_MILLION = 1e6
_FIXED_POINT = (1e-5, 1e12)  # sizes outside these take an exponent


@dataclass(frozen=True)
class Digits:
    places: int | None  # None leaves each number to itself
    divisor: float = 1.0

    @classmethod
    def of(cls, rows: Sequence[Any], rescale: bool = False) -> "Digits":
        """For these estimates. If they may `rescale`, their heading must end with `unit`."""
        done = [row for row in rows if row is not None and row.status == "ok"]
        estimates = np.array([row.estimate for row in done], float)
        largest = np.abs(estimates[np.isfinite(estimates)]).max(initial=0)
        if not _FIXED_POINT[0] <= largest < _FIXED_POINT[1]:
            return cls(None)
        divisor = _MILLION if rescale and largest >= 10 * _MILLION else 1.0
        errors = np.array([row.std_error for row in done], float)
        return cls(decimals(estimates / divisor, errors / divisor), divisor)

    @property
    def unit(self) -> str:
        return " (millions)" if self.divisor == _MILLION else ""

    def text(self, value: float) -> str:
        if self.places is None or not np.isfinite(value):
            return number(value)
        return f"{value / self.divisor:z,.{self.places}f}"

    def starred(self, row: Any) -> str:
        if row is None or row.status != "ok" or np.isnan(row.estimate):
            return starred(row)
        return self.text(row.estimate) + stars(row.p_value)

    def beneath(self, row: Any, kind: Beneath) -> str:
        """What stands under a tested estimate. Without a standard error, that is its p-value, in square brackets."""
        if row is None or np.isnan(row.p_value):
            return ""
        if kind == "p":
            return f"({probability(row.p_value)})"
        if np.isnan(row.std_error):
            return f"[{probability(row.p_value)}]"
        return f"({self.text(row.std_error)})" if kind == "se" else f"({row.statistic:.2f})"
