"""The built-in tests of forecast efficiency."""

from fbrun import EfficiencyTest, hookimpl
from fbrun_tests.accuracy import Accuracy
from fbrun_tests.cg import CoibionGorodnichenko
from fbrun_tests.compare import Compare
from fbrun_tests.levels import Levels
from fbrun_tests.mz import MincerZarnowitz
from fbrun_tests.orthogonality import Orthogonality

__all__ = ["Accuracy", "CoibionGorodnichenko", "Compare", "Levels", "MincerZarnowitz", "Orthogonality"]


@hookimpl
def register_tests() -> dict[str, type[EfficiencyTest]]:
    return {
        "cg": CoibionGorodnichenko,
        "levels": Levels,
        "mz": MincerZarnowitz,
        "orthogonality": Orthogonality,
        "accuracy": Accuracy,
        "compare": Compare,
    }
