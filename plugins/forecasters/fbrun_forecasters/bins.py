"""Bins for boosting. Equal-count ones would blur the tails, where earnings data has its signal."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fbrun import Floats

Codes: TypeAlias = NDArray[np.uint8]  # one row for each predictor
_BINS = 253
CODES = _BINS + 2  # with one for each side beyond the values seen
_QUANTILES = (1 - np.cos(np.pi * np.arange(1, _BINS) / _BINS)) / 2
_CROWDED_FACTOR = 2
_CROWDED_SHARE = 0.004


class Bins:
    """Each predictor's bins. Cuts lie midway between neighbouring values, as an exact tree's would.

    A predictor with few distinct values gets a bin for each.
    """

    def __init__(self, X: Floats) -> None:
        columns = X.T.copy()
        columns.sort()
        self.edges = [_edges(column) for column in columns]
        counts = [_counts(column, edges) for column, edges in zip(columns, self.edges, strict=True)]
        self._shares = np.array(counts) / len(X)

    @property
    def sizes(self) -> np.ndarray:
        """How many bins each predictor has."""
        return np.asarray(np.isfinite(self.edges).sum(axis=1) + 1)

    def coded(self, X: Floats) -> Codes:
        """Each value's bin. Sorting first is three times as fast as searching for each."""
        codes = np.empty(X.T.shape, np.uint8)
        all_codes = np.arange(CODES, dtype=np.uint8)
        for column, edges, column_codes in zip(np.ascontiguousarray(X.T), self.edges, codes, strict=True):
            order = column.argsort()
            column_codes[order] = all_codes.repeat(_counts(column[order], edges))
        return codes

    def crowded(self, codes: Codes) -> np.ndarray:
        """The predictors for which some bin holds far more of these rows than of those that it was cut on."""
        shares = np.array([np.bincount(column, minlength=CODES) for column in codes]) / codes.shape[1]
        return np.flatnonzero((shares > _CROWDED_FACTOR * self._shares + _CROWDED_SHARE).any(axis=1))


def _edges(ordered: Floats) -> Floats:
    """The edges of a sorted column's bins, padded with infinity to the same length for every column."""
    rises = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(rises) >= _BINS:
        wanted = np.searchsorted(rises, (_QUANTILES * (len(ordered) - 1)).astype(np.int64))
        rises = rises[np.unique(np.minimum(wanted, len(rises) - 1))]
    below = [-np.inf, np.nextafter(ordered[0], -np.inf)]
    middles = (ordered[rises] + ordered[rises + 1]) / 2
    padding = np.full(_BINS - len(rises), np.inf)
    return np.concatenate([below, middles, ordered[-1:], padding])


def _counts(ordered: Floats, edges: Floats) -> np.ndarray:
    stops = ordered.searchsorted(edges, side="right")
    return np.asarray(stops[1:] - stops[:-1])
