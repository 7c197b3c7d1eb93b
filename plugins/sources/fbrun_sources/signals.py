"""Section 2 of "Behavioral Machine Learning? Regularization and Forecast Bias"."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat

from fbrun import Dataset, Inputs, Source
from fbrun_sources.labels import FIRMS
from fbrun_sources.processes import MOST_PERIODS, autoregression, check_size, panel_of

Persistence = Annotated[float, Field(gt=-1, lt=1)]


@dataclass(frozen=True)
class Signals(Source):
    """The paper's theory: a persistent fundamental of variance 1, seen through a noisy signal. Not real data.

        outcome = fundamental + shock,    signal = fundamental + noise

    The forecaster `theorist` follows equation 7, times `reaction`. The signal is the only predictor.

    Parameters
    ----------
    firms, periods, horizons : int
        The size of the panel, and how many periods ahead it is forecast.
    persistence, noise_persistence : float
        The autocorrelations of the fundamental and of the noise.
    noise_variance, shock_variance : float
        The variances of the signal's noise and of the outcome's shock.
    penalty : float
        The theorist's ridge penalty, as a share of the signal's variance.
    reaction : float
        Above 1, the theorist overreacts on purpose.
    """

    firms: Annotated[int, Field(ge=1)] = 1000
    periods: Annotated[int, Field(ge=3, le=MOST_PERIODS)] = 40
    horizons: Annotated[int, Field(ge=1, le=6)] = 3
    persistence: Persistence = 0.9
    noise_persistence: Persistence = 0.5
    noise_variance: NonNegativeFloat = 0.25
    shock_variance: NonNegativeFloat = 0.25
    penalty: NonNegativeFloat = 0.0
    reaction: PositiveFloat = 1.0

    @property
    def simulated(self) -> bool:
        return True

    def __post_init__(self) -> None:
        check_size(self.firms * self.periods * self.horizons)

    def load(self, inputs: Inputs) -> tuple[pd.DataFrame, Dataset]:
        shape = (3, self.periods + self.horizons, self.firms)
        news, error, shock = np.random.default_rng(inputs.seed).normal(size=shape)
        fundamental = autoregression(news * np.sqrt(1 - self.persistence**2), self.persistence)
        noise = autoregression(error * np.sqrt(1 - self.noise_persistence**2), self.noise_persistence)
        signal = (fundamental + np.sqrt(self.noise_variance) * noise)[: self.periods]
        outcome = fundamental + np.sqrt(self.shock_variance) * shock
        weight = self.reaction / ((1 + self.noise_variance) * (1 + self.penalty))
        parts = []
        for horizon in range(1, self.horizons + 1):
            forecast = self.persistence**horizon * weight * signal
            actual = outcome[horizon:][: self.periods]
            rows = panel_of(signal=signal, theorist=forecast, actual=actual)
            parts.append(rows.assign(target=rows.year + pd.DateOffset(years=horizon), horizon=horizon))
        inputs.labels.update(FIRMS, outcome="a fundamental of variance 1, plus a shock")
        return pd.concat(parts, ignore_index=True), Dataset(
            entity="firm",
            time="year",
            target="target",
            outcome="actual",
            known_at="target",
            horizon_column="horizon",
            given=("theorist",),
            predictors=("signal",),
            frequency="annual",
        )
