"""One refit: the rows a model may learn from, and the rows it must forecast."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby

import numpy as np
import pandas as pd
from xxhash import xxh3_128_digest

from fbrun.base.arrays import Bools, Floats, Ints
from fbrun.data.calendar import Calendar
from fbrun.data.store import Coding, Cohort, Extent, Store


@dataclass(frozen=True)
class Limits:
    """How one window fills and bounds each predictor. All of it comes from the window's training rows."""

    fallback: Floats | None  # fills the cells that no public median could; None if the window has no such cell
    low: Floats
    high: Floats
    clips_training: bool  # whether the bounds apply to the training rows as well as the rows to predict
    chosen: Bools | None = None  # which predictors are used, if not all


@dataclass(frozen=True)
class Swaps:
    """For each row to predict: a predictor, and the row whose value of it stands in for the row's own."""

    predictors: Ints
    donors: Ints


def widened(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """A range, extended on each side by its own width."""
    return low - (high - low), high + (high - low)


@dataclass(frozen=True, order=True)
class Block:
    """A group of training rows that several windows may share.

    Blocks come from `Window.blocks`. They can be hashed and sorted, and `len` counts their rows. Among the windows
    of one call to `forecast_many`, equal blocks hold equal values. So a result computed on a block, such as X'X,
    can be kept in a dict and reused by each window that has the block.
    """

    _key: tuple[int, int, int]
    _ids: Ints = field(compare=False)
    _window: "Window" = field(compare=False)

    def __len__(self) -> int:
        return len(self._ids)

    @staticmethod
    def rows(blocks: Sequence["Block"], columns: Ints | None = None) -> tuple[Floats, Floats]:
        """The predictors and outcomes of some blocks, stacked in the order given.

        Parameters
        ----------
        blocks : sequence of Block
            At least one block.
        columns : array of int, optional
            The positions of the predictors wanted. By default, all of them.

        Returns
        -------
        X : ndarray, shape (rows, predictors)
        y : ndarray, shape (rows,)
        """
        X_parts = []
        y_parts = []
        for window, window_blocks in groupby(blocks, lambda block: block._window):
            ids = np.concatenate([block._ids for block in window_blocks])
            X_parts.append(window._features(ids, clip=window._limits.clips_training, columns=columns))
            y_parts.append(window._store.actual[ids])
        if len(X_parts) == 1:  # concatenating would copy it
            return X_parts[0], y_parts[0]
        return np.concatenate(X_parts), np.concatenate(y_parts)


@dataclass(frozen=True, eq=False)
class Window:
    """One refit of a model: the rows that it may learn from, and the rows that it must forecast.

    fbrun builds the windows and passes each to `Forecaster.forecast`. You never build one yourself.

    A row is one entity at one origin, the date on which a forecast is made. Every training row's outcome was public
    at `cutoff`, so a model may use the training rows freely. The rows to predict have origins from `cutoff` until
    the next refit, and each holds only what was known at its own origin. So never let one row to predict affect
    another's forecast, as standardizing or ranking `X_predict` would: that is look-ahead.

    With `--per`, the outcomes are divided by each row's size. Return forecasts in the units of `y_train`, and fbrun
    converts them back. `last_outcome` and the histories are in those units too.

    Rows are in order of origin, then entity. Every array and DataFrame is a fresh copy, which you may change.
    Each access makes another copy, so keep a large one in a variable.

    Attributes
    ----------
    X_train : ndarray, shape (n_train, len(predictors))
        The training rows' predictors. Missing values are filled, unless the forecaster `accepts_missing`.
    y_train : ndarray, shape (n_train,)
        The training rows' outcomes, `horizon` periods ahead. None is missing.
    X_predict : ndarray, shape (n_predict, len(predictors))
        The predictors of the rows to forecast. They are filled likewise, and by default values far outside the
        training range are clipped.
    train, predict : DataFrame
        One line for each row of `X_train` or `X_predict`, indexed 0, 1, 2... The columns are `entity`, `origin`,
        `target` (the period that is forecast) and `last_outcome` (the latest one public at the origin, or NaN).
    predictors : tuple of str
        The names of the columns of `X_train` and `X_predict`. A category has a dummy for each label in the training
        rows, so their number can differ between windows. It is the same within one call to `forecast_many`.
    cutoff : Timestamp
        The date of the refit.
    horizon : int
        How many periods ahead the forecasts are.
    seed : int
        Seed every random draw with this, so that forecasts can be repeated.
    n_train, n_predict : int
        The numbers of training rows and of rows to predict.

    See Also
    --------
    fbrun.Forecaster : What to subclass, and what to return.
    fbrun.Standardized : A window's arrays at unit scale.

    Examples
    --------
    Forecast each entity's mean outcome in the training rows. An entity with no such row gets NaN, and so no forecast.

    >>> import fbrun
    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class EntityMean(fbrun.Forecaster):
    ...     "Each entity's mean outcome so far."
    ...
    ...     def forecast(self, window: fbrun.Window):
    ...         training = window.train.assign(outcome=window.y_train)
    ...         means = training.groupby("entity").outcome.mean()
    ...         return window.predict.entity.map(means)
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
    _coding: Coding = field(default_factory=Coding)
    _swaps: Swaps | None = None

    @property
    def horizon(self) -> int:
        """How many periods ahead the forecasts are."""
        return self._store.horizon

    @property
    def predictors(self) -> tuple[str, ...]:
        """The names of the columns of `X_train` and `X_predict`."""
        return self._store.features.names + self._coding.names

    @property
    def categorical(self) -> tuple[int, ...]:
        """For a forecaster that `accepts_categories`: the positions of the predictors that hold codes."""
        first = len(self._store.features.names)
        return tuple(range(first, len(self.predictors))) if self._coding.as_codes else ()

    @property
    def calendar(self) -> Calendar:
        """The data's periods. Its `season` is the number of them in a year, or for daily data in a week."""
        return self._store.past.calendar

    def predict_history(self, periods: int, rows: slice = slice(None)) -> Floats:
        """Each row to predict's own past outcomes, as they were public at its origin.

        Parameters
        ----------
        periods : int
            How far back to go.
        rows : slice, optional
            Only these of the rows to predict, to keep a long history of many rows out of memory.

        Returns
        -------
        ndarray, shape (n_predict, periods)
            The oldest come first. The last column is the period `max(horizon, 1)` before the target, and each column
            is one period before the next. A period that is absent, or was not yet public, is NaN. The values are on
            the row's share basis, and in the units of `y_train`.
        """
        return self._store.history(self._predict_ids[rows], periods)

    def train_history(self, periods: int) -> Floats:
        """The same for the training rows, each as of its own origin, over so many `periods`."""
        return self._store.history(self._train_ids(), periods)

    @property
    def n_predict(self) -> int:
        """The number of rows to predict."""
        return len(self._predict_ids)

    @property
    def X_train(self) -> Floats:
        """The predictors of the training rows."""
        return self._features(self._train_ids(), clip=self._limits.clips_training)

    @property
    def y_train(self) -> Floats:
        """The outcomes of the training rows."""
        return self._store.actual[self._train_ids()]

    @property
    def X_predict(self) -> Floats:
        """The predictors of the rows to predict, clipped to the window's bounds."""
        values = self._features(self._predict_ids, clip=True)
        if self._swaps is None:
            return values
        n_numbers = len(self._store.features.names)
        owners = np.append(np.arange(n_numbers), n_numbers + self._coding.owners)
        is_swapped = owners == self._swaps.predictors[:, None]
        return np.where(is_swapped, self._features(self._swaps.donors, clip=True), values)

    @property
    def train(self) -> pd.DataFrame:
        """The entity, origin, target and last_outcome (the latest public one) of each training row."""
        return self._describe(self._train_ids())

    @property
    def predict(self) -> pd.DataFrame:
        """The entity, origin, target and last_outcome (the latest public one) of each row to predict."""
        return self._describe(self._predict_ids)

    @property
    def blocks(self) -> list[Block]:
        """The training rows as a sorted list of `Block`s, most of which the neighbouring windows have too."""
        blocks = []
        for cohort in self._cohorts:
            # Values that this window clips or fills may differ in the next, so their block is this window's alone.
            is_shared = not self._limits.clips_training and cohort.is_filled
            owner = 0 if is_shared else self.cutoff.toordinal()
            blocks.append(Block(_key=(cohort.rank, len(cohort.ids), owner), _ids=cohort.ids, _window=self))
        return blocks

    @property
    def anchor(self) -> "Window":
        """The first window of this calendar year. Use it for anything that is refreshed only once a year."""
        if self._anchor is None:
            return self
        return replace(self._anchor, _keeps_missing=self._keeps_missing)

    def bounded(self, X: Floats) -> Floats:
        """Clip rows of predictors to this window's bounds, as `X_predict` is clipped.

        A model that was fitted on a `holdout` needs that trial window's bounds: `trial.bounded(window.X_predict)`.

        Parameters
        ----------
        X : ndarray, shape (rows, len(predictors))

        Returns
        -------
        ndarray
            A clipped copy.
        """
        unbounded = np.full(len(self._coding.names), np.inf)
        return np.asarray(np.clip(X, np.append(self._limits.low, -unbounded), np.append(self._limits.high, unbounded)))

    def holdout(self, share: float) -> tuple["Window", Floats]:
        """Hold out the training rows whose outcomes came out last, for tuning or early stopping.

        All rows with the same outcome stay on one side of the cut. Otherwise a model could score well by
        remembering that outcome.

        Parameters
        ----------
        share : float
            Roughly what fraction of the training rows to hold out, such as 0.2.

        Returns
        -------
        trial : Window
            Trains on the earlier rows, and has the held-out rows as its rows to predict.
        outcomes : ndarray
            The outcomes of the held-out rows, in the order of `trial.X_predict`.

        Raises
        ------
        ValueError
            If the window has only one training row.
        """
        store = self._store
        ids = self._train_ids()
        ids = ids[np.lexsort((store.entity[ids], store.known_at[ids]))]
        entity_changes = np.diff(store.entity[ids]).astype(bool)
        date_changes = np.diff(store.known_at[ids]).astype(bool)
        possible_cuts = 1 + np.flatnonzero(entity_changes | date_changes)
        if not len(possible_cuts):  # every row has the same outcome
            possible_cuts = np.arange(1, len(ids))
        if not len(possible_cuts):
            raise ValueError("a window of one row is too small to hold any out; raise --min-train")
        cut = int(possible_cuts[np.abs(possible_cuts - (1 - share) * len(ids)).argmin()])

        held_out = np.sort(ids[cut:])
        is_earlier = np.zeros(len(store.actual), bool)
        is_earlier[ids[:cut]] = True
        cohorts = []
        for cohort in self._cohorts:
            kept = is_earlier[cohort.ids]
            if kept.any():
                cohorts.append(cohort.part(kept))
        trial = replace(
            self,
            n_train=cut,
            _cohorts=tuple(cohorts),
            _predict_ids=held_out,
            _limits=self._trial_limits(cohorts),
            _anchor=self.anchor,
            _swaps=None,
        )
        return trial, store.actual[held_out]

    def _trial_limits(self, cohorts: Sequence[Cohort]) -> Limits:
        """Bounds from a trial's training rows alone, so that a held-out filing error is clipped as a new one is."""
        limits = self._limits
        if limits.clips_training:
            return limits
        low, high, unfilled = Extent.spanning(cohorts)
        if limits.fallback is not None:
            filler = np.where(unfilled, limits.fallback, np.nan)
            low = np.fmin(low, filler)
            high = np.fmax(high, filler)
        low, high = widened(low, high)
        has_bounds = np.isfinite(limits.low)
        return replace(limits, low=np.where(has_bounds, low, -np.inf), high=np.where(has_bounds, high, np.inf))

    @cached_property
    def _digest(self) -> bytes:
        """A hash of everything that a forecaster can reach through this window."""
        limits = self._limits
        parts = [
            repr((self.horizon, self.cutoff, self.seed, self.predictors, limits.clips_training)).encode(),
            self.calendar.frequency.encode(),
            self._store.past.digest(until=self._store.origin[self._predict_ids].max()),
            *(values.tobytes() for values in (limits.fallback, limits.low, limits.high) if values is not None),
            *(cohort.digest for cohort in self._cohorts),
            self._store.digest(self._predict_ids, with_outcomes=False),
            self._store.digest(self._swaps.donors, with_outcomes=False) if self._swaps else b"",
            self._anchor._digest if self._anchor else b"",
        ]
        return xxh3_128_digest(b"".join(parts))

    def _train_ids(self) -> Ints:
        no_ids = self._predict_ids[:0]  # concatenate needs an array even if there is no cohort
        return np.sort(np.concatenate([no_ids, *(cohort.ids for cohort in self._cohorts)]))

    def _features(self, ids: Ints, clip: bool, columns: Ints | None = None) -> Floats:
        if not self._coding.categories:
            return self._numbers(ids, clip, columns)
        values = np.hstack([self._numbers(ids, clip), *self._coding.columns(self._store.feature_row[ids])])
        return values if columns is None else values[:, columns]

    def _numbers(self, ids: Ints, clip: bool, columns: Ints | None = None) -> Floats:
        features = self._store.features
        limits = self._limits
        rows = self._store.feature_row[ids]
        wanted = slice(None) if columns is None else columns
        cells = rows if columns is None else np.ix_(rows, columns)
        values: Floats = np.asarray(features.values).take(rows, axis=0) if columns is None else features.values[cells]
        if limits.fallback is not None:
            np.copyto(values, limits.fallback[wanted], where=np.isnan(values))
        if clip:
            np.maximum(values, limits.low[wanted], out=values)
            np.minimum(values, limits.high[wanted], out=values)
        if self._keeps_missing:
            missing = features.missing[cells]
            if limits.chosen is not None:  # a predictor that was not chosen stays constant
                missing = missing & limits.chosen[wanted]
            values[missing] = np.nan
        return values

    def _describe(self, ids: Ints) -> pd.DataFrame:
        store = self._store
        return pd.DataFrame(
            {
                "entity": store.entities[store.entity[ids]],
                "origin": store.origin[ids],
                "target": store.target[ids],
                "last_outcome": store.last_outcome[ids],
            }
        )
