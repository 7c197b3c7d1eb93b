"""Covariance estimators. Each gives the covariance of a fit's `position`, its coefficients on the orthonormal basis."""

from dataclasses import dataclass, replace

import numpy as np

from fbrun.base.arrays import Floats
from fbrun.base.errors import NotApplicable
from fbrun.regression import fixest
from fbrun.regression.fit import Design, Fit, least_squares
from fbrun.regression.labels import Labels
from fbrun.regression.overlap import bartlett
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
    return Covariance("conventional", np.eye(len(fit.basis)) * variance, clusters=None, df=fit.freedom)


def clustered(fit: Fit, dimensions: list[Effect], as_reghdfe: bool) -> Covariance:
    """Clustered in one or two dimensions. With none, it is robust to heteroskedasticity alone."""
    rank, n = fit.basis.shape
    fewest = min((len(fit.layout.clusters(dimension)) for dimension in dimensions), default=None)
    if fewest == 1:
        raise NotApplicable("No standard error: there is only one cluster.")
    parameters = rank + _effect_parameters(fit.effects)
    if n <= parameters:
        raise NotApplicable("No standard error: there are no more rows than parameters.")
    if len(dimensions) == 1:
        return _one_way(fit, dimensions[0])

    # The fitted values have no bearing on the covariance, so the residuals stand in for the outcome.
    root_n = np.sqrt(n)
    size = np.linalg.norm(fit.residuals)
    matrix = size**2 * fixest.covariance(
        y=fit.residuals / size * root_n,
        X=fit.basis * root_n,
        effects=[effect.codes for effect in fit.effects],
        clusters={dimension: fit.layout.clusters(dimension).codes for dimension in dimensions},
        as_reghdfe=as_reghdfe,
    )
    if fewest is None:
        return Covariance("robust", matrix, clusters=None, df=float(n - parameters))
    two_way = Covariance(f"clustered by {' and '.join(dimensions)}", matrix, clusters=fewest, df=float(fewest - 1))
    return _repaired(two_way, fit)


def _one_way(fit: Fit, dimension: Effect) -> Covariance:
    # Not by pyfixest: with two effects of which one is nested, its count of parameters varies with the hash seed.
    rank, n = fit.basis.shape
    clusters = fit.layout.clusters(dimension)
    count = len(clusters)
    scores = clusters.sums(fit.basis * fit.residuals)
    parameters = rank + fit.layout.once(_unnested_parameters, dimension, fit.absorbed)
    matrix = scores @ scores.T * (n - 1) / (n - parameters) * count / (count - 1)
    return Covariance(f"clustered by {dimension}", matrix, clusters=count, df=count - 1)


def _effect_parameters(effects: list[Labels]) -> int:
    """One for the intercept that the effects hold, and one for each further level."""
    if not effects:
        return 0
    return 1 + sum(len(effect) - 1 for effect in effects)


def _unnested_parameters(layout: Layout, dimension: Effect, absorbed: tuple[Effect, ...]) -> int:
    """As `_effect_parameters`, but counted as reghdfe does: effects that lie within clusters cost nothing."""
    if not absorbed:
        return 0
    clusters = layout.clusters(dimension)
    effects = [layout.effect(name) for name in absorbed]
    return 1 + sum(len(effect) - 1 for effect in effects if not effect.is_within(clusters))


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
    rank, n = fit.basis.shape
    periods = fit.layout.periods
    count = len(periods)
    if count <= max(lags + 1, rank):
        raise NotApplicable(f"No standard error: {count} periods are too few for {lags} lags. Lower the `lags` option.")
    scores = fit.layout.clusters("time").sums(fit.basis * fit.residuals).T
    matrix = bartlett(scores, periods, lags) * count / (count - 1) * (n - 1) / (n - rank)
    if count == n:
        return Covariance(f"Newey-West, {lags} lags", matrix, clusters=count, df=n - rank)
    return Covariance(f"Driscoll-Kraay, {lags} lags", matrix, clusters=count, df=count - 1)


def fama_macbeth(design: Design, lags: int) -> tuple[Floats, Covariance]:
    """The mean of each period's coefficients, and its covariance. A mean is NaN unless two periods can estimate it."""
    periods = design.layout.periods
    cross_sections = map(design.take, design.layout.clusters("time").members())
    coefficients = np.array([least_squares(rows, absorb=()).coefficients for rows in cross_sections])
    counts = np.sum(~np.isnan(coefficients), axis=0)
    means = np.divide(np.nansum(coefficients, axis=0), counts, out=np.full(len(counts), np.nan), where=counts > 1)
    scores = np.nan_to_num(coefficients - means) / np.sqrt(np.maximum(counts * (counts - 1), 1))
    fewest = int(counts[counts > 1].min(initial=len(periods)))
    name = f"Fama-MacBeth, {lags} lags" if lags else "Fama-MacBeth"
    return means, Covariance(name, bartlett(scores, periods, lags), clusters=fewest, df=fewest - 1)
