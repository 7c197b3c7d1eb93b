"""One horizon's rows, and the groups in which they enter and leave windows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from xxhash import xxh3_128

from fbrun.base.arrays import Bools, Dates, Floats, Ints


@dataclass(frozen=True)
class Features:
    """Predictors, with a column for each name."""

    names: tuple[str, ...]
    values: Floats  # filled, except where no median was public yet
    missing: Bools  # before filling


@dataclass(frozen=True)
class Store:
    """Rows in order of origin, as arrays that worker processes can memory-map."""

    horizon: int
    features: Features
    feature_row: Ints  # each row's position in `features`
    entities: np.ndarray  # their names
    entity: Ints  # each row's position in `entities`
    origin: Dates
    target: Dates
    known_at: Dates
    last_outcome: Floats
    actual: Floats

    def digest(self, ids: Ints, with_outcomes: bool) -> bytes:
        """A hash of all that a forecaster can see of these rows. It does not depend on what other rows there are."""
        rows = self.feature_row[ids]
        total = xxh3_128(self._entity_digests[self.entity[ids]].data)
        total.update(self.features.values.take(rows, axis=0).data)
        total.update(self.features.missing.take(rows, axis=0).data)
        columns: list[np.ndarray] = [self.origin, self.target, self.last_outcome]
        if with_outcomes:
            columns += [self.known_at, self.actual]
        for column in columns:
            total.update(column[ids].tobytes())
        return total.digest()

    @cached_property
    def _entity_digests(self) -> np.ndarray:
        return np.asarray(pd.util.hash_array(self.entities))


class Extent(NamedTuple):
    """For each predictor: its least and greatest values, NaN if it has none, and whether any cell is unfilled."""

    low: Floats
    high: Floats
    unfilled: Bools

    @classmethod
    def of(cls, values: Floats) -> "Extent":
        low = values.min(axis=0)
        unfilled = np.isnan(low)
        if unfilled.any():  # fmin and fmax skip NaN, but are slower
            return cls(np.fmin.reduce(values), np.fmax.reduce(values), unfilled)
        return cls(low, values.max(axis=0), unfilled)

    @classmethod
    def spanning(cls, cohorts: Sequence["Cohort"]) -> "Extent":
        lows, highs, unfilled = zip(*(cohort.extent for cohort in cohorts), strict=True)
        return cls(np.fmin.reduce(lows), np.fmax.reduce(highs), np.any(unfilled, axis=0))


@dataclass(frozen=True, eq=False)
class Cohort:
    """Rows that enter and leave windows together, so that each is scanned once, not once a window."""

    store: Store
    rank: int  # orders a window's cohorts the same way whatever comes later
    ids: Ints

    @cached_property
    def extent(self) -> Extent:
        return Extent.of(self.store.features.values.take(self.store.feature_row[self.ids], axis=0))

    @cached_property
    def is_filled(self) -> bool:
        return not self.extent.unfilled.any()

    @cached_property
    def digest(self) -> bytes:
        return self.store.digest(self.ids, with_outcomes=True)

    def part(self, chosen: Bools) -> "Cohort":
        return self if chosen.all() else replace(self, ids=self.ids[chosen])
