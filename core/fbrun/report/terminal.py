"""Tables in a terminal. Everything is passed as Text, so that no label is taken for markup."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from fbrun.base.messages import printable
from fbrun.contracts.exhibits import Report, TextTable
from fbrun.report.widths import wrapped

_UNLIMITED = 1000
_LINE = 130  # beyond which long text in a table wraps
Parts = Iterable[RenderableType]


def report_parts(report: Report) -> Iterator[RenderableType]:
    yield Text(f"Data: {printable(report.data)}", "bold yellow" if report.simulated else "bold")
    yield from lines(f"{key}: {value}" for key, value in report.sample.items())
    yield from lines(report.rows)
    yield from lines(report.notes, "dim")
    yield from lines((f"Warning: {text}" for text in report.warnings), "bold yellow")
    yield from lines(report.introduction)
    for exhibit in report.exhibits:
        if exhibit.brief is not None:
            for table in exhibit.brief:
                yield from table_parts(table, exhibit.topic)
            if exhibit.brief:
                said = " ".join(note for table in exhibit.brief for note in table.notes)
                yield from lines(f"- {finding}" for finding in exhibit.findings if finding not in said)
        elif exhibit.panels or not exhibit.charts:
            yield Text(f"\n{printable(exhibit.title)}", "bold underline")
            for table in exhibit.panels:
                yield from table_parts(table)
            yield from lines(exhibit.notes, "dim")
            yield from lines(f"- {finding}" for finding in exhibit.findings if finding not in exhibit.notes)


def table_parts(source: TextTable, subtitle: str = "") -> Iterator[RenderableType]:
    if source.title:
        yield Text.assemble("\n", (printable(source.title), "bold"), (f"  {subtitle}".rstrip(), "italic"))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    above = [_by_column(line) for line in source.above]
    widths = wrapped(source, _LINE)
    for place, (header, *texts_above) in enumerate(zip(source.cells, *above, strict=True)):
        text = "\n".join(map(printable, [*texts_above, str(header)]))
        side: Literal["left", "right"] = "right" if header in source.numeric else "left"
        table.add_column(Text(text), justify=side, max_width=widths.get(place), overflow="fold")
    for number, row in enumerate(source.cells.to_numpy()):
        texts = [Text(printable(cell), "bold" if (number, at) in source.marked else "") for at, cell in enumerate(row)]
        table.add_row(*texts, style="italic" if number in source.quoted else None)
    yield table
    yield from lines(source.notes, "dim")


def _by_column(line: Sequence[tuple[str, int]]) -> list[str]:
    """A header line with one text for each column. A text that spans several stands over the first of them."""
    texts = []
    for text, span in line:
        texts += [text if place == 0 else "" for place in range(span)]
    return texts


def lines(texts: Iterable[str], style: str = "") -> Iterator[RenderableType]:
    return (Text(printable(text), style) for text in texts)


def show(parts: Parts) -> None:
    # A squeezed table would cut numbers short, so long lines are left for the terminal to wrap.
    console = Console(width=_UNLIMITED)
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, Text))


def plain(parts: Parts) -> str:
    console = Console(width=_UNLIMITED, color_system=None, force_jupyter=False)
    with console.capture() as captured:
        console.print(*parts, sep="\n")
    return captured.get()
