"""The built-in forecasters."""

from fbrun import Forecaster, hookimpl
from fbrun_forecasters.average import Average
from fbrun_forecasters.boosting import Boosting, SklearnBoosting
from fbrun_forecasters.forest import Forest, SklearnForest
from fbrun_forecasters.linear import OLS, Ridge, SklearnRidge
from fbrun_forecasters.random_walk import RandomWalk

__all__ = [
    "OLS",
    "Average",
    "Boosting",
    "Forest",
    "RandomWalk",
    "Ridge",
    "SklearnBoosting",
    "SklearnForest",
    "SklearnRidge",
]


@hookimpl
def register_forecasters() -> dict[str, type[Forecaster]]:
    return {
        "ridge": Ridge,
        "gbm": Boosting,
        "rf": Forest,
        "sklearn_ridge": SklearnRidge,
        "sklearn_gbm": SklearnBoosting,
        "sklearn_rf": SklearnForest,
        "ols": OLS,
        "random_walk": RandomWalk,
        "average": Average,
    }
