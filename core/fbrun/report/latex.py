"""Booktabs tables that compile alone, or go into a paper with \\input."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence

from fbrun.base.disk import slug, unused
from fbrun.base.messages import printable
from fbrun.contracts.exhibits import Report, TextTable
from fbrun.report.widths import wrapped

_LINES_A_PAGE = 52
_CHARACTERS_A_LINE = 120
_NUMBERED = re.compile(r"Table ([A-Z]*\d+): (.*)")
_OVERHEAD = 4  # the lines that a panel's title and header take
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)


def _greek_letter(name: str) -> str:
    case = "small" if name.islower() else "capital"
    return unicodedata.lookup(f"greek {case} letter {name.replace('mbd', 'md')}")  # Unicode's spelling is "lamda"


_MATHS = {"\u2264": r"\leq", "\u2265": r"\geq", "\u2260": r"\neq", "\u2248": r"\approx", "\u2212": "-"}
_MATHS |= {_greek_letter(name): f"\\{name}" for name in _GREEK.split()}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {character: rf"\ensuremath{{{command}}}" for character, command in _MATHS.items()}
)
_OPENING = r"""% Compile this file alone, or \input it in a document that loads booktabs and graphicx.
\makeatletter
\ifx\documentclass\@twoclasseserror
  \def\fbrunend{}\def\fbrunnumber#1{}\def\fbrunalone#1{}
\else
  \documentclass{article}
  \usepackage{booktabs,graphicx}
  \usepackage[margin=15mm]{geometry}
  \pagestyle{empty}
  \renewenvironment{table}[1][]{\par\bigskip\noindent\minipage{\linewidth}\def\@captype{table}}{\endminipage\par\medskip}
  \def\fbrunend{\end{document}}\def\fbrunnumber#1{\renewcommand\thetable{#1}}
  \def\fbrunalone#1{{\small\parindent0pt\parskip4pt #1\par}}
  \begin{document}
