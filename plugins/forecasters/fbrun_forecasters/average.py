from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from fbrun import Floats, Forecaster, Window


@dataclass(frozen=True)
class Average(Forecaster):
    """The mean of other forecasters' forecasts, where all of them have one.

    Parameters
    ----------
    of : tuple of str
        The forecasters to average. They are run even if they are not listed.
    weights : tuple of float, optional
        One positive weight for each. They need not sum to 1, and by default they are equal.
    """

    of: Annotated[tuple[str, ...], Field(min_length=1)] = ("ridge", "gbm", "rf")
    weights: tuple[PositiveFloat, ...] | None = None

    trains = False

    def __post_init__(self) -> None:
        if self.weights is not None and len(self.weights) != len(self.of):
            raise ValueError(f"give one weight for each of {', '.join(self.of)}.")

    def components(self) -> tuple[str, ...]:
        return self.of

    def forecast(self, window: Window) -> Floats:
        return np.asarray(np.average(window.X_predict, axis=1, weights=self.weights))
