"""Choosing each window's predictors from its own training rows."""

from dataclasses import replace

import numpy as np

from fbrun.base.arrays import Bools
from fbrun.base.settings import Dataset
from fbrun.contracts.standardized import Standardized
from fbrun.contracts.window import Window


def chosen_columns(window: Window, dataset: Dataset) -> Bools:
    """Which predictors a window uses: those with the fewest missing values, less any too correlated with a better one.

    Among predictors with equally many missing values, the one more correlated with the outcome ranks first.
    """
    scaled = Standardized(window)
    store = window._store
    n_missing = store.features.missing[store.feature_row[window._train_ids()]].sum(axis=0)
    relevance = np.abs(scaled.y @ scaled.X).round(6)
    ranked = np.lexsort((-relevance, n_missing))[: dataset.best_filled]
    ranked = ranked[n_missing[ranked] < window.n_train]

    X = scaled.X[:, ranked]
    too_correlated = np.abs(X.T @ X) / len(X) > (dataset.max_correlation or np.inf)
    kept: list[int] = []
    for rank in range(len(ranked)):
        if not too_correlated[rank, kept].any():
            kept.append(rank)
    return np.isin(np.arange(len(n_missing)), ranked[kept])


def holding_others(window: Window, chosen: Bools) -> Window:
    """Hold the predictors that were not chosen at 0. Every window then keeps one shape, and can share a batch."""
    limits = window._limits
    low = np.where(chosen, limits.low, 0)
    high = np.where(chosen, limits.high, 0)
    return replace(window, _limits=replace(limits, low=low, high=high, clips_training=True, chosen=chosen))
