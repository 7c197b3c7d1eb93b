"""Numbers as text, for tables and sentences."""

import math
from typing import Any

import pandas as pd


def number(value: float) -> str:
    if math.isnan(value):
        return ""
    size = abs(value)
    if size and not 1e-3 <= size < 1e6:
        return f"{value:.2e}"
    return f"{value:,.0f}" if size >= 1000 else f"{value:.3f}"


def probability(value: float) -> str:
    if math.isnan(value):
        return ""
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def stars(p_value: float) -> str:
    return "*" * sum(p_value < level for level in (0.1, 0.05, 0.01))


def stated(p_value: float) -> str:
    return f"p = {probability(p_value)}".replace("= <", "< ")


def starred(row: Any) -> str:
    if row is None or row.status != "ok":
        return ""
    value = f"F = {row.statistic:.2f}" if pd.isna(row.estimate) and pd.notna(row.statistic) else number(row.estimate)
    return value + stars(row.p_value)


def with_t(row: Any) -> str:
    has_t = row is not None and pd.notna(row.estimate) and pd.notna(row.statistic)
    return starred(row) + (f" ({row.statistic:.2f})" if has_t else "")


def whole(value: Any) -> str:
    return "" if pd.isna(value) else f"{int(value):,}"
