"""Bartlett's weights between periods, which allow for errors that overlap.

Lags follow the calendar: rows on either side of a gap are not neighbours. `periods` are in increasing order. The
matrix of weights is banded, so only a strip of it is formed at a time.
"""

from collections.abc import Iterator

import numpy as np

from fbrun.base.arrays import Floats, Ints

_STRIP = 128  # periods


def bartlett(scores: Floats, periods: Ints, lags: float) -> Floats:
    """Newey and West's weighted sum of the autocovariances of `scores`, which has one row for each period."""
    if not lags:
        return scores.T @ scores
    total = scores.T @ _smoothed(scores, periods, lags + 1)
    return (total + total.T) / 2


def overlap_correction(periods: Ints, overlap: float) -> tuple[float, float]:
    """The factor that undoes Newey-West's bias in few periods, and the share of the degrees of freedom that it keeps.

    Both are exact for a mean of errors that each sum `overlap` + 1 equal shocks (as in Bell and McCaffrey 2002).
    The Bartlett weights W are then also the errors' correlations. With C the matrix that subtracts the mean, the
    estimated variance has the mean tr (WC)^2 and the variance 2 tr (WC)^4.
    """
    count = len(periods)
    # Weights that reach past the sample are a constant, which C removes, plus a share of those that just span it.
    # Left in, the constant would swamp the traces.
    width = min(overlap + 1, float(periods[-1] - periods[0]))
    share = width / (overlap + 1)

    # The traces expand into those of W's powers, and the means m_k of the row sums of W^k.
    once = _smoothed(np.ones(count), periods, width)
    twice = _smoothed(once, periods, width)
    m1, m2, m3, m4 = once.mean(), twice.mean(), once @ twice / count, twice @ twice / count
    second, fourth = _traces(periods, width)
    second += m1**2 - 2 * m2
    fourth += m1**4 - 4 * m1**2 * m2 + 4 * m1 * m3 + 2 * m2**2 - 4 * m4

    mean_row_sum = share * m1 + (1 - share) * count
    inflation = mean_row_sum * (count - 1) / (share**2 * second)
    df_share = second**2 / fourth / (count - 1)
    return float(inflation), float(df_share)


def _traces(periods: Ints, width: float) -> tuple[float, float]:
    """Those of W^2 and W^4, which are the sums of the squares in W and in W^2."""
    second = fourth = 0.0
    for strip, near in _strips(periods, reach=2 * width):
        columns = _weights(periods[near], periods[strip], width)
        second += np.sum(columns**2)
        fourth += np.sum(_smoothed(columns, periods[near], width) ** 2)
    return second, fourth


def _smoothed(values: Floats, periods: Ints, width: float) -> Floats:
    """W @ values."""
    strips = _strips(periods, reach=width)
    return np.concatenate([_weights(periods[strip], periods[near], width) @ values[near] for strip, near in strips])


def _weights(down: Ints, across: Ints, width: float) -> Floats:
    return np.asarray(np.maximum(1 - np.abs(down[:, None] - across) / width, 0))


def _strips(periods: Ints, reach: float) -> Iterator[tuple[slice, slice]]:
    """Runs of periods, each with the run of those within `reach` of it."""
    margin = int(np.ceil(reach))
    for start in range(0, len(periods), _STRIP):
        strip = slice(start, start + _STRIP)
        first, last = periods[strip][[0, -1]]
        yield strip, slice(*np.searchsorted(periods, [first - margin, last + margin]))
