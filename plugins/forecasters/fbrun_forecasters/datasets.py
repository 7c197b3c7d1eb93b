"""LightGBM datasets for a year's windows, as subsets of one: building a dataset takes as long as training on it."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import lightgbm
import numpy as np

from fbrun import Block, Floats, Window
from fbrun_forecasters.bins import CODES, Bins, Codes

_PARAMETERS = {
    "max_bin": CODES + 1,
    "min_data_in_bin": 1,
    "feature_pre_filter": False,
    "enable_bundle": False,
    "is_enable_sparse": False,
    "use_missing": False,
    "num_threads": 1,
    "verbosity": -1,
}
_ROWS_AT_ONCE = 8192
_MOST_RECUT = 0.4  # of the predictors; beyond it, starting afresh is quicker


class Coded(NamedTuple):
    data: lightgbm.Dataset
    y: Floats  # in the dataset's order
    new: Codes  # the rows to predict


def datasets_of(windows: Sequence[Window]) -> Iterator[Coded]:
    for _, group in groupby(windows, lambda window: window.cutoff.year):
        year = list(group)
        anchor = set(year[0].anchor.blocks)
        related = [window for window in year if not anchor.isdisjoint(window.blocks)]
        pool = _Pool(related) if related else None
        for window in year:
            yield pool.subset(window) if pool and window in related else _afresh(window)


class _Pool:
    """Bins come from the year's first window alone, and rows are coded one by one, so no later row matters."""

    def __init__(self, windows: Sequence[Window]) -> None:
        self.bins = Bins(windows[0].anchor.X_train)
        blocks = sorted({block for window in windows for block in window.blocks})
        stops = np.cumsum([len(block) for block in blocks])
        chunks = groupby(zip(blocks, stops, strict=True), lambda each: each[1] // _ROWS_AT_ONCE)
        parts = (Block.rows([block for block, _ in chunk]) for _, chunk in chunks)
        codes, y = map(np.hstack, zip(*((self.bins.coded(X), y) for X, y in parts), strict=True))
        order = _by_outcome(y)
        self.codes, self.y = codes.take(order, axis=1), y[order]
        self.rows = dict(zip(blocks, np.split(np.argsort(order), stops[:-1]), strict=True))
        self.data = _dataset(self.codes, self.bins, "shared")

    def subset(self, window: Window) -> Coded:
        rows = np.sort(np.concatenate([self.rows[block] for block in window.blocks]))
        # A predictor that has drifted, or that brings new values such as a month's inflation, crowds into few of
        # the year's bins. That would regularize the model unseen, so it is cut afresh for this window.
        crowded = self.bins.crowded(self.codes.take(rows, axis=1))
        if len(crowded) > _MOST_RECUT * len(self.codes):
            return _afresh(window)
        data, new = self.data.subset(rows.tolist()).construct(), self.bins.coded(window.X_predict)
        if not len(crowded):
            return Coded(data, self.y[rows], new)
        own = _afresh(window, crowded)
        # Both warnings concern parts of a dataset that we do not use.
        warnings.filterwarnings("ignore", "Cannot add features from|Resetting categorical features", module="lightgbm")
        # The fresh columns come first, since the first of equal splits is chosen.
        return Coded(own.data.add_features_from(data), own.y, np.vstack([own.new, new]))


def _afresh(window: Window, columns: np.ndarray | None = None) -> Coded:
    (X, y), new = Block.rows(window.blocks, columns), window.X_predict
    bins, order = Bins(X), _by_outcome(y)
    data = _dataset(bins.coded(X).take(order, axis=1), bins, "own")
    return Coded(data, y[order], bins.coded(new if columns is None else new[:, columns]))


def _by_outcome(y: Floats) -> np.ndarray:
    """In order of date, neighbours share bins, and each addition to a histogram waits for the one before."""
    return np.argsort(y, kind="stable")


def _dataset(codes: Codes, bins: Bins, prefix: str) -> lightgbm.Dataset:
    """Its bins are exactly the codes. Without the reference LightGBM would bin them again, from all the rows."""
    names = [f"{prefix}{number}" for number in range(len(codes))]
    every_code = (np.arange(CODES)[:, None] % bins.sizes).astype(np.float32)
    reference = lightgbm.Dataset(every_code, feature_name=names, params=_PARAMETERS)
    rows = np.ascontiguousarray(codes.T, np.float32)
    return lightgbm.Dataset(rows, reference=reference, feature_name=names, params=_PARAMETERS).construct()
