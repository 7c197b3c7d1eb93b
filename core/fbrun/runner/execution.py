"""The steps of a run, in order: screen the data, forecast, score, test, and gather the results."""

from collections import defaultdict
from functools import partial
from itertools import product
from time import perf_counter

import pandas as pd

from fbrun.base.errors import InputError
from fbrun.base.naming import Naming
from fbrun.data.screens import screening
from fbrun.regression.multiple import with_adjusted_p_values
from fbrun.report import rows
from fbrun.report.layout import GridSummary, lay_out
from fbrun.report.sample import Extent
from fbrun.runner.cells import Cells, as_table, as_written
from fbrun.runner.extras import Extras, naming_of
from fbrun.runner.forecasts import Forecasts
from fbrun.runner.job import Job, needs_of
from fbrun.runner.live import NEXT, coverage_note, live_forecasts
from fbrun.runner.manifest import DataRecord, grid_record, manifest
from fbrun.runner.results import Results
from fbrun.runner.revisions import earlier_horizons
from fbrun.runner.scoring import Requirement, Scorer
from fbrun.walk.engine import Engine


def execute(job: Job, engine: Engine, started: float, export_sample: bool = False, live: bool = False) -> Results:
    panel, from_source = job.data.panel, job.data.source is not None
    if export_sample and not job.catalog.exporters:
        raise InputError(" ".join(["No exporter is installed. Install fbrun again.", *job.catalog.problems]))
    needed = forecasts_needed(job)
    screening.screen_data(panel, job.horizons, from_source)
    for choice in job.choices_in_use:
        screening.screen_predictors(panel, panel.chosen_predictors(choice), needed, from_source, job.workers.jobs)
    screening.stop_at_objections(panel)
    read = perf_counter()

    for horizon, names in engine.progress.track(needed.items(), description="horizons"):
        engine.compute(names, horizon)
    scorer = Scorer(panel, engine.forecasts, job.plan, job.lineup, job.sweeps, job.signals)
    _replay(job, engine, scorer)
    _swap_predictors(job, engine, scorer)
    engine.planner.release()
    trained = perf_counter()

    cells = Cells(scorer, job.tests, job.splits, job.horizons, keeps_regressions=export_sample)
    estimates = with_adjusted_p_values(cells.estimates(engine.progress))
    screening.screen_codes(panel, from_source)  # of the columns that tests and splits read
    screening.stop_at_objections(panel)
    naming = naming_of(job)
    extras = Extras.of(cells, estimates, job.models, naming)
    if extras.failures:
        estimates = pd.concat([estimates, as_table(extras.failures, with_details=True)], ignore_index=True)
    exported = {name: file for export in job.catalog.exporters.values() for name, file in export(cells.solved).items()}
    if export_sample and not exported:
        panel.ledger.note("No sample was exported: none of these tests is a regression with a slope.")

    to_come = live_forecasts(engine, job.lineup, job.horizons) if live else pd.DataFrame()
    if len(to_come):
        exported[NEXT] = to_come
    for note in (*engine.notes(), *panel.table.notes(), *extras.notes(), *coverage_note(to_come)):
        panel.ledger.note(note)
    seconds = {"reading": read - started, "forecasting": trained - read, "testing": perf_counter() - trained}
    summary = _summary(job, engine, scorer, naming)
    record = manifest(job.catalog, DataRecord.of(job.data), job.plan.seed, panel.ledger, [engine])
    return Results(
        estimates=as_written(estimates, job.lineup).assign(data=job.data.label),
        attrition=summary.attrition,
        manifest=record | grid_record(job, engine, seconds),
        files=exported | extras.files,
        _forecasts=Forecasts.of(engine, job.lineup, needed),
        _coefficients=list(engine.coefficients),
        _extent=summary.extent,
        _lay_out=partial(lay_out, estimates, job.tests, extras.charts, extras.findings, summary),
    )


def forecasts_needed(job: Job) -> dict[int, list[str]]:
    """The union of the tests' needs: which forecasters to run at each horizon."""
    needed: dict[int, list[str]] = defaultdict(list)
    for horizon, needs in product(job.horizons, needs_of(job.tests)):
        variants = [variant for key in needs.sweep for variant in job.sweeps.get(key, ())]
        names = [*job.lineup, *needs.forecasters, *variants]
        for distance in (0, *needs.further_horizons):
            needed[horizon + distance] += names
            variables = Requirement.of(needs, job.plan).variables
            for earlier in earlier_horizons(job.data.panel, horizon + distance, variables):
                needed[earlier] += names
    for horizon, signal in product(job.horizons, job.signals.values()):
        needed[horizon] += signal.forecasters.values()
    return {horizon: list(dict.fromkeys(needed[horizon])) for horizon in sorted(needed)}


def _replay(job: Job, engine: Engine, scorer: Scorer) -> None:
    """Ask earlier models about later rows. It is the last of the training, so that no test sets any off."""
    for needs, horizon in product(needs_of(job.tests), job.horizons):
        requirement = Requirement.of(needs, job.plan)
        for name, dated_by in product((*job.lineup, *needs.forecasters), needs.replays.values()):
            key = name, horizon, requirement, dated_by
            if key in scorer.replays:
                continue
            try:
                scorer.replays[key] = engine.replay(name, horizon, scorer.to_replay(*key))
            except Exception as error:  # only the cells that need it fail
                scorer.replays[key] = error


def _swap_predictors(job: Job, engine: Engine, scorer: Scorer) -> None:
    if any(needs.swaps for needs in needs_of(job.tests)):
        for horizon, name in product(job.horizons, job.lineup):
            try:
                scorer.swapped[name, horizon] = engine.swapped(name, horizon)
            except Exception as error:  # only the cells that need it fail
                scorer.swapped[name, horizon] = error


def _summary(job: Job, engine: Engine, scorer: Scorer, naming: Naming) -> GridSummary:
    panel = job.data.panel
    attrition = panel.ledger.attrition()
    return GridSummary(
        data=job.data.label,
        simulated=job.data.simulated,
        training=panel.training,
        outcome=panel.outcome_column,
        frequency=panel.frequency,
        extent=Extent.of(scorer.samples()),
        was_trained=bool(engine.predictors),
        plan=job.plan,
        naming=naming,
        lineup=job.lineup,
        sweeps=job.sweeps,
        splits=job.splits,
        attrition=attrition,
        source_steps=job.data.source_steps,
        row_counts=rows.summary(attrition, scorer.sample_sizes(), built=panel.table.name),
        notes=list(panel.ledger.notes),
        warnings=list(panel.ledger.warnings),
    )
