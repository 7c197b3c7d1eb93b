"""Tests that the mean abnormal return is 0."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from fbrun import Estimate, Floats, t_test
from fbrun_events.abnormal import Abnormal
from fbrun_events.correlation import summed_correlations

HEADLINE = "kolari_pynnonen"
TESTS = {
    "t": "Cross-sectional t",
    "patell": "Patell",
    "bmp": "Boehmer-Musumeci-Poulsen",
    HEADLINE: "Kolari-Pynnonen",
    "sign": "Sign",
}


def tests(returns: Floats, errors: Floats, freedom: np.ndarray, correlation: float) -> Iterator[Estimate]:
    """The five tests, from each event's abnormal return, its standard error and its degrees of freedom."""
    tested = ~np.isnan(returns / errors)
    scaled = (returns / errors)[tested]
    freedom = freedom[tested]
    returns = returns[~np.isnan(returns)]
    yield replace(_mean(returns), spec="t")
    if len(scaled):
        z = scaled.sum() / np.sqrt(np.sum(freedom / (freedom - 2)))
        yield Estimate(
            spec="patell", estimate=scaled.mean(), statistic=z, p_value=2 * special.ndtr(-abs(z)), n=len(scaled)
        )
    yield replace(_mean(scaled), spec="bmp")
    yield replace(_mean(scaled, inflation(correlation, len(scaled))), spec=HEADLINE)
    signed = int(np.count_nonzero(returns))
    if signed:
        positive = int(np.count_nonzero(returns > 0))
        p_value = min(2 * float(special.bdtr(min(positive, signed - positive), signed, 0.5)), 1)
        z = (2 * positive - signed) / np.sqrt(signed)
        yield Estimate(spec="sign", estimate=positive / signed, statistic=z, p_value=p_value, n=signed)


def tested_events(abnormal: Abnormal) -> int:
    return int(np.count_nonzero(abnormal.complete & (abnormal.errors[:, -1] > 0)))


def mean_correlation(abnormal: Abnormal, window: range) -> float:
    """Over all pairs of events: their residuals' correlation, times the share of the window that they share."""
    events = tested_events(abnormal)
    if events < 2:
        return 0.0
    return (summed_correlations(abnormal.residuals, window) - events) / (events * (events - 1))


def inflation(correlation: float, events: int) -> float:
    """Kolari and Pynnonen's factor on the variance of a mean: (1 + (n - 1) r) / (1 - r)."""
    if correlation >= 1 - 1e-9:
        return np.nan
    return (1 + (events - 1) * correlation) / (1 - correlation)


def difference(first: Abnormal, second: Abnormal, both: Abnormal, window: range) -> Estimate:
    """Welch's test of two groups' mean CARs, with Kolari and Pynnonen's allowance for correlation within and between.

    It does not use SCARs, which differ between calm and volatile stocks even when their abnormal returns are equal.
    """
    cars = [_cars(first), _cars(second)]
    untested = Estimate(spec=HEADLINE, estimate=cars[0].mean() - cars[1].mean(), n=len(cars[0]) + len(cars[1]))
    counts = np.array([tested_events(first), tested_events(second)])
    within = np.array([mean_correlation(first, window), mean_correlation(second, window)])
    if counts.min() < 2 or within.max() >= 1 - 1e-9:
        return replace(untested, note="No standard error: each group needs events that differ.")
    total = counts.sum()
    across = mean_correlation(both, window) * total * (total - 1) - within @ (counts * (counts - 1))
    between = across / (2 * counts.prod())
    variances = np.array([values.var(ddof=1) for values in cars]) / (1 - within)
    of_means = variances * (1 + (counts - 1) * within) / counts
    variance = of_means.sum() - 2 * between * np.sqrt(variances.prod())
    if not variance > 0:
        return replace(untested, note="No standard error: the groups share their events.")
    freedom = of_means.sum() ** 2 / np.sum(of_means**2 / (counts - 1))
    return replace(t_test(untested.estimate, float(np.sqrt(variance)), freedom), spec=HEADLINE, n=untested.n)


def _cars(abnormal: Abnormal) -> Floats:
    cars = abnormal.daily.sum(axis=1)
    return np.asarray(cars[~np.isnan(cars)])


def _mean(values: Floats, inflation: float = 1.0) -> Estimate:
    if not len(values):
        return Estimate(status="not_applicable", note="No event has an estimation period.")
    variance = values.var(ddof=1) / len(values) * inflation if len(values) > 1 else np.nan
    if not variance > 0:
        return Estimate(estimate=values.mean(), n=len(values), note="No standard error: it needs events that differ.")
    return replace(t_test(float(values.mean()), float(np.sqrt(variance)), len(values) - 1), n=len(values))
