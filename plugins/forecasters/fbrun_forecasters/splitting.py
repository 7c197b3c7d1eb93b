"""What forests and boosting share: finding a node's best cut, and dividing its rows.

A *cell* is one integer. Its high bits hold a sum of residuals, in whole multiples of a small unit, and its low `bits`
hold the count or weight of their rows. So one addition updates both, and sums are exact in any order.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fbrun_forecasters.compiling import kernel

Cells: TypeAlias = NDArray[np.int64]
ROOM = 62  # bits, for the sum of the absolute residuals and the count together
CUTS_AT_ONCE = 2048
_PLACE = CUTS_AT_ONCE - 1


@kernel
def best_cut(lefts: Cells, total: int, bits: int, fewest: int) -> tuple[int, int]:
    """The greatest fall in squared error among some cuts, and that cut's place.

    `lefts` has the cell to the left of each cut, at most CUTS_AT_ONCE of them, and `total` is the node's. Each side
    must count at least `fewest`. The fall is only for comparing with others of the node's: it is 0 if there is none.
    """
    mask = (1 << bits) - 1
    count = np.float64(total & mask)
    mean = (total >> bits) / count
    best = 0
    for place in range(len(lefts)):
        left = np.float64(lefts[place] & mask)
        excess = np.float64(lefts[place] >> bits) - mean * left
        gain: float = excess * excess / (left * (count - left))
        gain = gain if (left >= fewest) & (count - left >= fewest) else 0.0
        # The place takes the gain's last bits, so that one maximum finds both. The first wins a tie.
        gain_bits: int = np.float64(gain).view(np.int64)  # type: ignore[assignment]
        best = max(best, (gain_bits | _PLACE) - place)
    return best & ~_PLACE, _PLACE - (best & _PLACE)


@kernel
def divide(rows: np.ndarray, values: np.ndarray, cut: float, divided: np.ndarray) -> int:
    """Put the rows whose value is at most `cut` at the front of `divided`, and count them. The rest go behind."""
    left = np.uint64(0)
    right = np.uint64(len(rows) - 1)
    for row in rows:
        # Both places are written, since a branch would be mispredicted half of the time.
        divided[left] = row
        divided[right] = row
        goes_left = np.uint64(values[row] <= cut)
        left += goes_left
        right += goes_left - np.uint64(1)
    return np.int64(left)  # type: ignore[return-value]


@kernel
def add_to(values: np.ndarray, rows: np.ndarray, amount: float) -> None:
    for row in rows:
        values[row] += amount


def row_lists(rows: int, depth: int) -> np.ndarray:
    """For each depth, room for the row numbers in order of their nodes. The root's are filled in."""
    lists = np.empty((depth + 1, rows), np.uint32)
    lists[0] = np.arange(rows)
    return lists
