"""Bins for boosting. Equal-count ones would blur the tails, where earnings data has its signal."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fbrun import Floats
from fbrun_forecasters.compiling import kernel

Codes: TypeAlias = NDArray[np.uint8]  # one row for each predictor
BINS = 256
_QUANTILES = (1 - np.cos(np.pi * np.arange(1, BINS) / BINS)) / 2
_ROWS_AT_ONCE = 256  # so that a stretch of the table stays in the processor's cache while each column is read


def coded(train: Floats, new: Floats) -> tuple[Codes, Codes]:
    """The bins of the training rows and of the rows to predict, as cut on the training rows.

    Cuts lie midway between neighbouring values, as an exact tree's would. A predictor with few distinct values gets a
    bin for each.
    """
    train, new = np.ascontiguousarray(train), np.ascontiguousarray(new)
    columns = np.empty(train.shape[::-1])
    _transpose(train, columns)
    columns.sort()
    cuts = np.full((len(columns), BINS), np.inf)
    _cut(columns, _QUANTILES, cuts)
    train_codes, new_codes = np.empty(train.shape[::-1], np.uint8), np.empty(new.shape[::-1], np.uint8)
    _look_up(train, cuts, train_codes)
    _look_up(new, cuts, new_codes)
    return train_codes, new_codes


@kernel
def _transpose(table: Floats, columns: Floats) -> None:
    for start in range(0, len(table), _ROWS_AT_ONCE):
        for j in range(len(columns)):
            for i in range(np.uint64(start), np.uint64(min(start + _ROWS_AT_ONCE, len(table)))):
                columns[j, i] = table[i, j]


@kernel
def _cut(columns: Floats, quantiles: Floats, cuts: Floats) -> None:
    """Fill in each sorted column's cuts. Tied values that span several quantiles get a bin to themselves."""
    last = columns.shape[1] - 1
    for j in range(len(columns)):
        ordered = columns[j]
        rises = 0
        for i in range(np.uint64(last)):
            rises += ordered[i] < ordered[i + np.uint64(1)]
        made = 0
        start = 0  # of the bin that is being filled
        for number in range(len(quantiles)):
            first = int(quantiles[number] * last) if rises >= BINS else start
            if first < start:
                continue
            while first > start and ordered[first - 1] == ordered[first]:
                first -= 1
            end = first
            while end < last and ordered[end] == ordered[end + 1]:
                end += 1
            has_spare_cut = end == last or (number + 1 < len(quantiles) and int(quantiles[number + 1] * last) <= end)
            if has_spare_cut and start < first < end:
                cuts[j, made] = (ordered[first - 1] + ordered[first]) / 2
                made += 1
            if end == last:
                break
            cuts[j, made] = (ordered[end] + ordered[end + 1]) / 2
            made += 1
            start = end + 1


@kernel
def _look_up(table: Floats, cuts: Floats, codes: Codes) -> None:
    """How many of its column's cuts lie below each value, by a binary search with no branch."""
    found = np.empty(_ROWS_AT_ONCE, np.uint64)
    values = np.empty(_ROWS_AT_ONCE)
    for start in range(0, len(table), _ROWS_AT_ONCE):
        rows = table[start : start + _ROWS_AT_ONCE]
        for j in range(len(cuts)):
            own_cuts, own_codes = cuts[j], codes[j, start:]
            for i in range(len(rows)):
                values[i] = rows[i, j]
                found[i] = 0
            step = np.uint64(BINS // 2)
            while step:
                for i in range(len(rows)):
                    found[i] += step * np.uint64(own_cuts[found[i] + step - np.uint64(1)] < values[i])
                step >>= np.uint64(1)
            for i in range(len(rows)):
                own_codes[i] = found[i]
