"""Gradient boosting."""

import json
from abc import ABC
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, PositiveInt

from fbrun import BatchForecaster, Floats, Forecaster, InputError, Panel, Regularization, Requires, Window
from fbrun_forecasters.extras import CUDA


@dataclass(frozen=True)
class BoostingOptions(Forecaster, ABC):
    """The options that all boosted models share. `Boosting` describes them."""

    n_estimators: Annotated[int, Field(ge=1, le=100_000)] = 100
    learning_rate: Annotated[float, Field(gt=0, le=2)] = 0.1
    max_depth: Annotated[int, Field(ge=1, le=16)] = 3
    min_samples_leaf: PositiveInt = 5

    learns_changes = True
    regularization = Regularization(("learning_rate", "max_depth", "n_estimators"), raising="less")
    auto = {"learning_rate": (0.01, 0.03, 0.07, 0.1, 0.2), "max_depth": (2, 3, 4, 6), "n_estimators": (100, 200, 300)}


@dataclass(frozen=True)
class Boosting(BoostingOptions, BatchForecaster):
    """Gradient-boosted trees, on bins that are finest in the tails.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    learning_rate : float
        The share of each tree's fit that is added.
    max_depth : int
        The greatest depth of a tree.
    min_samples_leaf : int
        The fewest training rows in a leaf.
    """

    heading = "boosting"
    releases_gil = True
    windows_at_once = 1

    @classmethod
    def forecast_many(cls, variants: Sequence[Self], windows: Sequence[Window]) -> Iterator[list[Floats]]:
        from fbrun_forecasters.bins import coded
        from fbrun_forecasters.boosted_trees import BoostedTrees

        for window in windows:
            trees = BoostedTrees(*coded(window.X_train, window.X_predict))
            y = window.y_train
            yield [
                trees.forecasts(y, each.n_estimators, each.learning_rate, each.max_depth, each.min_samples_leaf)
                for each in variants
            ]


@dataclass(frozen=True)
class XGBoosting(BoostingOptions, BatchForecaster):
    """Gradient-boosted trees (XGBoost) on a GPU, with bins cut as `gbm` cuts them.

    Parameters
    ----------
    n_estimators, learning_rate, max_depth, min_samples_leaf
        As for `Boosting`.
    device : {"cuda", "cpu"}
        Where to train. With "cuda" and no usable GPU, the run stops.
    """

    device: Literal["cpu", "cuda"] = "cuda"

    heading = "XGBoost"
    requires = Requires(("xgboost",), CUDA, cpu_equivalent="gbm")
    releases_gil = True
    windows_at_once = 1

    def check(self, panel: Panel) -> None:
        import xgboost

        if self.device == "cuda" and not xgboost.build_info()["USE_CUDA"]:
            raise InputError(f"This XGBoost was built without CUDA. Uninstall it and run {CUDA}, or use gbm.")

    @classmethod
    def forecast_many(cls, variants: Sequence[Self], windows: Sequence[Window]) -> Iterator[list[Floats]]:
        from fbrun_forecasters.bins import coded

        for window in windows:
            y = window.y_train
            train, new = coded(window.X_train, window.X_predict)
            yield [_at_unit_scale(y, partial(variant._boost, train, new, window.seed)) for variant in variants]

    def _boost(self, train: np.ndarray, new: np.ndarray, seed: int, y: Floats) -> ArrayLike:
        import xgboost

        parameters = {
            "objective": "reg:squarederror",
            "device": self.device,
            "tree_method": "hist",
            "learning_rate": self.learning_rate,
            "max_depth": self.max_depth,
            "min_child_weight": self.min_samples_leaf,  # each row weighs 1 under squared error
            "reg_lambda": 0,
            "base_score": 0,
            "max_bin": 1024,  # room for its quantile sketch to keep every code apart
            "nthread": 1,
            "seed": seed,
        }
        booster = xgboost.train(parameters, xgboost.DMatrix(train.T, y, nthread=1), self.n_estimators)
        # With no usable GPU, XGBoost moves to the CPU with only a warning.
        used = json.loads(booster.save_config())["learner"]["generic_param"]["device"]
        if not used.startswith(self.device):
            raise InputError(f"XGBoost could not use the GPU, and moved to the {used}. Check the driver, or use gbm.")
        return np.asarray(booster.predict(xgboost.DMatrix(new.T, nthread=1)))


@dataclass(frozen=True)
class SklearnBoosting(BoostingOptions):
    """scikit-learn's GradientBoostingRegressor, with exact splits: the reference for `gbm`.

    Parameters
    ----------
    n_estimators, learning_rate, max_depth, min_samples_leaf
        As for `Boosting`.
    """

    heading = "scikit-learn boosting"

    def forecast(self, window: Window) -> Floats:
        from sklearn.ensemble import GradientBoostingRegressor

        model = GradientBoostingRegressor(
            n_estimators=self.n_estimators,
            learning_rate=self.learning_rate,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf,
            random_state=window.seed,
        )
        return np.asarray(model.fit(window.X_train, window.y_train).predict(window.X_predict))


def _at_unit_scale(y: Floats, boost: Callable[[Floats], ArrayLike]) -> Floats:
    """Boost on standardized outcomes, since XGBoost works in single precision and has absolute tolerances."""
    level = y.mean()
    spread = y.std()
    forecasts = boost((y - level) / (spread or 1))
    return np.asarray(level + spread * np.asarray(forecasts, np.float64))
