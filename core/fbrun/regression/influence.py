"""The influence check: each slope without the 0.1% of rows that move it most."""

from contextlib import suppress

import numpy as np

from fbrun.base.arrays import Floats, Ints
from fbrun.base.errors import NotApplicable
from fbrun.regression.fit import Design, Fit, combined
from fbrun.regression.jackknife import without
from fbrun.regression.labels import not_alone
from fbrun.regression.specs import Method
from fbrun.regression.structure import Effect, Layout

_SHARE = 0.001


def trimmed(method: Method, design: Design, fit: Fit, columns: Ints) -> Floats:
    """All coefficients, without each group's most influential rows for one term's `columns`."""
    deleted_residuals = fit.residuals
    if len(fit.absorbed) < 2:
        room = fit.layout.once(_room, fit.absorbed) - np.einsum("ij,ij->j", fit.basis, fit.basis)
        deleted_residuals = np.divide(fit.residuals, np.maximum(room, 1e-12, out=room), out=room)
    dropped = []
    for group, column in enumerate(columns):
        members = fit.layout.members(group)
        own = slice(None) if len(members) == len(fit.used) else members
        change = np.abs(combined(fit.to_coefficients[column], fit.basis[:, own]) * deleted_residuals[own])
        dropped.append(members[_largest(change, int(np.ceil(_SHARE * len(members))))])
    rows = np.concatenate(dropped)
    if len(fit.absorbed) < 2 and method.is_least_squares and (quick := without(fit, rows)) is not None:
        return quick
    with suppress(NotApplicable):
        kept = design.take(_remaining(design, fit, rows))
        return method.coefficients(kept, method.fit(kept))
    return np.full(len(design.values) - 1, np.nan)


def _remaining(design: Design, fit: Fit, rows: Ints) -> Ints:
    """With effects, also without the singletons old and new, which spares the refit a second copy of the rows."""
    if not fit.absorbed:
        return np.delete(np.arange(len(design.layout)), fit.used[rows])
    return fit.used[not_alone(fit.effects, without=rows)]


def _room(layout: Layout, absorbed: tuple[Effect, ...]) -> Floats:
    """One less the leverage that the effects give each row."""
    return np.ones(len(layout)) - sum(effect.spread(1 / effect.sizes) for effect in map(layout.effect, absorbed))


def _largest(values: Floats, count: int) -> Ints:
    """Of equals, the first."""
    if not count:
        return np.empty(0, np.int64)
    candidates = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return candidates[np.argsort(-values[candidates], kind="stable")[:count]]
