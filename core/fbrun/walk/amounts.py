"""Which predictors are amounts, such as assets, and so are divided by a size. Ratios, ages and dummies are not."""

import numpy as np
import pandas as pd

from fbrun.base.arrays import Floats
from fbrun.base.settings import NO_COLUMN
from fbrun.data.panels.panel import Panel

_FEWEST_ROWS = 10
_GROWS_WITH_SIZE = 0.5  # a rank correlation
_IN_PROPORTION = 0.4  # of the sizes' spread in logs; the log of an amount varies far less than that


def amounts_among(names: tuple[str, ...], panel: Panel, inputs: pd.DataFrame, sizes: Floats) -> tuple[str, ...]:
    """Those that the user named, or else those that rise in proportion to the size.

    That is judged on the first rows alone, which are public before any model is fitted.
    """
    stated = panel.dataset.amounts
    if stated is not None:
        wanted = {panel.table.find(name) for name in stated if name != NO_COLUMN}
        return tuple(name for name in names if name in wanted)
    if not names or inputs.empty:
        return ()
    origins = inputs.origin.to_numpy()
    first = slice(np.searchsorted(origins, origins[: panel.dataset.min_train][-1], side="right"))
    rows = inputs.row.to_numpy()[first]
    return tuple(name for name in names if _is_amount(panel.table.numbers(name, keep=False)[rows], sizes[first]))


def _is_amount(values: Floats, sizes: Floats) -> bool:
    usable = (np.abs(values) > 0) & (sizes > 0)
    logs = pd.DataFrame({"value": np.log(np.abs(values[usable])), "size": np.log(sizes[usable])})
    spreads = logs.std()
    if len(logs) < _FEWEST_ROWS or not spreads["value"] > _IN_PROPORTION * spreads["size"] > 0:
        return False
    ranks = logs.rank()
    return bool(ranks["value"].corr(ranks["size"]) > _GROWS_WITH_SIZE)
