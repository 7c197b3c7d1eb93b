"""Reading a table of outturns: a long one, a matrix with a column for each vintage, or one with no vintages."""

import re

import numpy as np
import pandas as pd

from fbrun.base.errors import InputError
from fbrun.base.ledger import Ledger
from fbrun.base.messages import count, some_of
from fbrun.base.settings import HEADINGS, Dataset
from fbrun.data.calendar import DATE, DAY, MONTHLY, label
from fbrun.data.missing_codes import missing_codes_among
from fbrun.data.panels.datings import Dating
from fbrun.data.panels.periods import Reading
from fbrun.data.table import Table
from fbrun.data.vintages import Vintages

SINGLE_SERIES = "series"
_SHORT_HEADING = re.compile(
    r"(?i)(?P<series>[a-z]\w*?)(?P<year>\d\d)(?:q(?P<quarter>[1-4])|m(?P<month>0?[1-9]|1[0-2]))"
)
_DATED_HEADING = re.compile(
    r"(?i)(?P<series>.*?)[_ ]?(?P<year>(?:19|20)\d\d)"
    r"(?:[-: ]?q(?P<quarter>[1-4])|[-:/m]?(?P<month>1[0-2]|0[1-9]|[1-9]$)(?:[-/]?(?P<day>[0-3]\d)(?: 00:00:00)?)?)?"
)
_CENTURY_TURNS = 60  # real-time data sets go back to 1962


def read_vintages(
    table: Table,
    period: str,
    value: str | None = None,
    *,
    vintage: str | None = None,
    entity: str | None = None,
    lag: str = "3m",
    ledger: Ledger | None = None,
) -> Vintages:
    """Read outturns from a table.

    Parameters
    ----------
    table : Table
    period : str
        The column of the periods that the values are for.
    value : str, optional
        The column of values. A matrix has none.
    vintage : str, optional
        The column of dates on which the values came out; or "headings" for a matrix, whose columns are vintages with
        names such as P65Q4, IPT62M11 or GDP_20200130. With neither, each period has one value.
    entity : str, optional
        The column that says what each value is of, if there are several series.
    lag : str
        Without vintages, how long after its period each value is taken to be public.
    ledger : Ledger, optional
        Where to count the rows that are left out.

    Returns
    -------
    Vintages
    """
    roles = Dataset(time=period, outcome=value, vintage=vintage, entity=entity, lag=lag)
    return vintages_in(table, roles, ledger or Ledger())


def vintages_in(table: Table, roles: Dataset, ledger: Ledger, dating: Dating | None = None) -> Vintages:
    """`roles` are those of this table's columns. Without a `dating`, the dates show their own frequency."""
    assert roles.time
    if not len(table):
        raise InputError(f"{table.name} has no rows below its header. Export the data again.")
    stage = f"the outturns in {table.name}"
    is_matrix = roles.vintage == HEADINGS
    ledger.start(stage, "periods read" if is_matrix else "rows read", len(table))
    labels = table.text(roles.entity) if roles.entity else pd.Series(SINGLE_SERIES, range(len(table)))
    entities, names = pd.factorize(labels, sort=True)
    when = table.dates(roles.time)
    rows = pd.DataFrame({"row": np.arange(len(table)), "entity": entities, "stated": when.dates})
    rows = _kept(rows, rows.entity >= 0, f"no {roles.entity}", stage, ledger)
    rows = _kept(rows, rows.stated.notna(), f"no {roles.time}", stage, ledger)
    dating = dating or Reading(rows, when, roles.time, roles, ledger).dating()
    rows["period"] = dating.periods(rows.stated.to_numpy(), rows.entity.to_numpy())
    calendar = dating.calendar

    if is_matrix:
        _refuse_repeats(rows, ["entity", "period"], table, roles)
        records = _from_matrix(table, rows)
        stage = f"the vintages in {table.name}"
        ledger.start(stage, "values read", len(records))
    else:
        assert roles.outcome and roles.lag
        objection = missing_codes_among(table, table.find(roles.outcome), rows)
        if objection:
            ledger.object(f"In {table.name}, {objection}")
        records = rows.assign(value=table.numbers(roles.outcome)[rows.row])
        records = _kept(records, records.value.notna(), f"no {roles.outcome}", stage, ledger)
        if roles.vintage:
            records["vintage"] = table.dates(roles.vintage).dates[records.row]
            records = _kept(records, records.vintage.notna(), f"no {roles.vintage}", stage, ledger)
        else:
            records["vintage"] = calendar.after_end(records.period, roles.lag)
        _refuse_repeats(records, ["entity", "period", "vintage"], table, roles)
    if roles.vintage:
        # Some publishers put their projections in the same columns as their data.
        days, ends = records.vintage.dt.normalize(), calendar.last_day(records.period)
        has_ended = days > ends if calendar.has_months else days >= ends
        records = _kept(records, has_ended, "the vintage came out before the period was over", stage, ledger)
    return Vintages(records, names.to_numpy(object), calendar, table.name, is_revised=bool(roles.vintage))


