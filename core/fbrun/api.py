"""`fbrun.run`: everything that the command line does."""

from pathlib import Path
from time import perf_counter
from typing import Any

import pandas as pd

from fbrun import output
from fbrun.caching.folder import locate
from fbrun.errors import InputError, count
from fbrun.forecasts import Forecasts
from fbrun.grid import GridRun
from fbrun.job import Job, prepare, progress_bars
from fbrun.loading import DataChoice
from fbrun.manifest import manifest
from fbrun.results import Results
from fbrun.scoring import Scorer
from fbrun.selection import Choices


def run(
    data: DataChoice = None,
    *,
    forecasters: Choices = None,
    tests: Choices = None,
    splits: Choices = None,
    out: str | Path | None = None,
    cache: bool | str | Path = True,
    progress: bool = False,
    **settings: Any,
) -> Results:
    """Run a forecaster x test x split grid.

    `data` is a DataFrame, a file, a registry dataset or a source. `forecasters`, `tests` and `splits` take
    names, plugin objects or scikit-learn estimators, in a list, or in a dict that names them. `settings` are
    `options` (--set, as in {"ridge.alpha": 30}), `grid`, `registry`, `jobs`, `scheduler`, and the fields of
    `Dataset` (entity, time, outcome, window, ...) and of `Grid` (horizons, sweep, start, until, seed, ...).
    Results are written only if `out` names a folder. `cache` is another folder for the cache, or False for none.

    Raises InputError for a mistake in input, which includes a grid with no applicable cell.
    """
    started = perf_counter()
    job = prepare(data, forecasters=forecasters, tests=tests, splits=splits, **settings)
    panel, plugins = job.data.panel, job.selection.plugins
    if out is not None:
        output.check_folder(Path(out), job.data.path)

    with progress_bars(shown=progress) as bars:
        engine = job.engine(panel, bars, locate(cache))
        cells = GridRun(Scorer(engine, job.plan, job.lineup), plugins["test"], plugins["split"])
        needed, read = cells.forecasts_needed(), perf_counter()
        for horizon, names in bars.track(needed.items(), description="horizons"):
            engine.compute(names, horizon)
        trained = perf_counter()
        estimates = cells.estimates().assign(data=job.data.label)
    if not estimates.status.isin(["ok", "failed"]).any():
        raise InputError(" ".join(["Nothing could be estimated.", *estimates.note.unique()[:3]]))

    for note in engine.notes():
        panel.ledger.note(note)
    for column, cells_lost in panel.table.infinities.items():
        panel.ledger.note(f"{column} has {count(cells_lost, 'infinite value')}, treated as missing.")
    seconds = {"reading": read - started, "forecasting": trained - read, "testing": perf_counter() - trained}
    results = Results(
        _with_variants(estimates, job),
        Forecasts.of(engine, job.lineup, needed, job.selection.variants),
        panel.ledger.attrition(),
        panel.ledger.notes,
        manifest(job, engine, seconds),
        cells.tests,
    )
    if out is not None and results.has_estimates:
        results.save(out)
    return results


def _with_variants(table: pd.DataFrame, job: Job) -> pd.DataFrame:
    """Split the name of a sweep's variant into its forecaster and its value."""
    if not (variants := job.selection.variants):
        return table
    owners = table.forecaster.map({name: variant.forecaster for name, variant in variants.items()})
    values = table.forecaster.map({name: variant.value for name, variant in variants.items()})
    return table.assign(forecaster=owners.fillna(table.forecaster), variant=values.fillna(""))
