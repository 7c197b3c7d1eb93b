"""`fbrun.run`: everything that the command line does."""

from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import pandas as pd

from fbrun.base.errors import InputError
from fbrun.config.selection import Choices
from fbrun.data.screens import screening
from fbrun.regression.multiple import with_adjusted_p_values
from fbrun.report import output, rows
from fbrun.report.layout import lay_out
from fbrun.runner import exporting
from fbrun.runner.cells import GridRun, as_table
from fbrun.runner.extras import Extras
from fbrun.runner.forecasts import Forecasts
from fbrun.runner.job import Job, prepare, progress_bars, uses_predictors
from fbrun.runner.loading import DataChoice
from fbrun.runner.manifest import manifest
from fbrun.runner.results import Results
from fbrun.runner.scoring import Scorer
from fbrun.walk.cache.folder import locate
from fbrun.walk.engine import Engine


def run(
    data: DataChoice = None,
    *,
    forecasters: Choices = None,
    tests: Choices = None,
    splits: Choices = None,
    out: str | Path | None = None,
    cache: bool | str | Path = True,
    progress: bool = False,
    export_sample: bool = False,
    **settings: Any,
) -> Results:
    """Run a forecaster x test x split grid.

    `data` is a DataFrame, a file, a registry dataset or a source. `forecasters`, `tests` and `splits` take
    names, plugin objects or scikit-learn estimators, in a list, or in a dict that names them. `settings` are
    `options` (--set, as in {"ridge.alpha": 30}), `grid`, `registry`, `jobs`, `scheduler`, and the fields of
    `Dataset` (entity, time, outcome, window, ...) and of `Grid` (horizons, sweep, start, until, seed, ...).
    Results are written only if `out` names a folder. `cache` is another folder for the cache, or False for none.
    `export_sample` adds each regression's rows to the files, with scripts for Stata and R.

    Raises InputError for a mistake in input, which includes a grid with no applicable cell.
    """
    started = perf_counter()
    job = prepare(data, forecasters=forecasters, tests=tests, splits=splits, **settings)
    if out is not None:
        output.check_folder(Path(out), job.data.path, *map(Path, job.data.files))
    with progress_bars(shown=progress) as bars:
        results = execute(job, job.engine(job.data.panel, bars, locate(cache)), started, export_sample)
    if not (results.has_estimates or results.failures):
        raise InputError(" ".join(["Nothing could be estimated.", *results.estimates.note.unique()[:3]]))
    if out is not None and results.has_estimates:
        results.save(out)
    return results


def execute(job: Job, engine: Engine, started: float, export_sample: bool = False) -> Results:
    panel, plugins, from_source = job.data.panel, job.selection.plugins, job.data.source is not None
    scorer = Scorer(engine, job.plan, job.lineup, job.selection.ordered_sweeps())
    cells = GridRun(scorer, plugins["test"], plugins["split"], [] if export_sample else None)
    needed = cells.forecasts_needed()
    screening.screen_data(panel, job.plan.horizons, from_source)
    if uses_predictors(plugins["forecaster"]):
        screening.screen_predictors(panel, needed, from_source)
    screening.stop_at_objections(panel)

    read = perf_counter()
    for horizon, names in engine.progress.track(needed.items(), description="horizons"):
        engine.compute(names, horizon)
    trained = perf_counter()
    estimates = with_adjusted_p_values(cells.estimates()).assign(data=job.data.label)
    screening.screen_codes(panel, from_source)
    screening.stop_at_objections(panel)
    extras = Extras.of(cells, estimates, _with_variants(estimates, job).variant)
    exported = exporting.files(cells.exported or ())
    if extras.failures:
        failed = as_table(extras.failures).assign(data=job.data.label)
        estimates = pd.concat([estimates, failed], ignore_index=True)

    for note in (*engine.notes(), *panel.table.notes()):
        panel.ledger.note(note)
    if export_sample and not exported:
        panel.ledger.note("No sample was exported: none of these tests is a regression with a slope.")
    seconds = {"reading": read - started, "forecasting": trained - read, "testing": perf_counter() - trained}
    estimates, record = _with_variants(estimates, job), manifest(job, engine, seconds)
    attrition = panel.ledger.attrition()
    forecasts = Forecasts.of(engine, job.lineup, needed, job.selection.variants)
    row_counts = rows.summary(attrition, scorer.sample_sizes())
    report = partial(lay_out, estimates, cells.tests, extras.charts, extras.findings, row_counts, record, attrition)
    return Results(estimates, forecasts, attrition, record, report, exported | extras.files)


def _with_variants(table: pd.DataFrame, job: Job) -> pd.DataFrame:
    """Split the name of a sweep's variant into its forecaster and its value."""
    if not (variants := job.selection.variants):
        return table
    owners = table.forecaster.map({name: variant.forecaster for name, variant in variants.items()})
    values = table.forecaster.map({name: variant.value for name, variant in variants.items()})
    return table.assign(forecaster=owners.fillna(table.forecaster), variant=values.fillna(""))
