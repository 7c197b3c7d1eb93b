"""Estimates as tables of text, built once for every kind of page."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from fbrun.contracts.estimate import ALL
from fbrun.contracts.exhibits import TextTable
from fbrun.formatting import number, probability, starred, whole, with_t

_LABELS = {"forecaster": "Forecaster", "versus": "Versus", "horizon": "Horizon", "group": "Group", "term": "Term"}
_STARS = "*, ** and *** mark 10%, 5% and 1%."
WITH_T = f"t-statistics in parentheses. {_STARS}"
_SPECS = {
    "time": "time effects",
    "within": "entity and time effects, to compare with published tables; biased on short panels",
    "forward": "whether a rejection survives a constant bias for each entity; never interpret its sign",
    "pooled": "intercept only",
    "entity": "entity effects only; biased on short panels",
}


def down(title: str, rows: pd.DataFrame, brief: bool) -> TextTable:
    """A line for each estimate."""
    effective = rows.effective_entities.map("{:.1f}".format) + " / " + rows.effective_periods.map("{:.1f}".format)
    numbers = {
        "Estimate": pd.Series(map(starred, rows.itertuples()), rows.index, dtype="str"),
        "Std. err.": rows.std_error.map(number),
        "p": rows.p_value.map(probability),
        **({} if brief else {"Holm p": rows.p_holm.map(probability)}),
        "N": rows.n.map(whole),
        "Effective": effective.where(rows.effective_entities.notna(), ""),
        **({} if brief else {"Trimmed": rows.trimmed_estimate.map(number)}),
    }
    marks, notes = _footnotes([[note] for note in rows.note])
    verdicts = rows.verdict.where(rows.status == "ok", rows.status.str.replace("_", " "))
    title, labels = _row_labels(title, rows, list(_LABELS), fold=brief)
    cells = labels.assign(**numbers, Verdict=verdicts, Note=marks)
    cells = cells.loc[:, (cells != "").any()]
    return TextTable(title, cells, frozenset(numbers), [*([] if brief else _legend(rows, cells)), *notes])


def _legend(rows: pd.DataFrame, cells: pd.DataFrame) -> Iterator[str]:
    estimated = rows[rows.status == "ok"]
    if estimated.empty:
        return
    claims = dict.fromkeys(claim for claim in estimated.hypothesis if claim)
    specs = " and ".join(f"{spec} ({_SPECS[spec]})" if spec in _SPECS else spec for spec in estimated.spec.unique())
    methods = " or ".join(sorted(set(estimated.inference) - {""}))
    if claims:
        yield f"Null: {'; '.join(list(claims)[:4])}{'; and so on' * (len(claims) > 4)}."
    yield " ".join(
        [
            f"Specification: {specs}.",
            *([f"Standard errors: {methods}."] if methods else []),
            *(["Effective: the effective numbers of entities / periods."] if "Effective" in cells else []),
            *(["Holm p: adjusted for all of this run's verdicts."] if "Holm p" in cells else []),
            *(["Trimmed: the estimate without the 0.1% most influential rows."] if "Trimmed" in cells else []),
            _STARS,
        ]
    )


def across(title: str, rows: pd.DataFrame, column: str) -> TextTable:
    """A column for each term, or for each spec."""
    keys = [key for key in (*_LABELS, "period") if key != column]
    if column == "term":
        keys.remove("versus")
        keys += ["spec"] * bool(rows[rows.status == "ok"].duplicated([*keys, "term", "versus"]).any())
    headers = [header for header in rows[column].unique() if header]
    lines: dict[tuple[Any, ...], list[Any]] = {}
    for row in rows.itertuples():
        lines.setdefault(tuple(getattr(row, key) for key in keys), []).append(row)
    title, cells = _row_labels(title, pd.DataFrame(list(lines), columns=keys), keys, fold=False)
    numeric = set()
    for header in headers:
        found = [next((row for row in line if getattr(row, column) == header), None) for line in lines.values()]
        rivals = set(rows.versus[rows[column] == header]) - {""}
        label = f"{header} vs {rivals.pop()}" if column == "term" and len(rivals) == 1 else header
        cells[label] = [with_t(row) if column == "spec" else starred(row) for row in found]
        numeric.add(label)
        if column == "spec":
            cells[f"N {header}"] = [whole(row and row.n) for row in found]
            numeric.add(f"N {header}")
    if column == "spec":
        legend = [WITH_T, *(f"{spec}: {_SPECS.get(spec, spec)}." for spec in headers)]
        remarks = [[f"{row.spec}: {_gist(row.note)}" for row in line if row.status != "ok"] for line in lines.values()]
    else:
        cells["N"] = [whole(line[0].n) for line in lines.values()]
        legend = [_STARS] if rows.p_value.notna().any() else []
        remarks = [[row.note for row in line] for line in lines.values()]
    cells["Note"], notes = _footnotes(remarks)
    return TextTable(title, cells.loc[:, (cells != "").any()], frozenset({*numeric, "N"}), [*legend, *notes])


def _row_labels(title: str, rows: pd.DataFrame, keys: list[str], fold: bool) -> tuple[str, pd.DataFrame]:
    """The columns that say what each line is. If `fold`, those that never change go into the title."""
    labels = rows[keys].astype("str")
    labels = labels.loc[:, ~labels.isin([ALL, ""]).all()]
    for key in ("horizon", "term") if fold else ():
        if key in labels and labels[key].nunique() == 1:
            title += f", {key} {labels.pop(key).iloc[0]}"
    return title, labels.rename(columns={**_LABELS, "period": "Period", "spec": "Of"})


def _footnotes(remarks: list[list[str]]) -> tuple[list[str], list[str]]:
    distinct = dict.fromkeys(remark for line in remarks for remark in line if remark)
    numbers = {remark: position for position, remark in enumerate(distinct, start=1)}
    marks = [",".join(map(str, sorted({numbers[remark] for remark in line if remark}))) for line in remarks]
    return marks, [f"({position}) {remark}" for remark, position in numbers.items()]


def _gist(note: str) -> str:
    return note.partition(":")[0].rstrip(".") + "."
