"""Tables as a journal prints them: a column for each regression, and t-statistics beneath."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from itertools import groupby, product
from typing import Any

import numpy as np
import pandas as pd

from fbrun import Estimate, TextTable, t_test
from fbrun.formatting import decimals, fixed, number, starred, stars, whole

STATISTICS = {"mean": "Mean", "sd": "SD", "p25": "P25", "median": "Median", "p75": "P75", "min": "Min", "max": "Max"}
HOLM_NOTE = (
    "Estimates are in parentheses. Where a finding would not survive Holm's adjustment for the number of tests in its "
    "table, the adjusted p-value is given too."
)
_PUBLISHED_NOTE = "Lines marked Published are quoted from the source document, and were not computed here."


@cache
def published(study: str) -> Mapping[str, Any]:
    return tomllib.loads((files("fbrun_studies") / "published" / f"{study}.toml").read_text("utf-8"))


def where(estimates: pd.DataFrame, **key: object) -> pd.DataFrame:
    chosen = np.ones(len(estimates), bool)
    for column, value in key.items():
        chosen &= estimates[column].array == value
    return estimates[chosen]


def pick(estimates: pd.DataFrame, **key: object) -> Any:
    """The one overall estimate with this key. If there is none, the row that says why, or else None."""
    matches = where(estimates, period="all", **key)
    if len(matches) > 1:
        raise LookupError(f"several estimates have the key {key}")
    if matches.empty:
        cell = {column: value for column, value in key.items() if column not in ("term", "spec", "headline", "group")}
        matches = where(estimates, period="all", term="", **cell)
        matches = matches[(matches.status != "ok") & matches.group.isin(["all", key.get("group")])]
    return next(matches.itertuples(), None)


def mean_of_panels(values: pd.Series, **key: object) -> dict[str, Any]:
    """A row for `Bench.record`: the mean over independent simulated panels, with its Monte Carlo error and t test."""
    mean, error = values.agg(["mean", "sem"])
    result = t_test(mean, error, len(values) - 1) if error > 0 else Estimate(estimate=mean, std_error=error)
    return vars(result) | {"headline": False, "n": len(values), "hypothesis": "the mean is 0", **key}


def t_statistic(row: Any) -> str:
    return "" if row is None or pd.isna(row.statistic) else f"({row.statistic:.2f})"


def value(row: Any) -> str:
    return "" if row is None else number(row.estimate)


@dataclass
class Sheet:
    """One panel, filled line by line."""

    title: str
    headers: Sequence[str]
    spans: Sequence[str] = ()
    """A wider heading over each column. Equal neighbours merge."""
    numbered: bool = True
    _lines: list[list[str]] = field(default_factory=list)
    _rules: set[int] = field(default_factory=set)
    _quoted: set[int] = field(default_factory=set)
    _notes: list[str] = field(default_factory=list)

    def line(self, label: str, cells: Iterable[str] = ()) -> None:
        texts = list(cells)
        blanks = [""] * (len(self.headers) - len(texts))
        self._lines.append([label, *texts, *blanks])

    def block(self, heading: str = "") -> None:
        self._rules.add(len(self._lines))
        if heading:
            self.line(heading)

    def coefficients(self, label: str, rows: Sequence[Any]) -> None:
        places = decimals([row.estimate for row in rows if row is not None])
        self.line(label, (_starred(row, places) for row in rows))
        if any(map(t_statistic, rows)):
            self.line("", map(t_statistic, rows))
        for column, row in enumerate(rows, start=1):
            if row is None or not row.note:
                continue
            if row.status != "ok" or pd.isna(row.statistic) or row.rests_on_few_rows:
                header = f"({column})" if self.numbered else self.headers[column - 1]
                self._notes.append(f"{header}: {row.note}")

    def described(self, label: str, estimates: pd.DataFrame, **key: object) -> None:
        """A line of the test `summary`."""
        cells = [pick(estimates, term=term, **key) for term in STATISTICS]
        spread = pick(estimates, term="sd", **key)
        places = decimals([] if spread is None else [spread.estimate])
        self.line(label, [*(_starred(row, places) for row in cells), _size(cells[0])])

    def sizes(self, rows: Sequence[Any], fit: bool = True) -> None:
        self.line("N", map(_size, rows))
        if fit:
            self.fits(rows)

    def fits(self, rows: Sequence[Any]) -> None:
        self.line("Adjusted R\N{SUPERSCRIPT TWO}", map(_adjusted_r2, rows))

    def quote(self, lines: Mapping[str, str] | None) -> None:
        """Published figures, with the cells of each line between spaces, and a full stop for a blank."""
        if not lines:
            return
        self.block()
        for label, cells in lines.items():
            self._quoted.add(len(self._lines))
            self.line(f"Published: {label}", ("" if cell == "." else cell for cell in cells.split()))

    def table(self) -> TextTable:
        names = [f"({place})" for place in range(1, len(self.headers) + 1)] if self.numbered else list(self.headers)
        # Column names must differ, and trailing spaces do not show.
        names = [name + " " * names[:place].count(name) for place, name in enumerate(names)]
        above = []
        if self.spans:
            above.append([(text, len(list(run))) for text, run in groupby(self.spans)])
        if self.numbered and self.headers:
            above.append([(text, 1) for text in self.headers])
        notes = list(dict.fromkeys(self._notes))
        if self._quoted:
            notes.append(_PUBLISHED_NOTE)
        return TextTable(
            title=self.title,
            cells=pd.DataFrame(self._lines, columns=["", *names]),
            numeric=frozenset(names),
            notes=notes,
            above=[[("", 1), *line] for line in above],
            rules=frozenset(self._rules - {0}),
            quoted=frozenset(self._quoted),
        )


def _starred(row: Any, places: int) -> str:
    if row is None or row.status != "ok" or pd.isna(row.estimate):
        return starred(row)
    return fixed(row.estimate, places) + stars(row.p_value)


def _size(row: Any) -> str:
    return "" if row is None else whole(row.n)


def _adjusted_r2(row: Any) -> str:
    return "" if row is None or pd.isna(row.adj_r2) else f"{row.adj_r2:.2f}"


def correlations(title: str, estimates: pd.DataFrame, names: Mapping[str, str], labels: Mapping[str, str]) -> TextTable:
    """The lower triangle of `icc_correlations` for two forecasters, the second being its `versus`."""
    cells = list(product(names, labels))
    headers = [labels[variable] for _, variable in cells]
    sheet = Sheet(title, headers, [names[name] for name, _ in cells], numbered=False)
    for place, (name, variable) in enumerate(cells):
        line = []
        for other, spec in cells[: place + 1]:
            term = variable if other == name else f"versus_{variable}"
            line.append(value(pick(estimates, forecaster=other, spec=spec, term=term)))
        sheet.line(f"{names[name]}: {labels[variable]}", line)
    return sheet.table()
