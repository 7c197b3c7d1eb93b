"""fbrun's side. Each time includes reading the file, and writing to an empty cache.

Bounds are off, which saves no time, so that the forecasts can be compared with the baselines'.
"""

import importlib
import subprocess
import sys
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

import fbrun
from contender import Job, Timed, serve
from fbrun.runner.job import prepare
from fbrun.runner.progress import progress_bars
from pricing import valuation_sample

ROLES = {"entity": "firm", "time": "origin", "target": "target", "outcome": "actual", "known_at": "announced"}


def settings(job: Job) -> dict[str, Any]:
    spans = {int(horizon): f"{months}m" if months else "expanding" for horizon, months in job.windows.items()}
    window = ",".join(spans.get(horizon, "expanding") for horizon in range(1, max(spans) + 1))
    own = {"horizon_column": "horizon", "predictors": ",".join(job.predictors), "refit": f"{job.refit}m"}
    return ROLES | own | {"window": window}


def walk(job: Job) -> Timed:
    name, options = job.contender, {key: value for key, value in job.options.items() if key != "alphas"}
    chosen = {"forecasters": name, "options": {f"{name}.{key}": value for key, value in options.items()}}
    chosen |= {"sweep": {"ridge.alpha": job.options["alphas"]}} if len(job.options.get("alphas", ())) > 1 else {}
    _warm_up(name, chosen["options"])
    started = perf_counter()
    run = prepare(job.data, tests="mz", bounds=False, **chosen, **settings(job) | {"predictors": job.predictors})
    engine = run.engine(run.data.panel, progress_bars(shown=False), Path(job.folder) / "cache")
    for horizon in map(int, job.windows):
        engine.compute(run.lineup, horizon)
    seconds = perf_counter() - started
    rows = pd.concat(engine.forecasts(run.lineup[-1], int(horizon)) for horizon in job.windows)
    rows["firm"] = engine.panel.entities.astype(int)[rows.entity]
    return Timed(rows[["firm", "origin", "horizon", "forecast", "actual"]], seconds, sum(engine.seconds.values()))


def _warm_up(name: str, options: dict[str, Any]) -> None:
    """Libraries are loaded and workers started before the clock starts, as they are for the baselines."""
    testing = importlib.import_module("fbrun.testing")
    fbrun.run(
        testing.example(),
        forecasters=name,
        tests="mz",
        options=options,
        cache=False,
        predictors="all",
        **testing.SETTINGS,
    )


def command(job: Job) -> Timed:
    """The whole command line, from starting Python to the five output files."""
    flags = settings(job) | job.options | {"data": job.data, "out": job.folder, "cache": job.folder}
    line = [text for key, value in flags.items() for text in (f"--{key.replace('_', '-')}", str(value))]
    started = perf_counter()
    subprocess.run(
        [sys.executable, "-m", "fbrun", "--quiet", "--no-bounds", *line], check=True, stdout=subprocess.DEVNULL
    )
    seconds = perf_counter() - started
    rows = pd.read_csv(Path(job.folder) / "results.csv").query("forecaster == 'ridge' and spec == 'within'")
    return Timed(rows[["estimate", "std_error"]], seconds)


def plain(job: Job) -> Timed:
    """The command on its own simulated data."""
    line = [text for key, value in job.options.items() for text in (f"--{key}", value)]
    started = perf_counter()
    subprocess.run([sys.executable, "-m", "fbrun", "--cache", "cache", *line], check=True, capture_output=True)
    return Timed(pd.DataFrame(), perf_counter() - started)


def daily(job: Job) -> Timed:
    """The whole command, with only the roles given."""
    flags = "--entity id --time day --outcome y --forecaster ridge --test cg,accuracy --cache cache --quiet"
    started = perf_counter()
    subprocess.run([sys.executable, "-m", "fbrun", "--data", job.data, *flags.split()], check=True, capture_output=True)
    return Timed(pd.DataFrame(), perf_counter() - started)


def wrds(job: Job) -> Timed:
    """From CSV exports to the described panel."""
    line, options = [sys.executable, "-m", "fbrun"], job.options
    subprocess.run([*line, "wrds", "simulate", "raw", *options["simulate"].split()], check=True, capture_output=True)
    started = perf_counter()
    subprocess.run([*line, "check", "--data", "wrds", "--set", "wrds.folder=raw"], check=True, capture_output=True)
    return Timed(pd.DataFrame(), perf_counter() - started)


def regressions(job: Job) -> Timed:
    from fbrun.regression.test import Estimation

    sample, spec = dict(np.load(job.data)), job.options["spec"]
    year = sample["year"]
    rows = pd.DataFrame({"entity": sample["firm"], "author": -1, "time": year, "origin": year})
    rows = rows.assign(actual=sample["errors"][0], error_size=sample["sizes"])
    estimation = Estimation(specs=(spec,))

    def one(number: int) -> tuple[float, float]:
        error, revision = pd.Series(sample["errors"][number]), pd.Series(sample["revisions"][number])
        *_, last = estimation.estimate(fbrun.Regression(rows, error, {"revision": revision}, persistent=False), 1)
        return last.estimate, last.std_error

    started = perf_counter()
    results = [one(number) for number in range(len(sample["errors"]))]
    return Timed(pd.DataFrame(results, columns=["estimate", "std_error"]), perf_counter() - started)


def icc(job: Job) -> Timed:
    import scipy.optimize.elementwise  # noqa: F401  (the baseline's imports are not timed either)

    from fbrun_valuation import Valuation

    firms = valuation_sample(job.options["rows"])
    started = perf_counter()
    rates = Valuation().rates(firms)
    return Timed(rates[["gordon", "gls", "ct", "mpeg", "oj"]], perf_counter() - started)


def events(job: Job) -> Timed:
    """With the five tests, for the window and for each day."""
    from fbrun_events import event_study

    _warm_up("ridge", {})
    started = perf_counter()
    results = event_study(job.data, job.options["events"], market="vwretd")
    return Timed(results.files["events.csv"][["car"]], perf_counter() - started)


if __name__ == "__main__":
    serve(
        dict.fromkeys(["ridge", "gbm", "rf", "mlp", "xgb_gbm"], walk)
        | {"command": command, "plain": plain}
        | {"regressions": regressions, "daily": daily, "wrds": wrds, "icc": icc, "events": events}
    )
