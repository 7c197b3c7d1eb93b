"""For `init`: recognizing tables of outturns, and proposing the roles of their columns."""

from pathlib import Path

import numpy as np

from fbrun.base.settings import HEADINGS, Dataset
from fbrun.data.files.opening import read_table
from fbrun.data.panels.names import UsualNames
from fbrun.data.panels.outturn_tables import vintage_headings
from fbrun.data.panels.outturns import outturn_file
from fbrun.data.table import Table

_FILE_NAMES = ("outturns", "outcomes", "actuals")
_MOSTLY = 0.8


def outturns_beside(path: Path) -> Path | None:
    """A file in the same folder and format, named for outturns."""
    candidates = (path.with_name(name + path.suffix) for name in _FILE_NAMES)
    return next((each for each in candidates if each != path and each.is_file()), None)


def is_matrix(table: Table) -> bool:
    """Whether most columns are named for vintages, and the later ones hold more periods."""
    headings = vintage_headings(table)
    if len(headings) < max(2, len(table.columns) / 2):
        return False
    first, *_, last = sorted(headings, key=headings.__getitem__)
    if not table.is_numeric(last):
        return False
    return bool(np.isnan(table.numbers(first)).sum() > np.isnan(table.numbers(last)).sum())


def restates_periods(table: Table, period: str, vintage: str) -> bool:
    """Whether vintages follow their periods, and each holds several."""
    periods, vintages = table.dates(period).dates, table.dates(vintage).dates
    if np.mean(vintages > periods) <= _MOSTLY:
        return False
    return len(np.unique([periods, vintages], axis=1).T) > 2 * len(np.unique(periods))


def outturn_roles(dataset: Dataset, names: UsualNames) -> dict[str, str]:
    """Those that the file's own names show."""
    format_ = dataset.model_copy(update={"sheet": dataset.outturn_sheet})
    table = read_table(outturn_file(dataset.outturns), [], format_)
    if is_matrix(table):
        return {"vintage": HEADINGS}
    columns = table.distinct_columns
    found = {
        "vintage": [*names.among(columns, "vintage"), *names.among(columns, "known_at")],
        "outcome": names.among(columns, "outcome") or [name for name in columns[-1:] if table.is_numeric(name)],
    }
    if not table.has(str(dataset.target)):
        found["outturn_period"] = [*names.among(columns, "target"), *names.among(columns, "time"), *columns[:1]]
    return {role: candidates[0] for role, candidates in found.items() if candidates}
