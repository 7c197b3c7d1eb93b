"""A file of announcements: one row for each outcome, with its date and the last forecast before it."""

import numpy as np
import pandas as pd

from fbrun.base.arrays import Dates, Ints
from fbrun.base.errors import InputError
from fbrun.base.messages import count
from fbrun.base.settings import OWN_PAST, Dataset, Roles
from fbrun.base.spans import BUSINESS, INTEGER, period_length
from fbrun.data.calendar import DAY, Calendar, day_numbers
from fbrun.data.panels.clocks import on_one_clock
from fbrun.data.panels.datings import Named
from fbrun.data.panels.forecast_table import ForecastTable
from fbrun.data.panels.frequency import calendar_of, gaps_within

_USUAL_DAYS = {"weekly": 7, "monthly": 30.4, "quarterly": 91.3, "semiannual": 182.6, "annual": 365.25}
_SURPRISES = ("last_surprise", "surprise_before")
# These three are in periods.
_REPEAT = 0.1  # two announcements this close are of one outcome
_NO_GAP = 1.7  # two that are closer than this are of neighbouring periods
_EARLY = 0.4  # one that comes this soon into a period may be the last period's, and late


def are_announcements(roles: Roles) -> bool:
    return bool(roles.known_at and roles.given and not roles.time and not (roles.ahead or roles.earlier))


def as_a_forecast_table(settings: Dataset, columns: list[str]) -> Dataset:
    """The date stands in for the origin and the target, which `Announcements` works out from it."""
    if settings.horizon_column:
        raise InputError("Announcements have no horizons. With --horizon-column, name the origin with --time.")
    changes: dict[str, object] = {"time": settings.known_at, "target": settings.target or settings.known_at}
    if settings.predictors is None and settings.outcome and not (settings.author or settings.forecaster_column):
        surprise = f"`{settings.outcome}` - `{settings.given[0]}`"
        taken = {name.casefold() for name in (*columns, *settings.derive)}
        lags = {name: f"lag({surprise}, {lag})" for lag, name in enumerate(_SURPRISES, 1) if name not in taken}
        changes |= {"derive": settings.derive | lags, "predictors": (OWN_PAST, *settings.given, *lags)}
        if settings.amounts is None:
            changes["amounts"] = tuple(lags)
    return settings.model_copy(update=changes)


class Announcements(ForecastTable):
    def _with_origins_and_targets(self, records: pd.DataFrame) -> pd.DataFrame:
        date, target = self.time_column, str(self.dataset.target)
        if self.table.dates(date).span or self.table.dates(date).are_counts:
            raise InputError(
                f"Announcements need their days, but {date} names periods. Use --time {date}, and say with --ahead or "
                "--earlier how the forecasts run."
            )
        (announced,) = on_one_clock(self.table, [date])
        records = records.assign(known_at=announced[records.row])
        records = self._keep(records, records.known_at.notna(), f"no {date}")
        records["origin"] = records.known_at.dt.normalize() - DAY
        self.ledger.note(f"Each row is an announcement. Its forecasts count as made the day before its {date}.")
        if self.table.find(target) != self.table.find(date):
            records = self._with_publication(self._with_periods(records, target), target)
        else:
            self.dating = self._inherited or Named(self._calendar(records))
            periods = _periods_of(records.known_at.to_numpy(), records.entity.to_numpy(), self.calendar)
            records["period"] = self.calendar.later(periods, -1)
            records["stated"] = self.calendar.last_day(records.period)
            self.ledger.note(
                f"Each is taken to be for the {self.frequency} period before the one in which it came out, and an "
                "entity's next for the next. If a column holds the periods, name it with --target."
            )
        records = self._unique(records, *self._one_for_each_period)
        return records.assign(target=self.calendar.last_day(records.period))

    @property
    def _one_for_each_period(self) -> tuple[list[str], list[str | None]]:
        dataset = self.dataset
        if dataset.forecaster_column:  # the table's own check comes later
            return ["row"], []
        return ["entity", "period", "author"], [dataset.entity, dataset.target, dataset.author]

    def _horizons(self, records: pd.DataFrame, dated: pd.DataFrame) -> pd.Series:
        return pd.Series(1, records.index)

    def hint_at_horizons(self) -> str:
        return " An announcement has only the last forecast before it, which is horizon 1."

    def _calendar(self, records: pd.DataFrame) -> Calendar:
        stated = self.dataset.frequency
        if stated in (BUSINESS, INTEGER):
            raise InputError(f"Announcements cannot have --frequency {stated}. Name their periods with --target.")
        if stated:
            return calendar_of(period_length(stated))
        gaps = gaps_within(records.entity.to_numpy(), day_numbers(records.known_at))
        for frequency, days in _USUAL_DAYS.items():
            if len(gaps) and np.mean(np.abs(gaps / days - 1) < 0.4) > 0.6 and abs(np.median(gaps) / days - 1) < 0.2:
                return calendar_of(period_length(frequency))
        spacing = f"are usually {count(int(np.median(gaps)), 'day')} apart" if len(gaps) else "never repeat"
        raise InputError(
            f"An entity's announcements {spacing}, which fits no one frequency. Check --entity, and say how often "
            "they come with --frequency, or name their periods with --target."
        )


def _periods_of(dates: Dates, entities: Ints, calendar: Calendar) -> Ints:
    """The period that holds each date, unless the entity's previous announcement shows it to be early or late.

    A firm that reports near the turn of a quarter would otherwise have two announcements in one, and none in the next.
    """
    length = calendar.period_length.days
    rows = pd.DataFrame({"entity": entities, "day": day_numbers(dates), "period": calendar.period_of(dates)})
    rows["is_soon"] = rows.day - day_numbers(calendar.first_day(rows.period)) < _EARLY * length
    distinct = rows.drop_duplicates(["entity", "day"]).sort_values(["entity", "day"])
    days, holding, is_soon = (distinct[name].to_numpy() for name in ("day", "period", "is_soon"))
    periods = holding.copy()
    seniority = distinct.groupby("entity").cumcount().to_numpy()
    for number in range(1, seniority.max() + 1):
        places = np.flatnonzero(seniority == number)
        own, previous, gap = holding[places], periods[places - 1], (days[places] - days[places - 1]) / length
        following = calendar.later(previous, 1)
        is_late = is_soon[places] & (gap < _NO_GAP) & (calendar.later(following, 1) == own)
        is_repeat = (gap < _REPEAT) | (previous > own)
        periods[places] = np.select([is_repeat, is_late], [previous, following], np.maximum(own, following))
    return rows.merge(distinct[["entity", "day"]].assign(found=periods), how="left").found.to_numpy()
