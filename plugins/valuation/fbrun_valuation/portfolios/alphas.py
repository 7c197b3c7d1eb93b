"""The intercept of a series of returns on some factors. With no factors, it is their mean."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fbrun import Estimate, Floats, mean_over_time, t_test

_MOST_COSINES = 200
_PERIODS_A_COSINE = 2  # for each period of overlap


def alpha(
    returns: pd.Series, factors: pd.DataFrame | None, overlap: float, lags: int | None
) -> tuple[Estimate, dict[str, float]]:
    """The intercept with its test, and the slopes. The returns and the factors have a row for each period."""
    names = [] if factors is None else list(factors.columns)
    rows = np.column_stack([returns, np.ones(len(returns)), *([] if factors is None else [factors])])
    periods = np.flatnonzero(~np.isnan(rows).any(axis=1))
    y, X = rows[periods, 0], rows[periods, 1:]
    count, terms = X.shape
    if count < terms + (terms > 1) or np.linalg.matrix_rank(X) < terms:
        why = f"Periods with a return and every factor: {count}. That is too few, or the factors repeat one another."
        return Estimate(status="not_applicable", note=why if terms > 1 else "No period has a return."), {}
    basis, triangle = np.linalg.qr(X)
    weights = np.linalg.solve(triangle, basis.T)
    coefficients = weights @ y
    residuals = y - X @ coefficients
    result = Estimate(estimate=float(coefficients[0]), n_clusters=count)
    slopes = dict(zip(names, map(float, coefficients[1:]), strict=True))
    if count <= terms or (lags is None and count < 2 * (overlap + 1)):
        return replace(result, note="No standard error: there are too few periods."), slopes
    if np.abs(residuals).max() <= 1e-12 * np.abs(y).max():
        return replace(result, note="No standard error: the returns do not vary."), slopes

    if lags is not None:
        influence = mean_over_time(pd.Series(count * weights[0] * residuals, periods), lags=lags)
        if np.isnan(influence.std_error):
            return replace(result, note=influence.note), slopes
        variance, df, name = influence.std_error**2 * (count - 1) / (count - terms), float(count - terms), "Newey-West"
        name += f", {lags} lags"
    elif overlap:
        variance, df = _from_cosines(weights[0], residuals, basis, periods, overlap)
        name = f"cosine waves, for an overlap of {overlap:g} periods"
    else:
        variance, df = _from_independent_periods(weights[0], residuals, basis)
        name = "across periods"
    tested = t_test(result.estimate, float(np.sqrt(variance)), df)
    if terms > 1:
        tested = replace(tested, adj_r2=1 - residuals.var(ddof=terms) / y.var(ddof=1))
    return replace(tested, n_clusters=count, inference=name), slopes


def _from_independent_periods(weights: Floats, residuals: Floats, basis: Floats) -> tuple[float, float]:
    """The HC2 variance, with Bell and McCaffrey's (2002) degrees of freedom. For a mean, it is the usual t test."""
    leverage = np.vecdot(basis, basis)
    squares = weights**2 / np.maximum(1 - leverage, 1e-9)
    spread = squares**2 @ (1 - 2 * leverage) + np.sum((basis.T * squares @ basis) ** 2)
    return float(squares @ residuals**2), float((weights @ weights) ** 2 / spread)


def _from_cosines(
    weights: Floats, residuals: Floats, basis: Floats, periods: np.ndarray, overlap: float
) -> tuple[float, float]:
    """The variance from the scores' slowest cosine waves (Lazarus, Lewis, Stock and Watson 2018), and its df.

    Overlapping spreads are correlated if the signal persists, and hardly at all if it does not. Waves much slower
    than the overlap measure the variance in both cases. It is scaled to be unbiased in the first.
    """
    count = len(periods)
    n_waves = min(max(round((count - 1) / (1 + _PERIODS_A_COSINE * overlap)), 2), _MOST_COSINES)
    waves = np.cos(np.pi * np.outer(np.arange(1, n_waves + 1), np.arange(count) + 0.5) / count) * weights
    covariance = _under_overlap(waves - waves @ basis @ basis.T, periods, overlap)
    scale = _under_overlap(weights[None, :], periods, overlap).item() / np.trace(covariance)
    return float(scale * np.sum((waves @ residuals) ** 2)), float(np.trace(covariance) ** 2 / np.sum(covariance**2))


def _under_overlap(weights: Floats, periods: np.ndarray, overlap: float) -> Floats:
    """The covariances of weighted sums of a series whose values each add up `overlap` + 1 equal shocks."""
    reach = int(np.ceil(overlap))
    correlations = 1 - np.abs(np.arange(-reach, reach + 1)) / (overlap + 1)
    spaced = np.zeros((len(weights), periods[-1] - periods[0] + 1))
    spaced[:, periods - periods[0]] = weights
    return np.asarray(spaced @ np.array([np.convolve(row, correlations, "same") for row in spaced]).T)
