"""Estimates as tables of text, built once for every kind of page."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from fbrun.contracts.estimate import ALL, LEVEL
from fbrun.contracts.exhibits import TextTable
from fbrun.contracts.findings import listing
from fbrun.formatting import number, probability, starred, whole, with_t

_LABELS = {"forecaster": "Forecaster", "versus": "Versus", "horizon": "Horizon", "group": "Group", "term": "Term"}
_STARS = "*, ** and *** mark 10%, 5% and 1%."
WITH_T = f"t-statistics in parentheses. {_STARS}"
_MOST_NULLS = 4
_SPECS = {
    "weighted": "each row weighted by how large its error was likely to be",
    "time": "time effects",
    "within": "entity and time effects, to compare with published tables; biased on short panels",
    "forward": "whether a rejection survives a constant bias for each entity; never interpret its sign",
    "pooled": "intercept only",
    "entity": "entity effects only; biased on short panels",
}


def down(title: str, rows: pd.DataFrame, brief: bool) -> TextTable:
    """A table with a line for each estimate. A `brief` one has fewer columns and no legend."""
    effective = rows.effective_entities.map("{:.1f}".format) + " / " + rows.effective_periods.map("{:.1f}".format)
    numbers = {
        "Estimate": pd.Series(map(starred, rows.itertuples()), rows.index, dtype="str"),
        "Std. err.": rows.std_error.map(number),
        "p": rows.p_value.map(probability),
        "Holm p": rows.p_holm.map(probability),
        "Detectable": rows.detectable.map(number).where(rows.p_value >= LEVEL, ""),
        "N": rows.n.map(whole),
        "Effective": effective.where(rows.effective_entities.notna(), ""),
        "Trimmed": rows.trimmed_estimate.map(number),
    }
    if brief:
        del numbers["Holm p"], numbers["Detectable"], numbers["Trimmed"]
    marks, footnotes = _footnotes([[note] for note in rows.note])
    verdicts = rows.verdict.where(rows.status == "ok", rows.status.str.replace("_", " "))
    title, labels = _row_labels(title, rows, list(_LABELS), fold=brief)
    cells = _without_empty_columns(labels.assign(**numbers, Verdict=verdicts, Note=marks))
    legend = [] if brief else list(_legend(rows, cells))
    return TextTable(title, cells, numeric=frozenset(numbers), notes=[*legend, *footnotes])


def _legend(rows: pd.DataFrame, cells: pd.DataFrame) -> Iterator[str]:
    estimated = rows[rows.status == "ok"]
    if estimated.empty:
        return
    nulls = list(dict.fromkeys(null for null in estimated.hypothesis if null))
    if len(nulls) > _MOST_NULLS:
        nulls = [*nulls[:_MOST_NULLS], "and so on"]
    if nulls:
        yield f"Null: {'; '.join(nulls)}."

    specs = " and ".join(f"{spec} ({_SPECS[spec]})" if spec in _SPECS else spec for spec in estimated.spec.unique())
    sentences = [f"Specification: {specs}."]
    methods = " or ".join(sorted(set(estimated.inference) - {""}))
    if methods:
        sentences.append(f"Standard errors: {methods}.")
    if "Effective" in cells:
        sentences.append("Effective: the effective numbers of entities / periods.")
    if "Holm p" in cells:
        sentences.append("Holm p: adjusted for all of this run's verdicts.")
    if "Detectable" in cells:
        sentences.append("Detectable: the distance from the null that would be rejected four times in five.")
    if "Trimmed" in cells:
        sentences.append("Trimmed: the estimate without the 0.1% most influential rows.")
    yield " ".join([*sentences, _STARS])


def across(title: str, rows: pd.DataFrame, column: str) -> TextTable:
    """A table with a column for each term or for each spec, as `column` says."""
    keys = _line_keys(rows, column)
    by_key: dict[tuple[Any, ...], list[Any]] = {}
    for row in rows.itertuples():
        by_key.setdefault(tuple(getattr(row, key) for key in keys), []).append(row)
    lines = list(by_key.values())
    title, cells = _row_labels(title, pd.DataFrame(list(by_key), columns=keys), keys, fold=False)
    headers = [header for header in rows[column].unique() if header]

    numbers: dict[str, list[str]] = {}
    if column == "spec":
        for spec in headers:
            estimates = [_first_with(line, "spec", spec) for line in lines]
            numbers[spec] = [with_t(row) for row in estimates]
            numbers[f"N {spec}"] = ["" if row is None else whole(row.n) for row in estimates]
        legend = [WITH_T, *(f"{spec}: {_SPECS.get(spec, spec)}." for spec in headers)]
        remarks = [[f"{row.spec}: {_gist(row.note)}" for row in line if row.status != "ok"] for line in lines]
    else:
        labels, about_rival = _term_labels(rows, headers)
        for term, label in labels.items():
            numbers[label] = [starred(_first_with(line, "term", term)) for line in lines]
        numbers["N"] = [whole(line[0].n) for line in lines]
        legend = [*about_rival, _STARS] if rows.p_value.notna().any() else about_rival
        remarks = [[row.note for row in line] for line in lines]

    for label, texts in numbers.items():
        cells[label] = texts
    cells["Note"], footnotes = _footnotes(remarks)
    numeric = frozenset({*numbers, "N"})
    return TextTable(title, _without_empty_columns(cells), numeric=numeric, notes=[*legend, *footnotes])


def _term_labels(rows: pd.DataFrame, terms: list[str]) -> tuple[dict[str, str], list[str]]:
    """Each term's header, which names its rival. A rival that several terms share is named once, in a legend."""
    labels = {term: term for term in terms}
    compared = rows[(rows.versus != "") & (rows.term != "")]
    if compared.versus.nunique() == 1 and compared.term.nunique() > 1:
        return labels, [f"{listing(compared.term.unique())} are against {compared.versus.iloc[0]}."]
    for term in terms:
        rivals = compared.versus[compared.term == term].unique()
        if len(rivals) == 1:
            labels[term] = f"{term} vs {rivals[0]}"
    return labels, []


