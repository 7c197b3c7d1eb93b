"""Choosing each window's predictors from its own training rows."""

from dataclasses import replace

import numpy as np

from fbrun.base.arrays import Bools
from fbrun.base.settings import Dataset
from fbrun.contracts.standardized import Standardized
from fbrun.contracts.window import Window


def chosen_columns(window: Window, dataset: Dataset) -> Bools:
    """The best filled, less any that is too correlated with a better one. Of equals, the more telling goes first."""
    scaled = Standardized(window)
    gaps = window._store.features.missing[window._store.feature_row[window._train_ids()]].sum(axis=0)
    best = np.lexsort((-np.abs(scaled.y @ scaled.X).round(6), gaps))[: dataset.best_filled]
    best = best[gaps[best] < window.n_train]
    X = scaled.X[:, best]
    alike, kept = np.abs(X.T @ X) / len(X) > (dataset.max_correlation or np.inf), list[int]()
    for place in range(len(best)):
        if not alike[place, kept].any():
            kept.append(place)
    return np.isin(np.arange(len(gaps)), best[kept])


def holding_others(window: Window, chosen: Bools) -> Window:
    """The others are held at 0, so that every window keeps one shape and can share a batch."""
    limits = window._limits
    low, high = (np.where(chosen, bound, 0) for bound in (limits.low, limits.high))
    return replace(window, _limits=replace(limits, low=low, high=high, clips_training=True, chosen=chosen))
