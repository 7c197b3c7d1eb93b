"""The wording of findings that more than one test reports."""

from collections.abc import Mapping
from typing import Any

from fbrun import LEVEL
from fbrun.formatting import amount, label


def bias_clause(row: Any, labels: Mapping[str, str]) -> str:
    """`labels` has the words for the verdict, such as "too low"."""
    if row.p_value >= LEVEL:
        return "forecasts were not significantly too high or too low"
    return f"forecasts were {labels[row.verdict]} by {amount(abs(row.estimate))} on average"


def difference_clause(row: Any, quantity: str) -> str:
    """For an estimate that is the forecaster's `quantity` less its rival's."""
    rival = label(row.versus)
    if row.p_value >= LEVEL:
        return f"the {quantity} did not differ significantly from that of {rival}"
    side = "lower" if row.estimate < 0 else "higher"
    return f"the {quantity} was {amount(abs(row.estimate))} {side} than that of {rival}"
