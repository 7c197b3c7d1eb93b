"""Tests of linear hypotheses, under the most cautious of the covariances offered."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from fbrun.base.arrays import Floats
from fbrun.base.errors import NotApplicable
from fbrun.contracts.estimate import LEVEL, Estimate
from fbrun.regression.covariance import Covariance
from fbrun.regression.fit import Fit, lengths
from fbrun.regression.jackknife import Jackknife
from fbrun.regression.wild import Wild

_FEW_ENTITIES, _ONE_ENTITY = 20, 1.5
_ROUNDING = 1e-7  # of the conventional standard error
_LEAST_DF = 0.01  # below it the critical value passes 1e128, and soon overflows


def _critical_value(df: float) -> float:
    return float(special.stdtrit(df, 1 - LEVEL / 2)) if df >= _LEAST_DF else np.inf


def t_test(estimate: float, std_error: float, df: float) -> Estimate:
    """Of the null that the estimate is 0."""
    t, reach = estimate / std_error, std_error * _critical_value(df)
    interval: dict[str, Any] = {"conf_low": estimate - reach, "conf_high": estimate + reach}
    p_value = float(2 * special.stdtr(df, -abs(t)))
    return Estimate(estimate=estimate, std_error=std_error, statistic=t, p_value=p_value, df=df, **interval)


@dataclass(frozen=True)
class Inference:
    fit: Fit
    covariances: Sequence[Covariance]

    def test(self, contrasts: Floats, null: Floats, joint: bool) -> Estimate:
        """Test contrasts @ coefficients = null. It is rejected only if every covariance rejects it."""
        directions = contrasts @ self.fit.to_coefficients
        gap = directions @ self.fit.position - null
        tests = [self._under(covariance, directions, gap, joint) for covariance in self.covariances]
        cautious = max(tests, key=lambda test: (test.p_value, test.std_error))
        if joint:
            result = cautious
        else:
            # The values that are not rejected: the widest of the intervals.
            reach = max(test.std_error * _critical_value(test.df) for test in tests)
            estimate = float(directions[0] @ self.fit.position)
            result = replace(cautious, estimate=estimate, conf_low=estimate - reach, conf_high=estimate + reach)
        if isinstance(wild := self.covariances[0], Wild):
            return wild.retested(result, self.fit, directions, gap, joint)
        if len(tests) == 1:
            return result
        entities, periods = tests[0].effective_entities, tests[1].effective_periods
        total = self.covariances[0].clusters or 0
        few = entities < min(_FEW_ENTITIES, total / 4)
        note = "A few entities dominate, which costs power: consider --scale." * few
        if few and entities < _ONE_ENTITY:
            note = "One entity dominates, which leaves no power: look for a wild value, or a tiny divisor."
        return replace(result, effective_entities=entities, effective_periods=periods, note=note)

    def _under(self, covariance: Covariance, directions: Floats, gap: Floats, joint: bool) -> Estimate:
        result = Estimate(inference=covariance.name, n_clusters=covariance.clusters, note=covariance.note)
        df, q = covariance.df, len(gap)
        if isinstance(covariance, Jackknife):
            effective = self._effective_clusters(covariance, directions)
            df = (effective - 1) * covariance.df_share
            result = replace(result, effective_entities=effective, effective_periods=effective)
        variance = directions @ covariance.matrix @ directions.T
        errors = np.sqrt(np.maximum(np.diag(variance), 0))
        # Such as the difference between two forecasters that agree: it and its error are both rounding.
        rounding = _ROUNDING * lengths(directions) * lengths(self.fit.residuals) / np.sqrt(len(self.fit.used))
        if not (errors > rounding).all() or (covariance.clusters or np.inf) <= q:
            raise NotApplicable(f"No standard error: too few clusters vary ({covariance.name}).")
        if not joint:
            test = t_test(float(gap[0]), float(errors[0]), df)
            return replace(result, std_error=test.std_error, statistic=test.statistic, p_value=test.p_value, df=df)

        correlation = variance / np.outer(errors, errors)
        if np.linalg.eigvalsh(correlation)[0] < 1e-14:
            raise NotApplicable(f"No joint test: too few clusters vary ({covariance.name}).")
        f = float(gap / errors @ np.linalg.solve(correlation, gap / errors)) / q
        if isinstance(covariance, Jackknife):
            # Hotelling's correction: q variances and their covariances come from few clusters.
            df = max(df - q + 1, min(df, 1))
            f *= df / (df + q - 1)
        return replace(result, statistic=f, p_value=float(special.fdtrc(q, df, f)), df=df)

    def _effective_clusters(self, jackknife: Jackknife, directions: Floats) -> float:
        """1 / the sum of squared shares of the regressor's variance; the smallest, if there are several."""
        unit = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        leverage, products = jackknife.leverage, unit[:, :, None] * unit[:, None, :]
        shares = products.reshape(len(unit), -1) @ leverage.reshape(len(leverage), -1).T
        effective = 1 / np.vecdot(shares, shares).max()
        if effective < 1 + 1e-9 or (np.abs(jackknife.blind @ unit.T) > 1e-4).any():
            what, instead = ("entity", "time") if jackknife.dimension == "entity" else ("period", "entity")
            raise NotApplicable(
                f"No standard error: the estimate rests on one {what}. If you can assume that its rows are "
                f"independent, set the test's option cluster={instead}."
            )
        return float(effective)
