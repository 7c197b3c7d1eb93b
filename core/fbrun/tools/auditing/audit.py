"""`fbrun.audit`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import pandas as pd
from rich.console import RenderableType

from fbrun.base.errors import InputError
from fbrun.base.settings.keywords import GridKeywords
from fbrun.base.settings.signatures import showing
from fbrun.config.building import Choices
from fbrun.contracts.exhibits import TextTable
from fbrun.data.calendar import label
from fbrun.data.cells.dates import read_date
from fbrun.data.panels.panel import KEY
from fbrun.data.screens import leaks, screening
from fbrun.report import terminal
from fbrun.runner.job import prepare
from fbrun.runner.loading import DataChoice
from fbrun.runner.progress import progress_bars
from fbrun.tools.auditing import movement

_SUSPECTS = ["column", "horizon", "outcome", "rows", "evidence"]


@dataclass(frozen=True, repr=False, eq=False)
class Audit:
    """What `audit` returns. Printing it shows the verdict.

    Attributes
    ----------
    data : str
    movements : DataFrame
        For each forecaster, date and other future: how many earlier forecasts moved.
    suspects : DataFrame
        Columns and forecasts that look like outcomes not yet public.
    notes : list of str
    """

    data: str
    movements: pd.DataFrame
    suspects: pd.DataFrame
    notes: list[str]

    @property
    def passed(self) -> bool:
        """Whether no forecast moved, and nothing looks like a leak."""
        return self.suspects.empty and bool((self.movements.verdict == movement.CLEAN).all())

    def parts(self) -> Iterator[RenderableType]:
        """The pieces that a terminal prints."""
        moves = self.movements.assign(
            date=self.movements.date.map(_date_as_text),
            largest=self.movements.largest.map(lambda value: "" if pd.isna(value) else f"{value:.2g}"),
        )
        in_units = "Largest: the biggest move, in standard deviations of the forecasts."
        advice = "Check when each became public. Lag it, or leave it out of --predictors."
        tables = [
            _text("Do forecasts up to a date move when the future changes?", moves, in_units),
            _text("Columns that look like an outcome not yet public at the origin", self.suspects, advice),
        ]
        verdict = "Passed: no forecast moved, and no column looks like a leak." if self.passed else "FAILED: see above."
        yield from terminal.lines([f"Data: {self.data}"], "bold")
        yield from terminal.lines(self.notes, "dim")
        for table in tables:
            if len(table.cells):
                yield from terminal.table_parts(table)
        yield from terminal.lines(["", verdict], "bold")

    def __repr__(self) -> str:
        return terminal.plain(self.parts())


def _date_as_text(date: pd.Timestamp | int) -> str:
    if pd.isna(date):
        return ""
    return label(date) if isinstance(date, pd.Timestamp) else str(int(date))


def _text(title: str, rows: pd.DataFrame, note: str) -> TextTable:
    cells = rows.astype("str").rename(columns=str.capitalize)
    return TextTable(title, cells, frozenset({"Compared", "Moved", "Largest", "Rows"}), [note])


@showing(GridKeywords)
def audit(
    data: DataChoice = None,
    *,
    forecasters: Choices = None,
    at: Sequence[Any] | str | int = (),
    options: Mapping[str, Any] | None = None,
    grid: str = "default",
    registry: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    **settings: Unpack[GridKeywords],
) -> Audit:
    """Look for look-ahead in data and forecasters.

    Everything after a date is scrambled, and then deleted. The forecasts up to that date must not move.

    Parameters
    ----------
    at : date or list of dates
        By default, a few that are spread over the sample.
    data, forecasters, options, grid, registry, jobs, scheduler, progress
        As for `run`.

    Returns
    -------
    Audit
    """
    job = prepare(
        data,
        forecasters=forecasters,
        options=options,
        grid=grid,
        registry=registry,
        jobs=jobs,
        scheduler=scheduler,
        **settings,
    )
    panel, horizons = job.data.panel, job.horizons
    typed = [at] if isinstance(at, str | int) else at
    dates = [pd.Timestamp(read_date(str(each), "--at", panel.calendar).dates[0]) for each in typed]
    if all(panel.rows(horizon).empty for horizon in horizons):
        raise InputError(f"There is no forecast to audit at these horizons.{panel.hint_at_horizons()}")
    first, last = panel.records.origin.min(), pd.concat([panel.records.origin, panel.records.known_at]).max()
    if not all(first <= date < last for date in dates):
        raise InputError(f"--at needs a past and a future. Choose from {label(first)} to before {label(last)}.")
    screening.screen_data(panel, horizons, from_source=job.data.source is not None)
    screening.stop_at_objections(panel)
    with progress_bars(shown=progress) as bars:
        trial = movement.Trial(job, bars)
        movements = pd.DataFrame(trial.movements(dates or trial.dates()), columns=movement.COLUMNS)
    screening.screen_codes(panel, from_source=job.data.source is not None)
    screening.stop_at_objections(panel)
    flagged = [vars(suspect) for horizon in horizons for suspect in _suspects(trial, horizon)]
    notes = [*job.notes, *panel.ledger.warnings]
    if trial.engine.predictors:
        notes.append(f"Predictors: {', '.join(trial.engine.predictors)}.")
    given = [name for name in job.lineup if name in panel.given]
    if given:
        notes.append(f"Given forecasts cannot be remade, so they are only screened for leaks: {', '.join(given)}.")
    if not panel.calendar.has_dates:
        movements["date"] = pd.array([None if pd.isna(date) else int(label(date)) for date in movements.date], "Int64")
    movements = movements.sort_values("forecaster", key=lambda names: names.map(job.lineup.index), kind="stable")
    return Audit(job.data.label, movements.reset_index(drop=True), pd.DataFrame(flagged, columns=_SUSPECTS), notes)


def _suspects(trial: movement.Trial, horizon: int) -> list[leaks.Suspect]:
    panel = trial.job.data.panel
    rows = leaks.sampled_rows(panel, horizon)
    predictors = trial.engine.predictors or (panel.predictors if panel.dataset.predictors else ())
    numbers = [name for name in predictors if name not in panel.given and panel.table.is_numeric(name)]
    numbers = [
        name for name in numbers if not (panel.dataset.target and name == panel.table.find(panel.outcome_column))
    ]
    found = list(leaks.suspects_among(panel, horizon, numbers))
    # A model that reads its answers from elsewhere does not move either, but it is too good.
    key = pd.MultiIndex.from_frame(rows.assign(entity=panel.entities[rows.entity])[["horizon", *KEY]])
    columns = {name: values[rows.row] for name, values in panel.given.items()}
    for name, forecasts in trial.baseline.items():
        columns[f"the forecasts of {name}"] = forecasts.reindex(key).to_numpy()
    return found + leaks.suspects(panel, rows, columns)
