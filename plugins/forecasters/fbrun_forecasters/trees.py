"""Exact regression trees on small samples of one window. Each predicts as it grows, and is not kept.

Indices are unsigned wherever time goes, since numba tests a signed one for being negative.
"""

from typing import Any

import numba
import numpy as np

from fbrun import Floats

_TIE = 1 + 1e-12  # gains this close differ only by rounding
_ONE, _WORD, _IN_WORD = np.uint64(1), np.uint64(6), np.uint64(63)
_kernel = numba.njit(nogil=True, cache=True, error_model="numpy")


class Trees:
    def __init__(self, X: Floats, y: Floats, new: Floats) -> None:
        self.columns, self.y, self.new = np.ascontiguousarray(X.T), y, np.ascontiguousarray(new.T)
        # Ranks are found once, and no two are equal, so that each tree can sort its sample by counting bits.
        ranks, each = np.empty(self.columns.shape, np.uint32), np.arange(len(y), dtype=np.uint32)
        for column, own in zip(self.columns, ranks, strict=True):
            own[column.argsort()] = each
        self.ranks = ranks

    def grow(self, samples: np.ndarray, depth: int, leaf: int, choices: int, random: np.random.Generator) -> Floats:
        """The sum of the forecasts of one tree for each sample."""
        samples = np.sort(np.atleast_2d(samples).astype(np.uint32))
        room = np.empty(2 * len(self.ranks) * samples.shape[1], np.uint16 if samples.shape[1] < 2**16 else np.uint32)
        settings = depth, leaf, choices, int(random.integers(2**31))
        return np.asarray(_forest(self.columns, self.ranks, self.y, samples, room, self.new, *settings))


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _bits_set(_context: object, word: object) -> tuple[object, object]:
    return numba.uint64(numba.uint64), lambda _target, builder, _signature, arguments: builder.ctpop(arguments[0])


@_kernel  # type: ignore[untyped-decorator]
def _sort(ranks: np.ndarray, rows: np.ndarray, orders: np.ndarray) -> None:
    """For each column, the sample's positions by ascending value. Each goes after the marked ranks below its own."""
    marked = np.empty(ranks.shape[1] // 64 + 1, np.uint64)
    before, sampled = np.empty_like(marked), np.empty(len(rows), np.uint64)
    for j in range(len(ranks)):
        column, order = ranks[j], orders[j]
        marked[:] = 0
        for i in range(len(rows)):
            sampled[i] = rank = np.uint64(column[rows[i]])
            marked[rank >> _WORD] |= _ONE << (rank & _IN_WORD)
        total = np.uint64(0)
        for word in range(len(marked)):
            before[word] = total
            total += _bits_set(marked[word])
        for i in range(len(rows)):
            rank = sampled[i]
            order[before[rank >> _WORD] + _bits_set(marked[rank >> _WORD] & ((_ONE << (rank & _IN_WORD)) - _ONE))] = i


@_kernel  # type: ignore[untyped-decorator]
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
) -> tuple[np.int64, np.int64]:
    """The column, or -1, and the cut with the greatest fall in squared error."""
    best, cut, chosen = 0.0, np.uint64(0), np.int64(-1)
    for tried in range(len(candidates)):
        if tried >= choices and chosen >= 0:
            break
        # A random order, which also settles ties between columns.
        other = tried + int(np.random.random() * (len(candidates) - tried))
        candidates[tried], candidates[other] = candidates[other], candidates[tried]
        j, left_sum, left_weight = np.uint64(candidates[tried]), 0.0, 0.0
        for i in range(start, stop - leaf):
            position = orders[j, i]
            left_sum += pairs[position, 0]
            left_weight += pairs[position, 1]
            balance = left_weight * (total - left_weight)
            # Few cuts beat the best of all columns so far, so the other conditions are seldom looked at.
            if left_sum * left_sum > best * balance and i + _ONE >= start + leaf:  # noqa: SIM102
                if columns[j, rows[position]] < columns[j, rows[orders[j, i + _ONE]]]:
                    best, cut, chosen = _TIE * left_sum * left_sum / balance, i + _ONE, np.int64(j)
    return chosen, np.int64(cut)


@_kernel  # type: ignore[untyped-decorator]
def _partition(
    source: np.ndarray, target: np.ndarray, start: np.uint64, cut: np.uint64, stop: np.uint64, goes_left: np.ndarray
) -> None:
    """In each row, stably and without branches."""
    for j in range(len(source)):
        left, right = start, cut
        for i in range(start, stop):
            item = source[j, i]
            side = np.uint64(goes_left[item])
            target[j, left if side else right] = item
            left += side
            right += side ^ _ONE


@_kernel  # type: ignore[untyped-decorator]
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
    """A node owns one stretch of `orders` and one of `waiting`. Each has two copies, used at alternate depths."""
    candidates, count, u = np.arange(len(columns)), new.shape[1], np.uint64
    forecasts, waiting = np.empty(count), np.empty((2, 1, count), np.uint32)
    waiting[0, 0] = np.arange(count)
    pairs, goes_left = np.empty((len(rows), 2)), np.empty(max(len(rows), count), np.uint8)
    nodes = [(0, len(rows), 0, count, 0)]
    while nodes:
        start, stop, first, last, depth = nodes.pop()
        here, there = depth % 2, 1 - depth % 2
        members, arrivals = orders[here, 0, start:stop], waiting[here, 0, first:last]
        total: Any = 0.0
        mean: Any = 0.0
        for position in members:
            total += weights[position]
            mean += weights[position] * y[position]
        mean /= total
        chosen, cut = -1, 0
        if depth < max_depth and stop - start >= 2 * leaf:
            for position in members:
                pairs[position, 0], pairs[position, 1] = weights[position] * (y[position] - mean), weights[position]
            chosen, cut = _best_split(
                columns, rows, orders[here], u(start), u(stop), pairs, total, u(leaf), choices, candidates
            )
        if chosen < 0:
            for row in arrivals:
                forecasts[row] = mean
            continue

        order, middle = orders[here, chosen], first
        threshold = (columns[chosen, rows[order[cut - 1]]] + columns[chosen, rows[order[cut]]]) / 2
        for row in arrivals:
            goes_left[row] = side = new[chosen, row] <= threshold
            middle += side
        _partition(waiting[here], waiting[there], u(first), u(middle), u(last), goes_left)
        for i in range(start, stop):
            goes_left[order[i]] = i < cut
        splits_again = depth + 1 < max_depth and max(cut - start, stop - cut) >= 2 * leaf
        needed = len(columns) if splits_again else 1  # leaves need only their members
        _partition(orders[here, :needed], orders[there, :needed], u(start), u(cut), u(stop), goes_left)
        nodes.append((start, cut, first, middle, depth + 1))
        nodes.append((cut, stop, middle, last, depth + 1))
    return forecasts


@_kernel  # type: ignore[untyped-decorator]
def _forest(
    columns: Floats,
    ranks: np.ndarray,
    y: Floats,
    samples: np.ndarray,
    room: np.ndarray,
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
        rows, weights, count = np.empty_like(sample), np.zeros(len(sample)), 0
        for row in sample:
            count += not count or row != rows[count - 1]
            rows[count - 1] = row
            weights[count - 1] += 1
        rows, orders = rows[:count], room[: 2 * len(ranks) * count].reshape(2, len(ranks), count)
        _sort(ranks, rows, orders[0])
        total += _grow(columns, y[rows], rows, weights, orders, new, depth, leaf, choices)
    return total
