"""The default predictors: the outcome's own recent values, as distances from the latest, in units of its own size.

The constants were chosen on quarterly and annual filings and on monthly US series: see benchmarks/accuracy.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fbrun.base.arrays import Bools, Floats, Ints
from fbrun.data.panels.panel import Panel
from fbrun.data.store import Recent

_FEWEST_RECENT, _MOST_RECENT = 5, 13  # periods
_SEASONS = 2
_FEWEST_CHANGES = 3
_CHANGES_IN_A_SIZE = 8
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class OwnPast:
    """For the records that a horizon's models forecast from."""

    panel: Panel
    inputs: pd.DataFrame
    horizon: int

    @property
    def names(self) -> tuple[str, ...]:
        outcome = self.panel.table.find(self.panel.outcome_column)
        return tuple(f"{outcome} ({name})" for name in self._predictors(np.ones((len(self._lags), 0))))

    def recent(self) -> Recent:
        summary = np.empty((4, len(self.inputs)))
        for rows, outcomes in self._in_chunks():
            latest = _latest(outcomes[: self._n_recent])
            summary[:, rows] = self._size(outcomes), latest, np.fmin.reduce(outcomes), np.fmax.reduce(outcomes)
        return Recent(*summary)

    def write(self, values: Floats, missing: Bools, sizes: Floats) -> None:
        """Fill in a column for each of `names`. A missing one is 0, as if nothing had changed."""
        for rows, outcomes in self._in_chunks():
            columns = np.array(list(self._predictors(outcomes).values()))
            columns /= np.where(sizes[rows] > 0, sizes[rows], np.inf)
            is_missing = np.isnan(columns)
            columns[is_missing] = 0
            missing[rows] = is_missing.T
            values[rows] = columns.T

    def _size(self, outcomes: Floats) -> Floats:
        """The mean absolute outcome. A smooth series takes a multiple of its changes, or it would count for nothing."""
        level = _mean(np.abs(outcomes))
        if not self.panel.dataset.entity:  # with no other series to weigh against, the steadier size does better
            return level
        typical, is_telling = _typical_changes(outcomes[: self._n_recent])
        return np.where(is_telling, np.minimum(level, _CHANGES_IN_A_SIZE * typical), level)

    def _predictors(self, outcomes: Floats) -> dict[str, Floats]:
        """`outcomes` has a row for each of `_lags`."""
        at = dict(zip(self._lags.tolist(), outcomes, strict=True))
        recent = outcomes[: self._n_recent]
        latest = _latest(recent)
        predictors = {"latest": latest}
        for lag in sorted({*range(1, self._n_recent), *self._seasonal_lags} - {0}):
            predictors[f"lag {lag}"] = at[lag] - latest
        predictors["median"] = _median(recent[: max(4, self.panel.calendar.season)]) - latest
        predictors["mean"] = _mean(recent) - latest
        predictors["drift"] = _mean(recent[:-1] - recent[1:])
        for name, lag in zip(("last season's change", "the change before"), self._seasonal_lags, strict=False):
            predictors[name] = at[lag] - at[lag + self._ahead]
        return predictors

    @property
    def _ahead(self) -> int:
        return max(self.horizon, 1)

    @property
    def _n_recent(self) -> int:
        return int(np.clip(_SEASONS * self.panel.calendar.season + 1, _FEWEST_RECENT, _MOST_RECENT))

    @property
    def _seasonal_lags(self) -> list[int]:
        """Those at which the target's season last came round."""
        season = self.panel.calendar.season
        return [-self._ahead % season + season * back for back in range(_SEASONS)] if season > 1 else []

    @cached_property
    def _lags(self) -> Ints:
        seasonal = np.array(self._seasonal_lags, np.int64)
        return np.unique([*range(self._n_recent), *seasonal, *(seasonal + self._ahead)])

    def _in_chunks(self) -> Iterator[tuple[slice, Floats]]:
        inputs, periods = self.inputs, self.panel.latest_periods(self.inputs)
        entities, origins, factors = (inputs[name].to_numpy() for name in ("entity", "origin", "share_factor"))
        for start in range(0, len(inputs), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            outcomes = self.panel.past.outcomes(entities[rows], periods[rows], origins[rows], factors[rows], self._lags)
            yield rows, np.ascontiguousarray(outcomes.T)


def volatilities(panel: Panel, rows: pd.DataFrame) -> tuple[Floats, Bools]:
    """Each row's mean absolute change in its recent outcomes, and whether it has enough. If not, their size."""
    entities, origins, factors = (rows[name].to_numpy() for name in ("entity", "origin", "share_factor"))
    latest = panel.past.latest_periods(rows.target, rows.horizon)
    outcomes = panel.past.outcomes(entities, latest, origins, factors, np.arange(_MOST_RECENT)).T
    typical, is_telling = _typical_changes(outcomes)
    scales = np.where(is_telling, typical, _mean(np.abs(outcomes)))
    return np.where(scales > 0, scales, np.nan), is_telling


def _typical_changes(outcomes: Floats) -> tuple[Floats, Bools]:
    """Each column's mean absolute change, and whether it has changed, and has enough changes, to go by."""
    changes = np.abs(np.diff(outcomes, axis=0))
    typical = _mean(changes)
    return typical, (np.count_nonzero(~np.isnan(changes), axis=0) >= _FEWEST_CHANGES) & (typical > 0)


def _latest(recent: Floats) -> Floats:
    """This and the next two summarize each column's values that are not missing, and give NaN if all are."""
    return np.asarray(recent[np.argmax(~np.isnan(recent), axis=0), np.arange(recent.shape[1])])


def _mean(values: Floats) -> Floats:
    known = np.count_nonzero(~np.isnan(values), axis=0)
    return np.asarray(np.nansum(values, axis=0) / np.where(known, known, np.nan))


def _median(values: Floats) -> Floats:
    ordered, known = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
    middles = np.take_along_axis(ordered, np.array([np.maximum(known - 1, 0) // 2, known // 2]), axis=0)
    return np.asarray(middles.mean(axis=0))
