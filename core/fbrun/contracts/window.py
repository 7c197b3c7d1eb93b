"""One refit: the rows a model may learn from, and the rows it must forecast."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby

import numpy as np
import pandas as pd
from xxhash import xxh3_128_digest

from fbrun.base.arrays import Bools, Floats, Ints
from fbrun.data.store import Cohort, Extent, Store


@dataclass(frozen=True)
class Limits:
    """For each predictor, from one window's training rows."""

    fallback: Floats | None  # for cells that no median could fill, if the window has any
    low: Floats
    high: Floats
    clips_training: bool
    chosen: Bools | None = None  # if only some predictors are used


def widened(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    return low - (high - low), high + (high - low)


@dataclass(frozen=True, order=True)
class Block:
    """Some training rows. Equal blocks hold equal values, so work done on one serves each window that has it."""

    _key: tuple[int, int, int]
    _ids: Ints = field(compare=False)
    _window: "Window" = field(compare=False)

    def __len__(self) -> int:
        return len(self._ids)

    @staticmethod
    def rows(blocks: Sequence["Block"], columns: Ints | None = None) -> tuple[Floats, Floats]:
        """X and y, one block after another; of some predictors only, if `columns` are given."""
        parts = []
        for window, run in groupby(blocks, lambda block: block._window):
            ids = np.concatenate([block._ids for block in run])
            parts.append((window._features(ids, window._limits.clips_training, columns), window._store.actual[ids]))
        X, y = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        return X, y


@dataclass(frozen=True, eq=False)
class Window:
    """Everything here was public at `cutoff`, but for the rows to predict, each known at its own origin.

    Arrays are fresh copies, with rows in order of origin and entity, and columns in the order of `predictors`.
    """

    cutoff: pd.Timestamp
    seed: int
    n_train: int
    _store: Store
    _cohorts: tuple[Cohort, ...]
    _predict_ids: Ints
    _limits: Limits
    _anchor: "Window | None" = None
    _keeps_missing: bool = False

    @property
    def horizon(self) -> int:
        return self._store.horizon

    @property
    def predictors(self) -> tuple[str, ...]:
        return self._store.features.names

    @property
    def n_predict(self) -> int:
        return len(self._predict_ids)

    @property
    def X_train(self) -> Floats:
        return self._features(self._train_ids(), self._limits.clips_training)

    @property
    def y_train(self) -> Floats:
        return self._store.actual[self._train_ids()]

    @property
    def X_predict(self) -> Floats:
        return self._features(self._predict_ids, clip=True)

    @property
    def train(self) -> pd.DataFrame:
        """The entity, origin, target and last_outcome (the latest public one) of each training row."""
        return self._describe(self._train_ids())

    @property
    def predict(self) -> pd.DataFrame:
        """The same for each row to predict."""
        return self._describe(self._predict_ids)

    @property
    def blocks(self) -> list[Block]:
        """The training rows again, in sorted blocks, most of which neighbouring windows have too."""
        own, shared = self.cutoff.toordinal(), not self._limits.clips_training
        return [
            Block((each.rank, len(each.ids), 0 if shared and each.is_filled else own), each.ids, self)
            for each in self._cohorts
        ]

    @property
    def anchor(self) -> "Window":
        """The first window of this calendar year: the source of anything that is refreshed only yearly."""
        return replace(self._anchor, _keeps_missing=self._keeps_missing) if self._anchor else self

    def bounded(self, X: Floats) -> Floats:
        """Rows held to this window's bounds, as `X_predict` is. A model fitted on a holdout needs the holdout's."""
        return np.asarray(np.clip(X, self._limits.low, self._limits.high))

    def holdout(self, share: float) -> tuple["Window", Floats]:
        """A trial within this window, which predicts the `share` of rows whose outcomes came out last; and those.

        Forecasts of one outcome stay on one side, or a model could score well by remembering it.
        """
        ids, store = self._train_ids(), self._store
        ids = ids[np.lexsort((store.entity[ids], store.known_at[ids]))]
        breaks = 1 + np.flatnonzero(np.diff(store.entity[ids]).astype(bool) | np.diff(store.known_at[ids]).astype(bool))
        breaks = breaks if len(breaks) else np.arange(1, len(ids))
        if not len(breaks):
            raise ValueError("a window of one row is too small to hold any out; raise --min-train")
        cut = int(breaks[np.abs(breaks - (1 - share) * len(ids)).argmin()])
        earlier, later = np.zeros(len(store.actual), bool), np.sort(ids[cut:])
        earlier[ids[:cut]] = True
        cohorts = tuple(each.part(chosen) for each in self._cohorts if (chosen := earlier[each.ids]).any())
        limits = self._limits
        if not limits.clips_training:
            # A filing error among the held-out rows must be bounded as it would have been when it was new.
            low, high, unfilled = Extent.spanning(cohorts)
            filler = np.where(unfilled, np.nan if limits.fallback is None else limits.fallback, np.nan)
            low, high = widened(np.fmin(low, filler), np.fmax(high, filler))
            bounded = np.isfinite(limits.low)
            limits = replace(limits, low=np.where(bounded, low, -np.inf), high=np.where(bounded, high, np.inf))
        trial = replace(self, n_train=cut, _cohorts=cohorts, _predict_ids=later, _limits=limits, _anchor=self.anchor)
        return trial, store.actual[later]

    @cached_property
    def _digest(self) -> bytes:
        """Of everything that a forecaster can reach through this window."""
        limits = self._limits
        parts = [
            repr((self.horizon, self.cutoff, self.seed, self.predictors, limits.clips_training)).encode(),
            *(values.tobytes() for values in (limits.fallback, limits.low, limits.high) if values is not None),
            *(cohort.digest for cohort in self._cohorts),
            self._store.digest(self._predict_ids, with_outcomes=False),
            self._anchor._digest if self._anchor else b"",
        ]
        return xxh3_128_digest(b"".join(parts))

    def _train_ids(self) -> Ints:
        return np.sort(np.concatenate([self._predict_ids[:0], *(cohort.ids for cohort in self._cohorts)]))

    def _features(self, ids: Ints, clip: bool, columns: Ints | None = None) -> Floats:
        features, rows, limits = self._store.features, self._store.feature_row[ids], self._limits
        cells, chosen = (rows, slice(None)) if columns is None else (np.ix_(rows, columns), columns)
        values: Floats = np.asarray(features.values).take(rows, axis=0) if columns is None else features.values[cells]
        if limits.fallback is not None:
            np.copyto(values, limits.fallback[chosen], where=np.isnan(values))
        if clip:
            np.minimum(np.maximum(values, limits.low[chosen], out=values), limits.high[chosen], out=values)
        if self._keeps_missing:
            values[features.missing[cells] & (True if limits.chosen is None else limits.chosen[chosen])] = np.nan
        return values

    def _describe(self, ids: Ints) -> pd.DataFrame:
        store = self._store
        columns = {name: getattr(store, name)[ids] for name in ("origin", "target", "last_outcome")}
        return pd.DataFrame({"entity": store.entities[store.entity[ids]], **columns})
