"""Exact regression trees on small samples of one window. Each predicts as it grows, and is not kept."""

import numba
import numpy as np

from fbrun import Floats
from fbrun_forecasters.compiling import kernel

_TIE = 1 + 1e-12  # gains this close differ only by rounding
_ONE = np.uint64(1)
# In a set of bits kept in 64-bit words, bit n is in word n >> _WORD, at place n & _IN_WORD.
_WORD = np.uint64(6)
_IN_WORD = np.uint64(63)


class Trees:
    def __init__(self, X: Floats, y: Floats, new: Floats) -> None:
        self.columns = np.ascontiguousarray(X.T)
        self.y = y
        self.new = np.ascontiguousarray(new.T)
        # Ranks are found once, and no two are equal, so that each tree can sort its sample by counting bits.
        self.ranks = np.empty(self.columns.shape, np.uint32)
        ascending = np.arange(len(y), dtype=np.uint32)
        for column, ranks in zip(self.columns, self.ranks, strict=True):
            ranks[column.argsort()] = ascending

    def grow(self, samples: np.ndarray, depth: int, leaf: int, choices: int, random: np.random.Generator) -> Floats:
        """The sum of the forecasts of one tree for each sample of row numbers.

        `leaf` is the fewest rows in a leaf, and `choices` is how many predictors each split chooses from.
        """
        samples = np.sort(np.atleast_2d(samples).astype(np.uint32))
        sample_size = samples.shape[1]
        workspace = np.empty(2 * len(self.ranks) * sample_size, np.uint16 if sample_size < 2**16 else np.uint32)
        seed = int(random.integers(2**31))
        total = _forest(self.columns, self.ranks, self.y, samples, workspace, self.new, depth, leaf, choices, seed)
        return np.asarray(total)


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _bits_set(_context: object, word: object) -> tuple[object, object]:
    return numba.uint64(numba.uint64), lambda _target, builder, _signature, arguments: builder.ctpop(arguments[0])


