"""The EfficiencyTest contract."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import pandas as pd

from fbrun.base.errors import NotApplicable
from fbrun.contracts.charts import Chart
from fbrun.contracts.estimate import Estimate
from fbrun.contracts.findings import findings, plain_clause
from fbrun.contracts.plugin import Plugin
from fbrun.contracts.sample import Sample
from fbrun.contracts.source import Inputs
from fbrun.data.panels.panel import Panel
from fbrun.formatting import label as labelled


@dataclass(frozen=True)
class Needs:
    """What a test needs beyond a forecaster's errors. The run computes all that its tests need before any of them runs.

    Parameters
    ----------
    variables : list of str
        Rows that lack one of these are dropped and counted: `revision`, `last_error`, `last_outcome`, or any role or
        column. `revision` is filled in only for a test that names it, since it takes forecasts at the next horizon.
    forecasters : list of str
        Other forecasters to run, even if they are not in the grid.
    further_horizons : list of int
        Other horizons to forecast, as distances from the tested one.
    outcome : bool
        If false, rows whose outcome is unknown stay. Dropping them would select the firms that survive.
    sweep : dict
        Variants to run, as in {"ridge.penalty": [0, 1]}. An empty list stands for the option's `auto` candidates.
    replays : dict
        New variables, each with the column of the rows that holds a date, such as `older_origin` (that of the
        forecast that was revised). The variable is the forecast, less what the model in force at that date makes of
        the same row. It costs one more fit for each window.
    swaps : bool
        Whether the test calls `sample.swapped`. That too costs one more fit for each window.
    signals : list of str
        What `sample.numbers` will be asked for: variables, columns, forecasters, or formulas of them, such as
        "(analysts - rf) / price". The forecasters in them are run. Rows that lack a signal stay, with NaN.
    all_origins : bool
        If true, every origin at the horizon is kept, whatever --origins says.
    """

    variables: Sequence[str] = ()
    forecasters: Sequence[str] = ()
    further_horizons: Sequence[int] = ()
    outcome: bool = True
    sweep: Mapping[str, Sequence[float]] = field(default_factory=dict)
    replays: Mapping[str, str] = field(default_factory=dict)
    swaps: bool = False
    signals: Sequence[str] = ()
    all_origins: bool = False

    def __post_init__(self) -> None:
        for name in ("variables", "forecasters", "signals"):
            if isinstance(getattr(self, name), str):  # one name, not a list of its letters
                object.__setattr__(self, name, [getattr(self, name)])


class EfficiencyTest(Plugin, ABC):
    """A test of one forecaster's errors at one horizon. Subclass it and write `run`.

    Make the subclass a frozen dataclass, whose fields are the options that `--set` changes. The first line of its
    docstring is its summary in `fbrun list`. For a regression, subclass `RegressionTest` instead, which supplies the
    specifications and standard errors. Try the result with `fbrun.testing.check`.

    Attributes
    ----------
    question : str
        What the test asks, which the report puts over its findings.
    heading : str
        The title of its table. By default, the name under which it runs.
    labels : dict
        The reader's words for its terms and verdicts, in lowercase, as in {"r2_oos": "out-of-sample R2"}.
    side_by_side : bool
        If true, tables give each term a column rather than a line.
    sweep_term : str or None
        A term that every sweep tabulates and plots. Naming one adds this test to every sweep.
    label : str
        The term of the row that says why there is no estimate. Each of a test's `parts` needs its own.
    tests_the_mean : bool
        Whether a null is about the mean error, overall or given something known. If so, the findings say which
        forecasters do not aim at the mean. It is true by default only for a `RegressionTest`.

    Examples
    --------
    >>> from dataclasses import dataclass, replace
    >>> import fbrun
    >>> @dataclass(frozen=True)
    ... class TooLow(fbrun.EfficiencyTest):
    ...     '''How often forecasts are too low, less one half.'''
    ...
    ...     question = "Are forecasts too low as often as too high?"
    ...
    ...     def run(self, sample):
    ...         by_period = (sample.rows.error > 0).groupby(sample.rows.time).mean() - 0.5
    ...         result = fbrun.mean_over_time(by_period, overlap=sample.overlap)
    ...         result = replace(result, term="excess", n=len(sample.rows), hypothesis="half are too low")
    ...         yield result.judged(below="mostly too high", above="mostly too low")
    """

    question: ClassVar[str] = ""
    heading: ClassVar[str] = ""
    labels: ClassVar[Mapping[str, str]] = {}
    side_by_side: ClassVar[bool] = False
    sweep_term: ClassVar[str | None] = None
    label: ClassVar[str] = ""
    tests_the_mean: bool = False

    def for_panel(self, panel: Panel) -> Self:
        """The test to run on this `panel`, with any default that depends on the data settled. By default, itself.

        The run takes its `needs` from the result, and records the result's options.
        """
        return self

    def with_inputs(self, inputs: Inputs, panel: Panel) -> Self:
        """The test to run, once it has read any further files through `inputs`. By default, itself.

        It is called before any training, so that a faulty file costs no time. The manifest records what is read.
        """
        return self

    def needs(self) -> Needs:
        """What the rows must have, and what else must be forecast. By default, only the errors."""
        return Needs()

    @abstractmethod
    def run(self, sample: Sample) -> Iterable[Estimate]:
        """Estimates for one sample, each with a term of its own. Raise NotApplicable to say why there are none."""

    def run_groups(self, sample: Sample) -> Iterator[Estimate]:
        """Estimates for a sample whose rows have a `group`. By default, `run` on each group."""
        for label in sample.rows.group.cat.categories:
            try:
                if not (sample.rows.group == label).any():
                    raise NotApplicable("This group has no rows.")
                for estimate in self.run(sample.group(label)):
                    yield replace(estimate, group=label)
            except NotApplicable as reason:
                yield Estimate(group=label, status="not_applicable", note=str(reason))

    def parts(self) -> Sequence["EfficiencyTest"]:
        """Tests to run under this one's name, each on the rows that it needs. By default, itself alone."""
        return [self]

    def findings(self, headlines: pd.DataFrame) -> list[str]:
        """Sentences about this test's headline rows of results.csv, for one split. By default, its verdicts."""
        return findings(headlines, self.clause, self.term_label)

    def clause(self, row: Any) -> str:
        """What one row with a verdict says, to follow "For ridge, ". A rejection should give its direction and size.

        Rows that are not rejected share a sentence if their clauses are the same, so leave their numbers out.
        """
        return plain_clause(row, self.term_label)

    def term_label(self, term: str) -> str:
        """A term in the reader's words: the user's `--label` for it, or else its entry in `labels`."""
        return labelled(term, self.labels.get(term))

    def table_note(self) -> str:
        """What its table shows, such as the dependent variable. The report adds the scale, weights and inference."""
        return ""

    def charts(self, estimates: pd.DataFrame, samples: Sequence[Sample]) -> Iterable[Chart]:
        """Figures, from this test's estimates for one split. `samples` is empty if that split made groups."""
        return ()

    def files(self, samples: Sequence[Sample]) -> Mapping[str, pd.DataFrame]:
        """Further .csv or .parquet files to write, by name, from the first split that makes no groups."""
        return {}
