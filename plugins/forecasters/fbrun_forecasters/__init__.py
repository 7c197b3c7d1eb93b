"""The built-in forecasters."""

from fbrun import Forecaster, hookimpl
from fbrun_forecasters.average import Average
from fbrun_forecasters.boosting import Boosting, SklearnBoosting, XGBoosting
from fbrun_forecasters.cuml_models import CumlForest, CumlRidge
from fbrun_forecasters.earnings import HVZ, EarningsPersistence, ResidualIncome
from fbrun_forecasters.forest import Forest, SklearnForest
from fbrun_forecasters.linear import OLS, Ridge, SklearnRidge
from fbrun_forecasters.mlp import MLP
from fbrun_forecasters.random_walk import RandomWalk
from fbrun_forecasters.sparse import ElasticNet, Lasso

__all__ = [
    "HVZ",
    "MLP",
    "OLS",
    "Average",
    "Boosting",
    "CumlForest",
    "CumlRidge",
    "EarningsPersistence",
    "ElasticNet",
    "Forest",
    "Lasso",
    "RandomWalk",
    "ResidualIncome",
    "Ridge",
    "SklearnBoosting",
    "SklearnForest",
    "SklearnRidge",
    "XGBoosting",
]


@hookimpl
def register_forecasters() -> dict[str, type[Forecaster]]:
    return {
        "ridge": Ridge,
        "gbm": Boosting,
        "rf": Forest,
        "mlp": MLP,
        "cuml_ridge": CumlRidge,
        "cuml_rf": CumlForest,
        "xgb_gbm": XGBoosting,
        "sklearn_ridge": SklearnRidge,
        "sklearn_gbm": SklearnBoosting,
        "sklearn_rf": SklearnForest,
        "ols": OLS,
        "lasso": Lasso,
        "elastic_net": ElasticNet,
        "random_walk": RandomWalk,
        "hvz": HVZ,
        "ep": EarningsPersistence,
        "ri": ResidualIncome,
        "average": Average,
    }
