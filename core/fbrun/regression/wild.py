"""The wild cluster bootstrap with the null imposed (Cameron, Gelbach and Miller 2008), without refitting.

A draw multiplies each cluster's restricted residuals by a weight. Its estimate and its cluster scores are linear in
the weights, so one small matrix serves every draw (Roodman, MacKinnon, Nielsen and Webb 2019).

Clustering by entity misses the shocks that entities share, and a pretest would miss weak ones that still matter. So
a null is rejected by entity only if a second bootstrap, by runs of consecutive periods, rejects it too.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fbrun.base.arrays import Floats
from fbrun.base.errors import NotApplicable
from fbrun.base.messages import count
from fbrun.contracts.estimate import LEVEL, Estimate
from fbrun.regression.covariance import Covariance, clustered
from fbrun.regression.fit import Fit
from fbrun.regression.labels import Labels
from fbrun.regression.structure import Effect

MOST_CLUSTERS = 500
_DRAWS = 9999
_WEBB = np.sqrt([0.5, 1, 1.5])  # with either sign; weights of 1 and -1 alone give few clusters too few distinct draws
_MOST_RUNS = 20  # further periods make the runs longer, which allows for shocks that persist
_FEWEST_RUNS = 4
_FARTHEST = 2.0**20  # standard errors, beyond which an interval counts as endless


def weights(clusters: int) -> Floats:
    """One of Webb's six weights for each draw and cluster."""
    return np.concatenate([-_WEBB, _WEBB])[np.random.default_rng(0).integers(6, size=(_DRAWS, clusters))]


@dataclass(frozen=True, kw_only=True)
class Wild(Covariance):
    """Its matrix is the ordinary clustered one. Only p-values and intervals come from the draws."""

    labels: Labels
    runs: Labels | None  # of periods, if the clusters are entities

    @staticmethod
    def of(fit: Fit, dimension: Effect, overlap: int) -> "Wild":
        labels = fit.layout.clusters(dimension)
        if len(labels) > MOST_CLUSTERS:
            raise NotApplicable(
                f"No standard error: the wild bootstrap takes up to {MOST_CLUSTERS} clusters, and there are "
                f"{len(labels):,}. With so many, use cluster={dimension}."
            )
        plain = clustered(fit, [dimension], as_reghdfe=True)
        runs = _runs(fit.layout.clusters("time"), overlap) if dimension == "entity" else None
        name = f"wild bootstrap by {dimension}"
        return Wild(name, plain.matrix, clusters=plain.clusters, df=plain.df, labels=labels, runs=runs)

    def retested(self, result: Estimate, fit: Fit, directions: Floats, gap: Floats, joint: bool) -> Estimate:
        """`result`, with the bootstrap's p-value and interval. `gap` is the estimate less the null."""
        bootstrap = _Bootstrap(fit, self.labels, directions, gap)
        if self.runs is None:
            return bootstrap.retested(result, joint)
        by_runs = replace(bootstrap, labels=self.runs)
        _refuse_too_few_runs(by_runs)
        alone = bootstrap.retested(result, joint)
        shared = by_runs.retested(_restated_by_runs(result, by_runs, joint), joint)
        cautious = alone
        if shared.p_value > alone.p_value:
            note = f"If entities shared no shocks, the bootstrap by entity alone would do: p = {alone.p_value:.2g}."
            cautious = replace(shared, note=note)
        if joint:
            return cautious
        return replace(
            cautious,
            conf_low=min(alone.conf_low, shared.conf_low),
            conf_high=max(alone.conf_high, shared.conf_high),
            detectable=max(alone.detectable, shared.detectable),
        )


