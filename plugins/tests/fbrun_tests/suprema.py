"""How large the largest of many windows' t statistics is by chance.

The published tables are for windows of endless length. Here the same statistic is computed on simulated rational
forecasts, in a sample shaped like the user's. The constants were chosen with benchmarks/size_fluctuation.py.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fbrun import LEVEL, Floats
from fbrun_tests.rolling import Estimator, Rolled, Windows, log_rmse_ratio, mean, slope

_DRAWS = 1999
_AT_ONCE = 50  # draws; few enough to stay in the processor's cache
_LONGEST_WINDOW = 32  # a longer one is simulated on a coarser clock
_PERSISTENCES = (0.2, 0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.995)
_PERSISTENCE_MARGIN = 6  # in units of 1 / periods; the bias of an autocorrelation near 1 is 3 of them
_BEYOND_THE_OVERLAP = 2  # periods of further dependence that a sample can ask for
_VOLATILITY_PERSISTENCE = 0.9
_VOLATILITY_MARGIN = 1.2  # a short sample understates how far volatility moves
_CORRELATION_MARGIN = 1.2  # likewise for what slow learning leaves between periods
_MANY_ROWS = 20  # in a period; their mean squared error is then nearly normal
_STEPS_IN_THE_LIMIT = 1000


@dataclass(frozen=True)
class Supremum:
    """Draws of the largest absolute t statistic, in increasing order."""

    draws: Floats

    @property
    def critical_value(self) -> float:
        return float(self.draws[-round(LEVEL * (len(self.draws) + 1)) + 1])

    def p_value(self, statistic: float) -> float:
        return float((1 + np.sum(self.draws >= statistic)) / (1 + len(self.draws)))


@dataclass(frozen=True)
class Reference:
    """The simulated distributions, for each null."""

    zero: Supremum
    constant: Supremum
    dependence: float  # the median


@dataclass(frozen=True)
class _Regressor:
    """A regressor as the periods' sums show it. Its numbers are rounded, so that like samples share a simulation."""

    persistence: float
    common: float  # the share of its variance that lies between periods
    correlation: float  # of its period means with the residual's, which the slope within periods offsets
    own_noise: float  # of a period's score, from within the period
    volatility: float  # the standard deviation of its shocks' log size

    @classmethod
    def of(cls, sums: Floats, scale: float) -> "_Regressor":
        count, x, y, xx, xy = sums
        x_means, y_means = (each / count - each.sum() / count.sum() for each in (x, y))
        between, within = count * x_means**2, xx - x * x / count
        common = round(20 * between.sum() / (between.sum() + within.sum())) / 20
        if not common:
            return cls(persistence=0.0, common=0.0, correlation=0.0, own_noise=1.0, volatility=0.0)

        waves = x_means * np.sqrt(count)
        persistence = max(waves[1:] @ waves[:-1] / (waves @ waves), 0)
        volatility = _volatility(waves[1:] - persistence * waves[:-1])
        # The estimate is biased down, and is lowest in the very samples whose slopes are most biased.
        persistence += (1 + _PERSISTENCE_MARGIN * persistence) / len(count)
        persistence = next((each for each in _PERSISTENCES if each >= persistence**scale), _PERSISTENCES[-1])
        if common == 1:
            return cls(persistence, common=1.0, correlation=0.0, own_noise=0.0, volatility=volatility)

        whole = slope(sums.sum(axis=-1))
        residuals = y_means - whole * x_means
        squares = max(count @ residuals**2, np.finfo(float).tiny)
        correlation = _CORRELATION_MARGIN * (count * x_means) @ residuals / math.sqrt(between.sum() * squares)
        own = xy - x * y / count - whole * within
        own -= count * own.sum() / count.sum()
        own_variance = len(count) * (own @ own) / ((between.sum() + within.sum()) * squares)
        own_noise = 2.0 ** round(np.log2(np.clip(own_variance, 1 / 64, 64)) / 2)
        return cls(persistence, common, round(float(np.clip(correlation, -0.9, 0.9)), 1), own_noise, volatility)


def _volatility(shocks: Floats) -> float:
    """If normal shocks have lognormal sizes, their root mean square exceeds their mean size by a known factor."""
    excess = 2 / math.pi * np.mean(shocks**2) / np.mean(np.abs(shocks)) ** 2
    return min(round(_VOLATILITY_MARGIN * math.sqrt(math.log(max(excess, 1))) * 3) / 3, 1.0)


@dataclass(frozen=True)
class _Design:
    """An error sums the next `span` shocks. The regressor, if there is one, is an AR(1) in the shocks so far."""

    estimator: Estimator
    windows: Windows
    span: float
    regressor: _Regressor | None = None


