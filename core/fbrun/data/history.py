"""A history: one row for each entity and period, from which the next periods are forecast."""

from functools import cached_property

import numpy as np
import pandas as pd

from fbrun.data import calendar
from fbrun.data.panel import Panel
from fbrun.errors import InputError


class History(Panel):
    def _read(self, records: pd.DataFrame) -> pd.DataFrame:
        records = self._with_periods(records, self.time_column)
        records = self._keep(records, records.known_at.notna(), f"no {self.dataset.known_at}")
        names = [self.dataset.entity, self.time_column, self.dataset.author]
        records = self._unique(records, ["entity", "period", "author"], names)
        records = self._filtered(records.assign(origin=records.known_at))
        latest = records.groupby(["entity", "origin"]).period.transform("max")
        records = records.assign(superseded=records.period < latest)
        return records.sort_values(["origin", "entity", "period"], ignore_index=True)

    def _rows_at(self, horizon: int) -> pd.DataFrame:
        if horizon < 1:
            raise InputError(f"A history is forecast at horizons from 1 up, not at {horizon}. Change --horizon.")
        rows = self.records
        targets = rows.period + horizon * self.step
        outcomes = self.outcomes_at(rows, targets)
        return rows.assign(
            target=calendar.month_end(targets),
            horizon=horizon,
            actual=outcomes.actual,
            known_at=outcomes.known_at,
            last_outcome=rows.value,
        )

    def inputs(self, horizon: int) -> pd.DataFrame:
        return self.records

    def row_when_public(self, rows: pd.DataFrame) -> pd.Series:
        return self.outcomes_at(rows, calendar.month_of(rows.target)).row

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        if self.dataset.predictors is not None:
            names = {self.table.find(name) for name in self.dataset.predictors}
            return tuple(sorted(self.column(name) if self._unknown_at_origin({name}) else name for name in names))
        table, dataset = self.table, self.dataset
        roles = [self.column(role) for role in ("industry", "share_factor") if self.has(role)]
        identifiers = {table.find(name) for name in (dataset.entity, dataset.time, dataset.known_at, *roles) if name}
        outcome = table.find(self.outcome_column)
        others = [name for name in table.columns if name and name not in {outcome, *identifiers}]
        others = [name for name in others if not self._unknown_at_origin({name})]
        try:
            return tuple(sorted([outcome, *filter(self._is_quantity, others)]))
        except InputError as error:
            raise InputError(f"{error} If it is no predictor, list those that are with --predictors.") from None

    def _is_quantity(self, name: str) -> bool:
        """Numeric, and neither a code that never changes within an entity nor a date written 20151231."""
        if not self.table.is_numeric(name):
            return False
        try:
            values = pd.Series(self.table.numbers(name, keep=False)[self.records.row])
        except InputError:
            if self._never_changes(self.table.text(name).iloc[self.records.row].reset_index(drop=True)):
                return False  # a code with a few letters, such as a CUSIP
            raise
        present = values.dropna()
        if (present != np.round(present)).any():
            return True
        is_date = present.between(1900_01_01, 2100_12_31) & (present % 1_00_00).between(1_01, 12_31)
        return not (is_date.all() or self._never_changes(values))

    def _never_changes(self, values: pd.Series) -> bool:
        return bool(values.groupby(self.records.entity).nunique().max() <= 1)
