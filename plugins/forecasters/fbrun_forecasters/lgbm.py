from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from fbrun import Floats, Forecaster, InputError, Panel, Regularization, Window

_OBJECTIVES = {"squared": "regression", "absolute": "regression_l1", "huber": "huber"}
_NORMAL_SPREAD = 1.4826  # a normal variable's standard deviation over its median absolute deviation


@dataclass(frozen=True)
class LightGBM(Forecaster):
    """Plain LightGBM: its own defaults, bins, categories and missing values.

    Parameters
    ----------
    n_estimators, learning_rate, min_samples_leaf
        As for `Boosting`.
    num_leaves : int
        The most leaves in a tree. It binds whatever `max_depth` is.
    max_depth : int, optional
        The greatest depth of a tree. By default there is no limit.
    loss : {"squared", "absolute", "huber"}
        What is minimized. Only "squared" aims at the mean; "absolute" aims at the median.
    huber_threshold : float
        Where Huber's loss turns from squared to absolute, in robust standard deviations of the training outcomes.
        No tree moves a forecast by more than this times the learning rate.
    """

    n_estimators: Annotated[int, Field(ge=1, le=100_000)] = 100
    learning_rate: Annotated[float, Field(gt=0, le=2)] = 0.1
    num_leaves: Annotated[int, Field(ge=2, le=131_072)] = 31
    max_depth: PositiveInt | None = None
    min_samples_leaf: PositiveInt = 20
    loss: Literal["squared", "absolute", "huber"] = "squared"
    huber_threshold: PositiveFloat = 0.9

    heading = "LightGBM"
    accepts_missing = True
    accepts_categories = True
    learns_changes = True
    releases_gil = True
    regularization = Regularization(("learning_rate", "num_leaves", "max_depth", "n_estimators"), raising="less")
    auto = {"learning_rate": (0.01, 0.03, 0.1, 0.2), "num_leaves": (4, 8, 15, 31, 63), "n_estimators": (100, 200, 300)}

    @property
    def aims_at_mean(self) -> bool:  # type: ignore[override]
        return self.loss == "squared"

    def check(self, panel: Panel) -> None:
        try:
            import lightgbm  # noqa: F401
        except OSError as error:
            raise InputError(
                f"LightGBM cannot be loaded ({error}). It needs OpenMP: on macOS, run `brew install libomp`; on Debian "
                "or Ubuntu, `apt install libgomp1`. Or use gbm, which does not."
            ) from error

    def forecast(self, window: Window) -> Floats:
        import lightgbm

        parameters = {
            "objective": _OBJECTIVES[self.loss],
            "alpha": self.huber_threshold,
            # From the mean, which one outlier can put anywhere, Huber's short steps might never reach the data.
            "boost_from_average": self.loss != "huber",
            "learning_rate": self.learning_rate,
            "num_leaves": self.num_leaves,
            "max_depth": self.max_depth or -1,
            "min_data_in_leaf": self.min_samples_leaf,
            "deterministic": True,
            "force_col_wise": True,  # or LightGBM chooses by timing both ways
            "num_threads": 1,
            "seed": window.seed,
            "verbosity": -1,
        }
        y = window.y_train
        level, spread = _median_and_spread(y)
        data = lightgbm.Dataset(window.X_train, (y - level) / spread, categorical_feature=list(window.categorical))
        booster = lightgbm.train(parameters, data, self.n_estimators)
        return level + spread * np.asarray(booster.predict(window.X_predict, num_threads=1), np.float64)


def _median_and_spread(y: Floats) -> tuple[float, float]:
    """A scale that outliers leave alone. LightGBM holds outcomes in single precision, and its thresholds are absolute.

    Outcomes at the median are left out of the spread, which would be 0 if most were, as with sales that are often 0.
    """
    median = float(np.median(y))
    distances = np.abs(y[y != median] - median)
    return median, _NORMAL_SPREAD * float(np.median(distances)) if len(distances) else 1.0
