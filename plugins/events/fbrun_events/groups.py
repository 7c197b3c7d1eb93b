"""Groups of events, and which of them are compared."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fbrun import Estimate
from fbrun.formatting import label as labelled

EVERY = "all"


@dataclass(frozen=True)
class Comparison:
    label: str
    group: str
    members: np.ndarray
    others: np.ndarray


def shown(group: str, by: str | None) -> str:
    """What the report calls a group or a comparison. The results name each group "COLUMN VALUE"."""
    if group == EVERY:
        return "all events"
    if not by:
        return group
    return re.sub(rf"(?:^|(?<= less )){re.escape(by)} ", lambda _: f"{labelled(by)} ", group)


def comparisons(groups: Mapping[str, np.ndarray]) -> list[Comparison]:
    """Two groups with each other, or each of several with the rest.

    That one is significant and another is not does not show that they differ.
    """
    labels = [label for label in groups if label != EVERY]
    if len(labels) < 2:
        return []
    if len(labels) == 2:
        first, second = labels
        return [Comparison(f"{first} less {second}", first, groups[first], groups[second])]
    grouped = np.any([groups[label] for label in labels], axis=0)
    return [
        Comparison(f"{label} less the other groups", label, groups[label], grouped & ~groups[label]) for label in labels
    ]


def bonferroni(difference: Estimate, compared: int) -> Estimate:
    """With its verdict, as one of `compared` differences."""
    if compared > 1 and not np.isnan(difference.p_value):
        adjusted = min(difference.p_value * compared, 1)
        difference = replace(difference, p_value=adjusted, note=f"Bonferroni's p, for {compared} groups")
    return difference.judged("groups differ", "groups differ", "no difference")
