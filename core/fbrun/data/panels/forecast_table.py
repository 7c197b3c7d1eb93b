"""A forecast table: one row for each entity, origin and target."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from fbrun.base.arrays import Ints
from fbrun.base.errors import InputError
from fbrun.base.messages import count
from fbrun.data.panels.asof import latest_public
from fbrun.data.panels.backtests import last_periods_seen, steps_ahead
from fbrun.data.panels.clocks import on_one_clock
from fbrun.data.panels.earlier import EarlierInTable
from fbrun.data.panels.editions import Editions
from fbrun.data.panels.forecast_growth import as_growth, what_is_forecast
from fbrun.data.panels.long_tables import LongTable
from fbrun.data.panels.panel import KEY, ORDER, Panel


class ForecastTable(Panel):
    def _read(self, records: pd.DataFrame) -> pd.DataFrame:
        dataset = self.dataset
        records = self._with_origins_and_targets(records)
        earlier = EarlierInTable(records, self.calendar, self)
        records = self._with_outcomes(records, earlier)
        key_columns = [dataset.entity, dataset.time, dataset.target, dataset.author]
        if dataset.forecaster_column:
            records = self._with_a_column_each(records, key_columns)
        else:
            records = self._unique(records, [*KEY, "author"], key_columns)
        records = records.sort_values(ORDER, ignore_index=True)
        if dataset.growth and self.given:
            self._take_growth_of_forecasts(records)

        dated = records.dropna(subset="known_at")
        dated = dated.assign(public=np.maximum(dated.known_at, dated.origin))
        if self.vintages is not None:
            last = records.assign(value=self.vintages.newest(records.origin, records.entity))
        elif "last_seen" in records:  # an older outcome would make a poorer random walk than the models had to beat
            self.unfiltered = records
            last = self.outcomes_at(records, records.last_seen)
        else:
            last = latest_public(dated.dropna(subset="value"), records, ["entity"], ["value", "share_factor"])
        records["last_outcome"] = last.value * (records.share_factor / last.share_factor)
        records["horizon"] = self._horizons(records, dated)
        records = self._keep(records, records.horizon.notna(), f"no {dataset.horizon_column}")
        self._check_outcome_dates(records)
        records = records.assign(actual=records.value.where(records.known_at.notna()), superseded=False)
        return self._filtered(records.astype({"horizon": np.int64}), earlier)

    def _with_origins_and_targets(self, records: pd.DataFrame) -> pd.DataFrame:
        dataset = self.dataset
        assert dataset.target
        if dataset.known_at:
            origins, known_at = on_one_clock(self.table, [self.time_column, dataset.known_at])
            records = records.assign(origin=origins[records.row], known_at=known_at[records.row])
        else:
            (origins,) = on_one_clock(self.table, [self.time_column])
            records = records.assign(origin=origins[records.row])
        records = self._keep(records, records.origin.notna(), f"no {dataset.time}")
        if not dataset.known_at and self.names.among([self.time_column], "cutoff"):
            records = records.assign(cutoff=records.origin)
        records = self._with_periods(records, dataset.target)
        last_seen = last_periods_seen(records, self.dating) if "cutoff" in records else None
        if last_seen is not None:
            self.ledger.note(f"Each {dataset.time} is the last period that the models saw, as in a backtest.")
            records = records.assign(last_seen=last_seen)
        records = self._with_publication(records, dataset.target)
        if last_seen is not None:
            records["origin"] = self.calendar.after_end(records.last_seen, self.lag or "0")
        if self.table.find(dataset.target) == self.table.find(self.time_column):
            self.ledger.note("Each forecast is taken to be for its own row's period. If it is for later, use --ahead.")
        records["target"] = self.calendar.last_day(records.period)
        return records

    def _with_a_column_each(self, records: pd.DataFrame, key_columns: list[str | None]) -> pd.DataFrame:
        column = self.dataset.forecaster_column
        codes, names = self._codes(column, "")
        records = records.assign(forecaster=codes[records.row])
        records = self._keep(records, records.forecaster >= 0, f"no {column}")
        records = self._unique(records, [*KEY, "author", "forecaster"], [*key_columns, column])
        long = LongTable(records, names, self.table, self.dataset)
        records, self.per_forecaster, self.given = long.merged(), long.columns_that_differ(), long.forecasts()
        for name in sorted(self._postponed):
            if self.per_forecaster & set(self.sources_of(name)):
                raise InputError(
                    f"{name} looks back at a column that differs between forecasters. Derive it beforehand."
                )
        for name, values in self.given.items():
            self.table.add(name, values)
        self.ledger.start(self.table.name, f"rows, once each {column} has a column", len(records))
        self.dataset = self.dataset.model_copy(update={"given": tuple(self.given)})
        return records

    def _take_growth_of_forecasts(self, records: pd.DataFrame) -> None:
        assert self._outturns and self.vintages
        levels = self._outturns.levels
        given_as = self.dataset.given_as or what_is_forecast(records, self.given, levels, self.vintages)
        self.dataset = self.dataset.model_copy(update={"given_as": given_as})
        if given_as == "growth":
            self.ledger.note("The given forecasts are taken to be of that growth already. See --given-as.")
            return
        self.ledger.note(
            "The given forecasts are levels. Their growth is from the same edition's earlier level, or else from the "
            "one that was published by the origin. See --given-as."
        )
        for name, values in self.given.items():
            rates = as_growth(records, values, levels, self.dataset)
            n_made, n_left = (int((~np.isnan(each[records.row])).sum()) for each in (values, rates))
            self.ledger.start(f"growth of {name}", "forecasts of the level", n_made)
            self.ledger.lose(f"growth of {name}", "no positive level to grow from", n_made - n_left, n_left)
            self.table.set_column(name, pd.Series(rates))
        self.given = {name: self.table.numbers(name) for name in self.given}

    @cached_property
    def _editions(self) -> Editions:
        return Editions(self.unfiltered, self.given)

    @cached_property
    def is_fixed_event(self) -> bool:
        revision = self.dataset.revision
        if revision == "horizon" or (not revision and self._is_of_fiscal_periods):
            return False
        return "last_seen" not in self.records and self._editions.are_several_a_period

    @property
    def _is_of_fiscal_periods(self) -> bool:
        """As analysts' forecasts are, whose revisions are by custom from the same date a period before."""
        dataset = self.dataset
        return bool(
            dataset.known_at or self.has("share_factor") or self.names.among([str(dataset.target)], "fiscal_end")
        )

    def editions(self, horizon: int) -> Editions | None:
        if self.dataset.revision:
            return self._editions if self.dataset.revision == "edition" else None
        horizons = self.unfiltered.horizon
        skips_the_next = not (horizons == horizon + 1).any() and bool(self._editions.earlier_horizons(horizon))
        return self._editions if skips_the_next or self.is_fixed_event or self._is_a_sparse_backtest else None

    @cached_property
    def _is_a_sparse_backtest(self) -> bool:
        if "last_seen" not in self.records:
            return False
        cutoffs = self.unfiltered[["entity", "last_seen"]].drop_duplicates()
        gaps = cutoffs.groupby("entity").last_seen.diff().dropna()
        return bool((gaps > self.calendar.step).mean() > 0.75)

    def _check_outcome_dates(self, records: pd.DataFrame) -> None:
        """Note the outcomes that have no date or were already public. Refuse a table with no true forecast."""
        dataset = self.dataset
        n_undated = int((records.value.notna() & records.known_at.isna()).sum())
        if n_undated:
            self.ledger.note(f"{count(n_undated, 'outcome')} without a {dataset.known_at} date count as unknown.")
        is_late = records.known_at <= records.origin
        if is_late.all():
            raise InputError(
                f"Every outcome in {self.table.name} was public by its {dataset.time}, so no row is a forecast. "
                "--time is when a forecast was made, and --target the period that it is for."
            )
        if is_late.any():
            self.ledger.note(f"Left out, since the outcome was public at the origin: {count(is_late.sum(), 'row')}.")

    def _horizons(self, records: pd.DataFrame, dated: pd.DataFrame) -> pd.Series:
        """Each row's horizon: as stated, or else counted from the last public outcome, or else from the origin."""
        if self.dataset.horizon_column:
            return self._stated_horizons(records, self.dataset.horizon_column)
        calendar = self.calendar
        if "last_seen" in records:
            return pd.Series(steps_ahead(records, calendar), records.index)
        reached = self.dating.reached_by(records.origin.to_numpy())
        if not self.dataset.known_at:
            return pd.Series(calendar.periods_between(reached, records.period), records.index)

        last_public = latest_public(dated, records, by=["entity"], columns=["period"]).period
        next_period = calendar.later(last_public, 1)
        first_origins = records.groupby(["entity", "period"]).origin.min()
        next_first_forecast = first_origins.reindex(pd.MultiIndex.from_arrays([records.entity, next_period])).to_numpy()
        # The table holds the last public outcome unless the entity is new to it, or back after a gap. So that outcome
        # is trusted while the next period is still running, or has been forecast and is not yet overdue.
        is_overdue = next_period < calendar.period_ending(calendar.oldest_current(records.origin))
        next_is_awaited = (next_first_forecast <= records.origin) & ~is_overdue
        has_last = (reached <= next_period) | next_is_awaited
        if not has_last.all():
            self.ledger.note(
                f"Horizons count from the last public outcome. For {count((~has_last).sum(), 'row')} the table holds "
                "no recent one, so they count from the origin. --horizon-column overrides both."
            )

        nearest_target = records.groupby(["entity", "origin"]).period.transform("min")
        nearest_horizon = calendar.periods_between(reached, nearest_target).clip(min=1)
        from_origin = nearest_horizon + calendar.periods_between(nearest_target, records.period)
        from_outcome = calendar.periods_between(last_public, records.period)
        return pd.Series(np.where(has_last, from_outcome, from_origin), records.index)

    def _stated_horizons(self, records: pd.DataFrame, column: str) -> pd.Series:
        stated = pd.Series(self.table.numbers(column)[records.row])
        fractional = records.row[stated % 1 > 0]
        if len(fractional):
            raise InputError(
                f"{self.table.cell(fractional.iloc[0], column)}: a horizon must be a whole number of periods. "
                "Correct it, or leave out --horizon-column."
            )
        return stated

    def horizons(self, wanted: Sequence[int | str]) -> tuple[int, ...]:
        if "all" not in wanted:
            return tuple(map(int, wanted))
        records = self.records
        return tuple(np.unique(records.horizon[~(records.known_at <= records.origin)]).tolist())

    def _rows_at(self, horizon: int) -> pd.DataFrame:
        return self.records[self.records.horizon == horizon]

    def inputs(self, horizon: int) -> pd.DataFrame:
        rows = self.rows(horizon)
        inputs = rows.drop_duplicates(KEY, ignore_index=True)
        if len(inputs) < len(rows):
            self._check_authors_agree(rows)
        return inputs

    def latest_periods(self, inputs: pd.DataFrame) -> Ints:
        return self.past.latest_periods(inputs.target, inputs.horizon)

    def _dated_outcomes(self) -> pd.DataFrame:
        """As the first row that holds each states it, on that row's share basis."""
        stated = self.unfiltered.dropna(subset=["value", "known_at"]).drop_duplicates(["entity", "period"])
        return stated.assign(public=np.maximum(stated.known_at, stated.origin))

    def _check_authors_agree(self, rows: pd.DataFrame) -> None:
        """A model gets one row for all the authors of a forecast, so they must share its outcome and predictors."""
        names = [self.outcome_column]
        if self.dataset.predictors:
            names += self.chosen_predictors().numbers
        first_rows = rows.groupby(KEY).row.transform("first").to_numpy()
        for name in names:
            values = self.table.numbers(name, keep=False)
            differs = ~np.isclose(values[rows.row], values[first_rows], rtol=1e-9, atol=0, equal_nan=True)
            if differs.any():
                position = int(differs.argmax())
                lines = self.table.where([first_rows[position], rows.row[position]])
                raise InputError(
                    f"A model has no author, but '{name}' differs between the authors of one forecast "
                    f"({self.table.name}, {lines}). Make it agree."
                )

    def row_when_public(self, rows: pd.DataFrame) -> pd.Series:
        """The entity's first row once the outcome is public, within half a period; or a whole one, up to monthly."""
        wanted = rows[["entity", "known_at"]].sort_values("known_at")
        days = self.calendar.period_length.days
        matched = pd.merge_asof(
            wanted,
            self.unfiltered[["entity", "origin", "row"]],
            left_on="known_at",
            right_on="origin",
            by="entity",
            direction="forward",
            tolerance=pd.Timedelta(days=max(16 * round(days / 30), min(days + 3, 31))),
        )
        return matched.row.set_axis(wanted.index).reindex(rows.index)
