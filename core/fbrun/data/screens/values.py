"""Numbers that are probably not what they seem: codes for a missing value, and wild values."""

from collections.abc import Iterator

import numpy as np

from fbrun.base.arrays import Floats, Ints
from fbrun.base.messages import count
from fbrun.data.missing_codes import missing_codes_among
from fbrun.data.panels.panel import Panel
from fbrun.formatting import number

WILD_SPANS = 100
_SAMPLE = 20_000


def missing_codes(panel: Panel, name: str) -> str:
    """An objection, if a column holds values such as -999 that stand apart from the others."""
    # Outcomes come from filtered rows too.
    supplies_outcomes = name in panel.sources_of(panel.table.find(panel.outcome_column))
    return missing_codes_among(panel.table, name, panel.unfiltered if supplies_outcomes else panel.records)


def oddities(panel: Panel, name: str) -> Iterator[str]:
    rows = panel.records.row.to_numpy()
    values = panel.table.numbers(name, keep=False).take(rows)
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    if not least < most:
        yield f"{name} {'is empty' if np.isnan(least) else 'never varies'}."
        return
    found = wild(values)
    if len(found):
        entity = panel.entities[panel.records.entity.iloc[found[0]]]
        worst = f"{number(values[found[0]])} for {entity} ({panel.table.where([rows[found[0]]])})"
        yield f"{name} has {count(len(found), 'wild value')}. The worst: {worst}. If it is faulty, see --discard."


def wild(values: Floats) -> Ints:
    """Positions far outside the middle 98%, the farthest first."""
    known = values[~np.isnan(values)]
    if not len(known):
        return np.empty(0, np.int64)
    some = known[:: len(known) // _SAMPLE + 1]
    # Inward, so that a wild value in a short column does not set its own limit.
    low, high = np.quantile(some, 0.01, method="higher"), np.quantile(some, 0.99, method="lower")
    if not low < high:
        return np.empty(0, np.int64)
    reach = WILD_SPANS * (high - low)
    found = np.flatnonzero((values < low - reach) | (values > high + reach))
    beyond = np.maximum(values[found] - high, low - values[found])
    return found[np.argsort(-beyond, kind="stable")]
