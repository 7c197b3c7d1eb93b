"""Giving a panel its outcomes from a table of outturns, each as one of its releases stated it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from fbrun.base.disk import user_path
from fbrun.base.errors import InputError
from fbrun.base.ledger import Ledger
from fbrun.base.messages import count, some_of, suggest
from fbrun.base.settings import HEADINGS, LATEST, Dataset
from fbrun.data.calendar import label
from fbrun.data.files.opening import configured_table, read_table
from fbrun.data.frames import as_frame
from fbrun.data.panels.datings import Dating
from fbrun.data.panels.names import UsualNames
from fbrun.data.panels.outturn_tables import series_in, vintage_headings, vintages_in
from fbrun.data.table import Table
from fbrun.data.vintages import Vintages

_FEWEST_SHARED = 8  # periods, to compare two vintages on
_REBASED = 0.1  # a change in logs; comprehensive revisions of an unchanged base stay below it


@dataclass
class Outturns:
    """`records` are the panel's, with an entity and a period."""

    records: pd.DataFrame
    entities: np.ndarray
    dating: Dating
    table: Table
    dataset: Dataset
    names: UsualNames
    ledger: Ledger

    @cached_property
    def levels(self) -> Vintages:
        """As the file has them, for the panel's entities and periods."""
        given = self.dataset.outturns
        vintages = given if isinstance(given, Vintages) else self._read()
        if len(vintages.entities) == len(self.entities) == 1 and not self._has_entities:
            vintages = Vintages(vintages.records, self.entities, vintages.calendar, vintages.name, vintages.is_revised)
        own, calendar = vintages.calendar, self.dating.calendar
        vintages = vintages.of_entities(self.entities)
        if calendar.has_months and own.frequency != calendar.frequency:
            vintages = vintages.averaged(calendar.step, ending=int(self.records.period.mode()[0]))
            self.ledger.note(f"{vintages.name} is {own.frequency}, so each outcome is the mean over its whole period.")
        return vintages

    @cached_property
    def vintages(self) -> Vintages:
        """In the outcome's units."""
        dataset, levels = self.dataset, self.levels
        if dataset.growth is None and not isinstance(dataset.outturns, Vintages):
            self._object_to_rebasing()
        if not dataset.growth:
            return levels
        rates = levels.growth(dataset.growth, dataset.annualized)
        first_periods = levels.records.groupby("entity").period.transform("min")
        could_grow = levels.records.period >= levels.calendar.later(first_periods, dataset.growth)
        if 2 * len(rates.records) < could_grow.sum():
            raise InputError(
                f"In {levels.name}, most values have no positive value {count(dataset.growth, 'period')} before them "
                "in the same vintage. --growth needs levels, and each vintage in full, not only what it changed."
            )
        rate = "annualized percent" if dataset.annualized else "percent"
        within = ", within one vintage" if levels.is_revised else ""
        self.ledger.note(f"The outcome is the {rate} growth over {count(dataset.growth, 'period')}{within}.")
        return rates

    @property
    def column(self) -> str:
        """A name for the outcomes in the panel's table."""
        dataset = self.dataset
        if isinstance(dataset.outturns, Vintages):
            return dataset.outcome or "outturn"
        name = dataset.outcome or series_in(self._file)[0] or "outturn"
        name = f"growth of {name}" if dataset.growth else name
        while self.table.has(name):
            name = f"published {name}"
        return name

    def joined(self) -> pd.DataFrame:
        """The records, with the first release as their value and known_at, and the one to score as restated."""
        dataset, vintages = self.dataset, self.vintages
        cells = pd.MultiIndex.from_frame(self.records[["entity", "period"]])
        first = vintages.release(1).reindex(cells).set_axis(self.records.index)
        if first.value.isna().all() and not isinstance(dataset.outturns, Vintages):
            raise InputError(self._why_none_match())
        records = self.records.assign(value=first.value, known_at=first.vintage)
        if vintages.is_revised:
            self._describe(records)
        if dataset.release == 1:
            return records
        number = dataset.release if isinstance(dataset.release, int) else None
        scored = vintages.release(number, dataset.provisional).reindex(cells).set_axis(records.index)
        awaited = len(records.loc[first.value.notna() & scored.value.isna(), ["entity", "period"]].drop_duplicates())
        if awaited:
            self.ledger.note(
                f"{count(awaited, 'outcome has', 'outcomes have')} no release {number} yet, and go unscored. With "
                "--provisional their latest stands in."
            )
        return records.assign(restated=scored.value, restated_at=scored.vintage)

    def _describe(self, records: pd.DataFrame) -> None:
        dataset, vintages = self.dataset, self.vintages
        which = "the latest release" if dataset.release == LATEST else f"release {dataset.release}"
        until_then = ", or the latest where that is not out" if dataset.provisional else ""
        self.ledger.note(
            f"Forecasts are scored against {which} in {vintages.name}{until_then}. Models learn from first releases, "
            "and see the past as it stood at each origin."
        )
        firsts = vintages.release(1).reset_index()
        opening = firsts[firsts.vintage == firsts.groupby("entity").vintage.transform("min")]
        older = opening[opening.period < opening.groupby("entity").period.transform("max")]
        n_older = len(older.merge(records[["entity", "period"]].drop_duplicates()))
        if n_older and dataset.target and dataset.release != LATEST:
            self.ledger.warn(
                f"{count(n_older, 'outcome')} came out before the first vintage in {vintages.name}, so their releases "
                "are counted from that vintage, and are later ones than they seem. --from leaves them out."
            )

    def _why_none_match(self) -> str:
        levels, calendar = self.levels, self.dating.calendar
        if levels.records.empty and self._has_entities:
            return (
                f"{levels.name} has no outturn for any {self.dataset.entity} of {self.table.name}, such as "
                f"{some_of(list(self.entities), 3)}. Spell them the same in both."
            )
        theirs, ours = (
            " to ".join(map(label, calendar.last_day(periods.agg(["min", "max"])))) if len(periods) else "no period"
            for periods in (levels.records.period, self.records.period)
        )
        return (
            f"No period of {self.table.name} has an outturn. Its periods end from {ours}, and {levels.name} covers "
            f"{theirs}. Check that both date their periods in the same way, and --dated."
        )

    def _object_to_rebasing(self) -> None:
        """A change of base moves a vintage's whole past by much the same factor."""
        records = self.levels.records
        logs = pd.Series(np.log(records.value.where(records.groupby("entity").value.transform("min") > 0)))
        moves = logs.groupby([records.entity, records.period]).diff()
        by_vintage = moves.groupby([records.entity, records.vintage]).agg(["median", "std", "count"])
        size = by_vintage["median"].abs()
        is_rebased = (size > _REBASED) & (by_vintage["std"] < size / 3) & (by_vintage["count"] >= _FEWEST_SHARED)
        rebased = by_vintage[is_rebased].reset_index()
        if len(rebased):
            entity, vintage, factor = rebased.entity[0], rebased.vintage[0], np.exp(rebased["median"][0])
            whose = f" of {self.entities[entity]}" if self.dataset.entity else ""
            self.ledger.object(
                f"In {self.levels.name}, the vintage of {label(vintage)} multiplies past values{whose} by about "
                f"{factor:.3g}, as a change of base does. Levels from different vintages cannot be compared, so take "
                "growth within each, as in --growth 4. If the levels are comparable, say --growth 0."
            )

    @cached_property
    def _has_entities(self) -> bool:
        entity = self.dataset.entity
        if not entity or isinstance(self.dataset.outturns, Vintages):
            return bool(entity)
        if not self._file.has(entity) and len(self.entities) > 1:
            raise InputError(
                f"{self._file.name} has no column '{entity}', to say which entity each outturn is of. Add one, or keep "
                "one entity with --discard. If they all forecast one outcome, use --author in place of --entity."
            )
        return self._file.has(entity)

    def _read(self) -> Vintages:
        dataset, file = self.dataset, self._file
        vintage = dataset.vintage
        if not vintage and not (dataset.outcome and file.has(dataset.outcome)) and vintage_headings(file):
            vintage = HEADINGS
        if vintage != HEADINGS and not dataset.outcome:
            raise InputError(f"Say which column of {file.name} holds the outturns, with --outcome.")
        is_backtest = "last_seen" in self.records
        lag = dataset.lag or ("3m" if self.dating.calendar.has_months and not is_backtest else "0")
        if not vintage:
            self._refuse_to_do_without_vintages()
            self.ledger.note(
                f"{file.name} has no vintages, so its values are taken to be public {lag} after their period, and "
                "never revised. Give another delay with --lag."
            )
        elif dataset.lag and not is_backtest:
            raise InputError("The vintages say when each outcome came out, so --lag has no use. Leave it out.")

        own_period = dataset.target or dataset.time
        period = dataset.outturn_period or own_period
        assert period and own_period
        if not file.has(period) and vintage == HEADINGS:
            period = next(name for name in file.columns if name != dataset.entity)
        elif not file.has(period):
            raise InputError(
                f"{file.name} has no column '{period}'. Name the one that holds its periods with --outturn-period. "
                f"{suggest(period, file.distinct_columns)}"
            )
        if not self.dating.calendar.has_dates:
            file.counted |= {file.find(name) for name in (period, vintage) if name and file.has(name)}
        is_dated_alike = period.casefold() == own_period.casefold() and vintage != HEADINGS
        roles = Dataset(
            time=period,
            outcome=dataset.outcome,
            vintage=vintage,
            entity=dataset.entity if self._has_entities else None,
            lag=lag,
            dated=dataset.dated if is_dated_alike else None,
        )
        shares_dating = file is self.table or not self.dating.calendar.has_months
        return vintages_in(file, roles, self.ledger, self.dating if shares_dating else None)

    def _refuse_to_do_without_vintages(self) -> None:
        file = self._file
        if self.dataset.release not in (1, LATEST):
            raise InputError(f"--release needs vintages. Name the column of {file.name} that has them with --vintage.")
        dates = [*self.names.among(file.columns, "vintage"), *self.names.among(file.columns, "known_at")]
        if dates and not self.dataset.lag:
            raise InputError(
                f"{file.name} has a column '{dates[0]}'. If it says when each value came out, add --vintage "
                f"{dates[0]}. If not, say how long that takes with --lag."
            )

    @cached_property
    def _file(self) -> Table:
        dataset = self.dataset
        given = as_frame(dataset.outturns)
        if given is None:
            return self.table
        named = []
        if dataset.vintage not in (None, HEADINGS):
            named += [dataset.vintage, dataset.outcome]
        columns = list(filter(None, named))
        if isinstance(given, pd.DataFrame):
            return configured_table(Table.of(given, "the DataFrame of outturns"), columns, dataset)
        return read_table(outturn_file(given), columns, dataset.model_copy(update={"sheet": dataset.outturn_sheet}))


def outturn_file(given: object) -> Path:
    if not isinstance(given, str | Path):
        raise InputError(f"outturns must be a path or a DataFrame, not a {type(given).__name__}.")
    path = user_path(given)
    if not path.is_file():
        raise InputError(
            f"--outturns '{given}' is not a file. {suggest(str(given), map(str, path.parent.glob('*.*')))}"
        )
    return path
