"""What a study works with: grids that share one reading of the data, and their forecasts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import Any

import pandas as pd
from rich.progress import Progress

from fbrun.base.errors import NotApplicable
from fbrun.base.settings import Dataset
from fbrun.config.selection import Selection
from fbrun.contracts.source import Inputs, Source
from fbrun.data.panels.panel import Panel
from fbrun.report import output
from fbrun.runner.api import execute
from fbrun.runner.cells import as_table
from fbrun.runner.forecasts import Forecasts
from fbrun.runner.job import Job, no_effect, prepare, scaled_by
from fbrun.runner.loading import Data, DataChoice, load
from fbrun.runner.manifest import described
from fbrun.runner.results import Results
from fbrun.walk.cache.shelves import Cache
from fbrun.walk.engine import Engine

READING = {"encoding", "decimal", "date_format", "missing"}


@dataclass(frozen=True)
class Request:
    """What the user asked of a study."""

    data: DataChoice
    dataset: Dataset
    defaults: Dataset
    selection: Selection
    seed: int
    shared: Mapping[str, Any]  # settings for every grid
    cache: Path | None
    out: Path | None
    export_sample: bool


@dataclass
class Bench:
    _request: Request
    progress: Progress
    _estimates: dict[str, pd.DataFrame] = field(default_factory=dict)
    _manifests: dict[str, dict[str, Any]] = field(default_factory=dict)
    _files: dict[str, output.Content] = field(default_factory=dict)
    _engines: dict[tuple[str, ...] | None, Engine] = field(default_factory=dict)  # by any other set of predictors
    _forecasts: dict[tuple[str, int], pd.DataFrame] = field(default_factory=dict)
    _outdated: set[str] = field(default_factory=set)  # notes that held for one grid, but not for the study

    @property
    def seed(self) -> int:
        return self._request.seed

    @cached_property
    def inputs(self) -> Inputs:
        """For a study with no panel: how it reads its own files, and counts the rows that it drops."""
        return Inputs(self.seed, self._request.dataset)

    @property
    def panel(self) -> Panel:
        return self._data.panel

    @property
    def source(self) -> Source | None:
        """The plugin that the data came from, if any did."""
        return self._data.source

    def chosen_predictors(self, horizon: int) -> tuple[str, ...]:
        """Those of the last window fitted on the data's own predictors."""
        tallies = self._engines[None].tallies if None in self._engines else {}
        return tallies[None].chosen[horizon][-1] if None in tallies and tallies[None].chosen else self.panel.predictors

    def forecasts(self, name: str, horizon: int) -> pd.DataFrame:
        """The rows of forecasts.parquet that an earlier grid made."""
        parts = [(name, "", self._forecasts[name, horizon])] if (name, horizon) in self._forecasts else []
        return Forecasts(parts, Forecasts.labels_of(self.panel)).table()

    def table(self, name: str, holding: str) -> pd.DataFrame:
        """A further table that the source made. `holding` says what it is, in case there is none."""
        if name not in self._data.tables:
            raise NotApplicable(f"The data comes with no {name} table: {holding}")
        return self._data.tables[name]

    def grid(self, name: str, predictors: Sequence[str] | None = None, **settings: Any) -> pd.DataFrame:
        """The estimates of a grid on the study's data. It takes `fbrun.run`'s keywords, and the user's override them.

        A grid runs once for each `name`, and a forecaster once for all grids.
        """
        if name not in self._estimates:
            key = None if predictors is None else tuple(predictors)
            data = self._data if key is None else replace(self._data, panel=self.panel.with_predictors(key))
            job = self._job(data, settings)
            engine = self._engine(job, key)
            results = execute(job, engine, perf_counter(), self._request.export_sample)
            self._keep(name, results)
            self._outdated.update(engine.notes())
            engine.forget(job.selection.variants)  # a long sweep's forecasts would fill the memory
        found = self._estimates[name]
        if not (found.status == "ok").any():
            raise NotApplicable(" ".join(found.note.unique()[:2]))
        return found

    def run(self, data: DataChoice, cached: bool = False, **settings: Any) -> Results:
        """A grid on other data. Its estimates are kept only if they are passed to `record`."""
        reading = self._request.dataset.model_dump(include=READING, exclude_unset=True)
        job = self._job(data, reading | settings)
        self.inputs.files.update(job.data.files)
        if job.data.path:
            self.inputs.files[str(job.data.path)] = job.data.sha256
        return execute(
            job, job.engine(job.data.panel, self.progress, self._request.cache if cached else None), perf_counter()
        )

    def record(self, name: str, estimates: pd.DataFrame) -> None:
        """Add rows to results.csv. They may lack any of its columns."""
        blank = dict.fromkeys(("versus", "spec", "term", "hypothesis", "note", "verdict", "inference"), "")
        blank |= {"group": "all", "period": "all", "status": "ok"}
        rows = (
            blank | {"headline": False} | {str(key): value for key, value in row.items()}
            for row in estimates.to_dict("records")
        )
        self._estimates[name] = as_table(rows)

    def save(self, name: str, table: pd.DataFrame) -> None:
        """Add a .csv or .parquet file to the output."""
        self._files[name] = table

    @cached_property
    def _data(self) -> Data:
        request = self._request
        data = load(request.data, request.dataset, request.selection, request.seed, request.defaults)
        if request.out is not None:
            output.check_folder(request.out, data.path, *map(Path, data.files))
        return data

    def _job(self, data: DataChoice, settings: dict[str, Any]) -> Job:
        request, kinds = self._request, (settings.get(kind) for kind in ("forecasters", "tests", "splits"))
        # What the user sets for a plugin holds for the study's variants of it too, unless they say otherwise.
        inherited = {
            f"{alias}.{key.rpartition('.')[2]}": value
            for choices in kinds
            for alias, choice in (choices.items() if isinstance(choices, Mapping) else ())
            for key, value in request.selection.settings.items()
            if key.rpartition(".")[0] == choice
        }
        own = inherited | settings.get("options", {})
        settings = {"splits": "full", **settings, **request.shared, "options": {**own, **request.selection.settings}}
        job = prepare(data, catalog=request.selection.catalog, **{"seed": self.seed, **settings})
        request.selection.applied.update(job.selection.applied)
        self._outdated.update(map(no_effect, settings["options"]))
        if job.plan.scale and "scale" not in request.shared:
            self._outdated.add(scaled_by(job.plan.scale))
        return job

    def _engine(self, job: Job, key: tuple[str, ...] | None) -> Engine:
        if key not in self._engines:
            self._engines[key] = job.engine(job.data.panel, self.progress, self._request.cache)
        engine, models = self._engines[key], job.selection.plugins["forecaster"]
        for other in self._engines.values():
            for name in models.keys() & other.models.keys():
                differs = described(models[name]) != described(other.models[name])
                if differs or (other is not engine and models[name].trains and models[name].inputs() is None):
                    raise ValueError(f"the study has two different forecasters called '{name}'")
        engine.models, engine.cache = {**engine.models, **models}, Cache(self._request.cache, models)
        return engine

    def _keep(self, name: str, results: Results) -> None:
        self._estimates[name], self._manifests[name] = results.estimates, results.manifest
        self._files |= {file.replace("/", f"/{name}/", 1): content for file, content in results.files.items()}
        for forecaster, variant, rows in results._forecasts.parts:
            if not variant:
                self._forecasts[forecaster, int(rows.horizon.iloc[0])] = rows

    def _notes(self) -> list[str]:
        notes = [note for note in self.panel.ledger.notes if note not in self._outdated]
        for key, engine in self._engines.items():
            notes += [f"With {len(key)} predictors only: {note}" if key else note for note in engine.notes()]
        return notes

    def _all_forecasts(self) -> Forecasts:
        parts = [(name, "", rows) for (name, _), rows in self._forecasts.items()]
        return Forecasts(parts, Forecasts.labels_of(self.panel) if parts else {})
