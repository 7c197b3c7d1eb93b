"""A backtest's table, whose origin is no date but the last period that the model saw."""

import numpy as np
import pandas as pd

from fbrun.base.arrays import Ints
from fbrun.base.spans import BUSINESS
from fbrun.data.calendar import Calendar
from fbrun.data.panels.datings import Dating

_ALIKE = 0.9  # of the rows
_MOSTLY = 0.75


def last_periods_seen(records: pd.DataFrame, dating: Dating) -> Ints | None:
    """The periods that the cutoffs name, if they are dated as the targets are. A survey's cutoff is just a date."""
    calendar, cutoffs = dating.calendar, records.cutoff.to_numpy()
    periods = dating.periods(cutoffs, records.entity.to_numpy())
    to_its_end = calendar.last_day(periods) - cutoffs
    to_targets_end = calendar.last_day(records.period) - records.stated.to_numpy()
    are_alike = np.abs(to_its_end - to_targets_end) < (calendar.period_length / 7).to_timedelta64()
    return periods if np.mean(are_alike & calendar.are_in_step(periods, records.period)) > _ALIKE else None


def steps_ahead(records: pd.DataFrame, calendar: Calendar) -> Ints:
    """From each cutoff to its target. Series with holidays of their own step from one of their rows to the next."""
    on_the_calendar = calendar.periods_between(records.last_seen, records.period)
    if calendar.frequency != BUSINESS:
        return on_the_calendar
    in_order = records.groupby(["entity", "author", "last_seen"]).period.rank(method="dense").to_numpy(np.int64)
    return np.asarray(in_order if np.mean(in_order == on_the_calendar) > _MOSTLY else on_the_calendar)
