"""A table of factors, and their returns over any window."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
import pandas as pd

from fbrun import InputError, Inputs, NotApplicable, Table
from fbrun_events.returns import daily, typical_size
from fbrun_valuation.portfolios import dated
from fbrun_valuation.portfolios.sorting import DAY, DAYS, SPAN_DAYS

Unit = Literal["percent", "decimal"]
RISK_FREE = "RF"
# A factor's median size is below the first in decimals, and above the second in percent. Between them, either fits.
_SIZES = {dated.DAILY: (0.02, 0.1), dated.WEEKLY: (0.04, 0.2), dated.MONTHS: (0.08, 0.3)}
_HIGHEST_RATE = 0.3  # a year, of the median risk-free rate
_MONTH_END = 6 * DAY  # how far from it a month's last trading day may lie
_FRENCH = r"This file was created|Annual Factors|Copyright \d{4} .*French"
_DATED_LINE = r"\s*\d{6}(?:\d\d)?\s*[,;\s]\s*-?\d"


@dataclass(frozen=True)
class Factors:
    name: str
    length: str  # of a period
    values: pd.DataFrame  # in decimals, by each period's last day
    risk_free: pd.Series | None

    @classmethod
    def read(cls, inputs: Inputs, data: Path | pd.DataFrame, columns: Sequence[str], unit: Unit | None) -> "Factors":
        table, date = _read(inputs, data)
        length, ends = dated.period_ends(table, date)
        rate = table.find(RISK_FREE) if table.has(RISK_FREE) else None
        others = [name for name in table.columns if name not in ("", date, rate)]
        names = list(dict.fromkeys(map(table.find, columns))) or list(filter(table.is_numeric, others))
        if not names:
            raise InputError(f"{table.name} has no column of a factor. Give a file with one, such as Mkt-RF.")
        percent = _are_percent(table, names, length, unit)
        values = pd.DataFrame(
            {name: daily(table, name, percent, checked=False) for name in filter(None, [*names, rate])}
        )
        _check_values(table, values, names, length)

        ledger = inputs.ledger
        ledger.start(table.name, "periods", len(table))
        values = values.assign(_end=ends)
        values = ledger.keep(values, values.notna().all(axis=1), table.name, "no date, or a factor missing")
        values = ledger.keep(values, ~values.duplicated(), table.name, "repeats a period")
        if values.empty:
            raise InputError(f"No row of {table.name} has every factor. Choose some with portfolios.factor_columns.")
        repeated = values.index[values.duplicated("_end")]
        if len(repeated):
            raise InputError(f"{table.cell(repeated[0], date)}: this period has other values earlier. Keep one row.")
        values = values.set_index("_end").sort_index()
        ledger.note(
            f"Alphas are against {', '.join(names)}, from {table.name}, read as {dated.ADJECTIVES[length]} returns in "
            f"{'percent' if percent else 'decimals'}{'' if unit else ', as their size shows'}."
        )
        if not rate:
            ledger.note(f"{table.name} has no column {RISK_FREE}, so only the spread has an alpha.")
        return cls(table.name, length, values[names], values[rate] if rate else None)

    def over(self, windows: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
        """The factors and the risk-free rate in each period, or NaN where the table does not cover its windows.

        A factor is an excess return, so over a longer window it is compounded with the rate, less the rate compounded.
        """
        first, stop = self._spanning(*(windows[edge].to_numpy().astype(DAYS) for edge in ("start", "end")))
        rate = np.zeros(len(self.values)) if self.risk_free is None else self.risk_free.to_numpy()
        logs = np.log1p(np.column_stack([self.values.to_numpy() + rate[:, None], rate]))
        totals = np.vstack([np.zeros(logs.shape[1]), logs.cumsum(axis=0)])
        compounded = np.where((first < stop)[:, None], np.expm1(totals[stop] - totals[first]), np.nan)
        compounded[:, :-1] -= compounded[:, -1:]
        shares = windows.share / windows.share.groupby(windows.period).transform("sum")
        weighted = pd.DataFrame(compounded * shares.to_numpy()[:, None])
        by_period = weighted.groupby(windows.period.to_numpy()).sum(skipna=False)
        return by_period.iloc[:, :-1].set_axis(self.values.columns, axis=1), by_period.iloc[:, -1]

    def _spanning(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first of the rows that make up each window, and the one after the last. They are equal if none do."""
        days = self.values.index.to_numpy().astype(DAYS)
        opens = dated.period_starts(self.length, days)
        if self.length == dated.MONTHS:
            starts, ends = (_at_month_ends(edge, self.name) for edge in (starts, ends))
        first, stop = (np.searchsorted(days, edge, side="right") for edge in (starts, ends))
        inner, last = np.minimum(first, len(days) - 1), np.maximum(stop - 1, 0)
        holes = np.cumsum(np.append(False, opens[1:] != days[:-1]))
        if self.length == dated.DAILY:
            # Beyond a window's last row there may be holidays, but only if the table then goes on.
            goes_on = np.append(opens[1:] == days[:-1], False)[last]
            reaches = goes_on | (np.busday_offset(ends, 0, roll="backward") <= days[last])
            fits = (opens[inner] <= starts) & reaches
        else:
            fits = (opens[inner] == starts) & (days[last] == ends)
        return first, np.where(fits & (holes[inner] == holes[last]), stop, first)