def for_a_mean(windows: Windows, overlap: int, dependence: float, estimator: Estimator = mean) -> Reference:
    """Errors overlap fully, and for longer still if the sample's serial correlation is higher than that explains."""
    design, scale = _coarsened(estimator, windows, overlap)
    longest = design.span + _BEYOND_THE_OVERLAP / scale
    while _simulated(design).dependence < dependence and design.span < longest:
        design = replace(design, span=min(design.span + 0.5, longest))
    return _simulated(design)


def for_a_ratio(windows: Windows, overlap: int, dependence: float, rows: int) -> Reference:
    return for_a_mean(windows, overlap, dependence, mean if rows >= _MANY_ROWS * windows.periods else log_rmse_ratio)


def for_a_slope(windows: Windows, overlap: int, sums: Floats) -> Reference:
    """The regressor follows past errors as closely as it can, which biases a short window's slope the most."""
    design, scale = _coarsened(slope, windows, overlap)
    return _simulated(replace(design, regressor=_Regressor.of(sums, scale)))


@lru_cache
def in_the_limit(share: float) -> Supremum:
    """The distribution that Giacomini and Rossi tabulate, for windows that hold this share of the sample."""
    length = max(round(share * _STEPS_IN_THE_LIMIT), 1)
    walks = np.random.default_rng(0).standard_normal((2 * _DRAWS + 1, _STEPS_IN_THE_LIMIT + 1)).cumsum(axis=1)
    return Supremum(np.sort(np.abs(walks[:, length:] - walks[:, :-length]).max(axis=1)) / math.sqrt(length))


def _coarsened(estimator: Estimator, windows: Windows, overlap: int) -> tuple[_Design, float]:
    """The design, and how many of the sample's periods each of its own stands for."""
    scale = max(windows.length / _LONGEST_WINDOW, 1)
    coarse = Windows(*(round(each / scale) for each in (windows.periods, windows.length, windows.bandwidth)))
    return _Design(estimator, coarse, span=max((overlap + 1) / scale, 1)), scale


@lru_cache(maxsize=1024)
def _simulated(design: _Design) -> Reference:
    sums = _sums(design)
    zero, constant, dependence = [], [], []
    for start in range(0, _DRAWS, _AT_ONCE):
        rolled = Rolled.of(design.estimator, sums[:, start : start + _AT_ONCE], design.windows)
        zero.append(np.nanmax(np.abs(rolled.estimates) / rolled.std_errors, axis=-1))
        constant.append(np.nanmax(np.abs(rolled.gaps) / rolled.gap_errors, axis=-1))
        dependence.append(rolled.dependence)
    return Reference(
        zero=Supremum(np.sort(np.concatenate(zero))),
        constant=Supremum(np.sort(np.concatenate(constant))),
        dependence=float(np.median(np.concatenate(dependence))),
    )


def _sums(design: _Design) -> Floats:
    periods, random = design.windows.periods, np.random.default_rng(0)
    weights = np.minimum(design.span - np.arange(math.ceil(design.span)), 1.0)
    weights /= np.linalg.norm(weights)
    shocks, own_shocks, size_shocks = random.standard_normal((3, _DRAWS, periods + len(weights)))
    if design.regressor:
        volatility = design.regressor.volatility
        shocks *= np.exp(volatility * _autoregression(size_shocks, _VOLATILITY_PERSISTENCE) - volatility**2)
    errors = _still_to_come(shocks, weights)
    ones, regressor = np.ones_like(errors), design.regressor
    if design.estimator is mean:
        return np.array([ones, errors])
    own = _still_to_come(own_shocks, weights)
    if regressor is None:
        return np.array([errors + own / 2, errors - own / 2]) ** 2

    x = _autoregression(shocks[:, :periods], regressor.persistence)
    errors = regressor.correlation * x + math.sqrt(1 - regressor.correlation**2) * errors
    x *= math.sqrt(regressor.common)
    within = regressor.own_noise * own - regressor.correlation * math.sqrt(regressor.common)
    return np.array([ones, x, errors, x * x + 1 - regressor.common, x * errors + within])


def _autoregression(shocks: Floats, persistence: float) -> Floats:
    """With the shocks' own variance."""
    path = shocks.copy()
    for period in range(1, path.shape[1]):
        path[:, period] = persistence * path[:, period - 1] + math.sqrt(1 - persistence**2) * shocks[:, period]
    return path


def _still_to_come(shocks: Floats, weights: Floats) -> Floats:
    """For each period, a weighted sum of the shocks that follow it."""
    return np.asarray(sliding_window_view(shocks[:, 1:], len(weights), axis=1) @ weights)
