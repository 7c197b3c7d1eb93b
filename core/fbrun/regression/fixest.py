"""The one module that calls pyfixest. Its first use costs two seconds, so it is imported late."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from fbrun.base.arrays import Floats, Ints

_LEAST_SIZE = 1e-50  # for a variance of 0, which under two-way clustering can still have covariances


def covariance(y: Floats, X: Floats, effects: Sequence[Ints], clusters: Mapping[str, Ints], as_reghdfe: bool) -> Floats:
    """The two-way clustered covariance of the coefficients, or White's if there are no clusters.

    With two dimensions, reghdfe corrects every part by the smaller number of clusters, and Petersen each by its own.
    """
    from pyfixest import feols, ssc

    # Our own names: a user's could be read as formula syntax.
    regressors = {f"x{i}": column for i, column in enumerate(X)}
    absorbed = {f"effect{i}": codes for i, codes in enumerate(effects)}
    formula = f"y ~ {' + '.join(regressors)}"
    if absorbed:
        formula += f" | {' + '.join(absorbed)}"
    else:
        formula += " - 1"
    with warnings.catch_warnings():
        # Its use of pandas is not the user's concern, and a negative two-way variance is repaired by the caller.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.simplefilter("ignore", RuntimeWarning)
        fit = feols(
            formula,
            pd.DataFrame({"y": y, **regressors, **absorbed, **clusters}),
            vcov={"CRV1": "+".join(clusters)} if clusters else "hetero",
            ssc=ssc(G_df="min" if as_reghdfe else "conventional"),
            fixef_rm="none",
            copy_data=False,
        )
        coefficients = fit.coef()
    if list(coefficients.index) != list(regressors):
        raise ArithmeticError("pyfixest dropped or reordered a regressor")
    return _from_wald_tests(fit, coefficients.to_numpy())


def _from_wald_tests(fit: Any, coefficients: Floats) -> Floats:
    """The covariance matrix, which pyfixest does not publish, from Var(a + b) = Var(a) + Var(b) + 2 Cov(a, b)."""

    def variance(weights: Floats) -> float:
        # The statistic is gap**2 / the variance, even a negative one. For a variance of 0, it is 0.
        estimate = weights @ coefficients
        gap = 1 + abs(estimate)  # large enough not to be lost in the estimate's rounding
        statistic = fit.wald_test(R=weights, q=estimate - gap, distribution="chi2")["statistic"]
        return float(gap**2 / statistic) if statistic else 0.0

    units = np.eye(len(coefficients))
    variances = np.array([variance(unit) for unit in units])
    # Each coefficient is standardized, so that a small covariance is not lost in the rounding of a large variance.
    sizes = np.maximum(np.sqrt(np.abs(variances)), _LEAST_SIZE)
    standardized = variances / sizes**2
    matrix = np.diag(variances)
    for i, j in combinations(range(len(coefficients)), 2):
        of_sum = variance(units[i] / sizes[i] + units[j] / sizes[j])
        matrix[i, j] = matrix[j, i] = (of_sum - standardized[i] - standardized[j]) / 2 * sizes[i] * sizes[j]
    return matrix
