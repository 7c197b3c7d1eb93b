"""Exact regression trees on small samples of one window. Each predicts as it grows, and is not kept.

An *item* is one integer, with a value's rank in its high bits and its row's position in the sample in the low ones.
A node holds its rows' items for each predictor in turn, in ascending order, all in one stretch of an array.
"""

import numpy as np

from fbrun import Floats
from fbrun_forecasters.compiling import kernel
from fbrun_forecasters.splitting import CUTS_AT_ONCE, ROOM, Cells, add_to, best_cut, divide, row_lists

_ITEMS_AT_ONCE = 2**18  # about what the processor's cache holds
_ONE = np.uint64(1)
_MULTIPLIER = np.uint64(6364136223846793005)  # of Knuth's linear congruential generator


class Trees:
    def __init__(self, X: Floats, y: Floats, new: Floats) -> None:
        self.X = np.ascontiguousarray(X)
        self.y = y
        self.new = np.ascontiguousarray(new.T)
        self.ranks = np.empty(X.shape[::-1], np.uint32)
        for column, ranks in zip(np.ascontiguousarray(X.T), self.ranks, strict=True):
            _rank(column, column.argsort(), ranks)

    def grow(self, samples: np.ndarray, depth: int, leaf: int, choices: int, random: np.random.Generator) -> Floats:
        """The sum of the forecasts of one tree for each sample of row numbers.

        `leaf` is the fewest rows in a leaf, and `choices` is how many predictors each split chooses from.
        """
        samples = np.sort(np.atleast_2d(samples).astype(np.uint32))
        n_columns, draws = len(self.ranks), samples.shape[1]
        bits = draws.bit_length()
        item_type = np.uint32 if bits + len(self.y).bit_length() <= 32 else np.uint64
        at_once = min(max(1, _ITEMS_AT_ONCE // (n_columns * draws)), len(samples))
        items = np.empty((at_once, n_columns, draws), item_type)
        nodes: np.ndarray = np.empty((2, n_columns * draws), item_type)  # the two halves serve alternate depths
        weights, counts = np.empty((at_once, draws), np.int64), np.empty(at_once, np.int64)
        cells, lefts = np.empty(draws, np.int64), np.empty(max(draws, CUTS_AT_ONCE), np.int64)
        scratch = nodes, cells, lefts, np.empty(draws, np.uint8), row_lists(self.new.shape[1], depth)
        order, state = np.arange(n_columns), np.array([random.integers(2**31)], np.uint64)
        total = np.zeros(self.new.shape[1])
        for start in range(0, len(samples), at_once):
            rows = samples[start : start + at_once]
            most = _itemize(self.ranks, rows, weights, counts, bits, items)
            items[: len(rows), :, :most].sort()
            drawn = rows, weights, counts, items
            _grow(self.X, self.y, self.new, *drawn, *scratch, order, state, bits, min(leaf, draws), choices, total)
        return total


@kernel
def _rank(values: Floats, order: np.ndarray, ranks: np.ndarray) -> None:
    """Tied values share a rank."""
    rank = 0
    previous = values[order[0]]
    for row in order:
        rank += values[row] > previous
        previous = values[row]
        ranks[row] = rank


@kernel
def _itemize(ranks: np.ndarray, rows: np.ndarray, weights: Cells, counts: Cells, bits: int, items: np.ndarray) -> int:
    """Reduce each sorted sample to its distinct rows, fill in their items, and return the greatest count.

    A row drawn twice weighs double, but counts once toward a leaf's size.
    """
    most = 0
    for tree in range(len(rows)):
        sample = rows[tree]
        count = 0
        for row in sample:
            if count == 0 or row != sample[count - 1]:
                sample[count] = row
                weights[tree, count] = 0
                count += 1
            weights[tree, count - 1] += 1
        counts[tree] = count
        most = max(most, count)
    for j in range(len(ranks)):
        for tree in range(len(rows)):
            column, sample, own = ranks[j], rows[tree], items[tree, j]
            for i in range(np.uint64(counts[tree])):
                own[i] = (np.uint64(column[sample[i]]) << np.uint64(bits)) | i
            for unused in range(counts[tree], most):
                own[unused] = ~np.uint64(0)  # so that it is sorted last
    return most


@kernel
def _best_split(
    items: np.ndarray, cells: Cells, lefts: Cells, order: Cells, state: np.ndarray, bits: int, leaf: int, choices: int
) -> tuple[int, int]:
    """The predictor and the number of rows that go left, for the best split. The predictor is -1 if there is none."""
    n_columns = len(order)
    size = len(items) // n_columns
    span = size - 2 * leaf + 1  # the cuts that leave enough rows on each side
    mask = (_ONE << np.uint64(bits)) - _ONE
    total = 0
    for item in items[:size]:
        total += cells[item & mask]
    best, chosen, cut = 0, -1, 0
    tried = 0
    while tried < choices or (chosen < 0 and tried < n_columns):
        together = max(1, min(CUTS_AT_ONCE // span, choices - tried))
        for number in range(tried, tried + together):
            # A random order, which also settles ties between predictors.
            state[0] = state[0] * _MULTIPLIER + _ONE
            other = number + (np.int64(state[0] >> np.uint64(33)) * (n_columns - number) >> 31)
            order[number], order[other] = order[other], order[number]
            own = items[order[number] * size :]
            left = 0
            for item in own[: leaf - 1]:
                left += cells[item & mask]
            own, own_lefts = own[leaf - 1 :], lefts[(number - tried) * span :]
            for i in range(np.uint64(span)):
                left += cells[own[i] & mask]
                own_lefts[i] = left if (own[i] ^ own[i + _ONE]) > mask else 0  # tied values stay together
        for first in range(0, together * span, CUTS_AT_ONCE):
            some = lefts[first : min(first + CUTS_AT_ONCE, together * span)]
            gain, place = best_cut(some, total, bits, leaf)
            if gain > best:
                best, chosen, cut = gain, order[tried + (first + place) // span], leaf + (first + place) % span
        tried += together
    return chosen, cut


@kernel
def _partition(items: np.ndarray, goes_left: np.ndarray, bits: int, target: np.ndarray, right_start: int) -> None:
    """Copy the items in order: those that go left to the start of `target`, and the others from `right_start` on."""
    mask = (_ONE << np.uint64(bits)) - _ONE
    left = np.uint64(0)
    right = np.uint64(right_start)
    for item in items:
        # Counters step by 1 or 0, since a branch here would be mispredicted half of the time.
        left_step = np.uint64(goes_left[item & mask])
        target[left if left_step else right] = item
        left += left_step
        right += left_step ^ _ONE


@kernel
def _mean_and_cells(members: np.ndarray, y: Floats, weights: Cells, bits: int, cells: Cells) -> float:
    """A node's mean outcome. Each member's cell gets its weighted deviation from that."""
    mask = (_ONE << np.uint64(bits)) - _ONE
    weight = weighted_sum = size = 0.0
    for item in members:
        weight += weights[item & mask]
        weighted_sum += weights[item & mask] * y[item & mask]
    mean = weighted_sum / weight
    for item in members:
        size += weights[item & mask] * abs(y[item & mask] - mean)
    per_unit = (1 << (ROOM - bits)) / size if size else 0.0
    for item in members:
        own_weight = weights[item & mask]
        cells[item & mask] = (own_weight * np.int64((y[item & mask] - mean) * per_unit) << bits) + own_weight
    return mean


@kernel
def _grow(
    X: Floats,
    y: Floats,
    new: Floats,
    samples: np.ndarray,
    weights: Cells,
    counts: Cells,
    sorted_items: np.ndarray,
    node_items: np.ndarray,
    cells: Cells,
    lefts: Cells,
    goes_left: np.ndarray,
    waiting: np.ndarray,
    order: Cells,
    state: np.ndarray,
    bits: int,
    leaf: int,
    choices: int,
    total: Floats,
) -> None:
    """Add each sample's tree's forecasts to `total`."""
    n_columns, max_depth = len(order), len(waiting) - 1
    mask = (_ONE << np.uint64(bits)) - _ONE
    outcomes = np.empty(len(cells))
    for tree in range(len(samples)):
        rows, count = samples[tree], counts[tree]
        for place in range(count):
            outcomes[place] = y[rows[place]]
        for j in range(n_columns):
            source, target = sorted_items[tree, j], node_items[0, j * count :]
            for i in range(np.uint64(count)):
                target[i] = source[i]
        # A node has the training rows from start to stop, and the rows to predict from first to last.
        nodes = [(0, count, 0, len(total), 0)]
        while nodes:
            start, stop, first, last, depth = nodes.pop()
            size = stop - start
            items = node_items[depth % 2, start * n_columns : stop * n_columns]
            mean = _mean_and_cells(items[:size], outcomes, weights[tree], bits, cells)
            chosen, cut = -1, 0
            if depth < max_depth and size >= 2 * leaf:
                chosen, cut = _best_split(items, cells, lefts, order, state, bits, leaf, choices)
            if chosen < 0:
                add_to(total, waiting[depth, first:last], mean)
                continue

            own = items[chosen * size :]
            threshold = (X[rows[own[cut - 1] & mask], chosen] + X[rows[own[cut] & mask], chosen]) / 2
            centre = first + divide(waiting[depth, first:last], new[chosen], threshold, waiting[depth + 1, first:last])
            for place in range(size):
                goes_left[own[place] & mask] = place < cut
            depth += 1
            if depth == max_depth or max(cut, size - cut) < 2 * leaf:
                items = items[:size]  # leaves need only their members
            _partition(items, goes_left, bits, node_items[depth % 2, start * n_columns :], cut * n_columns)
            nodes.append((start, start + cut, first, centre, depth))
            nodes.append((start + cut, stop, centre, last, depth))