@kernel
def _sort(ranks: np.ndarray, rows: np.ndarray, orders: np.ndarray) -> None:
    """Fill `orders` with the sample's positions in ascending order of each column.

    The sample's ranks are marked in a set of bits. A row's place is then the number of marks below its own.
    """
    marked = np.empty(ranks.shape[1] // 64 + 1, np.uint64)
    marks_before = np.empty_like(marked)
    sampled = np.empty(len(rows), np.uint64)
    for j in range(len(ranks)):
        column = ranks[j]
        order = orders[j]
        marked[:] = 0
        for i in range(len(rows)):
            rank = np.uint64(column[rows[i]])
            sampled[i] = rank
            marked[rank >> _WORD] |= _ONE << (rank & _IN_WORD)
        total = np.uint64(0)
        for word in range(len(marked)):
            marks_before[word] = total
            total += _bits_set(marked[word])
        for i in range(len(rows)):
            rank = sampled[i]
            lower_bits = (_ONE << (rank & _IN_WORD)) - _ONE
            order[marks_before[rank >> _WORD] + _bits_set(marked[rank >> _WORD] & lower_bits)] = i


@kernel
def _best_split(
    columns: Floats,
    rows: np.ndarray,
    orders: np.ndarray,
    start: np.uint64,
    stop: np.uint64,
    pairs: Floats,
    total: float,
    leaf: np.uint64,
    choices: int,
    candidates: np.ndarray,
) -> tuple[int, int]:
    """The column and the cut that lower the squared error most. The column is -1 if no split is possible.

    `pairs` has each row's weighted deviation from the node's mean, and its weight. `total` is the node's weight.
    """
    best = 0.0
    cut = np.uint64(0)
    chosen = np.int64(-1)
    for tried in range(len(candidates)):
        if tried >= choices and chosen >= 0:
            break
        # A random order, which also settles ties between columns.
        other = tried + int(np.random.random() * (len(candidates) - tried))
        candidates[tried], candidates[other] = candidates[other], candidates[tried]
        j = np.uint64(candidates[tried])
        left_sum = 0.0
        left_weight = 0.0
        for i in range(start, stop - leaf):
            position = orders[j, i]
            left_sum += pairs[position, 0]
            left_weight += pairs[position, 1]
            balance = left_weight * (total - left_weight)
            # Few cuts beat the best of all columns so far, so the other conditions are seldom looked at.
            if left_sum * left_sum > best * balance and i + _ONE >= start + leaf:  # noqa: SIM102
                if columns[j, rows[position]] < columns[j, rows[orders[j, i + _ONE]]]:
                    best = _TIE * left_sum * left_sum / balance
                    cut = i + _ONE
                    chosen = np.int64(j)
    return chosen, np.int64(cut)  # type: ignore[return-value]


@kernel
def _partition(
    source: np.ndarray, target: np.ndarray, start: np.uint64, cut: np.uint64, stop: np.uint64, goes_left: np.ndarray
) -> None:
    """Copy each row's stretch from `start` to `stop`, in order, with the items that go left before `cut`."""
    for j in range(len(source)):
        left = start
        right = cut
        for i in range(start, stop):
            item = source[j, i]
            # Counters step by 1 or 0, since a branch here would be mispredicted half of the time.
            left_step = np.uint64(goes_left[item])
            target[j, left if left_step else right] = item
            left += left_step
            right += left_step ^ _ONE


@kernel
def _weight_and_mean(y: np.ndarray, weights: np.ndarray, members: np.ndarray) -> tuple[float, float]:
    total = 0.0
    weighted_sum = 0.0
    for position in members:
        total += weights[position]
        weighted_sum += weights[position] * y[position]
    return total, weighted_sum / total


@kernel
def _grow(
    columns: Floats,
    y: Floats,
    rows: np.ndarray,
    weights: Floats,
    orders: np.ndarray,
    new: Floats,
    max_depth: int,
    leaf: int,
    choices: int,
) -> Floats:
    """One tree's forecasts.

    A node owns the training rows from `start` to `stop` in `orders`, and the rows to predict from `first` to `last`
    in `waiting`. Both arrays have two copies, which are used at alternate depths.
    """
    unsigned = np.uint64
    candidates = np.arange(len(columns))
    count = new.shape[1]
    forecasts = np.empty(count)
    waiting = np.empty((2, 1, count), np.uint32)
    waiting[0, 0] = np.arange(count)
    pairs = np.empty((len(rows), 2))
    goes_left = np.empty(max(len(rows), count), np.uint8)
    nodes = [(0, len(rows), 0, count, 0)]
    while nodes:
        start, stop, first, last, depth = nodes.pop()
        here = depth % 2
        there = 1 - here
        members = orders[here, 0, start:stop]
        arrivals = waiting[here, 0, first:last]
        total, mean = _weight_and_mean(y, weights, members)
        chosen = -1
        cut = 0
        if depth < max_depth and stop - start >= 2 * leaf:
            for position in members:
                pairs[position, 0] = weights[position] * (y[position] - mean)
                pairs[position, 1] = weights[position]
            chosen, cut = _best_split(
                columns,
                rows,
                orders[here],
                unsigned(start),
                unsigned(stop),
                pairs,
                total,
                unsigned(leaf),
                choices,
                candidates,
            )
        if chosen < 0:
            for row in arrivals:
                forecasts[row] = mean
            continue

        order = orders[here, chosen]
        threshold = (columns[chosen, rows[order[cut - 1]]] + columns[chosen, rows[order[cut]]]) / 2
        middle = first
        for row in arrivals:
            is_left = new[chosen, row] <= threshold
            goes_left[row] = is_left
            if is_left:
                middle += 1
        _partition(waiting[here], waiting[there], unsigned(first), unsigned(middle), unsigned(last), goes_left)
        for i in range(start, stop):
            goes_left[order[i]] = i < cut
        splits_again = depth + 1 < max_depth and max(cut - start, stop - cut) >= 2 * leaf
        needed = len(columns) if splits_again else 1  # leaves need only their members
        _partition(
            orders[here, :needed], orders[there, :needed], unsigned(start), unsigned(cut), unsigned(stop), goes_left
        )
        nodes.append((start, cut, first, middle, depth + 1))
        nodes.append((cut, stop, middle, last, depth + 1))
    return forecasts


@kernel
def _forest(
    columns: Floats,
    ranks: np.ndarray,
    y: Floats,
    samples: np.ndarray,
    workspace: np.ndarray,
    new: Floats,
    depth: int,
    leaf: int,
    choices: int,
    seed: int,
) -> Floats:
    np.random.seed(seed)  # numba's generator is the thread's own
    total = np.zeros(new.shape[1])
    for sample in samples:
        # A row drawn twice weighs double, but counts once toward a leaf's size.
        rows = np.empty_like(sample)
        weights = np.zeros(len(sample))
        count = 0
        for row in sample:  # it is sorted, so repeats are neighbours
            if count == 0 or row != rows[count - 1]:
                rows[count] = row
                count += 1
            weights[count - 1] += 1
        rows = rows[:count]
        orders = workspace[: 2 * len(ranks) * count].reshape(2, len(ranks), count)
        _sort(ranks, rows, orders[0])
        total += _grow(columns, y[rows], rows, weights, orders, new, depth, leaf, choices)
    return total
