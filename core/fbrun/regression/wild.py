"""The wild cluster bootstrap with the null imposed (Cameron, Gelbach and Miller 2008), without refitting.

A draw multiplies each cluster's restricted residuals by a weight. Its estimate and its cluster scores are linear in
the weights, so one small matrix serves every draw (Roodman, MacKinnon, Nielsen and Webb 2019).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fbrun.base.arrays import Floats
from fbrun.base.errors import NotApplicable
from fbrun.contracts.estimate import LEVEL, Estimate
from fbrun.regression.covariance import Covariance, clustered
from fbrun.regression.fit import Fit
from fbrun.regression.labels import Labels
from fbrun.regression.structure import Effect

MOST_CLUSTERS = 500
_DRAWS = 9999
_WEBB = np.sqrt([0.5, 1, 1.5])  # with either sign; weights of 1 and -1 alone give few clusters too few distinct draws
_FARTHEST = 2.0**20  # standard errors, beyond which an interval counts as endless


def weights(clusters: int) -> Floats:
    """One of Webb's six weights for each draw and cluster."""
    return np.concatenate([-_WEBB, _WEBB])[np.random.default_rng(0).integers(6, size=(_DRAWS, clusters))]


@dataclass(frozen=True, kw_only=True)
class Wild(Covariance):
    """Its matrix is the ordinary clustered one. Only p-values and intervals come from the draws."""

    labels: Labels

    @staticmethod
    def of(fit: Fit, dimension: Effect) -> "Wild":
        labels = fit.layout.clusters(dimension)
        if len(labels) > MOST_CLUSTERS:
            raise NotApplicable(
                f"No standard error: the wild bootstrap takes up to {MOST_CLUSTERS} clusters, and there are "
                f"{len(labels):,}. With so many, use cluster={dimension}."
            )
        plain = clustered(fit, [dimension], as_reghdfe=True)
        return Wild(f"wild bootstrap by {dimension}", plain.matrix, clusters=plain.clusters, df=plain.df, labels=labels)

    @np.errstate(divide="ignore", invalid="ignore")  # with very few clusters, a draw may have no variance
    def retested(self, result: Estimate, fit: Fit, directions: Floats, gap: Floats, joint: bool) -> Estimate:
        """`result`, with the bootstrap's p-value and interval. `gap` is the estimate less the null."""
        # Each row's weight in each restriction, and what imposing the null adds to its residual for a unit gap.
        row_weights = directions @ fit.basis
        imposed = np.linalg.solve(directions @ directions.T, row_weights)
        observed_scores = self.labels.sums(row_weights * fit.residuals)
        if joint:
            gaps, scores = self._draws(fit, row_weights, fit.residuals + gap @ imposed)
            inverses = np.linalg.pinv(np.einsum("big,bjg->bij", scores, scores), hermitian=True)
            drawn_wald = np.vecdot(gaps, np.matmul(inverses, gaps[..., None])[..., 0])
            observed_wald = float(gap @ np.linalg.solve(observed_scores @ observed_scores.T, gap))
            return replace(result, p_value=_share_as_extreme(drawn_wald, observed_wald), df=np.nan)

        # A draw's gap is linear in the null's distance from the estimate, and its variance is quadratic.
        gaps, scores = self._draws(fit, row_weights, fit.residuals)
        gap_shifts, score_shifts = self._draws(fit, row_weights, imposed[0])
        constant = np.vecdot(scores, scores)
        linear = np.vecdot(scores, 2 * score_shifts)
        quadratic = np.vecdot(score_shifts, score_shifts)

        def p_value(distance: float) -> float:
            variances = constant + distance * linear + distance**2 * quadratic
            drawn_wald = (gaps + distance * gap_shifts) ** 2 / variances
            return _share_as_extreme(drawn_wald, distance**2 / np.sum(observed_scores**2))

        return replace(
            result,
            p_value=p_value(gap[0]),
            conf_low=result.estimate - _farthest_accepted(p_value, step=result.std_error),
            conf_high=result.estimate - _farthest_accepted(p_value, step=-result.std_error),
            df=np.nan,
        )

    def _draws(self, fit: Fit, row_weights: Floats, residuals: Floats) -> tuple[Floats, Floats]:
        """For each draw and restriction: the estimate less the null, and each cluster's score."""
        labels = self.labels
        # What each cluster's residuals alone add to every cluster's score.
        contributions = []
        for cluster in range(len(labels)):
            cluster_residuals = np.where(labels.codes == cluster, residuals, 0)
            contributions.append(labels.sums(row_weights * fit.unexplained(cluster_residuals)))
        drawn = weights(len(labels))
        return drawn @ labels.sums(row_weights * residuals).T, np.tensordot(drawn, np.array(contributions), axes=1)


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
