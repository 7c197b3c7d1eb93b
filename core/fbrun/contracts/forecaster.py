"""The Forecaster contract."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self

from numpy.typing import ArrayLike

from fbrun.contracts.plugin import Plugin
from fbrun.contracts.window import Window


@dataclass(frozen=True)
class Forecast:
    """Forecasts, with details of the fit (such as tuned values) to keep in the manifest."""

    values: ArrayLike
    details: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Regularization:
    """Which options regularize a model, the main one first, and whether raising them regularizes more or less."""

    options: tuple[str, ...]
    raising: Literal["more", "less"]


@dataclass(frozen=True)
class Requires:
    """Optional libraries that a forecaster needs, and what to tell a user who cannot run it."""

    modules: tuple[str, ...] = ()
    install: str = ""
    cpu_equivalent: str = ""


class Forecaster(Plugin, ABC):
    device: Literal["cpu", "cuda"] = "cpu"
    """Make it an option, and --device sets it. A `cuda` forecaster runs in one process for each GPU."""
    requires: Requires = Requires()
    regularization: ClassVar[Regularization | None] = None
    auto: ClassVar[Mapping[str, Sequence[object]]] = {}
    """The candidates that `option=auto` tunes among."""
    accepts_missing: bool = False
    """If true, missing predictors arrive as NaN instead of being filled."""
    trains: bool = True
    """If false, it is given no predictors and needs no minimum of training rows."""
    releases_gil: bool = False
    """If true, windows run in threads, which start faster than processes."""
    cacheable: bool = True
    """Declare False if forecasts depend on more than the window, the options and the package's own files."""
    windows_at_once: int | None = None
    """How many windows `forecast_many` wants together, if not a calendar year's."""

    def inputs(self) -> tuple[str, ...] | None:
        """Roles or columns that are its predictors, in this order, whatever the run's are."""
        return None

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

        `variants` are this class with different options; `windows` are some of one horizon's, in order.
        Each result must equal what `forecast` gives for that variant and window alone.
        """
        for window in windows:
            yield [variant.forecast(window) for variant in variants]


class BatchForecaster(Forecaster):
    """A forecaster that is written as `forecast_many` alone."""

    def forecast(self, window: Window) -> ArrayLike | Forecast:
        return next(self.forecast_many([self], [window]))[0]

    @classmethod
    @abstractmethod
    def forecast_many(
        cls, variants: Sequence[Self], windows: Sequence[Window]
    ) -> Iterator[Sequence[ArrayLike | Forecast]]: ...
