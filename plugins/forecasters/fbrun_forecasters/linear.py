"""Ridge and least squares."""

from abc import ABC
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import NonNegativeFloat

from fbrun import Floats, Forecaster, Regularization, Window

_PAPER_ALPHA = 30.0
_CONSTANT = 1e-12  # spread, relative to size, that is only rounding


@dataclass(frozen=True)
class RidgeOptions(Forecaster, ABC):
    alpha: NonNegativeFloat = _PAPER_ALPHA
    """The penalty on the sum of squared coefficients, as in scikit-learn."""
    penalty: NonNegativeFloat | None = None
    """The same per training row (the theory's lambda), so it does not fade as a window grows. Replaces alpha."""
    standardize: bool = True

    regularization = Regularization("alpha", raising="more")

    def __post_init__(self) -> None:
        if self.penalty is not None and self.alpha != _PAPER_ALPHA:
            raise ValueError("alpha and penalty set the same thing. Give only one.")

    def alpha_for(self, rows: int) -> float:
        return self.alpha if self.penalty is None else self.penalty * rows


@dataclass(frozen=True)
class Ridge(RidgeOptions):
    """Ridge regression on standardized predictors, with an unpenalized intercept."""

    releases_gil = True

    def forecast(self, window: Window) -> Floats:
        return next(self.forecast_many([self], [window]))[0]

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
        return _row_by_row(scaler.transform(window.X_predict), model.coef_) + float(model.intercept_)


class _Moments:
    """One window's standardized cross-products. Their eigendecomposition serves every penalty."""

    def __init__(self, window: Window) -> None:
        X, y = window.X_train, window.y_train
        centre, self.level = X.mean(axis=0), float(y.mean())
        X -= centre  # first, since dollar amounts would lose their digits in raw squares
        gram = X.T @ X
        spread = np.sqrt(np.diag(gram) / len(X))
        varies = spread > _CONSTANT * np.abs(centre)
        self.spread = spread[varies]
        self.gram = gram[np.ix_(varies, varies)] / np.outer(self.spread, self.spread)
        self.cross = (X.T @ (y - self.level))[varies] / self.spread
        self.values, self.vectors = np.linalg.eigh(self.gram)
        self.new = (window.X_predict - centre)[:, varies] / self.spread

    def predict(self, alpha: float, standardize: bool) -> Floats:
        if standardize or not alpha:
            coefficients = _solve(self.values, self.vectors, self.cross, alpha)
        else:
            # The penalty is on raw coefficients. Rescale to a unit diagonal, so that no column is lost to rounding.
            system = self.gram + np.diag(alpha / self.spread**2)
            size = np.sqrt(np.diag(system))
            values, vectors = np.linalg.eigh(system / np.outer(size, size))
            coefficients = _solve(values, vectors, self.cross / size, 0) / size
        return _row_by_row(self.new, coefficients) + self.level


def _solve(values: Floats, vectors: Floats, cross: Floats, alpha: float) -> Floats:
    real = values > values.max(initial=0) * len(values) * 1e-14  # the others are collinearity plus rounding
    return np.asarray(vectors[:, real] @ (vectors[:, real].T @ cross / (values[real] + alpha)))


def _row_by_row(X: Floats, coefficients: Floats) -> Floats:
    """X @ coefficients, but BLAS would round a row differently depending on how many others there are."""
    return np.asarray((np.ascontiguousarray(X) * coefficients).sum(axis=1))
