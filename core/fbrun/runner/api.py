"""`fbrun.run`: everything that the command line does."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any, Unpack

from fbrun.base.errors import InputError
from fbrun.base.settings.keywords import GridKeywords
from fbrun.base.settings.signatures import showing
from fbrun.config.building import Choices
from fbrun.report import output
from fbrun.runner.execution import execute
from fbrun.runner.job import prepare
from fbrun.runner.loading import DataChoice
from fbrun.runner.progress import progress_bars
from fbrun.runner.results import Results
from fbrun.walk.cache.folder import locate


@showing(GridKeywords)
def run(
    data: DataChoice = None,
    *,
    forecasters: Choices = None,
    tests: Choices = None,
    splits: Choices = None,
    options: Mapping[str, Any] | None = None,
    grid: str = "default",
    registry: str | Path | None = None,
    usual_models: Sequence[str] = (),
    out: str | Path | None = None,
    export_sample: bool = False,
    cache: bool | str | Path = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    **settings: Unpack[GridKeywords],
) -> Results:
    """Run a grid of forecasters, tests and splits.

    Parameters
    ----------
    data : DataFrame, path, str or Source
        A pandas or polars frame, a file, or the name of a dataset in the registry or of a source. By default, the
        simulated sample.
    forecasters, tests, splits : name, object, list or dict
        Plugins, by name or as objects. A forecaster may also be a scikit-learn estimator, or a given column. A dict
        gives each its own name, and "all" is every one that can run here.
    options : dict
        Plugins' options, as in {"ridge.alpha": 30}.
    grid : str
        A grid in the registry, which fills in whatever is not given here.
    registry : path
        By default registry.toml, if the current folder has one.
    usual_models : list of str
        The forecasters to run if none is chosen and the data gives none, in place of the default grid's.
    out : path
        The folder to write the results to. Without it nothing is written.
    export_sample : bool
        Add each regression's rows to the files, with scripts for Stata and R.
    cache : bool or path
        Another folder for the cache of forecasts, or False for no cache.
    jobs : int
        How many cores to use. By default all, as far as memory allows.
    scheduler : str
        The address of a Dask cluster to fit on.
    progress : bool
        Show progress bars.

    Returns
    -------
    Results

    Raises
    ------
    InputError
        For a mistake in input, which includes a grid in which no cell applies.

    Examples
    --------
    >>> import fbrun
    >>> results = fbrun.run(forecasters="analysts", tests="cg", options={"simulated.firms": 50})
    >>> list(results.headlines.term)
    ['revision']
    """
    started = perf_counter()
    job = prepare(
        data,
        forecasters=forecasters,
        tests=tests,
        splits=splits,
        options=options,
        grid=grid,
        registry=registry,
        usual_models=usual_models,
        jobs=jobs,
        scheduler=scheduler,
        **settings,
    )
    if out is not None:
        output.check_folder(Path(out), job.data.path, *map(Path, job.data.files))
    with progress_bars(shown=progress) as bars:
        results = execute(job, job.engine(job.data.panel, bars, locate(cache)), started, export_sample, live=True)
    if not (results.has_estimates or results.failures):
        raise InputError(" ".join(["Nothing could be estimated.", *results.estimates.note.unique()[:3]]))
    if out is not None and results.has_estimates:
        results.save(out)
    return results
