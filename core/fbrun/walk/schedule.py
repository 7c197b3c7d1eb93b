"""Laying out a horizon's windows on the calendar."""

import numpy as np
import pandas as pd

from fbrun.arrays import Ints
from fbrun.data import calendar
from fbrun.data.panel import Panel
from fbrun.settings import months
from fbrun.walk.window import Features, Limits, Store, Window


def schedule(panel: Panel, rows: pd.DataFrame, features: Features, feature_row: Ints, seed: int) -> list[Window]:
    """One window for each group of origins, with no limits on its predictors yet."""
    if rows.empty:
        return []
    dataset, horizon = panel.dataset, int(rows.horizon.iloc[0])
    origins, known_at = rows.origin.to_numpy(), rows.known_at.to_numpy()
    cutoffs, starts = np.unique(calendar.cutoffs(origins, months(dataset.refit)), return_index=True)
    never = len(cutoffs)
    enters = np.where(rows.actual.isna() | np.isnat(known_at), never, np.searchsorted(cutoffs, known_at))
    leaves = np.full(len(rows), never)
    if dataset.window != "expanding":
        oldest = calendar.months_before(cutoffs, months(dataset.window))
        dates = origins if dataset.window_by == "origin" else known_at
        leaves = np.maximum(enters, np.searchsorted(oldest, dates, side="right"))
    store = Store(
        horizon,
        features,
        feature_row,
        panel.entities,
        rows.entity.to_numpy(),
        origins,
        rows.target.to_numpy(),
        known_at,
        rows.last_outcome.to_numpy(),
        rows.actual.to_numpy(),
        enters,
        leaves,
    )
    sizes = np.cumsum(np.bincount(enters, minlength=never + 1) - np.bincount(leaves, minlength=never + 1))
    width = len(features.names)
    unlimited = Limits(np.zeros(width), np.full(width, -np.inf), np.full(width, np.inf), clips_training=False)
    stops = [*starts[1:], len(rows)]
    return [
        Window(cutoff, _seed(seed, horizon, cutoff), int(sizes[i]), store, i, slice(starts[i], stops[i]), unlimited)
        for i, cutoff in enumerate(pd.DatetimeIndex(cutoffs))
    ]


def _seed(seed: int, horizon: int, cutoff: pd.Timestamp) -> int:
    """From the task alone, so that it is the same whichever worker runs it and whatever else is run."""
    entropy = [seed, horizon % 2**32, cutoff.toordinal()]
    return int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 1)
