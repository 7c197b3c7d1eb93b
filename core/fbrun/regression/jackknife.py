"""Leaving rows out of a fit, exactly and in closed form, with any one set of effects estimated again."""

from dataclasses import dataclass

import numpy as np

from fbrun.base.arrays import Floats, Ints
from fbrun.regression.covariance import Covariance
from fbrun.regression.fit import Fit
from fbrun.regression.labels import Labels
from fbrun.regression.overlap import bartlett, overlap_correction
from fbrun.regression.structure import Effect, Layout

_SINGULAR = 1e-10


@dataclass(frozen=True, kw_only=True)
class Jackknife(Covariance):
    """A covariance whose degrees of freedom depend on what is tested, through the effective number of clusters."""

    dimension: Effect
    leverage: Floats  # each cluster's products of the basis
    df_share: float  # the share of the degrees of freedom that overlapping errors leave
    blind: Floats  # directions that cannot be estimated without some one cluster


def jackknives(fit: Fit, overlap: int) -> list[Jackknife]:
    """By entity and by period. `overlap` is how many neighbouring periods' errors share news with a period's own."""
    omissions = [fit.layout.once(_Omission.of, dimension, fit.absorbed) for dimension in ("entity", "time")]
    by_entity, by_period = _cluster_moments(fit.basis, fit.residuals, omissions)
    return [_jackknife(fit, "entity", by_entity, overlap=0), _jackknife(fit, "time", by_period, overlap)]


def _jackknife(fit: Fit, dimension: Effect, moments: "_Moments", overlap: int) -> Jackknife:
    changes, blind = _changes(moments.removed)
    count = len(changes)
    periods = fit.layout.periods
    inflation = df_share = 1.0
    if overlap and count > 1:
        inflation, df_share = overlap_correction(periods, overlap)
    return Jackknife(
        name="jackknife by entity" if dimension == "entity" else "jackknife by period",
        matrix=bartlett(changes, periods, overlap) * inflation * (count - 1) / count,
        clusters=count,
        dimension=dimension,
        leverage=moments.leverage,
        df_share=df_share,
        blind=blind,
    )


def without(fit: Fit, rows: Ints) -> Floats | None:
    """The coefficients without these rows, or None if some regressor cannot be estimated without them."""
    values = np.vstack([fit.basis[:, rows], fit.residuals[rows]])
    for effect in fit.effects:
        codes = effect.codes[rows]
        weights = np.sqrt(_mean_shift(effect.sizes - np.bincount(codes, minlength=len(effect))))
        shifts = [np.bincount(codes, weights=variable, minlength=len(effect)) * weights for variable in values]
        values = np.hstack([values, shifts])
    changes, blind = _changes((values[:-1] @ values.T)[None])
    if len(blind):
        return None
    return np.where(fit.identified, fit.to_coefficients @ (fit.position - changes[0]), np.nan)


def _mean_shift(rows_left: Ints) -> Floats:
    """Taking rows out of an effect moves its mean, which acts like taking out their sum too, with this weight."""
    return np.divide(1, rows_left, out=np.zeros(len(rows_left)), where=rows_left > 0)


@dataclass(frozen=True)
class _Omission:
    """How to total what a regression loses with each cluster: its rows, and the shift in the effects' means."""

    clusters: Labels
    cells: Labels | None = None  # a cluster's rows within one effect; None if each row is a cell, or none is needed
    cluster_of_cell: Labels | None = None  # None if the effects do not shift
    weights: Floats | float = 1.0  # of the products of each cell's sums

    @staticmethod
    def of(layout: Layout, dimension: Effect, absorbed: tuple[Effect, ...]) -> "_Omission":
        clusters = layout.clusters(dimension)
        if not absorbed or absorbed == (dimension,):
            return _Omission(clusters)
        (name,) = absorbed
        effect = layout.effect(name)
        cells = Labels(clusters.codes * len(effect) + effect.codes)
        if len(cells) == len(layout):
            weights = effect.spread(_mean_shift(effect.sizes - 1))
            return _Omission(clusters, cluster_of_cell=clusters, weights=weights)
        weights = _mean_shift(effect.sizes[cells.of(effect)] - cells.sizes)
        return _Omission(clusters, cells, cluster_of_cell=Labels(cells.of(clusters)), weights=weights)


@dataclass(frozen=True)
class _Moments:
    """Sums of products, with one matrix for each cluster."""

    leverage: Floats  # of the basis with itself
    removed: Floats  # of the basis with itself and, in a last column, the residuals; shifts in the effects included


def _cluster_moments(basis: Floats, residuals: Floats, omissions: list[_Omission]) -> list[_Moments]:
    """The moments for each way of clustering. They are computed together, so that each product is formed once."""
    rank = len(basis)
    variables = [*basis, residuals]
    results = []
    cell_sums = []
    for omission in omissions:
        count = len(omission.clusters)
        results.append(_Moments(leverage=np.empty((count, rank, rank)), removed=np.empty((count, rank, rank + 1))))
        cell_sums.append(None if omission.cells is None else omission.cells.sums(np.array(variables)))

    for i, j in zip(*np.triu_indices(rank, m=rank + 1), strict=True):
        product = variables[i] * variables[j]
        for omission, sums, moments in zip(omissions, cell_sums, results, strict=True):
            total = omission.clusters.total(product)
            if j < rank:
                moments.leverage[:, i, j] = moments.leverage[:, j, i] = total
            if omission.cluster_of_cell is not None:
                of_cells = product if sums is None else sums[i] * sums[j]
                total += omission.cluster_of_cell.total(of_cells * omission.weights)
            moments.removed[:, i, j] = total
            if j < rank:
                moments.removed[:, j, i] = total
    return results


def _changes(removed: Floats) -> tuple[Floats, Floats]:
    """How far the position falls without each cluster, and the directions that only one cluster can estimate."""
    rank = removed.shape[1]
    remaining = np.eye(rank) - removed[..., :-1]
    scores = removed[..., -1]
    invertible = np.trace(removed[..., :-1], axis1=1, axis2=2) < 1 - 1e3 * _SINGULAR
    if invertible.all():  # solving is many times quicker than decomposing, and dividing quicker still
        no_directions = np.empty((0, rank))
        if rank == 1:
            return scores / remaining[:, 0], no_directions
        return np.asarray(np.linalg.solve(remaining, scores[..., None])[..., 0], np.float64), no_directions

    changes = np.empty_like(scores)
    changes[invertible], _ = _changes(removed[invertible])
    eigenvalues, directions = np.linalg.eigh(remaining[~invertible])
    singular = eigenvalues < _SINGULAR
    coordinates = np.einsum("gij,gi->gj", directions, scores[~invertible])
    solved = np.where(singular, 0, coordinates / np.maximum(eigenvalues, _SINGULAR))
    changes[~invertible] = np.einsum("gij,gj->gi", directions, solved)
    return changes, directions.transpose(0, 2, 1)[singular]
