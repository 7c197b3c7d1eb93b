"""Comparisons in formulas, by the type of what a column holds: dates as dates, numbers as numbers, labels as labels."""

import operator
from collections.abc import Callable
from contextlib import suppress
from datetime import timezone
from typing import Any

import numpy as np
import pandas as pd

from fbrun.base.arrays import Floats
from fbrun.base.errors import InputError
from fbrun.base.messages import suggest
from fbrun.data.cells.dates import When, date_or_none, read_date
from fbrun.data.table import Table, tidied

Comparison = Callable[[Any, Any], Any]
_EQUALITIES = (operator.eq, operator.ne)


def compared(first: Any, compare: Comparison, second: Any) -> Floats:
    """1 where it holds, 0 where it does not, and NaN where either side is missing."""
    return np.where(pd.isna(first) | pd.isna(second), np.nan, compare(first, second))


def with_quoted(table: Table, column: str, compare: Comparison, quoted: str) -> Floats:
    """A column on the left, and text in quotes on the right."""
    date = date_or_none(quoted, table.date_format)
    if table.holds_days(column):
        return _with_date(table.dates(column), compare, date or read_date(quoted, f"What {column} is compared with"))
    if date is not None:
        try:
            return _with_date(table.dates(column), compare, date)
        except InputError:
            if compare not in _EQUALITIES and not quoted.strip().isdigit():
                raise

    label, labels = tidied(pd.Series([quoted], dtype="str"))[0], table.labels(column)
    if compare in _EQUALITIES and label in labels:
        return compared(table.text(column), compare, label)
    if table.is_numeric(column) or column in table.value_labels:
        with suppress(ValueError):  # the label is no number, or the column has letters
            number, values = float(label), table.numbers(column)
            if compare not in _EQUALITIES or (values == number).any():
                return compared(values, compare, number)
    if compare in _EQUALITIES:
        raise InputError(f"No row of {table.name} has the {column} '{quoted}'. {suggest(label, sorted(labels))}")
    if table.is_numeric(column):
        raise InputError(f"{column} holds numbers, which cannot be ranked against '{quoted}'. Write a number.")
    if column in table.value_labels:
        raise InputError(f"The labels of {column} have no order of their own. Use == or !=, or compare its codes.")
    return compared(table.text(column), compare, label)


def with_number(table: Table, column: str, compare: Comparison, number: float) -> Floats:
    """Beside a column of dates, 2005 is a year and 20050101 a day."""
    date = date_or_none(f"{number:.0f}") if 1000 <= number < 1e8 and number.is_integer() else None
    if date is not None and (column in table.dated or table.holds_days(column)):
        return _with_date(table.dates(column), compare, date)
    return compared(table.numbers(column), compare, number)


def with_column(table: Table, first: str, compare: Comparison, second: str) -> Floats:
    if table.holds_days(first) or table.holds_days(second):
        return compared(days_between(table, first, second), compare, 0)
    if compare in _EQUALITIES and not (table.is_numeric(first) or table.is_numeric(second)):
        return compared(table.text(first), compare, table.text(second))
    return compared(table.numbers(first), compare, table.numbers(second))


def days_between(table: Table, later: str, earlier: str) -> Floats:
    first, second = table.dates(later), table.dates(earlier)
    if first.offsets is not None and second.offsets is not None:
        return np.asarray((first.in_zone("UTC") - second.in_zone("UTC")) / np.timedelta64(1, "D"))
    return np.asarray((first.dates - second.dates) / np.timedelta64(1, "D"))


def _with_date(column: When, compare: Comparison, date: When) -> Floats:
    """A day, month or year stands for all of itself: <= '2008' reaches to the end of 2008, and == is within it."""
    dates = column.dates
    if date.offsets is not None:
        dates = column.in_zone(timezone(pd.Timedelta(date.offsets[0]).to_pytimedelta()))
    side = np.select([np.isnat(dates), dates < date.first_moment(), dates > date.last_moment()], [np.nan, -1, 1], 0)
    return compared(side, compare, 0)
