"""The Study contract: a paper's tables and figures, declared over grids."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Protocol

import pandas as pd
from rich.progress import Progress

from fbrun.base.settings import Dataset
from fbrun.contracts.claims import Claim
from fbrun.contracts.exhibits import Exhibit
from fbrun.contracts.plugin import Plugin
from fbrun.contracts.source import Inputs, Source
from fbrun.data.panels.panel import Panel


class GridResults(Protocol):
    """What a study uses of `fbrun.Results`: its `estimates`, its `forecasts`, and whether it `has_estimates`."""

    @property
    def estimates(self) -> pd.DataFrame: ...

    @property
    def forecasts(self) -> pd.DataFrame: ...

    @property
    def has_estimates(self) -> bool: ...


class Bench(ABC):
    """What a study works with: grids that share one reading of the data, and one fit of each forecaster.

    Attributes
    ----------
    seed : int
    inputs : Inputs
        For a study with no panel: how it reads its own files, and counts the rows that it drops.
    progress : rich.progress.Progress
        For a long loop of the study's own.
    sample : dict of str to str
        For a study with no panel: put here the lines that open its report, as in {"Dates": "1990 to 2020"}.
    """

    seed: int
    inputs: Inputs
    progress: Progress
    sample: dict[str, str]

    @property
    @abstractmethod
    def panel(self) -> Panel:
        """The study's data."""

    @property
    @abstractmethod
    def source(self) -> Source | None:
        """The plugin that the data came from, if any did."""

    @abstractmethod
    def grid(self, name: str, predictors: Sequence[str] | None = None, **settings: Any) -> pd.DataFrame:
        """The estimates of a grid on the study's data. It runs once for each name, and goes into results.csv.

        It takes the keywords of `fbrun.run`, and the user's own settings override them.
        """

    @abstractmethod
    def expect(self, predictors: Sequence[str] | None = None, **settings: Any) -> None:
        """Say that a grid with these settings is to come, so that its fits count in the time left. See `Study.plan`."""

    @abstractmethod
    def run(self, data: Any, cached: bool = False, **settings: Any) -> GridResults:
        """A grid on other data. Its estimates are kept only if they are passed to `record`."""

    @abstractmethod
    def build_source(self, name: str, options: Mapping[str, Any] | None = None) -> Source:
        """A registered source with these options, such as {"firms": 50}. The registry and --set override them."""

    @abstractmethod
    def forecasts(self, name: str, horizon: int) -> pd.DataFrame:
        """The rows of forecasts.parquet that an earlier grid made."""

    @abstractmethod
    def chosen_predictors(self, horizon: int) -> tuple[str, ...]:
        """The predictors of the last window that was fitted on the data's own."""

    @abstractmethod
    def table(self, name: str, holding: str) -> pd.DataFrame:
        """A further table that the source made. `holding` says what it is, in case there is none."""

    @abstractmethod
    def record(self, name: str, estimates: pd.DataFrame) -> None:
        """Add rows to results.csv. They may lack any of its columns."""

    @abstractmethod
    def save(self, name: str, table: pd.DataFrame) -> None:
        """Add a .csv or .parquet file to the output."""


class Study(Plugin, ABC):
    """A paper's tables and figures. Subclass it as a frozen dataclass, give it a `title`, and write `exhibits`.

    Attributes
    ----------
    title : str
    data : str or None
        The source that it runs on, unless --data names other data. None if it has no panel.
    dataset : Dataset
        Its own settings, such as the window. The registry and the flags override them.
    source_options : dict
        Its own options for sources that are chosen by name, by their class. The registry and --set override them.
    preamble : str
        How to read its findings.
    background : str
        What a reader who has not seen the document needs in order to follow its `claims`. It opens the report.
    rule : str
        How their verdicts are reached. The default describes `Judgement.of_effect` and `Judgement.of_no_effect`.
    """

    title: ClassVar[str]
    data: ClassVar[str | None] = None
    dataset: ClassVar[Dataset] = Dataset()
    source_options: ClassVar[Mapping[type[Source], Mapping[str, Any]]] = {}
    preamble: ClassVar[str] = ""
    background: ClassVar[str] = ""
    rule: ClassVar[str] = (
        "Brackets hold 95% intervals. The run agrees with a claimed effect if every estimate shows it at the 5% level. "
        "It disagrees if one shows the opposite at 5% divided by the number of estimates, or misses the effect and "
        "rules out the size that is claimed. It agrees that an effect is near 0 only if every interval lies within the "
        "stated margin, and disagrees if one lies beyond it. Otherwise it cannot tell."
    )

    def claims(self) -> Sequence[Claim]:
        """Override this to open the report with the document's claims, the main one first, and the run's verdicts."""
        return ()

    def built_in(self, bench: Bench) -> Sequence[str]:
        """On simulated data, sentences that say which of the claimed effects the simulation assumes."""
        return ()

    def origin(self) -> tuple[str, bool]:
        """For a study with no panel: what the outputs call its data, and whether that is simulated."""
        return "a model", True

    def plan(self, bench: Bench, titles: Sequence[str]) -> None:
        """Override this to call `bench.expect` for these exhibits' slow grids. The run then shows the time left."""

    @abstractmethod
    def exhibits(self) -> Mapping[str, Callable[[Bench], Exhibit]]:
        """The function that makes each, by a title such as "Table 3: Slopes". One may raise NotApplicable."""
