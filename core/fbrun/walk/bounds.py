"""Limits on predictors, so that one filing error cannot wreck a run."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fbrun.arrays import Ints
from fbrun.data import calendar
from fbrun.data.panel import Panel
from fbrun.errors import count
from fbrun.walk.window import Limits, Window
from fbrun.wording import number

_WORST = 3


def bounded(windows: list[Window], panel: Panel, table_rows: Ints) -> list[Window]:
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

    limited, cells, worst = [], 0, []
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
            margin = spread if dataset.bounds else np.inf
            low, high = low - margin, high + margin

        beyond = np.nan_to_num(np.maximum(new - high, low - new), neginf=0)
        cells += int((beyond > 0).sum())
        ranges = np.divide(beyond, spread, out=np.zeros_like(beyond), where=spread > 0).ravel()
        for cell in (outside := np.flatnonzero(ranges > 0))[np.argsort(-ranges[outside])[:_WORST]]:
            row, column = divmod(int(cell), len(low))
            worst.append((ranges[cell], window._predict.start + row, column, new[row, column]))
        # A predictor that training never saw is held at a constant.
        limits = Limits(fallback, np.where(seen, low, 0), np.where(seen, high, 0), bool(dataset.winsorize))
        limited.append(replace(window, _limits=limits))

    if cells:
        named = "; ".join(
            f"{store.features.names[column]} = {number(value)} for {panel.entities[store.entity[row]]} at "
            f"{calendar.day(store.origin[row])} ({panel.table.where([table_rows[row]])})"
            for _, row, column, value in sorted(worst, reverse=True)[:_WORST]
        )
        how = "winsorized" if dataset.winsorize else "far outside the training range, and bounded"
        panel.ledger.note(
            f"Predictor values {how} at horizon {store.horizon}: {count(cells, 'cell')}."
            + f" The worst: {named}." * bool(named)
        )
    return limited
