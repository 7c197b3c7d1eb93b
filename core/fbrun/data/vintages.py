"""Outcomes as they stood at each past date."""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fbrun.base.arrays import Dates, Floats, Ints
from fbrun.base.errors import InputError
from fbrun.data.calendar import DATE, Calendar, Months
from fbrun.data.past import RevisedTimeline

_CELL = ["entity", "period"]


class Vintages:
    """Outcomes as they stood at each past date. `read_vintages` makes one from a table.

    A source can give one as its `Dataset.outturns`. Models then see each origin's own vintage of the outcome's past.

    Parameters
    ----------
    records : DataFrame
        One for each entity (a position in `entities`), period and vintage (the date when it came out), with its value.
    entities : array of str
    calendar : Calendar
        The one that numbers the periods.
    name : str
        What messages call the data.
    is_revised : bool
        False if the data has one version of each value, so that values of different dates are on one base.
    """

    def __init__(
        self, records: pd.DataFrame, entities: np.ndarray, calendar: Calendar, name: str, is_revised: bool = True
    ) -> None:
        records = records.loc[records.value.notna(), [*_CELL, "vintage", "value"]]
        records = records.astype({"entity": np.int64, "period": np.int64, "vintage": DATE})
        self.records = records.sort_values([*_CELL, "vintage"], ignore_index=True)
        self.entities, self.calendar, self.name, self.is_revised = entities, calendar, name, is_revised

    @cached_property
    def dates(self) -> Dates:
        """When each vintage came out, in order."""
        return np.sort(pd.unique(self.records.vintage.to_numpy()))

    def at(self, periods: ArrayLike, dates: ArrayLike, entities: ArrayLike = 0) -> Floats:
        """Each period's value as it stood at the matching date, or NaN if it was not yet published.

        Parameters
        ----------
        periods : PeriodIndex, or array of int
            As pandas has them, or as `calendar` numbers them.
        dates : array of dates
        entities : array of int, optional
            Positions in `entities`.
        """
        if isinstance(periods, pd.PeriodIndex):
            periods = self.calendar.period_ending(periods.end_time)
        numbers = np.asarray(periods)
        found = self._timeline.find(np.broadcast_to(entities, numbers.shape), numbers, np.asarray(dates, DATE))
        return np.asarray(np.append(self.records.value, np.nan)[found])

    def newest(self, dates: ArrayLike, entities: ArrayLike = 0) -> Floats:
        """The value of the latest period that was out at each date. The parameters are as for `at`."""
        when = np.asarray(dates, DATE)
        wanted = pd.DataFrame({"date": when, "entity": np.broadcast_to(entities, when.shape)}).sort_values("date")
        firsts = self.records.drop_duplicates(_CELL).sort_values(["vintage", "period"])
        firsts = firsts.assign(period=firsts.groupby("entity").period.cummax())
        matched = pd.merge_asof(wanted, firsts, left_on="date", right_on="vintage", by="entity")
        periods = matched.period.set_axis(wanted.index).sort_index()
        return self.at(periods.fillna(0).to_numpy(np.int64), when, entities)

    def growth(self, periods: int, annualized: bool = False) -> "Vintages":
        """The percent growth over so many periods. Base years change, so both levels are from one vintage.

        Parameters
        ----------
        periods : int
        annualized : bool
            Whether to compound it to a year's rate.
        """
        key = [*_CELL, "vintage"] if self.is_revised else _CELL
        bases = self.records.assign(period=self.calendar.later(self.records.period, periods))
        both = self.records.merge(bases[[*key, "value"]], on=key, suffixes=("", "_before"))
        rates = self.percent(both.value.to_numpy(), both.value_before.to_numpy(), periods, annualized)
        return self.with_records(both.assign(value=rates))

    def percent(self, levels: Floats, bases: Floats, periods: int, annualized: bool = False) -> Floats:
        """The growth to `levels` from `bases`, which are so many `periods` earlier. It is NaN unless both are positive.

        If `annualized`, it is compounded to a year's rate.
        """
        if annualized and not self.calendar.has_months:
            raise InputError(f"--annualized is for monthly and slower data, and this is {self.calendar.frequency}.")
        ratios = np.where(levels > 0, levels, np.nan) / np.where(bases > 0, bases, np.nan)
        return np.asarray(100 * (ratios ** (12 / (periods * self.calendar.step) if annualized else 1) - 1))

    def averaged(self, months: int, ending: int = 11) -> "Vintages":
        """The means over longer periods, where a vintage holds all of one.

        Parameters
        ----------
        months : int
            The length of the new periods: 3 for quarters.
        ending : int
            Any month in which one of them ends, where January is 0.
        """
        step = self.calendar.step
        if not self.calendar.has_months or months % step:
            raise InputError(
                f"{self.name} is {self.calendar.frequency}, which cannot make {Months(months).frequency} outcomes. "
                "Give outturns of that frequency, or monthly ones."
            )
        if months == step:
            return self
        records = self.records.assign(period=self.records.period + (ending - self.records.period) % months)
        groups = records.groupby([*_CELL, "vintage"] if self.is_revised else _CELL)
        means = groups.agg(value=("value", "mean"), parts=("value", "size"), out=("vintage", "max")).reset_index()
        complete = means[means.parts == months // step]
        return Vintages(
            complete.assign(vintage=complete.out), self.entities, Months(months), self.name, self.is_revised
        )

    def release(self, number: int | None, provisional: bool = False) -> pd.DataFrame:
        """The `value` and `vintage` of one release of each outcome, indexed by entity and period.

        Parameters
        ----------
        number : int or None
            1 for the first vintage that holds the period, 2 for the second, and None for the last.
        provisional : bool
            Whether the last stands in for a release that is not out yet.
        """
        records = self.records
        if number is not None:
            numbers = records.groupby(_CELL).cumcount() + 1
            records = records[numbers <= number if provisional else numbers == number]
        return records.drop_duplicates(_CELL, keep="last").set_index(_CELL)

    def of_entities(self, names: np.ndarray) -> "Vintages":
        """The outcomes of the entities with these `names` alone, which become its `entities`."""
        codes: Ints = pd.Index(names).get_indexer(pd.Index(self.entities))[self.records.entity]
        return Vintages(self.records.assign(entity=codes)[codes >= 0], names, self.calendar, self.name, self.is_revised)

    def with_records(self, records: pd.DataFrame) -> "Vintages":
        """The same series, with other `records`."""
        return Vintages(records, self.entities, self.calendar, self.name, self.is_revised)

    @cached_property
    def _timeline(self) -> RevisedTimeline:
        entities, periods, dates = (self.records[name].to_numpy() for name in (*_CELL, "vintage"))
        return RevisedTimeline.of(entities, periods, dates, len(self.entities))
