"""`fbrun.run`: everything that the command line does."""

from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import pandas as pd

from fbrun import exporting, output
from fbrun.caching.folder import locate
from fbrun.errors import InputError
from fbrun.forecasts import Forecasts
from fbrun.grid import GridRun
from fbrun.job import Job, prepare, progress_bars
from fbrun.loading import DataChoice
from fbrun.manifest import manifest
from fbrun.regression.multiple import with_adjusted_p_values
from fbrun.report.layout import lay_out
from fbrun.results import Results
from fbrun.scoring import Scorer
from fbrun.selection import Choices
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
        output.check_folder(Path(out), job.data.path)
    with progress_bars(shown=progress) as bars:
        results = execute(job, job.engine(job.data.panel, bars, locate(cache)), started, export_sample)
    if not (results.has_estimates or results.failures):
        raise InputError(" ".join(["Nothing could be estimated.", *results.estimates.note.unique()[:3]]))
    if out is not None and results.has_estimates:
        results.save(out)
    return results


def execute(job: Job, engine: Engine, started: float, export_sample: bool = False) -> Results:
    panel, plugins = job.data.panel, job.selection.plugins
    scorer = Scorer(engine, job.plan, job.lineup, job.selection.ordered_sweeps())
    cells = GridRun(scorer, plugins["test"], plugins["split"], [] if export_sample else None)
    needed, read = cells.forecasts_needed(), perf_counter()
    for horizon, names in engine.progress.track(needed.items(), description="horizons"):
        engine.compute(names, horizon)
    trained = perf_counter()
    estimates = with_adjusted_p_values(cells.estimates()).assign(data=job.data.label)
    charts, files = cells.charts(estimates), exporting.files(cells.exported or ())

    for note in (*engine.notes(), *panel.table.notes()):
        panel.ledger.note(note)
    if export_sample and not files:
        panel.ledger.note("No sample was exported: none of these tests is a regression with a slope.")
    seconds = {"reading": read - started, "forecasting": trained - read, "testing": perf_counter() - trained}
    estimates, record, attrition = (
        _with_variants(estimates, job),
        manifest(job, engine, seconds),
        panel.ledger.attrition(),
    )
    forecasts = Forecasts.of(engine, job.lineup, needed, job.selection.variants)
    report = partial(lay_out, estimates, cells.tests, charts, record, attrition)
    return Results(estimates, forecasts, attrition, record, report, files | cells.files())


def _with_variants(table: pd.DataFrame, job: Job) -> pd.DataFrame:
    """Split the name of a sweep's variant into its forecaster and its value."""
    if not (variants := job.selection.variants):
        return table
    owners = table.forecaster.map({name: variant.forecaster for name, variant in variants.items()})
    values = table.forecaster.map({name: variant.value for name, variant in variants.items()})
    return table.assign(forecaster=owners.fillna(table.forecaster), variant=values.fillna(""))
