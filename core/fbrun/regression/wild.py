"""The wild cluster bootstrap with the null imposed (Cameron, Gelbach and Miller 2008), without refitting.

A draw multiplies each cluster's restricted residuals by a weight. Its estimate and its cluster scores are linear in
the weights, so one small matrix serves every draw (Roodman, MacKinnon, Nielsen and Webb 2019).
"""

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
_WEBB = np.sqrt([0.5, 1, 1.5])  # with either sign: two values would give few clusters too few distinct draws
_FARTHEST = 2.0**20  # standard errors, beyond which an interval counts as endless


def weights(clusters: int) -> Floats:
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
        return Wild(f"wild bootstrap by {dimension}", plain.matrix, plain.clusters, plain.df, labels=labels)

    @np.errstate(divide="ignore", invalid="ignore")  # with very few clusters, a draw may have no variance
    def retested(self, result: Estimate, fit: Fit, directions: Floats, gap: Floats, joint: bool) -> Estimate:
        # Each row's weight in each restriction, and what imposing the null adds to its residual for a unit gap.
        reach = directions @ fit.basis
        imposed = np.linalg.solve(directions @ directions.T, reach)
        actual = self.labels.sums(reach * fit.residuals)
        if joint:
            totals, scores = self._draws(fit, reach, fit.residuals + gap @ imposed)
            spread = np.einsum("big,bjg->bij", scores, scores)
            wald = np.vecdot(totals, np.matmul(np.linalg.pinv(spread, hermitian=True), totals[..., None])[..., 0])
            return replace(
                result, p_value=_share(wald, float(gap @ np.linalg.solve(actual @ actual.T, gap))), df=np.nan
            )

        (total, scores), (total_shift, shift) = (self._draws(fit, reach, each) for each in (fit.residuals, imposed[0]))
        squares = [np.vecdot(left, right) for left, right in ((scores, scores), (scores, 2 * shift), (shift, shift))]

        def p_value(distance: float) -> float:
            spread = squares[0] + distance * squares[1] + distance**2 * squares[2]
            return _share((total + distance * total_shift) ** 2 / spread, distance**2 / np.sum(actual**2))

        def edge(step: float) -> float:
            """How far from the estimate a null can lie without being rejected."""
            inside, outside = 0.0, 1.0
            while p_value(outside * step) >= LEVEL:
                if (outside := 2 * (inside := outside)) > _FARTHEST:
                    return step * np.inf
            for _ in range(30):
                middle = (inside + outside) / 2
                inside, outside = (middle, outside) if p_value(middle * step) >= LEVEL else (inside, middle)
            return inside * step

        low, high = (result.estimate - edge(side * result.std_error) for side in (1, -1))
        return replace(result, p_value=p_value(gap[0]), conf_low=low, conf_high=high, df=np.nan)

    def _draws(self, fit: Fit, reach: Floats, residuals: Floats) -> tuple[Floats, Floats]:
        """For each draw and restriction: the estimate less the null, and each cluster's score."""
        labels = self.labels
        echoes = np.array(
            [
                labels.sums(reach * fit.unexplained(np.where(labels.codes == cluster, residuals, 0)))
                for cluster in range(len(labels))
            ]
        )
        drawn = weights(len(labels))
        return drawn @ labels.sums(reach * residuals).T, np.tensordot(drawn, echoes, 1)


def _share(drawn: Floats, observed: float) -> float:
    """A draw whose weights are all alike repeats the observed statistic, and counts whatever its rounding."""
    return float((1 + np.count_nonzero(drawn >= observed * (1 - 1e-9))) / (1 + len(drawn)))
