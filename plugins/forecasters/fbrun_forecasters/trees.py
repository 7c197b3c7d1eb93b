"""Exact regression trees on small samples of one window. Each predicts as it grows, and is not kept."""

import numba
import numpy as np

from fbrun import Floats

_RADIX_BITS = 8
_TIE = 1 + 1e-12  # gains this close differ only by rounding


class Trees:
    def __init__(self, X: Floats, y: Floats, new: Floats) -> None:
        self.columns, self.y, self.new = np.ascontiguousarray(X.T), y, np.ascontiguousarray(new.T)
        # Ranks are found once, so that each tree can sort its sample as small integers.
        self.ranks = np.empty(X.shape, np.int32)
        for position, column in enumerate(self.columns):
            self.ranks[:, position] = np.unique(column, return_inverse=True)[1]

    def grow(self, sample: np.ndarray, depth: int, leaf: int, choices: int, random: np.random.Generator) -> Floats:
        """One tree's forecasts. A row drawn twice weighs double, but counts once toward a leaf's size."""
        rows, counts = np.unique(sample, return_counts=True)
        seed = int(random.integers(2**31))
        weights = counts.astype(np.float64)
        return np.asarray(_grow(self.columns, self.ranks, self.y, rows, weights, self.new, depth, leaf, choices, seed))


@numba.njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _sorted_columns(ranks: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each column, rank << 32 | position in the sample, ascending."""
    keys = np.empty((ranks.shape[1], len(rows)), np.int64)
    for i, row in enumerate(rows):
        for j in range(len(keys)):
            keys[j, i] = np.int64(ranks[row, j]) << 32 | i
    spare, starts, mask = np.empty(len(rows), np.int64), np.empty(1 << _RADIX_BITS, np.int64), (1 << _RADIX_BITS) - 1
    for column in keys:
        shift = 32
        while (len(ranks) - 1) >> (shift - 32):
            starts[:] = 0
            for key in column:
                starts[key >> shift & mask] += 1
            total = 0
            for digit in range(len(starts)):
                starts[digit], total = total, total + starts[digit]
            for key in column:
                spare[starts[key >> shift & mask]] = key
                starts[key >> shift & mask] += 1
            for i in range(len(spare)):
                column[i] = spare[i]
            shift += _RADIX_BITS
    return keys


@numba.njit(nogil=True, cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _best_cut(keys: np.ndarray, centred: Floats, weights: Floats, total: float, leaf: int) -> tuple[float, int]:
    """The greatest fall in squared error (over `total`) along one sorted column, and the rows left of that cut."""
    best, cut, left_sum, left_weight = 0.0, 0, 0.0, 0.0
    for i in range(len(keys) - leaf):
        position = np.uint32(keys[i] & 0xFFFFFFFF)
        left_sum += centred[position]
        left_weight += weights[position]
        balance = left_weight * (total - left_weight)
        if left_sum * left_sum > best * balance and i + 1 >= leaf and keys[i] >> 32 != keys[i + 1] >> 32:
            best, cut = left_sum * left_sum / balance, i + 1
    return best, cut


@numba.njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _partition(items: np.ndarray, goes_left: np.ndarray, spare: np.ndarray) -> int:
    """Move the items that go left to the front, stably and without branches."""
    left = right = np.uint64(0)
    for item in items:
        side = np.uint64(goes_left[np.uint32(item & 0xFFFFFFFF)])
        items[left] = spare[right] = item
        left += side
        right += np.uint64(1) - side
    for i in range(right):
        items[left + np.uint64(i)] = spare[i]
    return int(left)


@numba.njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _grow(
    columns: Floats,
    ranks: np.ndarray,
    y: Floats,
    rows: np.ndarray,
    weights: Floats,
    new: Floats,
    max_depth: int,
    leaf: int,
    choices: int,
    seed: int,
) -> Floats:
    np.random.seed(seed)  # numba's generator is the thread's own
    keys, outcomes, order = _sorted_columns(ranks, rows), y[rows], np.arange(len(columns))
    forecasts, waiting = np.empty(new.shape[1]), np.arange(new.shape[1])
    room = max(len(rows), len(waiting))
    centred, goes_left, spare = np.empty(len(rows)), np.empty(room, np.uint8), np.empty(room, np.int64)
    nodes = [(0, len(rows), 0, len(waiting), 0)]
    while nodes:
        start, stop, first, last, depth = nodes.pop()
        total = mean = 0.0
        for key in keys[0, start:stop]:
            total += weights[key & 0xFFFFFFFF]
            mean += weights[key & 0xFFFFFFFF] * outcomes[key & 0xFFFFFFFF]
        mean /= total
        best, cut, chosen = 0.0, 0, -1
        if depth < max_depth and stop - start >= 2 * leaf:
            for key in keys[0, start:stop]:
                centred[key & 0xFFFFFFFF] = weights[key & 0xFFFFFFFF] * (outcomes[key & 0xFFFFFFFF] - mean)
            for tried in range(len(order)):
                if tried >= choices and chosen >= 0:
                    break
                # A random order, which also settles ties between columns.
                other = np.random.randint(tried, len(order))
                order[tried], order[other] = order[other], order[tried]
                gain, size = _best_cut(keys[order[tried], start:stop], centred, weights, total, leaf)
                if gain > best * _TIE:
                    best, cut, chosen = gain, start + size, order[tried]
        if chosen < 0:
            for row in waiting[first:last]:
                forecasts[row] = mean
            continue

        below, above = rows[keys[chosen, cut - 1] & 0xFFFFFFFF], rows[keys[chosen, cut] & 0xFFFFFFFF]
        threshold = (columns[chosen, below] + columns[chosen, above]) / 2
        for row in waiting[first:last]:
            goes_left[row] = new[chosen, row] <= threshold
        middle = first + _partition(waiting[first:last], goes_left, spare)
        for i in range(start, stop):
            goes_left[keys[chosen, i] & 0xFFFFFFFF] = i < cut
        for j in range(len(keys) if depth + 1 < max_depth else 1):  # leaves need only their members
            _partition(keys[j, start:stop], goes_left, spare)
        nodes.append((start, cut, first, middle, depth + 1))
        nodes.append((cut, stop, middle, last, depth + 1))
    return forecasts
