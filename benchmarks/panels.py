"""Short simulated panels whose true slope is known, for measuring bias, size and power."""

from dataclasses import dataclass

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

    def true_slope(self) -> float:
        """Equation 10."""
        rho, rho_noise = PERSISTENCE, NOISE_PERSISTENCE
        penalty = self.penalty * (1 + self.noise)
        above = (1 - rho**2) * penalty - rho * (rho - rho_noise) * self.noise
        return above / (1 - rho**2 + (1 + rho**2 - 2 * rho * rho_noise) * self.noise)

    def panel(self, seed: int, horizon: int = 1) -> pd.DataFrame:
        """A forecast table with `years` errors and revisions for each firm at `horizon`."""
        random, shape = np.random.default_rng(seed), (self.years + horizon + 2, self.firms)
        size = random.lognormal(0, self.size_spread, self.firms)
        shocks = random.normal(size=shape)
        shocks += self.common * random.normal(1, 1, self.firms) * random.normal(size=(shape[0], 1))
        fundamental = _autoregression(shocks, PERSISTENCE)
        signal = fundamental + np.sqrt(self.noise) * _autoregression(random.normal(size=shape), NOISE_PERSISTENCE)
        outcome = size * (fundamental + 0.3 * random.normal(size=shape))
        bias = self.optimism * random.normal(size=self.firms)
        weight = 1 / ((1 + self.noise) * (1 + self.penalty))
        origin, firm = np.indices((self.years + 1, self.firms)).reshape(2, -1)
        tables = [
            pd.DataFrame(
                {
                    "firm": firm,
                    "origin": 2000 + origin,
                    "target": 2000 + origin + ahead,
                    "analyst": size[firm] * (PERSISTENCE**ahead * weight * signal[origin, firm] + bias[firm] * ahead),
                    "actual": outcome[origin + ahead, firm],
                    "earnings": outcome[origin, firm],
                    "signal": size[firm] * signal[origin, firm],
                    "size": size[firm],
                }
            )[(origin > 0) | (ahead > horizon)]
            for ahead in (horizon, horizon + 1)
        ]
        table = pd.concat(tables, ignore_index=True)
        return table[random.random(len(table)) >= self.missing]


def _autoregression(shocks: np.ndarray, persistence: float) -> np.ndarray:
    """A stationary AR(1) with the shocks' own variance."""
    path = shocks.copy()
    for year in range(1, len(path)):
        path[year] = persistence * path[year - 1] + np.sqrt(1 - persistence**2) * shocks[year]
    return path
