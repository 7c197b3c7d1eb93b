"""Limits on predictors, so that one filing error cannot wreck a run."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fbrun.base.arrays import Bools, Floats, Ints
from fbrun.base.messages import count
from fbrun.base.settings import Dataset
from fbrun.contracts.window import Limits, Window, widened
from fbrun.data.calendar import Calendar
from fbrun.data.panels.panel import Panel
from fbrun.data.store import Extent
from fbrun.formatting import number

_WORST = 3  # how many of the furthest values a note names


@dataclass
class Tally:
    """What was done to predictors, for the run's notes."""

    filled: Counter[int] = field(default_factory=Counter)  # cells, by horizon
    bounded: Counter[int] = field(default_factory=Counter)  # cells, by horizon
    clipped: Counter[int] = field(default_factory=Counter)  # outcomes, by horizon
    scaling: dict[str, None] = field(default_factory=dict)  # sentences
    worst: dict[str, tuple[float, str]] = field(default_factory=dict)  # by cell: its distance, and words that place it
    chosen: dict[int, list[tuple[str, ...]]] = field(default_factory=dict)  # each window's predictors, if not all

    def notes(self, dataset: Dataset) -> Iterator[str]:
        yield from self.scaling
        if self.clipped.total():
            rows = ", ".join(f"{count(rows, 'row')} at horizon {horizon}" for horizon, rows in self.clipped.items())
            yield (
                "Outcomes that lay far outside their entity's recent range were clipped for training, which "
                f"regularizes the models: {rows}. Forecasts are scored against the true outcomes."
            )
        if self.chosen:
            horizon, choices = next(iter(self.chosen.items()))
            fewest = min(map(len, choices))
            most = max(map(len, choices))
            sizes = f"{fewest} to {most}" if fewest < most else str(most)
            yield f"At horizon {horizon}, each window chose {sizes} predictors. The last: {', '.join(choices[-1])}."
        if self.filled.total():
            how = f"with the {dataset.fill}s public at the time"
            yield f"Missing predictor values were filled {how}: {_cells(self.filled)}."
        if self.bounded.total():
            how = "were winsorized" if dataset.winsorize else "far outside the training range were bounded"
            note = f"Predictor values {how}: {_cells(self.bounded)}."
            if self.worst:
                worst = "; ".join(text for _, text in sorted(self.worst.values(), reverse=True)[:_WORST])
                note += f" The worst: {worst}."
            yield note


class _Outlier(NamedTuple):
    distance: float  # beyond the bound, in widths of the training range
    row: int
    column: int
    value: float


def _cells(by_horizon: Counter[int]) -> str:
    return ", ".join(f"{count(cells, 'cell')} at horizon {horizon}" for horizon, cells in by_horizon.items())


def bounded(windows: list[Window], panel: Panel, table_rows: Ints, tally: Tally) -> list[Window]:
    """Give each window limits on its predictors: by default the training range, widened by its width on each side."""
    if not windows:
        return []
    limited = []
    outliers: list[_Outlier] = []
    for window in windows:
        limits, window_outliers = _limits(window, panel.dataset, tally)
        limited.append(replace(window, _limits=limits))
        outliers += window_outliers

    store = windows[0]._store
    for distance, row, column, value in sorted(outliers, reverse=True)[:_WORST]:
        cell_name = f"{store.features.names[column]} = {number(value)} for {panel.entities[store.entity[row]]}"
        place = f"at {Calendar.label(store.origin[row])} ({panel.table.where([table_rows[row]])})"
        tally.worst.setdefault(cell_name, (distance, f"{cell_name} {place}"))
    return limited


def _limits(window: Window, dataset: Dataset, tally: Tally) -> tuple[Limits, list[_Outlier]]:
    """One window's limits, and the values to predict that lie furthest outside them. All such values are tallied."""
    store = window._store
    low, high, unfilled = Extent.spanning(window._cohorts)
    seen = ~np.isnan(low)
    width = high - low
    new = store.features.values.take(store.feature_row[window._predict_ids], axis=0)
    new_extent = Extent.of(new)

    fallback = None
    has_gaps = unfilled | new_extent.unfilled
    if has_gaps.any():
        fallback = np.zeros(len(low))
        fallback[has_gaps & seen] = np.nanmedian(_training(window, has_gaps & seen), axis=1)
    if dataset.winsorize:
        shares = [dataset.winsorize, 1 - dataset.winsorize]
        low[seen], high[seen] = np.nanquantile(_training(window, seen), shares, axis=1).reshape(2, -1)
    elif dataset.bounds:
        low, high = widened(low, high)
    else:
        low = low - np.inf
        high = high + np.inf

    outliers = []
    is_outside = (new_extent.low < low) | (new_extent.high > high)
    for column in np.flatnonzero(is_outside[: len(low) - store.features.n_from_history]).tolist():
        beyond = np.maximum(new[:, column] - high[column], low[column] - new[:, column])
        outside = np.flatnonzero(beyond > 0)
        tally.bounded[store.horizon] += len(outside)
        if not width[column]:
            continue
        for row in outside[np.argsort(-beyond[outside])[:_WORST]]:
            distance = beyond[row] / width[column]
            outliers.append(_Outlier(distance, row=window._predict_ids[row], column=column, value=new[row, column]))

    # A predictor that training never saw is held at a constant.
    limits = Limits(
        fallback, low=np.where(seen, low, 0), high=np.where(seen, high, 0), clips_training=bool(dataset.winsorize)
    )
    return limits, outliers


def _training(window: Window, columns: Bools) -> Floats:
    """The training values of some predictors, transposed: a row for each predictor."""
    store = window._store
    return store.features.values[np.ix_(store.feature_row[window._train_ids()], columns)].T.copy()
