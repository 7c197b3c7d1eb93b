"""The Forecaster contract."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self

from numpy.typing import ArrayLike

from fbrun.contracts.plugin import Plugin
from fbrun.walk.window import Window


@dataclass(frozen=True)
class Forecast:
    """Forecasts, with details of the fit (such as tuned values) to keep in the manifest."""

    values: ArrayLike
    details: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Regularization:
    """Which option regularizes a model, and whether raising it regularizes more or less."""

    option: str
    raising: Literal["more", "less"]


class Forecaster(Plugin, ABC):
    device: ClassVar[Literal["cpu", "cuda"]] = "cpu"
    regularization: ClassVar[Regularization | None] = None
    accepts_missing: ClassVar[bool] = False
    """If true, missing predictors arrive as NaN instead of being filled."""
    trains: ClassVar[bool] = True
    """If false, it is given no predictors and needs no minimum of training rows."""
    releases_gil: ClassVar[bool] = False
    """If true, windows run in threads, which start faster than processes."""

    def components(self) -> Sequence[str]:
        """Forecasters that this one is built from. Their forecasts become its predictors, in this order."""
        return ()

    @abstractmethod
    def forecast(self, window: Window) -> ArrayLike | Forecast:
        """One value for each row of `window.X_predict`, or NaN to decline a row.

        A row's forecast must not depend on the other rows to predict, whose origins may be later.
        """

    @classmethod
    def forecast_many(
        cls, variants: Sequence[Self], windows: Sequence[Window]
    ) -> Iterator[Sequence[ArrayLike | Forecast]]:
        """For each window in turn, every variant's forecasts. Override it to share work among them.

        `variants` are this class with different options; `windows` are one calendar year's, in order.
        Each result must equal what `forecast` gives for that variant and window alone.
        """
        for window in windows:
            yield [variant.forecast(window) for variant in variants]
