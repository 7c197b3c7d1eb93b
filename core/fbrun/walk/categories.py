"""Giving each window the categories that its own training rows have."""

from dataclasses import replace

import numpy as np

from fbrun.base.limits import MOST_CATEGORIES, at_most, in_memory
from fbrun.contracts.window import Window
from fbrun.data.store import Coding


def with_categories(window: Window, as_codes: bool) -> Window:
    categories = window._store.features.categories
    if not categories:
        return window
    seen = zip(*(cohort.categories for cohort in window._cohorts), strict=True)
    levels = tuple(np.unique(np.concatenate(codes)) for codes in seen)
    coding = Coding(categories, levels, as_codes)
    if not as_codes:
        fix = "Choose a coarser column, or a forecaster that takes categories as they are."
        for column, codes in zip(categories, levels, strict=True):
            at_most(MOST_CATEGORIES, len(codes), "categories", owner=f"The predictor {column.name}", fix=fix)
        in_memory(8 * window.n_train * len(coding.names), "The categories' dummies", fix)
    return replace(window, _coding=coding)
