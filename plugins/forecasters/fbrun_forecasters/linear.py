"""Ridge and least squares."""

from abc import ABC
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import NonNegativeFloat

from fbrun import BatchForecaster, Floats, Forecaster, Regularization, Standardized, Window

_PAPER_ALPHA = 30.0


@dataclass(frozen=True)
class RidgeOptions(Forecaster, ABC):
    alpha: NonNegativeFloat = _PAPER_ALPHA
    """The penalty on the sum of squared coefficients, as in scikit-learn."""
    penalty: NonNegativeFloat | None = None
    """The same per training row (the theory's lambda), so it does not fade as a window grows. Replaces alpha."""
    standardize: bool = True

    regularization = Regularization(("alpha", "penalty"), raising="more")
    auto = {
        "alpha": (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1e3, 3e3, 1e4, 3e4, 1e5),
        "penalty": (1e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10),
    }

    def __post_init__(self) -> None:
        if self.penalty is not None and self.alpha != _PAPER_ALPHA:
            raise ValueError("alpha and penalty set the same thing. Give only one.")

    def alpha_for(self, rows: int) -> float:
        return self.alpha if self.penalty is None else self.penalty * rows


@dataclass(frozen=True)
class Ridge(RidgeOptions, BatchForecaster):
    """Ridge regression on standardized predictors, with an unpenalized intercept."""

    releases_gil = True

    @classmethod
    def forecast_many(cls, variants: Sequence[Self], windows: Sequence[Window]) -> Iterator[list[Floats]]:
        for window in windows:
            moments = _Moments(window)
            yield [moments.predict(ridge.alpha_for(window.n_train), ridge.standardize) for ridge in variants]


@dataclass(frozen=True)
class OLS(Forecaster):
    """Least squares. Collinear predictors share their coefficient."""

    releases_gil = True

    def forecast(self, window: Window) -> Floats:
        return _Moments(window).predict(alpha=0, standardize=True)


@dataclass(frozen=True)
class SklearnRidge(RidgeOptions):
    """scikit-learn's Ridge: the reference for `ridge`."""

    def forecast(self, window: Window) -> Floats:
        from sklearn.linear_model import Ridge as Model
        from sklearn.preprocessing import StandardScaler

        scaler = StandardScaler(with_std=self.standardize)
        model = Model(self.alpha_for(window.n_train)).fit(scaler.fit_transform(window.X_train), window.y_train)
        # Not model.predict, whose rounding of a row depends on how many others there are.
        new = np.ascontiguousarray(scaler.transform(window.X_predict))
        return np.asarray((new * model.coef_).sum(axis=1) + model.intercept_)


class _Moments:
    """One window's cross-products. Their eigendecomposition serves every penalty."""

    def __init__(self, window: Window) -> None:
        self.data = data = Standardized(window)
        self.gram, self.cross = data.X.T @ data.X, data.X.T @ data.y
        self.values, self.vectors = np.linalg.eigh(self.gram)

    def predict(self, alpha: float, standardize: bool) -> Floats:
        if standardize or not alpha:
            return self.data.linear(_solve(self.values, self.vectors, self.cross, alpha))
        # The penalty is on raw coefficients. Rescale to a unit diagonal, so that no column is lost to rounding.
        system = self.gram + np.diag(alpha / np.where(self.data.spreads, self.data.spreads, 1) ** 2)
        size = np.sqrt(np.diag(system))
        values, vectors = np.linalg.eigh(system / np.outer(size, size))
        return self.data.linear(_solve(values, vectors, self.cross / size, 0) / size)


def _solve(values: Floats, vectors: Floats, cross: Floats, alpha: float) -> Floats:
    real = values > values.max(initial=0) * len(values) * 1e-14  # the others are collinearity plus rounding
    return np.asarray(vectors[:, real] @ (vectors[:, real].T @ cross / (values[real] + alpha)))
