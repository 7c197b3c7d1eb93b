"""`fbrun.check`: what a dataset holds, and what looks wrong with it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from rich.console import RenderableType

from fbrun.base.errors import InputError
from fbrun.base.messages import count
from fbrun.base.settings.keywords import GridKeywords
from fbrun.base.settings.signatures import showing
from fbrun.config.building import Builder
from fbrun.config.registry import load_catalog
from fbrun.contracts.exhibits import TextTable, attrition_table
from fbrun.data.panels.panel import Panel
from fbrun.data.panels.predictors import columns_without_a_role, partly_numeric, reason_to_leave_out
from fbrun.data.screens import leaks, screening, values
from fbrun.formatting import number, whole
from fbrun.report import terminal
from fbrun.report.rows import large_losses
from fbrun.runner.job import resolved
from fbrun.runner.loading import DataChoice, load

_MOST_HORIZONS = 12
_GAPS, _ODD_STEPS = "Gaps in an entity's periods", "Steps that are not whole periods, such as a changed year end"


@dataclass(frozen=True, repr=False, eq=False)
class Description:
    """What `check` returns. Printing it shows all of it.

    Attributes
    ----------
    data : str
    coverage : dict
        The shape, the span and the gaps, in words.
    horizons : DataFrame
        For each horizon: the possible forecasts, how many have an outcome, and their first and last origins.
    columns : DataFrame
        For the outcome, given forecasts, predictors and unused numbers: missing values, range, and wild values.
    attrition : DataFrame
        The rows lost in reading, with the reason.
    notes : list of str
        How the data was read.
    warnings : list of str
        All that looks wrong, the objections first.
    objections : list of str
        What would stop a run.
    """

    data: str
    coverage: dict[str, str]
    horizons: pd.DataFrame
    columns: pd.DataFrame
    attrition: pd.DataFrame
    notes: list[str]
    warnings: list[str]
    objections: list[str]
    _panel: Panel

    @property
    def table(self) -> pd.DataFrame:
        """The data as read or built, with any derived columns."""
        table = self._panel.table
        columns = {name: table.fetch(at).reset_index(drop=True) for at, name in enumerate(table.columns) if name}
        return pd.DataFrame(columns, copy=False)

    def save(self, file: str | Path) -> None:
        """Write `table` to a new Parquet file."""
        path, table = Path(file), self.table
        if path.exists() or path.suffix != ".parquet":
            raise InputError(f"Cannot save to {path}. Name a file that ends in .parquet and does not exist yet.")
        table.attrs = {"data": self.data}
        try:
            table.astype({name: "str" for name in table if table[name].dtype == object}).to_parquet(path, index=False)
        except OSError as error:
            with suppress(OSError):
                path.unlink()
            raise InputError(f"Cannot save to {path}: {error}. Choose another place.") from error

    def parts(self) -> Iterator[RenderableType]:
        """The pieces that a terminal prints."""
        yield from terminal.lines([f"Data: {self.data}"], "bold")
        yield from terminal.lines(f"{key}: {text}" for key, text in self.coverage.items())
        yield from terminal.lines(self.notes, "dim")
        yield from terminal.table_parts(attrition_table(self.attrition))
        yield from terminal.table_parts(_text("Possible forecasts", self.horizons))
        wild = f"Wild: over {values.WILD_SPANS} times the span of the middle 98% outside it."
        yield from terminal.table_parts(_text("Columns", self.columns, wild))
        yield from terminal.lines(["", *self._conclusions()], "bold")

    def _conclusions(self) -> list[str]:
        if self.warnings:
            return [f"A run would stop: {text}" if text in self.objections else text for text in self.warnings]
        is_regular = self.coverage[_GAPS] == self.coverage[_ODD_STEPS] == "none"
        if is_regular and not self.attrition.lost.any() and not self.columns.missing.any():
            return ["Nothing looks wrong."]
        return ["Nothing would stop a run. Look over the gaps, missing values and lost rows above."]

    def __repr__(self) -> str:
        return terminal.plain(self.parts())


def _text(title: str, rows: pd.DataFrame, *notes: str) -> TextTable:
    layouts: dict[str, Any] = {"i": whole, "f": number}
    cells = {
        name.replace("_", " ").capitalize(): rows[name].map(layouts.get(rows[name].dtype.kind, str))
        for name in rows.columns
    }
    return TextTable(title, pd.DataFrame(cells), frozenset(list(cells)[1:]), list(notes))


@showing(GridKeywords)
def check(
    data: DataChoice = None,
    *,
    options: Mapping[str, Any] | None = None,
    grid: str = "default",
    registry: str | Path | None = None,
    **settings: Unpack[GridKeywords],
) -> Description:
    """Describe a dataset, and say what looks wrong with it, without training anything.

    To try out a plugin, see `fbrun.testing.check`.

    Parameters
    ----------
    data, options, grid, registry
        As for `run`.

    Returns
    -------
    Description
    """
    catalog = load_catalog(registry)
    plan, dataset = resolved(catalog, grid, settings)
    builder = Builder(catalog, options or {})
    loaded = load(plan.data if data is None else data, dataset, builder, plan.seed)
    builder.unused_options()  # a mistake in one is refused
    panel = loaded.panel
    horizons = (
        np.unique(panel.records.horizon)[:_MOST_HORIZONS].tolist()
        if panel.dataset.target
        else panel.horizons(plan.horizons)
    )
    by_horizon = pd.DataFrame([_horizon(panel, horizon) for horizon in horizons])
    roles = _roles(panel)
    # A revision needs the next horizon too.
    screened = horizons if panel.dataset.target else sorted({*horizons, *(horizon + 1 for horizon in horizons)})
    attrition, ledger = panel.ledger.attrition(), panel.ledger
    screening.screen_data(panel, horizons, from_source=loaded.source is not None)
    if panel.dataset.predictors or not panel.dataset.target:
        screening.screen_predictors(panel, panel.chosen_predictors(), screened, from_source=loaded.source is not None)
        for note in panel.chosen_predictors().notes:
            ledger.note(note)
    unused = [] if loaded.source else _unused_columns(panel, roles)
    columns = pd.DataFrame([_column(panel, name, roles.get(name, "unused")) for name in (*roles, *unused)])
    warnings = [
        *ledger.objections,
        *ledger.warnings,
        *large_losses(attrition),
        *_empty_handed(panel, by_horizon),
        *(warning for name in roles for warning in values.oddities(panel, name)),
        *(() if loaded.source else _about_unused(panel, roles, unused, horizons[0])),
        *(f"{name} has {count(cells, 'infinite value')}." for name, cells in panel.table.infinities.items()),
    ]
    return Description(
        data=loaded.label,
        coverage=_coverage(panel),
        horizons=by_horizon,
        columns=columns,
        attrition=attrition,
        notes=ledger.notes,
        warnings=list(dict.fromkeys(warnings)),
        objections=ledger.objections,
        _panel=panel,
    )


def _empty_handed(panel: Panel, by_horizon: pd.DataFrame) -> Iterator[str]:
    if panel.dataset.target and not (panel.given or panel.dataset.predictors):
        yield "There is nothing to test: name the forecasts with --given, or --predictors to train on."
    nearest = by_horizon.iloc[by_horizon.rows.argmax()]
    if nearest.with_an_outcome <= nearest.rows / 2:
        yield (
            f"Only {nearest.with_an_outcome:,} of {count(nearest.rows, 'forecast')} at horizon {nearest.horizon} have "
            "an outcome. Check --entity, the dates, and the outcome's column."
        )


def _unused_columns(panel: Panel, roles: Mapping[str, str]) -> list[str]:
    """Those that --predictors all would add."""
    found = []
    for name in columns_without_a_role(panel):
        with suppress(InputError):  # it has stray text, which `_about_unused` reports
            if name not in roles and not reason_to_leave_out(panel, name):
                found.append(name)
    return found


def _about_unused(panel: Panel, roles: Mapping[str, str], unused: list[str], horizon: int) -> Iterator[str]:
    """They do no harm now, but the user may be about to add them."""
    for name in columns_without_a_role(panel):
        if name in unused:
            yield from filter(None, [values.missing_codes(panel, name), *values.oddities(panel, name)])
        elif name not in roles:
            try:
                reason_to_leave_out(panel, name)
                yield from filter(None, [partly_numeric(panel, name)])
            except InputError as error:
                yield str(error)
    for suspect in leaks.suspects_among(panel, horizon, unused):
        yield f"{suspect} It is unused, and must not become a predictor."


def _coverage(panel: Panel) -> dict[str, str]:
    records = panel.records
    periods = records[["entity", "period"]].drop_duplicates().sort_values(["entity", "period"])
    calendar, previous = panel.calendar, periods.groupby("entity").period.shift().dropna()
    periods = periods.loc[previous.index]
    gaps = periods.entity[periods.period >= calendar.later(previous, 2)]
    odd = periods.entity[~calendar.are_in_step(previous, periods.period)]
    sizes = records.entity.value_counts()
    first, last = calendar.last_day(records.period.agg(["min", "max"]))
    coverage = {
        "Shape": f"{'a forecast table' if panel.dataset.target else 'a history'}, {panel.frequency}",
        "Coverage": f"{count(len(records), 'row')} on {count(len(sizes), 'entity', 'entities')}, for periods from "
        f"{calendar.label(first)} to {calendar.label(last)}",
        "Rows for each entity": f"{sizes.min():,} at least, {sizes.median():,.0f} at the median, "
        f"{sizes.max():,} at most",
        _GAPS: _among(gaps, panel),
        _ODD_STEPS: _among(odd, panel),
    }
    return coverage | ({"Authors": f"{records.author.nunique():,}"} if panel.dataset.author else {})


def _among(entities: pd.Series, panel: Panel) -> str:
    names = panel.entities[entities.unique()]
    if not len(names):
        return "none"
    listed = ", ".join([*names[:3], "..."] if len(names) > 3 else names)
    return f"{len(entities):,}, in {count(len(names), 'entity', 'entities')} ({listed})"


def _horizon(panel: Panel, horizon: int) -> dict[str, Any]:
    rows = panel.rows(horizon)
    first, last = map(panel.calendar.label, rows.origin.iloc[[0, -1]]) if len(rows) else ("", "")
    counts = {"horizon": horizon, "rows": len(rows), "with_an_outcome": int(rows.actual.count())}
    return counts | {"first_origin": first, "last_origin": last}


def _roles(panel: Panel) -> dict[str, str]:
    predictors = panel.chosen_predictors().numbers if panel.dataset.predictors or not panel.dataset.target else ()
    roles = {panel.table.find(panel.outcome_column): "outcome"}
    roles |= {panel.table.find(name): "forecast" for name in panel.given}
    return roles | {name: "predictor" for name in predictors if name not in roles}


def _column(panel: Panel, name: str, role: str) -> dict[str, Any]:
    numbers = panel.table.numbers(name, keep=False).take(panel.records.row.to_numpy())
    known = numbers[~np.isnan(numbers)]
    least, median, most = np.quantile(known, [0, 0.5, 1]) if len(known) else (np.nan,) * 3
    summary = {"least": least, "median": median, "most": most, "wild": len(values.wild(numbers))}
    return {"column": name, "role": role, "missing": len(numbers) - len(known), **summary}
