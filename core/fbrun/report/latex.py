"""tables.tex: booktabs tables that compile alone, or go into a paper with \\input."""

from collections.abc import Iterator

from fbrun.report.layout import Report
from fbrun.report.tables import TextTable

_ROWS_A_PAGE = 36
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " "}
)
_OPENING = r"""% Compile this file alone, or \input it in a document that loads booktabs.
\makeatletter
\ifx\documentclass\@twoclasseserror
  \def\fbrunpage{}\def\fbrunend{}
\else
  \documentclass{article}
  \usepackage{booktabs}
  \usepackage[landscape,margin=12mm]{geometry}
  \pagestyle{empty}
  \def\fbrunpage{\clearpage}\def\fbrunend{\end{document}}
  \begin{document}
\fi
\makeatother
"""


def document(report: Report) -> str:
    tables = [sweep.table for sweep in report.sweeps]
    tables += [table for section in report.sections for table in (section.main, *section.details)]
    return "\n".join([_OPENING, *(line for table in tables for line in _table(table, report.data)), r"\fbrunend", ""])


def _table(table: TextTable, data: str) -> Iterator[str]:
    numeric = [header in table.numeric for header in table.cells]
    rows = table.cells.to_numpy()
    for start in range(0, len(rows), _ROWS_A_PAGE):
        yield r"\begin{table}[htbp]\centering\footnotesize\setlength{\tabcolsep}{4pt}"
        yield rf"\caption{{{_escape(table.title)}{' (continued)' * bool(start)}. Data: {_escape(data)}}}"
        yield rf"\begin{{tabular}}{{{''.join('r' if is_number else 'l' for is_number in numeric)}}}\toprule"
        yield " & ".join(_escape(str(header)) for header in table.cells) + r" \\ \midrule"
        for row in rows[start : start + _ROWS_A_PAGE]:
            yield " & ".join(map(_cell, row, numeric)) + r" \\"
        yield r"\bottomrule\end{tabular}"
        if start + _ROWS_A_PAGE >= len(rows):
            yield rf"\par\smallskip\parbox{{0.9\linewidth}}{{\scriptsize {_escape(' '.join(table.notes))}}}"
        yield "\\end{table}\\fbrunpage\n"


def _cell(text: str, is_number: bool) -> str:
    return _escape(text).replace("-", "$-$") if is_number else _escape(text)


def _escape(text: str) -> str:
    return text.translate(_ESCAPES)
