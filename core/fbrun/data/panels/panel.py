"""The panel: which forecasts can be made, about what, and when each outcome became public."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fbrun.base.arrays import Ints
from fbrun.base.errors import InputError
from fbrun.base.ledger import Ledger
from fbrun.base.settings import Dataset
from fbrun.base.spans import BUSINESS, INTEGER, span_in_words
from fbrun.data.calendar import Calendar
from fbrun.data.files.opening import configured_table
from fbrun.data.formulas.formula import Formula, NeedsCalendar
from fbrun.data.panels.columns import Columns
from fbrun.data.panels.datings import Dating
from fbrun.data.panels.earlier import Earlier
from fbrun.data.panels.editions import Editions
from fbrun.data.panels.names import UsualNames
from fbrun.data.panels.outturn_tables import SINGLE_SERIES
from fbrun.data.panels.outturns import Outturns
from fbrun.data.panels.periods import Reading
from fbrun.data.panels.predictors import AS_THE_RUN, Choice, Predictors, choose_predictors
from fbrun.data.panels.publication import Assumption
from fbrun.data.panels.repeats import Repeats
from fbrun.data.past import Past, RevisedTimeline
from fbrun.data.table import Table
from fbrun.data.vintages import Vintages

KEY = ["entity", "origin", "target"]
ORDER = ["origin", "entity", "target", "author"]
RESTATEMENT = ["restated", "restated_at"]  # only where outcomes are scored as a later filing or release stated them
NO_OUTCOME = "no outcome"  # an empty column, for a table of forecasts whose tests need none


class Panel(Columns, ABC):
    """The data of a run: a history of outcomes, or a table of forecasts. A plugin's `check` is handed it.

    Entities and authors are codes in alphabetical order, and rows are sorted, so nothing depends on the file's order.

    Attributes
    ----------
    table : Table
        The columns, as they were read.
    dataset : Dataset
        The settings that it was read with.
    ledger : Ledger
        Its notes, and the count of rows lost.
    entities, authors : array of str
        The names, by code.
    calendar : Calendar
        Its periods, and all arithmetic on them.
    vintages : Vintages or None
        The outcomes as they stood at each date, if they came from a table of outturns.
    """

    dating: Dating
    vintages: Vintages | None = None
    _outturns: Outturns | None = None
    lag: str | None = None  # the delay that was assumed, if one was
    unfiltered: pd.DataFrame  # each valid row's entity, period, origin, outcome (value) and its date (known_at)

    def __init__(
        self, table: Table, dataset: Dataset, ledger: Ledger, names: UsualNames, dating: Dating | None = None
    ) -> None:
        """`dating` is for a table that is made from another panel's, and so must be read as that was."""
        if not len(table):
            raise InputError(f"{table.name} has no rows below its header. Export the data again.")
        assert dataset.time
        self.table, self.dataset, self.ledger, self.names = table, dataset, ledger, names
        self.time_column, self.outcome_column = dataset.time, dataset.outcome or NO_OUTCOME
        self._rows: dict[int, pd.DataFrame] = {}
        self._reads = {}
        self._postponed: set[str] = set()  # derived columns that look back
        self._chosen: dict[Choice, Predictors] = {}
        self._inherited = dating
        self.screened: set[object] = set()
        configured_table(table, dataset.named_columns(), dataset)
        if dating is None:
            self._mark_columns_of_time()
        ledger.start(table.name, "rows read", len(table))
        self._discard_and_derive()
        table = self.table
        self.given = {name: table.numbers(name) for name in (*dataset.given, *dataset.also_given)}
        entities, self.entities = self._codes(dataset.entity, SINGLE_SERIES)
        authors, self.authors = self._codes(dataset.author, "")
        records = pd.DataFrame({"row": np.arange(len(table)), "entity": entities, "author": authors})
        if not dataset.outcome and not dataset.has_outturns:
            table.add(NO_OUTCOME, np.full(len(table), np.nan))
        records["value"] = np.nan if self._takes_outturns else table.numbers(self.outcome_column)
        factor = self.numbers("share_factor") if self.has("share_factor") else np.ones(len(table))
        records["share_factor"] = np.where(factor > 0, factor, np.nan)
        records = self._keep(records, records.entity >= 0, f"no {dataset.entity}")
        self.records = self._read(self._keep(records, records.author >= 0, f"no {dataset.author}"))

    @abstractmethod
    def _read(self, records: pd.DataFrame) -> pd.DataFrame: ...

    @abstractmethod
    def _rows_at(self, horizon: int) -> pd.DataFrame:
        """In ORDER."""

    @abstractmethod
    def horizons(self, wanted: Sequence[int | str]) -> tuple[int, ...]:
        """The horizons that were asked for, with `all` spelt out."""

    @abstractmethod
    def inputs(self, horizon: int) -> pd.DataFrame:
        """The records that hold this horizon's predictors, one for each thing that a model forecasts from."""

    @abstractmethod
    def row_when_public(self, rows: pd.DataFrame) -> pd.Series:
        """The position in `table` of what was known once each row's outcome was out, or NaN."""

    @abstractmethod
    def latest_periods(self, inputs: pd.DataFrame) -> Ints:
        """For each of `inputs`, the period at which its history ends."""

    @abstractmethod
    def _dated_outcomes(self) -> pd.DataFrame:
        """A record for each entity and period that has an outcome, with the date when it became `public`."""

    @cached_property
    def past(self) -> Past:
        if self.vintages is None:
            return Past.of(self._dated_outcomes(), self.entities, self.calendar)
        records = self.vintages.records
        news = records[(records[["entity", "period", "value"]].diff() != 0).any(axis=1)]
        news = news.assign(public=news.vintage, share_factor=1.0)
        return Past.of(news, self.entities, self.calendar, RevisedTimeline)

    @property
    def is_fixed_event(self) -> bool:
        """Whether a target is forecast in several editions a period, each of which revises the last."""
        return False

    def editions(self, horizon: int) -> Editions | None:
        """How to find each forecast's previous edition; or None, if revisions are from the next horizon."""
        return None

    @property
    def _takes_outturns(self) -> bool:
        """A source may give its own outcomes, and vintages only for their past."""
        return self.dataset.has_outturns and not self.dataset.known_at

    def chosen_predictors(self, choice: Choice = AS_THE_RUN) -> Predictors:
        if choice not in self._chosen:
            self._chosen[choice] = choose_predictors(self, choice)
        return self._chosen[choice]

    def choose_as(self, other: "Panel") -> None:
        """Take the predictors that another panel has chosen, which judged by all of its rows."""
        self._chosen = dict(other._chosen)

    @property
    def predictors(self) -> tuple[str, ...]:
        """The columns that models see, unless they have their own."""
        return self.chosen_predictors().columns

    def rows(self, horizon: int) -> pd.DataFrame:
        """The forecasts that can be made at a horizon.

        The columns are entity, author, origin, target, horizon, actual, known_at, last_outcome, share_factor, and row:
        the position in `table` of what was known at the origin.
        """
        if horizon not in self._rows:
            rows, stage = self._rows_at(horizon), f"horizon {horizon}"
            self.ledger.start(stage, "possible forecasts", len(rows))
            public = rows.known_at <= rows.origin
            rows = self.ledger.keep(rows, ~public, stage, "outcome already public at the origin")
            rows = self.ledger.keep(rows, ~rows.superseded, stage, "a later period was made public the same day")
            columns = [*KEY, "author", "horizon", "actual", "known_at", "last_outcome", "share_factor", "row"]
            columns += [name for name in RESTATEMENT if name in rows]
            self._rows[horizon] = rows[columns].reset_index(drop=True)
        return self._rows[horizon].copy(deep=False)

    def outcomes_at(self, rows: pd.DataFrame, periods: ArrayLike) -> pd.DataFrame:
        """Each row's entity's outcome in a period: value as stated, actual on the row's share basis, known_at."""
        wanted = pd.MultiIndex.from_arrays([rows.entity, np.asarray(periods)])
        found = self._outcomes.reindex(wanted).set_index(rows.index)
        rebasing = rows.share_factor / found.share_factor
        if "restated" in found:
            found["restated"] *= rebasing
        return found.assign(actual=found.value * rebasing)

    @cached_property
    def _outcomes(self) -> pd.DataFrame:
        # Filters choose origins only. Were outcomes filtered too, the future would select the sample.
        key = ["entity", "period"]
        stated_first = self.unfiltered.sort_values("value", key=pd.Series.isna, kind="stable")
        outcomes = stated_first.drop_duplicates(key).set_index(key)
        return outcomes.filter(["value", "share_factor", "known_at", "row", *RESTATEMENT])

    def hint_at_horizons(self) -> str:
        if "horizon" not in self.records:
            return ""
        return f" Its horizons are {', '.join(map(str, np.unique(self.records.horizon)[:20]))}: see --horizon."

    def with_predictors(self, predictors: Sequence[str]) -> Self:
        other = copy(self)
        other.dataset = self.dataset.model_copy(
            update={"predictors": tuple(predictors), "best_filled": None, "max_correlation": None}
        )
        other._chosen = {}
        return other

    @property
    def calendar(self) -> Calendar:
        return self.dating.calendar

    @property
    def frequency(self) -> str:
        """The name of the calendar's, such as "annual"."""
        return self.calendar.frequency

    @property
    def refit(self) -> str | None:
        return self.dataset.refit or ("1m" if self.calendar.has_dates else None)

    @property
    def training(self) -> str:
        spans = [self.dataset.window_at(horizon + 1) for horizon in range(self.dataset.window.count(",") + 1)]
        windows = [f"the last {span_in_words(span)}" if span else "all earlier data" for span in spans]
        window = windows[0] if len(windows) == 1 else f"{', '.join(windows[:-1])} or {windows[-1]}, by horizon"
        refit = span_in_words(self.refit) if self.refit else "period at first, and then less often"
        return f"on {window}, and again every {refit}"

    def _mark_columns_of_time(self) -> None:
        table, dataset = self.table, self.dataset
        periods = dataset.target or self.time_column
        named = {
            table.find(name) for name in (dataset.time, dataset.target, dataset.known_at) if name and table.has(name)
        }
        is_backtest = bool(dataset.target and self.names.among([self.time_column], "cutoff"))
        may_count = dataset.frequency is None and table.has(periods)
        if dataset.frequency == INTEGER or (may_count and table.holds_counts(periods, is_backtest)):
            table.dated, table.counted = set(), named | {periods}
        else:
            table.dated, table.counted = named, set()

    def _discard_and_derive(self) -> None:
        for text in self.dataset.discard:
            kept = np.flatnonzero(np.nan_to_num(Formula(text, self.table).values) == 0)
            self.ledger.lose(self.table.name, f"discarded: {text}", len(self.table) - len(kept), len(kept))
            self.table = self.table.select(kept)
        for name, text in self.dataset.derive.items():
            if self.table.has(name):
                raise InputError(f"{self.table.name} already has a column '{name}'. Derive under another name.")
            try:
                formula = Formula(text, self.table)
            except NeedsCalendar:
                formula = None
            if formula is None or formula.columns & self._postponed:
                self._postponed.add(name)
                self.table.add(name, np.full(len(self.table), np.nan))
            else:
                self.table.add(name, formula.values)
                self._reads[name] = formula.columns
        dataset = self.dataset
        keys = (dataset.entity, dataset.time, dataset.target, dataset.known_at, dataset.author)
        for name in filter(None, (*keys, dataset.columns.get("share_factor", "share_factor"))):
            if self.table.has(name) and self.table.find(name) in self._postponed:
                raise InputError(
                    f"{name} is derived from earlier rows, but is needed to find them. Give it another role."
                )

    def _with_outcomes(self, records: pd.DataFrame, earlier: Earlier) -> pd.DataFrame:
        """Derive the columns that look back, now that rows have periods and origins. The outcome may be one."""
        if not self._postponed:
            return records
        for name, text in self.dataset.derive.items():
            formula = Formula(text, self.table, earlier)
            self.table.set_column(name, pd.Series(formula.values))
            self._reads[name] = formula.columns
            if formula.is_per_share:
                earlier.per_share.add(name)
        self.given = {name: self.table.numbers(name) for name in self.given}
        return records.assign(value=self.table.numbers(self.outcome_column)[records.row])

    def _filtered(self, records: pd.DataFrame, earlier: Earlier) -> pd.DataFrame:
        self.unfiltered = records
        for text in self.dataset.filters:
            formula = Formula(text, self.table, earlier)
            for column in sorted(formula.columns):
                self.refuse_if_per_forecaster(column)
            for column in filter(self.is_later, sorted(formula.columns)):
                raise InputError(
                    f"The filter '{text}' uses {column}, which is not known at the origin, and selecting on it "
                    "biases the tests. To remove faulty records regardless, use --discard."
                )
            passed = np.nan_to_num(formula.values)[records.row] != 0
            records = self._keep(records, pd.Series(passed, records.index), f"filtered out: {text}")
        return records

    def _codes(self, column: str | None, default: str) -> tuple[np.ndarray, np.ndarray]:
        if column is None:
            return np.zeros(len(self.table), np.int64), np.array([default], object)
        codes, names = pd.factorize(self.table.text(column), sort=True)
        return codes, names.to_numpy(object)

    def _keep(self, records: pd.DataFrame, wanted: pd.Series, reason: str) -> pd.DataFrame:
        kept = self.ledger.keep(records, wanted, self.table.name, reason)
        if kept.empty:
            raise InputError(f"No row of {self.table.name} is left. The last ones went for: {reason}.")
        return kept

    def _with_periods(self, records: pd.DataFrame, column: str) -> pd.DataFrame:
        """Add the date of each outcome's period as it was `stated`, and the period that it names."""
        when = self.table.dates(column)
        records = records.assign(stated=when.dates[records.row])
        records = self._keep(records, records.stated.notna(), f"no {column}")
        self.dating = self._inherited or Reading(records, when, column, self.dataset, self.ledger).dating()
        records = records.assign(period=self.dating.periods(records.stated.to_numpy(), records.entity.to_numpy()))
        if self.frequency == BUSINESS:
            is_business_day = self.calendar.last_day(records.period) == records.stated.dt.normalize()
            records = self._keep(records, is_business_day, "dated on a day that hardly any other entity has")
        return records

    def _with_publication(self, records: pd.DataFrame, column: str) -> pd.DataFrame:
        """Add known_at, unless the records have it."""
        if self.dataset.has_outturns:
            records = self._with_outturns(records)
        if self._takes_outturns:
            return records
        if self.dataset.known_at:
            is_early = records.known_at.dt.normalize() < records.stated.dt.normalize()
            is_faulty = is_early & self.dating.precedes_publication
            return self._keep(records, ~is_faulty, f"{self.dataset.known_at} is before the period ended")
        assumption = Assumption(records, column, self.dating, self.table, self.dataset, self.names, self.ledger)
        known_at, self.lag = assumption.known_at()
        return records.assign(known_at=known_at)

    def _with_outturns(self, records: pd.DataFrame) -> pd.DataFrame:
        if (records.share_factor != 1).any():
            raise InputError("Outturns have no share basis, so they cannot go with a share factor. Adjust both files.")
        table = self.table
        outturns = Outturns(records, self.entities, self.dating, table, self.dataset, self.names, self.ledger)
        self._outturns, self.vintages = outturns, outturns.vintages
        if self._takes_outturns:
            records, self.outcome_column, self.lag = outturns.joined(), outturns.column, self.dataset.lag
            values = np.full(len(table), np.nan)
            values[records.row] = records.value
            if table.has(self.outcome_column):
                table.set_column(self.outcome_column, pd.Series(values))
            else:
                table.add(self.outcome_column, values)
            self.dataset = self.dataset.model_copy(update={"outcome": self.outcome_column})
        if not isinstance(self.dataset.outturns, str | None):  # the manifest holds the settings
            self.dataset = self.dataset.model_copy(update={"outturns": self.vintages.name})
        return records

    def _unique(self, records: pd.DataFrame, key: list[str], columns: Sequence[str | None]) -> pd.DataFrame:
        named = [name for name in columns if name]
        return Repeats(records, key, named, self.frequency, self.table, self.dataset, self.ledger).resolved()


def as_last_stated(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows to be scored, with each outcome as a later filing or release stated it, if that is the one to score."""
    if "restated" not in rows:
        return rows
    latest = {"actual": rows.restated.where(rows.restated_at.notna()), "known_at": rows.restated_at}
    return rows.assign(**latest, first_known_at=rows.known_at).drop(columns=RESTATEMENT)
