"""A long table, in which a column names the forecaster, made into one with a column for each."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun.base.arrays import Bools, Floats, Ints
from fbrun.base.errors import InputError
from fbrun.base.limits import MOST_FORECASTERS, at_most
from fbrun.base.settings import Dataset
from fbrun.data.table import Table

_FORECAST = ["entity", "origin", "target", "author"]


@dataclass
class LongTable:
    """`records` have a row, a value, a forecaster (a position in `names`), and no key twice."""

    records: pd.DataFrame
    names: np.ndarray
    table: Table
    dataset: Dataset

    def __post_init__(self) -> None:
        column, table = self.dataset.forecaster_column, self.table
        fix = "If they are a survey's respondents, use --author in place of --forecaster-column."
        at_most(MOST_FORECASTERS, len(self.names), "forecasters", owner=f"The column {column}", fix=fix)
        for name in self.names:
            if table.has(name):
                raise InputError(f"'{name}' is both a forecaster in {column} and a column of {table.name}. Rename one.")
        # One row speaks for all that share a key: the first that has the outcome.
        self.records = self.records.sort_values(["value", "forecaster"], key=_outcomes_first)
        self._speakers: Ints = self.records.groupby(_FORECAST).row.transform("first").to_numpy()

    def merged(self) -> pd.DataFrame:
        """A record for each entity, origin, target and author."""
        dataset, rows = self.dataset, self.records.row.to_numpy()
        for column in filter(None, (dataset.outcome, dataset.known_at, dataset.horizon_column)):
            differs = self._differs(column, blanks_agree=True)
            if differs.any():
                lines = self.table.where([self._speakers[differs][0], rows[differs][0]])
                raise InputError(
                    f"'{column}' differs between the forecasters of one target and origin ({self.table.name}, "
                    f"{lines}). Make it agree. If the rows are about different things, name them with --entity."
                )
        return self.records.iloc[np.flatnonzero(rows == self._speakers)].drop(columns="forecaster")

    def forecasts(self) -> dict[str, Floats]:
        """By forecaster, with a value for each row of the table."""
        (given,) = self.dataset.given
        values = np.full((len(self.names), len(self.table)), np.nan)
        values[self.records.forecaster, self._speakers] = self.table.numbers(given)[self.records.row]
        return {str(self.names[code]): values[code] for code in np.unique(self.records.forecaster)}

    def columns_that_differ(self) -> set[str]:
        """Those that have no one value for a forecast, since each forecaster has its own."""
        dataset, table = self.dataset, self.table
        roles = (dataset.time, dataset.target, dataset.outcome, dataset.known_at, dataset.horizon_column)
        settled = {table.find(name) for name in roles if name}
        differing = {name for name in table.distinct_columns if name not in settled and self._differs(name).any()}
        return differing | {table.find(name) for name in (*dataset.given, str(dataset.forecaster_column))}

    def _differs(self, column: str, blanks_agree: bool = False) -> Bools:
        """For each record, whether its cell differs from that of the row that speaks for it."""
        table, column = self.table, self.table.find(column)
        if column in table.read_as_numbers | table.added and table.is_numeric(column):
            values = table.numbers(column)
        else:
            codes, texts = table.coded(column)
            values = np.where(texts.isna(), np.nan, pd.factorize(texts)[0])[codes]
        own, spoken = values[self.records.row], values[self._speakers]
        differs = ~np.isclose(own, spoken, rtol=1e-9, atol=0, equal_nan=True)
        return np.asarray(differs & ~np.isnan(own) if blanks_agree else differs)


def _outcomes_first(column: pd.Series) -> pd.Series:
    return column.isna() if column.name == "value" else column
