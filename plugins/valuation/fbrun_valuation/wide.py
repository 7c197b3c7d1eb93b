"""A user's forecasts with a column for each year, read as a forecast table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pandas as pd
from pydantic import Field

from fbrun import Dataset, InputError, Inputs, Source
from fbrun_valuation.inputs import ROLES

FORECASTER = "forecasts"
_TARGET, _HORIZON = "forecast target", "forecast horizon"


@dataclass(frozen=True)
class Wide(Source):
    data: pd.DataFrame | Path
    forecasts: Annotated[tuple[str, ...], Field(min_length=1, max_length=5)]

    def label(self, name: str) -> str:
        return self.data.name if isinstance(self.data, Path) else "the DataFrame"

    def load(self, inputs: Inputs) -> tuple[pd.DataFrame, Dataset]:
        settings = inputs.settings
        if not settings.time or settings.target or settings.given or settings.outcome:
            raise InputError(
                "--forecasts needs --time, the date of the forecasts, and no --target, --given or --outcome."
            )
        table = inputs.read(self.data, [*self.forecasts, *settings.named_columns()], sheet=settings.sheet)
        inputs.refuse_missing_codes(table, self.forecasts)
        inputs.ledger.note(f"Each of the {len(table):,} rows is counted once for each year that it forecasts.")
        years = [table.numbers(name) for name in self.forecasts]
        origins = pd.Series(table.dates(settings.time).dates)
        replaced = {table.find(name).casefold() for name in (*self.forecasts, settings.time)} | {"", FORECASTER}
        # Left as the file has them, since the run converts only those that it uses.
        others = {
            name: table.fetch(at).reset_index(drop=True)
            for at, name in enumerate(table.columns)
            if name.casefold() not in replaced
        }
        # But these now, so that a bad cell is named by its line.
        roles = filter(table.has, (settings.columns.get(role, role) for role in ROLES))
        numbers = {table.find(name): table.numbers(name) for name in roles}
        rows = pd.DataFrame({**others, **numbers, settings.time: origins})
        parts = []
        for year, values in enumerate(years, start=1):
            targets = origins + pd.DateOffset(years=year) + pd.offsets.MonthEnd(0)
            parts.append(rows.join(pd.DataFrame({FORECASTER: values, _HORIZON: year, _TARGET: targets})))
        dataset = Dataset(
            target=_TARGET,
            known_at=_TARGET,
            horizon_column=_HORIZON,
            given=(FORECASTER,),
            trusted=(FORECASTER,),
            frequency="annual",
        )
        return pd.concat(parts, ignore_index=True), dataset
