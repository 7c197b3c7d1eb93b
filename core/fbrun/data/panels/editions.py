"""A forecast table's editions: the successive origins at which one target was forecast."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from fbrun.base.arrays import Floats

_EVENT = ["entity", "target"]
_SERIES = [*_EVENT, "author"]
_SOME = 0.25  # of the rows; fewer that share a horizon are late or repeated entries
_SHARED = 0.75  # of the editions have several authors, in a survey


@dataclass
class Editions:
    """`records` are in order of origin. They are unfiltered, since a filter does not change which edition came last."""

    records: pd.DataFrame
    given: Mapping[str, Floats]
    _previous: dict[str | None, pd.DataFrame] = field(default_factory=dict)

    @cached_property
    def are_several_a_period(self) -> bool:
        if not self.records.duplicated([*_SERIES, "horizon"]).any():  # the usual case, and far quicker to see
            return False
        pairs = pd.concat([self.previous(name) for name in self.given] or [self.previous()])
        return bool((pairs.older_horizon == pairs.horizon).mean() > _SOME)

    def earlier_horizons(self, horizon: int) -> list[int]:
        """Those at which the previous editions of this horizon's forecasts lie."""
        pairs = self.previous()
        return sorted(map(int, pairs.older_horizon[pairs.horizon == horizon].unique()))

    def previous(self, forecaster: str | None = None) -> pd.DataFrame:
        """By position in the table, for rows that have one, the same author's row in the previous edition.

        A given forecaster's editions are those in which it has a forecast, and any that are blank for all.
        """
        if forecaster and (len(self.given) == 1 or not np.isnan(self.given[forecaster][self.records.row]).any()):
            forecaster = None
        if forecaster not in self._previous:
            records = self.records
            if forecaster:
                has_any = pd.Series(np.any([~np.isnan(values[records.row]) for values in self.given.values()], axis=0))
                has_own = pd.Series(~np.isnan(self.given[forecaster][records.row]))
                editions = records.groupby([*_EVENT, "origin"]).ngroup().to_numpy()
                is_own, is_anyones = (each.groupby(editions).transform("any") for each in (has_own, has_any))
                records = records[(is_own | ~is_anyones).to_numpy()]
            self._previous[forecaster] = _paired(records)
        return self._previous[forecaster]


def _paired(records: pd.DataFrame) -> pd.DataFrame:
    records = records[[*_SERIES, "origin", "horizon", "share_factor", "row"]]
    if (records.groupby([*_EVENT, "origin"]).size() > 1).mean() > _SHARED:
        # A survey has rounds, and a respondent who missed the last one has made no revision.
        records = records.assign(edition=records.groupby(_EVENT).origin.rank(method="dense"))
    else:
        records = records.assign(edition=records.groupby(_SERIES).cumcount())
    older = records.groupby(_SERIES)[["origin", "horizon", "share_factor", "row", "edition"]].shift()
    pairs = records.assign(
        older_origin=older.origin, older_horizon=older.horizon, older_factor=older.share_factor, older_row=older.row
    )
    pairs = pairs[pairs.edition == older.edition + 1]
    # Beyond the usual distance, editions are missing from the data.
    steps = pairs.older_horizon - pairs.horizon
    pairs = pairs[steps.between(0, steps.groupby(pairs.horizon).transform(_usual))]
    return pairs.astype({"older_row": np.int64, "older_horizon": np.int64}).set_index("row")


def _usual(steps: pd.Series) -> int:
    """The periods from one edition to the next, or 1 if they come more often."""
    return max(int(steps.mode()[0]), 1) if len(steps) else 1
