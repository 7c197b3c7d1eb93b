"""Stock splits that the run would take for news."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun.base.arrays import Floats, Ints
from fbrun.base.messages import count, for_a_shell, in_formula
from fbrun.base.settings import NO_COLUMN
from fbrun.data.calendar import ANNUAL, Calendar
from fbrun.data.panels.panel import Panel
from fbrun.formatting import number

_SPLITS = np.log([2, 3, 4, 5, 10])
_BAND = 0.05  # around a split's ratio, in logs
_SMALLEST = 0.2  # of the typical size: rounding makes small values double
_CLEAR_SPLIT = np.log(1.9)  # growth could hide a smaller one
_LIKELY, _CERTAIN = np.log(20), np.log(1000)  # likelihood ratios
_SAY_NONE = f"--column share_factor={NO_COLUMN}"


@dataclass(frozen=True)
class _Steps:
    """One column's pairs of neighbouring records, within series that a split would break."""

    column: str
    values: Floats  # for each record
    before: Ints
    after: Ints

    def log_changes(self, values: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            changes = np.log(np.abs(values[self.after] / values[self.before]))
        return np.where(np.isfinite(changes), changes, np.nan)


def warnings(panel: Panel, horizons: Collection[int]) -> Iterator[str]:
    """About a factor that the user named."""
    if panel.has("share_factor"):
        yield from _misapplied(panel)
        yield from _outcomes_on_another_basis(panel, horizons)


def objections(panel: Panel) -> Iterator[str]:
    if panel.has("share_factor") or panel.dataset.columns.get("share_factor") == NO_COLUMN:
        return
    found = [_unnamed(panel, column) for column in panel.share_factor_columns if panel.table.is_numeric(column)]
    if len(panel.entities) > 1 and "last_seen" not in panel.records:  # a backtest is made from one vintage
        found += [_jumps(panel, steps) for steps in _steps(panel)]
    if any(found):
        yield next(filter(None, found))


def _steps(panel: Panel) -> list[_Steps]:
    records = panel.records
    columns = {name: values[records.row] for name, values in panel.given.items()}
    if not columns:
        columns = {panel.outcome_column: records.value.to_numpy()}
    series = [["entity", "author", "period"], ["entity", "author", "horizon"]] if panel.dataset.target else [["entity"]]
    pairs = [_neighbours(records, key) for key in series]
    return [_Steps(name, values, *pair) for name, values in columns.items() for pair in pairs]


def _neighbours(records: pd.DataFrame, key: list[str]) -> tuple[Ints, Ints]:
    previous = pd.Series(np.arange(len(records))).groupby([records[name].to_numpy() for name in key]).shift()
    after = np.flatnonzero(previous.notna())
    return previous.to_numpy()[after].astype(np.int64), after


def _support(panel: Panel, factor: Floats) -> dict[int, float]:
    """Log likelihoods that values move with the factor (1), not at all (0), or against it (-1)."""
    support = dict.fromkeys((1, 0, -1), 0.0)
    for steps in _steps(panel):
        changes, splits = steps.log_changes(steps.values), steps.log_changes(factor)
        ordinary = np.abs(changes[(splits == 0) & ~np.isnan(changes)])
        at_split = (np.abs(splits) > _CLEAR_SPLIT) & ~np.isnan(changes)
        if len(ordinary) >= 10:
            for power in support:
                misses = np.abs(changes[at_split] - power * splits[at_split])
                support[power] -= misses.sum() / max(ordinary.mean(), _BAND)  # as Laplace's distribution has it
    return support


def _unnamed(panel: Panel, column: str) -> str:
    factor = panel.table.numbers(column)[panel.records.row]
    if panel.never_changes(pd.Series(factor)):
        return ""
    support, values = _support(panel, factor), " and ".join(panel.given) or panel.outcome_column
    if support[0] - max(support[1], support[-1]) > _LIKELY:
        panel.ledger.note(f"{column} is not applied, since {values} does not jump when it changes.")
        return ""
    naming = f"--column share_factor={column}"
    if support[-1] - max(support[1], support[0]) > _CERTAIN:
        naming = "--derive " + for_a_shell(f"share_factor=1 / {in_formula(column)}")
    return (
        f"{column} shows stock splits, which would be taken for news. If {values} is per share and as first "
        f"reported, add {naming}. If it is already adjusted, or is not per share, add {_SAY_NONE}."
    )


def _misapplied(panel: Panel) -> Iterator[str]:
    column, support = panel.column("share_factor"), _support(panel, panel.records.share_factor.to_numpy())
    values = " and ".join(panel.given) or panel.outcome_column
    if support[-1] - max(support[1], support[0]) > _CERTAIN:
        yield (
            f"{values} falls when the share factor {column} rises. A factor must be 2 before a 2-for-1 split and 1 "
            "after: --derive its inverse, and name that."
        )
    elif support[0] - support[1] > _CERTAIN:
        yield (
            f"{values} does not jump when the share factor {column} changes, so it is already adjusted or is not per "
            f"share. Adjusting it would add jumps: say {_SAY_NONE}."
        )


def _outcomes_on_another_basis(panel: Panel, horizons: Collection[int]) -> Iterator[str]:
    """Two forecasts of one target, on either side of a split, cannot both be compared with the same number."""
    if not panel.dataset.target:
        return
    records = panel.records
    steps = _Steps("", records.value.to_numpy(), *_neighbours(records, ["entity", "author", "period"]))
    changes, splits = steps.log_changes(steps.values), steps.log_changes(records.share_factor.to_numpy())
    is_tested = records.horizon.isin(horizons).to_numpy()[steps.before]
    across = (np.abs(splits) > _BAND) & ~np.isnan(changes) & is_tested
    unmoved = steps.before[across & (changes == 0)]
    if 2 * len(unmoved) > across.sum():
        yield (
            f"{panel.outcome_column} stays the same across {count(len(unmoved), 'split')} (first at "
            f"{panel.table.where([records.row.iloc[unmoved[0]]])}), so it is not on each row's share basis. --derive "
            "one that is: the outcome, times the row's factor, over the factor on the day when it was announced."
        )


def _jumps(panel: Panel, steps: _Steps) -> str:
    """Splits pile up at a half, a third and the like. News spreads smoothly, and rounding doubles values as often."""
    if np.isnan(steps.values).all():
        return ""
    sizes = np.abs(steps.values)
    same_sign = steps.values[steps.before] * steps.values[steps.after] > 0
    usable = same_sign & (np.minimum(sizes[steps.before], sizes[steps.after]) > _SMALLEST * np.nanmedian(sizes))
    changes = np.where(usable, steps.log_changes(steps.values), 0)
    large = np.flatnonzero(np.abs(changes) > _SPLITS[0] - 4 * _BAND)

    def near_a_split(falls: Floats) -> Ints:
        return large.compress(np.abs(falls[large, None] - _SPLITS).min(axis=1) < _BAND)

    found = near_a_split(-changes)
    beside = (len(near_a_split(-changes - 2 * _BAND)) + len(near_a_split(-changes + 2 * _BAND))) / 2
    by_chance = max(beside, len(near_a_split(changes)), 1)
    records = panel.records
    occasions = records[["entity", "origin"]].iloc[steps.after[found]].drop_duplicates()
    if len(occasions) <= 1.5 * by_chance + 4 * np.sqrt(by_chance) or _recur(occasions, panel):
        return ""
    examples = [
        f"{panel.entities[records.entity.iloc[new]]} from {number(steps.values[old])} to {number(steps.values[new])} "
        f"at {Calendar.label(records.origin.iloc[new])} ({panel.table.where([records.row.iloc[new]])})"
        for old, new in zip(steps.before[found[:3]], steps.after[found[:3]], strict=True)
    ]
    return (
        f"{steps.column} falls to a half, third, quarter, fifth or tenth {count(len(found), 'time')}, where chance "
        f"explains about {by_chance:.0f}: {'; '.join(examples)}. If these are stock splits, use adjusted values, or "
        f"name the factor with --column share_factor=COLUMN. If they are not, add {_SAY_NONE}."
    )


def _recur(occasions: pd.DataFrame, panel: Panel) -> bool:
    """Sales may halve every Sunday or every January. Hardly any stock splits every other year."""
    origins = panel.records.origin.groupby(panel.records.entity)
    lives = (origins.max() - origins.min())[occasions.entity.unique()]
    year = ANNUAL.period_length if panel.calendar.has_dates else panel.calendar.period_length
    return bool(len(occasions) > np.maximum(lives / year / 2, 2).sum())
