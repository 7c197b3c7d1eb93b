"""`fbrun.run`: everything that the command line does."""

import os
from collections.abc import Mapping
from pathlib import Path
from time import perf_counter
from typing import Any

import pandas as pd
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from fbrun import output
from fbrun.catalog import Catalog
from fbrun.errors import InputError, count, suggest
from fbrun.grid import GridRun
from fbrun.loading import Data, load
from fbrun.manifest import manifest
from fbrun.registry import load_catalog
from fbrun.results import Results, forecast_table
from fbrun.scoring import Scorer
from fbrun.selection import Choices, Selection
from fbrun.settings import Dataset, Grid, checked, layered
from fbrun.walk.engine import Engine


def run(
    data: pd.DataFrame | str | os.PathLike[str] | None = None,
    *,
    forecasters: Choices | None = None,
    tests: Choices | None = None,
    splits: Choices | None = None,
    options: Mapping[str, Any] | None = None,
    grid: str = "default",
    registry: str | Path | None = None,
    out: str | Path | None = None,
    jobs: int | None = None,
    progress: bool = False,
    **settings: Any,
) -> Results:
    """Run a forecaster x test x split grid.

    `data` is a DataFrame, a file, a registry dataset or a source. `forecasters`, `tests` and `splits` take
    names or plugin objects, in a list, or in a dict that names them. `options` is --set, as in
    {"ridge.alpha": 30}. `settings` are the fields of `Dataset` (entity, time, outcome, window, ...) and of
    `Grid` (horizons, start, until, seed, ...). Files are written only if `out` names a folder.

    Raises InputError for a mistake in input, which includes a grid with no applicable cell.
    """
    started = perf_counter()
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs cannot be {jobs}. Give 1 or more, or leave it out to use every core.")
    catalog = load_catalog(registry)
    plan, dataset = _settings(catalog, grid, settings)
    selection = Selection(catalog, options or {})
    selection.choose("test", plan.tests if tests is None else tests)
    selection.choose("split", plan.splits if splits is None else splits)

    named = Path(data) if isinstance(data, os.PathLike) else plan.data if data is None else data
    if named is None:
        raise InputError("No data was chosen. Name a file, a dataset or a source with --data.")
    loaded = load(named, dataset, selection, plan.seed)
    if out is not None:
        output.check_folder(Path(out), loaded.path)
    if forecasters is None:
        forecasters = _default_forecasters(catalog, grid, loaded)
    lineup = _prepare(selection, forecasters, loaded, plan)

    with _progress_bars(shown=progress) as bars:
        engine = Engine(loaded.panel, selection.plugins["forecaster"], plan.seed, jobs, bars)
        cells = GridRun(Scorer(engine, plan, lineup), selection.plugins["test"], selection.plugins["split"])
        needed, read = cells.forecasts_needed(), perf_counter()
        for horizon, names in bars.track(needed.items(), description="horizons"):
            engine.compute(names, horizon)
        trained = perf_counter()
        estimates = cells.estimates().assign(data=loaded.label)
    if not estimates.status.isin(["ok", "failed"]).any():
        raise InputError(" ".join(["Nothing could be estimated.", *estimates.note.unique()[:3]]))

    ledger = loaded.panel.ledger
    for note in engine.tally.notes(winsorized=bool(loaded.panel.dataset.winsorize)):
        ledger.note(note)
    for column, cells_lost in loaded.panel.table.infinities.items():
        ledger.note(f"{column} has {count(cells_lost, 'infinite value')}, treated as missing.")
    seconds = {"reading": read - started, "forecasting": trained - read, "testing": perf_counter() - trained}
    results = Results(
        estimates,
        forecast_table(engine, lineup, needed),
        ledger.attrition(),
        ledger.notes,
        manifest(loaded, plan, selection, lineup, engine, seconds),
        cells.tests,
    )
    if out is not None and results.has_estimates:
        results.save(out)
    return results


def _settings(catalog: Catalog, grid: str, settings: Mapping[str, Any]) -> tuple[Grid, Dataset]:
    if grid not in catalog.grids:
        raise InputError(f"There is no grid called '{grid}'. {suggest(grid, catalog.grids)}")
    of_grid = {key: value for key, value in settings.items() if key in Grid.model_fields}
    others = {key: value for key, value in settings.items() if key not in of_grid}
    plan = layered(catalog.fallback, catalog.grids[grid], checked(Grid, of_grid))
    return plan, checked(Dataset, others, also=Grid.model_fields)


def _default_forecasters(catalog: Catalog, grid: str, data: Data) -> tuple[str, ...]:
    chosen, fallback = catalog.grids[grid], catalog.fallback
    if chosen is not fallback and chosen.forecasters:
        return chosen.forecasters
    if data.path is None and data.panel.table.name == fallback.data:
        return fallback.forecasters
    return data.panel.dataset.given or tuple(
        name for name in fallback.forecasters if name in catalog.entries["forecaster"]
    )


def _prepare(selection: Selection, forecasters: Choices, data: Data, plan: Grid) -> list[str]:
    """Configure the forecasters, and refuse whatever can be refused before any training."""
    panel, catalog = data.panel, selection.catalog
    selection.given = panel.dataset.given
    if clash := next((name for name in selection.given if name in catalog.entries["forecaster"]), None):
        raise InputError(f"The --given column '{clash}' has a forecaster's name. Rename it, or --derive a copy.")
    lineup = selection.choose("forecaster", forecasters)
    needed = [name for test in selection.plugins["test"].values() for name in test.needs().forecasters]
    selection.add_forecasters([*lineup, *needed])

    for problem in catalog.problems:
        panel.ledger.note(problem)
    for key in selection.unused_settings():
        panel.ledger.note(f"The option {key} had no effect: that plugin is not in this run.")
    for plugins in selection.plugins.values():
        for plugin in plugins.values():
            plugin.check(panel)
    if any(model.trains and not model.components() for model in selection.plugins["forecaster"].values()):
        panel.ledger.note(f"Predictors ({len(panel.predictors)}): {', '.join(panel.predictors)}.")
    if plan.scale:
        panel.numbers(panel.require(plan.scale))
        panel.ledger.note(f"Outcomes, forecasts, errors and revisions are divided by {plan.scale}.")
    return lineup


def _progress_bars(shown: bool) -> Progress:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    console = Console(stderr=True)
    return Progress(*columns, console=console, transient=console.is_interactive, disable=not shown)
