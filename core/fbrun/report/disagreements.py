"""Where another specification and the headline reach different verdicts, and the likely reason."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from fbrun.contracts.estimate import ALL, INTERACTION, LEVEL
from fbrun.formatting import amount, label, listing, stated
from fbrun.report.words import SPECS, Words

_KEY = ["forecaster", "versus", "horizon", "group", "term"]
_COMPARED = ("time", "within", "entity", "forward", "pooled", "by_period")
_MOST_CASES = 3
_FEW_ENTITIES = 20


def disagreements(estimates: pd.DataFrame, words: Words) -> Iterator[str]:
    """A sentence for each spec and kind of disagreement, from one test's estimates for one split."""
    tested = estimates[estimates.p_value.notna() & (estimates.period == ALL)]
    headlines = tested[tested.headline & (tested.spec == "weighted") & (tested.verdict != "")]
    others = tested[tested.spec.isin(_COMPARED)]
    pairs = others.merge(headlines[[*_KEY, "p_value", "statistic"]], on=_KEY, suffixes=("", "_headline"))
    cases: dict[tuple[str, str, str], list[str]] = {}
    for row in pairs.itertuples():
        difference = _difference(row)
        if difference:
            cases.setdefault((str(row.spec), difference, _reason(row)), []).append(_case(row, words))
    for (spec, difference, reason), found in cases.items():
        if len(found) > _MOST_CASES:
            found = [*found[:_MOST_CASES], f"{len(found) - _MOST_CASES} more"]
        yield f"{SPECS[spec].phrase}, the test {difference} for {listing(found)}, unlike the main one. {reason}"


def _difference(row: Any) -> str:
    if row.p_value >= LEVEL:
        # `forward` has so little power that its silence is no disagreement.
        return "does not reject" if row.p_value_headline < LEVEL and row.spec != "forward" else ""
    if row.p_value_headline >= LEVEL:
        return "rejects"
    has_other_sign = row.statistic * row.statistic_headline < 0 and row.spec != "forward"
    return "rejects with the other sign" if has_other_sign else ""


def _reason(row: Any) -> str:
    rejects = row.p_value < LEVEL
    if row.spec in ("within", "entity"):
        return (
            "Entity effects bias a slope in short panels, and these standard errors ignore shocks that entities share."
        )
    if row.spec == "forward":
        return "That removes each entity's own bias, and its standard errors allow less for shocks that entities share."
    if row.effective_entities < _FEW_ENTITIES and not rejects:
        return "With equal weights a few entities carry the estimate, which leaves little power."
    if row.spec == "time":
        if rejects:
            return "Time effects remove shared shocks with the others' data, which a forecaster may not have seen."
        return "That ignores what all entities share in a period, and weights large and small ones alike."
    if row.statistic * row.statistic_headline < 0:
        return "With equal weights the largest errors count most, and they lean the other way."
    if not rejects:
        return "With equal weights, or with these standard errors, the estimate is less precise."
    if pd.isna(row.effective_entities):
        return "These standard errors tend to be too small unless there are very many periods."
    return "That lets the largest errors count most, and allows less for shocks that entities share."


def _case(row: Any, words: Words) -> str:
    name = label(row.forecaster) + (f" against {label(row.versus)}" if row.versus else "")
    facts = [] if row.group in (ALL, INTERACTION) else [words.of("group", row)]
    if pd.notna(row.estimate):
        facts.append(f"{words.of('term', row)} {amount(row.estimate)}")
    return f"{name} at horizon {row.horizon} ({', '.join([*facts, stated(row.p_value)])})"