\fi
\makeatother
% A table fills the line, and is shrunk if it would be wider.
\providecommand\fbruntable[2]{\sbox0{\begin{tabular}{#1}#2\end{tabular}}\ifdim\wd0>\linewidth
  \resizebox{\linewidth}{!}{\usebox0}\else\begin{tabular*}{\linewidth}{@{\extracolsep{\fill}}#1}#2\end{tabular*}\fi}
"""


def files(report: Report) -> dict[str, bytes]:
    """tables.tex with every table, and each alone in tables/, under the name that is its label."""
    tables: dict[str, str] = {}

    def add(name: str, title: str, panels: Sequence[TextTable], notes: Sequence[str], text: Sequence[str]) -> None:
        short_title = title.partition(":")[0] if _NUMBERED.fullmatch(title) else title
        name = unused(slug(name or short_title).lower(), tables)
        lines = [*_floats(title, name, panels, notes, report), *_alone(text), ""]
        tables[name] = "\n".join(lines)

    for exhibit in report.exhibits:
        if exhibit.panels:
            add(exhibit.name, exhibit.title, exhibit.panels, exhibit.notes, [*exhibit.findings, *exhibit.caveats])
    for exhibit in report.exhibits:  # the detail comes last, as an appendix would
        for table in exhibit.details:
            add(table.name, table.title, [table], notes=[], text=[])
    sample = [
        f"{report.title}: {report.data}",
        *(f"{key}: {value}" for key, value in report.sample.items()),
        *report.rows,
    ]
    bodies = {"tables.tex": "\n".join([*_alone([*sample, *report.introduction]), *tables.values()])}
    bodies |= {f"tables/{name}.tex": body for name, body in tables.items()}
    return {path: "\n".join([_OPENING, body, r"\fbrunend", ""]).encode() for path, body in bodies.items()}


def _alone(paragraphs: Sequence[str]) -> Iterator[str]:
    """Text that is set only when the file is compiled alone, and not when a paper takes its tables."""
    return (rf"\fbrunalone{{{_escape(paragraph)}}}" for paragraph in paragraphs)


def _pages(panels: Sequence[TextTable]) -> list[list[tuple[TextTable, range]]]:
    """For each page, the panels on it, and which of their rows."""
    pages: list[list[tuple[TextTable, range]]] = []
    room = 0
    for panel in panels:
        for rows, height in _parts(panel):
            if height > room:
                pages.append([])
                room = _LINES_A_PAGE
            room -= height
            pages[-1].append((panel, rows))
    return pages


def _parts(panel: TextTable) -> Iterator[tuple[range, int]]:
    """Runs of rows that each fit a page, with their height in lines."""
    widths = wrapped(panel, _CHARACTERS_A_LINE)
    start, height = 0, _OVERHEAD + len(panel.above)
    for number, row in enumerate(panel.cells.to_numpy()):
        lines = max([1, *(math.ceil(len(row[place]) / width) for place, width in widths.items())])
        is_beneath = not row[0] and any(cell.startswith(("(", "[")) for cell in row)  # it stays with its estimate
        if height + lines > _LINES_A_PAGE and number > start and not is_beneath:
            yield range(start, number), height
            start, height = number, _OVERHEAD + len(panel.above)
        height += lines
    if len(panel.cells):
        yield range(start, len(panel.cells)), height


def _floats(title: str, label: str, panels: Sequence[TextTable], notes: Sequence[str], report: Report) -> Iterator[str]:
    """The lines of one table, as a `table` environment for each page."""
    pages = _pages(panels)
    numbered = _NUMBERED.fullmatch(title)
    for page in pages:
        is_first = page is pages[0]
        yield r"\begin{table}[htbp]\centering\footnotesize\setlength{\tabcolsep}{4pt}"
        if numbered:
            yield rf"\fbrunnumber{{{numbered[1]}}}"
        caption = numbered[2] if numbered else title
        if not is_first:
            caption += " (continued)"
        if report.simulated:
            caption += f". Data: {report.data}"
        anchor = rf"\label{{tab:{label}}}" if is_first else ""
        yield rf"\caption{{{_escape(caption)}}}{anchor}"
        for panel, rows in page:
            if panel.title not in ("", title):
                yield rf"\par\medskip\textbf{{{_escape(panel.title)}}}"
            yield from _tabular(panel, rows)
        if page is pages[-1]:
            panel_notes = [note for panel in panels for note in panel.notes]
            remarks = " ".join(dict.fromkeys([*panel_notes, *notes]))
            yield rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {_escape(remarks)}}}"
        yield r"\end{table}"


def _tabular(table: TextTable, rows: range) -> Iterator[str]:
    numeric = [header in table.numeric for header in table.cells]
    most_stars = [max(map(_stars, column), default=0) for column in table.cells.to_numpy().T]
    widths = wrapped(table, _CHARACTERS_A_LINE)
    alignment = "".join("r" if is_number else "l" for is_number in numeric)
    yield rf"\par\smallskip\fbruntable{{{alignment}}}{{\toprule"
    for line in table.above:
        yield _spanning_header(line)
    yield " & ".join(_escape(str(header)) for header in table.cells) + r" \\ \midrule"
    for number, row in zip(rows, table.cells.to_numpy()[rows.start : rows.stop], strict=True):
        texts = list(map(_cell, row, numeric, most_stars))
        if number in table.quoted:
            texts = [rf"\textit{{{text}}}" for text in texts]
        for place, text in enumerate(texts):
            if (number, place) in table.marked:
                texts[place] = rf"\textbf{{{text}}}"
            if place in widths:  # a p column would need the package array to be ragged
                share = widths[place] / _CHARACTERS_A_LINE
                texts[place] = rf"\parbox[t]{{{share:.2f}\linewidth}}{{\raggedright\strut {texts[place]}\strut}}"
        rule = r"\midrule " if number in table.rules and number > rows.start else ""
        yield rule + " & ".join(texts) + r" \\"
    yield r"\bottomrule}"


def _spanning_header(line: Sequence[tuple[str, int]]) -> str:
    """A header line, with a rule under each text that spans several columns."""
    cells = []
    rules = []
    first_column = 1
    for text, span in line:
        alignment = "c" if span > 1 else "r"
        cells.append(rf"\multicolumn{{{span}}}{{{alignment}}}{{{_escape(text)}}}")
        if text and span > 1:
            rules.append(rf"\cmidrule(lr){{{first_column}-{first_column + span - 1}}}")
        first_column += span
    return " & ".join(cells) + r" \\ " + "".join(rules)


def _stars(text: str) -> int:
    return len(text) - len(text.rstrip("*"))


def _cell(text: str, is_number: bool, most_stars: int) -> str:
    """A number leaves room for its column's stars, so that decimal points line up."""
    if not is_number:
        return _escape(text)
    cell = _escape(text).replace("-", "$-$")
    padding = "*" * (most_stars - _stars(text))
    if text and padding:
        cell += rf"\hphantom{{{padding}}}"
    return cell


def _escape(text: str) -> str:
    return printable(text).translate(_ESCAPES)
