"""Selecting rows without copying them, where they lie together."""

import numpy as np
import pandas as pd

from fbrun.base.arrays import Ints


def rows_at(rows: pd.DataFrame, positions: Ints) -> pd.DataFrame:
    """Rows are in order of date, so those that are lost are often the first or the last, and the rest are a slice."""
    is_unbroken = len(positions) and (np.diff(positions) == 1).all()
    return rows.iloc[positions[0] : positions[-1] + 1] if is_unbroken else rows.take(positions)
