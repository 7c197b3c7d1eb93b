from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from fbrun import Bench, Claim, Dataset, Exhibit, Study
from fbrun_studies.cost_of_capital import earnings, rates
from fbrun_studies.cost_of_capital.claims import BACKGROUND, built_in, claims_about
from fbrun_studies.cost_of_capital.grids import Grids
from fbrun_studies.journal import HOLM_NOTE

_EXHIBITS: dict[str, Callable[[Grids], Exhibit]] = {
    "Table 1: The network's predictors": earnings.predictors,
    "Table 2: Earnings forecasts over market equity": earnings.forecasts,
    "Table 3: The network against the linear model": earnings.against_linear,
    "Table 4: Returns by decile of the composite implied cost of capital": rates.deciles,
    "Table 5: The five valuation models": rates.each_model,
    "Table 6: Returns, the implied cost of capital, and characteristics": rates.characteristics,
    "Table 7: Does the network add to the analysts?": earnings.encompassing,
    "Table 8: The network against the analysts": earnings.against_analysts,
    "Table 9: The network on the linear model's six variables": earnings.six_variables,
}


@dataclass(frozen=True)
class CostOfCapitalStudy(Study):
    """Deep-learning earnings forecasts and the implied cost of capital: the dissertation's Tables 1-9.

    Parameters
    ----------
    network, linear : str
        The two forecasters that are compared. Any can take either place.
    published : bool
        Whether to quote the dissertation's figures beneath the study's.
    """

    network: str = "mlp"
    linear: str = "hvz"
    published: bool = False

    title = "Earnings forecasts and the implied cost of capital"
    data = "simulated_annual"
    dataset = Dataset(window="119m", window_by="known_at", refit="1y")
    preamble = f"Each finding is at the 5% level. {HOLM_NOTE}"
    background = BACKGROUND

    def __post_init__(self) -> None:
        if self.network == self.linear:
            raise ValueError("network and linear must be two different forecasters.")

    def claims(self) -> Sequence[Claim]:
        return claims_about(self.network)

    def built_in(self, bench: Bench) -> Sequence[str]:
        return built_in(bench.source)

    def exhibits(self) -> Mapping[str, Callable[[Bench], Exhibit]]:
        return {title: partial(self._exhibit, make) for title, make in _EXHIBITS.items()}

    def _exhibit(self, make: Callable[[Grids], Exhibit], bench: Bench) -> Exhibit:
        return make(Grids(bench, self.network, self.linear, self.published))
