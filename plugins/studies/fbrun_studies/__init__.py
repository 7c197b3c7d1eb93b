"""The built-in studies, and the paper's theory."""

from fbrun import Study, hookimpl
from fbrun_studies.cost_of_capital.study import CostOfCapitalStudy
from fbrun_studies.monte_carlo import MonteCarloStudy
from fbrun_studies.regularization.study import RegularizationStudy
from fbrun_studies.signal_model import SignalModel
from fbrun_studies.spillover.study import SpilloverStudy
from fbrun_studies.theory import TheoryStudy

__all__ = [
    "CostOfCapitalStudy",
    "MonteCarloStudy",
    "RegularizationStudy",
    "SignalModel",
    "SpilloverStudy",
    "TheoryStudy",
]


@hookimpl
def register_studies() -> dict[str, type[Study]]:
    return {
        "regularization": RegularizationStudy,
        "theory": TheoryStudy,
        "monte-carlo": MonteCarloStudy,
        "cost-of-capital": CostOfCapitalStudy,
        "spillover": SpilloverStudy,
    }
