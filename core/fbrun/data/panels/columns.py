"""A panel's columns: which plays each role, and which are known only after the origin."""

from collections.abc import Sequence, Set
from difflib import get_close_matches
from functools import cached_property

import pandas as pd

from fbrun.base.arrays import Floats
from fbrun.base.errors import InputError, NotApplicable
from fbrun.base.settings import NO_COLUMN, Dataset
from fbrun.data.panels.names import UsualNames
from fbrun.data.table import Table

# A test's own, all known at the origin.
VARIABLES = ("forecast", "revision", "last_revision", "last_error", "last_outcome")


class Columns:
    table: Table
    dataset: Dataset
    names: UsualNames
    outcome_column: str
    given: dict[str, Floats]  # the forecasts that the table holds
    records: pd.DataFrame  # the rows that pass the filters, in order of origin
    _reads: dict[str, set[str]]  # the columns that each derived one is made from
    per_forecaster: Set[str] = frozenset()  # a long table's columns that differ between the forecasters of one row

    def has(self, role: str) -> bool:
        """Whether a column plays this role, or has this name."""
        column = self.dataset.columns.get(role, role)
        if column == NO_COLUMN:
            return False
        if self.table.has(column):
            return True
        close = get_close_matches(role, self.dataset.columns, cutoff=0.9)
        if close:  # or an optional role would just go unused
            raise InputError(f"--column names the role '{close[0]}'. Did you mean '{role}'?")
        return False

    def column(self, role: str) -> str:
        """The column that plays a role, or that has this name. It must be known at the origin."""
        name = self._playing(role)
        self.refuse_if_later(name)
        return name

    def is_later(self, column: str) -> bool:
        """Whether a column, or one that it is derived from, became known only after the origin."""
        return any(source in self.later_columns for source in self.sources_of(column))

    def refuse_if_later(self, column: str) -> None:
        for source in self.sources_of(column):
            if source in self.later_columns:
                derived = "" if source == column else f"is derived from '{source}', which "
                raise InputError(
                    f"'{column}' {derived}is not known at the origin: it {self.later_columns[source]}. Using it "
                    "would be look-ahead, so choose another column."
                )

    def sources_of(self, column: str) -> list[str]:
        """The column, and all that it is derived from."""
        return [column, *(source for read in sorted(self._reads.get(column, ())) for source in self.sources_of(read))]

    @cached_property
    def realized_roles(self) -> dict[str, str]:
        """The columns that play a role which some plugin defines as realized later, each with that role."""
        found: dict[str, str] = {}
        for role in self.names.of("realized"):
            player = self.dataset.columns.get(role, role)
            if player != NO_COLUMN:
                found |= {self.table.find(name): role for name in (role, player) if self.table.has(name)}
        return found

    @cached_property
    def later_columns(self) -> dict[str, str]:
        """Each with the reason."""
        dataset, outcome = self.dataset, self.table.find(self.outcome_column)
        later = {
            column: f"plays the role {role}, which is realized later (if it does not, say --column {role}={NO_COLUMN})"
            for column, role in self.realized_roles.items()
            if column != outcome
        }
        later |= {self.table.find(name): "is --realized later" for name in dataset.realized}
        if dataset.target:
            later[outcome] = "holds the target's outcome"
        if dataset.target and dataset.known_at:
            later[self.table.find(dataset.known_at)] = "dates the target's outcome"
        return later

    @cached_property
    def share_factor_columns(self) -> list[str]:
        """The one that was named, and any with a vendor's name for one."""
        named = [self.column("share_factor")] if self.has("share_factor") else []
        return list(dict.fromkeys([*named, *self.names.among(self.table.distinct_columns, "share_factor")]))

    def never_changes(self, values: pd.Series) -> bool:
        """Within any entity. There is a value for each record."""
        return bool(values.groupby(self.records.entity.to_numpy()).nunique().max() <= 1)

    def require(self, name: str) -> str:
        """Like `column`, for one that the user named, whose absence is therefore a mistake."""
        self.table.find(self.dataset.columns.get(name, name))
        return self.column(name)

    def require_numbers(self, names: Sequence[str]) -> None:
        """Refuse any name that is neither a test's variable nor a column of numbers known at the origin."""
        for name in names:
            if name not in VARIABLES:
                self.numbers(self.require(name))

    def numbers(self, role: str) -> Floats:
        """A column that is known at the origin, with a value for each row of `table`."""
        return self.table.numbers(self.column(role))

    def realized(self, role: str) -> Floats:
        """A column of what happened after each origin."""
        name = self._playing(role)
        if not self.is_later(name):
            raise InputError(f"'{name}' is read as known only later. Keep it from the models with --realized {name}.")
        return self.table.numbers(name)

    def _playing(self, role: str) -> str:
        if not self.has(role):
            raise NotApplicable(f"The data has no '{role}' column. Name one with --column {role}=COLUMN.")
        name = self.table.find(self.dataset.columns.get(role, role))
        self.refuse_if_per_forecaster(name)
        return name

    def refuse_if_per_forecaster(self, column: str) -> None:
        if column in self.per_forecaster:
            raise InputError(
                f"'{column}' differs between forecasters, who share one row, so it cannot be used here. Choose "
                "forecasters with --forecaster, or remove rows with --discard."
            )
