"""The one root of each of many polynomials within an interval."""

import numpy as np

from fbrun import Floats

_STEPS = 48  # of the scan for roots, each 12% above the last
_FIRST_STEP = 0.005  # of the highest rate
_NEWTON_STEPS = 4
_TOLERANCE = 1e-12


def sole_roots(coefficients: Floats, lowest: Floats, highest: float) -> tuple[Floats, np.ndarray]:
    """Each polynomial's root between its `lowest` and `highest`, if it has just one; and how many it has.

    `coefficients` has a column for each polynomial in the discount factor 1 / (1 + rate), from its constant up.
    """
    rates = np.append(0, highest * np.geomspace(_FIRST_STEP, 1, _STEPS))
    at_lowest = _value(1 / (1 + lowest), *coefficients) > 0
    # A scan over a grid of rates. Each change of sign above `lowest` is a root.
    positive = (1 + rates[:, None]) ** -np.arange(len(coefficients), dtype=float) @ coefficients > 0
    crossed = (positive ^ at_lowest) & (rates[:, None] > lowest)
    counts = (crossed[1:] ^ crossed[:-1]).sum(axis=0, dtype=np.int8)
    above = np.clip(len(rates) - crossed.sum(axis=0, dtype=np.int8), 1, _STEPS)
    # A little wider than the step, since the scan rounds differently and a root may lie right on its edge.
    low = np.maximum(rates[above - 1] - 1e-9, lowest)
    high = rates[above] + 1e-9
    factors = _refined(coefficients, 1 / (1 + high), 1 / (1 + low), counts == 1)
    return 1 / factors - 1, counts


def _refined(coefficients: Floats, low: Floats, high: Floats, wanted: np.ndarray) -> Floats:
    """The wanted roots. Newton's method settles almost all, in a fifth of the time that bracketing takes."""
    factors = (low + high) / 2
    slopes = coefficients[1:] * np.arange(1, len(coefficients))[:, None]
    for _ in range(_NEWTON_STEPS):
        step = _value(factors, *coefficients) / _value(factors, *slopes)
        factors -= step
    unsettled = wanted & ~((np.abs(step) < _TOLERANCE) & (low <= factors) & (factors <= high))
    if unsettled.any():
        from scipy.optimize.elementwise import find_root

        result = find_root(_value, (low[unsettled], high[unsettled]), args=tuple(coefficients[:, unsettled]))
        factors[unsettled] = np.where(result.success, result.x, np.nan)
    return np.where(wanted, factors, np.nan)


def _value(factor: Floats, *terms: Floats) -> Floats:
    """The polynomial with these terms, from the constant up, by Horner's rule."""
    total = terms[-1].copy()
    for term in terms[-2::-1]:
        total *= factor
        total += term
    return total
