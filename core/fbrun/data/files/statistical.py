"""Stata and SAS files, whose dates are numbers with a display format."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from pandas.api import types

from fbrun.data.table import Table

_READERS = {".dta": "read_dta", ".sas7bdat": "read_sas7bdat", ".xpt": "read_xport"}
SUFFIXES = tuple(_READERS)
_EPOCH = pd.Timestamp("1960-01-01")
_STATA_DATE = re.compile(r"%-?(?:t([cCdwmqh])|(d))")  # what follows only says how to display it
_STATA_PERIODS_A_YEAR = {"m": 12, "q": 4, "h": 2}
_SAS_SECONDS = re.compile(r"DATETIME|DATEAMPM|MDYAMPM|DT[A-Z]|NLDATM|EURDFDT|(?:[BE]|IS)8601(?:D[NTXZ]|LX)")
_SAS_DAYS = re.compile(
    r"DATE|DAY|DDMMYY|DOWNAME|JULDAY|JULIAN|MMDDYY|MMYY|MONNAME|MONTH|MONYY|QTR|WEEK|WORDDAT|YEAR|YY[MQW]"
    r"|NLDATE|EURDF|MINGUO|NENGO|(?:[BE]|IS)8601DA"
)


def read_statistical(path: Path, encoding: str | None) -> Table:
    import pyreadstat

    suffix = path.suffix.lower()
    frame, about = getattr(pyreadstat, _READERS[suffix])(path, encoding=encoding)
    for name, display in about.original_variable_types.items():
        # pyreadstat has converted the few formats that it knows.
        if display and types.is_numeric_dtype(frame[name].infer_objects()):
            convert = _from_stata if suffix == ".dta" else _from_sas
            frame[name] = convert(frame[name].infer_objects(), display)
    table = Table.of(frame, path.name)
    table.value_labels = {name: _told_apart(labels) for name, labels in about.variable_value_labels.items()}
    return table


def _from_stata(numbers: pd.Series, display: str) -> pd.Series:
    match = _STATA_DATE.match(display)
    if not match:
        return numbers
    unit = match[1] or match[2]
    if unit in "cC":
        return _EPOCH + pd.to_timedelta(numbers, unit="ms")
    if unit == "d":
        return _EPOCH + pd.to_timedelta(numbers, unit="D")
    whole = numbers.astype("Int64")
    if unit == "w":
        new_years = pd.to_datetime((1960 + whole // 52).astype("str"), format="%Y")
        return new_years + pd.to_timedelta(numbers % 52 * 7, unit="D")
    a_year = _STATA_PERIODS_A_YEAR[unit]
    return (1960 + whole // a_year).astype("str") + unit + (whole % a_year + 1).astype("str")


def _from_sas(numbers: pd.Series, display: str) -> pd.Series:
    if _SAS_SECONDS.match(display.upper()):
        return _EPOCH + pd.to_timedelta(numbers, unit="s")
    if _SAS_DAYS.match(display.upper()):
        return _EPOCH + pd.to_timedelta(numbers, unit="D")
    return numbers


def _told_apart(labels: Mapping[object, str]) -> dict[object, str]:
    """Two codes with one label are still two firms, or two groups."""
    uses = Counter(labels.values())
    return {code: label if uses[label] == 1 else f"{label} ({code})" for code, label in labels.items()}