def vintage_headings(table: Table) -> dict[str, np.datetime64]:
    """The columns that are named for a vintage, each with the date on which it was public."""
    return {name: found[1] for name in table.columns if (found := _heading(name))}


def series_in(table: Table) -> list[str]:
    """The distinct starts of a matrix's headings."""
    return list(dict.fromkeys(found[0] for name in table.columns if (found := _heading(name))))


def _heading(name: str) -> tuple[str, np.datetime64] | None:
    """A vintage that is named for a month, quarter or year may be from any day of it, and so is dated by the last."""
    found = _DATED_HEADING.fullmatch(name) or _SHORT_HEADING.fullmatch(name)
    if not found:
        return None
    year, day = int(found["year"]), found.groupdict().get("day")
    month = 3 * int(found["quarter"]) if found["quarter"] else int(found["month"] or 12)
    if year < 100:
        year += 1900 if year >= _CENTURY_TURNS else 2000
        if found["quarter"]:  # where vintages are named so, each is that of its quarter's middle
            month, day = month - 1, 15
    period = [12 * (year - 1970) + month - 1]
    date = MONTHLY.first_day(period) + (int(day) - 1) * DAY if day else MONTHLY.last_day(period)
    return found["series"].upper(), date[0]


def _from_matrix(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    headings, series = vintage_headings(table), series_in(table)
    if not headings:
        raise InputError(
            f"No column of {table.name} is named for a vintage, as P65Q4, IPT62M11 and GDP_20200130 are. If a column "
            "holds the vintages' dates, name it with --vintage."
        )
    if len(series) > 1 or len(set(headings.values())) < len(headings):
        raise InputError(
            f"{table.name} should have one column for each vintage of one series, but has vintages of "
            f"{some_of(series, 4)}, or one of them twice. Keep one series in the file."
        )
    values = np.column_stack([table.numbers(name, keep=False) for name in headings])[rows.row]
    down, across = np.nonzero(~np.isnan(values))
    dates = np.array(list(headings.values()), DATE)
    records = rows[["entity", "period"]].iloc[down].reset_index(drop=True)
    return records.assign(vintage=dates[across], value=values[down, across])


def _kept(rows: pd.DataFrame, wanted: pd.Series, reason: str, stage: str, ledger: Ledger) -> pd.DataFrame:
    kept = ledger.keep(rows, wanted, stage, reason)
    if kept.empty:
        raise InputError(f"None of {stage} is left. The last ones went for: {reason}.")
    return kept


def _refuse_repeats(records: pd.DataFrame, key: list[str], table: Table, roles: Dataset) -> None:
    repeated = records[records.duplicated(key, keep=False)]
    if repeated.empty:
        return
    _, first = next(iter(repeated.groupby(key, sort=False)))
    pair = table.select(first.row.to_numpy()[:2])
    apart = [name for name in pair.distinct_columns if pair.text(name).nunique() > 1 and name != roles.outcome]
    dates = [name for name in apart if table.holds_days(name) or "vintage" in name.casefold()]
    texts = [name for name in apart if name not in dates and not table.is_numeric(name)]
    if dates and not roles.vintage:
        fix = f"If {dates[0]} says when each value came out, add --vintage {dates[0]}."
    elif texts and not roles.entity:
        fix = f"If {texts[0]} says what each value is of, add --entity {texts[0]}."
    else:
        fix = "Keep one value for each entity, period and vintage."
    raise InputError(
        f"{table.name} has {count(len(repeated), 'row')} that repeat a period, such as "
        f"{label(first.stated.iloc[0])} at {table.where(first.row.to_numpy()[:2])}. {fix}"
    )
