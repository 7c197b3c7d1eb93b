"""Estimates with a line for each, or for each forecaster. `regressions.py` has those with a column for each."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from fbrun.contracts.estimate import ALL, LEVEL
from fbrun.contracts.exhibits import TextTable
from fbrun.formatting import STARS, T_NOTE, listing, probability, whole, with_t
from fbrun.report.digits import Beneath, Digits
from fbrun.report.words import SPECS, Words, capitalized, footnotes

_KEYS = {"forecaster": "Forecaster", "versus": "Versus", "horizon": "Horizon", "group": "Group", "term": "Term"}
_MOST_NULLS = 4
_COLUMNS = {
    "Effective": "the effective numbers of entities / periods",
    "Holm p": "adjusted for all of this run's verdicts",
    "Detectable": "the distance from the null that would be rejected four times in five",
    "Trimmed": "the estimate without the 0.1% most influential rows",
}
_Columns = list[tuple[str, Sequence[str]]]  # not a dict, since a user may give two the same label


def down(title: str, rows: pd.DataFrame, words: Words, brief: bool) -> TextTable:
    """A table with a line for each estimate. A `brief` one has fewer columns and no legend."""
    lines: list[Any] = list(rows.itertuples())
    formats = {term: Digits.of([row for row in lines if row.term == term]) for term in rows.term.unique()}
    effective = rows.effective_entities.map("{:.1f}".format) + " / " + rows.effective_periods.map("{:.1f}".format)
    numbers = {
        "Estimate": [formats[row.term].starred(row) for row in lines],
        "Std. err.": [formats[row.term].text(row.std_error) for row in lines],
        "p": [probability(row.p_value) for row in lines],
        "Holm p": [probability(row.p_holm) for row in lines],
        "Detectable": [formats[row.term].text(row.detectable) if row.p_value >= LEVEL else "" for row in lines],
        "N": [whole(row.n) for row in lines],
        "Effective": list(effective.where(rows.effective_entities.notna(), "")),
        "Trimmed": [formats[row.term].text(row.trimmed_estimate) for row in lines],
    }
    if brief:
        del numbers["Holm p"], numbers["Detectable"], numbers["Effective"], numbers["Trimmed"]
    marks, notes = footnotes([[words.note(row)] for row in lines])
    keys = list(_KEYS)
    if rows[rows.status == "ok"].duplicated(keys).any():
        keys.append("spec")
    labels = _row_labels(lines, keys, words)
    if brief:  # a sole horizon or term moves to the title
        sole = {header: texts[0] for header, texts in labels if header in ("Horizon", "Term") and len(set(texts)) == 1}
        title += "".join(f", horizon {text}" if header == "Horizon" else f": {text}" for header, text in sole.items())
        labels = [(header, texts) for header, texts in labels if header not in sole]
    cells = _cells([*labels, *numbers.items(), ("Verdict", list(map(words.verdict, lines))), ("Note", marks)])
    legend = [] if brief else list(_legend(rows, cells))
    return TextTable(title, cells, numeric=frozenset(numbers), notes=[*legend, *notes])


def _legend(rows: pd.DataFrame, cells: pd.DataFrame) -> Iterator[str]:
    estimated = rows[rows.status == "ok"]
    if estimated.empty:
        return
    nulls = list(dict.fromkeys(null for null in estimated.hypothesis if null))
    if len(nulls) > _MOST_NULLS:
        nulls = [*nulls[:_MOST_NULLS], "and so on"]
    if nulls:
        yield f"Null: {'; '.join(nulls)}."
    yield " ".join([*(f"{header}: {meaning}." for header, meaning in _COLUMNS.items() if header in cells), STARS])


def by_term(title: str, rows: pd.DataFrame, words: Words, beneath: Beneath | None = None) -> TextTable:
    """A table with a column for each term. With `beneath`, tested estimates have a second line."""
    keys = [key for key in (*_KEYS, "period") if key not in ("term", "versus")]
    if rows[rows.status == "ok"].duplicated([*keys, "term", "versus"]).any():
        keys.append("spec")
    lines = _lines(rows, keys)
    headers, legend = _term_headers(rows, words)
    numbers: _Columns = []
    second_lines = {}
    for term, header in headers.items():
        estimates = [_first_with(line, "term", term) for line in lines]
        digits = Digits.of(estimates, rescale=True)
        numbers.append((header + digits.unit, [digits.starred(row) for row in estimates]))
        if beneath:
            second_lines[len(numbers) - 1] = [digits.beneath(row, beneath) for row in estimates]
    numbers.append(("N", [whole(line[0].n) for line in lines]))
    marks, notes = footnotes([[words.note(row) for row in line] for line in lines])
    labels = _row_labels([line[0] for line in lines], keys, words)
    columns = [*labels, *numbers, ("Note", marks)]
    if beneath:
        columns = _interleaved(columns, {len(labels) + place: texts for place, texts in second_lines.items()})
    elif rows.p_value.notna().any():
        legend.append(STARS)
    return TextTable(title, _cells(columns), frozenset(header for header, _ in numbers), [*legend, *notes])


def by_spec(title: str, rows: pd.DataFrame, words: Words) -> TextTable:
    """A table with a column for each spec."""
    keys = [*_KEYS, "period"]
    lines = _lines(rows, keys)
    numbers: _Columns = []
    specs = rows.spec.unique()
    for spec in specs:
        estimates = [_first_with(line, "spec", spec) for line in lines]
        numbers.append((capitalized(words.spec(spec)), [with_t(row) for row in estimates]))
        numbers.append(("N", ["" if row is None else whole(row.n) for row in estimates]))
    legend = [T_NOTE, *(SPECS[spec].legend for spec in specs if spec in SPECS and SPECS[spec].legend)]
    marks, notes = footnotes([[words.note(row) for row in line if row.status != "ok"] for line in lines])
    cells = _cells([*_row_labels([line[0] for line in lines], keys, words), *numbers, ("Note", marks)])
    return TextTable(title, cells, frozenset(header for header, _ in numbers), [*legend, *notes])


def _lines(rows: pd.DataFrame, keys: list[str]) -> list[list[Any]]:
    by_key: dict[tuple[Any, ...], list[Any]] = {}
    for row in rows.itertuples():
        by_key.setdefault(tuple(getattr(row, key) for key in keys), []).append(row)
    return list(by_key.values())


def _interleaved(columns: _Columns, second_lines: dict[int, list[str]]) -> _Columns:
    """With a second line under each line that has one."""
    has_second = [any(texts) for texts in zip(*second_lines.values(), strict=True)]
    longer: _Columns = []
    for place, (header, texts) in enumerate(columns):
        both = []
        for line, text in enumerate(texts):
            both.append(text)
            if has_second and has_second[line]:
                both.append(second_lines[place][line] if place in second_lines else "")
        longer.append((header, both))
    return longer


def _term_headers(rows: pd.DataFrame, words: Words) -> tuple[dict[str, str], list[str]]:
    """Each term's header, which names its rival. A rival that several terms share is named once, in a legend."""
    headers = {term: words.heading(term) for term in rows.term.unique() if term}
    compared = rows[(rows.versus != "") & (rows.term != "")]
    if compared.versus.nunique() == 1 and compared.term.nunique() > 1:
        terms = listing(map(words.term, compared.term.unique()))
        return headers, [f"The {terms} are against {words.of('versus', compared.iloc[0])}."]
    for term in headers:
        rivals = compared[compared.term == term].drop_duplicates("versus")
        if len(rivals) == 1:
            headers[term] += f" against {words.of('versus', rivals.iloc[0])}"
    return headers, []


def _first_with(line: list[Any], field: str, value: str) -> Any:
    return next((row for row in line if getattr(row, field) == value), None)


def _cells(columns: _Columns) -> pd.DataFrame:
    kept = [(header, texts) for header, texts in columns if any(texts)]
    return pd.DataFrame(list(zip(*(texts for _, texts in kept), strict=True)), columns=[header for header, _ in kept])


def _row_labels(lines: list[Any], keys: list[str], words: Words) -> _Columns:
    """The columns that say what each line is."""
    headers = {**_KEYS, "period": "Period", "spec": ""}
    telling = [key for key in keys if any(getattr(row, key) not in (ALL, "") for row in lines)]
    return [(headers[key], [words.of(key, row) for row in lines]) for key in telling]
