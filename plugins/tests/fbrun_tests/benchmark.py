"""Which naive forecast suits a panel."""

import pandas as pd

from fbrun import Panel

RANDOM_WALK, SEASONAL_WALK = "random_walk", "seasonal_walk"
_CLEARLY_BETTER = 0.85  # the random walk's absolute error over the seasonal walk's
_LEAST_COVERAGE = 0.5
_MOST_ROWS = 200_000


def usual_benchmark(panel: Panel) -> str:
    """The seasonal walk, if the data has seasons and the random walk is not clearly better one period ahead."""
    calendar = panel.calendar
    # Holidays are not business days, so five of those back is often another day of the week.
    if calendar.season == 1 or calendar.frequency == "business":
        return RANDOM_WALK
    rows = panel.records[["entity", "period", "share_factor"]].drop_duplicates(["entity", "period"])
    if len(rows) > _MOST_ROWS:
        rows = rows.sample(_MOST_ROWS, random_state=0)
    now, last, last_cycle = (
        panel.outcomes_at(rows, calendar.later(rows.period, -back)).actual for back in (0, 1, calendar.season)
    )
    errors = pd.DataFrame({"plain": now - last, "seasonal": now - last_cycle}).abs()
    shared = errors.dropna()
    if len(shared) < _LEAST_COVERAGE * errors.plain.count():
        return RANDOM_WALK
    # A ratio for each entity, so that the largest do not decide.
    totals = shared.groupby(rows.entity).sum()
    ratios = (totals.plain / totals.seasonal).dropna()
    return SEASONAL_WALK if (ratios >= _CLEARLY_BETTER).mean() >= 0.5 else RANDOM_WALK
