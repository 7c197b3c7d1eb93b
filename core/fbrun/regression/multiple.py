"""p-values adjusted for the number of verdicts in a run. Both methods hold however the tests depend on each other."""

import numpy as np
import pandas as pd


def with_adjusted_p_values(estimates: pd.DataFrame) -> pd.DataFrame:
    p = estimates.p_value[estimates.headline & (estimates.verdict != "")].dropna().sort_values()
    rank = np.arange(1, len(p) + 1)
    holm = (p * rank[::-1]).cummax()
    benjamini_yekutieli = (p * len(p) * np.sum(1 / rank) / rank)[::-1].cummin()
    return estimates.assign(p_holm=holm.clip(upper=1), p_by=benjamini_yekutieli.clip(upper=1))
