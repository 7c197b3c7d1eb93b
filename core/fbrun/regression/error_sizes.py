"""How large each row's error is likely to be, judged from what was known at its origin.

Only a row's forecast, and its unit's earlier forecasts, revisions and public errors, tell it from the others. Later
outcomes enter only through what all rows share: six coefficients, and whether to use the errors at all.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun.base.arrays import Floats, Ints

_MEMORY = 6  # rows of a unit's past
_DISCOUNT = 0.8  # the weight of each, relative to the next
_FEWEST_ROWS = 30  # to fit the coefficients on
_MOST_ROWS = 20_000  # more would add nothing but time
_WEAKEST = 0.01
_NEARLY_EQUAL = 0.3  # the standard deviation of log sizes
_LEAST_LEFT = 0.05
_PERSISTENT = 0.1  # a correlation
_SMALLEST_SHARE = 0.01  # of the rows; they get one size, so that no handful takes all the weight
_LARGEST_SURPRISE = 20  # no squared error counts for more than this many times its prediction


def error_sizes(rows: pd.DataFrame) -> Floats:
    """`rows` are in order of origin, with entities and authors as codes. Only the sizes' ratios mean anything."""
    errors = rows.error.to_numpy(np.float64)
    known = np.flatnonzero(~np.isnan(errors))
    if np.count_nonzero(errors[known]) < _FEWEST_ROWS:
        return np.ones(len(rows))
    strength = _strength(rows.time.to_numpy()[known], rows.actual.to_numpy()[known], errors[known])
    if strength < _WEAKEST:
        return np.ones(len(rows))

    units = rows.entity.to_numpy(np.int64) * (int(rows.author.max()) + 2) + rows.author.to_numpy(np.int64)
    order = np.argsort(units, kind="stable")
    errors = errors[order]
    fitted_on = np.flatnonzero(~np.isnan(errors))
    if len(fitted_on) > _MOST_ROWS:
        fitted_on = np.sort(np.random.default_rng(0).choice(fitted_on, _MOST_ROWS, replace=False))
    past = _Past(_seniority(units[order]), rows.revision.to_numpy(np.float64)[order], fitted_on)
    forecasts, surprises = rows.forecast.to_numpy(np.float64)[order], rows.last_error.to_numpy(np.float64)[order]
    if _persist(errors[fitted_on], surprises[fitted_on]):
        # The forecaster may not have seen them, and weights are valid only if made from what was seen.
        surprises = forecasts - past.lagged(forecasts, 1)
    features = past.features(forecasts, surprises)

    log_sizes = _log_variance_slopes(features[:, fitted_on], errors[fitted_on]) @ features / 2
    spread = log_sizes[fitted_on].std()
    if spread <= _NEARLY_EQUAL:  # weights would gain little, and add noise
        return np.ones(len(rows))
    log_sizes *= strength * (1 - (_NEARLY_EQUAL / spread) ** 4)
    floor, middle = np.quantile(log_sizes[fitted_on], [_SMALLEST_SHARE, 0.5])
    sizes = np.empty(len(rows))
    sizes[order] = np.exp(np.maximum(log_sizes, floor) - middle)
    return sizes


def _strength(periods: Ints, outcomes: Floats, errors: Floats) -> float:
    """0 if each period has one outcome, and 1 once outcomes differ within periods by a quarter of an error.

    So a series or a survey has equal weights, and the slope that is published for it.
    """
    periods = periods - periods.min()
    counts = np.bincount(periods)
    means = np.bincount(periods, outcomes) / np.maximum(counts, 1)
    spread = np.abs(outcomes - means[periods]).sum()
    error = np.abs(errors[counts[periods] > 1]).sum()
    return min(1.0, float(4 * spread / error) ** 2) if error else 0.0


