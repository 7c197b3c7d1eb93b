"""Counting the events that have no result, in the ledger and under the table."""

import numpy as np
import pandas as pd

from fbrun import InputError, Ledger
from fbrun_events.quantiles import Sorted


def count_without_car(stage: str, table: pd.DataFrame, securities: pd.Series, ledger: Ledger) -> str:
    """Returns the table's note about them."""
    counts, left = _entered(stage, table.reason, ledger)
    if not left:
        raise InputError(f"No event has an abnormal return. The commonest reason: {counts.index[0]}.")
    kept = table.assign(security=securities)[table.reason == ""]
    repeats = int(kept.duplicated(["security", "event_day"]).sum())
    if repeats:
        ledger.note(f"Events that repeat another's security and day, and are kept: {repeats:,}.")
    note = f"{left:,} of {len(table):,} events have an abnormal return."
    if len(counts):
        reasons = " ".join(f"{str(reason).capitalize()}: {lost:,}." for reason, lost in counts.items())
        note += f" events.csv says why the others have none. {reasons}"
    return note


def count_without_bhar(stage: str, table: pd.DataFrame, sort: Sorted | None, ledger: Ledger) -> str:
    """With a sort, those with no quantile too. Returns the table's note about them."""
    reasons = table.bhar_reason
    what = "a buy-and-hold return"
    if sort:
        reasons = table.quantile_reason.where(table.quantile_reason != "", reasons)
        what = f"a quantile and {what}"
    counts, left = _entered(stage, reasons, ledger)
    listed = "; ".join(f"{reason}, {lost:,}" for reason, lost in counts.items())
    if not left:
        raise InputError(f"No event has {what}: {listed}. Shorten --hold, or give more days of returns.")
    if sort and not all(members.any() for _, members in sort.spread(np.asarray(reasons == ""))):
        raise InputError(
            f"The top or bottom quantile of {sort.column} has no event with a buy-and-hold return. Use fewer "
            "--quantiles, or --by if the column has few distinct values."
        )
    return f"{left:,} events have {what}." + (f" The others: {listed}." if listed else "")


def _entered(stage: str, reasons: pd.Series, ledger: Ledger) -> tuple[pd.Series, int]:
    """How many events each reason removes, and how many are left."""
    left = len(reasons)
    ledger.start(stage, "events read", left)
    counts = reasons[reasons != ""].value_counts()
    for reason, lost in counts.items():
        left -= lost
        ledger.lose(stage, str(reason), lost, left)
    return counts, left
