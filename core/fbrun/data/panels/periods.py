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

Dated = Literal["start", "end"]


@dataclass(frozen=True)
class Periods:
    last_months: Ints  # of each row's period
    step: int  # months in a period
    dated: Dated | None  # None for names such as 2015Q3
    are_exact: bool  # whether each date is the very day on which its period ended


def read_periods(records: pd.DataFrame, span: int, column: str, dataset: Dataset, ledger: Ledger) -> Periods:
    """`records` have an entity, the `stated` date and perhaps `known_at`. `span` is the months that a name covers."""
    dates = records.stated.to_numpy()
    on_firsts = bool((records.stated.dt.day == 1).all())
    months = calendar.month_of(dates) if on_firsts else calendar.nearest_month(dates)
    step = _step(records.entity.to_numpy(), months, span, column, dataset)
    if span:
        return Periods(months, step, None, are_exact=False)
    if not on_firsts:
        if dataset.dated == "start":
            return Periods(months + step, step, "start", are_exact=False)
        return Periods(months, step, "end", are_exact=True)

    # Snapping 1 January back to December would make a year's outcome public before it happened.
    dated = dataset.dated or _meaning_of_firsts(records, months, step, column)
    reading = "the start of its period" if dated == "start" else "the month in which its period ends"
    ledger.note(f"Every {column} is the first of a month, so each is read as {reading}.")
    return Periods(months + step - 1 if dated == "start" else months, step, dated, are_exact=False)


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