@dataclass(frozen=True)
class _Bootstrap:
    """One hypothesis, with one way of clustering the rows."""

    fit: Fit
    labels: Labels
    directions: Floats
    gap: Floats

    @cached_property
    def row_weights(self) -> Floats:
        """Each row's weight in each restriction."""
        return self.directions @ self.fit.basis

    @cached_property
    def scores(self) -> Floats:
        return self.labels.sums(self.row_weights * self.fit.residuals)

    @cached_property
    def informative_clusters(self) -> int:
        """Those with rows that bear on the hypothesis. It may be about one group's."""
        leverage = self.labels.sums(self.row_weights**2).sum(axis=0)
        return int(np.count_nonzero(leverage > 1e-12 * leverage.sum()))

    @property
    def wald(self) -> float:
        return float(self.gap @ np.linalg.solve(self.scores @ self.scores.T, self.gap))

    @np.errstate(divide="ignore", invalid="ignore")  # with very few clusters, a draw may have no variance
    def retested(self, result: Estimate, joint: bool) -> Estimate:
        # What imposing the null adds to each residual, for a unit gap.
        imposed = np.linalg.solve(self.directions @ self.directions.T, self.row_weights)
        if joint:
            gaps, scores = self._draws(self.fit.residuals + self.gap @ imposed)
            inverses = np.linalg.pinv(np.einsum("big,bjg->bij", scores, scores), hermitian=True)
            drawn_wald = np.vecdot(gaps, np.matmul(inverses, gaps[..., None])[..., 0])
            return replace(result, p_value=_share_as_extreme(drawn_wald, self.wald), df=np.nan)

        # A draw's gap is linear in the null's distance from the estimate, and its variance is quadratic.
        gaps, scores = self._draws(self.fit.residuals)
        gap_shifts, score_shifts = self._draws(imposed[0])
        constant = np.vecdot(scores, scores)
        linear = np.vecdot(scores, 2 * score_shifts)
        quadratic = np.vecdot(score_shifts, score_shifts)

        def p_value(distance: float) -> float:
            variances = constant + distance * linear + distance**2 * quadratic
            drawn_wald = (gaps + distance * gap_shifts) ** 2 / variances
            return _share_as_extreme(drawn_wald, distance**2 / np.sum(self.scores**2))

        return replace(
            result,
            p_value=p_value(self.gap[0]),
            conf_low=result.estimate - _farthest_accepted(p_value, step=result.std_error),
            conf_high=result.estimate - _farthest_accepted(p_value, step=-result.std_error),
            df=np.nan,
        )

    def _draws(self, residuals: Floats) -> tuple[Floats, Floats]:
        """For each draw and restriction: the estimate less the null, and each cluster's score."""
        labels, row_weights = self.labels, self.row_weights
        # What each cluster's residuals alone add to every cluster's score.
        contributions = []
        for cluster in range(len(labels)):
            cluster_residuals = np.where(labels.codes == cluster, residuals, 0)
            contributions.append(labels.sums(row_weights * self.fit.unexplained(cluster_residuals)))
        drawn = weights(len(labels))
        return drawn @ labels.sums(row_weights * residuals).T, np.tensordot(drawn, np.array(contributions), axes=1)


def _runs(periods: Labels, overlap: int) -> Labels:
    """Runs of consecutive periods, long enough that most of a period's overlap lies in its own run."""
    number = np.clip(len(periods) // (2 * overlap + 1), 1, _MOST_RUNS)
    return Labels(periods.codes * number // len(periods))


def _refuse_too_few_runs(bootstrap: _Bootstrap) -> None:
    found, needed = bootstrap.informative_clusters, max(_FEWEST_RUNS, len(bootstrap.gap) + 2)
    if found < needed:
        raise NotApplicable(
            f"No standard error: allowing for shocks that entities share takes {needed} separate runs of periods, and "
            f"the rows make {count(found, 'run')}. If you can assume that entities share no shocks, use cluster=entity."
        )


def _restated_by_runs(result: Estimate, bootstrap: _Bootstrap, joint: bool) -> Estimate:
    """With the standard error and the statistic that clustering by runs gives."""
    runs = bootstrap.informative_clusters
    correction = runs / (runs - 1)
    result = replace(result, inference="wild bootstrap by runs of periods", n_clusters=runs)
    if joint:
        return replace(result, statistic=bootstrap.wald / correction / len(bootstrap.gap))
    std_error = float(np.sqrt(correction * np.sum(bootstrap.scores**2)))
    return replace(
        result,
        std_error=std_error,
        statistic=float(bootstrap.gap[0] / std_error),
        detectable=result.detectable * std_error / result.std_error,
    )


def _farthest_accepted(p_value: Callable[[float], float], step: float) -> float:
    """The largest multiple of `step` by which a null can lie from the estimate without being rejected."""
    inside = 0.0
    outside = 1.0
    while p_value(outside * step) >= LEVEL:
        inside = outside
        outside *= 2
        if outside > _FARTHEST:
            return step * np.inf
    for _ in range(30):
        middle = (inside + outside) / 2
        if p_value(middle * step) >= LEVEL:
            inside = middle
        else:
            outside = middle
    return inside * step


def _share_as_extreme(drawn: Floats, observed: float) -> float:
    # A draw whose weights are all alike repeats the observed statistic, and must count whatever its rounding.
    return float((1 + np.count_nonzero(drawn >= observed * (1 - 1e-9))) / (1 + len(drawn)))
