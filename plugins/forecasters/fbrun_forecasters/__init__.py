"""The built-in forecasters."""

from fbrun import Forecaster, hookimpl
from fbrun_forecasters.autoregression import Autoregression
from fbrun_forecasters.average import Average
from fbrun_forecasters.boosting import Boosting, SklearnBoosting, XGBoosting
from fbrun_forecasters.cuml_models import CumlForest, CumlRidge
from fbrun_forecasters.earnings import HVZ, EarningsPersistence, ResidualIncome
from fbrun_forecasters.forest import Forest, SklearnForest
from fbrun_forecasters.lgbm import LightGBM
from fbrun_forecasters.linear import OLS, Ridge, SklearnRidge
from fbrun_forecasters.mlp import MLP
from fbrun_forecasters.random_walk import RandomWalk
from fbrun_forecasters.seasonal_walk import SeasonalWalk
from fbrun_forecasters.sparse import ElasticNet, Lasso

__all__ = [
    "HVZ",
    "MLP",
    "OLS",
    "Autoregression",
    "Average",
    "Boosting",
    "CumlForest",
    "CumlRidge",
    "EarningsPersistence",
    "ElasticNet",
    "Forest",
    "Lasso",
    "LightGBM",
    "RandomWalk",
    "ResidualIncome",
    "Ridge",
    "SeasonalWalk",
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
        "lgbm": LightGBM,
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
        "seasonal_walk": SeasonalWalk,
        "ar": Autoregression,
        "hvz": HVZ,
        "ep": EarningsPersistence,
        "ri": ResidualIncome,
        "average": Average,
    }
