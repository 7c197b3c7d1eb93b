"""Limits on predictors, so that one filing error cannot wreck a run."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from fbrun.base.arrays import Bools, Floats, Ints
from fbrun.base.messages import count
from fbrun.base.settings import Dataset
from fbrun.contracts.window import Limits, Window, widened
from fbrun.data import calendar
from fbrun.data.panels.panel import Panel
from fbrun.data.store import Extent
from fbrun.formatting import number

_WORST = 3


@dataclass
class Tally:
    """What was done to predictors, in cells by horizon."""

    filled: Counter[int] = field(default_factory=Counter)
    bounded: Counter[int] = field(default_factory=Counter)
    worst: dict[str, tuple[float, str]] = field(default_factory=dict)  # training ranges beyond the bound, and where
    chosen: dict[int, list[tuple[str, ...]]] = field(default_factory=dict)  # each window's predictors, if not all

    def notes(self, dataset: Dataset) -> Iterator[str]:
        for horizon, sets in list(self.chosen.items())[:1]:
            sizes = " to ".join(map(str, dict.fromkeys((min(map(len, sets)), max(map(len, sets))))))
            yield f"At horizon {horizon}, each window chose {sizes} predictors. The last: {', '.join(sets[-1])}."
        if self.filled.total():
            how = f"with the {dataset.fill}s public at the time"
            yield f"Missing predictor values were filled {how}: {_cells(self.filled)}."
        if self.bounded.total():
            how = "were winsorized" if dataset.winsorize else "far outside the training range were bounded"
            named = "; ".join(text for _, text in sorted(self.worst.values(), reverse=True)[:_WORST])
            yield f"Predictor values {how}: {_cells(self.bounded)}." + f" The worst: {named}." * bool(named)


def _cells(by_horizon: Counter[int]) -> str:
    return ", ".join(f"{count(cells, 'cell')} at horizon {horizon}" for horizon, cells in by_horizon.items())


def bounded(windows: list[Window], panel: Panel, table_rows: Ints, tally: Tally) -> list[Window]:
    """Bound each window's predictions to its training range, widened by that range on each side."""
    if not windows:
        return []
    dataset, store = panel.dataset, windows[0]._store
    values = store.features.values
    limited, worst = [], []
    for window in windows:
        low, high, unfilled = Extent.spanning(window._cohorts)
        seen, spread = ~np.isnan(low), high - low
        new = values.take(store.feature_row[window._predict_ids], axis=0)
        arriving = Extent.of(new)

        fallback = None
        if (gaps := unfilled | arriving.unfilled).any():
            fallback = np.zeros(len(low))
            fallback[gaps & seen] = np.nanmedian(_training(window, gaps & seen), axis=1)
        if dataset.winsorize:
            shares = [dataset.winsorize, 1 - dataset.winsorize]
            low[seen], high[seen] = np.nanquantile(_training(window, seen), shares, axis=1).reshape(2, -1)
        else:
            low, high = widened(low, high) if dataset.bounds else (low - np.inf, high + np.inf)

        for column in np.flatnonzero((arriving.low < low) | (arriving.high > high)):
            beyond = np.maximum(new[:, column] - high[column], low[column] - new[:, column])
            outside = np.flatnonzero(beyond > 0)
            tally.bounded[store.horizon] += len(outside)
            for row in outside[np.argsort(-beyond[outside])[:_WORST]] if spread[column] else ():
                worst.append((beyond[row] / spread[column], window._predict_ids[row], column, new[row, column]))
        # A predictor that training never saw is held at a constant.
        limits = Limits(fallback, np.where(seen, low, 0), np.where(seen, high, 0), bool(dataset.winsorize))
        limited.append(replace(window, _limits=limits))

    for distance, row, column, value in sorted(worst, reverse=True)[:_WORST]:
        cell_name = f"{store.features.names[column]} = {number(value)} for {panel.entities[store.entity[row]]}"
        place = f"at {calendar.day(store.origin[row])} ({panel.table.where([table_rows[row]])})"
        tally.worst.setdefault(cell_name, (distance, f"{cell_name} {place}"))
    return limited


def _training(window: Window, columns: Bools) -> Floats:
    """One row for each chosen predictor."""
    store = window._store
    return store.features.values[np.ix_(store.feature_row[window._train_ids()], columns)].T.copy()
