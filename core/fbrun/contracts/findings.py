"""A test's verdicts in words, unless it has words of its own."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

from fbrun.contracts.estimate import ALL, GROUPS_DIFFER, INTERACTION, LEVEL, NO_DIFFERENCE, NOT_REJECTED
from fbrun.formatting import number, probability, stated

_MOST_CASES = 6


def listing(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def findings(headlines: pd.DataFrame) -> list[str]:
    """A sentence for each kind of rejection, naming the forecasters, and a count of the tests that did not reject."""
    judged = headlines[headlines.verdict != ""]
    # The spec is named only where nothing else would tell two cases apart.
    name_spec = bool(judged.duplicated(["forecaster", "versus", "horizon", "group", "term"]).any())
    sentences = []
    for verdict, rows in judged[~judged.verdict.isin([NOT_REJECTED, NO_DIFFERENCE])].groupby("verdict", sort=False):
        cases = [_evidence(row, name_spec) for row in rows.head(_MOST_CASES).itertuples()]
        cases += [f"{len(rows) - len(cases)} more in the table"] * (len(rows) > len(cases))
        sentences.append(f"{str(verdict)[0].upper()}{str(verdict)[1:]}: {listing(cases)}.")

    comparisons = judged.verdict.isin([NO_DIFFERENCE, GROUPS_DIFFER]) | (judged.group == INTERACTION)
    comparisons |= (judged.versus != "") & judged.term.str.endswith("_difference")
    for hypothesis, rows in judged[~comparisons & (judged.group == ALL)].groupby("hypothesis", sort=False):
        if len(standing := rows[rows.verdict == NOT_REJECTED]):
            ends = dict.fromkeys(filter(None, map(number, (standing.estimate.min(), standing.estimate.max()))))
            spread = f" ({'estimates from' if len(ends) > 1 else 'estimate'} {' to '.join(ends)})" if ends else ""
            tests = _share(len(standing), len(rows), "test")
            sentences.append(f"The null that {hypothesis} is not rejected in {tests}{spread}.")
    if alike := int((judged.verdict == NO_DIFFERENCE).sum()):
        sentences.append(f"No difference is found in {_share(alike, int(comparisons.sum()), 'comparison')}.")
    return sentences


def _share(part: int, whole: int, noun: str) -> str:
    if whole == 1:
        return f"the one {noun}"
    return f"{'any' if part == whole else part} of the {whole} {noun}s"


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
