"""From forecasts to errors and revisions, and the rows on which a grid's forecasters are compared."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial, reduce

import numpy as np
import pandas as pd
from xxhash import xxh3_128_digest

from fbrun.base.arrays import Ints
from fbrun.base.errors import NotApplicable
from fbrun.base.settings import Grid
from fbrun.contracts.sample import Sample, Sweep
from fbrun.contracts.test import Needs
from fbrun.data import calendar
from fbrun.data.cells.dates import read_date
from fbrun.data.panels.asof import latest_public
from fbrun.data.panels.panel import KEY, VARIABLES, as_last_stated
from fbrun.walk.engine import NO_AUTHOR, Engine, ForecasterFailed

_Cell = tuple[str, int, tuple[str, ...]]  # a forecaster, a horizon and the variables needed
_SERIES = ["entity", "author", "target"]
_SAME_MONTH = pd.Timedelta(days=20)
_MANY_ROWS = 500  # among fewer, one can dominate by chance
_ANY_OUTCOME = "or without an outcome"
_LACKING = {
    "revision": "no earlier forecast of the same target at the next horizon",
    "refitting": "no model for this horizon at the older forecast",
    "last_error": "no earlier error public at the origin",
    "last_outcome": "no outcome public at the origin",
}


@dataclass
class Scorer:
    engine: Engine
    grid: Grid
    lineup: Sequence[str]
    sweeps: Mapping[str, Sweep] = field(default_factory=dict)
    _origins: dict[tuple[int, bool, bytes], Ints] = field(default_factory=dict)
    _scored: dict[tuple[str, int], pd.DataFrame] = field(default_factory=dict)
    _usable: dict[_Cell, pd.DataFrame] = field(default_factory=dict)
    _common: dict[tuple[int, tuple[str, ...]], pd.Index] = field(default_factory=dict)
    _samples: dict[_Cell, Sample] = field(default_factory=dict)

    def __post_init__(self) -> None:
        grid = self.grid
        self._start = read_date(grid.start, "--from").first_moment()[0] if grid.start else None
        self._until = read_date(grid.until, "--until").dates[0] if grid.until else None

    def needed(self, needs: Needs) -> tuple[str, ...]:
        """The variables that each row must have."""
        wanted = {*needs.variables, *self.grid.require, *["revision"] * ("refitting" in needs.variables)}
        names = [variable for variable in _LACKING if variable in wanted] + sorted(wanted - set(VARIABLES))
        return tuple(names if needs.outcome else [_ANY_OUTCOME, *names])

    def sample(self, name: str, horizon: int, needs: Needs) -> Sample:
        needed = self.needed(needs)
        if (name, horizon, needed) not in self._samples:
            rows = self._rows(name, horizon, needed)
            if self.grid.common_rows and len(self.lineup) > 1:
                shared = pd.Series(_keys(rows).isin(self._common_keys(horizon, needed)), rows.index)
                fix = "Test each on its own rows with --own-rows."
                rows = self._keep(rows, shared, (name, horizon, needed), "not common to all forecasters", fix)
            rows_of = partial(self._own_rows, needed=needed)
            self._samples[name, horizon, needed] = Sample(
                name,
                horizon,
                rows.reset_index(drop=True),
                tuple(self.lineup),
                self.engine.panel,
                rows_of,
                _stage((name, horizon, needed)),
                self.sweeps,
                self.grid.scale,
                self.engine.forecasts,
            )
        return self._samples[name, horizon, needed].own_copy()

    def sample_sizes(self) -> list[tuple[int, list[str]]]:
        """The rows in each sample that a test was handed, with the ledger's stages that led to it."""
        return [
            (len(sample.rows), [f"horizon {sample.horizon}", _stage((name, sample.horizon, ())), sample.stage])
            for (name, _, _), sample in self._samples.items()
        ]

    def _own_rows(self, name: str, horizon: int, needed: tuple[str, ...]) -> pd.DataFrame:
        return self._rows(name, horizon, needed).copy(deep=False)

    def _common_keys(self, horizon: int, needed: tuple[str, ...]) -> pd.Index:
        if (horizon, needed) not in self._common:
            keys: list[pd.Index] = []
            for name in self.lineup:
                with suppress(NotApplicable, ForecasterFailed):
                    keys.append(_keys(self._rows(name, horizon, needed)))
            self._common[horizon, needed] = reduce(lambda left, right: left[left.isin(right)], keys)
        return self._common[horizon, needed]

    def _rows(self, name: str, horizon: int, needed: tuple[str, ...]) -> pd.DataFrame:
        """A forecaster's own rows that have the needed variables."""
        cell = name, horizon, needed
        if cell not in self._usable:
            panel, rows = self.engine.panel, self._errors(name, horizon)
            if _ANY_OUTCOME not in needed:
                rows = self._keep(rows, rows.error.notna(), (name, horizon, ()), "outcome unknown")
            if "revision" in needed:
                rows = self._with_revisions(rows, name, horizon)
            if "refitting" in needed:
                rows = rows.assign(refitting=rows.forecast - self.engine.unrefitted(name, horizon, rows))
            if needed:
                panel.ledger.start(
                    _stage(cell), "forecasts" + " with an error" * (_ANY_OUTCOME not in needed), len(rows)
                )
            for variable in needed:
                if variable != _ANY_OUTCOME:
                    rows = self._keep(rows, self._has(rows, variable), cell, _LACKING.get(variable, f"no {variable}"))
            if self.grid.scale:
                rows = self._scaled(rows, cell)
            if self.grid.winsorize_sample:
                rows = _winsorized(rows, self.grid.winsorize_sample)
            self._mention_a_dominant_row(rows)
            authors = rows.author if panel.dataset.author else np.full(len(rows), NO_AUTHOR)
            self._usable[cell] = rows.assign(
                entity=pd.Categorical.from_codes(rows.entity, pd.Index(panel.entities)),
                author=pd.Categorical.from_codes(authors, pd.Index(panel.authors)),
                time=calendar.month_of(rows.target) // panel.step,
            )
        return self._usable[cell]

    def _has(self, rows: pd.DataFrame, variable: str) -> pd.Series:
        if variable in rows:
            return rows[variable].notna()
        panel = self.engine.panel
        column = panel.dataset.columns.get(variable, variable)
        values = panel.table.numbers(column) if panel.table.is_numeric(column) else panel.table.text(column)
        return pd.Series(np.asarray(pd.notna(values))[rows.row], rows.index)

    def _chosen(self, name: str, horizon: int) -> pd.DataFrame:
        rows = self.engine.forecasts(name, horizon)
        if self.grid.origins == "all":
            return rows
        # A sweep's variants have the same rows, and finding the first origins is the slow part.
        same = horizon, name in self.engine.panel.given, xxh3_128_digest(rows.row.to_numpy().tobytes())
        if same not in self._origins:
            self._origins[same] = np.flatnonzero(~rows.duplicated(_SERIES, keep=self.grid.origins))
        return rows.take(self._origins[same])

    def _errors(self, name: str, horizon: int) -> pd.DataFrame:
        if (name, horizon) not in self._scored:
            cell, grid, rows = (name, horizon, ()), self.grid, self._chosen(name, horizon)
            others = len(self.engine.forecasts(name, horizon)) - len(rows)
            self.engine.panel.ledger.lose(_stage(cell), f"not the {grid.origins} origin", others, len(rows))
            rows = rows.assign(error=rows.actual - rows.forecast, revision=np.nan)
            public = rows[rows.error.notna()].rename(columns={"known_at": "public"})
            last = latest_public(public, rows, ["entity", "author"], ["error", "share_factor"])
            rows["last_error"] = last.error * (rows.share_factor / last.share_factor)
            rows = as_last_stated(rows)
            rows["error"] = rows.actual - rows.forecast
            if grid.start:
                rows = self._keep(rows, rows.origin >= self._start, cell, f"origin before {grid.start}")
            if grid.until:
                rows = self._keep(rows, rows.origin.dt.normalize() <= self._until, cell, f"origin after {grid.until}")
            self._scored[name, horizon] = rows
        return self._scored[name, horizon]

    def _with_revisions(self, rows: pd.DataFrame, name: str, horizon: int) -> pd.DataFrame:
        try:
            earlier = self._chosen(name, horizon + 1)[[*_SERIES, "origin", "forecast", "share_factor", "row"]]
        except NotApplicable as reason:
            raise NotApplicable(f"A revision needs an earlier forecast, but {reason}") from None
        # With several origins a horizon, the partner is the one made a period before.
        panel = self.engine.panel
        several = self.grid.origins == "all" and (rows.duplicated(_SERIES).any() or earlier.duplicated(_SERIES).any())
        wanted = rows[_SERIES].assign(at=calendar.months_before(rows.origin, panel.step)).sort_values("at")
        older = pd.merge_asof(
            wanted,
            earlier,
            left_on="at",
            right_on="origin",
            by=_SERIES,
            direction="nearest",
            tolerance=_SAME_MONTH if several else None,
        )
        older = older.set_index(wanted.index).reindex(rows.index)
        revision = rows.forecast - older.forecast * (rows.share_factor / older.share_factor)
        of_older = {"older_origin": older.origin, "older_row": older.row, "older_factor": older.share_factor}
        return rows.assign(revision=revision.where(older.origin < rows.origin), **of_older)

    def _scaled(self, rows: pd.DataFrame, cell: _Cell) -> pd.DataFrame:
        """Divide by a column as of the older forecast, if there is one, so that news cannot move the divisor."""
        assert self.grid.scale
        values = self.engine.panel.numbers(self.grid.scale)
        if "revision" in cell[2]:
            divisor = values[rows.older_row.astype(int)] * (rows.share_factor / rows.older_factor)
        else:
            divisor = pd.Series(values[rows.row], rows.index)
        rows = self._keep(rows, divisor > 0, cell, f"{self.grid.scale} is missing or not positive")
        return rows.assign(**{name: rows[name] / divisor[rows.index] for name in _amounts(rows)})

    def _mention_a_dominant_row(self, rows: pd.DataFrame) -> None:
        squares, panel = np.nan_to_num(rows.error.to_numpy()) ** 2, self.engine.panel
        if len(rows) >= _MANY_ROWS and squares.max() > squares.sum() / 2:
            entity, origin, row = rows[["entity", "origin", "row"]].iloc[int(squares.argmax())]
            divided = f", divided by {self.grid.scale}" * bool(self.grid.scale)
            panel.ledger.note(
                f"Over half of a forecaster's squared errors{divided} come from one row: {panel.entities[entity]} at "
                f"{calendar.day(origin)} ({panel.table.where([row])}). If it is faulty, see --filter and --discard."
            )

    def _keep(self, rows: pd.DataFrame, wanted: pd.Series, cell: _Cell, reason: str, fix: str = "") -> pd.DataFrame:
        kept = self.engine.panel.ledger.keep(rows, wanted, _stage(cell), reason)
        if kept.empty:
            raise NotApplicable(f"{cell[0]} has no row left at horizon {cell[1]}: {reason}. {fix}".strip())
        return kept


def _amounts(rows: pd.DataFrame) -> list[str]:
    return [name for name in ("actual", "error", *VARIABLES) if name in rows]


def _winsorized(rows: pd.DataFrame, share: float) -> pd.DataFrame:
    limits = rows[_amounts(rows)].quantile([share, 1 - share])
    return rows.assign(**{name: rows[name].clip(*limits[name]) for name in _amounts(rows)})


def _keys(rows: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[KEY])


def _stage(cell: _Cell) -> str:
    name, horizon, needed = cell
    return f"{name}, horizon {horizon}" + f", with {' and '.join(needed)}" * bool(needed)
