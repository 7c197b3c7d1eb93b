"""`fbrun list`: what can be named in a run."""

from dataclasses import MISSING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from fbrun.config.catalog import Catalog, Entry, plural
from fbrun.contracts.options import defaults


def show(catalog: Catalog) -> None:
    console = Console()
    for kind, entries in catalog.entries.items():
        _section(console, plural(kind).capitalize(), {name: _described(entry) for name, entry in entries.items()})
    _section(console, "Datasets", {name: Text(str(dataset.origin)) for name, dataset in catalog.datasets.items()})
    grids = {name: Text(_settings(grid.model_dump(exclude_unset=True))) for name, grid in catalog.grids.items()}
    _section(console, "Grids", grids)
    for problem in catalog.problems:
        console.print(Text(problem, "red"), soft_wrap=True)


def _described(entry: Entry) -> Text:
    text = Text(entry.summary)
    if entry.package != "fbrun":
        text.append(f" [{entry.package}]")
    options = {} if isinstance(entry.plugin, str) else defaults(entry.plugin)
    options = {**options, **entry.options}
    if options:
        text.append(f"\n{_settings(options)}", "dim")
    if entry.obstacle:
        text.append(f"\nNot available: {entry.obstacle}", "yellow")
    return text


def _settings(values: dict[str, object]) -> str:
    return " ".join(f"{key}={_typed(value)}" for key, value in values.items())


def _section(console: Console, title: str, described: dict[str, Text]) -> None:
    if described:
        table = Table(box=None, show_header=False)
        table.add_column(style="cyan", no_wrap=True, min_width=14)
        table.add_column(overflow="fold")
        for name, description in described.items():
            table.add_row(Text(name), description)
        console.print(Text(title, "bold"), table, "")


def _typed(value: object) -> str:
    """A value as --set would take it."""
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    if value is MISSING:
        return "(required)"
    return str(value).lower() if isinstance(value, bool | None) else str(value)
