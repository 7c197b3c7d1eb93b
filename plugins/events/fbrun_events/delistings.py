"""What a holder was paid when a security left its exchange."""

from dataclasses import dataclass

import numpy as np

from fbrun import Floats, InputError, Table
from fbrun_events.columns import column_for, identifiers
from fbrun_events.returns import Returns, daily

RETURN_NAMES = ("dlret", "delret", "delisting_return")
_DATE_NAMES = ("dlstdt", "delistingdt", "date")


@dataclass(frozen=True)
class Delistings:
    """An entry for each security in the returns. It is NaN if there is nothing to add to them."""

    returns: Floats
    dates: np.ndarray  # after which it is paid: the delisting's, or the last return's if that is later


def has_delistings(table: Table) -> bool:
    return any(map(table.has, RETURN_NAMES))


def read_delistings(table: Table, roles: dict[str, str], returns: Returns, percent: bool) -> Delistings:
    """`table` is a file of delistings, or the long returns themselves."""
    column = next(filter(table.has, RETURN_NAMES), None)
    if column is None:
        raise InputError(f"{table.name} has no column of delisting returns. Name it {' or '.join(RETURN_NAMES)}.")
    date = roles.get("date") or next(filter(table.has, _DATE_NAMES), None) or column_for(table, "date", {})
    values = daily(table, column, percent, checked=False)
    if (values < -1).any():
        row = int((values < -1).argmax())
        raise InputError(f"{table.cell(row, column)}: a loss cannot exceed 100%. Use the same units as in the returns.")
    codes, names = identifiers(table, column_for(table, "security", roles))
    securities = np.append(returns.securities.get_indexer(names), -1)[codes]
    rows = np.flatnonzero(~np.isnan(values) & (securities >= 0))
    securities = securities[rows]
    days = table.dates(date).dates[rows].astype("datetime64[D]")
    if np.isnat(days).any():
        raise InputError(f"{table.cell(rows[np.isnat(days)][0], date)}: a delisting return needs its date. Add it.")

    paid = np.full(len(returns.securities), np.nan)
    paid[securities] = values[rows]
    differs = paid[securities] != values[rows]
    if differs.any():
        row = rows[differs][0]
        raise InputError(f"{table.cell(row, column)}: {names[codes[row]]} has two delisting returns. Keep one.")
    dates = returns.days[returns.last]
    np.maximum.at(dates, securities, days)
    # CRSP's CIZ files already end with the delisting return.
    final = returns.values.take(returns.starts + returns.last - returns.first, mode="clip")
    paid[np.isclose(paid, final, rtol=0, atol=1e-6)] = np.nan
    return Delistings(paid, dates)
