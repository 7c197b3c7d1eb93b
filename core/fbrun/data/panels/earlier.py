"""A column's values some periods earlier, as they were public at each row's origin. Formulas call this for `lag`."""

from abc import ABC, abstractmethod
from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fbrun.base.arrays import Floats, Ints
from fbrun.data.calendar import Calendar
from fbrun.data.panels.columns import Columns
from fbrun.data.past import ABSENT, Timeline


@dataclass
class Earlier(ABC):
    """`records` have a row, an entity, an author, a period, a share_factor, an origin and known_at."""

    records: pd.DataFrame
    calendar: Calendar
    columns: Columns

    def __post_init__(self) -> None:
        table = self.columns.table
        self.per_share = {table.find(name) for name in (self.columns.outcome_column, *self.columns.given)}

    def values(self, values: Floats, periods: int, reads: Set[str], is_per_share: bool) -> Floats:
        """`values` has one for each row of the table, and was computed from the columns in `reads`."""
        rows, factors = self.records.row.to_numpy(), self.records.share_factor.to_numpy()
        found = self._found(self.calendar.later(self.records.period, -periods), values[rows], reads)
        earlier = np.full(len(values), np.nan)
        earlier[rows] = np.where(found == ABSENT, np.nan, values[rows[found]])
        if is_per_share:
            earlier[rows] *= factors / factors[found]
        return earlier

    def still_later(self, reads: Set[str]) -> Set[str]:
        """The columns whose lags are no more public than they are themselves."""
        return reads

    @abstractmethod
    def _found(self, periods: Ints, values: Floats, reads: Set[str]) -> Ints:
        """For each record, the position of the one for that period, or ABSENT."""


class EarlierInHistory(Earlier):
    def _found(self, periods: Ints, values: Floats, reads: Set[str]) -> Ints:
        positions, timeline = self._first_filed
        found = timeline.find(self.records.entity.to_numpy(), periods, self.records.origin.to_numpy())
        return np.where(found == ABSENT, ABSENT, positions[found])

    @cached_property
    def _first_filed(self) -> tuple[Ints, Timeline]:
        """Of a period's several rows, the one that models see."""
        keeps_first = self.columns.dataset.duplicates != "last"
        records = self.records.reset_index(drop=True)
        records = records.sort_values(["origin", "stated", "row"], ascending=[True, keeps_first, keeps_first])
        first = records.drop_duplicates(["entity", "period"])
        entities, periods, public = (first[name].to_numpy() for name in ("entity", "period", "origin"))
        return first.index.to_numpy(), Timeline.of(entities, periods, public, int(entities.max()) + 1)


class EarlierInTable(Earlier):
    """The latest row for the earlier target. What is computed from its outcome waits until that is public."""

    def still_later(self, reads: Set[str]) -> Set[str]:
        return {name for name in reads if not self._is_dated_by_outcome(name)}

    def _is_dated_by_outcome(self, column: str) -> bool:
        columns = self.columns
        later = {source for source in columns.sources_of(column) if source in columns.later_columns}
        return later == {columns.table.find(columns.outcome_column)}

    def _found(self, periods: Ints, values: Floats, reads: Set[str]) -> Ints:
        records = self.records.reset_index(drop=True)
        public = records.origin
        if any(map(self._is_dated_by_outcome, reads)):
            public = pd.Series(np.maximum(records.known_at.to_numpy(), records.origin.to_numpy()))
        key = ["entity", "author", "period"]
        stated = records[[*key, "origin"]].assign(public=public, position=records.index)[~np.isnan(values)]
        stated = stated.dropna(subset="public").sort_values(["public", "origin"]).drop(columns="origin")
        wanted = records[[*key, "origin"]].assign(period=periods).sort_values("origin")
        matched = pd.merge_asof(wanted, stated, left_on="origin", right_on="public", by=key).set_axis(wanted.index)
        return matched.position.sort_index().fillna(ABSENT).to_numpy(np.int64)
