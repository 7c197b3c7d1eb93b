"""From forecasts to errors and revisions, and the rows on which a grid's forecasters are compared."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from fbrun.base.arrays import Ints
from fbrun.base.errors import NotApplicable
from fbrun.base.selecting import rows_at
from fbrun.base.settings import Grid
from fbrun.contracts.sample import Sample
from fbrun.contracts.signals import Signal
from fbrun.contracts.test import Needs
from fbrun.contracts.variant import Sweep
from fbrun.data.calendar import label
from fbrun.data.cells.dates import read_date
from fbrun.data.formulas.formula import names_in
from fbrun.data.panels.asof import latest_public
from fbrun.data.panels.columns import VARIABLES
from fbrun.data.panels.panel import KEY, Panel, as_last_stated
from fbrun.regression.error_sizes import error_sizes
from fbrun.runner.revisions import SERIES, Revisions, revision_sizes, why_no_revision
from fbrun.runner.sharing import Shared, at, which
from fbrun.walk.engine import ForecasterFailed
from fbrun.walk.planning import NO_AUTHOR

_MANY_ROWS = 500  # among fewer, one can dominate by chance
_LACKING = {
    "revision": "no earlier forecast of the same target",
    "last_revision": "the earlier forecast has no revision of its own",
    "last_error": "no earlier error public at the origin",
    "last_outcome": "no outcome public at the origin",
}


class Requirement(NamedTuple):
    """What each row must have. Tests that agree on this share their rows."""

    outcome: bool = True
    variables: tuple[str, ...] = ()
    replays: tuple[tuple[str, str], ...] = ()  # each variable, with the column that dates its model
    all_origins: bool = False

    @classmethod
    def of(cls, needs: Needs, grid: Grid) -> "Requirement":
        wanted = {*needs.variables, *grid.require, *needs.replays}
        in_signals = {name for signal in needs.signals for name in names_in(signal)}
        wanted |= in_signals & {"revision", "last_revision"}
        if "last_revision" in wanted:
            wanted.add("revision")
        variables = [name for name in _LACKING if name in wanted] + sorted(wanted - set(VARIABLES))
        return cls(needs.outcome, tuple(variables), tuple(needs.replays.items()), needs.all_origins)


class _Key(NamedTuple):
    forecaster: str
    horizon: int
    requirement: Requirement = Requirement()

    @property
    def stage(self) -> str:
        """Where the ledger counts its lost rows."""
        having = list(self.requirement.variables)
        if not self.requirement.outcome:
            having.insert(0, "or without an outcome")
        stage = f"{self.forecaster}, horizon {self.horizon}"
        if self.requirement.all_origins:
            stage += ", every origin"
        return f"{stage}, with {' and '.join(having)}" if having else stage

    @property
    def plain(self) -> "_Key":
        return _Key(self.forecaster, self.horizon, Requirement(all_origins=self.requirement.all_origins))


@dataclass
class Scorer:
    panel: Panel
    forecasts: Callable[[str, int], pd.DataFrame]  # of a forecaster at a horizon, all made beforehand
    grid: Grid
    lineup: Sequence[str]
    sweeps: Mapping[str, Sweep] = field(default_factory=dict)
    signals: Mapping[str, Signal] = field(default_factory=dict)
    replays: dict[tuple[str, int, Requirement, str], pd.Series | Exception] = field(default_factory=dict)
    swapped: dict[tuple[str, int], pd.DataFrame | Exception] = field(default_factory=dict)
    _shared: Shared = field(default_factory=Shared)
    _scored: dict[_Key, pd.DataFrame] = field(default_factory=dict)
    _usable: dict[_Key, pd.DataFrame] = field(default_factory=dict)
    _common: dict[tuple[int, Requirement], pd.Index] = field(default_factory=dict)
    _samples: dict[_Key, Sample] = field(default_factory=dict)

    def __post_init__(self) -> None:
        grid, calendar = self.grid, self.panel.calendar
        self._start = read_date(grid.start, "--from", calendar).first_moment()[0] if grid.start else None
        self._until = read_date(grid.until, "--until", calendar).dates[0] if grid.until else None

    def sample(self, name: str, horizon: int, needs: Needs) -> Sample:
        key = _Key(name, horizon, Requirement.of(needs, self.grid))
        if key not in self._samples:
            rows = self._rows(key)
            if self.grid.common_rows and len(self.lineup) > 1:
                common = self._common_rows(horizon, key.requirement)
                found = self._shared.once(lambda: _row_keys(rows).isin(common), "common", key.requirement, which(rows))
                is_shared = pd.Series(found, rows.index)
                fix = "Test each on its own rows with --own-rows."
                rows = self._keep(rows, is_shared, key, "not common to all forecasters", fix)
            self._samples[key] = Sample(
                forecaster=name,
                horizon=horizon,
                rows=rows.reset_index(drop=True),
                lineup=tuple(self.lineup),
                panel=self.panel,
                rows_of=partial(self._own_rows, key.requirement),
                stage=key.stage,
                sweeps=self.sweeps,
                scale=self.grid.scale,
                _forecasts=self.forecasts,
                _swapped=self.swapped,
                _signals=self.signals,
            )
        return self._samples[key].own_copy()

    def samples(self) -> list[Sample]:
        """Each one that a test was handed."""
        return list(self._samples.values())

    def sample_sizes(self) -> list[tuple[int, list[str]]]:
        """The rows in each sample that a test was handed, with the ledger's stages that led to it."""
        return [
            (len(sample.rows), [f"horizon {key.horizon}", _Key(*key[:2]).stage, key.plain.stage, key.stage])
            for key, sample in self._samples.items()
        ]

    def to_replay(self, name: str, horizon: int, requirement: Requirement, dated_by: str) -> pd.DataFrame:
        """Each row's position in the table, its forecast, and the date of the model to ask about it."""
        rows = self._with_variables(_Key(name, horizon, requirement))
        return rows[["row", "forecast"]].assign(as_of=rows[dated_by])

    def _own_rows(self, requirement: Requirement, name: str, horizon: int) -> pd.DataFrame:
        return self._rows(_Key(name, horizon, requirement)).copy(deep=False)

    def _common_rows(self, horizon: int, requirement: Requirement) -> pd.Index:
        if (horizon, requirement) not in self._common:
            distinct = {}
            for name in self.lineup:
                with suppress(NotApplicable, ForecasterFailed):
                    rows = self._rows(_Key(name, horizon, requirement))
                    distinct[which(rows)] = rows
            keys: list[pd.Index] = [_row_keys(rows) for rows in distinct.values()]
            self._common[horizon, requirement] = reduce(lambda left, right: left[left.isin(right)], keys)
        return self._common[horizon, requirement]

    def _rows(self, key: _Key) -> pd.DataFrame:
        """A forecaster's own rows that meet the requirement, as tests see them."""
        if key not in self._usable:
            rows = self._meeting_requirement(self._with_replays(self._with_variables(key), key), key)
            amounts = ["actual", "error", *VARIABLES, *dict(key.requirement.replays)]
            if self.grid.scale:
                rows = self._scaled(rows, amounts, key, self.grid.scale)
            if self.grid.winsorize_sample:
                limits = rows[amounts].quantile([self.grid.winsorize_sample, 1 - self.grid.winsorize_sample])
                rows = rows.assign(**{name: rows[name].clip(*limits[name]) for name in amounts})
            self._mention_a_dominant_row(rows)
            authors = rows.author if self.panel.dataset.author else np.full(len(rows), NO_AUTHOR)
            calendar = self.panel.calendar
            rows = rows.assign(time=calendar.number(calendar.period_ending(rows.target)))
            if "last_revision" in key.requirement.variables:
                rows = rows.assign(revision_size=revision_sizes(rows))
            self._usable[key] = rows.assign(
                entity=pd.Categorical.from_codes(rows.entity, pd.Index(self.panel.entities)),
                author=pd.Categorical.from_codes(authors, pd.Index(self.panel.authors)),
                error_size=error_sizes(rows),
            )
        return self._usable[key]

    def _with_variables(self, key: _Key) -> pd.DataFrame:
        rows = self._errors(key.plain)
        if key.requirement.outcome:
            rows = self._keep(rows, rows.error.notna(), key.plain, "outcome unknown")
        return self._with_revisions(rows, key) if "revision" in key.requirement.variables else rows

    def _with_replays(self, rows: pd.DataFrame, key: _Key) -> pd.DataFrame:
        for variable, dated_by in key.requirement.replays:
            replayed = self.replays[key.forecaster, key.horizon, key.requirement, dated_by]
            if isinstance(replayed, Exception):
                raise replayed
            rows = rows.assign(**{variable: rows.forecast - replayed})
        return rows

    def _meeting_requirement(self, rows: pd.DataFrame, key: _Key) -> pd.DataFrame:
        requirement = key.requirement
        if key != key.plain:
            what = "forecasts with an error" if requirement.outcome else "forecasts"
            self.panel.ledger.start(key.stage, what, len(rows))
        reasons = _LACKING | {name: f"no model was in force at the {date}" for name, date in requirement.replays}
        # A signal's rows are counted once it is computed.
        for variable in (name for name in requirement.variables if name not in self.signals):
            reason, fix = reasons.get(variable, f"no {variable}"), ""
            if variable == "revision":
                reason, fix = why_no_revision(self.panel, key.horizon)
            rows = self._keep(rows, self._has(rows, variable), key, reason, fix)
        return rows

    def _has(self, rows: pd.DataFrame, variable: str) -> pd.Series:
        if variable in rows:
            return rows[variable].notna()
        table, column = self.panel.table, self.panel.dataset.columns.get(variable, variable)
        values = table.numbers(column) if table.is_numeric(column) else table.text(column)
        return pd.Series(np.asarray(pd.notna(values))[rows.row], rows.index)

    def _at_chosen_origins(self, name: str, horizon: int, all_origins: bool) -> pd.DataFrame:
        rows = self.forecasts(name, horizon)
        is_history = not self.panel.dataset.target  # which has one origin for each target and horizon
        if all_origins or self.grid.origins == "all" or is_history:
            return rows

        def chosen() -> Ints:
            return np.flatnonzero(~rows.duplicated(SERIES, keep="last" if self.grid.origins == "last" else "first"))

        return rows_at(rows, self._shared.once(chosen, "origins", which(rows)))

    def _errors(self, key: _Key) -> pd.DataFrame:
        if key not in self._scored:
            grid, rows = self.grid, self._at_chosen_origins(key.forecaster, key.horizon, key.requirement.all_origins)
            if key.requirement.all_origins:
                self.panel.ledger.start(key.stage, "forecasts", len(rows))
            others = len(self.forecasts(key.forecaster, key.horizon)) - len(rows)
            self.panel.ledger.lose(key.stage, f"not the {grid.origins} origin", others, len(rows))
            rows = rows.assign(error=rows.actual - rows.forecast, revision=np.nan, last_revision=np.nan)
            last = self._shared.once(partial(_latest_errors, rows), "errors", which(rows))
            rows["last_error"] = at(rows.error, last) * (rows.share_factor / at(rows.share_factor, last))
            # Only now, since an outcome that was filed again was not known at the origins before that.
            rows = as_last_stated(rows)
            rows["error"] = rows.actual - rows.forecast
            if grid.start:
                rows = self._keep(rows, rows.origin >= self._start, key, f"origin before {grid.start}")
            if grid.until:
                rows = self._keep(rows, rows.origin.dt.normalize() <= self._until, key, f"origin after {grid.until}")
            self._scored[key] = rows
        return self._scored[key]

    def _with_revisions(self, rows: pd.DataFrame, key: _Key) -> pd.DataFrame:
        takes_all = key.requirement.all_origins or self.grid.origins == "all"
        at_chosen_origins = partial(self._at_chosen_origins, all_origins=takes_all)
        revisions = Revisions(self.panel, key.forecaster, self.forecasts, at_chosen_origins, takes_all, self._shared)
        return revisions.added(rows, key.horizon, with_last="last_revision" in key.requirement.variables)

    def _scaled(self, rows: pd.DataFrame, amounts: list[str], key: _Key, scale: str) -> pd.DataFrame:
        """Divide by a column as of the older forecast, if there is one, so that news cannot move the divisor."""
        values = self.panel.numbers(scale)
        if "revision" in key.requirement.variables:
            divisor = values[rows.older_row.astype(int)] * (rows.share_factor / rows.older_factor)
        else:
            divisor = pd.Series(values[rows.row], rows.index)
        rows = self._keep(rows, divisor > 0, key, f"{scale} is missing or not positive")
        divisor = divisor[rows.index]
        return rows.assign(divisor=divisor, **{name: rows[name] / divisor for name in amounts})

    def _mention_a_dominant_row(self, rows: pd.DataFrame) -> None:
        squares, panel = np.nan_to_num(rows.error.to_numpy()) ** 2, self.panel
        if len(rows) >= _MANY_ROWS and squares.max() > squares.sum() / 2:
            entity, origin, row = rows[["entity", "origin", "row"]].iloc[int(squares.argmax())]
            divided = f", divided by {self.grid.scale}" if self.grid.scale else ""
            panel.ledger.note(
                f"Over half of a forecaster's squared errors{divided} come from one row: {panel.entities[entity]} at "
                f"{label(origin)} ({panel.table.where([row])}). If it is faulty, see --filter and --discard."
            )

    def _keep(self, rows: pd.DataFrame, wanted: pd.Series, key: _Key, reason: str, fix: str = "") -> pd.DataFrame:
        kept = self.panel.ledger.keep(rows, wanted, key.stage, reason)
        if kept.empty:
            raise NotApplicable(f"{key.forecaster} has no row left at horizon {key.horizon}: {reason}. {fix}".strip())
        return kept


def _latest_errors(rows: pd.DataFrame) -> Ints:
    """For each row, the position of its author's latest error that was public at its origin, or -1."""
    public = rows[[*SERIES, "origin"]].assign(public=rows.known_at, place=np.arange(len(rows)))[rows.error.notna()]
    return latest_public(public, rows, ["entity", "author"], ["place"]).place.fillna(-1).to_numpy(np.int64)


def _row_keys(rows: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[KEY])
