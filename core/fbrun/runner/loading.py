"""Finding the data that a run names, and opening it as a panel."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from fbrun.base.disk import file_digest, user_path
from fbrun.base.errors import InputError
from fbrun.base.ledger import Ledger
from fbrun.base.messages import suggest
from fbrun.base.settings import Dataset, layered
from fbrun.config.selection import Selection
from fbrun.contracts.source import Inputs, Source
from fbrun.data.files.opening import read_table
from fbrun.data.frames import as_frame, frame_digest
from fbrun.data.panels.by_horizon import by_horizon
from fbrun.data.panels.forecast_table import ForecastTable
from fbrun.data.panels.history import History
from fbrun.data.panels.names import UsualNames
from fbrun.data.panels.panel import Panel
from fbrun.data.table import Table

_NEED_A_TARGET = ("given", "also_given", "author", "horizon_column")


@dataclass(frozen=True)
class Data:
    panel: Panel
    sha256: str
    path: Path | None = None
    simulated: bool = False
    files: Mapping[str, str] = field(default_factory=dict)  # those that a source read, with their hashes
    source_steps: int = 0  # how many of the ledger's first steps are the source's own
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # a source's further tables
    source: Source | None = None

    @property
    def label(self) -> str:
        return labelled(self.panel.table.name, self.simulated)


def labelled(name: str, simulated: bool) -> str:
    return f"{name} (SIMULATED DATA)" if simulated else name


DataChoice: TypeAlias = pd.DataFrame | str | os.PathLike[str] | Source | Data | None


def load(data: DataChoice, settings: Dataset, selection: Selection, seed: int, defaults: Dataset | None = None) -> Data:
    """`defaults` give way to the registry's settings and the user's, and override a source's."""
    if isinstance(data, Data):
        return data
    if data is None:
        raise InputError("No data was chosen. Name a file, a dataset or a source with --data.")
    catalog, data = selection.catalog, as_frame(data)
    names = UsualNames(catalog.aliases)
    if isinstance(data, str) and data in catalog.datasets:
        named = catalog.datasets[data]
        data, settings = named.origin, layered(named.settings, settings)
    settings = layered(defaults or Dataset(), settings)
    if isinstance(data, pd.DataFrame):
        return Data(open_panel(Table.of(data, "the DataFrame"), settings, names), frame_digest(data))
    if isinstance(data, Source) or (isinstance(data, str) and data in catalog.entries["source"]):
        (name,) = selection.choose("source", data)
        source: Source = selection.plugins["source"][name]
        frame, roles = source.load(inputs := Inputs(seed, settings))
        steps = len(inputs.ledger.attrition())
        # What a source leaves out, or keeps from the models, is part of its meaning. The user can only add to it.
        added = {key: (*getattr(roles, key), *getattr(settings, key)) for key in ("filters", "realized")}
        added["trusted"] = (*(roles.predictors or ()), *settings.trusted)
        settings = layered(roles, settings).model_copy(update=added)
        panel = open_panel(Table.of(frame, source.label(name)), settings, names, inputs.ledger)
        return Data(panel, frame_digest(frame), None, source.simulated, inputs.files, steps, inputs.tables, source)
    if not isinstance(data, str | os.PathLike):
        raise InputError(f"data must be a pandas or polars DataFrame, a path or a name, not a {type(data).__name__}.")
    path = user_path(data)
    if path.is_dir():
        raise InputError(
            f"'{data}' is a folder. Name a file, or give it to a source: --data NAME --set NAME.folder=DIR."
        )
    if not path.is_file():
        neighbours = [str(each) for each in path.parent.glob("*.*")]
        hint = suggest(str(data), [*catalog.datasets, *catalog.entries["source"], *neighbours])
        raise InputError(f"'{data}' is not a file, a dataset in the registry or a source. {hint}")
    with ThreadPoolExecutor(1) as meanwhile:
        table, digest = (
            read_table(path, _complete(settings).named_columns(), settings),
            meanwhile.submit(file_digest, path),
        )
        return Data(open_panel(table, settings, names), digest.result(), path)


def _complete(settings: Dataset) -> Dataset:
    if absent := [role for role in ("time", "outcome") if not getattr(settings, role)]:
        raise InputError(
            f"Say which columns hold what: --{' and --'.join(absent)}, or in the registry {' and '.join(absent)}. "
            "A panel needs --entity too, and a table of forecasts --target and --given."
        )
    has_forecasts = settings.target or settings.ahead or settings.earlier
    if not has_forecasts and (extra := next((key for key in _NEED_A_TARGET if getattr(settings, key)), None)):
        raise InputError(
            f"--{extra.replace('_', '-')} describes a forecast table, so it needs --target: the column with the "
            "period that each forecast is for. --time is then the date when it was made. With a column for each "
            "horizon, use --ahead or --earlier instead."
        )
    return settings


def open_panel(table: Table, settings: Dataset, names: UsualNames, ledger: Ledger | None = None) -> Panel:
    _complete(settings)
    if settings.ahead or settings.earlier:
        return by_horizon(table, settings, ledger or Ledger(), names)
    return (ForecastTable if settings.target else History)(table, settings, ledger or Ledger(), names)
