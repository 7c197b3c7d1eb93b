"""A window at unit scale, for libraries that need it."""

import numpy as np
from numpy.typing import ArrayLike

from fbrun.base.arrays import Floats
from fbrun.contracts.window import Window

_CONSTANT = 1e-12  # spread, relative to size, that is only rounding


class Standardized:
    """Centred and divided by the training rows' population standard deviation. A constant column is all zeros."""

    X: Floats
    y: Floats
    new: Floats  # the rows to predict
    spreads: Floats  # of the predictors; 0 if constant
    level: float  # the outcome's mean
    spread: float

    def __init__(self, window: Window) -> None:
        self.X, y = window.X_train, window.y_train
        self._centre, self.level, self.spread = self.X.mean(axis=0), float(y.mean()), float(y.std())
        self.X -= self._centre  # first, since dollar amounts would lose their digits in raw squares
        self.spreads = np.sqrt(np.einsum("ij,ij->j", self.X, self.X) / len(y))
        self._factors = self.factors(self._centre, self.spreads)
        self.spreads[self._factors == 0] = 0
        self.X *= self._factors
        self.y, self.new = (y - self.level) / (self.spread or 1), self.transform(window.X_predict)

    @staticmethod
    def factors(means: Floats, spreads: Floats) -> Floats:
        """What centred columns are multiplied by."""
        return np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > _CONSTANT * np.abs(means))

    def transform(self, X: Floats) -> Floats:
        return np.asarray((X - self._centre) * self._factors)

    def in_units(self, forecasts: ArrayLike) -> Floats:
        return self.level + self.spread * np.asarray(forecasts, np.float64)

    def linear(self, coefficients: ArrayLike) -> Floats:
        """A linear model's forecasts. BLAS would round a row differently depending on how many others there are."""
        return self.in_units((self.new * np.asarray(coefficients)).sum(axis=1))
