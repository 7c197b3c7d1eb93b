"""next.csv: the forecasts whose outcomes are still to come, with intervals from the errors known by then."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun.base.arrays import Bools, Floats
from fbrun.base.errors import NotApplicable
from fbrun.contracts.variant import owner_and_value
from fbrun.data.calendar import Calendar
from fbrun.data.panels.panel import Panel
from fbrun.walk.engine import Engine, ForecasterFailed
from fbrun.walk.own_past import volatilities

NEXT = "next.csv"
_LEVELS = (80, 95)
_TAILS = [share for level in _LEVELS for share in (0.5 - level / 200, 0.5 + level / 200)]
_BOUNDS = [f"{side}_{level}" for level in _LEVELS for side in ("low", "high")]
_FEWEST_ERRORS = 40  # with fewer, none would lie outside a 95% interval
_MOST_ERRORS = 50_000
_GROWTH = 1.1  # of the number of errors, before the quantiles are taken again
_MOST_NOTED = 6


def live_forecasts(engine: Engine, names: Sequence[str], horizons: Sequence[int]) -> pd.DataFrame:
    parts, awaited = [], _Awaited.of(engine.panel)
    for horizon in horizons:
        for name in names:
            with suppress(NotApplicable, ForecasterFailed):
                rows = engine.forecasts(name, horizon)
                is_live = _is_live(rows, awaited)
                if is_live.any():
                    parts.append(_with_intervals(name, rows, is_live, engine.panel))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def coverage_note(live: pd.DataFrame) -> Iterator[str]:
    if live.empty:
        return
    cells = live[live.variant == ""].dropna(subset="coverage_80").drop_duplicates(["forecaster", "horizon"])
    cells = cells[cells.horizon == cells.horizon.min()].head(_MOST_NOTED)
    note = f"{NEXT} has the {len(live):,} live forecasts." if len(live) > 1 else f"{NEXT} has the live forecast."
    if len(cells):
        covered = ", ".join(
            f"{cell.coverage_80:.0%} and {cell.coverage_95:.0%} for {cell.forecaster}" for cell in cells.itertuples()
        )
        note += f" In the past, their 80% and 95% intervals at horizon {cells.horizon.iloc[0]} covered {covered}."
    yield note


@dataclass(frozen=True)
class _Awaited:
    """What tells which outcomes are still to come."""

    calendar: Calendar
    usual_wait: pd.Timedelta  # from a period's end to its outcome
    latest_origin: pd.Timestamp
    last_out: pd.Series  # by entity, the latest period that has an outcome

    @classmethod
    def of(cls, panel: Panel) -> "_Awaited":
        calendar, outcomes = panel.calendar, panel.unfiltered
        dated = outcomes.iloc[:: len(outcomes) // _MOST_ERRORS + 1].dropna(subset=["value", "known_at"])
        usual_wait = (dated.known_at - calendar.last_day(dated.period)).median() if len(dated) else pd.Timedelta(0)
        last_out = outcomes.period.where(outcomes.value.notna()).groupby(outcomes.entity).max()
        return cls(calendar, usual_wait, outcomes.origin.max(), last_out)


def _is_live(rows: pd.DataFrame, awaited: _Awaited) -> Bools:
    """The last forecast of each outcome that is not out yet, unless that outcome is over a period overdue."""
    calendar, places = awaited.calendar, np.flatnonzero(rows.actual.isna())
    unknown = rows[["entity", "author", "target"]].take(places).set_axis(places)
    targets = calendar.period_ending(unknown.target)
    is_due = calendar.last_day(calendar.later(targets, 1)) + awaited.usual_wait >= awaited.latest_origin
    unknown = unknown[is_due & ~(targets <= awaited.last_out.reindex(unknown.entity).to_numpy())]
    is_live = np.zeros(len(rows), bool)
    is_live[unknown.drop_duplicates(["entity", "author", "target"], keep="last").index] = True
    return is_live


def _with_intervals(name: str, rows: pd.DataFrame, is_live: Bools, panel: Panel) -> pd.DataFrame:
    scored = np.flatnonzero(rows.actual.notna())
    if len(scored) > _MOST_ERRORS:
        scored = np.sort(np.random.default_rng(0).choice(scored, _MOST_ERRORS, replace=False))
    some = rows.take(np.append(scored, np.flatnonzero(is_live))).reset_index(drop=True)
    scales, has_long_past = volatilities(panel, some)
    some["surprise"] = (some.actual - some.forecast) / scales
    quantiles = np.empty((len(some), len(_TAILS)))
    for alike in (has_long_past, ~has_long_past):  # the two kinds of scale are not comparable
        quantiles[alike] = _quantiles_known_then(some[alike])

    was_tried = ~np.isnan(quantiles[:, 0] + some.surprise.to_numpy())
    surprises, tails = some.surprise.to_numpy()[was_tried, None], quantiles[was_tried]
    is_covered = pd.DataFrame((tails[:, ::2] <= surprises) & (surprises <= tails[:, 1::2]))
    live = some[len(scored) :]
    bounds = (some.forecast.to_numpy()[:, None] + scales[:, None] * quantiles)[len(scored) :]

    forecaster, variant = owner_and_value(name)
    columns = {"forecaster": forecaster, "variant": variant, "entity": panel.entities[live.entity]}
    if panel.dataset.author:
        columns["author"] = np.append(panel.authors, "")[live.author]
    dates = {column: Calendar.as_written(live[column]) for column in ("origin", "target")}
    return pd.DataFrame(columns | dates).assign(
        horizon=live.horizon.to_numpy(),
        forecast=live.forecast.to_numpy(),
        **dict(zip(_BOUNDS, bounds.T, strict=True)),
        **{f"coverage_{level}": share for level, share in zip(_LEVELS, is_covered.mean(), strict=True)},
        coverage_n=len(is_covered),
    )


def _quantiles_known_then(rows: pd.DataFrame) -> Floats:
    """For each row, the tails of the surprises that were public at its origin."""
    past = rows.dropna(subset="surprise").sort_values("known_at", kind="stable")
    public = past.known_at.searchsorted(rows.origin, side="right")
    counts = np.unique((_FEWEST_ERRORS * _GROWTH ** np.arange(100)).astype(np.int64))
    used = np.searchsorted(counts, public, side="right") - 1
    surprises, quantiles = past.surprise.to_numpy(), np.full((len(counts) + 1, len(_TAILS)), np.nan)
    for place in np.unique(used[used >= 0]):
        # With Weibull's positions, a new error falls inside as often as the level says, even after few errors.
        quantiles[place] = np.quantile(surprises[: counts[place]], _TAILS, method="weibull")
    return quantiles[used]
