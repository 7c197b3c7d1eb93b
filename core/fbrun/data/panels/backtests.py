"""A backtest's table, whose origin is no date but the last period that the model saw."""

import numpy as np
import pandas as pd

from fbrun.base.arrays import Ints
from fbrun.data.panels.datings import Dating

_ALIKE = 0.9  # of the rows


def last_periods_seen(records: pd.DataFrame, dating: Dating) -> Ints | None:
    """The periods that the cutoffs name, if they are dated as the targets are. A survey's cutoff is just a date."""
    calendar, cutoffs = dating.calendar, records.cutoff.to_numpy()
    periods = dating.periods(cutoffs, records.entity.to_numpy())
    to_its_end = calendar.last_day(periods) - cutoffs
    to_targets_end = calendar.last_day(records.period) - records.stated.to_numpy()
    are_alike = np.abs(to_its_end - to_targets_end) < (calendar.period_length / 7).to_timedelta64()
    return periods if np.mean(are_alike & calendar.are_in_step(periods, records.period)) > _ALIKE else None
