"""Joins on dates."""

from typing import Any

import numpy as np
import pandas as pd


def month(dates: Any) -> np.ndarray:
    return np.asarray(dates).astype("datetime64[M]").astype(np.int64)


def period(dates: Any) -> np.ndarray:
    """The month whose end is nearest, so that a 53-week year ending 2 January counts as December."""
    return month(np.asarray(dates) - np.timedelta64(15, "D"))


def month_end(months: Any) -> np.ndarray:
    next_starts = (np.asarray(months) + 1).astype("datetime64[M]").astype("datetime64[s]")
    return np.asarray(next_starts - np.timedelta64(1, "D"))


def looked_up(table: pd.DataFrame, index: pd.Index, **key: Any) -> pd.DataFrame:
    """For each key, the one row of `table` that has it, or blanks."""
    wanted = pd.DataFrame({name: np.asarray(values) for name, values in key.items()})
    return wanted.merge(table, how="left", on=list(key), validate="many_to_one").set_axis(index)


def latest(
    events: pd.DataFrame, by: pd.Series, dates: pd.Series, on: str, most_days: int | None = None
) -> pd.DataFrame:
    """For each date, the last event of the same `by` whose `on` is that day or earlier, or blanks."""
    name = str(by.name)
    wanted = pd.DataFrame({name: by, "_at": dates}).dropna().sort_values("_at", kind="stable")
    wanted = wanted.astype({name: events[name].dtype, "_at": events[on].dtype})
    tolerance = None if most_days is None else pd.Timedelta(days=most_days)
    found = pd.merge_asof(
        wanted, events.sort_values(on, kind="stable"), left_on="_at", right_on=on, by=name, tolerance=tolerance
    )
    return found.set_axis(wanted.index).reindex(by.index)


def in_force(rows: pd.DataFrame, links: pd.DataFrame, on: list[str], start: str, end: str) -> pd.DataFrame:
    """Each row paired with every link that covers its origin, under the row's own index."""
    pairs = rows[[*on, "origin"]].reset_index(names="_row").merge(links, on=on).set_index("_row").rename_axis(None)
    return pairs[(pairs[start] <= pairs.origin) & ~(pairs.origin > pairs[end])]
