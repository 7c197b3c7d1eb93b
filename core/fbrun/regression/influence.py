"""The influence check: each slope without the 0.1% of rows that move it most."""

from contextlib import suppress

import numpy as np

from fbrun.arrays import Floats, Ints
from fbrun.errors import NotApplicable
from fbrun.regression.fit import Design, Fit
from fbrun.regression.specs import Method

_SHARE = 0.001


def trimmed(method: Method, design: Design, fit: Fit, columns: Ints) -> Floats:
    """All coefficients, refitted without each group's most influential rows for one term's `columns`."""
    leverage = np.sum(fit.basis**2, axis=1)
    for effect in fit.effects:
        leverage += 1 / np.bincount(effect)[effect]
    deleted_residuals = fit.residuals / np.maximum(1 - leverage, 1e-12) if len(fit.effects) < 2 else fit.residuals
    kept = np.ones(len(design.y), bool)
    for group, column in enumerate(columns):
        members = np.flatnonzero(fit.design.group == group)
        change = np.abs(fit.basis @ fit.to_coefficients[column] * deleted_residuals)[members]
        most = int(np.ceil(_SHARE * len(members)))
        kept[fit.used[members[np.argsort(-change, kind="stable")[:most]]]] = False
    with suppress(NotApplicable):
        return method.coefficients(method.fit(design.take(kept)))
    return np.full(design.X.shape[1], np.nan)
