"""Grouping rows, and removing group means. Values have one row for each variable, so that each is contiguous."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from fbrun.base.arrays import Bools, Floats, Ints

_DENSE = 16  # cells for each row, up to which a table is quicker to handle whole


class Labels:
    """Renumbered from 0 without gaps, keeping their order."""

    def __init__(self, labels: Ints) -> None:
        shifted = labels - labels.min()
        if shifted.max() > _DENSE * len(labels):
            _, self.codes, self.sizes = np.unique(labels, return_inverse=True, return_counts=True)
        else:
            counts = np.bincount(shifted)
            self.sizes = counts[counts > 0]
            self.codes = shifted if counts.all() else (np.cumsum(counts > 0) - 1).take(shifted)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def indicator(self) -> sparse.csc_array:
        """One row for each label, with a 1 in the columns that carry it."""
        rows = len(self.codes)
        kind: Any = np.int32 if rows < 2**31 else np.int64
        return sparse.csc_array(
            (np.ones(rows), self.codes.astype(kind), np.arange(rows + 1, dtype=kind)), (len(self), rows)
        )

    def sums(self, values: Floats) -> Floats:
        return applied(self.indicator, values)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From a value for each label to one for each row."""
        return values.take(self.codes, axis=-1)

    def demeaned(self, values: Floats) -> Floats:
        result = np.empty_like(values)
        for variable, means, own in zip(values, self.sums(values) / self.sizes, result, strict=True):
            np.subtract(variable, means.take(self.codes, out=own, mode="clip"), out=own)
        return result

    def of(self, other: "Labels") -> Ints:
        """For each of these labels, the other label of one of its rows."""
        found = np.empty(len(self), np.int64)
        found[self.codes] = other.codes
        return found

    def is_within(self, other: "Labels") -> bool:
        return bool((self.of(other).take(self.codes) == other.codes).all())


def applied(matrix: sparse.csc_array | sparse.csr_array, values: Floats) -> Floats:
    return np.array([matrix @ variable for variable in values]).reshape(len(values), matrix.shape[0])


def not_alone(effects: Sequence[Labels], without: Ints | None = None) -> Bools:
    """Rows alone in an effect are dropped repeatedly, as reghdfe does."""
    kept = np.ones(len(effects[0].codes), bool)
    kept[without if without is not None else []] = False
    while True:
        dropped = np.flatnonzero(~kept)
        alone = [(each, each.sizes - np.bincount(each.codes[dropped], minlength=len(each)) == 1) for each in effects]
        if not any(labels.any() for _, labels in alone):
            return kept
        for effect, labels in alone:
            kept &= ~labels.take(effect.codes)


class TwoWay:
    """Removes two sets of effects exactly. With the larger set's means out, the smaller leaves one small system."""

    def __init__(self, effects: Sequence[Labels]) -> None:
        self.few, self.many = few, many = sorted(effects, key=len)
        shape, rows = (len(many), len(few)), len(few.codes)
        self.root = many.sizes**-0.5  # `links` counts each pair's rows, times this
        if len(many) * len(few) <= _DENSE * rows:
            self.links = np.bincount(
                many.codes * len(few) + few.codes, self.many.spread(self.root), np.prod(shape)
            ).reshape(shape)
        else:
            self.links = sparse.diags_array(self.root) @ many.indicator @ few.indicator.T
        shared = sparse.csc_array(self.links.T @ self.links)
        # Each island of entities and periods has one level that is fixed at zero.
        islands, island = connected_components(shared, directed=False)
        self.free = np.delete(np.arange(len(few)), np.unique(island, return_index=True)[1])
        self.parameters = len(many) + len(few) - islands
        system = sparse.diags_array(few.sizes.astype(np.float64), format="csc") - shared
        self.solve = splu(system[self.free][:, self.free].tocsc()).solve

    def demeaned(self, values: Floats) -> Floats:
        values = self.many.demeaned(values)
        levels = np.zeros((len(values), len(self.few)))
        levels[:, self.free] = self.solve(self.few.sums(values)[:, self.free].T).T
        for variable, own in zip(values, levels, strict=True):
            variable -= self.few.spread(own)
            variable += self.many.spread(self.links @ own * self.root)
        return values
