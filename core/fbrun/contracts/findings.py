"""A test's verdicts in words, unless it has words of its own."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fbrun.contracts.estimate import ALL, GROUPS_DIFFER, INTERACTION, LEVEL, NO_DIFFERENCE, NO_VERDICT, NOT_REJECTED
from fbrun.formatting import number, probability, stated

_MOST_CASES = 6
_CELL = ["forecaster", "versus", "horizon", "group"]


def listing(items: Iterable[str]) -> str:
    """Join items as in "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def findings(headlines: pd.DataFrame) -> list[str]:
    """A sentence for each kind of rejection, naming the forecasters, and a count of the tests that did not reject."""
    judged = headlines[headlines.verdict != ""]
    # The spec is named only where nothing else would tell two cases apart.
    name_spec = bool(judged.duplicated(["forecaster", "versus", "horizon", "group", "term"]).any())
    sentences = _rejections(judged, name_spec)

    is_comparison = judged.verdict.isin([NO_DIFFERENCE, GROUPS_DIFFER]) | (judged.group == INTERACTION)
    is_comparison |= (judged.versus != "") & judged.term.str.endswith("_difference")
    sentences += _nulls_not_rejected(judged[~is_comparison & (judged.group == ALL)], headlines)
    n_alike = int((judged.verdict == NO_DIFFERENCE).sum())
    if n_alike:
        sentence = f"No difference is found in {_share(n_alike, int(is_comparison.sum()), 'comparison')}."
        sentences.append(sentence + _detectable(judged[judged.verdict == NO_DIFFERENCE]))
    return sentences + _withheld(headlines)


def _rejections(judged: pd.DataFrame, name_spec: bool) -> list[str]:
    sentences = []
    rejected = judged[~judged.verdict.isin([NOT_REJECTED, NO_DIFFERENCE])]
    for verdict, rows in rejected.groupby("verdict", sort=False):
        cases = [_evidence(row, name_spec) for row in rows.head(_MOST_CASES).itertuples()]
        if len(rows) > _MOST_CASES:
            cases.append(f"{len(rows) - _MOST_CASES} more in the table")
        words = str(verdict)
        sentences.append(f"{words[0].upper()}{words[1:]}: {listing(cases)}.")
    return sentences


def _nulls_not_rejected(judged: pd.DataFrame, headlines: pd.DataFrame) -> list[str]:
    sentences = []
    for hypothesis, rows in judged.groupby("hypothesis", sort=False):
        not_rejected = rows[rows.verdict == NOT_REJECTED]
        if len(not_rejected):
            tests = _share(len(not_rejected), len(rows), "test")
            sentence = f"The null that {hypothesis} is not rejected in {tests}{_range(not_rejected.estimate)}."
            if not_rejected.estimate.isna().all():  # a joint test's terms have rows of their own
                not_rejected = headlines.merge(not_rejected[_CELL].drop_duplicates())
            sentences.append(sentence + _detectable(not_rejected))
    return sentences


def _detectable(rows: pd.DataFrame) -> str:
    """A sentence to follow one about nulls that stand: how far from them the truth could be, and go unnoticed."""
    distances = []
    for term, of_term in rows[np.isfinite(rows.detectable)].groupby("term", sort=False):
        ends = dict.fromkeys(map(number, (of_term.detectable.min(), of_term.detectable.max())))
        distances.append(f"{' to '.join(ends)} in {term}")
    return f" A departure of {listing(distances)} would be detected four times in five." if distances else ""


def _withheld(headlines: pd.DataFrame) -> list[str]:
    rows = headlines[headlines.note.str.startswith(NO_VERDICT) & (headlines.group == ALL)].drop_duplicates(_CELL)
    return [
        str(row.note).replace(NO_VERDICT, f"{NO_VERDICT} on {row.forecaster} at horizon {row.horizon}", 1)
        for row in rows.head(_MOST_CASES).itertuples()
    ]


def _range(estimates: pd.Series) -> str:
    """The range of some estimates, in brackets. It is empty for joint tests, which have no estimate."""
    lowest = number(estimates.min())
    highest = number(estimates.max())
    if lowest and highest and lowest != highest:
        return f" (estimates from {lowest} to {highest})"
    if lowest or highest:
        return f" (estimate {lowest or highest})"
    return ""


def _share(part: int, total: int, noun: str) -> str:
    if total == 1:
        return f"the one {noun}"
    if part == total:
        return f"any of the {total} {noun}s"
    return f"{part} of the {total} {noun}s"


def _evidence(row: Any, name_spec: bool) -> str:
    name = f"{row.forecaster} against {row.versus}" if row.versus else row.forecaster
    facts = []
    if row.group != ALL:
        facts.append(row.group)
    if name_spec:
        facts.append(row.spec)
    if not math.isnan(row.estimate):
        facts.append(f"{row.term} {number(row.estimate)}")
    facts.append(stated(row.p_value))
    if row.p_holm >= LEVEL:
        facts.append(f"Holm's p = {probability(row.p_holm)}")
    if row.rests_on_few_rows:
        facts.append("but it rests on a few rows")
    return f"{name} at horizon {row.horizon} ({', '.join(filter(None, facts))})"
