"""registry.toml: named datasets, variants of plugins, and grids."""

import tomllib
from pathlib import Path
from typing import Any

from fbrun.base.disk import user_path
from fbrun.base.errors import InputError
from fbrun.base.messages import suggest
from fbrun.base.settings import Dataset, Grid, checked
from fbrun.config.catalog import KINDS, Catalog, Entry, NamedDataset, check_name, plural
from fbrun.config.variants import check_options
from fbrun.contracts.options import path_options
from fbrun.walk.estimators import is_import_path

FILE_NAME = "registry.toml"
_KIND_OF = {plural(kind): kind for kind in KINDS}
_SECTIONS = [*_KIND_OF, "datasets", "grids"]


def load_catalog(registry: str | Path | None = None) -> Catalog:
    """The installed plugins, with the named registry, or else the current folder's if it has one."""
    catalog, path = Catalog.installed(), Path(registry or FILE_NAME)
    if registry is None and not path.exists():
        return catalog
    try:
        sections = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"The registry {path} cannot be opened: {error.strerror}. Check --registry.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}. Write paths with forward slashes.") from None
    for section in sections:
        if section not in _SECTIONS:
            raise InputError(f"{path}: unknown section '{section}'. {suggest(section, _SECTIONS)}")

    catalog.registry = path
    installed = {kind: dict(entries) for kind, entries in catalog.entries.items()}
    for section in _SECTIONS:
        tables = sections.get(section, {})
        if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
            raise InputError(f"{path}: each of the {section} needs a named table of its own, such as [{section}.mine].")
        for name, table in tables.items():
            try:
                check_name(name)
                if section == "datasets":
                    catalog.datasets[name] = _dataset(table, path.parent)
                elif section == "grids":
                    catalog.grids[name] = _grid(catalog, table, path.parent)
                else:
                    _add_variant(catalog, _KIND_OF[section], name, table, installed[_KIND_OF[section]], path.parent)
            except InputError as error:
                raise InputError(f"{path}, [{section}.{name}]: {error}") from None
    return catalog


def _add_variant(
    catalog: Catalog, kind: str, name: str, table: dict[str, Any], installed: dict[str, Entry], folder: Path
) -> None:
    base = str(table.pop("use", name))
    if name in installed and name != base:
        raise InputError(f"'{name}' is already a {kind}. Give the variant another name.")
    if kind == "forecaster" and base not in installed and is_import_path(base):
        catalog.entries[kind][name] = Entry(base, FILE_NAME, table)
        return
    if base not in installed:
        problem = f"there is no {kind} called '{base}' to use. {suggest(base, installed)}"
        if not catalog.problems:
            raise InputError(f'{problem} Name the plugin with use = "NAME".' if base == name else problem)
        catalog.problems.append(f"The registry's {kind} '{name}' is left out: {problem}")  # its plugin may be broken
        return
    plugin: Any = installed[base].plugin
    check_options(plugin, name, table)
    paths = {key: folder / user_path(table[key]) for key in path_options(plugin) if key in table}
    catalog.entries[kind][name] = Entry(plugin, FILE_NAME, table | paths, is_renamed=name != base)


def _dataset(table: dict[str, Any], folder: Path) -> NamedDataset:
    file, source = table.pop("file", None), table.pop("source", None)
    if "outturns" in table:
        table["outturns"] = str(folder / user_path(str(table["outturns"])))
    settings = checked(Dataset, table, also=("file", "source"))
    if (file is None) == (source is None):
        raise InputError('give either file = "PATH" or source = "NAME".')
    return NamedDataset(str(source) if file is None else folder / user_path(str(file)), settings)


def _grid(catalog: Catalog, table: dict[str, Any], folder: Path) -> Grid:
    if isinstance(table.get("sweep"), dict):
        table["sweep"] = _with_dotted_keys(table["sweep"])
    grid = checked(Grid, table)
    if grid.data is None or grid.data in {*catalog.datasets, *catalog.entries["source"]}:
        return grid
    return grid.model_copy(update={"data": str(folder / user_path(grid.data))})


def _with_dotted_keys(sweep: dict[str, Any]) -> dict[str, Any]:
    """TOML reads the bare key ridge.alpha as a table within a table."""
    flat: dict[str, Any] = {}
    for name, inner in sweep.items():
        if isinstance(inner, dict):
            flat |= {f"{name}.{option}": values for option, values in inner.items()}
        else:
            flat[name] = inner
    return flat
