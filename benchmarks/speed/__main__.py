"""Time each workload beside its baselines: python benchmarks/speed [SUITE ...]. Nothing else should be running."""

import os
import platform
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd

from contender import Job
from daily import Daily
from firms import Firms, regression_sample
from markets import write_market
from measure import Measured, measured
from workloads import PAPER_WINDOWS, SUITES, Baseline, Market, Workload

_HERE = Path(__file__).parent
_COLUMNS = "Work", "Baseline", "fbrun, s", "Baseline, s", "Ratio", "Fits alone", "Peak GB", "Accuracy"


@click.command(help=__doc__)
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option("--quick", is_flag=True, help="Smaller inputs, on which fixed costs weigh more.")
@click.option("--only", default="", metavar="TEXT", help="Only workloads whose name starts with this.")
@click.option("--peers", metavar="PYTHON", help="An interpreter that has the baselines. Default: install one.")
def main(suites: tuple[str, ...], quick: bool, only: str, peers: str | None) -> None:
    peers, repeats = peers or _install_peers(), 1 if quick else 2
    print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}\n")
    _line(*_COLUMNS)
    _line(*["---"] * len(_COLUMNS))
    workloads = [each for suite in suites or ["peers"] for each in SUITES[suite](quick) if each.name.startswith(only)]
    with tempfile.TemporaryDirectory() as folder:
        for workload in workloads:
            job = _job(workload, Path(folder))
            ours = measured(sys.executable, "ours.py", job, repeats)
            if not workload.baselines:
                _line(workload.name, "", f"{ours.seconds:.3g}", "", "", "", f"{ours.peak / 1e9:.2f}", "")
            for baseline in workload.baselines:
                options = {} if workload.contender == "command" else job.options
                theirs = replace(job, contender=baseline.name, sample=baseline.sample, options=options)
                _compare(workload, baseline, ours, measured(peers, "peers.py", theirs, repeats))


def _install_peers() -> str:
    """Apart from fbrun, since mlforecast needs an older pandas."""
    python = _HERE / ".peers" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", _HERE / ".peers"], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "-r", _HERE / "peers.txt"], check=True)
    return str(python.absolute())


def _job(workload: Workload, folder: Path) -> Job:
    data, job = workload.data, Job(workload.contender, str(folder), refit=workload.refit, options=workload.options)
    if data is None:
        return job
    if isinstance(data, Market):
        returns, events = write_market(folder, **vars(data))
        return replace(job, data=str(returns), options={"events": str(events)})
    if isinstance(data, Daily):
        data.write(folder / "daily.parquet")
        return replace(job, data=str(folder / "daily.parquet"))
    if not isinstance(data, Firms):
        np.savez(path := folder / "sample.npz", **regression_sample(*data))
        return replace(job, data=str(path))
    if not (path := folder / f"{hash(data):x}.parquet").exists():
        data.write(path)
    rolling = dict.fromkeys(data.horizons, 120) if workload.contender == "mlp" else PAPER_WINDOWS
    windows = {str(horizon): None if workload.expanding else rolling[horizon] for horizon in data.horizons}
    return replace(job, data=str(path), predictors=[f"x{n:03}" for n in range(data.predictors)], windows=windows)


def _compare(workload: Workload, baseline: Baseline, ours: Measured, theirs: Measured) -> None:
    name = baseline.name + f" ({baseline.sample} {'events' if workload.contender == 'events' else 'windows'})" * bool(
        baseline.sample
    )
    times = f"{ours.seconds:.3g}", f"{theirs.seconds:,.{0 if theirs.seconds > 100 else 1}f}"
    ratio = f"{theirs.seconds / ours.seconds:.3g}"
    alone = f"{theirs.fitting / ours.fitting:.3g}" if ours.fitting and theirs.fitting else ""
    memory = f"{ours.peak / 1e9:.1f} v {theirs.peak / 1e9:.1f}"
    _line(workload.name, name, *times, ratio, alone, memory, _accuracy(ours.results, theirs.results))


def _accuracy(ours: pd.DataFrame, theirs: pd.DataFrame) -> str:
    if theirs.empty:
        return ""
    if "gls" in ours:
        one_only = (ours.isna() != theirs.isna()).sum(axis=None)
        return f"rates within {(ours - theirs).abs().max(axis=None):.0e}; {one_only} found by one only"
    if "car" in ours:
        gaps = (ours.car[: len(theirs)] - theirs.car).abs()
        return f"CARs within {gaps.max():.0e}; {(gaps.isna() != theirs.car.isna()).sum()} found by one only"
    if "estimate" in ours:
        return f"slopes within {np.abs(ours.estimate.to_numpy() - theirs.estimate.to_numpy()).max():.0e}"
    dated = (rows.astype({"origin": "datetime64[s]"}) for rows in (ours, theirs))
    both = pd.merge(*dated, on=["firm", "origin", "horizon"], suffixes=("", "_theirs"))
    mse, their_mse = (np.mean((both.actual - both[name]) ** 2) for name in ("forecast", "forecast_theirs"))
    return f"MSE {mse / their_mse - 1:+.1%}"


def _line(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


main()
