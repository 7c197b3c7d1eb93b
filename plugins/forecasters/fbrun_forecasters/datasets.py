"""LightGBM datasets for a year's windows, as subsets of one: building a dataset takes as long as training on it."""

import warnings
from collections import defaultdict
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
        anchor_blocks = set(year[0].anchor.blocks)
        related = [window for window in year if not anchor_blocks.isdisjoint(window.blocks)]
        pool = _Pool(related) if related else None
        for window in year:
            if pool is not None and window in related:
                yield pool.subset(window)
            else:
                yield _afresh(window)


class _Pool:
    """All the training rows of a year's windows, in one dataset.

    Its bins come from the year's first window alone, and rows are coded one by one, so no later row affects a window.
    """

    def __init__(self, windows: Sequence[Window]) -> None:
        self.bins = Bins(windows[0].anchor.X_train)
        blocks = sorted({block for window in windows for block in window.blocks})
        stops = np.cumsum([len(block) for block in blocks])
        # In chunks, so that the predictors of all the rows are never in memory at once.
        chunks: dict[int, list[Block]] = defaultdict(list)
        for block, stop in zip(blocks, stops, strict=True):
            chunks[stop // _ROWS_AT_ONCE].append(block)
        codes = []
        outcomes = []
        for chunk in chunks.values():
            X, y = Block.rows(chunk)
            codes.append(self.bins.coded(X))
            outcomes.append(y)

        y = np.hstack(outcomes)
        order = _by_outcome(y)
        self.codes = np.hstack(codes).take(order, axis=1)
        self.y = y[order]
        self.rows_of_block = dict(zip(blocks, np.split(np.argsort(order), stops[:-1]), strict=True))
        self.data = _dataset(self.codes, self.bins, "shared")

    def subset(self, window: Window) -> Coded:
        rows = np.sort(np.concatenate([self.rows_of_block[block] for block in window.blocks]))
        # A predictor that has drifted, or that brings new values such as a month's inflation, crowds into few of
        # the year's bins. That would regularize the model unseen, so it is cut afresh for this window.
        crowded = self.bins.crowded(self.codes.take(rows, axis=1))
        if len(crowded) > _MOST_RECUT * len(self.codes):
            return _afresh(window)
        data = self.data.subset(rows.tolist()).construct()
        new = self.bins.coded(window.X_predict)
        if not len(crowded):
            return Coded(data, self.y[rows], new)
        fresh = _afresh(window, crowded)
        # Both warnings concern parts of a dataset that we do not use.
        warnings.filterwarnings("ignore", "Cannot add features from|Resetting categorical features", module="lightgbm")
        # The fresh columns come first, since the first of equal splits is chosen.
        return Coded(fresh.data.add_features_from(data), fresh.y, np.vstack([fresh.new, new]))


def _afresh(window: Window, columns: np.ndarray | None = None) -> Coded:
    """A dataset with bins cut on the window itself, for these columns or for all."""
    X, y = Block.rows(window.blocks, columns)
    new = window.X_predict if columns is None else window.X_predict[:, columns]
    bins = Bins(X)
    order = _by_outcome(y)
    data = _dataset(bins.coded(X).take(order, axis=1), bins, "own")
    return Coded(data, y[order], bins.coded(new))


def _by_outcome(y: Floats) -> np.ndarray:
    """An order that trains quickly. By date, neighbours share bins, so each update of a histogram awaits the last."""
    return np.argsort(y, kind="stable")


def _dataset(codes: Codes, bins: Bins, prefix: str) -> lightgbm.Dataset:
    """A dataset whose bins are exactly the codes. Without the reference, LightGBM would bin them again."""
    names = [f"{prefix}{number}" for number in range(len(codes))]
    every_code = (np.arange(CODES)[:, None] % bins.sizes).astype(np.float32)
    reference = lightgbm.Dataset(every_code, feature_name=names, params=_PARAMETERS)
    rows = np.ascontiguousarray(codes.T, np.float32)
    return lightgbm.Dataset(rows, reference=reference, feature_name=names, params=_PARAMETERS).construct()
