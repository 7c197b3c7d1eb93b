"""The mean of one value a period."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fbrun.base.arrays import Floats, Ints
from fbrun.contracts.estimate import Estimate
from fbrun.regression.inference import t_test
from fbrun.regression.overlap import bartlett, overlap_correction

_WAVES = 3
_PERSISTENCE = 0.9


def difference(ours: pd.Series, theirs: pd.Series) -> pd.Series:
    """`ours - theirs`, but exactly 0 where they differ only by rounding, which a test would take for evidence.

    Parameters
    ----------
    ours, theirs : Series
        They are matched by index.

    Returns
    -------
    Series
        A difference counts as rounding if it is at most a billionth of the median size of `ours`.
    """
    gaps = ours - theirs
    return gaps.mask(gaps.abs() <= 1e-9 * ours.abs().median(), 0.0)


def mean_over_time(values: pd.Series, overlap: float = 0, lags: int | None = None) -> Estimate:
    """The mean of one value a period, with a t test that it is 0.

    Parameters
    ----------
    values : Series
        Indexed by whole period numbers. Missing values are dropped.
    overlap : float
        How many neighbouring periods share news with each. If any do, the standard error is Newey-West's, corrected
        to be unbiased in few periods. A fraction means that they share only part of it.
    lags : int, optional
        If given, `overlap` is ignored, and the standard error is Newey-West's as Stata's `newey` gives it.

    Returns
    -------
    Estimate
        If there are too few periods, or the values do not vary, it has no standard error and its note says why.
    """
    values = values.dropna().sort_index()
    periods = values.index.to_numpy(np.int64)
    count = len(values)
    reach = overlap if lags is None else lags
    if not count:
        return Estimate(status="not_applicable", note="No period has a value.")
    result = Estimate(estimate=float(values.mean()), n_clusters=count)
    if count < 2 or np.ptp(periods) <= np.ceil(reach):
        return replace(result, note="No standard error: there are too few periods.")
    if np.ptp(values) <= 1e-12 * values.abs().max():
        return replace(result, note="No standard error: every period has the same value.")

    inflation = df_share = 1.0
    if reach == 0:
        name = "across periods"
    elif lags is None:
        name = f"Newey-West, {overlap:g} lags, corrected"
        inflation, df_share = overlap_correction(periods, overlap)
    else:
        name = f"Newey-West, {lags} lags"
    deviations = (values - result.estimate).to_numpy()[:, None]
    variance = bartlett(deviations, periods, reach).item() / count / (count - 1)
    tested = t_test(result.estimate, float(np.sqrt(variance * inflation)), (count - 1) * df_share)
    return replace(tested, n_clusters=count, inference=name)


def persistent_mean(values: pd.Series) -> Estimate:
    """As `mean_over_time`, for a series that may drift, with an autocorrelation of up to 0.9.

    Only its slowest movements tell how far its mean may stray. So the variance comes from its weights on the three
    slowest cosine waves, each scaled to be unbiased at that autocorrelation. With less autocorrelation, the test
    is conservative.
    """
    values = values.dropna().sort_index()
    plain = mean_over_time(values)
    if np.isnan(plain.std_error):
        return plain
    periods = values.index.to_numpy(np.int64)
    count = len(values)
    frequencies = np.arange(1, min(_WAVES, count - 1) + 1)
    waves = np.cos(np.pi * np.outer(frequencies, np.arange(count) + 0.5) / count)
    scales = _variances(np.full((1, count), 1 / count), periods) / _variances(waves, periods)
    variance = np.mean(scales * (waves @ values.to_numpy()) ** 2)
    tested = t_test(plain.estimate, float(np.sqrt(variance)), len(frequencies))
    return replace(tested, n_clusters=count, inference="cosine waves, for a persistent series")


def _variances(weights: Floats, periods: Ints) -> Floats:
    """The variance of each row's weighted sum of a persistent series, whose own variance is 1."""
    discounted = weights.T.copy()  # each period's weight, plus the earlier ones times their correlations with it
    for index, correlation in enumerate(_PERSISTENCE ** np.diff(periods)):
        discounted[index + 1] += correlation * discounted[index]
    return np.asarray(np.vecdot(weights, 2 * discounted.T - weights))
