"""The mean of one value a period."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fbrun.contracts.estimate import Estimate
from fbrun.regression.covariance import bartlett
from fbrun.regression.inference import t_test
from fbrun.regression.jackknife import overlap_correction

_WAVES = 3
_PERSISTENCE = 0.9


def difference(ours: pd.Series, theirs: pd.Series) -> pd.Series:
    """0 where they differ only by rounding, which a test would take for evidence."""
    gaps = ours - theirs
    return gaps.mask(gaps.abs() <= 1e-9 * ours.abs().median(), 0.0)


def mean_over_time(values: pd.Series, overlap: int = 0, lags: int | None = None) -> Estimate:
    """The mean of a series indexed by whole period numbers, with a test that it is 0.

    `overlap` is how many neighbouring periods share news with each. The error is then Newey-West's, corrected to be
    unbiased in few periods. With `lags` it is Newey-West's as Stata's `newey` gives it.
    """
    values = values.dropna()
    periods, count, reach = values.index.to_numpy(np.int64), len(values), overlap if lags is None else lags
    if not count:
        return Estimate(status="not_applicable", note="No period has a value.")
    result = Estimate(estimate=float(values.mean()), n_clusters=count)
    if count < 2 or np.ptp(periods) <= reach:
        return replace(result, note="No standard error: there are too few periods.")
    if np.ptp(values) <= 1e-12 * values.abs().max():
        return replace(result, note="No standard error: every period has the same value.")
    inflation, df_share = overlap_correction(periods, overlap) if overlap and lags is None else (1.0, 1.0)
    variance = bartlett((values - result.estimate).to_numpy()[:, None], periods, reach).item() / count / (count - 1)
    name = f"Newey-West, {reach} lags{', corrected' * (lags is None)}" if reach else "across periods"
    tested = t_test(result.estimate, float(np.sqrt(variance * inflation)), (count - 1) * df_share)
    return replace(tested, n_clusters=count, inference=name)


def persistent_mean(values: pd.Series) -> Estimate:
    """As `mean_over_time`, for a series that may drift, with an autocorrelation of up to 0.9.

    Only its slowest movements tell how far its mean may stray. So the variance comes from its weights on the three
    slowest cosine waves, each scaled to be unbiased at that autocorrelation. With less, the test is cautious.
    """
    values = values.dropna().sort_index()
    plain = mean_over_time(values)
    if np.isnan(plain.std_error):
        return plain
    periods, count = values.index.to_numpy(np.int64), len(values)
    frequencies = np.arange(1, min(_WAVES, count - 1) + 1)
    waves = np.cos(np.pi * np.outer(frequencies, np.arange(count) + 0.5) / count)
    correlations = _PERSISTENCE ** np.abs(periods[:, None] - periods)
    scales = correlations.mean() / np.diag(waves @ correlations @ waves.T)
    variance = np.mean(scales * (waves @ values.to_numpy()) ** 2)
    tested = t_test(plain.estimate, float(np.sqrt(variance)), len(frequencies))
    return replace(tested, n_clusters=count, inference="cosine waves, for a persistent series")
