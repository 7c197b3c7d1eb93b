"""Tests of linear hypotheses, under the most cautious of the covariances offered."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from fbrun.base.arrays import Floats
from fbrun.base.errors import NotApplicable
from fbrun.contracts.estimate import LEVEL, Estimate
from fbrun.regression.covariance import Covariance
from fbrun.regression.fit import Fit, combined, lengths
from fbrun.regression.jackknife import Jackknife
from fbrun.regression.wild import Wild

_POWER = 0.8
_FEW_ENTITIES = 20
_ONE_ENTITY = 1.5
_ROUNDING = 1e-7  # as a share of the conventional standard error
_LEAST_DF = 0.01  # below it the critical value passes 1e128, and soon overflows


def t_test(estimate: float, std_error: float, df: float) -> Estimate:
    """A two-sided t test of the null that a quantity is 0.

    Parameters
    ----------
    estimate : float
    std_error : float
        It must be positive.
    df : float
        The degrees of freedom, which need not be whole.

    Returns
    -------
    Estimate
        With the t statistic, the p-value and the 95% confidence interval.
    """
    t = estimate / std_error
    margin = std_error * _critical_value(df)
    return Estimate(
        estimate=estimate,
        std_error=std_error,
        statistic=t,
        p_value=float(2 * special.stdtr(df, -abs(t))),
        conf_low=estimate - margin,
        conf_high=estimate + margin,
        df=df,
        detectable=detectable(std_error, df),
    )


def detectable(std_error: float, df: float) -> float:
    """The distance from the null that a t test rejects 80% of the time."""
    if df < _LEAST_DF:
        return np.inf
    return std_error * (_critical_value(df) + float(special.stdtrit(df, _POWER)))


def most_cautious(tests: Iterable[Estimate]) -> Estimate:
    """Of several tests of one null, the one with the largest p-value. It rejects only if they all do.

    Parameters
    ----------
    tests : iterable of Estimate
        Such as one clustered by entity and one by period. If p-values tie, the larger standard error is chosen.

    Returns
    -------
    Estimate
        One of `tests`, unchanged.
    """
    return max(tests, key=lambda test: (test.p_value, test.std_error))


def effective_clusters(shares: Floats) -> float:
    """How many equal clusters would be as informative as these: 1 / the sum of their squared shares.

    Parameters
    ----------
    shares : array of shape (clusters,) or (regressors, clusters)
        Each cluster's share of a regressor's variance. They sum to 1.

    Returns
    -------
    float
        Between 1 and the number of clusters. With several regressors, it is the smallest of their numbers.
    """
    return float(1 / np.vecdot(shares, shares).max())


@dataclass(frozen=True)
class Inference:
    fit: Fit
    covariances: Sequence[Covariance]  # one, or the jackknives by entity and by period

    def test(self, contrasts: Floats, null: Floats, joint: bool) -> Estimate:
        """Test contrasts @ coefficients = null. It is rejected only if every covariance rejects it."""
        directions = contrasts @ self.fit.to_coefficients
        gap = directions @ self.fit.position - null
        tests = [self._test_under(covariance, directions, gap, joint) for covariance in self.covariances]
        result = most_cautious(tests)
        if not joint:
            # The values that are not rejected: the widest of the intervals.
            margin = max(test.std_error * _critical_value(test.df) for test in tests)
            estimate = float(directions[0] @ self.fit.position)
            result = replace(
                result,
                estimate=estimate,
                conf_low=estimate - margin,
                conf_high=estimate + margin,
                detectable=max(detectable(test.std_error, test.df) for test in tests),
            )

        first = self.covariances[0]
        if isinstance(first, Wild):
            return first.retested(result, self.fit, directions, gap, joint)
        if len(tests) == 1:
            return result
        by_entity, by_period = tests
        return replace(
            result,
            effective_entities=by_entity.effective_entities,
            effective_periods=by_period.effective_periods,
            note=_dominance_note(by_entity.effective_entities, first.clusters or 0),
        )

    def _test_under(self, covariance: Covariance, directions: Floats, gap: Floats, joint: bool) -> Estimate:
        result = Estimate(inference=covariance.name, n_clusters=covariance.clusters, note=covariance.note)
        df = covariance.df
        if isinstance(covariance, Jackknife):
            effective = _effective_clusters_of(covariance, self.fit.basis, directions)
            df = (effective - 1) * covariance.df_share
            result = replace(result, effective_entities=effective, effective_periods=effective)

        restrictions = len(gap)
        variance = directions @ covariance.matrix @ directions.T
        std_errors = np.sqrt(np.maximum(np.diag(variance), 0))
        # If two forecasters agree, say, then their difference and its standard error are both mere rounding.
        rounding = _ROUNDING * lengths(directions) * lengths(self.fit.residuals) / np.sqrt(len(self.fit.used))
        if not (std_errors > rounding).all() or (covariance.clusters and covariance.clusters <= restrictions):
            raise NotApplicable(f"No standard error: too few clusters vary ({covariance.name}).")
        if not joint:
            test = t_test(float(gap[0]), float(std_errors[0]), df)
            return replace(result, std_error=test.std_error, statistic=test.statistic, p_value=test.p_value, df=df)

        correlation = variance / np.outer(std_errors, std_errors)
        if np.linalg.eigvalsh(correlation)[0] < 1e-14:
            raise NotApplicable(f"No joint test: too few clusters vary ({covariance.name}).")
        t = gap / std_errors
        f = float(t @ np.linalg.solve(correlation, t)) / restrictions
        if isinstance(covariance, Jackknife):
            # Hotelling's correction, since all these variances and covariances come from few clusters.
            df = max(df - restrictions + 1, min(df, 1))
            f *= df / (df + restrictions - 1)
        return replace(result, statistic=f, p_value=float(special.fdtrc(restrictions, df, f)), df=df)


def _critical_value(df: float) -> float:
    return float(special.stdtrit(df, 1 - LEVEL / 2)) if df >= _LEAST_DF else np.inf


def _effective_clusters_of(jackknife: Jackknife, basis: Floats, directions: Floats) -> float:
    """The effective number of clusters for the tested combinations of coefficients."""
    units = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    weights = combined(units[0], basis)[None] if len(units) == 1 else units @ basis
    effective = effective_clusters(jackknife.labels.sums(weights**2))
    if effective < 1 + 1e-9 or (np.abs(jackknife.blind @ units.T) > 1e-4).any():
        cluster = "entity" if jackknife.dimension == "entity" else "period"
        other_dimension = "time" if jackknife.dimension == "entity" else "entity"
        raise NotApplicable(
            f"No standard error: the estimate rests on one {cluster}. If you can assume that its rows are "
            f"independent, set the test's option cluster={other_dimension}."
        )
    return effective


def _dominance_note(effective_entities: float, entities: int) -> str:
    if effective_entities < min(_ONE_ENTITY, entities / 4):
        return "One entity dominates, which leaves no power: look for a wild value, or a tiny divisor."
    if effective_entities < min(_FEW_ENTITIES, entities / 4):
        return "A few entities dominate, which costs power."
    return ""
