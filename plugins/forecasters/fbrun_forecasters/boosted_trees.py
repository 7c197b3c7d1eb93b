"""Gradient boosting with squared error, on binned predictors. Each tree predicts as it grows, and is not kept.

A tree lowers each residual by its leaf's value. So the root's next histogram is the old one, less each leaf's value
times that leaf's counts, and only the smaller child of each split is ever scanned.

A histogram has a row for each block of predictors, in which cell `code * _WIDTH + place` is for that code of the
block's predictor at that place. It is cumulative: a cell covers all the codes up to its own.
splitting.py explains cells.
"""

import numpy as np

from fbrun import Floats
from fbrun_forecasters.bins import BINS, Codes
from fbrun_forecasters.compiling import kernel
from fbrun_forecasters.splitting import ROOM, Cells, add_to, best_cut, divide, row_lists

_WIDTH = 8  # predictors in a block, whose histogram then fits in the processor's nearest cache
_CELLS = BINS * _WIDTH


class BoostedTrees:
    def __init__(self, codes: Codes, new: Codes) -> None:
        self.codes = codes
        self.new = new
        self.blocks = np.zeros((-(-len(codes) // _WIDTH), codes.shape[1], _WIDTH), np.uint8)
        for number, column in enumerate(codes):
            self.blocks[number // _WIDTH, :, number % _WIDTH] = column

    def forecasts(self, y: Floats, trees: int, rate: float, depth: int, leaf: int) -> Floats:
        """`leaf` is the fewest rows in a leaf."""
        forecasts = np.full(self.new.shape[1], y.mean())
        residuals = y - y.mean()
        count_bits = len(y).bit_length()
        # The kernel stops early if the residuals outgrow their room, as a high learning rate can make them.
        while trees and residuals.any() and len(self.codes):
            unit = np.abs(residuals).sum() / 2.0 ** (ROOM - 1 - count_bits)
            cells = (np.rint(residuals / unit).astype(np.int64) << count_bits) + 1
            fitted = np.zeros(len(forecasts), np.int64)
            histograms = np.zeros((depth + 2, len(self.blocks), _CELLS), np.int64)
            train, new = row_lists(len(y), depth), row_lists(len(forecasts), depth)
            arrays = self.blocks, self.codes, self.new, train, new, histograms, cells, np.empty_like(cells), fitted
            trees -= _boost(*arrays, count_bits, trees, float(rate), depth, min(leaf, len(y)))
            forecasts += unit * fitted
            residuals = unit * (cells >> count_bits)
        return forecasts


@kernel
def _add_rows(block: Codes, rows: np.ndarray, amounts: Cells, cells: Cells) -> None:
    for i in range(len(rows)):
        row = rows[i]
        amount = amounts[i]
        for place in range(_WIDTH):
            cells[np.uint64(block[row, place]) * np.uint64(_WIDTH) + np.uint64(place)] += amount


@kernel
def _accumulate(cells: Cells) -> None:
    for i in range(np.uint64(_CELLS - _WIDTH)):
        cells[i + np.uint64(_WIDTH)] += cells[i]


@kernel
def _best_split(histogram: Cells, bits: int, leaf: int) -> tuple[int, int]:
    """The predictor and the highest code that goes left, for the split that lowers the squared error most.

    The predictor is -1 if no split lowers it.
    """
    best, best_block, first = 0, -1, 0
    for block in range(len(histogram)):
        gain, place = best_cut(histogram[block], histogram[0, _CELLS - 1], bits, leaf)
        if gain > best:
            best, best_block, first = gain, block, place
    if best_block < 0:
        return -1, 0
    cells = histogram[best_block]
    # Where the node has no row in the next bins, the cut goes halfway across them.
    following = first + _WIDTH
    while cells[following] == cells[first]:
        following += _WIDTH
    return best_block * _WIDTH + first % _WIDTH, (first // _WIDTH + following // _WIDTH) // 2


@kernel
def _leaf_value(cell: int, bits: int, rate: float) -> int:
    return np.int64(np.rint(rate * (cell >> bits) / (cell & ((1 << bits) - 1))))  # type: ignore[return-value]


@kernel
def _boost(
    blocks: Codes,
    codes: Codes,
    new_codes: Codes,
    train: np.ndarray,
    new: np.ndarray,
    histograms: Cells,
    cells: Cells,
    amounts: Cells,
    fitted: Cells,
    bits: int,
    trees: int,
    rate: float,
    max_depth: int,
    leaf: int,
) -> int:
    """Add trees to `fitted` and take them from `cells`, and return how many there was room for."""
    root, pending = histograms[0], histograms[max_depth + 1]  # what is pending for the root is not cumulative yet
    mask = (1 << bits) - 1
    for block in range(len(blocks)):
        _add_rows(blocks[block], train[0], cells, pending[block])
    for tree in range(trees):
        size = 0
        for cell in cells:
            size += abs(cell >> bits)
        if size >> (ROOM - bits):
            return tree
        for block in range(len(blocks)):
            own, change = root[block], pending[block]
            _accumulate(change)
            for i in range(_CELLS):
                own[i] += change[i]
                change[i] = 0

        # A node has the training rows from start to stop, the rows to predict from first to last, and a histogram.
        nodes = [(0, train.shape[1], 0, new.shape[1], 0, 0)]
        while nodes:
            start, stop, first, last, depth, slot = nodes.pop()
            histogram = histograms[slot]
            total = histogram[0, _CELLS - 1]
            chosen, cut = -1, 0
            if stop - start >= 2 * leaf:
                chosen, cut = _best_split(histogram, bits, leaf)
            if chosen >= 0:
                middle = start + divide(train[depth, start:stop], codes[chosen], cut, train[depth + 1, start:stop])
                centre = first + divide(new[depth, first:last], new_codes[chosen], cut, new[depth + 1, first:last])
                depth += 1
                small_total = histogram[chosen // _WIDTH, cut * _WIDTH + chosen % _WIDTH]
                if middle - start <= stop - middle:
                    small = (start, middle, first, centre)
                    start, first = middle, centre
                else:
                    small, small_total = (middle, stop, centre, last), total - small_total
                    stop, last = middle, centre
                small_rows = train[depth, small[0] : small[1]]
                if depth < max_depth:
                    for i in range(len(small_rows)):
                        amounts[i] = cells[small_rows[i]]
                    slot = max(slot, 1)
                    for block in range(len(blocks)):
                        whole, rest, part = histogram[block], histograms[slot, block], histograms[slot + 1, block]
                        for i in range(_CELLS):
                            part[i] = 0
                        _add_rows(blocks[block], small_rows, amounts, part)
                        _accumulate(part)
                        for i in range(_CELLS):
                            rest[i] = whole[i] - part[i]
                    nodes.append((start, stop, first, last, depth, slot))
                    nodes.append((small[0], small[1], small[2], small[3], depth, slot + 1))
                    continue
                total -= small_total
                value = _leaf_value(small_total, bits, rate)
                add_to(cells, small_rows, -(value << bits))
                add_to(fitted, new[depth, small[2] : small[3]], value)
                extra = (_leaf_value(total, bits, rate) - value) << bits
                for i in range(len(small_rows)):
                    amounts[i] = extra
                for block in range(len(blocks)):
                    _add_rows(blocks[block], small_rows, amounts, pending[block])
            value = _leaf_value(total, bits, rate)
            step = value << bits
            add_to(cells, train[depth, start:stop], -step)
            add_to(fitted, new[depth, first:last], value)
            for block in range(len(blocks)):
                own, counted = root[block], histogram[block]
                for i in range(_CELLS):
                    own[i] -= step * (counted[i] & mask)
    return trees
