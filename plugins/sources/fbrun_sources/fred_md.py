"""FRED-MD (McCracken and Ng 2016), as published: monthly series under a row of transformation codes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import Dataset, InputError, Inputs, Source, Table
from fbrun.calendar import MONTHLY

_DATE = "sasdate"
_TRANSFORMS = {
    1: "level",
    2: "change",
    3: "change in the change",
    4: "log",
    5: "log change, times 100,",
    6: "change in the log change, times 100,",
    7: "change in the percent growth",
}
_LONGEST_DELAY = 6  # months; a series that stops sooner has been discontinued


@dataclass(frozen=True)
class FredMD(Source):
    """FRED-MD's monthly US series, each transformed by its code: one to forecast, and the others as predictors.

    The file is one vintage, so past values are as later revised.

    Parameters
    ----------
    file : Path
        The CSV file as downloaded.
    variable : str
        The column to forecast.
    transform : int, optional
        A code for that column, in place of the file's: 1 level, 2 change, 3 its change, 4 log, 5 log change, 6 its
        change, 7 change in the growth. Codes 5 to 7 are multiplied by 100.
    """

    file: Path = Path("current.csv")
    variable: str = "INDPRO"
    transform: Annotated[int, Field(ge=1, le=7)] | None = None

    def load(self, inputs: Inputs) -> tuple[pd.DataFrame, Dataset]:
        table, codes = without_codes(inputs.read(self.file, [_DATE, self.variable]))
        if codes is None:
            raise InputError(f"{table.name} has no row 'Transform:' below its header. Download it again.")
        outcome, levels = table.find(self.variable), _by_month(table)
        if outcome not in levels:
            raise InputError(f"{table.name} has no numbers in '{outcome}'. Choose another with fred_md.variable.")
        chosen = {name: _code(codes, name) for name in levels.columns}
        chosen[outcome] = self.transform or chosen[outcome]
        inputs.labels["outcome"] = f"the {_TRANSFORMS[chosen[outcome]]} of {outcome}"
        inputs.ledger.warn(f"{table.name} is one vintage, so models see past values as they were later revised.")

        # A series that lacks the file's last months comes out that much later than the others.
        unpublished = levels.iloc[::-1].isna().cumprod().sum()
        delays = unpublished.where(unpublished <= _LONGEST_DELAY, 0)
        shifts = (delays - delays[outcome]).clip(lower=0)
        if shifts.any():
            late = ", ".join(map(str, shifts.index[shifts > 0]))
            inputs.ledger.note(f"These come out later than {outcome}, so each row holds their latest by then: {late}.")
        columns = {name: _transformed(levels[name], code).shift(int(shifts[name])) for name, code in chosen.items()}
        frame = pd.DataFrame({"date": MONTHLY.last_day(levels.index), **columns}).reset_index(drop=True)
        others = tuple(name for name in columns if name != outcome)
        return frame, Dataset(
            time="date",
            outcome=outcome,
            frequency="monthly",
            lag=f"{1 + delays[outcome]}m",
            trusted=others,
            amounts=("none",),
        )


def date_column(table: Table) -> str:
    """Of a download from FRED, which names it in several ways."""
    return next(filter(table.has, (_DATE, "observation_date", "date")), table.columns[0])


def without_codes(table: Table) -> tuple[Table, Table | None]:
    """The rows of data in a download from FRED, and its row of transformation codes if it has one."""
    labels = table.text(date_column(table)).str.lower().str.rstrip(":")
    rows = table.select(np.flatnonzero(~labels.isin(["transform", "factors"])))
    if table.has(_DATE):
        rows.date_format = table.date_format or "%m/%d/%Y"
    codes = np.flatnonzero(labels == "transform")
    return rows, table.select(codes[:1]) if len(codes) else None


def _by_month(table: Table) -> pd.DataFrame:
    """The series, with a row for every month from the first to the last."""
    dates = table.dates(_DATE).dates
    months = MONTHLY.period_of(dates)
    if (
        len(months) < 2
        or np.isnat(dates).any()
        or len(set(months)) < len(months)
        or np.median(np.diff(np.sort(months))) > 1
    ):
        raise InputError(
            f"{table.name} should have one row for each month, dated as 12/1/1959 is. Download it again, or give its "
            "layout with --date-format."
        )
    names = [name for name in table.distinct_columns if name != table.find(_DATE) and table.is_numeric(name)]
    levels = pd.DataFrame({name: table.numbers(name) for name in names}, months)
    return levels.reindex(range(months.min(), months.max() + 1))


def _code(codes: Table, name: str) -> int:
    (code,) = codes.numbers(name)
    if code not in _TRANSFORMS:
        raise InputError(f"{codes.cell(0, name)}: a transformation code must be from 1 to 7. Download the file again.")
    return int(code)


def _transformed(levels: pd.Series, code: int) -> pd.Series:
    if code == 7:
        return 100 * (levels / levels.shift().replace(0, np.nan)).diff()
    values = levels if code <= 3 else pd.Series(np.log(levels.where(levels > 0)))
    for _ in range((code - 1) % 3):
        values = values.diff()
    return 100 * values if code > 4 else values
