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
    """What `Forecaster.forecast` returns when it has details of the fit to record.

    Parameters
    ----------
    values : array-like
        One forecast for each row to predict, as `forecast` would return them alone.
    details : mapping, optional
        Facts about this window's fit, such as a tuned penalty. They are kept in the run's manifest, as JSON.
    coefficients : array-like, optional
        For a linear model: its slope on each of `window.predictors`, and last its intercept. They are kept in
        coefficients.parquet.
    """

    values: ArrayLike
    details: Mapping[str, object] = field(default_factory=dict)
    coefficients: ArrayLike | None = None


@dataclass(frozen=True)
class Regularization:
    """Declares which options regularize a model, so that a sweep can be ordered from least regularized to most.

    Parameters
    ----------
    options : tuple of str
        The names of those options, the main one first.
    raising : {"more", "less"}
        Whether a higher value regularizes more (a penalty) or less (a learning rate).
    """

    options: tuple[str, ...]
    raising: Literal["more", "less"]


@dataclass(frozen=True)
class Requires:
    """Declares the optional libraries that a forecaster needs, and what to tell a user who cannot run it.

    Parameters
    ----------
    modules : tuple of str
        The modules that must be installed. They are looked for before any work starts.
    install : str
        The command that installs them.
    cpu_equivalent : str
        For a GPU forecaster, the name of one to suggest where there is no GPU.
    tolerance : float
        How far a GPU's forecasts may lie from the CPU's in `fbrun check --device cuda`: the root mean square of their
        difference, as a share of the CPU's error.
    """

    modules: tuple[str, ...] = ()
    install: str = ""
    cpu_equivalent: str = ""
    tolerance: float = 0.1


