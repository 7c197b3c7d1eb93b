"""The bench that a study is handed: grids that share one reading of the data, and their forecasts."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import Any

import pandas as pd
from rich.progress import Progress

from fbrun.base.errors import NotApplicable
from fbrun.base.ledger import Ledger
from fbrun.base.settings import Dataset, FileFormat
from fbrun.config.building import Builder
from fbrun.contracts.estimate import Estimate
from fbrun.contracts.source import Inputs, Source
from fbrun.contracts.study import Bench
from fbrun.contracts.variant import Variant
from fbrun.data.panels.panel import Panel
from fbrun.data.panels.predictors import AS_THE_RUN
from fbrun.report import output
from fbrun.report.sample import Extent
from fbrun.runner.cells import as_table
from fbrun.runner.execution import execute, forecasts_needed
from fbrun.runner.forecasts import Forecasts
from fbrun.runner.job import Job, no_effect, prepare, scaled_by
from fbrun.runner.loading import Data, DataChoice, load
from fbrun.runner.manifest import GRID_KEYS, described
from fbrun.runner.results import Results
from fbrun.walk.cache.shelves import Cache
from fbrun.walk.engine import Engine
from fbrun.walk.timetable import Timetable

FOR_EVERY_FILE = set(FileFormat.model_fields) - {"sheet"}
_Predictors = tuple[str, ...] | None  # None for the data's own
_MANY_ROWS = 100_000  # with fewer, trial fits would add more to the wait than they tell of it
_log = logging.getLogger("fbrun")


@dataclass(frozen=True)
class Request:
    """What the user asked of a study."""

    data: DataChoice
    dataset: Dataset
    defaults: Dataset  # the study's own
    source_options: Mapping[type[Source], Mapping[str, Any]]  # the study's own
    builder: Builder
    for_every_grid: Mapping[str, Any]
    cache: Path | None
    out: Path | None
    export_sample: bool


def _with_source_options(builder: Builder, options: Mapping[Any, Mapping[str, Any]]) -> Builder:
    """A builder whose sources, by class, have these options wherever neither the registry nor the user sets them."""
    entries = builder.catalog.entries
    sources = {
        name: replace(entry, options={**options.get(entry.plugin, {}), **entry.options})
        for name, entry in entries["source"].items()
    }
    return replace(builder, catalog=replace(builder.catalog, entries=entries | {"source": sources}))


@dataclass
class SharedBench(Bench):
    request: Request
    seed: int
    inputs: Inputs
    progress: Progress
    sample: dict[str, str] = field(default_factory=dict)
    extent: Extent = field(default_factory=Extent)  # of all the grids on the study's data
    estimates: dict[str, pd.DataFrame] = field(default_factory=dict)  # by grid
    grid_records: dict[str, dict[str, Any]] = field(default_factory=dict)
    files: dict[str, output.Content] = field(default_factory=dict)
    engines: dict[_Predictors, Engine] = field(default_factory=dict)
    _forecasts: dict[tuple[str, int], pd.DataFrame] = field(default_factory=dict)
    _outdated: set[str] = field(default_factory=set)  # notes that held for one grid, but not for the study

    @cached_property
    def data(self) -> Data:
        request = self.request
        builder = _with_source_options(request.builder, request.source_options)
        data = load(request.data, request.dataset, builder, self.seed, request.defaults)
        if request.out is not None:
            output.check_folder(request.out, data.path, *map(Path, data.files))
        return data

    @property
    def panel(self) -> Panel:
        return self.data.panel

    @property
    def source(self) -> Source | None:
        return self.data.source

    def build_source(self, name: str, options: Mapping[str, Any] | None = None) -> Source:
        builder = self.request.builder
        kind, _ = builder.class_and_options("source", name, name)
        source: Source = _with_source_options(builder, {kind: options or {}}).build("source", name, name)
        return source

    def chosen_predictors(self, horizon: int) -> tuple[str, ...]:
        engine = self.engines.get(None)
        tally = engine.planner.tallies.get(AS_THE_RUN) if engine else None
        return tally.chosen[horizon][-1] if tally and tally.chosen else self.panel.predictors

    def forecasts(self, name: str, horizon: int) -> pd.DataFrame:
        parts = [(name, self._forecasts[name, horizon])] if (name, horizon) in self._forecasts else []
        return Forecasts(parts, Forecasts.labels_of(self.panel)).table()

    def table(self, name: str, holding: str) -> pd.DataFrame:
        if name not in self.data.tables:
            raise NotApplicable(f"The data comes with no {name} table: {holding}")
        return Inputs(tables=self.data.tables).table(name)

    def grid(self, name: str, predictors: Sequence[str] | None = None, **settings: Any) -> pd.DataFrame:
        if name not in self.estimates:
            job, engine = self._job_and_engine(predictors, settings)
            self._keep(name, execute(job, engine, perf_counter(), self.request.export_sample))
            self._outdated.update(engine.notes())
            # A long sweep's forecasts would fill the memory.
            engine.forget([tested for tested in job.lineup if isinstance(tested, Variant)])
        estimates = self.estimates[name]
        if not (estimates.status == "ok").any():
            raise NotApplicable(" ".join(estimates.note.unique()[:2]))
        return estimates

    def expect(self, predictors: Sequence[str] | None = None, **settings: Any) -> None:
        if len(self.panel.records) < _MANY_ROWS:
            return
        job, engine = self._job_and_engine(predictors, settings)
        for horizon, names in forecasts_needed(job).items():
            try:
                self.timetable.expect(engine, names, horizon)
            except Exception:  # the grid itself will say what is wrong
                _log.debug("a trial fit failed", exc_info=True)
        engine.planner.release()

    @cached_property
    def timetable(self) -> Timetable:
        return Timetable(self.progress)

    def run(self, data: DataChoice, cached: bool = False, **settings: Any) -> Results:
        reading = self.request.dataset.model_dump(include=FOR_EVERY_FILE, exclude_unset=True)
        job = self._job(data, reading | settings)
        self.inputs.files.update(job.data.files)
        if job.data.path:
            self.inputs.files[str(job.data.path)] = job.data.sha256
        engine = job.engine(job.data.panel, self.progress, self.request.cache if cached else None)
        return execute(job, engine, perf_counter())

    def record(self, name: str, estimates: pd.DataFrame) -> None:
        blank = vars(Estimate(spec="", headline=False)) | {"rests_on_few_rows": None}
        rows = [blank | {str(key): value for key, value in row.items()} for row in estimates.to_dict("records")]
        self.estimates[name] = as_table(rows)

    def save(self, name: str, table: pd.DataFrame) -> None:
        self.files[name] = table

    def panel_ledger(self) -> Ledger:
        """With the notes that hold for the study as a whole."""
        notes = [note for note in self.panel.ledger.notes if note not in self._outdated]
        for predictors, engine in self.engines.items():
            prefix = f"With {len(predictors)} predictors only: " if predictors else ""
            notes += [prefix + note for note in engine.notes()]
        return replace(self.panel.ledger, notes=notes)

    def all_estimates(self) -> pd.DataFrame:
        grids = [rows.assign(grid=grid) for grid, rows in self.estimates.items()]
        return pd.concat(grids, ignore_index=True) if grids else as_table([])

    def all_forecasts(self) -> Forecasts:
        parts = [(name, rows) for (name, _), rows in self._forecasts.items()]
        return Forecasts(parts, Forecasts.labels_of(self.panel) if parts else {})

    def _job_and_engine(self, predictors: Sequence[str] | None, settings: dict[str, Any]) -> tuple[Job, Engine]:
        key = None if predictors is None else tuple(predictors)
        data = self.data if key is None else replace(self.data, panel=self.panel.with_predictors(key))
        job = self._job(data, settings)
        return job, self._engine(job, key)

    def _job(self, data: DataChoice, settings: dict[str, Any]) -> Job:
        request = self.request
        options = {**self._inherited_options(settings), **settings.get("options", {}), **request.builder.options}
        settings = {"splits": "full", "seed": self.seed, **settings, **request.for_every_grid, "options": options}
        job = prepare(data, catalog=request.builder.catalog, **settings)
        request.builder.applied.update(job.applied_options)
        self._outdated.update(map(no_effect, options))
        if job.plan.scale and "scale" not in request.for_every_grid:
            self._outdated.add(scaled_by(job.plan.scale))
        return job

    def _inherited_options(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """What the user sets for a plugin holds too where the study runs it under another name."""
        renamed: list[tuple[str, Any]] = []
        for kind in ("forecasters", "tests", "splits"):
            if isinstance(settings.get(kind), Mapping):
                renamed += settings[kind].items()
        inherited: dict[str, Any] = {}
        for key, value in self.request.builder.options.items():
            owner, _, option = key.rpartition(".")
            inherited |= {f"{alias}.{option}": value for alias, choice in renamed if choice == owner}
        return inherited

    def _engine(self, job: Job, key: _Predictors) -> Engine:
        if key not in self.engines:
            self.engines[key] = job.engine(job.data.panel, self.progress, self.request.cache)
        engine = self.engines[key]
        for other in self.engines.values():
            for name in job.models.keys() & other.models.keys():
                model = job.models[name]
                has_other_predictors = other is not engine and model.trains and model.inputs() is None
                if has_other_predictors or described(model) != described(other.models[name]):
                    raise ValueError(f"the study has two different forecasters called '{name}'")
        engine.models = {**engine.models, **job.models}
        engine.choices = {**engine.choices, **job.choices}
        engine.cache = Cache(self.request.cache, job.models)
        return engine

    def _keep(self, name: str, results: Results) -> None:
        self.estimates[name] = results.estimates
        self.extent = self.extent.joined(results._extent)
        self.grid_records[name] = {key: results.manifest[key] for key in GRID_KEYS}
        self.files |= {file.replace("/", f"/{name}/", 1): content for file, content in results.files.items()}
        for forecaster, rows in results._forecasts.parts:
            if not isinstance(forecaster, Variant):
                self._forecasts[forecaster, int(rows.horizon.iloc[0])] = rows
