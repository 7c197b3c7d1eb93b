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
    """The options that all forests share. `Forest` describes them."""

    n_estimators: Annotated[int, Field(ge=1, le=100_000)] = 200
    max_depth: Annotated[int, Field(ge=1, le=64)] = 7
    min_samples_leaf: PositiveInt = 5
    max_features: Share = 1.0
    max_samples: Share = 0.05
    min_samples: PositiveInt = 1000

    learns_changes = True
    regularization = Regularization(("max_depth",), raising="less")
    auto = {"max_depth": (4, 6, 8, 10), "min_samples_leaf": (2, 5, 20), "max_features": (0.33, 0.67, 1.0)}

    def draws(self, rows: int) -> int:
        """How many rows each tree draws, from a window with this many training rows."""
        return min(rows, max(self.min_samples, round(self.max_samples * rows)))


@dataclass(frozen=True)
class Forest(ForestOptions):
    """A random forest of exact CART trees, compiled for many small fits.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_depth : int
        The greatest depth of a tree.
    min_samples_leaf : int
        The fewest distinct training rows in a leaf.
    max_features : float
        The share of the predictors that each split may choose from.
    max_samples : float
        The share of the training rows that each tree draws, with replacement.
    min_samples : int
        The fewest rows that each tree draws, unless the window has fewer.
    """

    heading = "random forest"
    releases_gil = True

    def forecast(self, window: Window) -> Floats:
        from fbrun_forecasters.trees import Trees

        trees = Trees(window.X_train, window.y_train, window.X_predict)
        random = np.random.default_rng(window.seed)
        rows = window.n_train
        choices = max(1, int(self.max_features * len(window.predictors)))
        total = np.zeros(window.n_predict)
        for start in range(0, self.n_estimators, _TREES_AT_ONCE):
            count = min(_TREES_AT_ONCE, self.n_estimators - start)
            samples = random.integers(rows, size=(count, self.draws(rows)), dtype=np.uint32)
            total += trees.grow(samples, self.max_depth, self.min_samples_leaf, choices, random)
        return total / self.n_estimators


@dataclass(frozen=True)
class SklearnForest(ForestOptions):
    """scikit-learn's RandomForestRegressor: the reference for `rf`.

    Parameters
    ----------
    n_estimators, max_depth, min_samples_leaf, max_features, max_samples, min_samples
        As for `Forest`.
    """

    heading = "scikit-learn forest"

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
