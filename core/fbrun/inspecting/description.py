"""`fbrun.check`: what a dataset holds, and what looks wrong with it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.console import RenderableType

from fbrun.data import calendar
from fbrun.data.panel import Panel
from fbrun.errors import InputError, count
from fbrun.inspecting import oddities
from fbrun.job import resolved
from fbrun.loading import DataChoice, load
from fbrun.registry import load_catalog
from fbrun.report import terminal
from fbrun.report.exhibits import TextTable
from fbrun.report.layout import attrition_table
from fbrun.report.tables import whole
from fbrun.selection import Selection
from fbrun.wording import number

_MOST_HORIZONS = 12


@dataclass(frozen=True, repr=False, eq=False)
class Description:
    data: str
    coverage: dict[str, str]
    horizons: pd.DataFrame
    """For each horizon: the possible forecasts, how many have an outcome, and their first and last origins."""
    columns: pd.DataFrame
    """For the outcome, each given forecast and each predictor: missing values, range, and wild values."""
    attrition: pd.DataFrame
    notes: list[str]
    warnings: list[str]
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
        yield from terminal.lines([f"Data: {self.data}"], "bold")
        yield from terminal.lines(f"{key}: {text}" for key, text in self.coverage.items())
        yield from terminal.lines(self.notes, "dim")
        yield from terminal.table_parts(attrition_table(self.attrition))
        yield from terminal.table_parts(_text("Possible forecasts", self.horizons))
        wild = f"Wild: over {oddities.WILD_SPANS} times the span of the middle 98% outside it."
        yield from terminal.table_parts(_text("Columns", self.columns, wild))
        yield from terminal.lines(["", *(self.warnings or ["Nothing looks wrong."])], "bold")

    def __repr__(self) -> str:
        return terminal.plain(self.parts())


def _text(title: str, rows: pd.DataFrame, *notes: str) -> TextTable:
    layouts: dict[str, Any] = {"i": whole, "f": number}
    cells = {
        name.replace("_", " ").capitalize(): rows[name].map(layouts.get(rows[name].dtype.kind, str))
        for name in rows.columns
    }
    return TextTable(title, pd.DataFrame(cells), frozenset(list(cells)[1:]), list(notes))


def check(
    data: DataChoice = None,
    *,
    options: Mapping[str, Any] | None = None,
    grid: str = "default",
    registry: str | Path | None = None,
    **settings: Any,
) -> Description:
    """Describe a dataset without training anything. It takes the arguments of `run` that say how to read data."""
    catalog = load_catalog(registry)
    plan, dataset = resolved(catalog, grid, settings)
    selection = Selection(catalog, options or {})
    loaded = load(plan.data if data is None else data, dataset, selection, plan.seed)
    selection.unused_settings()
    panel = loaded.panel
    horizons = np.unique(panel.records.horizon)[:_MOST_HORIZONS].tolist() if panel.dataset.target else plan.horizons
    by_horizon = pd.DataFrame([_horizon(panel, horizon) for horizon in horizons])
    warnings: list[str] = []
    columns = pd.DataFrame([_column(panel, name, role, warnings) for name, role in _roles(panel).items()])
    warnings += oddities.split_warnings(panel)
    if panel.dataset.target and not (panel.given or panel.dataset.predictors):
        warnings.append("There is nothing to test: name the forecasts with --given, or --predictors to train on.")
    warnings += [f"{name} has {count(cells, 'infinite value')}." for name, cells in panel.table.infinities.items()]
    attrition = panel.ledger.attrition()
    return Description(
        loaded.label, _coverage(panel), by_horizon, columns, attrition, panel.ledger.notes, warnings, panel
    )


def _coverage(panel: Panel) -> dict[str, str]:
    records = panel.records
    periods = records[["entity", "period"]].drop_duplicates().sort_values(["entity", "period"])
    steps = periods.groupby("entity").period.diff()
    gaps, odd = periods.entity[steps >= 2 * panel.step], periods.entity[steps % panel.step > 0]
    sizes, first, last = records.entity.value_counts(), *calendar.month_end(records.period.agg(["min", "max"]))
    coverage = {
        "Shape": f"{'a forecast table' if panel.dataset.target else 'a history'}, {panel.frequency}",
        "Coverage": f"{count(len(records), 'row')} on {count(len(sizes), 'entity', 'entities')}, for periods from "
        f"{calendar.day(first)} to {calendar.day(last)}",
        "Rows for each entity": f"{sizes.min():,} at least, {sizes.median():,.0f} at the median, "
        f"{sizes.max():,} at most",
        "Gaps in an entity's periods": _among(gaps, panel),
        "Steps that are not whole periods, such as a changed year end": _among(odd, panel),
    }
    return coverage | ({"Authors": f"{records.author.nunique():,}"} if panel.dataset.author else {})


def _among(entities: pd.Series, panel: Panel) -> str:
    names = panel.entities[entities.unique()]
    listed = ", ".join(names[:3]) + ", ..." * (len(names) > 3)
    return f"{len(entities):,}, in {count(len(names), 'entity', 'entities')} ({listed})" if len(names) else "none"


def _horizon(panel: Panel, horizon: int) -> dict[str, Any]:
    rows = panel.rows(horizon)
    first, last = map(calendar.day, rows.origin.iloc[[0, -1]]) if len(rows) else ("", "")
    counts = {"horizon": horizon, "rows": len(rows), "with_an_outcome": int(rows.actual.count())}
    return counts | {"first_origin": first, "last_origin": last}


def _roles(panel: Panel) -> dict[str, str]:
    predictors = panel.predictors if panel.dataset.predictors or not panel.dataset.target else ()
    roles = {panel.table.find(panel.outcome_column): "outcome"}
    roles |= {panel.table.find(name): "forecast" for name in panel.given}
    return roles | {name: "predictor" for name in predictors if name not in roles}


def _column(panel: Panel, name: str, role: str, warnings: list[str]) -> dict[str, Any]:
    rows = panel.records.row.to_numpy()
    values = panel.table.numbers(name, keep=False).take(rows)
    known, wild = values[~np.isnan(values)], oddities.wild(values)
    least, median, most = np.quantile(known, [0, 0.5, 1]) if len(known) else (np.nan,) * 3
    if len(wild):
        entity = panel.entities[panel.records.entity.iloc[wild[0]]]
        worst = f"{number(values[wild[0]])} for {entity} ({panel.table.where([rows[wild[0]]])})"
        warnings.append(
            f"{name} has {count(len(wild), 'wild value')}. The worst: {worst}. Correct it, or see --discard."
        )
    if not least < most:
        warnings.append(f"{name} {'never varies' if len(known) else 'is empty'}.")
    summary = {"least": least, "median": median, "most": most, "wild": len(wild)}
    return {"column": name, "role": role, "missing": len(values) - len(known), **summary}
