"""Gradient boosting."""

from abc import ABC
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from fbrun import Floats, Forecaster, Regularization, Window

_BINS = 255
# Equal-count bins would blur the tails, where earnings data has its signal: hidden regularization.
_QUANTILES = (1 - np.cos(np.pi * np.arange(1, _BINS) / _BINS)) / 2


@dataclass(frozen=True)
class BoostingOptions(Forecaster, ABC):
    n_estimators: PositiveInt = 100
    learning_rate: Annotated[float, Field(gt=0, le=2)] = 0.1
    max_depth: Annotated[int, Field(ge=1, le=16)] = 3
    min_samples_leaf: PositiveInt = 5

    regularization = Regularization("learning_rate", raising="less")


@dataclass(frozen=True)
class Boosting(BoostingOptions):
    """Gradient-boosted trees (LightGBM), on bins that are finest in the tails."""

    releases_gil = True

    def forecast(self, window: Window) -> Floats:
        import lightgbm

        X, y = window.X_train, window.y_train
        edges = [bin_edges(column) for column in X.T]
        # LightGBM holds labels in float32 and has absolute tolerances, so it is given unit scale.
        level, spread = y.mean(), y.std()
        if not spread or not any(map(len, edges)):
            return np.full(len(window.predict_ids), level)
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
            "seed": window.seed,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(_coded(X, edges), (y - level) / spread)
        booster = lightgbm.train(parameters, data, self.n_estimators, keep_training_booster=True)
        return np.asarray(level + spread * np.asarray(booster.predict(_coded(window.X_predict, edges), num_threads=1)))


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
