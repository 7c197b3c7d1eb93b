"""The annual panel with no files of the user's."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import pandas as pd
from pydantic import Field

from fbrun import Dataset, Inputs, Source
from fbrun_sources.wrds.annual.source import Annual, View
from fbrun_sources.wrds.simulation import exports
from fbrun_sources.wrds.simulation.market import RATE_SPREAD, Market


@dataclass(frozen=True)
class SimulatedAnnual(Source):
    """`wrds_annual`, built from simulated raw tables. `true_rate` is the discount rate in each price. Not real data.

    Parameters
    ----------
    firms : int
        How many are listed at any time.
    first_year, last_year : int
        The years that the tables cover.
    rate_spread : float
        Firms' discount rates lie within this of 9%.
    view : {"accounts", "analysts", "quarterly"}
        As in `Annual`.
    """

    firms: Annotated[int, Field(ge=10, le=10_000)] = 500
    first_year: Annotated[int, Field(ge=1966, le=2058)] = 1990
    last_year: Annotated[int, Field(ge=1966, le=2058)] = 2018
    rate_spread: Annotated[float, Field(ge=0, le=0.08)] = RATE_SPREAD
    view: View = "accounts"

    def __post_init__(self) -> None:
        if self.last_year <= self.first_year:
            raise ValueError("last_year must come after first_year.")

    @property
    def simulated(self) -> bool:
        return True

    def load(self, inputs: Inputs) -> tuple[pd.DataFrame, Dataset]:
        market = Market(self.firms, self.first_year, self.last_year, inputs.seed, self.rate_spread)
        with TemporaryDirectory() as folder:
            exports.write(market, Path(folder), "legacy", "parquet", monthly_predictors=False)
            table, roles = Annual(Path(folder), self.view).load(replace(inputs, files={}))
        table["true_rate"] = table.gvkey.map(market.firms.set_index("gvkey").rate)
        return table, roles.model_copy(update={"realized": (*roles.realized, "true_rate")})
