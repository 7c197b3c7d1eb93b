"""What the simulated sources share."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fbrun import Floats
from fbrun.calendar import MONTHLY

FIRST_YEAR = 1801  # so that the longest panel's dates are ones that every reader takes
MOST_PERIODS = 400
_MOST_ROWS = 30_000_000


def autoregression(shocks: Floats, persistence: float) -> Floats:
    """A stationary AR(1) down the rows, driven by these innovations."""
    path = shocks.copy()
    path[0] /= np.sqrt(1 - persistence**2)
    for period in range(1, len(path)):
        path[period] += persistence * path[period - 1]
    return path


def january_of(years: ArrayLike) -> np.ndarray:
    """The first month of each year, as `fbrun.calendar` numbers months."""
    return 12 * (np.asarray(years, np.int64) - 1970)


def panel_of(**columns: Floats) -> pd.DataFrame:
    """From arrays of periods by firms, a row for each firm and year."""
    shape = next(iter(columns.values())).shape
    period, firm = np.indices(shape).reshape(2, -1)
    year_ends = MONTHLY.last_day(january_of(FIRST_YEAR + np.arange(shape[0])) + 11)
    keys = {"firm": firm + 1, "year": year_ends[period]}
    return pd.DataFrame(keys | {name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()})


def check_size(rows: int) -> None:
    if rows > _MOST_ROWS:
        raise ValueError(f"that would make {rows:,} rows, and the limit is {_MOST_ROWS:,}. Simulate fewer firms.")
