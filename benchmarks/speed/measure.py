"""Running one contender in a process of its own, and watching its memory."""

import json
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from time import perf_counter

import pandas as pd
import psutil

from contender import Job

_SAMPLING_SECONDS = 0.5
_SHORT_SECONDS = 25


@dataclass(frozen=True)
class Measured:
    seconds: float
    fitting: float | None
    peak: float  # bytes of proportional set size, summed over the process and its children
    results: pd.DataFrame


def measured(python: str, script: str, job: Job, repeats: int) -> Measured:
    """The quickest of a few runs, if they are short: fresh memory can cost a virtual machine seconds."""
    started, runs = perf_counter(), [_once(python, script, job)]
    if perf_counter() - started < _SHORT_SECONDS:
        runs += [_once(python, script, job) for _ in range(repeats - 1)]
    return replace(min(runs, key=lambda run: run.seconds), peak=max(run.peak for run in runs))


def _once(python: str, script: str, job: Job) -> Measured:
    with tempfile.TemporaryDirectory(dir=job.folder) as folder:
        line = [python, str(Path(__file__).with_name(script)), json.dumps(asdict(replace(job, folder=folder)))]
        process, peak = subprocess.Popen(line, cwd=folder), 0.0
        while process.poll() is None:
            peak = max(peak, _memory(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SAMPLING_SECONDS)
        if process.returncode:
            raise SystemExit(f"{job.contender} failed: see above.")
        seconds, fitting = json.loads(Path(folder, "seconds").read_text())
        return Measured(seconds, fitting, peak, pd.read_parquet(Path(folder, "results.parquet")))


def _memory(pid: int) -> float:
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        usage = [process.memory_full_info() for process in (parent, *parent.children(recursive=True))]
        return sum(getattr(each, "pss", each.uss) for each in usage)
    return 0
