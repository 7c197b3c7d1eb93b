"""RAPIDS cuML's forest and ridge, with the options of their CPU twins."""

from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fbrun import Floats, Requires, Standardized, Window
from fbrun_forecasters.extras import CUDA
from fbrun_forecasters.forest import ForestOptions
from fbrun_forecasters.linear import RidgeOptions

_MOST_NODES_AT_ONCE = 512


@dataclass(frozen=True)
class CumlForest(ForestOptions):
    """cuML's random forest, on a GPU.

    Parameters
    ----------
    n_estimators, max_depth, min_samples_leaf, max_features, max_samples, min_samples
        As for `Forest`.
    n_bins : int
        The number of bins for each predictor. cuML cuts only at equal-count quantiles, which blurs the tails, so the
        default is the most that it allows.
    """

    n_bins: Annotated[int, Field(ge=2, le=1024)] = 1024

    heading = "cuML forest"
    device = "cuda"
    requires = Requires(("cuml",), CUDA, cpu_equivalent="rf", tolerance=0.2)

    def estimator(self, rows: int, seed: int) -> Any:
        """cuML's estimator, not yet fitted, for a window with this many training rows."""
        # cuML reads any type but a Python int as a fraction, and an int max_features as a count.
        return import_module("cuml.ensemble").RandomForestRegressor(
            n_estimators=int(self.n_estimators),
            max_depth=int(self.max_depth),
            min_samples_leaf=int(self.min_samples_leaf),
            max_features=float(self.max_features),
            max_samples=float(self.draws(rows) / rows),
            n_bins=int(min(self.n_bins, rows)),
            # Memory is reserved for this many nodes at once. Its default takes 2.7 GB, whatever the data.
            max_batch_size=int(min(2 ** (self.max_depth - 1), _MOST_NODES_AT_ONCE)),
            random_state=int(seed),
            output_type="numpy",
        )

    def forecast(self, window: Window) -> Floats:
        data = Standardized(window)  # so that single precision loses nothing that matters
        model = self.estimator(window.n_train, window.seed).fit(data.X.astype(np.float32), data.y.astype(np.float32))
        return data.in_units(np.ravel(model.predict(data.new.astype(np.float32))))


@dataclass(frozen=True)
class CumlRidge(RidgeOptions):
    """cuML's ridge regression, on a GPU.

    Parameters
    ----------
    alpha, penalty, standardize
        As for `Ridge`.
    """

    heading = "cuML ridge"
    device = "cuda"
    requires = Requires(("cuml",), CUDA, cpu_equivalent="ridge", tolerance=1e-6)

    def estimator(self, rows: int) -> Any:
        """cuML's estimator, not yet fitted, for a window with this many training rows."""
        # The data arrives centred. The faster eig solver squares the condition number, which raw dollars cannot bear.
        # With "auto", cuML uses eig wherever it can: it refuses a single predictor.
        return import_module("cuml.linear_model").Ridge(
            alpha=float(self.alpha_for(rows)),
            fit_intercept=False,
            solver="auto" if self.standardize else "svd",
            output_type="numpy",
        )

    def forecast(self, window: Window) -> Floats:
        data = Standardized(window)
        varies = data.spreads > 0
        coefficients = np.zeros(len(data.spreads))
        if varies.any():
            units = 1 if self.standardize else data.spreads[varies]
            model = self.estimator(window.n_train).fit(data.X[:, varies] * units, data.y)
            coefficients[varies] = np.ravel(model.coef_) * units
        return data.linear(coefficients)
