"""Limits on predictors, so that one filing error cannot wreck a run."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fbrun.arrays import Ints
from fbrun.data import calendar
from fbrun.data.panel import Panel
from fbrun.errors import count
from fbrun.walk.window import Limits, Window, widened
from fbrun.wording import number

_WORST = 3


@dataclass
class Tally:
    """What was done to predictors, in cells by horizon."""

    filled: Counter[int] = field(default_factory=Counter)
    bounded: Counter[int] = field(default_factory=Counter)
    worst: dict[str, tuple[float, str]] = field(default_factory=dict)  # training ranges beyond the bound, and where

    def notes(self, winsorized: bool) -> Iterator[str]:
        if self.filled.total():
            yield f"Missing predictor values were filled with the medians public at the time: {_cells(self.filled)}."
        if self.bounded.total():
            how = "were winsorized" if winsorized else "far outside the training range were bounded"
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
    # Rows that enter and leave together form a block, so each row is scanned once, not once a window.
    blocks = pd.DataFrame(values[store.feature_row], copy=False).groupby([store.enters, store.leaves])
    lows, highs, unfilled = blocks.min(), blocks.max(), blocks.count().lt(blocks.size(), axis=0).to_numpy()
    enters, leaves = (lows.index.get_level_values(level).to_numpy() for level in (0, 1))
    block_lows, block_highs = lows.to_numpy(), highs.to_numpy()

    limited, worst = [], []
    for window in windows:
        inside = (enters <= window._number) & (window._number < leaves)
        low, high = np.fmin.reduce(block_lows[inside]), np.fmax.reduce(block_highs[inside])
        seen, spread = ~np.isnan(low), high - low
        new = values[store.feature_row[window._predict]]

        fallback = np.zeros(len(low))
        if (gaps := seen & (unfilled[inside].any(axis=0) | np.isnan(new).any(axis=0))).any():
            fallback[gaps] = np.nanmedian(values[np.ix_(store.feature_row[window.train_ids], gaps)], axis=0)
        if dataset.winsorize:
            training = values[np.ix_(store.feature_row[window.train_ids], seen)]
            low[seen], high[seen] = np.nanquantile(training, [dataset.winsorize, 1 - dataset.winsorize], axis=0)
        else:
            low, high = widened(low, high) if dataset.bounds else (low - np.inf, high + np.inf)

        beyond = np.nan_to_num(np.maximum(new - high, low - new), neginf=0)
        tally.bounded[store.horizon] += int((beyond > 0).sum())
        ranges = np.divide(beyond, spread, out=np.zeros_like(beyond), where=spread > 0).ravel()
        for cell in (outside := np.flatnonzero(ranges > 0))[np.argsort(-ranges[outside])[:_WORST]]:
            row, column = divmod(int(cell), len(low))
            worst.append((ranges[cell], window._predict.start + row, column, new[row, column]))
        # A predictor that training never saw is held at a constant.
        limits = Limits(fallback, np.where(seen, low, 0), np.where(seen, high, 0), bool(dataset.winsorize))
        limited.append(replace(window, _limits=limits))

    for distance, row, column, value in sorted(worst, reverse=True)[:_WORST]:
        cell_name = f"{store.features.names[column]} = {number(value)} for {panel.entities[store.entity[row]]}"
        place = f"at {calendar.day(store.origin[row])} ({panel.table.where([table_rows[row]])})"
        tally.worst.setdefault(cell_name, (distance, f"{cell_name} {place}"))
    return limited