def _persist(errors: Floats, last_errors: Floats) -> bool:
    """Judged by their signs, which large entities cannot dominate."""
    signs = np.sign([errors, last_errors])[:, ~np.isnan(last_errors)]
    if not signs.size or not signs.std(axis=1).all():
        return True
    return bool(abs(np.corrcoef(signs)[0, 1]) > _PERSISTENT)


def _seniority(units: Ints) -> Ints:
    """How many rows of the same unit come before each."""
    positions = np.arange(len(units))
    is_first = np.append(True, units[1:] != units[:-1])
    return positions - np.maximum.accumulate(np.where(is_first, positions, 0))


@dataclass(frozen=True)
class _Past:
    """Rows in order of unit and origin."""

    seniority: Ints
    revisions: Floats
    fitted_on: Ints

    def lagged(self, values: Floats, lag: int) -> Floats:
        return np.where(self.seniority >= lag, np.roll(values, lag), np.nan)

    def features(self, forecasts: Floats, surprises: Floats) -> Floats:
        revisions, n_revisions = self._squares(self.revisions / _typical(self.revisions[self.fitted_on]), _MEMORY)
        errors, n_errors = self._squares(self._standardized(surprises), _MEMORY)
        level, _ = self._squares(self._standardized(forecasts), 1)
        count = n_revisions + n_errors + 1
        mean_square = (revisions + errors + level) / count
        mean_square[mean_square < 1e-20] = 1  # a past of zeros says nothing
        size = np.log(mean_square)
        share_of_level = np.log(0.1 + level / mean_square)
        share_of_errors = np.log(0.1 + (errors / mean_square + 1) / (n_errors + 1))
        return np.array([size, 1 / count, size / count, share_of_level, share_of_errors])

    def _standardized(self, values: Floats) -> Floats:
        # A random walk's last error is its revision, so what is left of it is only rounding.
        net = self._net_of_news(values)
        fitted = values[self.fitted_on]
        left = _median(np.abs(net[self.fitted_on])[fitted != 0], otherwise=1)
        return net / max(left, _LEAST_LEFT * _typical(fitted))

    def _squares(self, values: Floats, memory: int) -> tuple[Floats, Floats]:
        """The discounted sum of each unit's latest squares, and their discounted count."""
        total, count = np.zeros(len(values)), np.zeros(len(values))
        for lag in range(min(memory, int(self.seniority.max()) + 1)):
            lagged = self._net_of_news(self.lagged(values, lag)) if lag else values
            total += _DISCOUNT**lag * np.fmax(lagged**2, 0)  # fmax reads NaN as 0
            count += _DISCOUNT**lag * ~np.isnan(lagged)
        return total, count

    def _net_of_news(self, values: Floats) -> Floats:
        """Less what the current revision explains. Weights that leaned on its sign would move its slope."""
        news = self.revisions[self.fitted_on]
        has_news = np.abs(news) > 0
        ratio = _median(values[self.fitted_on][has_news] / news[has_news], otherwise=0)
        return np.where(np.isnan(self.revisions), values, values - ratio * self.revisions) if ratio else values


def _typical(values: Floats) -> float:
    return _median(np.abs(values[values != 0]), otherwise=1)


def _median(values: Floats, otherwise: float) -> float:
    values = values[np.isfinite(values)]
    return float(np.median(values)) if len(values) else otherwise


def _log_variance_slopes(features: Floats, errors: Floats) -> Floats:
    """A gamma regression of the squared errors, with a log link. Its scoring steps all use one design matrix."""
    squares = (errors / _typical(errors)) ** 2
    design = np.vstack([np.ones(len(errors)), features]).T
    solver = np.linalg.pinv(design, rcond=1e-8)
    coefficients = solver @ (np.log(squares + 1e-6) + 1.27)  # the log of a squared normal has mean -1.27
    for _ in range(12):
        surprises = np.minimum(squares * np.exp(-design @ coefficients), _LARGEST_SURPRISE)
        coefficients += 0.8 * solver @ (surprises - 1)
    return np.asarray(coefficients[1:])
