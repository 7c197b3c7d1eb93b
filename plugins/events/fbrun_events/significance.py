"""Tests that the mean abnormal return is 0."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy import special

from fbrun import Estimate, Floats, t_test

HEADLINE = "kolari_pynnonen"
TESTS = {
    "t": "Cross-sectional t",
    "patell": "Patell",
    "bmp": "Boehmer-Musumeci-Poulsen",
    HEADLINE: "Kolari-Pynnonen",
    "sign": "Sign",
}


def tests(
    returns: Floats, errors: Floats, freedom: np.ndarray, residual_sums: Mapping[int, Floats], length: int
) -> Iterator[Estimate]:
    """On each event's abnormal return over `length` days, with its standard error and degrees of freedom."""
    tested = ~np.isnan(returns / errors)
    scaled, freedom, returns = (returns / errors)[tested], freedom[tested], returns[~np.isnan(returns)]
    yield replace(_mean(returns), spec="t")
    if len(scaled):
        z = scaled.sum() / np.sqrt(np.sum(freedom / (freedom - 2)))
        yield Estimate(
            spec="patell", estimate=scaled.mean(), statistic=z, p_value=2 * special.ndtr(-abs(z)), n=len(scaled)
        )
    yield replace(_mean(scaled), spec="bmp")
    yield replace(_mean(scaled, inflation(residual_sums, len(scaled), length)), spec=HEADLINE)
    if signed := int(np.count_nonzero(returns)):
        positive = int(np.count_nonzero(returns > 0))
        p_value = min(2 * float(special.bdtr(min(positive, signed - positive), signed, 0.5)), 1)
        z = (2 * positive - signed) / np.sqrt(signed)
        yield Estimate(spec="sign", estimate=positive / signed, statistic=z, p_value=p_value, n=signed)


def inflation(residual_sums: Mapping[int, Floats], events: int, length: int) -> float:
    """Kolari and Pynnonen's factor on the variance of a mean: (1 + (n - 1) r) / (1 - r).

    r is the mean, over all pairs of events, of their residuals' correlation times the share of the window that they
    have in common. The correlation is taken on the days that both estimation periods hold.
    """
    if events < 2:
        return 1.0
    days = np.array(list(residual_sums))
    sums, total = np.array(list(residual_sums.values())), 0.0
    for lag in range(min(length, sums.shape[1])):
        _, earlier, later = np.intersect1d(days + lag, days, return_indices=True)
        shared = sums.shape[1] - lag
        products = np.vecdot(sums[earlier, lag:], sums[later, :shared]).sum() * sums.shape[1] / shared
        total += products * (2 * (1 - lag / length) if lag else 1)
    mean = (total - events) / (events * (events - 1))
    return float((1 + (events - 1) * mean) / (1 - mean)) if mean < 1 - 1e-9 else np.nan


def _mean(values: Floats, inflation: float = 1.0) -> Estimate:
    if not len(values):
        return Estimate(status="not_applicable", note="No event has an estimation period.")
    if len(values) < 2 or not (variance := values.var(ddof=1) / len(values) * inflation) > 0:
        return Estimate(estimate=values.mean(), n=len(values), note="No standard error: it needs events that differ.")
    return replace(t_test(float(values.mean()), float(np.sqrt(variance)), len(values) - 1), n=len(values))
