"""One horizon's rows, and the groups in which they enter and leave windows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from xxhash import xxh3_128

from fbrun.base.arrays import Bools, Dates, Floats, Ints
from fbrun.data.past import Past


@dataclass(frozen=True)
class Categories:
    """A predictor that holds labels."""

    name: str
    labels: np.ndarray  # in alphabetical order
    codes: Ints  # each row's position among them, or -1

    @classmethod
    def of(cls, name: str, text: pd.Series) -> "Categories":
        codes, labels = pd.factorize(text, sort=True)
        return cls(name, labels.to_numpy(object), codes)

    @cached_property
    def hashes(self) -> np.ndarray:
        """By code. Unlike the codes, they do not depend on which other labels there are."""
        return np.append(pd.util.hash_array(self.labels), np.uint64(0))


@dataclass(frozen=True)
class Coding:
    """How one window turns categories into numbers: a dummy for each label, or else one column of codes."""

    categories: tuple[Categories, ...] = ()
    levels: tuple[Ints, ...] = ()  # for each of them, the codes that occur in training
    as_codes: bool = False

    @cached_property
    def dummies(self) -> tuple[str, ...]:
        pairs = zip(self.categories, self.levels, strict=True)
        return tuple(f"{column.name}={label}" for column, codes in pairs for label in column.labels[codes])

    @property
    def owners(self) -> Ints:
        """For each of its columns, the position of the category that it comes from."""
        widths = [1 if self.as_codes else len(codes) for codes in self.levels]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.categories) if self.as_codes else self.dummies

    def columns(self, rows: Ints) -> list[Floats]:
        """A label that is missing, or that training did not see, has no dummy and the code NaN."""
        columns = []
        for column, codes in zip(self.categories, self.levels, strict=True):
            if self.as_codes:
                places = np.full(len(column.labels) + 1, np.nan)
                places[codes] = np.arange(len(codes))
                columns.append(places[column.codes[rows], None])
            else:
                columns.append((column.codes[rows, None] == codes).astype(np.float64))
        return columns


@dataclass(frozen=True)
class Features:
    """Predictors, with a column for each name."""

    names: tuple[str, ...]
    values: Floats  # filled, except where no median was public yet
    missing: Bools  # before filling
    categories: tuple[Categories, ...] = ()
    n_from_history: int = 0  # of the last columns, which are made from the outcome's past and are in no file


class Recent(NamedTuple):
    """Of each row's recent outcomes. All are NaN if it has none."""

    size: Floats  # the mean absolute value, or less for a smooth series
    latest: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Scale:
    """For each row: from the outcome's units to those in which a model works, and back."""

    sizes: Floats  # 0 where every recent outcome was 0
    shifts: Floats | None  # the latest outcomes, for a model that works in changes from them

    def applied(self, amounts: Floats, ids: Ints | slice = slice(None)) -> Floats:
        """`amounts` may have several columns."""
        sizes = self.sizes[ids]
        changes = amounts.T - self._shift(ids)
        return np.asarray(changes / np.where(sizes > 0, sizes, np.inf)).T

    def undone(self, forecasts: Floats, ids: Ints | slice = slice(None)) -> Floats:
        return np.asarray(self._shift(ids) + self.sizes[ids] * forecasts)

    def _shift(self, ids: Ints | slice) -> Floats | float:
        return 0.0 if self.shifts is None else self.shifts[ids]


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
    last_outcome: Floats  # this and `actual` are in the model's units
    actual: Floats
    share_factor: Floats
    past: Past
    scale: Scale | None

    def history(self, ids: Ints, periods: int) -> Floats:
        latest, lags = self.past.latest_periods(self.target[ids], self.horizon), np.arange(periods)[::-1]
        outcomes = self.past.outcomes(self.entity[ids], latest, self.origin[ids], self.share_factor[ids], lags)
        return outcomes if self.scale is None else self.scale.applied(outcomes, ids)

    def digest(self, ids: Ints, with_outcomes: bool) -> bytes:
        """A hash of all that a forecaster can see of these rows. It does not depend on what other rows there are."""
        rows = self.feature_row[ids]
        total = xxh3_128(self._entity_digests[self.entity[ids]].data)
        total.update(self.features.values.take(rows, axis=0).data)
        total.update(self.features.missing.take(rows, axis=0).data)
        columns: list[np.ndarray] = [self.origin, self.target, self.last_outcome, self.share_factor]
        if self.scale is not None:
            columns += [values for values in (self.scale.sizes, self.scale.shifts) if values is not None]
        for categories in self.features.categories:
            total.update(categories.hashes[categories.codes[rows]].data)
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
    def categories(self) -> list[Ints]:
        """For each predictor that holds labels, the codes that these rows have."""
        rows = self.store.feature_row[self.ids]
        return [np.setdiff1d(column.codes[rows], [-1]) for column in self.store.features.categories]

    @cached_property
    def digest(self) -> bytes:
        return self.store.digest(self.ids, with_outcomes=True)

    def part(self, chosen: Bools) -> "Cohort":
        return self if chosen.all() else replace(self, ids=self.ids[chosen])
