"""Booktabs tables that compile alone, or go into a paper with \\input."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate

from fbrun.base.disk import slug, unused
from fbrun.base.messages import printable
from fbrun.contracts.exhibits import Report, TextTable

_LINES_A_PAGE = 56
_NUMBERED = re.compile(r"Table ([A-Z]*\d+): (.*)")
_OVERHEAD = 4  # the lines that a panel's title and header take
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_MATHS = {"\u2264": r"\leq", "\u2265": r"\geq", "\u2260": r"\neq", "\u2248": r"\approx", "\u2212": "-"} | {
    unicodedata.lookup(
        f"greek {'small' if name.islower() else 'capital'} letter {name.replace('mbd', 'md')}"
    ): f"\\{name}"
    for name in _GREEK.split()
}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {character: rf"\ensuremath{{{command}}}" for character, command in _MATHS.items()}
)
_OPENING = r"""% Compile this file alone, or \input it in a document that loads booktabs and graphicx.
\makeatletter
\ifx\documentclass\@twoclasseserror
  \def\fbrunpage{}\def\fbrunend{}\def\fbrunnumber#1{}
\else
  \documentclass{article}
  \usepackage{booktabs,graphicx}
  \usepackage[margin=15mm]{geometry}
  \pagestyle{empty}
  \def\fbrunpage{\clearpage}\def\fbrunend{\end{document}}\def\fbrunnumber#1{\renewcommand\thetable{#1}}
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
    for exhibit in report.exhibits:
        main = [(exhibit.title, exhibit.panels, exhibit.notes)] * bool(exhibit.panels)
        for title, panels, notes in (*main, *((table.title, [table], []) for table in exhibit.details)):
            name = unused(slug(title.partition(":")[0] if _NUMBERED.fullmatch(title) else title).lower(), tables)
            tables[name] = "\n".join(_floats(title, name, panels, notes, report))
    bodies = {"tables.tex": "\n".join(tables.values())} | {f"tables/{name}.tex": body for name, body in tables.items()}
    return {path: "\n".join([_OPENING, body, r"\fbrunend", ""]).encode() for path, body in bodies.items()}


def _floats(title: str, label: str, panels: Sequence[TextTable], notes: Sequence[str], report: Report) -> Iterator[str]:
    pages: list[list[tuple[TextTable, range]]] = []
    room = 0
    for panel in panels:
        for start in range(0, len(panel.cells), most := _LINES_A_PAGE - _OVERHEAD):
            rows = range(start, min(start + most, len(panel.cells)))
            if (room := room - (height := len(rows) + _OVERHEAD + len(panel.above))) < 0:
                pages, room = [*pages, []], _LINES_A_PAGE - height
            pages[-1].append((panel, rows))
    numbered = _NUMBERED.fullmatch(title)
    for number, page in enumerate(pages):
        yield r"\begin{table}[htbp]\centering\footnotesize\setlength{\tabcolsep}{4pt}"
        if numbered:
            yield rf"\fbrunnumber{{{numbered[1]}}}"
        caption = f"{numbered[2] if numbered else title}{' (continued)' * bool(number)}"
        caption += f". Data: {report.data}" * report.simulated
        yield rf"\caption{{{_escape(caption)}}}" + rf"\label{{tab:{label}}}" * (not number)
        for panel, rows in page:
            if panel.title not in ("", title):
                yield rf"\par\medskip\textbf{{{_escape(panel.title)}}}"
            yield from _tabular(panel, rows)
        if page is pages[-1]:
            remarks = " ".join(dict.fromkeys([*(note for panel in panels for note in panel.notes), *notes]))
            yield rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {_escape(remarks)}}}"
        yield "\\end{table}\\fbrunpage\n"


def _tabular(table: TextTable, rows: range) -> Iterator[str]:
    numeric = [header in table.numeric for header in table.cells]
    stars = [max(map(_stars, column), default=0) for column in table.cells.to_numpy().T]
    yield rf"\par\smallskip\fbruntable{{{''.join('lr'[each] for each in numeric)}}}{{\toprule"
    for line in table.above:
        ends = accumulate(span for _, span in line)
        under = [
            rf"\cmidrule(lr){{{end - span + 1}-{end}}}"
            for (text, span), end in zip(line, ends, strict=True)
            if text and span > 1
        ]
        cells = (rf"\multicolumn{{{span}}}{{{'rc'[span > 1]}}}{{{_escape(text)}}}" for text, span in line)
        yield " & ".join(cells) + r" \\ " + "".join(under)
    yield " & ".join(_escape(str(header)) for header in table.cells) + r" \\ \midrule"
    for number, row in zip(rows, table.cells.to_numpy()[rows.start : rows.stop], strict=True):
        texts = list(map(_cell, row, numeric, stars))
        if number in table.quoted:
            texts = [rf"\textit{{{text}}}" for text in texts]
        yield r"\midrule " * (number in table.rules and number > rows.start) + " & ".join(texts) + r" \\"
    yield r"\bottomrule}"


def _stars(text: str) -> int:
    return len(text) - len(text.rstrip("*"))


def _cell(text: str, is_number: bool, stars: int) -> str:
    """A number leaves room for its column's stars, so that decimal points line up."""
    if not is_number:
        return _escape(text)
    room = "*" * (stars - _stars(text))
    return _escape(text).replace("-", "$-$") + rf"\hphantom{{{room}}}" * bool(text and room)


def _escape(text: str) -> str:
    return printable(text).translate(_ESCAPES)
