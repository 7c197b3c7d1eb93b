"""The one module that calls pyfixest. Its first use costs two seconds, so it is imported late."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fbrun.base.arrays import Floats, Ints


def covariance(
    y: Floats, X: Floats, effects: Sequence[Ints], clusters: Mapping[str, Ints], as_reghdfe: bool
) -> tuple[Floats, float]:
    """The two-way clustered covariance and its degrees of freedom, or White's if there are no clusters.

    With two dimensions, reghdfe corrects every part by the smaller number of clusters, and Petersen each by its own.
    """
    from pyfixest import feols, ssc

    # Our own names: a user's could be read as formula syntax.
    regressors = {f"x{i}": column for i, column in enumerate(X)}
    absorbed = {f"effect{i}": codes for i, codes in enumerate(effects)}
    formula = f"y ~ {' + '.join(regressors)} " + (f"| {' + '.join(absorbed)}" if absorbed else "- 1")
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
        names = list(fit.coef().index)
    if names != list(regressors):
        raise ArithmeticError("pyfixest dropped or reordered a regressor")
    return np.asarray(fit._vcov), float(fit._df_t)
