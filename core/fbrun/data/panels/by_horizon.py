"""A sheet with a row for each period and a column of forecasts for each horizon, made into a forecast table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fbrun.base.errors import InputError
from fbrun.base.ledger import Ledger
from fbrun.base.settings import Dataset
from fbrun.data import calendar
from fbrun.data.panels.forecast_table import ForecastTable
from fbrun.data.panels.history import History
from fbrun.data.panels.names import UsualNames
from fbrun.data.panels.panel import RESTATEMENT
from fbrun.data.table import Table

FORECASTER = "forecasts"


def by_horizon(table: Table, settings: Dataset, ledger: Ledger, names: UsualNames) -> ForecastTable:
    if (settings.ahead and settings.earlier) or settings.target or settings.given or settings.horizon_column:
        raise InputError("Give just one of --ahead, --earlier, and --target with its --given and --horizon-column.")
    if table.has(FORECASTER):
        raise InputError(f"{table.name} has a column '{FORECASTER}', the name that its forecasts will get. Rename it.")
    realized = (*settings.realized, *filter(None, (settings.outcome, settings.known_at)))
    # The filters wait for the forecast table, since they choose origins and must not remove outcomes.
    sheet = _Sheet(table, settings.model_copy(update={"filters": (), "realized": realized}), ledger, names)
    return sheet.lengthened(settings.filters)


class _Sheet(History):
    def lengthened(self, filters: tuple[str, ...]) -> ForecastTable:
        """A forecast table with a row for each of the sheet's rows at each horizon."""
        dataset = self.dataset
        columns = dataset.ahead or dataset.earlier  # by horizon
        sheet_rows = self.unfiltered
        forecasts = np.concatenate([self.table.numbers(name)[sheet_rows.row] for name in columns.values()])
        horizons = np.repeat(list(columns), len(sheet_rows))
        rows = pd.concat([sheet_rows] * len(columns), ignore_index=True)
        # With --earlier a row's period is the target. With --ahead it is the origin.
        origins = rows.period - horizons * self.step if dataset.earlier else rows.period
        targets = origins + horizons * self.step
        outcomes = self.outcomes_at(rows, targets)

        added = {  # by role: the new column's name and values
            "time": ("forecast origin", calendar.month_end(origins)),
            "target": ("forecast target", calendar.month_end(targets)),
            "horizon_column": ("forecast horizon", horizons),
            "outcome": (f"{dataset.outcome} at the target", outcomes.actual.to_numpy()),
            "known_at": ("target made public", outcomes.known_at.to_numpy()),
        }
        table = replace(self.table.select(rows.row.to_numpy()), name=f"{self.table.name} by horizon")
        roles = {}
        for role, (name, values) in added.items():
            table.add(name, values)
            roles[role] = name
        table.add(FORECASTER, forecasts)

        changes = {
            **roles,
            "given": (FORECASTER,),
            "realized": tuple(filter(self._follows_the_origin, self.table.distinct_columns)),
            "filters": filters,
            "frequency": self.frequency,
            "dated": "end",
            # These four have been applied already.
            "ahead": {},
            "earlier": {},
            "derive": {},
            "discard": (),
        }
        forecast_table = ForecastTable(table, dataset.model_copy(update=changes), self.ledger, self.names)
        if "restated" in outcomes:
            for name in RESTATEMENT:
                forecast_table.records[name] = outcomes[name].to_numpy()[forecast_table.records.row]
        return forecast_table

    def _follows_the_origin(self, name: str) -> bool:
        """Whether a column is known only after the origin.

        With --earlier, a row belongs to the target's period. So that is true of every column that ever changes.
        """
        if self.is_later(name):
            return True
        if not self.dataset.earlier:
            return False
        codes = self.table.coded(name)[0]
        return not self.never_changes(pd.Series(codes[self.records.row]))
