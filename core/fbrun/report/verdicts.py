"""The grid of forecasters by tests, which shows every verdict of a run."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import pandas as pd

from fbrun.contracts.estimate import ALL, INTERACTION, LEVEL, NO_VERDICT
from fbrun.contracts.exhibits import TextTable
from fbrun.contracts.findings import STANDING, horizons_in_words
from fbrun.formatting import label
from fbrun.regression.terms import JOINT
from fbrun.report.words import Words

_MOST_COLUMNS = 6
_FRAGILE = "\N{DAGGER}"
_Cell = tuple[str, bool]  # its text, and whether that is a rejection
Line = tuple[str, str, dict[str, _Cell]]  # the test, what of it, and a cell for each forecaster


def lines(heading: str, headlines: pd.DataFrame, words: Words) -> Iterator[Line]:
    """One for each null of one test and split. A test that gives no verdicts has none, unless it could not be run."""
    is_withheld = headlines.note.str.startswith(NO_VERDICT) & (headlines.hypothesis != "")
    if (headlines.term == JOINT).any():
        is_withheld &= headlines.term == JOINT
    shown = headlines[(headlines.verdict != "") | is_withheld | (headlines.status != "ok")]
    cases: dict[tuple[str, ...], dict[str, list[Any]]] = {}
    names_spec = bool(
        shown[shown.status == "ok"].duplicated(["forecaster", "horizon", "group", "versus", "term"]).any()
    )
    row: Any
    for row in shown.itertuples():
        key = row.group, row.term, row.versus, row.spec if names_spec else ""
        cases.setdefault(key, {}).setdefault(row.forecaster, []).append(row)
    # A cell that could not be run at all has no term, and stands for all of its test's lines.
    unrun = cases.pop((ALL, "", "", ""), {}) if len(cases) > 1 else {}
    for (group, term, versus, spec), by_forecaster in cases.items():
        parts = [
            "" if group in (ALL, INTERACTION) else words.group(group, term),
            words.term(term, group) + (f" against {label(versus)}" if versus else ""),
            words.spec(spec),
        ]
        cells = {
            name: _cell([*by_forecaster.get(name, ()), *unrun.get(name, ())], words) for name in by_forecaster | unrun
        }
        yield heading, ", ".join(filter(None, parts)), cells


def _cell(rows: list[Any], words: Words) -> _Cell:
    by_verdict: dict[str, list[Any]] = {}
    for row in rows:
        by_verdict.setdefault(words.verdict(row) or NO_VERDICT.lower(), []).append(row)
    texts, rejects = [], False
    for verdict, same in sorted(by_verdict.items(), key=lambda item: item[1][0].verdict in STANDING):
        is_rejection = same[0].verdict not in ("", *STANDING)
        rejects |= is_rejection
        text = verdict + (_FRAGILE if is_rejection and all(row.p_holm >= LEVEL for row in same) else "")
        if len(by_verdict) == 1:
            texts.append(text)
        elif same[0].verdict not in STANDING:
            texts.append(f"{text} at {horizons_in_words(row.horizon for row in same)}")
    return "; ".join(texts) or next(iter(by_verdict)), rejects


def tables(found: Sequence[Line], lineup: Sequence[str]) -> list[TextTable]:
    """Forecasters run across, unless they are many and the nulls are few, as in a sweep."""
    names = [name for name in lineup if any(name in cells for _, _, cells in found)]
    if len(names) > _MOST_COLUMNS >= len(found):
        body = [[(label(name), False), *(cells.get(name, ("", False)) for _, _, cells in found)] for name in names]
        tests = [(test, len(list(same))) for test, same in groupby(test for test, _, _ in found)]
        return [_table(body, ["Forecaster", *(what for _, what, _ in found)], above=[[("", 1), *tests]])]
    starts = frozenset(place for place, line in enumerate(found) if place == 0 or line[0] != found[place - 1][0])
    width = math.ceil(len(names) / math.ceil(len(names) / _MOST_COLUMNS))
    panels = []
    for start in range(0, len(names), width):
        shown = names[start : start + width]
        body = [
            [(test if place in starts else "", False), (what, False), *(cells.get(name, ("", False)) for name in shown)]
            for place, (test, what, cells) in enumerate(found)
        ]
        panels.append(_table(body, ["Test", "Of", *map(label, shown)], rules=starts - {0}))
    return panels


def legend(found: Sequence[Line], horizons: Sequence[int]) -> str:
    sentences = ["Each verdict is at the 5% level, and rejections are in bold."]
    if any(_FRAGILE in text for _, _, cells in found for text, _ in cells.values()):
        sentences.append(f"{_FRAGILE} Not significant after Holm's adjustment for the number of tests.")
    if len(horizons) > 1:
        sentences.append("A cell that names no horizon holds for all. Otherwise the rest are not rejected.")
    return " ".join(sentences)


def _table(body: list[list[_Cell]], headers: list[str], **layout: Any) -> TextTable:
    cells = pd.DataFrame([[text for text, _ in line] for line in body], columns=headers)
    marked = {(row, column) for row, line in enumerate(body) for column, (_, rejects) in enumerate(line) if rejects}
    return TextTable("", cells, frozenset(), marked=frozenset(marked), **layout)
