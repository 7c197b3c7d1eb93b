"""Quantiles of a column of the events, with breakpoints that were known before each event."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun import Floats, InputError, Ledger
from fbrun_events.contrasts import Contrast


@dataclass(frozen=True)
class Breakpoints:
    count: int  # of quantiles
    days: int  # calendar days before an event's own, whose events set them
    fewest: int  # such events


@dataclass(frozen=True)
class Sorted:
    """The arrays have an entry for each event."""

    column: str
    count: int
    values: Floats
    quantiles: np.ndarray  # from 1, the lowest values; 0 for none
    reasons: np.ndarray  # why it has none, or ""

    def spread(self, members: np.ndarray) -> Contrast:
        return [(1, members & (self.quantiles == self.count)), (-1, members & (self.quantiles == 1))]

    def as_columns(self) -> pd.DataFrame:
        quantiles = pd.Series(self.quantiles, dtype="Int64").where(self.quantiles > 0)
        return pd.DataFrame({"quantile": quantiles, "quantile_reason": self.reasons})


def sort_events(column: str, values: Floats, dates: np.ndarray, rule: Breakpoints, ledger: Ledger) -> Sorted:
    """Place each value among those of earlier days. One that equals a breakpoint goes below it.

    Every event with a date and a value helps to set breakpoints: which ones have returns is known only later.
    """
    known = np.flatnonzero(~np.isnan(values) & ~np.isnat(dates))
    order = known[np.argsort(dates[known], kind="stable")]
    in_order = values[order]
    distinct, starts, sizes = np.unique(dates[order], return_index=True, return_counts=True)
    oldest = np.searchsorted(dates[order], distinct - np.timedelta64(rule.days, "D"))

    quantiles = np.zeros(len(dates), np.int64)
    for first, start, stop in zip(oldest, starts, starts + sizes, strict=True):
        if start - first >= rule.fewest:
            breakpoints = _breakpoints(np.sort(in_order[first:start]), rule.count)
            quantiles[order[start:stop]] = 1 + np.searchsorted(breakpoints, in_order[start:stop])
    if not quantiles.any():
        raise InputError(
            f"No event has {rule.fewest:,} others with a {column} in the {rule.days:,} days before its own, to set "
            f"its breakpoints: the most is {(starts - oldest).max(initial=0):,}. Add earlier events, lower "
            "--min-earlier or --quantiles, or raise --breakpoint-days."
        )
    ledger.note(
        f"Each event's breakpoints come from the events of the {rule.days:,} calendar days before its own, if there "
        f"are at least {rule.fewest:,}. Its {column} is taken to be known at the event."
    )
    obstacles = {"no date": np.isnat(dates), f"no {column}": np.isnan(values), "too few earlier events": quantiles == 0}
    return Sorted(column, rule.count, values, quantiles, np.select(list(obstacles.values()), list(obstacles), ""))


def _breakpoints(ordered: Floats, count: int) -> Floats:
    """As np.quantile interpolates them, which is several times slower than sorting."""
    below, remainder = np.divmod(np.arange(1, count) * (len(ordered) - 1), count)
    return np.asarray(ordered[below] + remainder / count * (ordered[below + 1] - ordered[below]))
