"""Numbers and findings in words."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

from fbrun.contracts.estimate import ALL

NOT_REJECTED = "not rejected"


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


def listing(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def findings(headlines: pd.DataFrame) -> list[str]:
    """One sentence for each horizon, group and term that has verdicts, with the rejections first."""
    judged = headlines[headlines.verdict != ""]
    sentences = []
    for (horizon, group, term), rows in judged.groupby(["horizon", "group", "term"], sort=False):
        clauses = [
            f"{verdict} for {listing(_evidence(row) for row in same.itertuples())}"
            for verdict, same in sorted(rows.groupby("verdict"), key=lambda item: item[0] == NOT_REJECTED)
        ]
        subject = [f"Horizon {horizon}", *([group] if group != ALL else []), *([term] if term != "joint" else [])]
        sentences.append(f"{', '.join(map(str, subject))}: {'; '.join(clauses)}.")
    return sentences


def _evidence(row: Any) -> str:
    name = f"{row.forecaster} against {row.versus}" if row.versus else row.forecaster
    p_value = f"p = {probability(row.p_value)}".replace("= <", "< ")
    fragile = "but it rests on a few rows" if row.rests_on_few_rows else ""
    return f"{name} ({', '.join(filter(None, [number(row.estimate), p_value, fragile]))})"
