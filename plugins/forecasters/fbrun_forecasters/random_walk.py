from dataclasses import dataclass

from numpy.typing import ArrayLike

from fbrun import Forecaster, Window


@dataclass(frozen=True)
class RandomWalk(Forecaster):
    """The latest public outcome, at every horizon."""

    trains = False

    def forecast(self, window: Window) -> ArrayLike:
        return window.predict.last_outcome.to_numpy()
