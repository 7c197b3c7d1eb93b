"""Laying out a horizon's windows on the calendar."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import pandas as pd

from fbrun.base.arrays import Dates, Ints
from fbrun.base.settings import Dataset
from fbrun.contracts.window import Limits, Window
from fbrun.data.calendar import MONTHLY, Calendar
from fbrun.data.panels.panel import Panel
from fbrun.data.store import Cohort, Features, Store

_MERGED_AT_ONCE = 32


def stored(panel: Panel, rows: pd.DataFrame, features: Features, feature_row: Ints, horizon: int) -> Store:
    return Store(
        horizon=horizon,
        features=features,
        feature_row=feature_row,
        entities=panel.entities,
        entity=rows.entity.to_numpy(),
        origin=rows.origin.to_numpy(),
        target=rows.target.to_numpy(),
        known_at=rows.known_at.to_numpy(),
        last_outcome=rows.last_outcome.to_numpy(),
        actual=rows.actual.to_numpy(),
        share_factor=rows.share_factor.to_numpy(),
        past=panel.past,
        scale=None,
    )


def schedule(panel: Panel, store: Store, seed: int) -> list[Window]:
    """One window for each group of origins, with no limits on its predictors yet."""
    if not len(store.origin):
        return []
    cutoffs, starts = panel.calendar.refits(store.origin, panel.dataset.refit)
    training = _cohorts(store, cutoffs, panel.dataset, panel.calendar)
    to_predict = np.split(np.arange(len(store.origin)), starts[1:])
    infinite = np.full(len(store.features.names), np.inf)
    unlimited = Limits(fallback=None, low=-infinite, high=infinite, clips_training=False)
    return [
        Window(
            cutoff=cutoff,
            seed=_seed(seed, store.horizon, cutoff),
            n_train=sum(len(cohort.ids) for cohort in cohorts),
            _store=store,
            _cohorts=cohorts,
            _predict_ids=predict_ids,
            _limits=unlimited,
        )
        for cutoff, cohorts, predict_ids in zip(pd.DatetimeIndex(cutoffs), training, to_predict, strict=True)
    ]


def anchored(windows: Sequence[Window]) -> list[Window]:
    """The windows, each knowing the first window of its calendar year that has the same categories."""
    result = []
    for _, year in groupby(windows, lambda window: (window.cutoff.year, window._coding.dummies)):
        first, *later = year
        result.append(first)
        result += [replace(window, _anchor=first) for window in later]
    return result


def _cohorts(store: Store, cutoffs: Dates, dataset: Dataset, calendar: Calendar) -> Iterator[tuple[Cohort, ...]]:
    """Each window's training rows, grouped by the window that first had them and, if windows roll, by month.

    Grouping by the window that they leave would be simpler, but that depends on later dates.
    """
    span = dataset.window_at(store.horizon)
    dates = store.origin if dataset.window_by == "origin" else store.known_at
    if span is None:  # an expanding window: with every date the same, no row ever leaves
        dates = np.zeros_like(dates)

    ids = np.flatnonzero(~np.isnan(store.actual) & (store.known_at <= cutoffs[-1]))
    first_window = np.searchsorted(cutoffs, store.known_at[ids])
    order = np.lexsort((dates[ids], first_window))
    ids = ids[order]
    first_window = first_window[order]
    window_changes = np.diff(first_window, prepend=-1).astype(bool)
    month_changes = np.diff(MONTHLY.period_of(dates[ids]), prepend=0).astype(bool)
    starts = np.flatnonzero(window_changes | month_changes)
    cohorts = [Cohort(store, rank=start, ids=ids[start:stop]) for start, stop in pairwise([*starts.tolist(), len(ids)])]

    enters = first_window[starts]
    if span is None:
        yield from _accumulating(cohorts, np.searchsorted(enters, np.arange(len(cutoffs)), side="right"))
        return
    earliest = dates[ids[starts]]
    latest = dates[[cohort.ids[-1] for cohort in cohorts]]
    for number, window_start in enumerate(calendar.before(cutoffs, span)):
        inside = (enters <= number) & (latest >= window_start)
        # A cohort that straddles the window's start loses its older rows.
        for index in np.flatnonzero(inside & (earliest < window_start)):
            cohort = cohorts[index]
            n_gone = int(np.searchsorted(dates[cohort.ids], window_start))
            cohorts[index] = Cohort(store, rank=cohort.rank + n_gone, ids=cohort.ids[n_gone:])
        yield tuple(cohorts[index] for index in np.flatnonzero(inside).tolist())


def _accumulating(cohorts: list[Cohort], counts: Ints) -> Iterator[tuple[Cohort, ...]]:
    """For each count, that many of the cohorts. Older ones are merged, or the work would grow with their square."""
    settled: list[Cohort] = []
    n_settled = 0
    for count in counts:
        while count - n_settled >= _MERGED_AT_ONCE:
            older = cohorts[n_settled : n_settled + _MERGED_AT_ONCE]
            # A cohort with gaps is filled anew in each window, so it would spoil the sharing of the others.
            filled = [cohort for cohort in older if cohort.is_filled]
            if filled:
                ids = np.concatenate([cohort.ids for cohort in filled])
                settled.append(replace(filled[0], ids=ids))
            settled += [cohort for cohort in older if not cohort.is_filled]
            settled.sort(key=lambda cohort: cohort.rank)
            n_settled += _MERGED_AT_ONCE
        yield (*settled, *cohorts[n_settled:count])


def _seed(seed: int, horizon: int, cutoff: pd.Timestamp) -> int:
    """A window's seed. It is the same whichever worker fits the window, and whatever else is run."""
    entropy = [seed, horizon % 2**32, cutoff.toordinal()]
    return int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 1)  # 31 bits, to fit a signed integer
