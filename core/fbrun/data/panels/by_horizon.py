"""A sheet with a row for each period and a column of forecasts for each horizon, made into a forecast table."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from fbrun.base.errors import InputError
from fbrun.base.ledger import Ledger
from fbrun.base.settings import Dataset
from fbrun.data.panels.datings import Named, Within
from fbrun.data.panels.forecast_table import ForecastTable
from fbrun.data.panels.history import History
from fbrun.data.panels.names import UsualNames
from fbrun.data.panels.panel import RESTATEMENT
from fbrun.data.table import Table

FORECASTER = "forecasts"
_SOME = 0.05  # of the rows; fewer that share a period are mistakes


def by_horizon(table: Table, settings: Dataset, ledger: Ledger, names: UsualNames) -> ForecastTable:
    if (settings.ahead and settings.earlier) or settings.target or settings.given or settings.horizon_column:
        raise InputError("Give just one of --ahead, --earlier, and --target with its --given and --horizon-column.")
    if table.has(FORECASTER):
        raise InputError(f"{table.name} has a column '{FORECASTER}', the name that its forecasts will get. Rename it.")
    if settings.forecaster_column:
        raise InputError("--forecaster-column is for a table with --target and --given, not for --ahead or --earlier.")
    # The filters wait for the forecast table, since they choose origins and must not remove outcomes.
    changes: dict[str, object] = {"filters": ()}
    waiting: dict[str, object] = {"filters": settings.filters}
    if settings.has_outturns:  # they wait too, since they reach beyond the sheet's last row
        changes |= dict.fromkeys(["outturns", "vintage", "outcome"])
        waiting |= {name: getattr(settings, name) for name in ("outturns", "vintage", "outcome")}
        waiting["outturn_period"] = settings.outturn_period or settings.time
    else:
        changes["realized"] = (*settings.realized, *filter(None, (settings.outcome, settings.known_at)))
    kind = _SheetOfForecasts if settings.has_outturns else _Sheet
    return kind(table, settings.model_copy(update=changes), ledger, names).lengthened(waiting)


class _Sheet(History):
    has_own_origins = False

    def _key(self, records: pd.DataFrame) -> list[str]:
        """Forecasts may be made several times a period, as at eight meetings a year. Each row is then an origin."""
        key = super()._key(records)
        if self.dataset.ahead and isinstance(self.dating, Within):
            self.has_own_origins = records.drop_duplicates([*key, "stated"]).duplicated(key).mean() > _SOME
        if not self.has_own_origins:
            return key
        outcomes = records.dropna(subset="value")
        first = outcomes.groupby(key)[["value", "row"]].transform("first")
        differs = np.flatnonzero(~np.isclose(outcomes.value, first.value, rtol=1e-9, atol=0))
        if len(differs):
            lines = self.table.where([first.row.iloc[differs[0]], outcomes.row.iloc[differs[0]]])
            raise InputError(
                f"{self.table.name}, {lines}, fall in one {self.frequency} period, but their outcomes differ. "
                "Each row must hold the outcome of the period that its date lies in. Check --frequency."
            )
        return [*key, "stated"]

    def lengthened(self, waiting: Mapping[str, object]) -> ForecastTable:
        """A forecast table with a row for each of the sheet's rows at each horizon."""
        dataset = self.dataset
        columns = dataset.ahead or dataset.earlier  # by horizon
        sheet_rows = self.unfiltered
        forecasts = np.concatenate([self.table.numbers(name)[sheet_rows.row] for name in columns.values()])
        horizons = np.repeat(list(columns), len(sheet_rows))
        rows = pd.concat([sheet_rows] * len(columns), ignore_index=True)
        # With --earlier a row's period is the target. With --ahead it is the origin.
        calendar = self.calendar
        origins = calendar.later(rows.period, -horizons if dataset.earlier else 0)
        targets = calendar.later(origins, horizons)
        outcomes = self.outcomes_at(rows, targets)

        added = {  # by role: the new column's name and values
            "time": ("forecast origin", rows.stated.to_numpy() if self.has_own_origins else calendar.last_day(origins)),
            "target": ("forecast target", calendar.last_day(targets)),
            "horizon_column": ("forecast horizon", horizons),
        }
        if dataset.outcome:
            added["outcome"] = f"{dataset.outcome} at the target", outcomes.actual.to_numpy()
            added["known_at"] = "target made public", outcomes.known_at.to_numpy()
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
            **waiting,
            "revision": dataset.revision or ("horizon" if self.has_own_origins else None),
            # These four have been applied already.
            "ahead": {},
            "earlier": {},
            "derive": {},
            "discard": (),
        }
        forecast_table = ForecastTable(
            table, dataset.model_copy(update=changes), self.ledger, self.names, Named(calendar)
        )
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


class _SheetOfForecasts(_Sheet):
    """Its outcomes are in another file, so there is no delay to assume."""

    def _with_publication(self, records: pd.DataFrame, column: str) -> pd.DataFrame:
        return records.assign(known_at=self.calendar.last_day(records.period))
