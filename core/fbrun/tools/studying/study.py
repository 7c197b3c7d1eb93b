"""`fbrun.study`: a paper's tables and figures in one call."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

import pandas as pd

from fbrun.base.errors import InputError, NotApplicable
from fbrun.base.messages import suggest
from fbrun.base.settings import Dataset
from fbrun.config.registry import load_catalog
from fbrun.config.selection import Selection
from fbrun.contracts.exhibits import Exhibit, Report, attrition_table
from fbrun.contracts.options import options_of
from fbrun.contracts.study import Study
from fbrun.report import output
from fbrun.report.rows import summary
from fbrun.runner.cells import as_table
from fbrun.runner.job import no_effect, progress_bars, resolved
from fbrun.runner.loading import DataChoice, labelled
from fbrun.runner.manifest import about_data, described, provenance
from fbrun.runner.results import Results
from fbrun.tools.studying.bench import READING, Bench, Request
from fbrun.walk.cache.folder import locate

_Makers = Mapping[str, Callable[[Bench], Exhibit]]
_FOR_EVERY_GRID = ("start", "until", "scale", "winsorize_sample", "common_rows", "device", "jobs", "scheduler")


def study(
    name: str | Study,
    data: DataChoice = None,
    *,
    tables: str | int | Sequence[str | int] = (),
    published: bool = False,
    options: Mapping[str, Any] | None = None,
    registry: str | Path | None = None,
    out: str | Path | None = None,
    cache: bool | str | Path = True,
    progress: bool = False,
    export_sample: bool = False,
    **settings: Any,
) -> Results:
    """Run a study, or those of its `tables` that are named, such as [3, "OA4", "figure1"].

    The other arguments are `fbrun.run`'s, but for those that the study itself decides, such as the forecasters.
    """
    started, catalog = perf_counter(), load_catalog(registry)
    allowed = {*_FOR_EVERY_GRID, "seed", *Dataset.model_fields}
    for key in settings.keys() - allowed:
        raise InputError(f"A study takes no setting '{key}'. {suggest(key, sorted(allowed))}")
    plan, dataset = resolved(
        catalog, "default", {key: settings[key] for key in settings.keys() - {"jobs", "scheduler"}}
    )
    own = {f"study.{name}.published": True} if published else {}
    selection = Selection(catalog, {**own, **(options or {})})
    (label,) = selection.choose("study", name)
    plugin: Study = selection.plugins["study"][label]
    selection.unused_settings()  # a mistake in one is refused now
    if plugin.data is None and (data is not None or dataset.model_fields_set - READING):
        raise InputError(f"The study {label} takes no data. Leave out --data, and the flags that describe it.")
    makers, folder = _chosen(plugin.exhibits(), tables), None if out is None else Path(out)
    if folder:
        output.check_folder(folder, catalog.registry, *output.paths_in(options_of(plugin)))

    shared = {key: settings[key] for key in _FOR_EVERY_GRID if key in settings}
    wanted = plugin.data if data is None else data, dataset, plugin.dataset, selection, plan.seed, shared
    with progress_bars(shown=progress) as bars:
        bench = Bench(Request(*wanted, locate(cache), folder, export_sample), bars)
        exhibits = [_made(title, make, bench) for title, make in bars.track(makers.items(), description="tables")]
    results = _results(plugin, bench, exhibits, {"study": {"name": label, **described(plugin)}}, started)
    if not any(exhibit.panels or exhibit.charts for exhibit in exhibits) and not results.failures:
        reasons = dict.fromkeys(note for exhibit in exhibits for note in exhibit.notes)
        raise InputError(" ".join(["No table could be made.", *list(reasons)[:3]]))
    if folder and results.has_estimates:
        results.save(folder)
    return results


def _chosen(makers: _Makers, tables: str | int | Sequence[str | int]) -> _Makers:
    def short(label: object) -> str:
        return str(label).partition(":")[0].lower().replace(" ", "").removeprefix("table")

    wanted = [short(each) for each in ([tables] if isinstance(tables, str | int) else tables)]
    for unknown in set(wanted) - set(map(short, makers)):
        raise InputError(f"This study has no table '{unknown}'. Choose from: {', '.join(map(short, makers))}.")
    return {title: make for title, make in makers.items() if not wanted or short(title) in wanted}


def _made(title: str, make: Callable[[Bench], Exhibit], bench: Bench) -> Exhibit:
    """No exhibit can take another down."""
    try:
        return replace(make(bench), title=title)
    except InputError:
        raise
    except NotApplicable as reason:
        status, note = "not_applicable", f"Not made. {reason}"
    except Exception as error:
        logging.getLogger("fbrun").warning("%s failed", title, exc_info=error)
        status, note = "failed", f"{title.partition(':')[0]} failed: {type(error).__name__}: {error}"
    bench.record(title.partition(":")[0], pd.DataFrame([{"status": status, "note": note}]))
    return Exhibit(title, notes=[note], findings=[note])


def _results(plugin: Study, bench: Bench, exhibits: list[Exhibit], about: dict[str, Any], started: float) -> Results:
    request, has_data = bench._request, plugin.data is not None
    label, simulated = plugin.origin()
    own: dict[str, Any] = {"label": labelled(label, simulated), "simulated": simulated, "files": {}}
    data = about_data(bench._data) if has_data else own
    data["files"] |= bench.inputs.files
    ledger = bench.panel.ledger if has_data else bench.inputs.ledger
    attrition = ledger.attrition()
    notes = [
        *(bench._notes() if has_data else bench.inputs.ledger.notes),
        *map(no_effect, request.selection.unused_settings()),
    ]
    models = [model for engine in bench._engines.values() for model in engine.models.values()]
    kept = ("dataset", "grid", "plugins", "sweep", "device", "cache", "timings")
    manifest = provenance(request.selection.catalog, models) | about
    manifest |= {
        "data": data,
        "seed": request.seed,
        "source": {name: described(source) for name, source in request.selection.plugins["source"].items()},
        "grids": {name: {key: each[key] for key in kept} for name, each in bench._manifests.items()},
        "timings": {"total": perf_counter() - started},
        "notes": notes,
        "warnings": ledger.warnings,
        "rows": attrition.to_dict("records"),
        "details": [each for engine in bench._engines.values() for each in engine.details],
    }
    parts = [rows.assign(grid=name) for name, rows in bench._estimates.items()]
    estimates = (pd.concat(parts, ignore_index=True) if parts else as_table([])).assign(data=data["label"])
    setup = {"Seed": str(request.seed)} if has_data or simulated else {}
    if trained := next((each["dataset"] for each in bench._manifests.values() if each["dataset"]["predictors"]), None):
        setup["Training"] = f"{trained['window']} window, refitted every {trained['refit']}"
    lost = attrition_table(attrition) if len(attrition) else None
    report = Report(
        plugin.title, str(data["label"]), bool(data["simulated"]), exhibits, setup, notes, plugin.preamble, lost
    )
    report = replace(report, rows=summary(attrition), warnings=ledger.warnings)
    return Results(estimates, bench._all_forecasts(), attrition, manifest, lambda: report, bench._files)
