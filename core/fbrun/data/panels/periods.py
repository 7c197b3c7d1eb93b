"""Which period each row's date names, and how long a period is."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from fbrun.base.arrays import Ints
from fbrun.base.errors import InputError
from fbrun.base.ledger import Ledger
from fbrun.base.settings import Dataset
from fbrun.data import calendar
from fbrun.data.cells.dates import When

Dated = Literal["start", "end"]


@dataclass(frozen=True)
class Periods:
    last_months: Ints  # of each row's period
    step: int  # months in a period
    dated: Dated | None  # None for names such as 2015Q3
    are_exact: bool  # whether each date is the very day on which its period ended


def read_periods(records: pd.DataFrame, when: When, column: str, dataset: Dataset, ledger: Ledger) -> Periods:
    """`records` have an entity, the `stated` date and perhaps `known_at`. `when` is the whole column."""
    dates, span = records.stated.to_numpy(), when.span
    on_firsts = bool((records.stated.dt.day == 1).all())
    months = calendar.month_of(dates) if on_firsts else calendar.nearest_month(dates)
    step = _step(records.entity.to_numpy(), months, span, column, dataset)
    if span:
        return Periods(months, step, None, are_exact=False)
    if not on_firsts:
        if not dataset.dated and _could_be_eastern_midnights(records.stated, when):
            raise InputError(
                f"'{column}' holds times such as {records.stated.iloc[0]}, which could be the end of a period, or the "
                "midnight that starts the next one in a zone east of UTC. Say which, with --dated end or --dated start."
            )
        if dataset.dated == "start":
            return Periods(months + step, step, "start", are_exact=False)
        return Periods(months, step, "end", are_exact=True)

    # Snapping 1 January back to December would make a year's outcome public before it happened.
    dated = dataset.dated or _meaning_of_firsts(records, months, step, column)
    reading = "the start of its period" if dated == "start" else "the month in which its period ends"
    ledger.note(f"Every {column} is the first of a month, so each is read as {reading}.")
    return Periods(months + step - 1 if dated == "start" else months, step, dated, are_exact=False)


def _could_be_eastern_midnights(times: pd.Series, when: When) -> bool:
    """Databases store 1 January in Paris as 23:00 on 31 December, and some exports then drop the zone."""
    is_in_utc = when.offsets is not None and not (np.abs(when.offsets) > np.timedelta64(0)).any()
    is_late = times.dt.hour >= (10 if is_in_utc else 22)
    if not is_late.any():
        return False
    is_midnight_somewhere = is_late & times.dt.is_month_end & (times.dt.minute % 15 == 0)
    is_midnight_in_utc = times.dt.is_month_start & (times.dt.hour == 0)  # London's, in winter
    return bool((is_midnight_somewhere | is_midnight_in_utc).all())


def _meaning_of_firsts(records: pd.DataFrame, months: Ints, step: int, column: str) -> Dated:
    if np.mean(months % step == 0) > 0.5:  # they open calendar periods
        return "start"
    if np.mean(months % step == step - 1) > 0.5:
        return "end"
    if "known_at" in records:
        is_dated = records.known_at.notna().to_numpy()
        waits = calendar.month_of(records.known_at[is_dated]) - months[is_dated]
        return "start" if len(waits) and np.median(waits) >= step else "end"
    raise InputError(
        f"'{column}' holds dates such as {calendar.day(records.stated.iloc[0])}, which could be the first day of a "
        "period or the month in which it ends. Say which, with --dated start or --dated end."
    )


def _step(entities: np.ndarray, months: Ints, span: int, column: str, dataset: Dataset) -> int:
    if dataset.frequency:
        return calendar.FREQUENCIES[dataset.frequency]
    if span == 12:
        return span
    distinct = pd.DataFrame({"entity": entities, "month": months}).drop_duplicates()
    gaps = distinct.sort_values("month").groupby("entity").month.diff().dropna()
    step = int(gaps.mode().min()) if len(gaps) else span
    if step not in calendar.FREQUENCIES.values():
        found = f"are mostly {step} months apart" if step else "do not show how long a period is"
        raise InputError(
            f"The dates in '{column}' {found}. Check --entity, or say it with "
            f"--frequency {'|'.join(calendar.FREQUENCIES)}."
        )
    return step
