"""A history: one row for each entity and period, from which the next periods are forecast."""

from collections.abc import Sequence

import pandas as pd

from fbrun.base.arrays import Ints
from fbrun.base.errors import InputError
from fbrun.base.settings import HEADINGS
from fbrun.data.panels.clocks import on_one_clock
from fbrun.data.panels.earlier import EarlierInHistory
from fbrun.data.panels.outturn_tables import vintage_headings
from fbrun.data.panels.panel import RESTATEMENT, Panel


class History(Panel):
    def _read(self, records: pd.DataFrame) -> pd.DataFrame:
        if self.dataset.known_at:
            (known_at,) = on_one_clock(self.table, [self.dataset.known_at])
            records = records.assign(known_at=known_at[records.row])
        records = self._with_publication(self._with_periods(records, self.time_column), self.time_column)
        records = self._keep(records, records.known_at.notna(), f"no {self.dataset.known_at or 'outturn'}")
        if self.dataset.vintage and self.dataset.outturns is None:
            records = self._first_releases(records, self.dataset.vintage)
        earlier = EarlierInHistory(records.assign(origin=records.known_at), self.calendar, self)
        records = self._with_outcomes(records, earlier)
        key_columns = [self.dataset.entity, self.time_column, self.dataset.author]
        records = self._unique(records, self._key(records), key_columns)
        records = self._filtered(records.assign(origin=records.known_at), earlier)
        # Of several periods that come out together, only the latest is forecast from.
        latest = records.groupby(["entity", "origin"]).period.transform("max")
        records = records.assign(superseded=records.period < latest)
        return records.sort_values(["origin", "entity", "period", "author"], ignore_index=True)

    def _first_releases(self, records: pd.DataFrame, vintage: str) -> pd.DataFrame:
        """Of data that holds its own vintages. Nothing from a later one may serve as a predictor."""
        if vintage == HEADINGS:
            realized = (*self.dataset.realized, *vintage_headings(self.table))
            self.dataset = self.dataset.model_copy(update={"realized": realized})
            return records
        is_first = records.known_at == self.table.dates(vintage).dates[records.row]
        records = records[is_first]
        self.ledger.start(self.table.name, "first releases", len(records))
        return records

    def _key(self, records: pd.DataFrame) -> list[str]:
        return ["entity", "period", "author"]

    def horizons(self, wanted: Sequence[int | str]) -> tuple[int, ...]:
        numbers = tuple(horizon for horizon in wanted if isinstance(horizon, int))
        if len(numbers) < len(wanted):
            raise InputError(
                "--horizon all is for a table of forecasts. For a history list them, as in --horizon 1,2,4."
            )
        return numbers

    def _rows_at(self, horizon: int) -> pd.DataFrame:
        if horizon < 1:
            raise InputError(f"A history is forecast at horizons from 1 up, not at {horizon}. Change --horizon.")
        rows = self.records
        targets = self.calendar.later(rows.period, horizon)
        outcomes = self.outcomes_at(rows, targets)
        return rows.assign(
            target=self.calendar.last_day(targets),
            horizon=horizon,
            actual=outcomes.actual,
            known_at=outcomes.known_at,
            last_outcome=rows.value,
            **{name: outcomes[name] for name in RESTATEMENT if name in outcomes},
        )

    def inputs(self, horizon: int) -> pd.DataFrame:
        return self.records

    def latest_periods(self, inputs: pd.DataFrame) -> Ints:
        return inputs.period.to_numpy()

    def _dated_outcomes(self) -> pd.DataFrame:
        return self.unfiltered.assign(public=self.unfiltered.known_at)

    def row_when_public(self, rows: pd.DataFrame) -> pd.Series:
        return self.outcomes_at(rows, self.calendar.period_ending(rows.target)).row
