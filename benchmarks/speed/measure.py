"""Running one contender in a process of its own, and watching its memory."""

import json
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pandas as pd
import psutil
from contender import Job

_SAMPLING_SECONDS = 0.2


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak: float  # bytes of proportional set size, summed over the process and its children
    results: pd.DataFrame


def measured(python: str, script: str, job: Job) -> Measured:
    with tempfile.TemporaryDirectory(dir=job.folder) as folder:
        line = [python, str(Path(__file__).with_name(script)), json.dumps(asdict(replace(job, folder=folder)))]
        process, peak = subprocess.Popen(line, cwd=folder), 0.0
        while process.poll() is None:
            peak = max(peak, _memory(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SAMPLING_SECONDS)
        if process.returncode:
            raise SystemExit(f"{job.contender} failed: see above.")
        return Measured(float(Path(folder, "seconds").read_text()), peak, pd.read_parquet(Path(folder, "results.parquet")))


def _memory(pid: int) -> float:
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        usage = [process.memory_full_info() for process in (parent, *parent.children(recursive=True))]
        return sum(getattr(each, "pss", each.uss) for each in usage)
    return 0
