"""The panel: which forecasts can be made, about what, and when each outcome became public."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from difflib import get_close_matches
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fbrun.arrays import Floats
from fbrun.data import calendar
from fbrun.data.dates import When
from fbrun.data.expressions import Formula
from fbrun.data.table import Table
from fbrun.errors import InputError, NotApplicable, count
from fbrun.ledger import Ledger
from fbrun.settings import Dataset, months

KEY = ["entity", "origin", "target"]
ORDER = ["origin", "entity", "target", "author"]
SINGLE_SERIES = "series"
VARIABLES = ("forecast", "revision", "last_error", "last_outcome", "refitting")  # known at the origin


class Panel(ABC):
    """What a history and a forecast table have in common.

    `rows(horizon)` has the columns entity, author, origin, target, horizon, actual, known_at, last_outcome,
    share_factor, and row: the position in `table` of what was known at the origin. Entities and authors are
    codes in alphabetical order, and rows are sorted, so nothing depends on the order of the file.
    """

    step: int  # months in a period
    unfiltered: pd.DataFrame  # each valid row's entity, period, origin, outcome (value) and its date (known_at)
    records: pd.DataFrame  # those that pass the filters, in order of origin

    def __init__(self, table: Table, dataset: Dataset, ledger: Ledger) -> None:
        if not len(table):
            raise InputError(f"{table.name} has no rows below its header. Export the data again.")
        assert dataset.time and dataset.outcome
        self.table, self.dataset, self.ledger = table, dataset, ledger
        self.time_column, self.outcome_column = dataset.time, dataset.outcome
        self._rows: dict[int, pd.DataFrame] = {}
        self._reads: dict[str, set[str]] = {}
        table.decimal, table.date_format = dataset.decimal, dataset.date_format
        for name in dataset.named_columns():
            table.find(name)
        ledger.start(table.name, "rows read", len(table))
        self._discard_and_derive()
        table = self.table
        self.given = {name: table.numbers(name) for name in (*dataset.given, *dataset.also_given)}
        entities, self.entities = self._codes(dataset.entity, SINGLE_SERIES)
        authors, self.authors = self._codes(dataset.author, "")
        records = pd.DataFrame({"row": np.arange(len(table)), "entity": entities, "author": authors})
        records["value"] = table.numbers(dataset.outcome)
        factor = self.numbers("share_factor") if self.has("share_factor") else np.ones(len(table))
        records["share_factor"] = np.where(factor > 0, factor, np.nan)
        records = self._keep(records, records.entity >= 0, f"no {dataset.entity}")
        self.records = self._read(self._keep(records, records.author >= 0, f"no {dataset.author}"))

    @abstractmethod
    def _read(self, records: pd.DataFrame) -> pd.DataFrame: ...

    @abstractmethod
    def _rows_at(self, horizon: int) -> pd.DataFrame: ...

    @abstractmethod
    def inputs(self, horizon: int) -> pd.DataFrame:
        """The records that hold this horizon's predictors, one for each thing that a model forecasts from."""

    @abstractmethod
    def row_when_public(self, rows: pd.DataFrame) -> pd.Series:
        """The position in `table` of what was known once each row's outcome was out, or NaN."""

    @property
    @abstractmethod
    def predictors(self) -> tuple[str, ...]:
        """In alphabetical order, so that no forecast depends on the order of the columns."""

    def rows(self, horizon: int) -> pd.DataFrame:
        if horizon not in self._rows:
            rows, stage = self._rows_at(horizon), f"horizon {horizon}"
            self.ledger.start(stage, "possible forecasts", len(rows))
            public = rows.known_at <= rows.origin
            rows = self.ledger.keep(rows, ~public, stage, "outcome already public at the origin")
            rows = self.ledger.keep(rows, ~rows.superseded, stage, "a later period was made public the same day")
            columns = [*KEY, "author", "horizon", "actual", "known_at", "last_outcome", "share_factor", "row"]
            self._rows[horizon] = rows[columns].sort_values(ORDER, ignore_index=True)
        return self._rows[horizon]

    def outcomes_at(self, rows: pd.DataFrame, periods: ArrayLike) -> pd.DataFrame:
        """Each row's entity's outcome in a period: value as stated, actual on the row's share basis, known_at."""
        found = self._outcomes.reindex(pd.MultiIndex.from_arrays([rows.entity, np.asarray(periods)])).set_index(
            rows.index
        )
        return found.assign(actual=found.value * (rows.share_factor / found.share_factor))

    @cached_property
    def _outcomes(self) -> pd.DataFrame:
        # Filters choose origins only. Were outcomes filtered too, the future would select the sample.
        key = ["entity", "period"]
        stated_first = self.unfiltered.sort_values("value", key=pd.Series.isna, kind="stable")
        return stated_first.drop_duplicates(key).set_index(key)[["value", "share_factor", "known_at", "row"]]

    def hint_at_horizons(self) -> str:
        if "horizon" not in self.records:
            return ""
        return f" Its horizons are {', '.join(map(str, np.unique(self.records.horizon)[:20]))}: see --horizon."

    def has(self, role: str) -> bool:
        if self.table.has(self.dataset.columns.get(role, role)):
            return True
        if close := get_close_matches(role, self.dataset.columns, cutoff=0.9):  # an optional role would just go unused
            raise InputError(f"--column names the role '{close[0]}'. Did you mean '{role}'?")
        return False

    def column(self, role: str) -> str:
        """The column that plays a role, or that has this name. It must be known at the origin."""
        if not self.has(role):
            raise NotApplicable(f"The data has no '{role}' column. Name one with --column {role}=COLUMN.")
        name = self.table.find(self.dataset.columns.get(role, role))
        if self._unknown_at_origin({name}):
            raise InputError(
                f"'{name}' holds the target's outcome, its date or a --realized value, or is derived from them, so "
                "it is not known at the origin. Using it would be look-ahead: choose another column."
            )
        return name

    def require(self, name: str) -> str:
        """Like `column`, for one that the user named, whose absence is therefore a mistake."""
        self.table.find(self.dataset.columns.get(name, name))
        return self.column(name)

    def require_numbers(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in VARIABLES:
                self.numbers(self.require(name))

    def numbers(self, role: str) -> Floats:
        return self.table.numbers(self.column(role))

    def realized(self, role: str) -> Floats:
        """A column of what happened after each origin."""
        if not self.has(role):
            raise NotApplicable(f"The data has no '{role}' column. Name one with --column {role}=COLUMN.")
        name = self.table.find(self.dataset.columns.get(role, role))
        if not self._unknown_at_origin({name}):
            raise InputError(f"'{name}' is read as known only later. Keep it from the models with --realized {name}.")
        return self.table.numbers(name)

    def with_predictors(self, predictors: Sequence[str]) -> Self:
        other = copy(self)
        other.dataset = self.dataset.model_copy(
            update={"predictors": tuple(predictors), "best_filled": None, "max_correlation": None}
        )
        vars(other).pop("predictors", None)
        return other

    @cached_property
    def frequency(self) -> str:
        return next(name for name, step in calendar.FREQUENCIES.items() if step == self.step)

    def _unknown_at_origin(self, columns: set[str]) -> bool:
        outcome = (self.outcome_column, self.dataset.known_at) if self.dataset.target else ()
        future = {self.table.find(name) for name in (*outcome, *self.dataset.realized) if name}
        return any(name in future or self._unknown_at_origin(self._reads.get(name, set())) for name in columns)

    def _discard_and_derive(self) -> None:
        for text in self.dataset.discard:
            kept = np.flatnonzero(np.nan_to_num(Formula(text, self.table).values) == 0)
            self.ledger.lose(self.table.name, f"discarded: {text}", len(self.table) - len(kept), len(kept))
            self.table = self.table.select(kept)
        for name, text in self.dataset.derive.items():
            if self.table.has(name):
                raise InputError(f"{self.table.name} already has a column '{name}'. Derive under another name.")
            formula = Formula(text, self.table)
            self.table.add(name, formula.values)
            self._reads[name] = formula.columns

    def _filtered(self, records: pd.DataFrame) -> pd.DataFrame:
        self.unfiltered = records
        for text in self.dataset.filters:
            formula = Formula(text, self.table)
            if self._unknown_at_origin(formula.columns):
                raise InputError(
                    f"The filter '{text}' uses an outcome, which is not known at the origin, and selecting on it "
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
        """Add the period (a month number) that each outcome is for, and the date when it became public."""
        when = self.table.dates(column)
        records = records.assign(stated=when.dates[records.row])
        records = self._keep(records, records.stated.notna(), f"no {column}")
        records["period"], exact = self._periods(records, when, column)
        if self.dataset.known_at:
            records["known_at"] = self.table.dates(self.dataset.known_at).dates[records.row]
            early = (records.known_at.dt.normalize() < records.stated.dt.normalize()) & exact
            return self._keep(records, ~early, f"{self.dataset.known_at} is before the period ended")
        self.ledger.note(
            f"Outcomes are assumed public at the month end {self.dataset.lag} after their period. "
            "Give the true dates with --known-at, or another delay with --lag."
        )
        return records.assign(known_at=calendar.month_end(records.period + months(self.dataset.lag)))

    def _periods(self, records: pd.DataFrame, when: When, column: str) -> tuple[np.ndarray, bool]:
        """Month numbers, and whether the dates are exactly when the periods ended."""
        dates = records.stated.to_numpy()
        starts = bool((records.stated.dt.day == 1).all())
        periods = calendar.month_of(dates) if starts else calendar.nearest_month(dates)
        self.step = self._step(records.entity.to_numpy(), periods, when.span, column)
        if starts:
            # Snapping 1 January back to December would make a year's outcome public before it happened.
            opens_period = not (periods % self.step).any()
            periods = periods + (self.step - 1) * opens_period
            self.ledger.note(
                f"Every {column} is the first of a month, so each is read as "
                f"{'the start of its period' if opens_period else 'the month in which its period ends'}."
            )
        return periods, not (starts or when.span)

    def _step(self, entities: np.ndarray, periods: np.ndarray, span: int, column: str) -> int:
        if self.dataset.frequency:
            return calendar.FREQUENCIES[self.dataset.frequency]
        if span == 12:
            return span
        distinct = pd.DataFrame({"entity": entities, "period": periods}).drop_duplicates()
        gaps = distinct.sort_values("period").groupby("entity").period.diff().dropna()
        step = int(gaps.mode().min()) if len(gaps) else span
        if step not in calendar.FREQUENCIES.values():
            found = f"are mostly {step} months apart" if step else "do not show how long a period is"
            raise InputError(
                f"The dates in '{column}' {found}. Check --entity, or say it with "
                f"--frequency {'|'.join(calendar.FREQUENCIES)}."
            )
        return step

    def _unique(self, records: pd.DataFrame, key: list[str], names: Sequence[str | None]) -> pd.DataFrame:
        repeats = records.duplicated(key)
        if not repeats.any():
            return records
        if self.dataset.duplicates == "refuse":
            raise InputError(self._describe_repeats(records[records.duplicated(key, keep=False)], key, names))
        keep = self.dataset.duplicates
        undated = "last" if keep == "first" else "first"
        records = records.sort_values(["known_at", "stated", "row"], na_position=undated)  # type: ignore[call-overload]
        chosen = ~records.duplicated(key, keep=keep)
        if ties := int((records.duplicated([*key, "known_at", "stated"], keep=False) & chosen).sum()):
            self.ledger.note(f"For {count(ties, 'repeated key')} the dates tie, so the file's {keep} row was kept.")
        return self._keep(records, chosen, f"repeated key; kept the {keep} made public")

    def _describe_repeats(self, repeated: pd.DataFrame, key: list[str], names: Sequence[str | None]) -> str:
        columns = [name for name in names if name]
        shown = [self.table.text(name) for name in columns]
        groups = repeated.groupby(key, sort=False).row
        examples = []
        for _, (_, rows) in zip(range(3), groups, strict=False):
            values = ", ".join(column[rows.iloc[0]].removesuffix(" 00:00:00") for column in shown)
            examples.append(f"({values}) at {self.table.where(rows.to_numpy()[:2])}")
        noun = f"repeated ({', '.join(columns)}) key"
        return (
            f"{self.table.name} has {count(groups.ngroups, noun)}: "
            f"{'; '.join(examples)}{'; and more' * (groups.ngroups > 3)}. Dates count as their nearest month end. "
            f"Choose an --entity column that is unique within a period"
            f"{', name the --author' * bool(self.dataset.target)}, or keep one row of each with "
            "--duplicates first|last."
        )
