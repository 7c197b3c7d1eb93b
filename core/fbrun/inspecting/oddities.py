"""Values that are probably mistakes: wild ones, and jumps that look like stock splits."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fbrun.arrays import Floats, Ints
from fbrun.data import calendar
from fbrun.data.panel import Panel
from fbrun.errors import count
from fbrun.wording import number

WILD_SPANS = 100
_SPLITS = np.log([2, 3, 4, 5, 10])
_BAND = 0.05  # around a split's ratio, in logs
_SMALLEST = 0.2  # of the typical size: rounding makes small values double


def wild(values: Floats) -> Ints:
    """Positions far outside the middle 98%, the farthest first."""
    known = values[~np.isnan(values)]
    if not len(known):
        return np.empty(0, np.int64)
    # Inward, so that a wild value in a short column does not set its own limit.
    low, high = np.quantile(known, 0.01, method="higher"), np.quantile(known, 0.99, method="lower")
    beyond = np.maximum(values - high, low - values)
    found = np.flatnonzero((beyond > WILD_SPANS * (high - low)) & (high > low))
    return found[np.argsort(-beyond[found], kind="stable")]


def split_warnings(panel: Panel) -> Iterator[str]:
    """Real news spreads smoothly over ratios, while splits pile up at 2, 3 and the like."""
    records = panel.records
    outcome = {panel.outcome_column: records.value.to_numpy()}
    columns = {name: values[records.row] for name, values in panel.given.items()} if panel.dataset.target else outcome
    series = ["entity", "author", "period"] if panel.dataset.target else ["entity"]
    earlier = pd.Series(np.arange(len(records))).groupby([records[key].to_numpy() for key in series]).shift()
    now = np.flatnonzero(earlier.notna())
    before = earlier.to_numpy()[now].astype(np.int64)
    for name, stated in columns.items():
        values = stated / records.share_factor.to_numpy()
        if np.isnan(values).all():
            continue
        sizes = np.abs(stated)
        usable = (values[now] * values[before] > 0) & (
            np.minimum(sizes[now], sizes[before]) > _SMALLEST * np.nanmedian(sizes)
        )
        falls = np.log(values[before[usable]] / values[now[usable]])
        at_split, *beside = (
            np.abs(falls[:, None] - _SPLITS - shift).min(axis=1) < _BAND for shift in (0, -2 * _BAND, 2 * _BAND)
        )
        found, by_chance = int(at_split.sum()), float(np.sum(beside)) / 2
        if found > 1.5 * by_chance + 3 * np.sqrt(by_chance):
            examples = [
                f"{panel.entities[records.entity.iloc[new]]} from {number(stated[old])} to {number(stated[new])} at "
                f"{calendar.day(records.origin.iloc[new])} ({panel.table.where([records.row.iloc[new]])})"
                for old, new in zip(before[usable][at_split][:3], now[usable][at_split][:3], strict=True)
            ]
            yield (
                f"{name} falls to a half, third, quarter, fifth or tenth {count(found, 'time')}, where chance explains "
                f"about {by_chance:.0f}: {'; '.join(examples)}. If these are stock splits, revisions across them are "
                "wrong. Name the adjustment factor with --column share_factor=COLUMN."
            )
