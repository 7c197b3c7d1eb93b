"""A forecast table: one row for each entity, origin and target."""

import numpy as np
import pandas as pd

from fbrun.base.errors import InputError
from fbrun.base.messages import count
from fbrun.data import calendar
from fbrun.data.panels.asof import latest_public
from fbrun.data.panels.clocks import on_one_clock
from fbrun.data.panels.panel import KEY, ORDER, Panel

_OVERDUE = 12  # months after which an outcome with no date is taken to be missing from the table


class ForecastTable(Panel):
    def _read(self, records: pd.DataFrame) -> pd.DataFrame:
        dataset = self.dataset
        assert dataset.target
        columns = [name for name in (self.time_column, dataset.known_at) if name]
        for role, times in zip(("origin", "known_at"), on_one_clock(self.table, columns), strict=False):
            records = records.assign(**{role: times[records.row]})
        records = self._with_periods(self._keep(records, records.origin.notna(), f"no {dataset.time}"), dataset.target)
        if self.table.find(dataset.target) == self.table.find(self.time_column):
            self.ledger.note("Each forecast is taken to be for its own row's period. If it is for later, use --ahead.")
        records["target"] = calendar.month_end(records.period)
        names = [dataset.entity, dataset.time, dataset.target, dataset.author]
        records = self._unique(records, [*KEY, "author"], names).sort_values(ORDER, ignore_index=True)

        dated = records.dropna(subset="known_at")
        dated = dated.assign(public=np.maximum(dated.known_at, dated.origin))
        last = latest_public(dated.dropna(subset="value"), records, ["entity"], ["value", "share_factor"])
        records["last_outcome"] = last.value * (records.share_factor / last.share_factor)
        records["horizon"] = self._horizons(records, dated)
        records = self._keep(records, records.horizon.notna(), f"no {dataset.horizon_column}")
        if undated := int((records.value.notna() & records.known_at.isna()).sum()):
            self.ledger.note(f"{count(undated, 'outcome')} without a {dataset.known_at} date count as unknown.")
        if (late := records.known_at <= records.origin).all():
            raise InputError(
                f"Every outcome in {self.table.name} was public by its {dataset.time}, so no row is a forecast. "
                "--time is when a forecast was made, and --target the period that it is for."
            )
        if late.any():
            self.ledger.note(f"Left out, since the outcome was public at the origin: {count(late.sum(), 'row')}.")
        records = records.assign(actual=records.value.where(records.known_at.notna()), superseded=False)
        return self._filtered(records.astype({"horizon": np.int64}))

    def _horizons(self, records: pd.DataFrame, dated: pd.DataFrame) -> pd.Series:
        if name := self.dataset.horizon_column:
            stated = pd.Series(self.table.numbers(name)[records.row])
            if len(odd := records.row[stated % 1 > 0]):
                raise InputError(
                    f"{self.table.cell(odd.iloc[0], name)}: a horizon must be a whole number of periods. Correct it, "
                    "or leave out --horizon-column."
                )
            return stated
        origin = calendar.month_of(records.origin)
        if not self.dataset.known_at:
            return self._periods_in(records.period - origin)

        last = latest_public(dated, records, ["entity"], ["period"]).period
        following = last + self.step
        first_forecast = records.groupby(["entity", "period"]).origin.min()
        awaited = first_forecast.reindex(pd.MultiIndex.from_arrays([records.entity, following])).to_numpy()
        # The table shows the last public outcome unless the entity is new to it, or back after a gap.
        shown = (origin <= following) | ((awaited <= records.origin) & (origin <= following + _OVERDUE))
        nearest = records.groupby(["entity", "origin"]).period.transform("min")
        inferred = self._periods_in(nearest - origin).clip(lower=1) + self._periods_in(records.period - nearest)
        if not shown.all():
            self.ledger.note(
                f"Horizons count from the last public outcome. For {count((~shown).sum(), 'row')} the table holds "
                "no recent one, so they count from the origin. --horizon-column overrides both."
            )
        return self._periods_in(records.period - last).where(shown, inferred)

    def _periods_in(self, months: pd.Series) -> pd.Series:
        return -(-months // self.step)

    def _rows_at(self, horizon: int) -> pd.DataFrame:
        return self.records[self.records.horizon == horizon]

    def inputs(self, horizon: int) -> pd.DataFrame:
        rows = self.rows(horizon)
        inputs = rows.drop_duplicates(KEY, ignore_index=True)
        if len(inputs) < len(rows):
            first = rows.groupby(KEY).row.transform("first").to_numpy()
            for name in (self.outcome_column, *(self.predictors if self.dataset.predictors else ())):
                values = self.table.numbers(name, keep=False)
                differs = ~np.isclose(values[rows.row], values[first], rtol=1e-9, atol=0, equal_nan=True)
                if differs.any():
                    at = int(differs.argmax())
                    raise InputError(
                        f"A model has no author, but '{name}' differs between the authors of one forecast "
                        f"({self.table.name}, {self.table.where([first[at], rows.row[at]])}). Make it agree."
                    )
        return inputs

    def row_when_public(self, rows: pd.DataFrame) -> pd.Series:
        """The entity's first row from then on, unless that is over half a period later."""
        wanted, soon = rows[["entity", "known_at"]].sort_values("known_at"), pd.Timedelta(days=max(16 * self.step, 31))
        later = self.unfiltered[["entity", "origin", "row"]]
        found = pd.merge_asof(
            wanted, later, left_on="known_at", right_on="origin", by="entity", direction="forward", tolerance=soon
        )
        return found.row.set_axis(wanted.index).reindex(rows.index)
