"""Looking up what was public at a date."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fbrun.base.arrays import Dates, Ints
from fbrun.data.calendar import Calendar


def latest_public(events: pd.DataFrame, rows: pd.DataFrame, by: list[str], columns: list[str]) -> pd.DataFrame:
    """For each row, `columns` of the event with the latest target among those `public` by the row's origin.

    `rows` must be sorted by origin.
    """
    events = events.sort_values(["public", "target", "origin", "author"])
    newest = events[events.target == events.groupby(by).target.cummax()]
    matched = pd.merge_asof(
        rows[[*by, "origin"]], newest[[*by, "public", *columns]], left_on="origin", right_on="public", by=by
    )
    return matched[columns].set_index(rows.index)


def cross_sections(records: pd.DataFrame, cutoffs: Dates, calendar: Calendar) -> Iterator[Ints]:
    """For each cutoff, the positions of each entity's latest record that is public by then, and still current.

    `records` must be sorted by origin.
    """
    origins = records.origin.to_numpy()
    next_origins = records.groupby("entity").origin.shift(-1).to_numpy()
    starts = np.searchsorted(origins, calendar.oldest_current(cutoffs))
    stops = np.searchsorted(origins, cutoffs, side="right")
    for cutoff, start, stop in zip(cutoffs, starts, stops, strict=True):
        is_replaced = next_origins[start:stop] <= cutoff  # false for an entity's last record, whose next is NaT
        yield start + np.flatnonzero(~is_replaced)
