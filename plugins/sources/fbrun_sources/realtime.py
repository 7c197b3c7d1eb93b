"""The Philadelphia Fed's Real-Time Data Set: each series as it stood at each past date."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from fbrun import Floats, InputError, Inputs, Vintages, read_vintages
from fbrun.calendar import MONTHLY
from fbrun_sources.folders import data_files


def real_time_series(folders: Sequence[Path], series: str, inputs: Inputs, otherwise: str = "") -> Vintages:
    """From a workbook named as downloaded. Monthly vintages are preferred, and then the latest download.

    `otherwise` is further advice, for when there is none.
    """
    files = data_files(folders, rf"{series}[MQ]v[MQ]d.*")
    if not files:
        raise InputError(
            f"There is no {series}QvQd.xlsx or the like in {' or '.join(map(str, folders))}. Download the series "
            f"{series} from the Philadelphia Fed's Real-Time Data Set, and put it there. {otherwise}".strip()
        )
    monthly = [file for file in files if file.name.upper().startswith(f"{series.upper()}M")]
    downloads = [read_vintages(inputs.read(file, ["DATE"]), "DATE", vintage="headings") for file in monthly or files]
    return max(downloads, key=lambda vintages: vintages.dates[-1])


def is_current(vintages: Vintages, dates: pd.DatetimeIndex) -> np.ndarray:
    """Whether a vintage came out in the three months up to each date."""
    newest = np.searchsorted(vintages.dates, dates, side="right") - 1
    return np.asarray((newest >= 0) & (vintages.dates[newest] > MONTHLY.before(dates, "3m")))


def newest(vintages: Vintages, dates: pd.DatetimeIndex, growth: bool) -> Floats:
    """The newest value as it stood at each date. With `growth`, the newest log difference instead."""
    values = np.log1p(vintages.growth(1).newest(dates) / 100) if growth else vintages.newest(dates)
    return np.where(is_current(vintages, dates), values, np.nan)
