"""Entities and dates that were probably mistyped or misread."""

from collections.abc import Iterator
from datetime import date

import numpy as np
import pandas as pd

from fbrun.base.messages import count, for_a_shell, in_formula, some_of
from fbrun.data.calendar import MONTHLY, label
from fbrun.data.panels.panel import Panel

_A_YEAR = 12


def look_alikes(panel: Panel) -> Iterator[str]:
    """Names that differ only in case, leading zeros or a final full stop."""
    for column, names in ((panel.dataset.entity, panel.entities), (panel.dataset.author, panel.authors)):
        texts = pd.Series(names, dtype="str")
        plain = texts.str.lower().str.replace(r"^0+|\.0*$", "", regex=True)
        is_repeated = plain.duplicated(keep=False)
        if is_repeated.any():
            sets = [" and ".join(f"'{text}'" for text in same) for _, same in texts[is_repeated].groupby(plain)]
            yield (
                f"{column} has names that look alike, and count as different: {some_of(sets, 3)}. "
                "If they are the same, spell them the same."
            )


def far_future(panel: Panel) -> Iterator[str]:
    """Outcomes or origins that are still to come, beyond a hole in the data. A simulation has no such hole."""
    records, dataset = panel.unfiltered, panel.dataset
    if not panel.calendar.has_dates:
        return
    with_outcome = records[records.value.notna()]
    columns = {dataset.target or panel.time_column: with_outcome.stated}
    if dataset.target or dataset.known_at:
        columns[panel.time_column if dataset.target else str(dataset.known_at)] = records.origin
    this_month = MONTHLY.period_of(np.datetime64(date.today()))
    for column, dates in columns.items():
        months = MONTHLY.period_of(dates)
        distinct = np.sort(pd.unique(months))
        is_far = distinct > this_month + _A_YEAR
        if "%y" not in (dataset.date_format or ""):  # with two digits, 1930 can follow 2029 with no hole between
            is_far[1:] &= np.diff(distinct) > round(panel.calendar.period_length / MONTHLY.period_length) + _A_YEAR
            is_far[:1] = False
        if is_far.any():
            rows = records.row[dates.index[months >= distinct[is_far][0]]]
            later = for_a_shell(f"{in_formula(column)} > '{date.today()}'")
            yield (
                f"{column} lies far in the future in {count(len(rows), 'row')}, such as "
                f"{label(dates[rows.index[0]])} at {panel.table.where([rows.iloc[0]])}. If the century is "
                "wrong, write four-digit years, or check --date-format. If the rows are faulty, remove them with "
                f"--discard {later}."
            )
            return
