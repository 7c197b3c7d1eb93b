from dataclasses import dataclass

from pydantic import PositiveInt

import fbrun


@dataclass(frozen=True)
class Neighbours(fbrun.Forecaster):
    """The mean outcome of the k most similar past rows."""

    k: PositiveInt = 25

    regularization = fbrun.Regularization(("k",), raising="more")
    auto = {"k": (5, 25, 100)}

    def forecast(self, window: fbrun.Window) -> fbrun.Floats:
        from sklearn.neighbors import KNeighborsRegressor

        data = fbrun.Standardized(window)
        model = KNeighborsRegressor(min(self.k, window.n_train)).fit(data.X, data.y)
        return data.in_units(model.predict(data.new))
