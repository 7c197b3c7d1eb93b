"""Numbers such as -999, which are probably codes for a missing value."""

import numpy as np
import pandas as pd

from fbrun.base.arrays import Floats
from fbrun.base.messages import count
from fbrun.data.table import Table

_FAR_BEYOND = 100  # times the largest ordinary value
_SAMPLE = 20_000
_NINES = [10.0**digits - last for digits in range(2, 11) for last in (1, 2, 3, 0.1, 0.01) if digits > 2 or last < 2]
_REPEATED_DIGITS = [int(digit * length) for digit in "45678" for length in (2, 3, 4)]
_USUAL_CODES = np.round([*_NINES, *(-code for code in (*_NINES, *_REPEATED_DIGITS, 9, 9.99))], 2)
_NEIGHBOURS = 10  # distinct values on either side


def missing_codes_among(table: Table, name: str, records: pd.DataFrame) -> str:
    """`records` have a row, an entity and a period."""
    if table.missing.are_complete(name):
        return ""
    values = table.numbers(name, keep=False).take(records.row.to_numpy())
    codes = [code for code in _candidates(values) if _stands_apart(code, values, records)]
    if not codes:
        return ""
    rows = records.row[np.isin(values, codes)]
    listed = ",".join(f"{round(code, 2):.12g}" for code in codes)
    return (
        f"{name} is {listed.replace(',', ' or ')} in {count(len(rows), 'row')} (first at "
        f"{table.where([rows.min()])}), which looks like a code for a missing value. If it is, add --missing "
        f"{listed}. If the values are real, add --missing {name}=none."
    )


def _candidates(values: Floats) -> list[float]:
    """The extremes, and any value that is written as codes are."""
    extremes = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    some = values[:: len(values) // _SAMPLE + 1]
    some = some[np.abs(some) >= 9]
    found = np.unique([*extremes, *np.unique(some[_look_like_codes(some)])])
    return [value for value in found.tolist() if abs(value) >= 9]


def _look_like_codes(values: Floats) -> np.ndarray:
    rounded = np.round(values, 2)
    return pd.Series(rounded).isin(_USUAL_CODES).to_numpy() & np.isclose(values, rounded, rtol=1e-7, atol=0)


def _stands_apart(code: float, values: Floats, records: pd.DataFrame) -> bool:
    is_code, is_usual = values == code, bool(_look_like_codes(np.array([code]))[0])
    # A forecast table repeats each outcome on many rows.
    cells = len(records.loc[is_code, ["entity", "period"]].drop_duplicates()) if is_code.sum() > 1 else 1
    is_round = code < 0 or np.log10(code).is_integer() or np.log2(code + 1).is_integer()
    if not is_usual and not (is_round and cells >= 3):
        return False
    others, counts = np.unique(values[~is_code & ~np.isnan(values)], return_counts=True)
    ordinary = others[~_look_like_codes(others)]
    if not len(ordinary):
        return False
    if not is_usual:
        return len(ordinary) > _NEIGHBOURS and abs(code) > _FAR_BEYOND * np.abs(ordinary).max()

    is_alone = ordinary.min() > code / 3 if code < 0 else ordinary.max() < code / 3
    if code == -9:  # which could be a recession
        return bool(is_alone and cells >= 3)
    if 0 < code < 999:  # prices and percentages pile up at 99 by themselves
        return bool(is_alone)
    place = int(np.searchsorted(others, code))
    usual_count = counts[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS].max()
    return bool(is_alone or (cells >= 5 and is_code.sum() >= 5 * usual_count))
