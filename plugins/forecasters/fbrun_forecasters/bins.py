"""Bins for boosting. Equal-count ones would blur the tails, where earnings data has its signal."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fbrun import Floats

Codes: TypeAlias = NDArray[np.uint8]  # one row for each predictor
_BINS = 253
CODES = _BINS + 2  # with one for each side beyond the values seen
_QUANTILES = (1 - np.cos(np.pi * np.arange(1, _BINS) / _BINS)) / 2
_CROWDED_FACTOR, _CROWDED_SHARE = 2, 0.004


class Bins:
    """Cut midway between neighbouring values, as an exact tree would: between all of them if there is room."""

    def __init__(self, X: Floats) -> None:
        columns = X.T.copy()
        columns.sort()
        self.edges = [_edges(column) for column in columns]
        self._shares = np.array([_counts(*each) for each in zip(columns, self.edges, strict=True)]) / len(X)

    @property
    def sizes(self) -> np.ndarray:
        """How many bins each predictor has."""
        return np.asarray(np.isfinite(self.edges).sum(axis=1) + 1)

    def coded(self, X: Floats) -> Codes:
        """Each value's bin. Sorting first is three times as fast as searching for each."""
        codes, every = np.empty(X.shape[::-1], np.uint8), np.arange(CODES, dtype=np.uint8)
        for column, edges, own in zip(np.ascontiguousarray(X.T), self.edges, codes, strict=True):
            order = column.argsort()
            own[order] = every.repeat(_counts(column[order], edges))
        return codes

    def crowded(self, codes: Codes) -> np.ndarray:
        """The predictors for which some bin holds far more of these rows than of those that it was cut on."""
        shares = np.array([np.bincount(column, minlength=CODES) for column in codes]) / codes.shape[1]
        return np.flatnonzero((shares > _CROWDED_FACTOR * self._shares + _CROWDED_SHARE).any(axis=1))


def _edges(ordered: Floats) -> Floats:
    rises = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(rises) >= _BINS:
        wanted = np.searchsorted(rises, (_QUANTILES * (len(ordered) - 1)).astype(np.int64))
        rises = rises[np.unique(np.minimum(wanted, len(rises) - 1))]
    below, middles = [-np.inf, np.nextafter(ordered[0], -np.inf)], (ordered[rises] + ordered[rises + 1]) / 2
    return np.concatenate([below, middles, ordered[-1:], np.full(_BINS - len(rises), np.inf)])


def _counts(ordered: Floats, edges: Floats) -> np.ndarray:
    stops = ordered.searchsorted(edges, side="right")
    return np.asarray(stops[1:] - stops[:-1])
