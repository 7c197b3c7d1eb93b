"""Finding the data that a run names, and opening it as a panel."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeAlias

import pandas as pd

from fbrun.base.disk import file_digest, user_path
from fbrun.base.errors import InputError
from fbrun.base.messages import suggest
from fbrun.base.settings import Dataset, layered
from fbrun.config.building import Builder
from fbrun.config.catalog import Catalog
from fbrun.contracts.source import FurtherTable, Inputs, Source
from fbrun.data.files.opening import read_table
from fbrun.data.frames import as_frame, frame_digest
from fbrun.data.panels.names import UsualNames
from fbrun.data.panels.opening import check_roles, open_panel
from fbrun.data.panels.panel import Panel
from fbrun.data.table import Table


@dataclass(frozen=True)
class Data:
    panel: Panel
    sha256: str
    path: Path | None = None
    sources: Mapping[str, Source] = field(default_factory=dict)  # the one that it came from, if any, by name
    files: dict[str, str] = field(default_factory=dict)  # those that the source or a test read, with their hashes
    tables: dict[str, FurtherTable] = field(default_factory=dict)  # the source's further tables
    source_steps: int = 0  # how many of the ledger's first steps are the source's own
    labels: Mapping[str, str] = field(default_factory=dict)  # the source's, for the report

    @property
    def source(self) -> Source | None:
        return next(iter(self.sources.values()), None)

    @property
    def simulated(self) -> bool:
        return self.source is not None and self.source.simulated

    @property
    def label(self) -> str:
        return labelled(self.panel.table.name, self.simulated)


class ArrowFrame(Protocol):
    """A polars frame, an Arrow table or the like."""

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object: ...


DataChoice: TypeAlias = pd.DataFrame | ArrowFrame | str | os.PathLike[str] | Source | Data | None


def labelled(name: str, simulated: bool) -> str:
    return f"{name} (SIMULATED DATA)" if simulated else name


def load(
    data: DataChoice,
    settings: Dataset,
    builder: Builder,
    seed: int,
    defaults: Dataset | None = None,
    needs_outcome: bool = True,
) -> Data:
    """`defaults` give way to the registry's settings and the user's, and override a source's."""
    if isinstance(data, Data):
        return data
    if data is None:
        raise InputError("No data was chosen. Name a file, a dataset or a source with --data.")
    catalog, names = builder.catalog, UsualNames(builder.catalog.aliases)
    data = as_frame(data)
    if isinstance(data, str) and data in catalog.datasets:
        settings = layered(catalog.datasets[data].settings, settings)
        data = catalog.datasets[data].origin
    settings = layered(defaults or Dataset(), settings)

    if isinstance(data, Source) or (isinstance(data, str) and data in catalog.entries["source"]):
        ((name, source),) = builder.build_all("source", data).items()
        return _from_source(name, source, Inputs(seed, settings), names, needs_outcome)
    if isinstance(data, pd.DataFrame):
        check_roles(settings, needs_outcome)
        return Data(
            open_panel(Table.of(data, "the DataFrame"), settings, names), frame_digest(data), files=_outturns(settings)
        )
    path = _existing_file(data, catalog)
    check_roles(settings, needs_outcome)
    table = read_table(path, settings.named_columns(), settings)
    with ThreadPoolExecutor(1) as meanwhile:
        digest = meanwhile.submit(file_digest, path)
        return Data(open_panel(table, settings, names), digest.result(), path, files=_outturns(settings))


def _from_source(name: str, source: Source, inputs: Inputs, names: UsualNames, needs_outcome: bool) -> Data:
    frame, own = source.load(inputs)
    source_steps, users = len(inputs.ledger.attrition()), inputs.settings
    # What a source leaves out, keeps from the models or vouches for is part of its meaning. A user can only add.
    combined = {key: (*getattr(own, key), *getattr(users, key)) for key in ("filters", "realized", "trusted")}
    combined["trusted"] += tuple(column for column in own.predictors or () if column in frame)
    if own.outturns is not None and users.outturns is None and (users.growth or users.release != 1):
        raise InputError(f"{name} builds its own outcomes, so it takes no --growth or --release. Use its options.")
    settings = layered(own, users).model_copy(update=combined)
    check_roles(settings, needs_outcome)
    panel = open_panel(Table.of(frame, source.label(name)), settings, names, inputs.ledger)
    files = inputs.files | _outturns(settings)
    # The source's words hold only for the columns that it chose itself.
    changed = {
        "outcome": settings.outcome != own.outcome or users.outturns is not None,
        "entities": settings.entity != own.entity,
        "authors": settings.author != own.author,
    }
    labels = {key: text for key, text in inputs.labels.items() if not changed.get(key)}
    return Data(panel, frame_digest(frame), None, {name: source}, files, inputs.tables, source_steps, labels)


def _outturns(settings: Dataset) -> dict[str, str]:
    """Their hash, by name. A source's own are from files that it has recorded."""
    given = as_frame(settings.outturns)
    if isinstance(given, pd.DataFrame):
        return {"outturns": frame_digest(given)}
    return {str(user_path(given)): file_digest(user_path(given))} if isinstance(given, str | Path) else {}


def _existing_file(data: object, catalog: Catalog) -> Path:
    if not isinstance(data, str | os.PathLike):
        raise InputError(f"data must be a pandas or polars DataFrame, a path or a name, not a {type(data).__name__}.")
    path = user_path(data)
    if path.is_dir():
        raise InputError(
            f"'{data}' is a folder. Name a file, or give it to a source: --data NAME --set NAME.folder=DIR."
        )
    if not path.is_file():
        neighbours = map(str, path.parent.glob("*.*"))
        hint = suggest(str(data), [*catalog.datasets, *catalog.entries["source"], *neighbours])
        raise InputError(f"'{data}' is not a file, a dataset in the registry or a source. {hint}")
    return path
