"""Joins on dates."""

from typing import Any

import numpy as np
import pandas as pd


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
    matched = pd.merge_asof(
        wanted, events.sort_values(on, kind="stable"), left_on="_at", right_on=on, by=name, tolerance=tolerance
    )
    return matched.set_axis(wanted.index).reindex(by.index)


def in_force(rows: pd.DataFrame, links: pd.DataFrame, on: list[str], start: str, end: str) -> pd.DataFrame:
    """Pair each row with every link that is in force at its origin.

    Parameters
    ----------
    rows : DataFrame
        It has the columns in `on`, and `origin`.
    links : DataFrame
        It has the columns in `on`, `start` and `end`.
    on : list of str
        The identifiers that a row and a link must share.
    start, end : str
        The columns of a link's first and last day. A link with no last day is still open.

    Returns
    -------
    DataFrame
        A line for each pair, under the row's own index.
    """
    pairs = rows[[*on, "origin"]].reset_index(names="_row").merge(links, on=on).set_index("_row").rename_axis(None)
    return pairs[(pairs[start] <= pairs.origin) & ~(pairs.origin > pairs[end])]


def with_live_links_open(links: pd.DataFrame) -> pd.DataFrame:
    """The IBES-CRSP link, with no `edate` for the links that were live when the table was last refreshed.

    WRDS may end those on the day of the refresh, which is then the table's last date. IBES itself runs later.

    Parameters
    ----------
    links : DataFrame
        It has each link's first and last day, `sdate` and `edate`.

    Returns
    -------
    DataFrame
    """
    refreshed = links.edate.max()
    if (links.sdate > refreshed).any():  # the table runs past its last end, so that end is a real one
        return links
    return links.assign(edate=links.edate.mask(links.edate == refreshed))
