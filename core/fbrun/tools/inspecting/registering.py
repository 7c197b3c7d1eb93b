"""`fbrun.init`: adding a file to the registry."""

import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Unpack

import pandas as pd

from fbrun.base.disk import user_path
from fbrun.base.errors import InputError
from fbrun.base.settings import Dataset, checked
from fbrun.base.settings.keywords import DatasetKeywords
from fbrun.base.settings.signatures import showing
from fbrun.config.catalog import Catalog
from fbrun.config.registry import FILE_NAME, load_catalog
from fbrun.data.files.opening import read_table
from fbrun.data.panels.names import UsualNames
from fbrun.data.table import Table
from fbrun.tools.inspecting.outturns import outturns_beside
from fbrun.tools.inspecting.proposal import Proposal
from fbrun.tools.inspecting.toml import Line, section


@showing(DatasetKeywords)
def init(file: str | Path, *, registry: str | Path | None = None, **settings: Unpack[DatasetKeywords]) -> str:
    """Add a dataset to the registry. Roles that are not given are proposed from the columns' names and contents.

    Parameters
    ----------
    file : path
    registry : path
        By default registry.toml. It is created if need be.

    Returns
    -------
    str
        The text that was added.
    """
    if isinstance(file, pd.DataFrame):
        raise InputError("init writes a registry entry for a file. Save the DataFrame, or give its roles to run.")
    path, home, stated = user_path(file), Path(registry or FILE_NAME), checked(Dataset, settings)
    if not path.is_file():
        raise InputError(f"'{file}' is not a file. Check the path.")
    catalog = load_catalog(home) if home.exists() else Catalog.installed()
    name = re.sub(r"\W+", "_", path.name.partition(".")[0], flags=re.ASCII).strip("_") or "data"
    if name in {"all", *catalog.entries["source"]}:
        name += "_file"
    if name in catalog.datasets:
        raise InputError(f"{home} already has a dataset '{name}'. Edit it, or name another file with --registry.")

    names = UsualNames(catalog.aliases)
    table = _sheet_with_data(path, stated, names)
    if not isinstance(stated.outturns, str | Path | None):
        raise InputError("init writes a registry entry for files. Save the outturns, and give their path.")
    proposal = Proposal(table, names, stated.model_dump(exclude_unset=True), beside=outturns_beside(path))
    lines = [
        line._replace(value=_relative(user_path(line.value), home.parent)) if line.key == "outturns" else line
        for line in proposal.lines()
    ]
    text = "# Proposed by `fbrun init`. Read it through, then run `fbrun check`.\n"
    text += section(f"datasets.{name}", [Line("file", _relative(path, home.parent)), *lines])
    existing = home.read_text("utf-8-sig") if home.exists() else ""
    if "default" not in tomllib.loads(existing).get("grids", {}):
        grid = [Line("data", name, "so that `fbrun` needs no --data")]
        if proposal.is_backtest:
            grid.append(Line("horizons", ["all"], "or a list, such as [1, 7]"))
        text += "\n" + section("grids.default", grid)
    try:
        tomllib.loads(f"{existing}\n{text}")
        with home.open("a", encoding="utf-8") as output:
            output.write(f"\n{text}" if existing else text)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot add to {home}: {error}. Name another file with --registry.") from error
    return text


def _sheet_with_data(path: Path, stated: Dataset, names: UsualNames) -> Table:
    """Of a workbook's sheets, the one that has dates and numbers. The first is often a page of notes."""
    named = stated.named_columns()
    table = read_table(path, named, stated)
    if named or stated.sheet or len(table.sheets) < 2:
        return table
    usable = []
    for sheet in table.sheets:
        with suppress(InputError):  # it is empty
            candidate = read_table(path, named, stated.model_copy(update={"sheet": sheet}))
            if Proposal(candidate, names, {}).has_data:
                usable.append(candidate)
    if len(usable) != 1:
        sheets = [each.sheets[0] for each in usable] or table.sheets
        raise InputError(f"{path.name} has the sheets {', '.join(sheets)}. Say which holds the data, with --sheet.")
    return usable[0]


def _relative(path: Path, folder: Path) -> str:
    with suppress(ValueError):  # on another drive
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    return path.resolve().as_posix()
