"""Grouping rows, and removing group means. Values have one row for each variable, so that each is contiguous."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fbrun.base.arrays import Bools, Floats, Ints

DENSE = 16  # with up to this many cells for each row of data, a dense table is quicker than a sparse one


class Labels:
    """A label for each row, renumbered in order from 0. `codes` has the rows' numbers, and `sizes` counts them."""

    def __init__(self, labels: Ints) -> None:
        lowest = labels.min()
        shifted = labels - lowest if lowest else labels
        if shifted.max() > DENSE * len(labels):
            _, self.codes, self.sizes = np.unique(labels, return_inverse=True, return_counts=True)
        else:
            counts = np.bincount(shifted)
            self.sizes = counts[counts > 0]
            self.codes = shifted if counts.all() else (np.cumsum(counts > 0) - 1).take(shifted)

    def __len__(self) -> int:
        return len(self.sizes)

    def sums(self, values: Floats) -> Floats:
        return sums_by(self.codes, values, len(self))

    def total(self, variable: Floats) -> Floats:
        """`sums`, for a single variable."""
        return np.asarray(self.sums(variable[None])[0])

    def crossed(self, other: "Labels") -> sparse.csc_array:
        """How many rows each of these labels (down) shares with each of the other's (across)."""
        index_type: Any = np.int32 if len(self.codes) < 2**31 else np.int64
        places = (self.codes.astype(index_type), other.codes.astype(index_type))
        return sparse.csc_array((np.ones(len(self.codes)), places), shape=(len(self), len(other)))

    def means(self, values: Floats) -> Floats:
        return self.sums(values) / self.sizes

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From a value for each label to one for each row."""
        return values.take(self.codes, axis=-1)

    def demeaned(self, values: Floats) -> Floats:
        result = np.empty_like(values)
        for variable, means, out in zip(values, self.means(values), result, strict=True):
            means.take(self.codes, out=out, mode="clip")  # in the default mode, `take` would copy through a buffer
            np.subtract(variable, out, out=out)
        return result

    def members(self) -> list[Ints]:
        """Each label's rows."""
        return np.split(np.argsort(self.codes, kind="stable"), np.cumsum(self.sizes)[:-1])

    def of(self, other: "Labels") -> Ints:
        """For each of these labels, the other label of one of its rows."""
        other_codes = np.empty(len(self), np.int64)
        other_codes[self.codes] = other.codes
        return other_codes

    def is_within(self, other: "Labels") -> bool:
        return bool((self.of(other).take(self.codes) == other.codes).all())


def sums_by(codes: Ints, values: Floats, count: int) -> Floats:
    """Each variable's sum for each of the codes from 0 to `count` - 1, some of which may have no rows."""
    sums = np.zeros((len(values), count))
    for variable, out in zip(values, sums, strict=True):
        np.add.at(out, codes, variable)
    return sums


def not_alone(effects: Sequence[Labels], without: Ints | None = None) -> Bools:
    """Which rows remain once singletons are dropped repeatedly, as reghdfe does. The rows `without` go first."""
    kept = np.ones(len(effects[0].codes), bool)
    if without is not None:
        kept[without] = False
    while True:
        dropped = np.flatnonzero(~kept)
        any_singleton = False
        for effect in effects:
            has_one_row = effect.sizes - np.bincount(effect.codes[dropped], minlength=len(effect)) == 1
            if has_one_row.any():
                any_singleton = True
                kept &= ~effect.spread(has_one_row)
        if not any_singleton:
            return kept
