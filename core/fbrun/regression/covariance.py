"""Covariances of a fit's position in its basis."""

from dataclasses import dataclass, replace

import numpy as np

from fbrun.arrays import Floats, Ints
from fbrun.errors import NotApplicable
from fbrun.regression import fixest
from fbrun.regression.fit import Design, Effect, Fit, codes, least_squares, sums

_SINGULAR = 1e-10


@dataclass(frozen=True)
class Covariance:
    name: str
    matrix: Floats
    clusters: int | None
    df: float = np.nan
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Jackknife(Covariance):
    """Its degrees of freedom depend on what is tested, through the effective number of clusters."""

    dimension: Effect
    labels: Ints
    df_share: float
    blind: Floats  # directions that cannot be estimated without some one cluster


def jackknife(fit: Fit, dimension: Effect, overlap: int = 0) -> Jackknife:
    """Leave out one cluster at a time, exactly and in closed form, re-estimating any one set of effects.

    `overlap` is the number of neighbouring periods whose errors share news with a period's own.
    """
    clusters = getattr(fit.design, dimension)
    labels = codes(clusters)
    columns, members = np.column_stack([fit.basis, fit.residuals]), labels
    if fit.effects:
        # Taking rows out of an effect moves its mean, which acts like taking out one more row.
        (effect,) = fit.effects
        cell = codes(labels * (effect.max() + 1) + effect)
        one_row = np.empty(cell.max() + 1, np.int64)
        one_row[cell] = np.arange(len(cell))
        others = np.bincount(effect)[effect[one_row]] - np.bincount(cell)
        shift = sums(columns, cell)[others > 0] / np.sqrt(others[others > 0])[:, None]
        columns, members = np.vstack([columns, shift]), np.concatenate([labels, labels[one_row][others > 0]])

    rank = fit.basis.shape[1]
    moments = np.stack([sums(columns * columns[:, [j]], members) for j in range(rank)], axis=1)
    remaining, directions = np.linalg.eigh(np.eye(rank) - moments[:, :, :rank])
    singular = remaining < _SINGULAR
    scores = np.einsum("gij,gi->gj", directions, moments[:, :, rank])
    changes = np.einsum("gij,gj->gi", directions, np.where(singular, 0, scores / np.maximum(remaining, _SINGULAR)))
    count = len(changes)
    periods = np.unique(clusters)
    inflation, df_share = _overlap_correction(periods, overlap) if overlap and count > 1 else (1.0, 1.0)
    matrix = _bartlett(changes, periods, overlap) * inflation * (count - 1) / count
    name = f"jackknife by {'entity' if dimension == 'entity' else 'period'}"
    blind = directions.transpose(0, 2, 1)[singular]
    return Jackknife(name, matrix, count, dimension=dimension, labels=labels, df_share=df_share, blind=blind)


def _overlap_correction(periods: Ints, overlap: int) -> tuple[float, float]:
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


def clustered(fit: Fit, dimensions: list[Effect], as_reghdfe: bool) -> Covariance:
    """With no dimension, it is robust to heteroskedasticity alone."""
    clusters = {str(name): codes(getattr(fit.design, name)) for name in dimensions}
    fewest = min((int(labels.max()) + 1 for labels in clusters.values()), default=None)
    if fewest == 1:
        raise NotApplicable("No standard error: there is only one cluster.")
    if len(fit.residuals) <= fit.basis.shape[1] + sum(effect.max() for effect in fit.effects) + bool(fit.effects):
        raise NotApplicable("No standard error: there are no more rows than parameters.")
    root_n, size = np.sqrt(len(fit.residuals)), np.linalg.norm(fit.residuals)
    # The fitted values have no bearing on the covariance, so the residuals stand in for the outcome.
    matrix, df = fixest.covariance(fit.residuals / size * root_n, fit.basis * root_n, fit.effects, clusters, as_reghdfe)
    name = f"clustered by {' and '.join(dimensions)}" if dimensions else "robust"
    covariance = Covariance(name, matrix * size**2, fewest, df)
    return _repaired(covariance, fit) if len(dimensions) > 1 else covariance


def _repaired(covariance: Covariance, fit: Fit) -> Covariance:
    """Set negative eigenvalues to zero (Cameron, Gelbach and Miller 2011), for standardized regressors."""
    if np.linalg.eigvalsh(covariance.matrix)[0] >= 0:
        return covariance
    to_basis = np.linalg.inv(fit.to_coefficients[fit.identified])
    to_basis /= np.linalg.norm(to_basis, axis=0)
    from_basis = np.linalg.inv(to_basis)
    values, vectors = np.linalg.eigh(from_basis @ covariance.matrix @ from_basis.T)
    root = to_basis @ vectors * np.sqrt(np.maximum(values, 0))
    return replace(covariance, matrix=root @ root.T, note="Negative eigenvalues of the covariance were set to 0.")


def driscoll_kraay(fit: Fit, lags: int) -> Covariance:
    """Newey-West on each period's summed scores. On a single series it is Newey-West itself."""
    periods, (n, rank) = np.unique(fit.design.time), fit.basis.shape
    count, single = len(periods), len(periods) == n
    if count <= max(lags + 1, rank):
        raise NotApplicable(f"No standard error: {count} periods are too few for {lags} lags. Lower the `lags` option.")
    scores = sums(fit.basis * fit.residuals[:, None], codes(fit.design.time))
    matrix = _bartlett(scores, periods, lags) * count / (count - 1) * (n - 1) / (n - rank)
    name = f"{'Newey-West' if single else 'Driscoll-Kraay'}, {lags} lags"
    return Covariance(name, matrix, count, n - rank if single else count - 1)


def fama_macbeth(design: Design, lags: int) -> tuple[Floats, Covariance]:
    """The mean of each period's coefficients, NaN if never estimable, and its covariance."""
    periods = np.unique(design.time)
    each = np.array([least_squares(design.take(design.time == period), ()).coefficients for period in periods])
    counts = np.sum(~np.isnan(each), axis=0)
    means = np.divide(np.nansum(each, axis=0), counts, out=np.full(len(counts), np.nan), where=counts > 1)
    changes = np.nan_to_num(each - means) / np.sqrt(np.maximum(counts * (counts - 1), 1))
    fewest = int(counts[counts > 1].min(initial=len(periods)))
    name = "Fama-MacBeth" + f", {lags} lags" * bool(lags)
    return means, Covariance(name, _bartlett(changes, periods, lags), fewest, fewest - 1)


def _bartlett(scores: Floats, periods: Ints, lags: int) -> Floats:
    total = scores.T @ scores
    for lag in range(1, lags + 1):
        # Lags follow the calendar: rows on either side of a gap are not neighbours.
        _, earlier, later = np.intersect1d(periods + lag, periods, return_indices=True)
        cross = scores[earlier].T @ scores[later]
        total += (1 - lag / (lags + 1)) * (cross + cross.T)
    return total
