"""The grid of forecasters by tests, which shows every verdict of a run."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import pandas as pd

from fbrun.contracts.estimate import ALL, INTERACTION, LEVEL, NO_VERDICT
from fbrun.contracts.exhibits import TextTable
from fbrun.contracts.findings import STANDING, compares_groups, horizons_in_words
from fbrun.formatting import label, listing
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
    is_judged = (headlines.verdict != "") | is_withheld
    if not is_judged.any() and (headlines.status == "ok").any():
        shown = headlines[headlines.status == "failed"]
    else:
        shown = headlines[is_judged | (headlines.status != "ok")]
    names_spec = bool(
        shown[shown.status == "ok"].duplicated(["forecaster", "horizon", "group", "versus", "term"]).any()
    )
    cases: dict[tuple[str, ...], dict[str, list[Any]]] = {}
    row: Any
    for row in shown.itertuples():
        # A split's groups share a line, as horizons do. A comparison between them has its own.
        key = row.group if compares_groups(row) else ALL, row.term, row.versus, row.spec if names_spec else ""
        cases.setdefault(key, {}).setdefault(row.forecaster, []).append(row)
    # A cell that could not be run at all has no term, and stands for all of its test's lines.
    unrun = cases.pop((ALL, "", "", ""), {}) if len(cases) > 1 else {}
    for (group, term, versus, spec), by_forecaster in cases.items():
        parts = [
            words.term(term, group) + (f" against {label(versus)}" if versus else ""),
            "" if group in (ALL, INTERACTION) else words.group(group, term),
            words.spec(spec),
        ]
        cells = {
            name: _cell([*by_forecaster.get(name, ()), *unrun.get(name, ())], words) for name in by_forecaster | unrun
        }
        yield heading, ", ".join(filter(None, parts)), cells


def _cell(rows: list[Any], words: Words) -> _Cell:
    by_verdict: dict[str, list[Any]] = {}
    for row in rows:
        mark = _FRAGILE if _rejects(row) and row.p_holm >= LEVEL else ""
        by_verdict.setdefault((words.verdict(row) or NO_VERDICT.lower()) + mark, []).append(row)
    texts = [
        f"{verdict} {_where(same, rows, words)}".strip()
        for verdict, same in by_verdict.items()
        if same[0].verdict not in STANDING
    ]
    return "; ".join(texts) or next(iter(by_verdict)), any(map(_rejects, rows))


def _rejects(row: Any) -> bool:
    return row.verdict not in ("", *STANDING)


def _where(some: list[Any], rows: list[Any], words: Words) -> str:
    """The groups and horizons of `some` of a cell's rows. Either is left out if it is all of them."""
    every_horizon = {row.horizon for row in rows}
    groups_at: dict[str, list[str]] = {}
    for group in dict.fromkeys(row.group for row in some):
        horizons = {row.horizon for row in some if row.group == group}
        when = "" if horizons == every_horizon else f"at {horizons_in_words(horizons)}"
        groups_at.setdefault(when, []).append(group)
    every_group = {row.group for row in rows} - {ALL}
    places = []
    for when, groups in groups_at.items():
        is_everywhere = ALL in groups or set(groups) == every_group
        places.append(when if is_everywhere else f"for {listing(map(words.group, groups))} {when}".strip())
    return ", and ".join(places)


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
        panels.append(_table(body, ["Test", "What is tested", *map(label, shown)], rules=starts - {0}))
    return panels


def legend(found: Sequence[Line]) -> str:
    texts = [text for _, _, cells in found for text, _ in cells.values()]
    sentences = ["Each verdict is at the 5% level, and rejections are in bold."]
    if any(_FRAGILE in text for text in texts):
        sentences.append(f"{_FRAGILE} Not significant after Holm's adjustment for the number of tests.")
    if any(" at horizon" in text or " for " in text for text in texts):
        sentences.append("Where a cell names horizons or groups, the null is not rejected in the others.")
    return " ".join(sentences)


def _table(body: list[list[_Cell]], headers: list[str], **layout: Any) -> TextTable:
    cells = pd.DataFrame([[text for text, _ in line] for line in body], columns=headers)
    marked = {(row, column) for row, line in enumerate(body) for column, (_, rejects) in enumerate(line) if rejects}
    return TextTable("", cells, frozenset(), marked=frozenset(marked), **layout)
