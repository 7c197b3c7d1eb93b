"""The EfficiencyTest contract."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import pandas as pd

from fbrun.base.errors import NotApplicable
from fbrun.contracts.charts import Chart
from fbrun.contracts.estimate import Estimate
from fbrun.contracts.findings import findings
from fbrun.contracts.plugin import Plugin
from fbrun.contracts.sample import Sample


@dataclass(frozen=True)
class Needs:
    """What a test needs beyond a forecaster's errors. The engine computes the union over all tests."""

    variables: Sequence[str] = ()
    """Variables, roles or columns. Rows lacking one are dropped and counted. `revision` runs the next horizon too."""
    forecasters: Sequence[str] = ()
    """Other forecasters to run, even if they are not in the grid."""
    further_horizons: Sequence[int] = ()
    """Distances from the tested horizon."""
    outcome: bool = True
    """If false, rows whose outcome is unknown stay. Dropping them would select the firms that survive."""
    sweep: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Variants to run, as in {"ridge.penalty": [0, 1]}. No values stand for the option's `auto` candidates."""

    def __post_init__(self) -> None:
        for name in ("variables", "forecasters"):
            if isinstance(getattr(self, name), str):  # one name, not a list of its letters
                object.__setattr__(self, name, [getattr(self, name)])


class EfficiencyTest(Plugin, ABC):
    question: ClassVar[str] = ""
    """The report's heading for this test."""
    side_by_side: ClassVar[bool] = False
    """If true, tables give each term a column rather than a line."""
    sweep_term: ClassVar[str | None] = None
    """A term that every sweep tabulates and plots. Naming one adds this test to every sweep."""
    label: ClassVar[str] = ""
    """The term of the row that says why there is no estimate. Each of a test's parts needs its own."""

    def parts(self) -> Sequence["EfficiencyTest"]:
        """Tests to run under this one's name, each on the rows that it needs."""
        return [self]

    def needs(self) -> Needs:
        return Needs()

    @abstractmethod
    def run(self, sample: Sample) -> Iterable[Estimate]:
        """Estimates for one sample. Raise NotApplicable to say why there are none."""

    def run_groups(self, sample: Sample) -> Iterator[Estimate]:
        """Estimates for a sample whose rows have a `group`. By default, `run` on each group."""
        for label in sample.rows.group.cat.categories:
            try:
                if not (sample.rows.group == label).any():
                    raise NotApplicable("This group has no rows.")
                yield from (replace(estimate, group=label) for estimate in self.run(sample.group(label)))
            except NotApplicable as reason:
                yield Estimate(group=label, status="not_applicable", note=str(reason))

    def findings(self, headlines: pd.DataFrame) -> list[str]:
        """Sentences about this test's headline rows of results.csv, for one split."""
        return findings(headlines)

    def charts(self, estimates: pd.DataFrame, samples: Sequence[Sample]) -> Iterable[Chart]:
        """Figures, from this test's estimates for one split, and the whole samples if that split left them so."""
        return ()

    def files(self, samples: Sequence[Sample]) -> Mapping[str, pd.DataFrame]:
        """Further .csv or .parquet files to write, from the whole samples of the first split that leaves them so."""
        return {}
