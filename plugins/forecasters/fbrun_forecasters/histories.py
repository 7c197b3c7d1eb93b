"""What the forecasters of each row's own past share."""

from collections.abc import Iterator

import numpy as np

from fbrun import Floats, Window

_CELLS_AT_ONCE = 250_000


def histories(window: Window, periods: int, copies: int = 1) -> Iterator[Floats]:
    """The rows to predict's histories, a few rows at a time, so that so many `copies` of each take little memory."""
    size = max(1, _CELLS_AT_ONCE // (periods * copies))
    for start in range(0, window.n_predict, size):
        yield window.predict_history(periods, slice(start, start + size))


def periods_ahead(window: Window) -> int:
    """How far the target lies beyond a history's last column."""
    return max(window.horizon, 1)


def since_latest(history: Floats) -> np.ndarray:
    """How many columns follow each row's last known value. It is 0 for a row with none."""
    return np.asarray(np.argmax(~np.isnan(history[:, ::-1]), axis=1))


def known_mean(values: Floats) -> Floats:
    """Each row's mean over its known values, or NaN if it has none."""
    known = np.count_nonzero(~np.isnan(values), axis=1)
    return np.asarray(np.nansum(values, axis=1) / np.where(known, known, np.nan))
