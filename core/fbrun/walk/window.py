"""One refit: the rows a model may learn from, and the rows it must forecast."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fbrun.arrays import Bools, Dates, Floats, Ints


@dataclass(frozen=True)
class Features:
    names: tuple[str, ...]
    values: Floats  # filled, except where no median was public yet
    missing: Bools  # before filling


@dataclass(frozen=True)
class Store:
    """One horizon's rows in order of origin, as arrays that worker processes can memory-map."""

    horizon: int
    features: Features
    feature_row: Ints
    entities: np.ndarray
    entity: Ints
    origin: Dates
    target: Dates
    known_at: Dates
    last_outcome: Floats
    actual: Floats
    enters: Ints  # the first window that trains on each row
    leaves: Ints  # the first window that no longer does


@dataclass(frozen=True)
class Limits:
    """For each predictor, from one window's training rows."""

    fallback: Floats
    low: Floats
    high: Floats
    clips_training: bool


def widened(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    return low - (high - low), high + (high - low)


@dataclass(frozen=True)
class Window:
    """Everything here was public at `cutoff`, but for the rows to predict, each known at its own origin.

    Arrays are fresh copies, with rows in order of origin and entity, and columns in the order of `predictors`.
    """

    cutoff: pd.Timestamp
    seed: int
    n_train: int
    _store: Store
    _number: int
    _predict: slice
    _limits: Limits
    _keeps_missing: bool = False
    _held_out: tuple[Ints, Ints] | None = None  # the rows to train on and to predict, if they are a trial's

    @property
    def horizon(self) -> int:
        return self._store.horizon

    @property
    def predictors(self) -> tuple[str, ...]:
        return self._store.features.names

    @property
    def X_train(self) -> Floats:
        return self._features(self.train_ids, self._limits.clips_training)

    @property
    def y_train(self) -> Floats:
        return self._store.actual[self.train_ids]

    @property
    def X_predict(self) -> Floats:
        return self._features(self.predict_ids, clip=True)

    @property
    def train(self) -> pd.DataFrame:
        """The entity, origin, target and last_outcome (the latest public one) of each training row."""
        return self._describe(self.train_ids)

    @property
    def predict(self) -> pd.DataFrame:
        """The same for each row to predict."""
        return self._describe(self.predict_ids)

    @property
    def train_ids(self) -> Ints:
        """Ascending row numbers, the same in every window of a horizon: they show what two windows share."""
        if self._held_out:
            return self._held_out[0]
        past = slice(self._predict.start)
        return np.flatnonzero((self._store.enters[past] <= self._number) & (self._number < self._store.leaves[past]))

    @property
    def predict_ids(self) -> Ints:
        return self._held_out[1] if self._held_out else np.arange(self._predict.start, self._predict.stop)

    def training_rows(self, ids: Ints) -> tuple[Floats, Floats]:
        """X and y of some rows only, which may be any that this window or an earlier one trains on."""
        if (self._store.enters[ids] > self._number).any():
            raise ValueError(f"Some of these outcomes were not yet public at {self.cutoff:%Y-%m-%d}.")
        return self._features(ids, self._limits.clips_training), self._store.actual[ids]

    def bounded(self, X: Floats) -> Floats:
        """Rows held to this window's bounds, as `X_predict` is. A model fitted on a holdout needs the holdout's."""
        return np.asarray(np.clip(X, self._limits.low, self._limits.high))

    def holdout(self, share: float) -> tuple["Window", Floats]:
        """A trial within this window, which predicts the `share` of rows whose outcomes came out last; and those.

        Forecasts of one outcome stay on one side, or a model could score well by remembering it.
        """
        ids, store = self.train_ids, self._store
        ids = ids[np.lexsort((store.entity[ids], store.known_at[ids]))]
        breaks = 1 + np.flatnonzero(np.diff(store.entity[ids]).astype(bool) | np.diff(store.known_at[ids]).astype(bool))
        breaks = breaks if len(breaks) else np.arange(1, len(ids))
        if not len(breaks):
            raise ValueError("a window of one row is too small to hold any out; raise --min-train")
        cut = breaks[np.abs(breaks - (1 - share) * len(ids)).argmin()]
        earlier, later = np.sort(ids[:cut]), np.sort(ids[cut:])
        limits = self._limits
        if not limits.clips_training:
            # A filing error among the held-out rows must be bounded as it would have been when it was new.
            values = replace(self, _keeps_missing=False)._features(earlier, clip=False)
            low, high = widened(values.min(axis=0), values.max(axis=0))
            bounded = np.isfinite(limits.low)
            limits = replace(limits, low=np.where(bounded, low, -np.inf), high=np.where(bounded, high, np.inf))
        return replace(self, n_train=len(earlier), _held_out=(earlier, later), _limits=limits), store.actual[later]

    def _features(self, ids: Ints, clip: bool) -> Floats:
        features, rows = self._store.features, self._store.feature_row[ids]
        values = features.values[rows]
        np.copyto(values, self._limits.fallback, where=np.isnan(values))
        if clip:
            values = self.bounded(values)
        if self._keeps_missing:
            values[features.missing[rows]] = np.nan
        return values

    def _describe(self, ids: Ints) -> pd.DataFrame:
        store = self._store
        columns = {name: getattr(store, name)[ids] for name in ("origin", "target", "last_outcome")}
        return pd.DataFrame({"entity": store.entities[store.entity[ids]], **columns})
