"""Short simulated panels whose true slope is known, for measuring bias, size and power."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

ROLES = {
    "entity": "firm",
    "time": "origin",
    "target": "target",
    "outcome": "actual",
    "given": "analyst",
    "lag": "0m",
}
PERSISTENCE, NOISE_PERSISTENCE = 0.9, 0.5


@dataclass(frozen=True)
class Economy:
    """Section 2 of "Behavioral Machine Learning? Regularization and Forecast Bias". The defaults are rational."""

    firms: int = 300
    years: int = 8
    noise: float = 0.0  # variances, as shares of the fundamental's
    penalty: float = 0.0  # as a share of the signal's variance
    size_spread: float = 0.0  # the standard deviation of log size
    common: float = 0.0  # a common shock, on which firms load unequally
    missing: float = 0.0  # the share of firm-years left out
    optimism: float = 0.0  # a firm's constant bias, which shrinks as the target nears
    shocks: Literal["normal", "skewed", "fat-tailed"] = "normal"  # a firm's own, always with mean 0 and variance 1
    level: float = 0.0  # the mean outcome, as a multiple of size
    growing: float = 0.0  # the share of firms that grow tenfold in one year, as the forecaster foresees

    def true_slope(self) -> float:
        """Equation 10."""
        rho, rho_noise = PERSISTENCE, NOISE_PERSISTENCE
        penalty = self.penalty * (1 + self.noise)
        above = (1 - rho**2) * penalty - rho * (rho - rho_noise) * self.noise
        return above / (1 - rho**2 + (1 + rho**2 - 2 * rho * rho_noise) * self.noise)

    def panel(self, seed: int, horizon: int = 1) -> pd.DataFrame:
        """A forecast table with `years` errors and revisions for each firm at `horizon`."""
        random, shape = np.random.default_rng(seed), (self.years + horizon + 2, self.firms)
        size = self._sizes(random, shape)
        shocks = self._own_shocks(random, shape)
        shocks += self.common * random.normal(1, 1, self.firms) * random.normal(size=(shape[0], 1))
        fundamental = autoregression(shocks, PERSISTENCE)
        signal = fundamental + np.sqrt(self.noise) * autoregression(random.normal(size=shape), NOISE_PERSISTENCE)
        outcome = size * (self.level + fundamental + 0.3 * self._own_shocks(random, shape))
        bias = self.optimism * random.normal(size=self.firms)
        weight = 1 / ((1 + self.noise) * (1 + self.penalty))
        origin, firm = np.indices((self.years + 1, self.firms)).reshape(2, -1)
        tables = []
        for ahead in (horizon, horizon + 1):
            expected = self.level + PERSISTENCE**ahead * weight * signal[origin, firm] + bias[firm] * ahead
            columns = {
                "firm": firm,
                "origin": 2000 + origin,
                "target": 2000 + origin + ahead,
                "analyst": size[origin + ahead, firm] * expected,
                "actual": outcome[origin + ahead, firm],
                "earnings": outcome[origin, firm],
                "signal": size[origin, firm] * signal[origin, firm],
                "size": size[origin, firm],
            }
            tables.append(pd.DataFrame(columns)[(origin > 0) | (ahead > horizon)])
        table = pd.concat(tables, ignore_index=True)
        return table[random.random(len(table)) >= self.missing]

    def _sizes(self, random: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        """A row for each year, and a column for each firm."""
        years, firms = shape
        sizes = np.tile(random.lognormal(0, self.size_spread, firms), (years, 1))
        if self.growing:
            for firm in np.flatnonzero(random.random(firms) < self.growing):
                sizes[random.integers(2, years) :, firm] *= 10
        return sizes

    def _own_shocks(self, random: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        if self.shocks == "skewed":
            return 1 - random.exponential(size=shape)
        if self.shocks == "fat-tailed":
            return random.standard_t(3, size=shape) / np.sqrt(3)
        return random.normal(size=shape)


def autoregression(shocks: np.ndarray, persistence: float) -> np.ndarray:
    """A stationary AR(1) with the shocks' own variance."""
    path = shocks.copy()
    for year in range(1, len(path)):
        path[year] = persistence * path[year - 1] + np.sqrt(1 - persistence**2) * shocks[year]
    return path
