"""What both sides of a comparison share: the job that they are handed, and how they answer."""

import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Job:
    contender: str
    folder: str
    data: str = ""
    predictors: list[str] = field(default_factory=list)
    windows: dict[str, int | None] = field(default_factory=dict)  # months by horizon; None expands
    refit: int = 1
    options: dict[str, Any] = field(default_factory=dict)
    sample: int | None = None  # how many events, or windows of each horizon, a slow baseline really fits


@dataclass(frozen=True)
class Timed:
    results: pd.DataFrame
    seconds: float
    fitting: float | None = None  # of those, the seconds after the data was read and filled


def serve(contenders: Mapping[str, Callable[[Job], Timed]]) -> None:
    """Run the job named on the command line, and leave its seconds and its results in its folder."""
    job = Job(**json.loads(sys.argv[1]))
    timed = contenders[job.contender](job)
    timed.results.to_parquet(Path(job.folder) / "results.parquet")
    (Path(job.folder) / "seconds").write_text(json.dumps([timed.seconds, timed.fitting]))
