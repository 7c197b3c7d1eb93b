"""Numbers and names as text, for tables and sentences."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fbrun.base.disk import slug
from fbrun.base.messages import count
from fbrun.base.naming import IN_FORCE

__all__ = [
    "STARS",
    "T_NOTE",
    "amount",
    "count",
    "decimals",
    "fixed",
    "label",
    "listing",
    "number",
    "probability",
    "slug",
    "starred",
    "stars",
    "stated",
    "whole",
    "with_t",
]

STARS = "*, ** and *** mark significance at 10%, 5% and 1%."
T_NOTE = f"t-statistics are in parentheses. {STARS}"
_LARGE = {"trillion": 1e12, "billion": 1e9, "million": 1e6}


def label(name: str, default: str | None = None) -> str:
    """What the report calls a forecaster, column, term or group: the user's `--label` for it, if there is one.

    Parameters
    ----------
    name : str
    default : str, optional
        For a name with no label. Without it the name stands, with spaces for the underscores between lowercase words.
    """
    naming = IN_FORCE.get()
    if naming and name in naming.labels:
        naming.asked_for.add(name)
        return naming.labels[name]
    if default is not None:
        return default
    return name.replace("_", " ") if re.fullmatch("[a-z]+(_[a-z]+)+", name) else str(name)


def listing(items: Iterable[str]) -> str:
    """Join items as in "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def decimals(values: ArrayLike, std_errors: ArrayLike = ()) -> int:
    """How many decimal places suit numbers that stand side by side, unless the user has set `--digits`.

    The largest keeps three or four significant digits. Up to two more places are added until no standard error prints
    as 0 and, if it helps, until different values print differently.
    """
    naming = IN_FORCE.get()
    if naming and naming.digits is not None:
        return naming.digits
    distinct = np.unique(np.asarray(values, float))
    distinct = distinct[np.isfinite(distinct)]
    if not distinct.any():
        return 3
    power = math.floor(math.log10(np.abs(distinct).max()))
    fewest = 2 - power if power < 0 else max(3 - power, 0)
    errors = np.asarray(std_errors, float)
    smallest_error = errors[errors > 0].min(initial=np.inf)
    choices = [places for places in range(fewest, fewest + 3) if smallest_error >= 10.0**-places] or [fewest + 2]
    # Among many values, two are bound to be close.
    wanted = min(len(np.unique(distinct.round(choices[-1]))), 4)
    return next(places for places in choices if len(np.unique(distinct.round(places))) >= wanted)


def fixed(value: float, places: int) -> str:
    """Format an estimate with so many decimal places, unless the user has set `--digits`. NaN is ""."""
    naming = IN_FORCE.get()
    if naming and naming.digits is not None:
        places = naming.digits
    return "" if math.isnan(value) else f"{value:z,.{places}f}"


def number(value: float) -> str:
    """Format an estimate: "0.123", "0.00312" or "1,235", or "1.23e-05" if it is tiny or very large. NaN is ""."""
    if math.isnan(value):
        return ""
    size = abs(value)
    if size != 0 and not 1e-4 <= size < 1e6:
        return f"{value:.2e}"
    naming = IN_FORCE.get()
    if naming and naming.digits is not None:
        return fixed(value, naming.digits)
    if 0 < size < 0.01:
        return f"{value:#.3g}"
    return f"{value:,.0f}" if size >= 1000 else f"{value:.3f}"


def amount(value: float) -> str:
    """Format an estimate for a sentence: as `number` does, but "1.23 billion" for a large one."""
    for word, size in _LARGE.items():
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.4g} {word}"
    return number(value)


def probability(value: float) -> str:
    """Format a p-value for a table: "0.042", or "<0.001". NaN is ""."""
    if math.isnan(value):
        return ""
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def stars(p_value: float) -> str:
    """Return "*", "**" or "***" for a p-value below 10%, 5% or 1%, and otherwise ""."""
    if p_value < 0.01:
        return "***"
    if p_value < 0.05:
        return "**"
    if p_value < 0.1:
        return "*"
    return ""


def stated(p_value: float) -> str:
    """Format a p-value for a sentence: "p = 0.042", or "p < 0.001"."""
    if p_value < 0.001:
        return "p < 0.001"
    return f"p = {probability(p_value)}"


def starred(row: Any) -> str:
    """Format an estimate with its significance stars: "0.123**", or "F = 4.56**" for a joint test.

    Parameters
    ----------
    row : named tuple, Series or None
        A row of `Results.estimates`, or anything with its `status`, `estimate`, `statistic` and `p_value`.

    Returns
    -------
    str
        Empty if the row is None, or its status is not "ok".
    """
    if row is None or row.status != "ok":
        return ""
    if pd.isna(row.estimate) and pd.notna(row.statistic):
        return f"F = {row.statistic:.2f}{stars(row.p_value)}"
    return number(row.estimate) + stars(row.p_value)


def with_t(row: Any) -> str:
    """Format a row as `starred` does, followed by its t-statistic if it has one: "0.123** (2.10)"."""
    if row is None or pd.isna(row.estimate) or pd.isna(row.statistic):
        return starred(row)
    return f"{starred(row)} ({row.statistic:.2f})"


def whole(value: Any) -> str:
    """Format a count with thousands separators: "12,345". A missing value is ""."""
    return "" if pd.isna(value) else f"{int(value):,}"
