"""The one root of each of many polynomials within an interval."""

import numpy as np

from fbrun import Floats

_STEPS = 48  # of the scan for roots, each 12% above the last
_FIRST_STEP = 0.005  # of the highest rate


def sole_roots(coefficients: Floats, lowest: Floats, highest: float) -> tuple[Floats, np.ndarray]:
    """Each polynomial's root between its `lowest` and `highest`, if it has just one; and how many it has.

    `coefficients` has a column for each polynomial in the discount factor 1 / (1 + rate), from its constant up.
    """
    from scipy.optimize.elementwise import find_root

    def value(rate: Floats, *terms: Floats) -> Floats:
        factor, total = 1 / (1 + rate), terms[-1].copy()
        for term in terms[-2::-1]:
            total *= factor
            total += term
        return total

    rates = np.append(lowest.min(initial=0), highest * np.geomspace(_FIRST_STEP, 1, _STEPS))
    scan = (1 + rates[:, None]) ** -np.arange(len(coefficients), dtype=float) @ coefficients
    positive = np.where(rates[:, None] > lowest, scan > 0, value(lowest, *coefficients) > 0)
    crossings = positive[1:] != positive[:-1]
    counts = crossings.sum(axis=0)
    roots, solvable = np.full(len(lowest), np.nan), np.flatnonzero(counts == 1)
    step = crossings.argmax(axis=0)[solvable]
    # A little wider than the step, since the scan rounds differently and a root may lie right on its edge.
    low = np.maximum(rates[step] - 1e-9, lowest[solvable])
    found = find_root(
        value, (low, rates[step + 1] + 1e-9), args=tuple(coefficients[:, solvable]), tolerances={"xatol": 1e-12}
    )
    roots[solvable] = np.where(found.success, found.x, np.nan)
    return roots, counts
