"""Leaving rows out of a fit, exactly and in closed form, with any one set of effects estimated again."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fbrun.base.arrays import Floats, Ints
from fbrun.regression.covariance import Covariance, bartlett
from fbrun.regression.fit import Fit
from fbrun.regression.labels import Labels
from fbrun.regression.structure import Effect, Layout

_SINGULAR = 1e-10


@dataclass(frozen=True, kw_only=True)
class Jackknife(Covariance):
    """Its degrees of freedom depend on what is tested, through the effective number of clusters."""

    dimension: Effect
    leverage: Floats  # each cluster's products of the basis
    df_share: float
    blind: Floats  # directions that cannot be estimated without some one cluster


def jackknives(fit: Fit, overlap: int) -> list[Jackknife]:
    """By entity and by period. `overlap` is how many neighbouring periods' errors share news with a period's own."""
    dimensions: dict[Effect, int] = {"entity": 0, "time": overlap}
    omissions = [fit.layout.once(_Omission.of, name, fit.absorbed) for name in dimensions]
    moments = _moments(fit.basis, fit.residuals, omissions)
    return [_jackknife(fit, *each, *own) for each, own in zip(dimensions.items(), moments, strict=True)]


def _jackknife(fit: Fit, dimension: Effect, overlap: int, leverage: Floats, moments: Floats) -> Jackknife:
    changes, blind = _changes(moments)
    count, periods = len(changes), fit.layout.periods
    inflation, df_share = overlap_correction(periods, overlap) if overlap and count > 1 else (1.0, 1.0)
    matrix = bartlett(changes, periods, overlap) * inflation * (count - 1) / count
    name = f"jackknife by {'entity' if dimension == 'entity' else 'period'}"
    return Jackknife(name, matrix, count, dimension=dimension, leverage=leverage, df_share=df_share, blind=blind)


def without(fit: Fit, rows: Ints) -> Floats | None:
    """The coefficients without these rows, unless some regressor needs them."""
    values = np.vstack([fit.basis[:, rows], fit.residuals[rows]])
    for effect in fit.effects:
        codes, count = effect.codes[rows], len(effect)
        weights = np.sqrt(_mean_shift(effect.sizes - np.bincount(codes, minlength=count)))
        values = np.hstack([values, [np.bincount(codes, variable, count) * weights for variable in values]])
    (change,), blind = _changes((values[:-1] @ values.T)[None])
    return None if len(blind) else np.where(fit.identified, fit.to_coefficients @ (fit.position - change), np.nan)


def _mean_shift(others: Ints) -> Floats:
    """Taking rows out of an effect moves its mean, which acts like taking out their sum too, with this weight."""
    return np.divide(1, others, out=np.zeros(len(others)), where=others > 0)


@dataclass(frozen=True)
class _Omission:
    """How to total what leaves with each cluster."""

    clusters: Labels
    cells: Labels | None  # a cluster's rows within one effect, unless each row is a cell
    shifts: sparse.csc_array | None  # from products of cells' sums, to clusters

    @staticmethod
    def of(layout: Layout, dimension: Effect, absorbed: tuple[Effect, ...]) -> "_Omission":
        clusters = layout.clusters(dimension)
        if not absorbed or absorbed == (dimension,):
            return _Omission(clusters, None, None)
        (effect,) = map(layout.effect, absorbed)
        cells = Labels(clusters.codes * len(effect) + effect.codes)
        if len(cells) == len(layout):
            return _Omission(
                clusters, None, sparse.csc_array(clusters.indicator * effect.spread(_mean_shift(effect.sizes - 1)))
            )
        weights = _mean_shift(effect.sizes[cells.of(effect)] - cells.sizes)
        return _Omission(clusters, cells, sparse.csc_array(Labels(cells.of(clusters)).indicator * weights))


def _moments(basis: Floats, residuals: Floats, omissions: list[_Omission]) -> list[tuple[Floats, Floats]]:
    """For each cluster: the basis's own products; and its products with itself and the residuals, shifts included."""
    rank, variables = len(basis), [*basis, residuals]
    results = [
        (np.empty((len(each.clusters), rank, rank)), np.empty((len(each.clusters), rank, rank + 1)))
        for each in omissions
    ]
    in_cells = [each.cells.sums(np.array(variables)) if each.cells else None for each in omissions]
    for i, j in zip(*np.triu_indices(rank, m=rank + 1), strict=True):
        product = variables[i] * variables[j]
        for each, sums, (leverage, moments) in zip(omissions, in_cells, results, strict=True):
            total = each.clusters.indicator @ product
            if j < rank:
                leverage[:, i, j] = leverage[:, j, i] = total
            if each.shifts is not None:
                total += each.shifts @ (product if sums is None else sums[i] * sums[j])
            moments[:, i, j] = total
            if j < rank:
                moments[:, j, i] = total
    return results


def _changes(moments: Floats) -> tuple[Floats, Floats]:
    """How far the position falls without each cluster, and the directions that some cluster alone reveals."""
    remaining, scores = np.eye(moments.shape[1]) - moments[..., :-1], moments[..., -1]
    safe = np.trace(moments[..., :-1], axis1=1, axis2=2) < 1 - 1e3 * _SINGULAR
    if safe.all():  # solving is many times quicker than decomposing, and dividing quicker still
        solved = (
            scores / remaining[:, 0] if scores.shape[1] == 1 else np.linalg.solve(remaining, scores[..., None])[..., 0]
        )
        return np.asarray(solved, np.float64), np.empty((0, scores.shape[1]))
    changes = np.empty_like(scores)
    changes[safe] = _changes(moments[safe])[0]
    sizes, directions = np.linalg.eigh(remaining[~safe])
    singular, along = sizes < _SINGULAR, np.einsum("gij,gi->gj", directions, scores[~safe])
    changes[~safe] = np.einsum("gij,gj->gi", directions, np.where(singular, 0, along / np.maximum(sizes, _SINGULAR)))
    return changes, directions.transpose(0, 2, 1)[singular]


def overlap_correction(periods: Ints, overlap: int) -> tuple[float, float]:
    """Undo Newey-West's bias in few periods, and give the share of the degrees of freedom that it keeps.

    Both are exact for a mean of errors that each sum `overlap` + 1 equal shocks (as in Bell and McCaffrey 2002).
    The Bartlett weights are then also the errors' correlations.
    """
    count = len(periods)
    weights = np.maximum(1 - np.abs(periods[:, None] - periods) / (overlap + 1), 0)
    centre = np.eye(count) - 1 / count
    form = weights @ centre @ weights @ centre
    expected = np.trace(form)
    return weights.sum() / expected * (count - 1) / count, expected**2 / np.sum(form * form.T) / (count - 1)
