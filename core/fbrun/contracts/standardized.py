"""A window at unit scale, for libraries that need it."""

import numpy as np
from numpy.typing import ArrayLike

from fbrun.base.arrays import Floats
from fbrun.contracts.forecaster import Forecast
from fbrun.contracts.window import Window

_ROUNDING = 1e-12  # a column is constant if its standard deviation is no more than this fraction of its mean


class Standardized:
    """A window's arrays, less the training rows' mean and divided by their population standard deviation.

    A predictor that is constant in the training rows becomes all zeros. Nothing is estimated from the rows to predict.

    Parameters
    ----------
    window : Window

    Attributes
    ----------
    X, y : ndarray
        The training rows' predictors and outcomes, standardized.
    new : ndarray
        The predictors of the rows to predict, on the same scale as `X`.
    spreads : ndarray
        Each predictor's standard deviation, or 0 if it is constant.
    level, spread : float
        The outcome's mean and standard deviation.

    Examples
    --------
    >>> import fbrun
    >>> import numpy as np
    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class Ridge(fbrun.Forecaster):
    ...     "Ridge regression."
    ...
    ...     penalty: float = 1.0
    ...
    ...     def forecast(self, window: fbrun.Window):
    ...         data = fbrun.Standardized(window)
    ...         gram = data.X.T @ data.X + self.penalty * np.eye(len(window.predictors))
    ...         return data.linear(np.linalg.solve(gram, data.X.T @ data.y))
    """

    X: Floats
    y: Floats
    new: Floats
    spreads: Floats
    level: float
    spread: float

    def __init__(self, window: Window) -> None:
        y = window.y_train
        self.level = float(y.mean())
        self.spread = float(y.std())
        self.y = (y - self.level) / (self.spread or 1)

        self.X = window.X_train
        self._means = self.X.mean(axis=0)
        self.X -= self._means  # before squaring, or dollar amounts would lose their digits
        self.spreads = np.sqrt(np.einsum("ij,ij->j", self.X, self.X) / len(y))
        self._factors = self.factors(self._means, self.spreads)
        self.spreads[self._factors == 0] = 0
        self.X *= self._factors
        self.new = self.transform(window.X_predict)

    @staticmethod
    def factors(means: Floats, spreads: Floats) -> Floats:
        """What to multiply centred columns by, to standardize them.

        Parameters
        ----------
        means, spreads : ndarray
            Each column's mean and standard deviation.

        Returns
        -------
        ndarray
            One over the standard deviation, or 0 for a column that is constant but for rounding.
        """
        return np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > _ROUNDING * np.abs(means))

    def transform(self, X: Floats) -> Floats:
        """Return other rows of predictors, `X`, standardized as the training rows were."""
        return np.asarray((X - self._means) * self._factors)

    def in_units(self, forecasts: ArrayLike) -> Floats:
        """Return `forecasts` of the standardized `y` in the outcome's own units."""
        return self.level + self.spread * np.asarray(forecasts, np.float64)

    def linear(self, coefficients: ArrayLike) -> Floats:
        """A linear model's forecasts for the rows to predict.

        Parameters
        ----------
        coefficients : array-like
            The slopes of `y` on `X`, with no intercept.

        Returns
        -------
        ndarray
            Forecasts in the outcome's own units.
        """
        # Not `@`: BLAS rounds a row differently depending on how many other rows there are.
        return self.in_units((self.new * np.asarray(coefficients)).sum(axis=1))

    def fitted(self, coefficients: ArrayLike) -> Forecast:
        """As `linear`, with the `coefficients` kept, in the units of the window's own predictors and outcomes."""
        slopes = self.spread * np.asarray(coefficients) * self._factors
        return Forecast(self.linear(coefficients), coefficients=np.append(slopes, self.level - slopes @ self._means))