def _line_keys(rows: pd.DataFrame, column: str) -> list[str]:
    """The fields that tell one line from another, when `column` runs across the table."""
    keys = [key for key in (*_LABELS, "period") if key != column]
    if column == "term":
        keys.remove("versus")  # it goes in the column's header
        if rows[rows.status == "ok"].duplicated([*keys, "term", "versus"]).any():
            keys.append("spec")
    return keys


def _first_with(line: list[Any], field: str, value: str) -> Any:
    return next((row for row in line if getattr(row, field) == value), None)


def _without_empty_columns(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.loc[:, (cells != "").any()]


def _row_labels(title: str, rows: pd.DataFrame, keys: list[str], fold: bool) -> tuple[str, pd.DataFrame]:
    """The title, and the columns that say what each line is. If `fold`, a sole horizon or term moves to the title."""
    labels = rows[keys].astype("str")
    labels = labels.loc[:, ~labels.isin([ALL, ""]).all()]
    if fold:
        for key in ("horizon", "term"):
            if key in labels and labels[key].nunique() == 1:
                title += f", {key} {labels.pop(key).iloc[0]}"
    return title, labels.rename(columns={**_LABELS, "period": "Period", "spec": "Of"})


def _footnotes(remarks: list[list[str]]) -> tuple[list[str], list[str]]:
    """From each line's remarks: the marks to put on each line, such as "1,3", and the numbered notes."""
    numbers: dict[str, int] = {}
    marks = []
    for line in remarks:
        for remark in line:
            if remark and remark not in numbers:
                numbers[remark] = len(numbers) + 1
        cited = sorted({numbers[remark] for remark in line if remark})
        marks.append(",".join(map(str, cited)))
    return marks, [f"({position}) {remark}" for remark, position in numbers.items()]


def _gist(note: str) -> str:
    """A note up to its first colon."""
    return note.partition(":")[0].rstrip(".") + "."
