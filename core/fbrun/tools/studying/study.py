"""`fbrun.study`: a paper's tables and figures in one call."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any, Unpack

import pandas as pd

from fbrun.base.errors import InputError, NotApplicable
from fbrun.base.messages import suggest
from fbrun.base.naming import Naming
from fbrun.base.settings import Grid, checked
from fbrun.base.settings.grid import FOR_A_STUDYS_REPORT, FOR_EVERY_GRID_OF_A_STUDY
from fbrun.base.settings.keywords import StudyKeywords
from fbrun.base.settings.signatures import showing
from fbrun.config.building import Builder
from fbrun.config.registry import load_catalog
from fbrun.contracts.exhibits import Exhibit, Report, attrition_table
from fbrun.contracts.options import options_of
from fbrun.contracts.source import Inputs
from fbrun.contracts.study import Bench, Study
from fbrun.report import headings, output
from fbrun.report.rows import summary
from fbrun.report.sample import outcome_in_words
from fbrun.runner.job import no_effect, resolved
from fbrun.runner.loading import DataChoice, labelled
from fbrun.runner.manifest import DataRecord, describe_all, described, manifest
from fbrun.runner.progress import progress_bars
from fbrun.runner.results import Results
from fbrun.tools.studying.bench import FOR_EVERY_FILE, Request, SharedBench
from fbrun.tools.studying.verdicts import claims_exhibit
from fbrun.walk.cache.folder import locate

_Makers = Mapping[str, Callable[[Bench], Exhibit]]


@showing(StudyKeywords)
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
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    export_sample: bool = False,
    **settings: Unpack[StudyKeywords],
) -> Results:
    """Make a paper's tables and figures.

    Parameters
    ----------
    name : str or Study
    data : DataFrame, path, str or Source
        By default, the study's own source.
    tables : list
        Only these, as in [3, "OA4", "figure1"].
    published : bool
        Set the published values beside the estimates.
    options, registry, out, cache, jobs, scheduler, progress, export_sample
        As for `run`. The study itself chooses the forecasters, tests, splits and horizons.

    Returns
    -------
    Results
    """
    started, catalog = perf_counter(), load_catalog(registry)
    allowed = list(StudyKeywords.__annotations__)
    for key in settings.keys() - set(allowed):
        raise InputError(f"A study takes no setting '{key}'. {suggest(key, allowed)}")
    plan, dataset = resolved(catalog, "default", settings)
    own_options = {f"study.{name}.published": True} if published else {}
    builder = Builder(catalog, {**own_options, **(options or {})})
    ((label, plugin),) = builder.build_all("study", name).items()
    builder.unused_options()  # a mistake in one is refused now
    if plugin.data is None and (data is not None or dataset.model_fields_set - FOR_EVERY_FILE):
        raise InputError(f"The study {label} takes no data. Leave out --data, and the flags that describe it.")
    makers = _chosen(plugin.exhibits(), tables)
    folder = None if out is None else Path(out)
    if folder:
        output.check_folder(folder, catalog.registry, *output.paths_in(options_of(plugin)))

    typed = checked(Grid, {key: settings.get(key) for key in FOR_A_STUDYS_REPORT if key in settings})
    naming = Naming(typed.labels, typed.digits)  # the registry's default grid has no say in a study
    shared = {key: value for key, value in settings.items() if key in FOR_EVERY_GRID_OF_A_STUDY}
    request = Request(
        data=plugin.data if data is None else data,
        dataset=dataset,
        defaults=plugin.dataset,
        source_options=plugin.source_options,
        builder=builder,
        for_every_grid=shared | {"jobs": jobs, "scheduler": scheduler},
        cache=locate(cache),
        out=folder,
        export_sample=export_sample,
    )
    with progress_bars(shown=progress) as bars, naming.applied():
        bench = SharedBench(request, plan.seed, Inputs(plan.seed, dataset), bars)
        if progress:
            plugin.plan(bench, list(makers))
            bench.timetable.show()
        exhibits = [_made(title, make, bench) for title, make in bars.track(makers.items(), description="tables")]
    results = _results(label, plugin, bench, exhibits, naming, perf_counter() - started)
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


def _results(
    name: str, plugin: Study, bench: SharedBench, exhibits: list[Exhibit], naming: Naming, seconds: float
) -> Results:
    builder, has_panel = bench.request.builder, plugin.data is not None
    if has_panel:
        data, ledger, sources = DataRecord.of(bench.data), bench.panel_ledger(), bench.data.sources
    else:
        origin, simulated = plugin.origin()
        data, ledger, sources = DataRecord(labelled(origin, simulated), simulated), bench.inputs.ledger, {}
    data = replace(data, files=data.files | bench.inputs.files)
    for option in builder.unused_options():
        ledger.note(no_effect(option))
    record = manifest(builder.catalog, data, bench.seed, ledger, list(bench.engines.values())) | {
        "study": {"name": name, **described(plugin)},
        "source": describe_all(sources),
        "grids": bench.grid_records,
        "timings": {"total": seconds},
    }

    attrition = ledger.attrition()
    users_labels = naming.labels
    if has_panel:
        naming = replace(naming, labels={**bench.data.labels, **users_labels})
    with naming.applied():
        sample = _sample(bench) if has_panel else {}
    exhibits = headings.relabelled([*claims_exhibit(plugin, bench, exhibits, data.simulated), *exhibits], naming)
    report = Report(
        title=plugin.title,
        data=data.label,
        simulated=data.simulated,
        exhibits=exhibits,
        sample=sample | bench.sample,
        introduction=[plugin.background] if plugin.background else [],
        setup=_setup(bench, is_seeded=has_panel or data.simulated),
        notes=ledger.notes,
        preamble=plugin.preamble,
        attrition=attrition_table(attrition) if len(attrition) else None,
        rows=summary(attrition),
        warnings=[*ledger.warnings, *headings.unused(users_labels, naming)],
    )
    return Results(
        estimates=bench.all_estimates().assign(data=data.label),
        attrition=attrition,
        manifest=record,
        files=bench.files,
        _forecasts=bench.all_forecasts(),
        _lay_out=lambda: report,
    )


def _sample(bench: SharedBench) -> dict[str, str]:
    scale = bench.request.for_every_grid.get("scale")
    outcome = outcome_in_words(bench.panel.outcome_column, bench.panel.frequency, scale)
    return {"Outcome": outcome, **bench.extent.in_words()}


def _setup(bench: SharedBench, is_seeded: bool) -> dict[str, str]:
    setup = {"Seed": str(bench.seed)} if is_seeded else {}
    if any(engine.predictors for engine in bench.engines.values()):
        setup["Training"] = bench.panel.training
    return setup
