"""Forward deviations with levels as instruments (Arellano and Bover 1995).

Subtracting the mean of an entity's *later* rows removes its constant bias, and under the null leaves an error
that nothing known at the origin can predict. Subtracting the mean of all its rows does not.
"""

from collections.abc import Callable

import numpy as np

from fbrun.arrays import Floats, Ints
from fbrun.errors import NotApplicable
from fbrun.regression.fit import Design, Fit, codes, indicator, orthonormal, sums, unit_scale

_DUMMIES_AT_ONCE = 16


def forward_iv(design: Design, time_effects: bool) -> Fit:
    used, deviations = _forward_operator(design.effect("entity"), codes(design.origin))
    levels, scales = unit_scale(np.column_stack([design.y, design.X]))
    transformed, instruments = deviations(levels), levels[used, 1:]
    if time_effects:
        # Partial out the transformed time dummies, each instrumented by its own level.
        dummies = indicator(design.effect("time")).T.tocsc()
        dummies = dummies[:, : -len(np.unique(design.layer))]  # the last period is the base
        own = dummies.tocsr()[used]
        blocks = range(0, dummies.shape[1], _DUMMIES_AT_ONCE)
        moved = (deviations(dummies[:, start : start + _DUMMIES_AT_ONCE].toarray()) for start in blocks)
        products = [np.vstack([own.T @ block, instruments.T @ block]) for block in moved]
        if products:
            cross, with_instruments = np.split(np.hstack(products), [dummies.shape[1]])
            inverse = np.linalg.pinv(cross, rcond=1e-10)
            transformed = transformed - deviations(dummies @ (inverse @ (own.T @ transformed)))
            instruments = instruments - own @ (with_instruments @ inverse).T

    y, regressors = transformed[:, 0] * scales[0], transformed[:, 1:]
    varies = orthonormal(regressors)[1].any(axis=1)
    basis, transform = orthonormal(instruments * varies)
    kept = transform.any(axis=1)
    to_coefficients = np.zeros_like(transform)
    to_coefficients[kept] = np.linalg.pinv(basis.T @ regressors[:, kept], rcond=0)
    position = basis.T @ y
    residuals = y - regressors @ (to_coefficients @ position)

    # Each regressor's first stage, given the others (Sanderson and Windmeijer 2016), clustered by entity.
    design = design.take(used)
    fitted = basis @ to_coefficients.T
    unexplained = regressors @ (to_coefficients @ to_coefficients.T) - fitted
    variance = (sums(fitted * unexplained, codes(design.entity)) ** 2).sum(axis=0)
    strength = np.divide((fitted**2).sum(axis=0) ** 2, variance, out=np.zeros_like(variance), where=variance > 0)
    return Fit(design, used, [], basis, to_coefficients / scales[1:, None], position, residuals, first_stage=strength)


def _forward_operator(entity: Ints, origin: Ints) -> tuple[Ints, Callable[[Floats], Floats]]:
    """The rows that have later ones, and the function that subtracts the later rows' mean from them."""
    key = entity * (origin.max() + 1) + origin
    order = np.argsort(key, kind="stable")
    first_later = np.searchsorted(key[order], key, side="right")
    entity_end = np.searchsorted(entity[order], entity, side="right")
    used = np.flatnonzero(first_later < entity_end)
    if not len(used):
        raise NotApplicable("No entity has forecasts from two origins.")
    start, stop = first_later[used], entity_end[used]

    def deviations(columns: Floats) -> Floats:
        running = np.cumsum(columns[order], axis=0)
        later_mean: Floats = (running[stop - 1] - running[start - 1]) / (stop - start)[:, None]
        return columns[used] - later_mean

    return used, deviations
