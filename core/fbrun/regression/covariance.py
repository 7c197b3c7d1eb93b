"""Covariances of a fit's position in its basis."""

from dataclasses import dataclass, replace

import numpy as np

from fbrun.base.arrays import Floats, Ints
from fbrun.base.errors import NotApplicable
from fbrun.regression import fixest
from fbrun.regression.fit import Design, Fit, least_squares
from fbrun.regression.structure import Effect, Layout


@dataclass(frozen=True)
class Covariance:
    name: str
    matrix: Floats
    clusters: int | None
    df: float = np.nan
    note: str = ""


def conventional(fit: Fit) -> Covariance:
    variance = fit.residuals @ fit.residuals / fit.freedom
    return Covariance("conventional", np.eye(len(fit.basis)) * variance, None, fit.freedom)


def clustered(fit: Fit, dimensions: list[Effect], as_reghdfe: bool) -> Covariance:
    """With no dimension, it is robust to heteroskedasticity alone."""
    clusters = [fit.layout.clusters(name) for name in dimensions]
    (rank, n), fewest = fit.basis.shape, min(map(len, clusters), default=None)
    if fewest == 1:
        raise NotApplicable("No standard error: there is only one cluster.")
    if n <= rank + sum(len(effect) - 1 for effect in fit.effects) + bool(fit.effects):
        raise NotApplicable("No standard error: there are no more rows than parameters.")
    name = f"clustered by {' and '.join(dimensions)}" if dimensions else "robust"
    if len(clusters) == 1:
        # Not by pyfixest: with two effects of which one is nested, its count of parameters varies with the hash seed.
        scores, count = clusters[0].sums(fit.basis * fit.residuals), len(clusters[0])
        parameters = rank + fit.layout.once(_unnested_levels, dimensions[0], fit.absorbed)
        return Covariance(name, scores @ scores.T * (n - 1) / (n - parameters) * count / (count - 1), count, count - 1)
    root_n, size = np.sqrt(n), np.linalg.norm(fit.residuals)
    effects, named = (
        [each.codes for each in fit.effects],
        {str(each): fit.layout.clusters(each).codes for each in dimensions},
    )
    # The fitted values have no bearing on the covariance, so the residuals stand in for the outcome.
    matrix, df = fixest.covariance(fit.residuals / size * root_n, fit.basis * root_n, effects, named, as_reghdfe)
    covariance = Covariance(name, matrix * size**2, fewest, df)
    return _repaired(covariance, fit) if dimensions else covariance


def _unnested_levels(layout: Layout, dimension: Effect, absorbed: tuple[Effect, ...]) -> int:
    """As reghdfe counts parameters: effects that lie within clusters cost none."""
    effects, clusters = map(layout.effect, absorbed), layout.clusters(dimension)
    return bool(absorbed) + sum(len(effect) - 1 for effect in effects if not effect.is_within(clusters))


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
    periods, (rank, n) = fit.layout.periods, fit.basis.shape
    count, single = len(periods), len(periods) == n
    if count <= max(lags + 1, rank):
        raise NotApplicable(f"No standard error: {count} periods are too few for {lags} lags. Lower the `lags` option.")
    scores = fit.layout.clusters("time").sums(fit.basis * fit.residuals).T
    matrix = bartlett(scores, periods, lags) * count / (count - 1) * (n - 1) / (n - rank)
    name = f"{'Newey-West' if single else 'Driscoll-Kraay'}, {lags} lags"
    return Covariance(name, matrix, count, n - rank if single else count - 1)


def fama_macbeth(design: Design, lags: int) -> tuple[Floats, Covariance]:
    """The mean of each period's coefficients, NaN if never estimable, and its covariance."""
    periods = design.layout.periods
    by_period = (design.take(np.flatnonzero(design.layout.time == period)) for period in periods)
    each = np.array([least_squares(rows, ()).coefficients for rows in by_period])
    counts = np.sum(~np.isnan(each), axis=0)
    means = np.divide(np.nansum(each, axis=0), counts, out=np.full(len(counts), np.nan), where=counts > 1)
    changes = np.nan_to_num(each - means) / np.sqrt(np.maximum(counts * (counts - 1), 1))
    fewest = int(counts[counts > 1].min(initial=len(periods)))
    name = "Fama-MacBeth" + f", {lags} lags" * bool(lags)
    return means, Covariance(name, bartlett(changes, periods, lags), fewest, fewest - 1)


def bartlett(scores: Floats, periods: Ints, lags: int) -> Floats:
    total = scores.T @ scores
    for lag in range(1, lags + 1):
        # Lags follow the calendar: rows on either side of a gap are not neighbours.
        _, earlier, later = np.intersect1d(periods + lag, periods, return_indices=True)
        cross = scores[earlier].T @ scores[later]
        total += (1 - lag / (lags + 1)) * (cross + cross.T)
    return total
