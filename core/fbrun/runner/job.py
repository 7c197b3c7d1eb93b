"""A request, resolved: its data opened, its plugins configured, and all that can be refused early refused."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from fbrun.base.errors import InputError
from fbrun.base.limits import MOST_CELLS, at_most
from fbrun.base.messages import suggest
from fbrun.base.settings import Dataset, Grid, checked, layered
from fbrun.config.catalog import EVERY, Catalog
from fbrun.config.registry import load_catalog
from fbrun.config.selection import Choices, Selection
from fbrun.config.variants import sweep_address
from fbrun.contracts.forecaster import Forecaster
from fbrun.contracts.test import Needs
from fbrun.data.panels.panel import VARIABLES, Panel
from fbrun.runner.cells import needs_of
from fbrun.runner.loading import Data, DataChoice, load
from fbrun.walk.cache.shelves import Cache
from fbrun.walk.cluster import connect
from fbrun.walk.engine import Engine
from fbrun.walk.fitting import Workers


@dataclass(frozen=True)
class Job:
    data: Data
    plan: Grid
    selection: Selection
    lineup: list[str]
    workers: Workers

    def engine(self, panel: Panel, progress: Progress, cache: Path | None = None) -> Engine:
        models = self.selection.plugins["forecaster"]
        return Engine(panel, models, self.plan.seed, self.workers, Cache(cache, models), progress)


def prepare(
    data: DataChoice,
    *,
    forecasters: Choices = None,
    tests: Choices = None,
    splits: Choices = None,
    options: Mapping[str, Any] | None = None,
    grid: str = "default",
    registry: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    catalog: Catalog | None = None,
    usual_models: Sequence[str] = (),
    **settings: Any,
) -> Job:
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs cannot be {jobs}. Give 1 or more, or leave it out to use every core.")
    if scheduler:
        connect(scheduler).close()
    # A study passes its catalog, and its grids owe nothing to the registry's default.
    catalog = load_catalog(registry) if catalog is None else replace(catalog, grids={grid: catalog.fallback})
    plan, dataset = resolved(catalog, grid, settings)
    selection = Selection(catalog, options or {}, plan.device)
    # A grid of the user's own counts as their choice. The plugins' default gives way to the data and the sweep.
    own = Grid() if catalog.grids[grid] is catalog.fallback else catalog.grids[grid]
    swept = [sweep_address(key)[0] for key in plan.sweep]
    forecasters = (own.forecasters or swept or None) if forecasters is None else forecasters
    if forecasters is not None:
        selection.refuse_unavailable(forecasters)
    if tests is not None or own.tests or not swept:
        selection.choose("test", plan.tests if tests is None else tests)
    for name, entry in catalog.entries["test"].items() if swept else ():
        present = {type(test) for test in selection.plugins["test"].values()}
        if getattr(entry.plugin, "sweep_term", None) and entry.plugin not in present:
            selection.choose("test", name)
    selection.choose("split", plan.splits if splits is None else splits)

    loaded = load(plan.data if data is None else data, dataset, selection, plan.seed)
    selection.given = tuple(loaded.panel.given)
    if clash := next((name for name in selection.given if name in (EVERY, *catalog.entries["forecaster"])), None):
        raise InputError(f"The --given column '{clash}' has a forecaster's name. Rename it, or --derive a copy.")
    lineup = selection.choose_forecasters(
        _default_forecasters(catalog, loaded, usual_models) if forecasters is None else forecasters, plan.sweep
    )
    cells = len(lineup) * len(selection.plugins["test"]) * len(selection.plugins["split"]) * len(plan.horizons)
    at_most(MOST_CELLS, cells, "cells", owner="The grid", fix="Run fewer forecasters, tests, splits or horizons.")
    needs = needs_of(selection.plugins["test"])
    if loaded.panel.dataset.predictors or not loaded.panel.dataset.target:  # else there is nothing to train on
        for key, values in (sweep for each in needs for sweep in each.sweep.items()):
            selection.add_sweep(key, values)
    selection.add_forecasters([*lineup, *(name for each in needs for name in each.forecasters)])
    _check(selection, loaded.panel, plan)
    if scheduler and (
        local := [name for name, model in selection.plugins["forecaster"].items() if model.device == "cuda"]
    ):
        loaded.panel.ledger.note(f"These run on this machine's GPUs, whatever --scheduler says: {', '.join(local)}.")
    return Job(loaded, plan, selection, lineup, Workers(jobs, scheduler))


def resolved(catalog: Catalog, grid: str, settings: Mapping[str, Any]) -> tuple[Grid, Dataset]:
    if grid not in catalog.grids:
        raise InputError(f"There is no grid called '{grid}'. {suggest(grid, catalog.grids)}")
    of_grid = {key: value for key, value in settings.items() if key in Grid.model_fields}
    others = {key: value for key, value in settings.items() if key not in of_grid}
    plan = layered(catalog.fallback, catalog.grids[grid], checked(Grid, of_grid))
    return plan, checked(Dataset, others, also=Grid.model_fields)


def _default_forecasters(catalog: Catalog, data: Data, usual_models: Sequence[str]) -> tuple[str, ...]:
    default = catalog.fallback
    if usual_models:
        return data.panel.dataset.given or tuple(usual_models)
    if data.path is None and data.panel.table.name == default.data:
        return default.forecasters
    return data.panel.dataset.given or tuple(
        name for name in default.forecasters if name in catalog.entries["forecaster"]
    )


def _check(selection: Selection, panel: Panel, plan: Grid) -> None:
    ledger, models = panel.ledger, selection.plugins["forecaster"]
    for note in (*selection.catalog.problems, *selection.notes):
        ledger.note(note)
    for key in selection.unused_settings():
        ledger.note(no_effect(key))
    if plan.device == "cuda":
        on_cpu = [name for name, model in models.items() if model.trains and model.device != "cuda"]
        if not any(model.device == "cuda" for model in models.values()):
            raise InputError("--device cuda was given, but none of these forecasters can use a GPU. See `fbrun list`.")
        if on_cpu:
            ledger.note(f"These run on the CPU, whatever --device says: {', '.join(on_cpu)}.")
    for plugins in selection.plugins.values():
        for plugin in plugins.values():
            plugin.check(panel)
    for name, test in selection.plugins["test"].items():
        _check_variables(name, needs_of({name: test}), panel)
    if uses_predictors(models):
        for note in panel.chosen_predictors.notes:
            ledger.note(note)
        for warning in panel.chosen_predictors.warnings:
            ledger.warn(warning)
    if plan.scale:
        panel.numbers(panel.require(plan.scale))
        ledger.note(scaled_by(plan.scale))
    if share := plan.winsorize_sample:
        ledger.note(f"Outcomes, forecasts, errors and revisions are each winsorized by {100 * share:g}% in each tail.")


def uses_predictors(models: Mapping[str, Forecaster]) -> bool:
    return any(model.trains and not model.components() and model.inputs() is None for model in models.values())


def _check_variables(test: str, needs: Sequence[Needs], panel: Panel) -> None:
    known = [*VARIABLES, "actual", "error"]
    for variable in (variable for each in needs for variable in each.variables):
        if variable not in known and not panel.has(variable):
            hint = suggest(variable, [*known, *panel.table.distinct_columns])
            raise InputError(f"The test {test} needs '{variable}', which is neither a variable nor a column. {hint}")


def no_effect(key: str) -> str:
    return f"The option {key} had no effect: that plugin is not in this run."


def scaled_by(column: str) -> str:
    return f"Outcomes, forecasts, errors and revisions are divided by {column}."


def progress_bars(shown: bool) -> Progress:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    console = Console(stderr=True)
    return Progress(*columns, console=console, transient=console.is_interactive, disable=not shown)
