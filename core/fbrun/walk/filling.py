"""Filling missing predictors, once for all forecasters, from what was public at each row's cutoff."""

import numpy as np
import pandas as pd

from fbrun.base.arrays import Bools, Floats, Ints
from fbrun.base.limits import MOST_PREDICTORS, at_most, in_memory
from fbrun.base.settings import months
from fbrun.base.threads import in_threads
from fbrun.data import calendar
from fbrun.data.panels.asof import cross_sections
from fbrun.data.panels.panel import Panel
from fbrun.data.store import Features

_COLUMNS_AT_ONCE = 8  # a cache line of each row


def filled_features(
    panel: Panel, inputs: pd.DataFrame, jobs: int | None, roles: tuple[str, ...] | None = None
) -> Features:
    """Use the median (or mean) over each entity's latest record: within the industry if possible, else overall."""
    names = panel.predictors if roles is None else tuple(map(panel.column, roles))
    fewer = "Name fewer with --predictors."
    at_most(MOST_PREDICTORS, len(names), "predictors", owner=panel.table.name, fix=fewer)
    in_memory(9 * len(inputs) * len(names), f"{len(inputs):,} rows of {len(names):,} predictors", fewer)
    rows = inputs.row.to_numpy()
    values = np.empty((len(inputs), len(names)))

    def read(start: int) -> None:
        columns = slice(start, start + _COLUMNS_AT_ONCE)
        values[:, columns] = np.array([panel.table.numbers(name, keep=False).take(rows) for name in names[columns]]).T

    in_threads(read, range(0, len(names), _COLUMNS_AT_ONCE), jobs)
    missing = np.isnan(values)
    if missing.any():
        _fill(values, missing, panel, inputs, jobs)
    return Features(names if roles is None else roles, values, missing)


def _fill(values: Floats, missing: Bools, panel: Panel, inputs: pd.DataFrame, jobs: int | None) -> None:
    industry = np.full(len(inputs), -1)
    if panel.has("industry"):
        industry = pd.factorize(panel.table.text(panel.column("industry")))[0][inputs.row]
    cutoffs, starts = calendar.refits(inputs.origin.to_numpy(), months(panel.dataset.refit))
    centre = _medians if panel.dataset.fill == "median" else _means

    def fill(task: tuple[int, int, Ints]) -> None:
        start, stop, pool = task
        gaps = missing[start:stop]
        if not len(columns := np.flatnonzero(gaps.any(axis=0))) or not len(pool):
            return
        observed = np.where(missing[pool].T[columns], np.nan, values[pool].T[columns])
        rows, which = np.nonzero(gaps[:, columns])
        centres = centre(observed, np.zeros(len(pool), np.int64), 1)[which, 0]
        if industry[pool].max() >= 0:
            own = industry[start + rows]
            local = centre(observed, industry[pool] + 1, max(own.max(), industry[pool].max()) + 2)[which, own + 1]
            centres = np.where(np.isnan(local) | (own < 0), centres, local)
        values[start + rows, columns[which]] = centres

    in_threads(fill, zip(starts, [*starts[1:], len(inputs)], cross_sections(inputs, cutoffs), strict=True), jobs)


def _means(columns: Floats, groups: Ints, count: int) -> Floats:
    return pd.DataFrame(columns.T).groupby(groups).mean().reindex(range(count)).to_numpy().T


def _medians(columns: Floats, groups: Ints, count: int) -> Floats:
    """Each column's median in each group. Sorting is several times faster than nanmedian."""
    ordered, sizes = np.ascontiguousarray(columns[:, np.argsort(groups, kind="stable")]), np.bincount(groups)
    present = np.flatnonzero(sizes)
    starts = (np.cumsum(sizes) - sizes)[present]
    for start, size in zip(starts, sizes[present], strict=True):
        ordered[:, start : start + size].sort()  # NaN goes last
    known = np.add.reduceat(~np.isnan(ordered), starts, axis=1)
    below, above = (np.take_along_axis(ordered, starts + np.maximum(known - odd, 0) // 2, axis=1) for odd in (1, 0))
    medians = np.full((len(columns), count), np.nan)
    medians[:, present] = (below + above) / 2
    return medians