class Forecaster(Plugin, ABC):
    """The base class of a forecasting model, which fbrun refits as it walks forward through time.

    Subclass it as a frozen dataclass and write `forecast(window)`. The dataclass's fields are the model's options,
    which users set with `--set NAME.option=VALUE`; fbrun checks each value against its field's type. The first line
    of your docstring is the summary in `fbrun list`.

    `forecast` is given a `Window`. Fit on `window.X_train` and `window.y_train`, and return one number for each row
    of `window.X_predict`, or NaN to make no forecast for a row. An array or list is taken in order. A pandas Series
    is matched by its index to `window.predict`, whose index is 0, 1, 2..., so it may be in any order; a Series that
    is indexed by something else, such as entities, is taken in order.

    There must be no look-ahead:

    - A row's forecast may depend on the training rows and on that row, but not on the other rows to predict. Their
      origins may be later. So take means, scales and ranks from the training rows only.
    - For a row's own past outcomes, call `window.predict_history`. The training rows are only as fresh as the refit.
    - Use no data but the window's, and keep nothing between calls. Windows run in any order and in other processes.
    - Seed every random draw with `window.seed`.

    `fbrun.testing.check(MyModel())` tests these rules, after `import fbrun.testing`. To run the model, pass it to
    `fbrun.run(data, forecasters={"mine": MyModel()}, ...)`.

    The attributes below are declarations, and all are optional. Set one in the class body with no annotation, as in
    `trains = False`. An annotation would make it an option.

    Attributes
    ----------
    heading : str, optional
        What reports call the model where it runs under its registered name, as in "random forest". It is not inherited.
    trains : bool, default True
        If false, the model is a fixed rule. It is given no predictors and needs no minimum of training rows.
    accepts_missing : bool, default False
        If true, missing predictors arrive as NaN instead of being filled.
    accepts_categories : bool, default False
        If true, a category arrives as one column of codes 0, 1, 2... instead of as dummies. See `Window.categorical`.
    learns_changes : bool, default False
        If true, and the predictors include `history`, the outcomes arrive less each row's latest one, or less a given
        forecast if one is among the predictors. Declare it for a model that only maps X to y:
        trees can then follow a trend, and a penalty shrinks toward no change.
    aims_at_mean : bool, default True
        Declare False if it minimizes another loss than squared error. Tests of the mean then say so in their findings.
    costly : bool, optional
        Whether it is slower to run than to read from the cache, and so is kept there. By default, if it trains.
    auto : mapping of str to sequence
        For each option, the candidates to tune among when the user sets it to `auto`.
    regularization : Regularization, optional
        Which options regularize the model, and in which direction. Sweeps are ordered by it.
    requires : Requires
        The optional libraries that the model needs. Import them inside its methods.
    device : {"cpu", "cuda"}, default "cpu"
        Where the model runs. A "cuda" model runs in one process for each GPU. If it is an option, `--device` sets it.
    releases_gil : bool, default False
        Whether fitting releases Python's global lock. If so, windows run in threads, which start faster than processes.
    cacheable : bool, default True
        Whether forecasts may be saved and reused. Declare False if they depend on more than the window, the options
        and the files of the model's own package.
    windows_at_once : int, optional
        How many windows `forecast_many` is given together. By default, those of one calendar year.

    See Also
    --------
    fbrun.Window : All that a model is given.
    fbrun.Forecast : Forecasts with details of the fit.
    fbrun.BatchForecaster : For a model that shares work among windows or options.

    Examples
    --------
    >>> import fbrun
    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class Shrunk(fbrun.Forecaster):
    ...     "The last outcome, shrunk toward the training mean."
    ...
    ...     shrinkage: float = 0.3  # an option
    ...
    ...     auto = {"shrinkage": [0.1, 0.3, 0.5]}  # declarations
    ...     regularization = fbrun.Regularization(("shrinkage",), raising="more")
    ...
    ...     def forecast(self, window: fbrun.Window):
    ...         mean = window.y_train.mean()
    ...         return self.shrinkage * mean + (1 - self.shrinkage) * window.predict.last_outcome
    """

    device: Literal["cpu", "cuda"] = "cpu"
    requires: Requires = Requires()
    regularization: ClassVar[Regularization | None] = None
    auto: ClassVar[Mapping[str, Sequence[object]]] = {}
    accepts_missing: bool = False
    accepts_categories: bool = False
    learns_changes: bool = False
    aims_at_mean: bool = True
    heading: ClassVar[str] = ""
    trains: bool = True
    costly: bool | None = None
    releases_gil: bool = False
    cacheable: bool = True
    windows_at_once: int | None = None

    def inputs(self) -> tuple[str, ...] | None:
        """Override this to give the model fixed predictors, whatever the run's are.

        Returns
        -------
        tuple of str or None
            Roles or columns, in the order that `X_train` will have them. The default, None, takes the run's predictors.
        """
        return None

    def components(self) -> Sequence[str]:
        """Override this to build the model from other forecasters, as an average of them is.

        Returns
        -------
        sequence of str
            Names of forecasters. Their out-of-sample forecasts become this model's predictors, in this order.
        """
        return ()

    @abstractmethod
    def forecast(self, window: Window) -> ArrayLike | Forecast:
        """Fit the model on one window, and forecast that window's rows to predict.

        A row's forecast must not depend on the other rows to predict, whose origins may be later.

        Parameters
        ----------
        window : Window
            The training rows and the rows to predict.

        Returns
        -------
        array-like or Forecast
            One value for each row of `window.X_predict`, or NaN to decline a row. None may be infinite. An array is
            taken in order, and a Series is matched by its index to `window.predict`.

        Raises
        ------
        NotApplicable
            Raise it to say why the model cannot forecast this data. The other forecasters still run.
        """

    @classmethod
    def forecast_many(
        cls, variants: Sequence[Self], windows: Sequence[Window]
    ) -> Iterator[Sequence[ArrayLike | Forecast]]:
        """Forecast several windows with several settings of the options. Override it to share work among them.

        Parameters
        ----------
        variants : sequence of Forecaster
            Instances of this class, with different options.
        windows : sequence of Window
            Some windows of one horizon, in order of date.

        Yields
        ------
        sequence
            For each window in turn, every variant's forecasts. Each must equal what `forecast` gives for that
            variant and window alone.
        """
        for window in windows:
            yield [variant.forecast(window) for variant in variants]


class BatchForecaster(Forecaster):
    """A `Forecaster` that is written as the class method `forecast_many` alone.

    Subclass it when variants or neighbouring windows can share work, as ridge penalties share X'X. `forecast` is then
    supplied. Options, declarations and the rules against look-ahead are those of `Forecaster`.
    """

    def forecast(self, window: Window) -> ArrayLike | Forecast:
        """Call `forecast_many` with this one variant and this one window. With no details, give plain values."""
        made = next(self.forecast_many([self], [window]))[0]
        return made.values if isinstance(made, Forecast) and not made.details else made

    @classmethod
    @abstractmethod
    def forecast_many(
        cls, variants: Sequence[Self], windows: Sequence[Window]
    ) -> Iterator[Sequence[ArrayLike | Forecast]]:
        """Forecast several windows with several settings of the options.

        Parameters
        ----------
        variants : sequence of BatchForecaster
            Instances of this class, with different options.
        windows : sequence of Window
            Some windows of one horizon, in order of date.

        Yields
        ------
        sequence
            For each window in turn, every variant's forecasts. None may depend on which other variants and windows
            are in the call.
        """
