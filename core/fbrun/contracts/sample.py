"""What tests and splits are handed: one forecaster's errors and revisions at one horizon."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fbrun.base.arrays import Floats, Ints
from fbrun.base.errors import NotApplicable
from fbrun.base.selecting import rows_at
from fbrun.contracts.groups import Groups
from fbrun.contracts.signals import Signal
from fbrun.contracts.variant import Sweep
from fbrun.data.panels.asof import cross_sections
from fbrun.data.panels.columns import VARIABLES
from fbrun.data.panels.panel import KEY, Panel
from fbrun.data.shape import Shape, shape_of


@dataclass(frozen=True)
class Sample:
    """One forecaster's errors at one horizon, as a test or a split is handed them.

    Attributes
    ----------
    rows : DataFrame
        One for each forecast. Its columns are entity, author, origin, target, time (the target's period as a number),
        horizon, actual and error (the actual less the forecast); and the variables that were known at the origin:
        forecast, revision, last_error, last_outcome, and error_size (how large the error was likely to be, relative to
        the other rows'). `revision`, and `last_revision` (the one before it), are empty unless the test's `needs` names
        them. After a split it has `group` too. For any column of the data, call `numbers` or `text`.
    forecaster : str
    horizon : int
    lineup : list of str
        The grid's forecasters, in order.
    panel : Panel
        The data.
    rows_of : function of a forecaster's name and a horizon
        Its rows, if it is in the grid or in the test's `Needs`.
    stage : str
        Where `panel.ledger` counts the rows that this sample loses.
    sweeps : dict of Sweep
        By NAME.option.
    scale : str or None
        The column that `rows` have been divided by.
    groups : Groups or None
        What the split made.
    """

    forecaster: str
    horizon: int
    rows: pd.DataFrame
    lineup: Sequence[str]
    panel: Panel
    rows_of: Callable[[str, int], pd.DataFrame]
    stage: str
    sweeps: Mapping[str, Sweep]
    scale: str | None
    _forecasts: Callable[[str, int], pd.DataFrame]
    _swapped: Mapping[tuple[str, int], pd.DataFrame | Exception]
    groups: Groups | None = None
    _signals: Mapping[str, Signal] = field(default_factory=dict)  # by their text

    @cached_property
    def shape(self) -> Shape:
        """Either "panel", "one outcome" (with many authors) or "series". Only a panel has time effects."""
        return shape_of(self.rows)[0]

    @property
    def effects(self) -> pd.Series:
        """For each row, a label of the mean that the spec `time` removes from it."""
        return self.rows.time if self.shape == "panel" else 0 * self.rows.time

    @property
    def overlap(self) -> int:
        """How many earlier periods' outcomes are usually still unknown at the origin."""
        rows, calendar = self.rows, self.panel.calendar
        first_out = rows.first_known_at if "first_known_at" in rows else rows.known_at
        wait = pd.Series(calendar.elapsed(rows.origin, first_out)).median()
        overlap = int(max(self.horizon, round(wait), 1)) - 1
        if overlap and not calendar.has_months:
            # A backtest usually starts each forecast where the last one ended.
            spacing = np.diff(np.sort(rows.time.unique()))
            return 0 if (spacing > overlap).all() else overlap
        return overlap

    def numbers(self, name: str) -> pd.Series:
        """A variable, a role, a column of the data or a signal that `Needs` names, as it stood at each row's origin."""
        if name in self._signals:
            values = pd.Series(self._signal_at(name, self._coded(self.rows)), self.rows.index, name=name)
            self.panel.ledger.lose(self.stage, f"no value of {name}", values.isna().sum(), values.count())
            return values
        if name in VARIABLES and name in self.rows:
            if self.panel.table.has(name) and name != self.forecaster.casefold():
                self.panel.ledger.note(f"In tests, {name} is fbrun's own. For the data's column, --derive a copy.")
            return self.rows[name]
        return pd.Series(self.panel.numbers(name)[self.rows.row], self.rows.index, name=name)

    def forecasts(self, horizon: int) -> pd.Series:
        """What the same author said at the same origin for a horizon that `Needs` names. Never scaled or clipped."""
        try:
            made = self._forecasts(self.forecaster, horizon)
        except NotApplicable:
            return pd.Series(np.nan, self.rows.index)
        key = ["entity", "origin", "author"] if self.panel.dataset.author else ["entity", "origin"]
        asked = self._coded(self.rows[["entity", "origin", "author"]])
        return asked.merge(made.drop_duplicates(key), how="left", on=key).forecast.set_axis(self.rows.index)

    def swapped(self) -> pd.DataFrame:
        """The errors that the model makes when one predictor is taken from a random training row: a column for each.

        The test's `Needs` must have `swaps`. The index is that of `rows`. In a large sample only some rows are asked
        about, and in a small one each is asked about several times.
        """
        forecasts = self._swapped[self.forecaster, self.horizon]
        if isinstance(forecasts, Exception):
            raise forecasts
        places = pd.Index(self.rows.row).get_indexer(forecasts.index)
        order = np.argsort(places, kind="stable")  # that of the rows, and not of the file
        places, forecasts = places[order], forecasts.iloc[order]
        rows = self.rows.iloc[places[places >= 0]]
        own = self._forecasts(self.forecaster, self.horizon).set_index("row").forecast[rows.row].to_numpy()
        moves = (forecasts[places >= 0].to_numpy() - own[:, None]) / np.reshape(rows.get("divisor", 1.0), (-1, 1))
        return pd.DataFrame(rows.error.to_numpy()[:, None] - moves, rows.index, forecasts.columns)

    def realized(self, name: str) -> pd.Series:
        """A --realized column: what happened after each row's origin."""
        return pd.Series(self.panel.realized(name)[self.rows.row], self.rows.index, name=name)

    def later(self, name: str) -> pd.Series:
        """A column as it stood once each row's outcome was out. Not known at the origin."""
        places = self.panel.row_when_public(self.rows.assign(entity=self.rows.entity.cat.codes.astype(np.int64)))
        values = self.panel.numbers(name)[places.fillna(0).astype(np.int64)]
        return pd.Series(values, self.rows.index, name=name).where(places.notna())

    def text(self, name: str) -> pd.Series:
        """A role or a column of the data as labels, as it stood at each row's origin."""
        return self.panel.table.text(self.panel.column(name)).iloc[self.rows.row].set_axis(self.rows.index)

    def breakpoints(self, name: str, summary: Callable[[Floats], Floats]) -> Floats:
        """For each row, a summary (such as quantiles) across entities, public at the row's origin.

        `name` is anything that `numbers` takes. With `lambda values: np.nanquantile(values, [1 / 3, 2 / 3])` as the
        summary, the result has a row for each of `rows`, and two columns.

        It sees each entity's latest value, at most a year old and possibly NaN, as of the month's first origin.
        A single series is compared with its own past instead.
        """
        if name in VARIABLES:
            records, values = self.rows.assign(entity=self.rows.entity.cat.codes), self.rows[name].to_numpy()
        elif name in self._signals:
            records = self._coded(self.rows) if self._signals[name].needs_errors else self.panel.rows(self.horizon)
            values = self._signal_at(name, records)
        else:
            records = self.panel.rows(self.horizon)
            values = self.panel.numbers(name)[records.row]
        origins = records.origin.to_numpy()
        cutoffs = self.panel.calendar.refits(origins)[0]
        if len(self.panel.entities) > 1:
            pools = list(cross_sections(records, cutoffs, self.panel.calendar))
        else:
            pools = [np.flatnonzero(origins <= cutoff) for cutoff in cutoffs]
        summaries = np.array([summary(values[pool]) for pool in pools])
        return summaries[np.searchsorted(cutoffs, self.rows.origin.to_numpy(), side="right") - 1]

    def paired(self, other: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """This forecaster's rows and another's for the same entity, origin and target, line for line.

        Both have the same `error_size`, the geometric mean of their own, so that it favours neither.
        """
        theirs = self.rows_of(other, self.horizon)
        key = [*KEY, "author"] if self.rows.author.notna().all() and theirs.author.notna().all() else KEY
        our_places, their_places = _matches(self.rows, theirs, key)
        if not len(our_places):
            raise NotApplicable(f"{self.forecaster} and {other} have no forecast with the same origin and target.")
        ours = rows_at(self.rows, our_places).reset_index(drop=True)
        theirs = rows_at(theirs, their_places).reset_index(drop=True)
        sizes = np.sqrt(ours.error_size * theirs.error_size)
        return ours.assign(error_size=sizes), theirs.assign(error_size=sizes)

    def own_copy(self) -> "Sample":
        """One whose rows can be changed without touching any other test's. No data is copied until they are."""
        return replace(self, rows=self.rows.copy(deep=False))

    def group(self, label: str) -> "Sample":
        """The rows of one group, as a sample of their own."""
        return replace(self, rows=self.rows[self.rows.group == label], groups=None)

    def _signal_at(self, name: str, rows: pd.DataFrame) -> Floats:
        signal = self._signals[name]
        if "revision" in signal.variables and rows.revision.isna().all():
            raise NotApplicable(f"The signal '{name}' uses revision, which this test lacks. Add --require revision.")
        return signal.at(rows, self.panel, self.forecaster, lambda other: self._forecasts(other, self.horizon))

    @staticmethod
    def _coded(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(**{name: rows[name].cat.codes.astype(np.int64) for name in ("entity", "author")})


def _matches(ours: pd.DataFrame, theirs: pd.DataFrame, key: list[str]) -> tuple[Ints, Ints]:
    """The positions of each pair of rows that share a key, in the order of ours."""
    if ours.author.isna().all() and theirs.author.isna().all():  # then the table's row stands for the key
        places = pd.Index(theirs.row).get_indexer(pd.Index(ours.row))
        return np.flatnonzero(places >= 0), places[places >= 0]
    links = ours[key].assign(ours=np.arange(len(ours))).merge(theirs[key].assign(theirs=np.arange(len(theirs))), on=key)
    return links.ours.to_numpy(), links.theirs.to_numpy()
