"""The implied cost of capital, and the tests that judge forecasts and signals by stock returns."""

from fbrun import EfficiencyTest, hookimpl
from fbrun_valuation.api import icc
from fbrun_valuation.characteristics import CHARACTERISTIC_LABELS, CHARACTERISTICS, Characteristics
from fbrun_valuation.correlations import Correlations
from fbrun_valuation.deciles import Deciles
from fbrun_valuation.erc import EarningsResponse
from fbrun_valuation.models import MODEL_LABELS, MODELS, Valuation
from fbrun_valuation.portfolios.portfolios import Portfolios
from fbrun_valuation.rates import Rates
from fbrun_valuation.yields import EarningsYields

__all__ = [
    "CHARACTERISTICS",
    "CHARACTERISTIC_LABELS",
    "MODELS",
    "MODEL_LABELS",
    "Characteristics",
    "Correlations",
    "Deciles",
    "EarningsResponse",
    "EarningsYields",
    "Portfolios",
    "Rates",
    "Valuation",
    "icc",
]


@hookimpl
def register_tests() -> dict[str, type[EfficiencyTest]]:
    return {
        "icc": Rates,
        "portfolios": Portfolios,
        "deciles": Deciles,
        "icc_correlations": Correlations,
        "characteristics": Characteristics,
        "earnings_yields": EarningsYields,
        "erc": EarningsResponse,
    }


@hookimpl
def register_aliases() -> dict[str, list[str]]:
    return {"realized": [f"return_{years}" for years in range(1, 6)]}
