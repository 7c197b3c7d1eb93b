"""Daily series of very different sizes, with a weekly season and a common shock."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter


@dataclass(frozen=True)
class Daily:
    series: int
    years: int

    def write(self, path: Path) -> None:
        random, days = np.random.default_rng(0), pd.date_range("2014-01-01", f"{2013 + self.years}-12-31")
        shocks = random.normal(size=(self.series, len(days))) + 0.5 * random.normal(size=len(days))
        season = 0.2 * np.sin(2 * np.pi * np.arange(len(days)) / 7)
        y = random.lognormal(3, 1, (self.series, 1)) * (1 + 0.1 * lfilter([1], [1, -0.8], shocks) + season)
        names = np.repeat([f"s{number}" for number in range(self.series)], len(days))
        pd.DataFrame({"id": names, "day": np.tile(days, self.series), "y": y.ravel()}).to_parquet(path)
