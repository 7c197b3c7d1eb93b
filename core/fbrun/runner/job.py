"""A request, resolved: its data opened, its plugins configured, and all that can be refused early refused."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rich.progress import Progress

from fbrun.base.errors import InputError, NotApplicable
from fbrun.base.limits import MOST_CELLS, at_most
from fbrun.base.messages import suggest
from fbrun.base.settings import Dataset, Grid, checked, layered
from fbrun.config.building import Builder, Choices
from fbrun.config.catalog import Catalog
from fbrun.config.lineup import Lineup, takes_predictors
from fbrun.config.registry import load_catalog
from fbrun.config.variants import sweep_address
from fbrun.contracts.forecaster import Forecaster
from fbrun.contracts.signals import Signal
from fbrun.contracts.source import Inputs
from fbrun.contracts.split import SampleSplit
from fbrun.contracts.test import EfficiencyTest, Needs
from fbrun.contracts.variant import Sweep, owner_and_value
from fbrun.data.panels.columns import VARIABLES
from fbrun.data.panels.panel import Panel
from fbrun.data.panels.predictors import AS_THE_RUN, Choice
from fbrun.runner.loading import Data, DataChoice, load
from fbrun.runner.revisions import with_origins_settled
from fbrun.walk.cache.shelves import Cache
from fbrun.walk.cluster import connect
from fbrun.walk.engine import Engine
from fbrun.walk.fitting import Workers


@dataclass(frozen=True)
class Job:
    data: Data
    plan: Grid
    horizons: tuple[int, ...]  # the plan's, with `all` spelt out
    catalog: Catalog
    lineup: list[str]  # the forecasters to test, in order
    models: Mapping[str, Forecaster]  # every one that is fitted, whether or not it is tested
    choices: Mapping[str, Choice]  # of those that have their own predictors
    headings: Mapping[str, str]  # what the report calls the models, unless the user says otherwise
    sweeps: Mapping[str, Sweep]
    tests: Mapping[str, EfficiencyTest]
    splits: Mapping[str, SampleSplit]
    signals: Mapping[str, Signal]  # those of the tests and splits that are more than a column or a variable
    workers: Workers
    applied_options: Mapping[str, str]
    notes: list[str]  # about the choice of plugins

    @property
    def choices_in_use(self) -> list[Choice]:
        """Each set of predictors that some model is trained on."""
        learners = [name for name, model in self.models.items() if takes_predictors(model)]
        return list(dict.fromkeys(self.choices.get(name, AS_THE_RUN) for name in learners))

    def engine(self, panel: Panel, progress: Progress, cache: Path | None = None) -> Engine:
        return Engine(
            panel, self.models, self.plan.seed, self.workers, Cache(cache, self.models), progress, self.choices
        )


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
    """First all that needs no data, so that a mistake there costs no reading; then the data; then the forecasters."""
    workers = _workers(jobs, scheduler)
    # A study passes its catalog, and its grids owe nothing to the registry's default.
    catalog = load_catalog(registry) if catalog is None else replace(catalog, grids={grid: catalog.fallback})
    plan, dataset = resolved(catalog, grid, settings)
    builder = Builder(catalog, options or {}, plan.device)
    # A grid of the user's own counts as their choice. The plugins' default gives way to the data and the sweep.
    users_grid = Grid() if catalog.grids[grid] is catalog.fallback else catalog.grids[grid]
    if forecasters is None:
        forecasters = users_grid.forecasters or [sweep_address(key)[0] for key in plan.sweep] or None
    if forecasters is not None:
        builder.refuse_unavailable(forecasters)
    if tests is None and (users_grid.tests or not plan.sweep):
        tests = plan.tests
    built_tests = _tests(builder, tests, for_a_sweep=bool(plan.sweep))
    built_splits = builder.build_all("split", plan.splits if splits is None else splits)

    needs_outcome = all(each.outcome for each in needs_of(built_tests))
    loaded = load(plan.data if data is None else data, dataset, builder, plan.seed, needs_outcome=needs_outcome)
    panel = loaded.panel
    plan = with_origins_settled(plan, panel)
    inputs = Inputs(plan.seed, panel.dataset, panel.ledger, loaded.files, loaded.tables)
    built_tests = {name: test.for_panel(panel).with_inputs(inputs, panel) for name, test in built_tests.items()}

    if forecasters is None:
        forecasters = _default_forecasters(catalog, loaded, usual_models)
    lineup = _lineup(builder, loaded.panel, forecasters, plan, needs_of(built_tests))
    signals = _signals([*needs_of(built_tests), *(split.needs() for split in built_splits.values())], panel, lineup)
    lineup.add_needed(name for signal in signals.values() for name in signal.forecasters.values())
    horizons = loaded.panel.horizons(plan.horizons)
    cells = len(lineup.tested) * len(built_tests) * len(built_splits) * len(horizons)
    at_most(MOST_CELLS, cells, "cells", owner="The grid", fix="Run fewer forecasters, tests, splits or horizons.")
    unused_options = builder.unused_options()
    job = Job(
        data=loaded,
        plan=plan,
        horizons=horizons,
        catalog=catalog,
        lineup=lineup.tested,
        models=lineup.models,
        choices=lineup.choices,
        # A column of the same name, such as a risk-free rate `rf`, must not take a model's heading.
        headings={name: text for name, text in lineup.headings.items() if not panel.has(name)},
        sweeps=lineup.sweeps(),
        tests=built_tests,
        splits=built_splits,
        signals=signals,
        workers=workers,
        applied_options=builder.applied,
        notes=[*catalog.problems, *builder.notes],
    )
    for note in (*job.notes, *map(no_effect, unused_options)):
        loaded.panel.ledger.note(note)
    _check_devices(job)
    _check_against_data(job)
    return job


def resolved(catalog: Catalog, grid: str, settings: Mapping[str, Any]) -> tuple[Grid, Dataset]:
    """The user's keywords, divided into the grid's, laid over the registry's, and the dataset's."""
    if grid not in catalog.grids:
        raise InputError(f"There is no grid called '{grid}'. {suggest(grid, catalog.grids)}")
    of_grid = {key: value for key, value in settings.items() if key in Grid.model_fields}
    others = {key: value for key, value in settings.items() if key not in of_grid}
    plan = layered(catalog.fallback, catalog.grids[grid], checked(Grid, of_grid))
    return plan, checked(Dataset, others, also=Grid.model_fields)


def needs_of(tests: Mapping[str, EfficiencyTest]) -> list[Needs]:
    return [part.needs() for test in tests.values() for part in test.parts()]


def no_effect(key: str) -> str:
    return f"The option {key} had no effect: that plugin is not in this run."


def scaled_by(column: str) -> str:
    return f"Outcomes, forecasts, errors and revisions are divided by {column}."


def _workers(jobs: int | None, scheduler: str | None) -> Workers:
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs cannot be {jobs}. Give 1 or more, or leave it out to use every core.")
    if scheduler:
        connect(scheduler).close()
    return Workers(jobs, scheduler)


def _tests(builder: Builder, choices: Choices, for_a_sweep: bool) -> dict[str, EfficiencyTest]:
    tests = {} if choices is None else builder.build_all("test", choices)
    if for_a_sweep:
        for name, entry in builder.catalog.entries["test"].items():
            is_present = any(type(test) is entry.plugin for test in tests.values())
            if getattr(entry.plugin, "sweep_term", None) and not is_present:
                tests[name] = builder.build("test", name, name)
    return tests


def _default_forecasters(catalog: Catalog, data: Data, usual_models: Sequence[str]) -> Sequence[str]:
    default, given = catalog.fallback, data.panel.dataset.given
    if usual_models:
        return given or tuple(usual_models)
    if data.path is None and data.panel.table.name == default.data:
        return default.forecasters
    return given or [name for name in default.forecasters if name in catalog.entries["forecaster"]]


def _lineup(builder: Builder, panel: Panel, choices: Choices, plan: Grid, needs: list[Needs]) -> Lineup:
    lineup = Lineup(builder, given=tuple(panel.given))
    lineup.add_tested(choices, plan.sweep)
    if panel.dataset.predictors or not panel.dataset.target:  # else there is nothing to train on
        for each in needs:
            for key, values in each.sweep.items():
                lineup.add_sweep(key, values)
    lineup.add_needed([*lineup.tested, *(name for each in needs for name in each.forecasters)])
    return lineup


def _signals(needs: Iterable[Needs], panel: Panel, lineup: Lineup) -> dict[str, Signal]:
    models = [*lineup.models, *lineup.builder.catalog.entries["forecaster"]]
    signals = {}
    for text in dict.fromkeys(text for each in needs for text in each.signals if text not in VARIABLES):
        if text in panel.given or not panel.has(text):
            signals[text] = Signal.of(text, panel, models)
        elif text in models:
            panel.ledger.note(f"The signal {text} is the data's column, and not the forecaster of that name.")
    return signals


def _check_devices(job: Job) -> None:
    ledger = job.data.panel.ledger
    on_gpu = [name for name, model in job.models.items() if model.device == "cuda"]
    on_cpu = [name for name, model in job.models.items() if model.trains and model.device != "cuda"]
    if job.plan.device == "cuda" and not on_gpu:
        raise InputError("--device cuda was given, but none of these forecasters can use a GPU. See `fbrun list`.")
    if job.plan.device == "cuda" and on_cpu:
        ledger.note(f"These run on the CPU, whatever --device says: {', '.join(on_cpu)}.")
    if job.workers.scheduler and on_gpu:
        ledger.note(f"These run on this machine's GPUs, whatever --scheduler says: {', '.join(on_gpu)}.")


def _check_against_data(job: Job) -> None:
    panel, plan = job.data.panel, job.plan
    for plugins in (job.tests, job.splits, job.data.sources, job.models):
        for name, plugin in plugins.items():
            try:
                plugin.check(panel)
            except NotApplicable as reason:
                raise InputError(f"{name} does not apply to this data. {reason}") from None
    for name, test in job.tests.items():
        for needs in needs_of({name: test}):
            _check_variables(name, needs, panel)
            panel.require_numbers([text for text in needs.signals if text not in job.signals])
    for choice in job.choices_in_use:
        chosen = panel.chosen_predictors(choice)
        owners = dict.fromkeys(owner_and_value(name)[0] for name, own in job.choices.items() if own == choice)
        for note in chosen.notes:
            panel.ledger.note(f"For {', '.join(owners)}: {note}" if owners else note)
        for warning in chosen.warnings:
            panel.ledger.warn(warning)
    if plan.scale:
        panel.numbers(panel.require(plan.scale))
        panel.ledger.note(scaled_by(plan.scale))
        if job.signals:
            panel.ledger.note(f"--scale does not divide these signals: {'; '.join(job.signals)}.")
    if plan.winsorize_sample:
        percent = f"{100 * plan.winsorize_sample:g}%"
        panel.ledger.note(f"Outcomes, forecasts, errors and revisions are each winsorized by {percent} in each tail.")


def _check_variables(test: str, needs: Needs, panel: Panel) -> None:
    known = [*VARIABLES, "actual", "error", *needs.replays, *needs.signals]
    for variable in needs.variables:
        if variable not in known and not panel.has(variable):
            hint = suggest(variable, [*known, *panel.table.distinct_columns])
            raise InputError(f"The test {test} needs '{variable}', which is neither a variable nor a column. {hint}")
