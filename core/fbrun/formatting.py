"""Numbers as text, for tables and sentences."""

import math
from typing import Any

import pandas as pd

from fbrun.base.disk import slug

__all__ = ["number", "probability", "slug", "starred", "stars", "stated", "whole", "with_t"]


def number(value: float) -> str:
    """Format an estimate: "0.123" or "1,235", or "1.23e-04" if it is below 0.001 or from a million up. NaN is ""."""
    if math.isnan(value):
        return ""
    size = abs(value)
    if size != 0 and not 1e-3 <= size < 1e6:
        return f"{value:.2e}"
    return f"{value:,.0f}" if size >= 1000 else f"{value:.3f}"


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
