"""Random forests."""

from abc import ABC
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from fbrun import Floats, Forecaster, Regularization, Window

Share = Annotated[float, Field(gt=0, le=1)]
_TREES_AT_ONCE = 50


@dataclass(frozen=True)
class ForestOptions(Forecaster, ABC):
    n_estimators: Annotated[int, Field(ge=1, le=100_000)] = 200
    max_depth: Annotated[int, Field(ge=1, le=64)] = 7
    min_samples_leaf: PositiveInt = 5
    max_features: Share = 1.0
    """The share of predictors that each split may choose from."""
    max_samples: Share = 0.05
    """Each tree draws this share of the rows, with replacement, ..."""
    min_samples: PositiveInt = 1000
    """... but at least this many, or as many as there are."""

    regularization = Regularization(("max_depth",), raising="less")
    auto = {"max_depth": (4, 6, 8, 10), "min_samples_leaf": (2, 5, 20), "max_features": (0.33, 0.67, 1.0)}

    def draws(self, rows: int) -> int:
        return min(rows, max(self.min_samples, round(self.max_samples * rows)))


@dataclass(frozen=True)
class Forest(ForestOptions):
    """A random forest of exact CART trees, compiled for many small fits."""

    releases_gil = True

    def forecast(self, window: Window) -> Floats:
        from fbrun_forecasters.trees import Trees

        trees = Trees(window.X_train, window.y_train, window.X_predict)
        random, rows = np.random.default_rng(window.seed), window.n_train
        counts = [min(_TREES_AT_ONCE, left) for left in range(self.n_estimators, 0, -_TREES_AT_ONCE)]
        samples = (random.integers(rows, size=(count, self.draws(rows)), dtype=np.uint32) for count in counts)
        choices = max(1, int(self.max_features * len(window.predictors)))
        forecasts = (trees.grow(sample, self.max_depth, self.min_samples_leaf, choices, random) for sample in samples)
        return sum(forecasts, np.zeros(window.n_predict)) / self.n_estimators


@dataclass(frozen=True)
class SklearnForest(ForestOptions):
    """scikit-learn's RandomForestRegressor: the reference for `rf`."""

    def forecast(self, window: Window) -> Floats:
        from sklearn.ensemble import RandomForestRegressor

        model = RandomForestRegressor(
            n_estimators=self.n_estimators,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf,
            max_features=self.max_features,
            max_samples=self.draws(window.n_train),
            random_state=window.seed,
        )
        return np.asarray(model.fit(window.X_train, window.y_train).predict(window.X_predict))
