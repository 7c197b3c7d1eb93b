"""Revisions: each forecast less the same forecaster's earlier forecast of the same target."""

import pandas as pd

from fbrun.data.calendar import Calendar

SERIES = ["entity", "author", "target"]
_SAME_MONTH = pd.Timedelta(days=20)


def with_revisions(rows: pd.DataFrame, earlier: pd.DataFrame, calendar: Calendar, all_origins: bool) -> pd.DataFrame:
    """`earlier` has the forecasts at the next horizon."""
    # With several origins a horizon, the partner is the one made a period before.
    has_several = all_origins and any(each.duplicated(SERIES).any() for each in (rows, earlier))
    wanted = rows[SERIES].assign(at=calendar.before(rows.origin, "1")).sort_values("at")
    older = pd.merge_asof(
        wanted,
        earlier[[*SERIES, "origin", "forecast", "share_factor", "row"]],
        left_on="at",
        right_on="origin",
        by=SERIES,
        direction="nearest",
        tolerance=min(_SAME_MONTH, (calendar.period_length * 2 / 3).floor("s")) if has_several else None,
    )
    older = older.set_index(wanted.index).reindex(rows.index)
    revision = rows.forecast - older.forecast * (rows.share_factor / older.share_factor)
    is_older = older.origin < rows.origin
    return rows.assign(
        revision=revision.where(is_older),
        older_origin=older.origin.where(is_older),
        older_row=older.row,
        older_factor=older.share_factor,
    )
