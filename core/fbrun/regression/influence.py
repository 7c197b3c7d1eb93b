"""The influence check: each slope without the 0.1% of rows that move it most."""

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
    rows = _most_influential(fit, columns)
    if len(fit.absorbed) < 2 and method.is_least_squares:
        in_closed_form = without(fit, rows)
        if in_closed_form is not None:
            return in_closed_form
    design.layout.lighten()
    try:
        kept = design.take(_remaining(design, fit, rows))
        return method.coefficients(kept, method.fit(kept))
    except NotApplicable:
        return np.full(len(design.values) - 1, np.nan)


def _most_influential(fit: Fit, columns: Ints) -> Ints:
    """In each group, the rows whose deletion would move that group's coefficient most."""
    deleted_residuals = fit.residuals  # with two sets of effects, leverage has no closed form
    if len(fit.absorbed) < 2:
        divisors = fit.layout.once(_one_less_leverage, fit.absorbed) - np.einsum("ij,ij->j", fit.basis, fit.basis)
        np.maximum(divisors, 1e-12, out=divisors)
        deleted_residuals = np.divide(fit.residuals, divisors, out=divisors)
    chosen = []
    for group, column in enumerate(columns):
        members = fit.layout.members(group)
        rows = slice(None) if len(members) == len(fit.used) else members  # a slice makes no copy
        change = np.abs(combined(fit.to_coefficients[column], fit.basis[:, rows]) * deleted_residuals[rows])
        chosen.append(members[_largest(change, int(np.ceil(_SHARE * len(members))))])
    return np.concatenate(chosen)


def _remaining(design: Design, fit: Fit, rows: Ints) -> Ints:
    """The design's rows other than `rows`. Singletons go too, so that the refit need not copy the rows again."""
    if not fit.absorbed:
        return np.delete(np.arange(len(design.layout)), fit.used[rows])
    return fit.used[not_alone(fit.effects, without=rows)]


def _one_less_leverage(layout: Layout, absorbed: tuple[Effect, ...]) -> Floats:
    """One less the leverage that the effects give each row."""
    return np.ones(len(layout)) - sum(effect.spread(1 / effect.sizes) for effect in map(layout.effect, absorbed))


def _largest(values: Floats, count: int) -> Ints:
    """The positions of the `count` largest values. Ties go to the earlier position."""
    if not count:
        return np.empty(0, np.int64)
    candidates = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return candidates[np.argsort(-values[candidates], kind="stable")[:count]]
