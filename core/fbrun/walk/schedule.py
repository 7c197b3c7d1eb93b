"""Laying out a horizon's windows on the calendar."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import pandas as pd

from fbrun.base.arrays import Dates, Ints
from fbrun.base.settings import Dataset, months
from fbrun.contracts.window import Limits, Window
from fbrun.data import calendar
from fbrun.data.panels.panel import Panel
from fbrun.data.store import Cohort, Features, Store


def schedule(panel: Panel, rows: pd.DataFrame, features: Features, feature_row: Ints, seed: int) -> list[Window]:
    """One window for each group of origins, with no limits on its predictors yet."""
    if rows.empty:
        return []
    horizon = int(rows.horizon.iloc[0])
    columns = (rows[name].to_numpy() for name in ("entity", "origin", "target", "known_at", "last_outcome", "actual"))
    store = Store(horizon, features, feature_row, panel.entities, *columns)
    cutoffs, starts = calendar.refits(store.origin, months(panel.dataset.refit))
    width, ids = len(features.names), np.split(np.arange(len(rows)), starts[1:])
    unlimited = Limits(None, np.full(width, -np.inf), np.full(width, np.inf), clips_training=False)
    return [
        Window(cutoff, _seed(seed, horizon, cutoff), sum(len(each.ids) for each in past), store, past, new, unlimited)
        for cutoff, past, new in zip(
            pd.DatetimeIndex(cutoffs), _cohorts(store, cutoffs, panel.dataset), ids, strict=True
        )
    ]


def anchored(windows: Sequence[Window]) -> list[Window]:
    years = [list(year) for _, year in groupby(windows, lambda window: window.cutoff.year)]
    return [each if each is year[0] else replace(each, _anchor=year[0]) for year in years for each in year]


def _cohorts(store: Store, cutoffs: Dates, dataset: Dataset) -> Iterator[tuple[Cohort, ...]]:
    """Each window's training rows, grouped by the window that first had them and, if it rolls, by month.

    Grouping by the window that they leave would be simpler, but that depends on later dates.
    """
    span = dataset.window_months(store.horizon)
    dates = store.origin if dataset.window_by == "origin" else store.known_at
    if span is None:
        dates = np.zeros_like(dates)
    oldest = np.zeros_like(cutoffs) if span is None else calendar.months_before(cutoffs, span)
    ids = np.flatnonzero(~np.isnan(store.actual) & (store.known_at <= cutoffs[-1]))
    enters, month = np.searchsorted(cutoffs, store.known_at[ids]), calendar.month_of(dates[ids])
    order = np.lexsort((dates[ids], enters))
    ids, enters, month = ids[order], enters[order], month[order]
    starts = np.flatnonzero(np.diff(enters, prepend=-1).astype(bool) | np.diff(month, prepend=0).astype(bool))
    cohorts = [Cohort(store, start, ids[start:stop]) for start, stop in pairwise([*starts.tolist(), len(ids)])]
    enters, first, last = enters[starts], dates[ids[starts]], dates[[each.ids[-1] for each in cohorts]]
    for number, limit in enumerate(oldest):
        inside = (enters <= number) & (last >= limit)
        for index in np.flatnonzero(inside & (first < limit)):
            gone = int(np.searchsorted(dates[cohorts[index].ids], limit))
            cohorts[index] = Cohort(store, cohorts[index].rank + gone, cohorts[index].ids[gone:])
        yield tuple(cohorts[index] for index in np.flatnonzero(inside).tolist())


def _seed(seed: int, horizon: int, cutoff: pd.Timestamp) -> int:
    """From the task alone, so that it is the same whichever worker runs it and whatever else is run."""
    entropy = [seed, horizon % 2**32, cutoff.toordinal()]
    return int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 1)
