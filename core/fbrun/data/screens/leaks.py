"""Columns that look like outcomes which were not yet public.

Scrambling the future cannot find these: a leaked value sits in a row that is dated in the past.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun.base.arrays import Bools, Floats
from fbrun.base.messages import count
from fbrun.data.panels.panel import Panel

_FEWEST_ROWS, _MOST_ROWS = 30, 5000
COLUMNS_AT_ONCE = 200
_PERIODS_PAST_THE_TARGET = 4
_EQUAL = 0.5  # of the rows that would not match by chance
_CORRELATED = 0.95


@dataclass(frozen=True)
class Suspect:
    column: str
    horizon: int
    outcome: str  # which one, in words
    rows: int
    evidence: str
    strength: float  # a correlation, or above 1 for a copy

    @property
    def is_copy(self) -> bool:
        return self.strength > 1

    def __str__(self) -> str:
        return (
            f"At horizon {self.horizon}, '{self.column}' looks like an outcome that was not yet public "
            f"({self.outcome}): {self.evidence}."
        )


def sampled_rows(panel: Panel, horizon: int) -> pd.DataFrame:
    """Those that are screened, under their index in `panel.rows(horizon)`."""
    rows = panel.rows(horizon)
    return rows if len(rows) <= _MOST_ROWS else rows.sample(_MOST_ROWS, random_state=0)


def suspects_among(panel: Panel, horizon: int, names: Sequence[str]) -> Iterator[Suspect]:
    for start in range(0, len(names), COLUMNS_AT_ONCE):
        rows = sampled_rows(panel, horizon)
        some = names[start : start + COLUMNS_AT_ONCE]
        yield from suspects(panel, rows, {name: panel.table.numbers(name, keep=False)[rows.row] for name in some})


def suspects(panel: Panel, rows: pd.DataFrame, columns: Mapping[str, Floats]) -> list[Suspect]:
    """`columns` hold a value for each of these rows of one horizon. Each is reported once, for its worst sign."""
    if len(rows) < _FEWEST_ROWS or not columns:
        return []
    horizon, names, last = int(rows.horizon.iloc[0]), list(columns), rows.last_outcome.to_numpy()
    values = np.array(list(columns.values()))
    ranks, worst = _ranks(values), dict[str, Suspect]()
    targets = panel.calendar.period_ending(rows.target)
    for lead in range(-max(horizon, 0), _PERIODS_PAST_THE_TARGET + 1):
        other = panel.outcomes_at(rows, panel.calendar.later(targets, lead))
        hidden = other.actual.where(other.known_at > rows.origin).to_numpy()
        if np.count_nonzero(~np.isnan(hidden)) < _FEWEST_ROWS:
            continue
        forms = {"level": hidden, "change": hidden - last, "growth": (hidden - last) / np.where(last, np.abs(last), 1)}
        for name, forecasts in list(panel.given.items())[:3] if lead == 0 else ():
            if name not in columns:
                forms[f"difference from {name}"] = hidden - forecasts[rows.row]
        signs = [*_copies(values, hidden, other.value.to_numpy(), last), *_correlations(ranks, forms, last)]
        for position, strength, evidence in signs:
            name = names[position]
            if name not in worst or strength > worst[name].strength:
                compared = int(np.count_nonzero(~np.isnan(values[position] + hidden)))
                worst[name] = Suspect(name, horizon, _which(lead), compared, evidence, strength)
    return [worst[name] for name in names if name in worst]


def _copies(values: Floats, hidden: Floats, unadjusted: Floats, last: Floats) -> Iterator[tuple[int, float, str]]:
    # An outcome that repeats the last public one matches an honest column too.
    news = ~np.isnan(hidden) & ~_same(hidden, last)
    values, hidden, unadjusted = values[:, news], hidden[news], unadjusted[news]
    present = np.count_nonzero(~np.isnan(values), axis=1)
    equal = np.count_nonzero(_same(values, hidden) | _same(values, unadjusted), axis=1) / np.maximum(present, 1)
    for position in np.flatnonzero((present >= _FEWEST_ROWS) & (equal > _EQUAL)).tolist():
        shuffled = np.random.default_rng(0).permutation(hidden)
        chance = np.count_nonzero(_same(values[position], shuffled)) / present[position]
        if equal[position] - chance > _EQUAL * (1 - chance):
            yield position, 1 + float(equal[position]), f"equals it in {equal[position]:.0%} of rows"


def _correlations(ranks: Floats, forms: Mapping[str, Floats], last: Floats) -> Iterator[tuple[int, float, str]]:
    """Of each column's ranks with each form of the outcome, given the last public outcome."""
    last_ranks, *form_ranks = _ranks(np.array([last, *forms.values()]))
    for form, outcome_ranks in zip(forms, form_ranks, strict=True):
        usable = ~np.isnan(outcome_ranks + last_ranks)
        rough = _partial_correlations(ranks[:, usable], outcome_ranks[usable], last_ranks[usable])
        for position in np.flatnonzero(np.abs(rough) > _CORRELATED - 0.15).tolist():
            # Ranked again on just the rows that they share, which would be too slow for every column.
            shared = np.array([ranks[position], outcome_ranks, last_ranks])[:, usable & ~np.isnan(ranks[position])]
            own, outcome, given = _ranks(shared)
            correlation = float(_partial_correlations(own[None], outcome, given)[0])
            if abs(correlation) > _CORRELATED:
                evidence = f"rank correlation {correlation:.2f} with its {form}, given the last public one"
                yield position, min(abs(correlation), 1), evidence


def _partial_correlations(columns: Floats, outcome: Floats, given: Floats) -> Floats:
    """For each column, on the rows where it has a value. 0 where those are too few, or `given` explains all."""
    present = ~np.isnan(columns)
    x, weights = np.where(present, columns, 0), present.astype(np.float64)
    y, z = outcome, given
    n = weights.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        sum_x, sum_y, sum_z = x.sum(axis=1), weights @ y, weights @ z
        xx, yy, zz = np.vecdot(x, x) - sum_x**2 / n, weights @ y**2 - sum_y**2 / n, weights @ z**2 - sum_z**2 / n
        xy, xz, yz = x @ y - sum_x * sum_y / n, x @ z - sum_x * sum_z / n, weights @ (y * z) - sum_y * sum_z / n
        zz = np.where(zz > 0, zz, np.inf)
        own_x, own_y = xx - xz**2 / zz, yy - yz**2 / zz
        correlations = (xy - xz * yz / zz) / np.sqrt(own_x * own_y)
    # Where nearly all of a trend is explained, a few swapped ranks would decide the rest.
    varies = (own_x > 1e-4 * xx) & (own_y > 1e-4 * yy) & (xx > 0.1) & (yy > 0.1)
    return np.where((n >= _FEWEST_ROWS) & varies, correlations, 0)


def _ranks(variables: Floats) -> Floats:
    return pd.DataFrame(variables.T).rank().to_numpy().T


def _same(left: Floats, right: Floats) -> Bools:
    return np.asarray(np.abs(left - right) <= 1e-5 * np.abs(right))  # loose enough for a copy in single precision


def _which(lead: int) -> str:
    if not lead:
        return "the target's"
    return f"{count(abs(lead), 'period')} {'after' if lead > 0 else 'before'} the target"
