"""Internet Appendix C of "Behavioral Machine Learning? Regularization and Forecast Bias"."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat

from fbrun import Dataset, Floats, Inputs, Source
from fbrun_sources.labels import FIRMS
from fbrun_sources.processes import MOST_PERIODS, autoregression, check_size, panel_of
from fbrun_sources.signals import Persistence

_BURN_IN = 201
_MEASUREMENT_PERSISTENCE = 0.9


@dataclass(frozen=True)
class Equilibrium(Source):
    """Firms issue shares to investors who heed analysts, some of them biased. Not real data.

    The defaults are Table OA10's. All firms share the aggregate profitability. A year's profitability, aggregate
    profitability and shares predict the next year's profitability.

    Parameters
    ----------
    firms, periods : int
        The size of the panel. The periods follow a burn-in of 201.
    aggregate_persistence, aggregate_sd : float
        The autocorrelation of log aggregate profitability, and the standard deviation of its shocks.
    persistence, sd, mean : float
        The same for a firm's own profitability, and its mean.
    signal_sd, supply_sd : float
        The standard deviations of the noise in analysts' signals, and in the supply of shares.
    overreaction : float
        Theta: how far biased analysts overreact to the last shock.
    rational_share : float
        Lambda: the share of analysts who are not biased.
    risk_aversion, riskless_return : float
        Investors' risk aversion, and the gross return on the riskless asset.
    issuance_cost : float
        Phi: the cost of changing the number of shares.
    measurement_sd : float
        Shares are observed with an error. This is the standard deviation of the shocks to its log.
    """

    firms: Annotated[int, Field(ge=1)] = 1000
    periods: Annotated[int, Field(ge=3, le=MOST_PERIODS)] = 99
    aggregate_persistence: Persistence = 0.5
    aggregate_sd: NonNegativeFloat = 1.0
    persistence: Persistence = 0.5
    sd: PositiveFloat = 20.0
    mean: float = 10.0
    signal_sd: PositiveFloat = 0.8
    supply_sd: PositiveFloat = 1.0
    overreaction: float = 1.0
    rational_share: Annotated[float, Field(ge=0, le=1)] = 1.0
    risk_aversion: PositiveFloat = 0.5
    riskless_return: PositiveFloat = 1.0
    issuance_cost: NonNegativeFloat = 0.1
    measurement_sd: Annotated[float, Field(ge=0, le=5)] = 0.0

    @property
    def simulated(self) -> bool:
        return True

    def __post_init__(self) -> None:
        check_size(self.firms * (self.periods + _BURN_IN))

    def load(self, inputs: Inputs) -> tuple[pd.DataFrame, Dataset]:
        random = np.random.default_rng(inputs.seed)
        length = _BURN_IN + self.periods
        aggregate = np.exp(autoregression(random.normal(0, self.aggregate_sd, (length, 1)), self.aggregate_persistence))
        shocks, errors = random.normal(size=(2, length, self.firms))
        profitability = self.mean + autoregression(self.sd * shocks, self.persistence)
        shares = np.zeros_like(profitability)
        for t in range(1, length):
            shares[t] = self.issued(aggregate[t], profitability[t - 1], self.sd * shocks[t - 1], shares[t - 1])
        error = np.exp(autoregression(self.measurement_sd * errors, _MEASUREMENT_PERSISTENCE))
        observed = shares + error - np.exp(self.measurement_sd**2 / 2)
        columns = {"profitability": profitability, "aggregate": aggregate, "shares": observed}
        table = panel_of(**{name: values[_BURN_IN:] for name, values in columns.items()})
        inputs.labels.update(FIRMS)
        return table, Dataset(
            entity="firm",
            time="year",
            outcome="profitability",
            known_at="year",
            predictors=tuple(columns),
            frequency="annual",
        )

    def issued(self, aggregate: Floats, last_profitability: Floats, last_shock: Floats, last_shares: Floats) -> Floats:
        """Each firm's number of shares this year, by equation OA10."""
        signal_precision = self.signal_sd**-2
        price_precision = (signal_precision / (self.risk_aversion * aggregate * self.supply_sd)) ** 2
        precision = self.sd**-2 + signal_precision + price_precision
        expected = (1 - self.persistence) * self.mean + self.persistence * last_profitability
        bias = (1 - self.rational_share) * self.overreaction * self.persistence * last_shock
        discounted = aggregate / (precision * self.riskless_return)
        gain = discounted * (precision * expected + signal_precision * bias) + self.issuance_cost * last_shares
        return np.asarray(gain / (2 * self.risk_aversion * aggregate * discounted + self.issuance_cost), np.float64)
