"""Revisions: each forecast less the same forecaster's earlier forecast of the same target.

The earlier one is at the next horizon, or, where the panel has `editions`, in the previous edition.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from fbrun.base.arrays import Floats, Ints
from fbrun.base.errors import NotApplicable
from fbrun.base.settings import Grid
from fbrun.data.panels.editions import Editions
from fbrun.data.panels.panel import Panel
from fbrun.regression.error_sizes import error_sizes
from fbrun.runner.sharing import Shared, at, which

SERIES = ["entity", "author", "target"]  # one author's forecasts of one outcome
_SAME_MONTH = pd.Timedelta(days=20)
_OLDER = ["older_origin", "older_row", "older_factor", "older_horizon", "older_forecast"]


def with_origins_settled(grid: Grid, panel: Panel) -> Grid:
    return grid if grid.origins else grid.model_copy(update={"origins": "all" if panel.is_fixed_event else "first"})


def earlier_horizons(panel: Panel, horizon: int, variables: Collection[str]) -> set[int]:
    """The horizons that must be forecast too, for these variables at this one."""
    depth = 2 if "last_revision" in variables else int("revision" in variables)
    found = {horizon}
    for _ in range(depth):
        for each in list(found):
            editions = panel.editions(each)
            found.update(editions.earlier_horizons(each) if editions else [each + 1])
    return found - {horizon}


def why_no_revision(panel: Panel, horizon: int) -> tuple[str, str]:
    """The ledger's reason, and the advice if no row has one."""
    if panel.editions(horizon):
        return "no forecast of the same target in the previous edition", "Check that targets are forecast twice."
    advice = "Revisions need two forecasts of one target. If those are not a period apart, add --revision edition."
    return "no earlier forecast of the same target at the next horizon", advice if panel.dataset.target else ""


def revision_sizes(rows: pd.DataFrame) -> Floats:
    """How large each revision was likely to be. It is the error of the older forecast as a forecast of the newer."""
    if rows.entity.nunique() == 1:
        return np.ones(len(rows))
    as_errors = rows.assign(actual=rows.forecast, error=rows.revision, last_error=np.nan)
    return error_sizes(as_errors.assign(forecast=rows.forecast - rows.revision, revision=rows.last_revision))


@dataclass(frozen=True)
class Revisions:
    panel: Panel
    forecaster: str
    forecasts: Callable[[str, int], pd.DataFrame]  # at every origin
    at_chosen_origins: Callable[[str, int], pd.DataFrame]
    all_origins: bool
    shared: Shared

    def added(self, rows: pd.DataFrame, horizon: int, with_last: bool) -> pd.DataFrame:
        """With `with_last`, also the revision that the earlier forecast itself was."""
        rows = self._revised(rows, horizon)
        editions = self.panel.editions(horizon)
        if editions:
            self._explain()
            if _span_other_origins(rows):
                rows = rows.assign(revisions_overlap=True)
        if with_last:
            rows = rows.assign(last_revision=self._older_revisions(rows) * (rows.share_factor / rows.older_factor))
        return rows.drop(columns=["older_horizon", "older_forecast"])

    def _older_revisions(self, rows: pd.DataFrame) -> pd.Series:
        older = rows.dropna(subset="revision")
        older = older[SERIES].assign(
            origin=older.older_origin,
            forecast=older.older_forecast,
            share_factor=older.older_factor,
            row=older.older_row.astype(np.int64),
            horizon=older.older_horizon.astype(np.int64),
        )
        last = pd.Series(np.nan, rows.index)
        for each in older.horizon.unique().tolist():
            some = older[older.horizon == each]
            last[some.index] = self._revised(some, each).revision
        return last

    def _revised(self, rows: pd.DataFrame, horizon: int) -> pd.DataFrame:
        editions = self.panel.editions(horizon)
        older = self._in_previous_edition(rows, horizon, editions) if editions else self._at_next_horizon(rows, horizon)
        revision = rows.forecast - older.older_forecast * (rows.share_factor / older.older_factor)
        is_older = older.older_origin < rows.origin
        rows = rows.assign(revision=revision.where(is_older), **{name: older[name] for name in _OLDER})
        return rows.assign(older_origin=older.older_origin.where(is_older))

    def _at_next_horizon(self, rows: pd.DataFrame, horizon: int) -> pd.DataFrame:
        try:
            earlier = self.at_chosen_origins(self.forecaster, horizon + 1)
        except NotApplicable as reason:
            raise NotApplicable(f"A revision needs an earlier forecast, but {reason}") from None
        find = partial(self._partners, rows, earlier)
        places = self.shared.once(find, "partners", self.all_origins, which(rows), which(earlier))
        columns = ["origin", "row", "share_factor", "horizon", "forecast"]
        older = {older: at(earlier[name], places) for older, name in zip(_OLDER, columns, strict=True)}
        return pd.DataFrame(older, rows.index)

    def _partners(self, rows: pd.DataFrame, earlier: pd.DataFrame) -> Ints:
        """For each row, the position of the earlier forecast that it revises, or -1."""
        # With several origins a horizon, the partner is the one made a period before.
        has_several = self.all_origins and any(each.duplicated(SERIES).any() for each in (rows, earlier))
        calendar = self.panel.calendar
        wanted = rows[SERIES].assign(at=calendar.before(rows.origin, "1")).sort_values("at")
        older = pd.merge_asof(
            wanted,
            earlier[[*SERIES, "origin"]].assign(place=np.arange(len(earlier))),
            left_on="at",
            right_on="origin",
            by=SERIES,
            direction="nearest",
            tolerance=min(_SAME_MONTH, (calendar.period_length * 2 / 3).floor("s")) if has_several else None,
        )
        return older.place.set_axis(wanted.index).reindex(rows.index).fillna(-1).to_numpy(np.int64)

    def _in_previous_edition(self, rows: pd.DataFrame, horizon: int, editions: Editions) -> pd.DataFrame:
        panel, name = self.panel, self.forecaster
        if name in panel.given:
            older = editions.previous(name).reindex(rows.row).set_axis(rows.index)
            values = np.append(panel.given[name], np.nan)
            return older.assign(older_forecast=values[older.older_row.fillna(-1).astype(np.int64)])

        # A model has no author, so it revises wherever anyone does.
        key = ["entity", "target", "origin"]
        pairs = editions.previous().sort_values("older_origin").drop_duplicates(key, keep="last")
        older = rows[key].merge(pairs[[*key, "older_origin"]], how="left")
        columns = ["entity", "target", "origin", "row", "share_factor", "horizon", "forecast"]
        made = [rows[columns][:0]]
        for each in editions.earlier_horizons(horizon):
            with suppress(NotApplicable):  # those rows are counted as having no revision
                made.append(self.forecasts(name, each)[columns])
        earlier = pd.concat(made).set_axis(["entity", "target", *_OLDER], axis=1)
        return older.merge(earlier, how="left").set_axis(rows.index)

    def _explain(self) -> None:
        if self.panel.is_fixed_event:
            self.panel.ledger.note(
                "Each target is forecast in several editions a period, so a revision is the change from the previous "
                "edition. For the change from a period before, say --revision horizon."
            )
        else:
            self.panel.ledger.note(
                "A revision is the change from the previous forecast of the same target, even if that was made "
                "several periods before."
            )


def _span_other_origins(rows: pd.DataFrame) -> bool:
    """Whether neighbouring rows' revisions usually share some of their news."""
    last_origins = rows.groupby(["entity", "author"]).origin.shift()
    return bool((rows.older_origin < last_origins).sum() > rows.older_origin.count() / 2)
