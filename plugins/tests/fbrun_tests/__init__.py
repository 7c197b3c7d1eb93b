"""The built-in tests of forecast efficiency."""

from fbrun import EfficiencyTest, hookimpl
from fbrun_tests.accuracy import Accuracy
from fbrun_tests.averages import Averages
from fbrun_tests.cg import CoibionGorodnichenko
from fbrun_tests.compare import Compare
from fbrun_tests.encompassing import Encompassing
from fbrun_tests.fluctuation import Fluctuation
from fbrun_tests.frontier import Frontier
from fbrun_tests.importance import Importance
from fbrun_tests.influence import Influence
from fbrun_tests.levels import Levels
from fbrun_tests.mz import MincerZarnowitz
from fbrun_tests.nordhaus import Nordhaus
from fbrun_tests.orthogonality import Orthogonality
from fbrun_tests.real_effects import RealEffects
from fbrun_tests.real_time import RealTime
from fbrun_tests.revision_source import RevisionSource
from fbrun_tests.summary import Summary
from fbrun_tests.trend import Trend

__all__ = [
    "Accuracy",
    "Averages",
    "CoibionGorodnichenko",
    "Compare",
    "Encompassing",
    "Fluctuation",
    "Frontier",
    "Importance",
    "Influence",
    "Levels",
    "MincerZarnowitz",
    "Nordhaus",
    "Orthogonality",
    "RealEffects",
    "RealTime",
    "RevisionSource",
    "Summary",
    "Trend",
]


@hookimpl
def register_tests() -> dict[str, type[EfficiencyTest]]:
    return {
        "cg": CoibionGorodnichenko,
        "levels": Levels,
        "mz": MincerZarnowitz,
        "nordhaus": Nordhaus,
        "orthogonality": Orthogonality,
        "accuracy": Accuracy,
        "averages": Averages,
        "summary": Summary,
        "compare": Compare,
        "encompassing": Encompassing,
        "real_effects": RealEffects,
        "influence": Influence,
        "importance": Importance,
        "revision_source": RevisionSource,
        "real_time": RealTime,
        "frontier": Frontier,
        "trend": Trend,
        "fluctuation": Fluctuation,
    }


@hookimpl
def register_aliases() -> dict[str, list[str]]:
    return {"realized": ["investment_change"]}
