"""`fbrun list`: what can be named in a run."""

from dataclasses import MISSING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from fbrun.config.catalog import Catalog, plural
from fbrun.contracts.options import defaults


def show(catalog: Catalog) -> None:
    console = Console()
    for kind, entries in catalog.entries.items():
        described = {}
        for name, entry in entries.items():
            options = {**({} if isinstance(entry.plugin, str) else defaults(entry.plugin)), **entry.options}
            typed = " ".join(f"{key}={_typed(value)}" for key, value in options.items())
            origin = f" [{entry.package}]" * (entry.package != "fbrun")
            unavailable = f"\nNot available: {entry.obstacle}" * bool(entry.obstacle)
            described[name] = Text.assemble(
                entry.summary, origin, (f"\n{typed}" * bool(typed), "dim"), (unavailable, "yellow")
            )
        _section(console, plural(kind).capitalize(), described)
    _section(console, "Datasets", {name: Text(str(dataset.origin)) for name, dataset in catalog.datasets.items()})
    grids = {
        name: Text(" ".join(f"{key}={_typed(value)}" for key, value in grid.model_dump(exclude_unset=True).items()))
        for name, grid in catalog.grids.items()
    }
    _section(console, "Grids", grids)
    for problem in catalog.problems:
        console.print(Text(problem, "red"), soft_wrap=True)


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
    return "(required)" if value is MISSING else str(value).lower() if isinstance(value, bool | None) else str(value)
