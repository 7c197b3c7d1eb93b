"""The report in a terminal. Everything is passed as Text, so that no label is taken for markup."""

from collections.abc import Iterator

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from fbrun.report.layout import Report, TextTable

_UNLIMITED = 1000


def show(report: Report) -> None:
    console = Console()
    for part in _parts(report):
        # A squeezed table would cut numbers short, so a wide one is left for the terminal to wrap.
        if isinstance(part, Table):
            Console(width=_UNLIMITED).print(part)
        else:
            console.print(part, soft_wrap=True)


def plain(report: Report) -> str:
    console = Console(width=_UNLIMITED, color_system=None, force_jupyter=False)
    with console.capture() as captured:
        console.print(*_parts(report))
    return captured.get()


def _parts(report: Report) -> Iterator[RenderableType]:
    yield Text(f"Data: {printable(report.data)}", "bold yellow" if report.simulated else "bold")
    yield from (Text(printable(note), "dim") for note in report.notes)
    for section in report.sections:
        yield Text.assemble("\n", (printable(section.brief.title), "bold"), "  ", (section.question, "italic"))
        yield _table(section.brief)
        yield from (Text(printable(note), "dim") for note in section.brief.notes)


def _table(source: TextTable) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in source.cells:
        table.add_column(Text(printable(str(header))), justify="right" if header in source.numeric else "left")
    for row in source.cells.to_numpy():
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
