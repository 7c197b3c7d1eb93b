"""The time effects of a regression in forward deviations, found by a sweep through the periods.

Their equations have the matrix A of the time dummies' products with their transforms. Its entry (t, s) is minus the
weight of period s in the forward means of period t's rows, plus on the diagonal the number of those rows. Later
origins have later targets, so A is triangular, and what one period needs from all the later ones is one running total
for each entity. Periods that some entity takes out of order are solved together, as a block.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fbrun.base.arrays import Floats, Ints
from fbrun.base.errors import NotApplicable

_SINGULAR = 1e-10  # as a share of the most rows that a period has
_WIDEST_BLOCK = 4000  # periods; the time to decompose one is cubic in them


@dataclass(frozen=True)
class Steps:
    """A step is an entity's rows from one origin. They are in order of entity, then origin."""

    entity: Ints
    weights: Floats  # 1 / the number of the entity's later rows, or 0 if it has none
    periods: sparse.csc_array  # how many rows of each period (down) each step has


@dataclass(frozen=True)
class _Block:
    periods: range
    inverse: Floats  # the pseudo-inverse of its square on A's diagonal


class TimeEffects:
    """Products with A's pseudo-inverse. The last `bases` periods are left out of A, and have no effect."""

    def __init__(self, steps: Steps, bases: int) -> None:
        starts = _block_starts(steps)
        _refuse_wide_blocks(starts, steps.periods.shape[0])
        squares = _diagonal_squares(steps, starts)
        self.counts = _by_entity(steps, steps.periods.data)
        self.weights = _by_entity(steps, steps.periods.data * np.repeat(steps.weights, np.diff(steps.periods.indptr)))
        free = len(squares) - bases
        self.blocks, unfixed = _inverted(squares, np.append(starts[starts < free], free))

        # A period from which no entity goes on fixes no effect of its own, and the earlier ones move with it.
        self.null_space = unfixed
        if unfixed.size:
            self.null_space = np.linalg.qr(self._backwards(np.zeros_like(unfixed), offsets=unfixed))[0]

    def solve(self, sums: Floats) -> Floats:
        """The shortest x that brings A x nearest to each row of `sums`."""
        return self._shortest(self._backwards(sums.T, offsets=np.zeros_like(sums.T))).T

    def solve_transposed(self, sums: Floats) -> Floats:
        """The same for A's transpose."""
        blocks = (_Block(block.periods, block.inverse.T) for block in self.blocks)
        right = self._shortest(sums.T)
        return _sweep(blocks, right, np.zeros_like(right), takes=self.counts, gives=self.weights).T

    def _backwards(self, right: Floats, offsets: Floats) -> Floats:
        return _sweep(reversed(self.blocks), right, offsets, takes=self.weights, gives=self.counts)

    def _shortest(self, columns: Floats) -> Floats:
        return columns - self.null_space @ (self.null_space.T @ columns)


def _sweep(
    blocks: Iterable[_Block], right: Floats, offsets: Floats, takes: sparse.csr_array, gives: sparse.csr_array
) -> Floats:
    """Solve each block in turn, for each column of `right`. `offsets` are added to the blocks' solutions.

    A period takes from the entities' totals over the blocks that are solved, and then gives to them.
    """
    solution = offsets.copy()
    totals = np.zeros((takes.shape[1], right.shape[1]))
    for block in blocks:
        taken = []
        for period in block.periods:
            entities, shares = _row(takes, period)
            taken.append(right[period] + shares @ totals.take(entities, axis=0))
        solution[block.periods.start : block.periods.stop] += block.inverse @ taken
        for period in block.periods:
            entities, shares = _row(gives, period)
            totals[entities] = totals.take(entities, axis=0) + shares[:, None] * solution[period]
    return solution


def _row(matrix: sparse.csr_array, index: int) -> tuple[np.ndarray, Floats]:
    """A row's columns and values, without the cost of making a matrix of it."""
    entries = slice(matrix.indptr[index], matrix.indptr[index + 1])
    return matrix.indices[entries], matrix.data[entries]


