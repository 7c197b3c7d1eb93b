"""Filling missing predictors, once for all forecasters, from what was public at each row's cutoff."""

import numpy as np
import pandas as pd

from fbrun.data import calendar
from fbrun.data.asof import cross_sections
from fbrun.data.panel import Panel
from fbrun.settings import months
from fbrun.walk.window import Features


def filled_features(panel: Panel, inputs: pd.DataFrame) -> Features:
    """Use the median over each entity's latest record: within the industry if possible, else overall."""
    names = panel.predictors
    values = np.empty((len(inputs), len(names)))
    for position, name in enumerate(names):
        values[:, position] = panel.table.numbers(name)[inputs.row]
    missing = np.isnan(values)
    industry = None
    if panel.has("industry"):
        industry = pd.factorize(panel.table.text(panel.column("industry")))[0][inputs.row]

    row_cutoffs = calendar.cutoffs(inputs.origin.to_numpy(), months(panel.dataset.refit))
    cutoffs, starts = np.unique(row_cutoffs, return_index=True)
    stops = np.searchsorted(row_cutoffs, cutoffs, side="right")
    for start, stop, pool in zip(starts, stops, cross_sections(inputs, cutoffs), strict=True):
        columns = np.flatnonzero(missing[start:stop].any(axis=0))
        if not len(columns):
            continue
        observed = pd.DataFrame(np.where(missing[pool], np.nan, values[pool])[:, columns])
        medians = observed.groupby(np.zeros(len(pool))).median().to_numpy()
        if industry is not None:
            by_industry = observed.groupby(industry[pool]).median().drop(index=-1, errors="ignore")
            own = by_industry.reindex(industry[start:stop]).to_numpy()
            medians = np.where(np.isnan(own), medians, own)
        values[start:stop, columns] = np.where(missing[start:stop, columns], medians, values[start:stop, columns])
    return Features(names, values, missing)
