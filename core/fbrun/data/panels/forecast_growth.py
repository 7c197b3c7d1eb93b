"""With --growth, turning forecasts of levels into forecasts of growth."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from fbrun.base.arrays import Floats
from fbrun.base.errors import InputError
from fbrun.base.settings import Dataset
from fbrun.data.vintages import Vintages

_EDITION = ["entity", "author", "origin"]
_MUCH_NEARER = 3
_MOSTLY = 0.8
_LIKE_FRACTIONS = 20  # times smaller than the outcomes


def what_is_forecast(
    records: pd.DataFrame, given: Mapping[str, Floats], levels: Vintages, rates: Vintages
) -> Literal["level", "growth"]:
    """Judged by which of the two, as last published, the forecasts lie near."""
    level, rate = (each.newest(records.origin, records.entity) for each in (levels, rates))
    kinds: dict[Literal["level", "growth"], str] = {}
    for name, values in given.items():
        forecasts = values[records.row]
        usable = ~np.isnan(forecasts + level + rate)
        if not usable.any():
            continue
        to_level, to_rate = (np.abs(forecasts - each)[usable] for each in (level, rate))
        if np.mean(_MUCH_NEARER * to_level < to_rate) > _MOSTLY:
            kinds["level"] = name
        elif np.mean(_MUCH_NEARER * to_rate < to_level) <= _MOSTLY:
            raise InputError(
                f"'{name}' could hold forecasts of the level or of its growth. Say which, with --given-as level or "
                "--given-as growth."
            )
        elif _LIKE_FRACTIONS * np.median(np.abs(forecasts[usable])) < np.median(np.abs(rate[usable])):
            raise InputError(
                f"Growth is in percent, but '{name}' looks like fractions. Multiply it by 100 with --derive. If it is "
                "in percent, say --given-as growth."
            )
        else:
            kinds["growth"] = name
    if len(kinds) > 1:
        raise InputError(
            f"'{kinds['level']}' looks like levels, and '{kinds['growth']}' like growth. Give them in one form."
        )
    if not kinds:
        raise InputError("No outturn was out by any origin, to tell levels from growth by. Say which with --given-as.")
    return next(iter(kinds))


def as_growth(records: pd.DataFrame, forecasts: Floats, levels: Vintages, dataset: Dataset) -> Floats:
    """For each row of the table, the growth from the same edition's earlier level, or else from the published one."""
    assert dataset.growth
    own = forecasts[records.row]
    base_periods = levels.calendar.later(records.period, -dataset.growth)
    path = records[[*_EDITION, "period"]].assign(level=own)
    bases = records[_EDITION].assign(period=base_periods).merge(path, how="left").level.to_numpy()
    bases = np.where(np.isnan(bases), levels.at(base_periods, records.origin, records.entity), bases)
    rates = np.full(len(forecasts), np.nan)
    rates[records.row] = levels.percent(own, bases, dataset.growth, dataset.annualized)
    return rates
