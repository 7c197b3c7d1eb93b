"""Columns that look like outcomes which were not yet public.

Scrambling the future cannot find these: a leaked value sits in a row that is dated in the past.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from fbrun.arrays import Floats
from fbrun.data import calendar
from fbrun.data.panel import Panel

COLUMNS = ["column", "horizon", "outcome", "rows", "evidence"]
_FEWEST_ROWS = 30
_MOST_ROWS = 50_000
_EQUAL = 0.5  # of the rows that would not match by chance
_CORRELATED = 0.95


def suspects(panel: Panel, horizon: int, columns: Mapping[str, Floats]) -> Iterator[tuple[object, ...]]:
    """`columns` hold a value for each of `panel.rows(horizon)`. Each is reported once, for its worst sign."""
    rows = panel.rows(horizon)
    found: dict[str, tuple[float, tuple[object, ...]]] = {}
    for lead in range(-max(horizon, 0), 2):
        other = panel.outcomes_at(rows, calendar.month_of(rows.target) + lead * panel.step)
        hidden = other.actual.where(other.known_at > rows.origin).to_numpy()
        for name, values in columns.items():
            usable = np.flatnonzero(~np.isnan(values + hidden))
            if len(usable) >= _FEWEST_ROWS:
                some = usable[:: -(-len(usable) // _MOST_ROWS)]
                unadjusted, last = other.value.to_numpy()[some], rows.last_outcome.to_numpy()[some]
                strength, evidence = _evidence(values[some], hidden[some], unadjusted, last)
                if strength > found.get(name, (0,))[0]:
                    found[name] = strength, (name, horizon, _which(lead), len(usable), evidence)
    yield from (row for _, row in found.values())


def _evidence(values: Floats, hidden: Floats, unadjusted: Floats, last: Floats) -> tuple[float, str]:
    # An outcome that repeats the last public one matches an honest column too.
    news = ~_same(hidden, last)
    if news.sum() >= _FEWEST_ROWS:
        equal = np.mean((_same(values, hidden) | _same(values, unadjusted))[news])
        chance = np.mean(_same(values[news], np.random.default_rng(0).permutation(hidden[news])))
        if equal - chance > _EQUAL * (1 - chance):
            return 1 + float(equal), f"equals it in {equal:.0%} of rows"
    known = ~np.isnan(last)
    if known.sum() >= _FEWEST_ROWS:
        values, hidden, last = values[known], hidden[known], last[known]
        growth = (hidden - last) / np.where(last, np.abs(last), 1)
        for form, outcome in (("level", hidden), ("change", hidden - last), ("growth", growth)):
            if abs(correlation := _partial_rank_correlation(values, outcome, given=last)) > _CORRELATED:
                evidence = f"rank correlation {correlation:.2f} with its {form}, given the last public one"
                return abs(correlation), evidence
    return 0, ""


def _partial_rank_correlation(first: Floats, second: Floats, given: Floats) -> float:
    ranks = pd.DataFrame(np.column_stack([given, first, second])).rank().to_numpy()
    ranks = ranks - ranks.mean(axis=0)
    left = ranks[:, 1:] - ranks[:, :1] @ np.linalg.lstsq(ranks[:, :1], ranks[:, 1:], rcond=None)[0]
    sizes = np.linalg.norm(left, axis=0)
    return float(left[:, 0] @ left[:, 1] / sizes.prod()) if sizes.min() > 1e-6 * np.linalg.norm(ranks) else 0.0


def _same(left: Floats, right: Floats) -> np.ndarray:
    return np.isclose(left, right, rtol=1e-5, atol=0)  # loose enough for a copy stored in single precision


def _which(lead: int) -> str:
    if not lead:
        return "the target's"
    return f"{abs(lead)} period{'s' * (abs(lead) > 1)} {'after' if lead > 0 else 'before'} the target"
