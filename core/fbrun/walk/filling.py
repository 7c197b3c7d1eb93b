"""Filling missing predictors, once for all forecasters, from what was public at each row's cutoff."""

import numpy as np
import pandas as pd

from fbrun.base.arrays import Bools, Floats, Ints
from fbrun.base.threads import in_threads
from fbrun.data.panels.asof import cross_sections
from fbrun.data.panels.panel import Panel


def fill(values: Floats, missing: Bools, panel: Panel, inputs: pd.DataFrame, jobs: int | None) -> None:
    """In place, with the median (or mean) of the entities' latest records: by industry if possible, else overall."""
    industry = np.full(len(inputs), -1)  # -1 is no industry
    if panel.has("industry"):
        industry = pd.factorize(panel.table.text(panel.column("industry")))[0][inputs.row]
    cutoffs, starts = panel.calendar.refits(inputs.origin.to_numpy(), panel.dataset.refit)
    average = _medians if panel.dataset.fill == "median" else _means

    def fill_refit(task: tuple[int, int, Ints]) -> None:
        """Fill the rows of one refit, from the pool of records that were public at its cutoff."""
        start, stop, pool = task
        gaps = missing[start:stop]
        columns = np.flatnonzero(gaps.any(axis=0))
        if not len(columns) or not len(pool):
            return
        observed = np.where(missing[pool].T[columns], np.nan, values[pool].T[columns])
        gap_rows, gap_columns = np.nonzero(gaps[:, columns])
        overall = average(observed, groups=np.zeros(len(pool), np.int64), n_groups=1)
        fillers = overall[gap_columns, 0]
        if industry[pool].max() >= 0:
            # Groups count from 0, so each is its industry's code plus one.
            gap_industry = industry[start + gap_rows]
            n_groups = max(gap_industry.max(), industry[pool].max()) + 2
            by_industry = average(observed, groups=industry[pool] + 1, n_groups=n_groups)
            within_industry = by_industry[gap_columns, gap_industry + 1]
            fillers = np.where(np.isnan(within_industry) | (gap_industry < 0), fillers, within_industry)
        values[start + gap_rows, columns[gap_columns]] = fillers

    stops = [*starts[1:], len(inputs)]
    in_threads(fill_refit, zip(starts, stops, cross_sections(inputs, cutoffs, panel.calendar), strict=True), jobs)


def _means(observed: Floats, groups: Ints, n_groups: int) -> Floats:
    """Each predictor's mean in each group. `observed` and the result have a row for each predictor."""
    return pd.DataFrame(observed.T).groupby(groups).mean().reindex(range(n_groups)).to_numpy().T


def _medians(observed: Floats, groups: Ints, n_groups: int) -> Floats:
    """Each predictor's median in each group, laid out as in `_means`. Sorting is much faster than nanmedian."""
    ordered = np.ascontiguousarray(observed[:, np.argsort(groups, kind="stable")])
    sizes = np.bincount(groups)
    present = np.flatnonzero(sizes)
    starts = (np.cumsum(sizes) - sizes)[present]
    for start, size in zip(starts, sizes[present], strict=True):
        ordered[:, start : start + size].sort()  # NaN goes last
    n_known = np.add.reduceat(~np.isnan(ordered), starts, axis=1)
    lower_middle = np.take_along_axis(ordered, starts + np.maximum(n_known - 1, 0) // 2, axis=1)
    upper_middle = np.take_along_axis(ordered, starts + n_known // 2, axis=1)
    medians = np.full((len(observed), n_groups), np.nan)
    medians[:, present] = (lower_middle + upper_middle) / 2
    return medians
