"""p-values adjusted for the number of verdicts in a run. Both methods hold however the tests depend on each other."""

import numpy as np
import pandas as pd


def with_adjusted_p_values(estimates: pd.DataFrame) -> pd.DataFrame:
    """Adjust each verdict's p-value for all the verdicts in a table.

    Parameters
    ----------
    estimates : DataFrame
        Results, with a unique index and the columns `p_value`, `headline` and `verdict`. The family of tests is the
        headline rows that have a verdict and a p-value.

    Returns
    -------
    DataFrame
        A copy with two more columns, which are missing outside the family. `p_holm`, by Holm's method, controls the
        chance of any false rejection. `p_by`, by Benjamini and Yekutieli's, controls the share of false rejections.
    """
    p = estimates.p_value[estimates.headline & (estimates.verdict != "")].dropna().sort_values()
    rank = np.arange(1, len(p) + 1)
    holm = (p * rank[::-1]).cummax()
    benjamini_yekutieli = (p * len(p) * np.sum(1 / rank) / rank)[::-1].cummin()
    return estimates.assign(p_holm=holm.clip(upper=1), p_by=benjamini_yekutieli.clip(upper=1))