def _at_month_ends(days: np.ndarray, name: str) -> np.ndarray:
    ends = dated.month_ends(days)
    if (ends - days > _MONTH_END).any():
        raise NotApplicable(
            f"These returns do not run from month end to month end, as {name} does. Give daily factors."
        )
    return ends


def _read(inputs: Inputs, data: Path | pd.DataFrame) -> tuple[Table, str]:
    block = None if isinstance(data, pd.DataFrame) else _first_block(data.expanduser())
    if block is None or isinstance(data, pd.DataFrame):
        return dated.read_dated(inputs, data, dated.DATE_NAMES, "the table of factors")
    inputs.record(data.expanduser())
    with TemporaryDirectory() as folder:
        copy = Path(folder, f"{data.stem}.csv")
        copy.write_text(block, "utf-8")
        table = Inputs().read(copy, ["date"])
    return replace(table, name=data.name), "date"


def _first_block(path: Path) -> str | None:
    """The first table in one of Kenneth French's files, on its own lines. None for any other file.

    His files open with a description, and close with a table of years or a notice.
    """
    if not path.is_file() or path.suffix.lower() not in (".csv", ".txt", ".zip"):
        return None
    try:
        lines = pd.read_csv(
            path, sep="\x01", names=["line"], dtype=str, encoding="latin-1", quoting=csv.QUOTE_NONE,
            skip_blank_lines=False, na_filter=False,
        ).line  # fmt: skip
    except Exception:  # the usual reader says what is wrong with it
        return None
    lines = lines.str.replace('"', "")
    is_dated = lines.str.match(_DATED_LINE).to_numpy(bool)
    if not is_dated[1:].any() or not lines[~is_dated].str.contains(_FRENCH).any():
        return None
    rows = np.flatnonzero(is_dated)
    captions = np.flatnonzero(lines.str.contains("Annual|Copyright|--"))
    end = min(captions[captions > rows[0]], default=len(lines))
    header = lines[rows[0] - 1]
    separator = next((mark for mark in ";\t," if mark in header), None)
    block = lines[rows[0] - 1 : end]
    if separator is None:  # the layout in columns
        separator = ","
        block = block.str.strip().str.replace(r"\s+", ",", regex=True)
        header = f",{block.iloc[0]}"
    header = re.sub(f"^[^{separator}]*", "date", header)
    return "\n".join([*[""] * (rows[0] - 1), header, *block.iloc[1:]])


def _are_percent(table: Table, names: Sequence[str], length: str, unit: Unit | None) -> bool:
    """Whether the factors are in percent. Their sizes must allow only one reading, or not contradict the `unit`."""
    most_in_decimals, least_in_percent = _SIZES[length]
    sizes = {name: typical_size(daily(table, name, percent=False, checked=False)) for name in names}
    large = [name for name, size in sizes.items() if size > least_in_percent]
    small = [name for name, size in sizes.items() if 0 < size < most_in_decimals]
    if large and small and not unit:
        raise InputError(
            f"In {table.name}, {large[0]} is the size of a return in percent, and {small[0]} of one in decimals. "
            "Choose the factors with portfolios.factor_columns, or state portfolios.factor_unit."
        )
    if not (large or small or unit):
        raise InputError(
            f"The factors in {table.name} could be in percent or in decimals. Say which, as in "
            "--set portfolios.factor_unit=percent."
        )
    if (unit == "decimal" and large) or (unit == "percent" and len(small) == len(names)):
        name = (large or small)[0]
        raise InputError(
            f"In {table.name}, {name} is typically {sizes[name]:.3g} in size, which does not fit factor_unit={unit}."
        )
    return unit == "percent" or bool(large)


def _check_values(table: Table, values: pd.DataFrame, names: Sequence[str], length: str) -> None:
    for name in values:
        column = values[name]
        if (column.abs() >= 1).any():
            row = int((column.abs() >= 1).argmax())
            raise InputError(
                f"{table.cell(row, str(name))}: {column[row]:.0%} is no factor's return. Blank it if it means missing, "
                "or leave the column out with portfolios.factor_columns."
            )
        if name in names and column.count() > 24 and column.min() > 0:
            raise InputError(
                f"{name} in {table.name} is never negative, so it is no factor's return. Leave it out with "
                f"portfolios.factor_columns. If it is the risk-free rate, call it {RISK_FREE}."
            )
        if name not in names and column.median() * 365 / SPAN_DAYS[length] > _HIGHEST_RATE:
            raise InputError(f"{name} in {table.name} is too high. Give the rate for one period, in the factors' unit.")
