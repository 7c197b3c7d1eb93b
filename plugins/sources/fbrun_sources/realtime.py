"""The Philadelphia Fed's Real-Time Data Set: each series as it stood at each past date."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fbrun import InputError, Inputs
from fbrun.calendar import MONTHLY
from fbrun_sources.folders import data_files

_CENTURY_TURNS = 60  # the earliest vintage is from 1962


@dataclass(frozen=True)
class Vintages:
    """One series of the Philadelphia Fed's Real-Time Data Set, as it stood at each past date.

    Attributes
    ----------
    values : DataFrame
        A row for each period, and a column for each vintage, named by the date on which it was public.
    """

    values: pd.DataFrame

    @classmethod
    def read(cls, folders: Sequence[Path], series: str, inputs: Inputs | None = None) -> "Vintages":
        """Read a series from its workbook. Monthly vintages are preferred, and then the latest download.

        Parameters
        ----------
        folders : sequence of Path
            Where to look for a workbook named as downloaded, such as ROUTPUTQvQd.xlsx.
        series : str
            The start of that name, such as "ROUTPUT".
        inputs : Inputs, optional
            The run's inputs, which record the files that are read.

        Raises
        ------
        InputError
            If there is no such workbook, or its layout has been changed.
        """
        inputs = inputs or Inputs()
        files = data_files(folders, rf"{series}[MQ]v[MQ]d.*")
        if not files:
            raise InputError(
                f"There is no {series}QvQd.xlsx or the like in {' or '.join(map(str, folders))}. Download the series "
                f"{series} from the Philadelphia Fed's Real-Time Data Set, and put it there."
            )
        monthly = [file for file in files if file.name.upper().startswith(f"{series.upper()}M")]
        downloads = [cls._read(file, series, inputs) for file in monthly or files]
        return max(downloads, key=lambda vintages: vintages.values.columns[-1])

    @classmethod
    def _read(cls, path: Path, series: str, inputs: Inputs) -> "Vintages":
        table = inputs.read(path, ["DATE"])
        when = table.dates("DATE")
        columns = {}
        for name in table.columns:
            if match := re.fullmatch(rf"{series}(\d\d)([QM])(\d\d?)", name, re.IGNORECASE):
                year = int(match[1])
                year += 1900 if year >= _CENTURY_TURNS else 2000
                part = int(match[3])
                # A quarter's vintage is that of its middle. A month's may be from any day of it.
                if match[2].upper() == "Q":
                    columns[pd.Timestamp(year, 3 * part - 1, 15)] = table.numbers(name)
                else:
                    columns[pd.Timestamp(year, part, 1) + pd.offsets.MonthEnd()] = table.numbers(name)
        dated = ~np.isnat(when.dates)
        if not columns or when.span not in (1, 3) or len(np.unique(when.dates[dated])) < dated.sum():
            raise InputError(
                f"{path.name} should have one row for each DATE, written 1947:Q1 or 1947:01, and vintages named like "
                f"{series}65Q4. Download it again, and do not save it from a spreadsheet, which rewrites the dates."
            )
        periods = pd.PeriodIndex(when.dates[dated], freq="Q" if when.span == 3 else "M")
        values = pd.DataFrame(columns)[dated].set_axis(periods).sort_index(axis=1)
        return cls(values.reindex(pd.period_range(periods.min(), periods.max())))

    def quarterly(self) -> "Vintages":
        """The series with its monthly values averaged over complete quarters."""
        index = pd.PeriodIndex(self.values.index)
        if index.freqstr != "M":
            return self
        quarters = self.values.groupby(index.asfreq("Q"))
        return Vintages(quarters.mean().where(quarters.count() == 3))

    def position(self, dates: pd.DatetimeIndex) -> np.ndarray:
        """The column of the vintage in force at each date, or -1 if none came out in the three months up to it."""
        published = pd.DatetimeIndex(self.values.columns)
        newest = published.searchsorted(dates, side="right") - 1
        return np.where(published[newest] > MONTHLY.before(dates, "3m"), newest, -1)

    def at(self, periods: pd.PeriodIndex, dates: pd.DatetimeIndex) -> np.ndarray:
        """Each period's value as it stood at the matching date, or NaN if it was not yet published."""
        rows = self.values.index.get_indexer(periods)
        columns = self.position(dates)
        return np.where((rows >= 0) & (columns >= 0), self.values.to_numpy()[rows, columns], np.nan)

    def latest(self, dates: pd.DatetimeIndex, growth: bool) -> np.ndarray:
        """The newest value as it stood at each date. With `growth`, the newest log difference instead."""
        values = pd.DataFrame(np.log(self.values.where(self.values > 0))).diff() if growth else self.values
        return np.append(values.ffill().iloc[-1], np.nan).take(self.position(dates))
