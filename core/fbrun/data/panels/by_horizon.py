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
    unknown = (*settings.realized, *filter(None, (settings.outcome, settings.known_at)))
    sheet = _Sheet(table, settings.model_copy(update={"filters": (), "realized": unknown}), ledger, names)
    return sheet.lengthened(settings.filters)


class _Sheet(History):
    def lengthened(self, filters: tuple[str, ...]) -> ForecastTable:
        dataset = self.dataset
        columns, rows = dataset.ahead or dataset.earlier, self.unfiltered
        forecasts = np.concatenate([self.table.numbers(name)[rows.row] for name in columns.values()])
        horizons, rows = np.repeat(list(columns), len(rows)), pd.concat([rows] * len(columns), ignore_index=True)
        origins = rows.period - horizons * self.step * bool(dataset.earlier)
        outcomes = self.outcomes_at(rows, targets := origins + horizons * self.step)
        added = {
            "time": ("forecast origin", calendar.month_end(origins)),
            "target": ("forecast target", calendar.month_end(targets)),
            "horizon_column": ("forecast horizon", horizons),
            "outcome": (f"{dataset.outcome} at the target", outcomes.actual.to_numpy()),
            "known_at": ("target made public", outcomes.known_at.to_numpy()),
        }
        table = replace(self.table.select(rows.row.to_numpy()), name=f"{self.table.name} by horizon")
        for name, values in (*added.values(), (FORECASTER, forecasts)):
            table.add(name, values)
        changes: dict[str, object] = {role: name for role, (name, _) in added.items()}
        changes |= {
            "given": (FORECASTER,),
            "realized": tuple(filter(self._follows_the_origin, self.table.distinct_columns)),
            "filters": filters,
        }
        changes |= {"frequency": self.frequency, "ahead": {}, "earlier": {}, "derive": {}, "discard": ()}
        changes["dated"] = "end"
        forecast_table = ForecastTable(table, dataset.model_copy(update=changes), self.ledger, self.names)
        for name in RESTATEMENT if "restated" in outcomes else ():
            forecast_table.records[name] = outcomes[name].to_numpy()[forecast_table.records.row]
        return forecast_table

    def _follows_the_origin(self, name: str) -> bool:
        """Where the row is the target's, so is all in it that ever changes."""
        if self.is_later(name):
            return True
        if not self.dataset.earlier:
            return False
        return not self.never_changes(pd.Series(self.table.coded(name)[0][self.records.row]))
