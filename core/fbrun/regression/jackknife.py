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
_MANY_REGRESSORS = 6  # from here on, matrix products are quicker than a sum for each pair
_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True, kw_only=True)
class Jackknife(Covariance):
    """A covariance whose degrees of freedom depend on what is tested, through the effective number of clusters."""

    dimension: Effect
    labels: Labels  # each row's cluster
    df_share: float  # the share of the degrees of freedom that overlapping errors leave
    blind: Floats  # directions that cannot be estimated without some one cluster


def jackknives(fit: Fit, overlap: int) -> list[Jackknife]:
    """By entity and by period. `overlap` is how many neighbouring periods' errors share news with a period's own."""
    omissions = [fit.layout.once(_Omission.of, dimension, fit.absorbed) for dimension in ("entity", "time")]
    if len(fit.basis) < _MANY_REGRESSORS:
        by_entity, by_period = map(_changes, _removed_moments(fit.basis, fit.residuals, omissions))
    else:
        by_entity, by_period = (_changes_from_rows(fit.basis, fit.residuals, omission) for omission in omissions)
    return [_jackknife(fit, "entity", *by_entity, overlap=0), _jackknife(fit, "time", *by_period, overlap)]


def _jackknife(fit: Fit, dimension: Effect, changes: Floats, blind: Floats, overlap: int) -> Jackknife:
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
        labels=fit.layout.clusters(dimension),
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


def _removed_moments(basis: Floats, residuals: Floats, omissions: list[_Omission]) -> list[Floats]:
    """For each way of clustering, each cluster's products of the basis with itself and, last, with the residuals.

    Shifts in the effects are included. The ways are done together, so that each product is formed once.
    """
    rank = len(basis)
    variables = [*basis, residuals]
    results = [np.empty((len(omission.clusters), rank, rank + 1)) for omission in omissions]
    cell_sums = [None if each.cells is None else each.cells.sums(np.array(variables)) for each in omissions]
    for i, j in zip(*np.triu_indices(rank, m=rank + 1), strict=True):
        product = variables[i] * variables[j]
        for omission, sums, removed in zip(omissions, cell_sums, results, strict=True):
            total = omission.clusters.total(product)
            if omission.cluster_of_cell is not None:
                of_cells = product if sums is None else sums[i] * sums[j]
                total += omission.cluster_of_cell.total(of_cells * omission.weights)
            removed[:, i, j] = total
            if j < rank:
                removed[:, j, i] = total
    return results


def _changes_from_rows(basis: Floats, residuals: Floats, omission: _Omission) -> tuple[Floats, Floats]:
    """As `_changes`, for many regressors. Clusters with equally many rows are solved together."""
    rank, values, owners = len(basis), np.vstack([basis, residuals]), omission.clusters.codes
    if omission.cells is None and omission.cluster_of_cell is not None:
        values *= np.sqrt(1 + omission.weights)
    elif omission.cells is not None and omission.cluster_of_cell is not None:  # each shift counts as one more row
        values = np.hstack([values, omission.cells.sums(values) * np.sqrt(omission.weights)])
        owners = np.append(owners, omission.cluster_of_cell.codes)
    order, sizes = np.argsort(owners, kind="stable"), np.bincount(owners)
    starts = np.cumsum(sizes) - sizes
    changes, blind = np.empty((len(sizes), rank)), [np.empty((0, rank))]
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        for clusters in np.array_split(alike, min(len(alike), len(alike) * size * rank // _VALUES_AT_ONCE + 1)):
            rows = values.T[order[starts[clusters, None] + np.arange(size)]]
            # With fewer rows than regressors, Woodbury's identity gives a smaller system.
            is_small = (np.einsum("gri,gri->g", rows[..., :-1], rows[..., :-1]) < 1 - 1e3 * _SINGULAR) & (size < rank)
            if is_small.any():
                own, errors = rows[is_small, :, :-1], rows[is_small, :, -1:]
                deleted = np.linalg.solve(np.eye(size) - own @ own.mT, errors)
                changes[clusters[is_small]] = (deleted.mT @ own)[:, 0]
            if not is_small.all():
                rows = rows[~is_small]
                changes[clusters[~is_small]], directions = _changes(rows[..., :-1].mT @ rows)
                blind.append(directions)
    return changes, np.vstack(blind)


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
