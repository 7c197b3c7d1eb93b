"""Gradient boosting."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, PositiveInt

from fbrun import BatchForecaster, Floats, Forecaster, InputError, Panel, Regularization, Requires, Window
from fbrun_forecasters.extras import CUDA

_BINS = 255
# Equal-count bins would blur the tails, where earnings data has its signal: hidden regularization.
_QUANTILES = (1 - np.cos(np.pi * np.arange(1, _BINS) / _BINS)) / 2


@dataclass(frozen=True)
class BoostingOptions(Forecaster, ABC):
    n_estimators: PositiveInt = 100
    learning_rate: Annotated[float, Field(gt=0, le=2)] = 0.1
    max_depth: Annotated[int, Field(ge=1, le=16)] = 3
    min_samples_leaf: PositiveInt = 5

    regularization = Regularization(("learning_rate", "max_depth", "n_estimators"), raising="less")
    auto = {"learning_rate": (0.01, 0.03, 0.07, 0.1, 0.2), "max_depth": (2, 3, 4, 6), "n_estimators": (100, 200, 300)}


@dataclass(frozen=True)
class _Binned(BoostingOptions, BatchForecaster):
    """Boosting on our own bin codes, which all variants share."""

    releases_gil = True

    @abstractmethod
    def _boost(self, X: np.ndarray, y: Floats, new: np.ndarray, seed: int) -> ArrayLike: ...

    @classmethod
    def forecast_many(cls, variants: Sequence[Self], windows: Sequence[Window]) -> Iterator[list[Floats]]:
        for window in windows:
            X, y = window.X_train, window.y_train
            edges = [bin_edges(column) for column in X.T]
            X, new = _coded(X, edges), _coded(window.X_predict, edges)
            # The libraries hold labels in float32 and have absolute tolerances, so they are given unit scale.
            level, spread = y.mean(), y.std()
            if spread and any(map(len, edges)):
                fits = [variant._boost(X, (y - level) / spread, new, window.seed) for variant in variants]
                yield [level + spread * np.asarray(fit, np.float64) for fit in fits]
            else:
                yield [np.full(len(new), level)] * len(variants)


@dataclass(frozen=True)
class Boosting(_Binned):
    """Gradient-boosted trees (LightGBM), on bins that are finest in the tails."""

    def _boost(self, X: np.ndarray, y: Floats, new: np.ndarray, seed: int) -> ArrayLike:
        import lightgbm

        parameters = {
            "objective": "regression",
            "learning_rate": self.learning_rate,
            "max_depth": self.max_depth,
            "num_leaves": 2**self.max_depth,
            "min_data_in_leaf": self.min_samples_leaf,
            "max_bin": _BINS + 1,
            "min_data_in_bin": 1,
            "bin_construct_sample_cnt": len(y),
            "feature_pre_filter": False,
            "enable_bundle": False,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": 1,
            "seed": seed,
            "verbosity": -1,
        }
        booster = lightgbm.train(parameters, lightgbm.Dataset(X, y), self.n_estimators, keep_training_booster=True)
        return np.asarray(booster.predict(new, num_threads=1))


@dataclass(frozen=True)
class XGBoosting(_Binned):
    """Gradient-boosted trees (XGBoost) on a GPU, with the bins of `gbm`."""

    device: Literal["cpu", "cuda"] = "cuda"

    requires = Requires(("xgboost",), CUDA, cpu_equivalent="gbm")

    def check(self, panel: Panel) -> None:
        import xgboost

        if self.device == "cuda" and not xgboost.build_info()["USE_CUDA"]:
            raise InputError(f"This XGBoost was built without CUDA. Uninstall it and run {CUDA}, or use gbm.")

    def _boost(self, X: np.ndarray, y: Floats, new: np.ndarray, seed: int) -> ArrayLike:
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
            "max_bin": 4 * _BINS,  # room for its quantile sketch to keep every code apart
            "nthread": 1,
            "seed": seed,
        }
        booster = xgboost.train(parameters, xgboost.DMatrix(X, y, nthread=1), self.n_estimators)
        # With no usable GPU, XGBoost moves to the CPU with only a warning.
        used = json.loads(booster.save_config())["learner"]["generic_param"]["device"]
        if not used.startswith(self.device):
            raise InputError(f"XGBoost could not use the GPU, and moved to the {used}. Check the driver, or use gbm.")
        return np.asarray(booster.predict(xgboost.DMatrix(new, nthread=1)))


@dataclass(frozen=True)
class SklearnBoosting(BoostingOptions):
    """scikit-learn's GradientBoostingRegressor, with exact splits: the reference for `gbm`."""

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


def bin_edges(column: Floats) -> Floats:
    """Midpoints between neighbouring values, as an exact tree would cut: all of them if there is room."""
    ordered = np.sort(column)
    rises = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(rises) >= _BINS:
        wanted = np.searchsorted(rises, (_QUANTILES * (len(ordered) - 1)).astype(np.int64))
        rises = rises[np.unique(np.minimum(wanted, len(rises) - 1))]
    return (ordered[rises] + ordered[rises + 1]) / 2


def _coded(X: Floats, edges: list[Floats]) -> np.ndarray:
    return np.array([np.searchsorted(cuts, column) for cuts, column in zip(edges, X.T, strict=True)], np.float32).T