def _by_entity(steps: Steps, entries: Floats) -> sparse.csr_array:
    """The sums in each period (down) and entity (across) of a value for each entry of `steps.periods`."""
    periods = steps.periods
    first_steps = np.searchsorted(steps.entity, np.arange(steps.entity[-1] + 2))
    shape = (periods.shape[0], len(first_steps) - 1)
    table = sparse.csc_array((entries, periods.indices, periods.indptr[first_steps]), shape=shape).tocsr()
    table.sum_duplicates()
    return table


def _block_starts(steps: Steps) -> Ints:
    """The shortest runs of periods such that no step lies in two, and no entity returns to an earlier one."""
    periods = steps.periods
    earliest = np.minimum.reduceat(periods.indices, periods.indptr[:-1])
    latest = np.maximum.reduceat(periods.indices, periods.indptr[:-1])
    follows = steps.entity[1:] == steps.entity[:-1]
    latest[1:] = np.maximum(latest[1:], latest[:-1] * follows)
    positions = np.arange(periods.shape[0], dtype=latest.dtype)
    tied_to = positions.copy()
    np.maximum.at(tied_to, earliest, latest)
    ends = np.flatnonzero(np.maximum.accumulate(tied_to) == positions)
    return np.append(0, ends[:-1] + 1)


def _refuse_wide_blocks(starts: Ints, periods: int) -> None:
    widest = np.diff(starts, append=periods).max()
    if widest > _WIDEST_BLOCK:
        raise NotApplicable(
            f"Entities' targets do not follow the order of their origins over a run of {widest:,} periods, and forward "
            f"deviations allow up to {_WIDEST_BLOCK:,}."
        )


def _diagonal_squares(steps: Steps, starts: Ints) -> Floats:
    """Each period's row of A, over the columns of its own block."""
    count = steps.periods.shape[0]
    block = np.searchsorted(starts, np.arange(count), side="right") - 1
    place = np.arange(count) - starts[block]
    squares = np.zeros((count, place.max() + 1))
    squares[np.arange(count), place] = steps.periods @ (steps.weights > 0)

    # Only a stay, the steps of one entity in one block, adds to that. Usually every stay is a single step.
    block_of_step = block[steps.periods.indices[steps.periods.indptr[:-1]]]
    goes_on = np.append((np.diff(steps.entity) == 0) & (np.diff(block_of_step) == 0), False)
    staying = np.flatnonzero(goes_on | np.roll(goes_on, 1))
    periods, weights = steps.periods[:, staying], steps.weights[staying]
    ends = np.flatnonzero(~goes_on[staying])
    last = np.repeat(ends, np.diff(ends, prepend=-1))
    for column in range(squares.shape[1]):
        running = np.cumsum((place == column) @ periods)
        squares[:, column] -= periods @ ((running[last] - running) * weights)
    return squares


def _inverted(squares: Floats, edges: Ints) -> tuple[list[_Block], Floats]:
    """The blocks between these edges, and a column for each direction in which one of them is singular."""
    least = _SINGULAR * max(squares.max(), 1)
    widths = np.diff(edges)
    blocks, directions = [], []
    for width in np.unique(widths):  # blocks of one width are decomposed together
        starts = edges[:-1][widths == width]
        left, values, right = np.linalg.svd(squares[starts[:, None] + np.arange(width), :width])
        reciprocals = np.divide(1, values, out=np.zeros_like(values), where=values > least)
        inverses = right.mT * reciprocals[:, None] @ left.mT
        blocks += [_Block(range(start, start + width), each) for start, each in zip(starts, inverses, strict=True)]
        directions += [(starts[block], right[block, index]) for block, index in np.argwhere(values <= least)]

    unfixed = np.zeros((len(squares), len(directions)))
    for column, (start, direction) in enumerate(directions):
        unfixed[start : start + len(direction), column] = direction
    return sorted(blocks, key=lambda block: block.periods.start), unfixed
