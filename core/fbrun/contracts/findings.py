"""A test's verdicts in sentences. The test words each case, and this says whose it is and how strong."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from fbrun.contracts.estimate import ALL, GROUPS_DIFFER, INTERACTION, LEVEL, NO_DIFFERENCE, NO_VERDICT, NOT_REJECTED
from fbrun.formatting import amount, label, listing, probability, stated

STANDING = (NOT_REJECTED, NO_DIFFERENCE)
_MOST_SENTENCES = 8
_MOST_NAMED = 3
_MOST_FORECASTERS = 6
_CELL = ["forecaster", "versus", "horizon", "group"]
Namer = Callable[[str], str]


def horizons_in_words(horizons: Iterable[int]) -> str:
    """As in "horizon 1", or "horizons 0 to 3 and 6"."""
    ordered = np.unique(list(horizons))
    runs: list[str] = []
    for run in np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1):
        runs += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else map(str, run)
    return f"horizon{'s' if len(ordered) > 1 else ''} {listing(runs)}"


def group_label(group: str) -> str:
    """A group, or a difference such as "high - low"."""
    sides = group.split(" - ")
    return label(group, " less ".join(sides) if len(sides) == 2 else None)


def in_words(text: str, names: dict[str, str]) -> str:
    """A stored note or null, with a label for each of these names where it stands as a word."""
    pattern = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True) if name)
    return re.sub(rf"(?<![\w.])({pattern})(?!\w|\.\w)", lambda found: names[found[0]], text) if pattern else text


def plain_clause(row: Any, name: Namer) -> str:
    """What any test's row says, from its verdict or its null."""
    if row.verdict in STANDING:
        null = re.sub(r" \([^()]*\)$", "", row.hypothesis)
        names = {word: label(word) for word in [row.versus, *re.findall(r"\w+_\w+", null)]}
        return f"the null that {in_words(null, {row.term: label(row.term), **names})} is not rejected"
    against = f" against {label(row.versus)}" if row.versus else ""
    if pd.isna(row.estimate):
        return f"the null that {row.hypothesis} is rejected"
    return f"{_quantity(row, name)}{against} was {amount(row.estimate)}: {row.verdict}"


def findings(headlines: pd.DataFrame, clause: Callable[[Any], str], name: Namer) -> list[str]:
    """A sentence for each rejection, and one for each null that stands. `name` labels a term."""
    judged = headlines[headlines.verdict != ""]
    # The spec is named only where nothing else would tell two cases apart.
    names_spec = bool(judged.duplicated([*_CELL, "term"]).any())
    names_horizon = bool((headlines.horizon != 1).any())

    def said(row: Any) -> str:
        return _between_groups(row, name) if compares_groups(row) else clause(row)

    stands = judged.verdict.isin(STANDING)
    return [
        *_rejections(judged[~stands], said, names_spec, names_horizon),
        *_nulls_that_stand(judged, said, names_horizon),
        *_withheld(headlines),
    ]


def _rejections(rejected: pd.DataFrame, said: Callable[[Any], str], spec: bool, horizon: bool) -> Iterator[str]:
    """A verdict that holds at several horizons, or several values of a sweep, is told once, where it is strongest."""
    cases: dict[tuple[Any, ...], list[Any]] = {}
    row: Any
    for row in rejected.itertuples():
        whose = (_swept(row), row.horizon) if row.variant else row.forecaster
        cases.setdefault((whose, row.versus, row.group, row.spec, row.term, row.verdict), []).append(row)
    strongest = {key: min(rows, key=lambda row: row.p_value) for key, rows in cases.items()}
    told = sorted(cases, key=lambda key: strongest[key].p_value)[:_MOST_SENTENCES]
    for key, row in strongest.items():
        if key not in told:
            continue
        who = _who(row, spec) + (f" at horizon {row.horizon}" if horizon else "")
        sentence = f"For {who}, {said(row)} ({_evidence(row)})."
        others = [other for other in cases[key] if other is not row]
        if others:
            places = _values(others) if row.variant else horizons_in_words(other.horizon for other in others)
            sentence += f" The verdict is the same at {places}."
        yield sentence
    if len(cases) > len(told):
        yield f"These are the {len(told)} strongest of {len(cases)} findings. The table has them all."


def _nulls_that_stand(judged: pd.DataFrame, said: Callable[[Any], str], names_horizon: bool) -> Iterator[str]:
    nulls: dict[str, list[Any]] = {}
    for row in judged[judged.verdict.isin(STANDING)].itertuples():
        nulls.setdefault(said(row), []).append(row)
    groups = {_own_group(row) for row in judged.itertuples()} - {""}
    for text, rows in list(nulls.items())[:_MOST_SENTENCES]:
        yield f"{_for_whom(rows, groups, names_horizon)}, {text}{_sizes(rows)}"
    if len(nulls) > _MOST_SENTENCES:
        yield "The table has more nulls that are not rejected."


def _for_whom(rows: list[Any], every_group: set[str], names_horizon: bool) -> str:
    """As in "For ridge and boosting in every group at horizons 1 and 2"."""
    cells: dict[tuple[str, str], list[Any]] = {}
    for row in rows:
        cells.setdefault((row.forecaster, _own_group(row)), []).append(row)
    groups_of: dict[tuple[str, str], list[str]] = {}  # by forecaster and horizons
    for (forecaster, group), own in cells.items():
        when = f" at {horizons_in_words(row.horizon for row in own)}" if names_horizon else ""
        groups_of.setdefault((forecaster, when), []).append(group)
    places: dict[str, list[Any]] = {}  # a row for each forecaster
    for (forecaster, when), groups in groups_of.items():
        where = f" ({listing(groups)})" if any(groups) else ""
        if len(groups) > 1 and set(groups) == every_group:
            where = " in both groups" if len(groups) == 2 else " in every group"
        places.setdefault(where + when, []).append(cells[forecaster, groups[0]][0])
    if len(places) > _MOST_NAMED:
        return f"In {len(rows)} cases"
    return "For " + "; ".join(_forecasters(own) + place for place, own in places.items())


def _forecasters(rows: list[Any]) -> str:
    """The values of a sweep count as one forecaster."""
    by_model: dict[str, list[Any]] = {}
    for row in rows:
        by_model.setdefault(_swept(row), []).append(row)
    if len(by_model) > _MOST_FORECASTERS:
        return f"{len(by_model)} forecasters"
    return listing(
        label(first.forecaster) + (f" (and {_values(rest)})" if rest else "") for first, *rest in by_model.values()
    )


def _swept(row: Any) -> str:
    """What the variants of one sweep have in common. For any other forecaster, its name."""
    return str(row.forecaster).removesuffix(row.variant)


def _values(rows: list[Any]) -> str:
    if len(rows) > _MOST_NAMED:
        return f"{len(rows)} other values, from {rows[0].variant} to {rows[-1].variant}"
    return listing(row.variant for row in rows)


def _sizes(rows: list[Any]) -> str:
    """The end of the sentence: the estimates, and how far from the null the truth could be and go unnoticed."""
    measured = [row for row in rows if np.isfinite(row.estimate) and np.isfinite(row.detectable)]
    if not measured:  # as in a joint test
        return "."
    estimates = sorted(row.estimate for row in measured)
    lowest, highest = amount(estimates[0]), amount(estimates[-1])
    found = f"estimate {lowest}" if lowest == highest else f"estimates from {lowest} to {highest}"
    return f" ({found}). An effect of up to {amount(max(row.detectable for row in measured))} could go undetected."


def compares_groups(row: Any) -> bool:
    """Whether an estimate is a difference between groups, or an interaction, and not one group's own."""
    if row.group == ALL:
        return False
    is_contrast = row.hypothesis.endswith((f"({row.group}) is 0", "is the same in every group"))
    return bool(row.group == INTERACTION or row.verdict == GROUPS_DIFFER or is_contrast)


def _own_group(row: Any) -> str:
    return "" if row.group == ALL or compares_groups(row) else label(row.group)


def _between_groups(row: Any, name: Namer) -> str:
    stands = row.verdict in STANDING
    against = f" against {label(row.versus)}" if row.versus else ""
    if row.group == INTERACTION:
        term, _, characteristic = row.term.rpartition(":")
        slope = f"the slope on {name(term)}{against}"
        if stands:
            return f"{slope} did not vary significantly with {label(characteristic)}"
        moved = "rose" if row.estimate > 0 else "fell"
        return f"{slope} {moved} by {amount(abs(row.estimate))} for each unit of {label(characteristic)}"
    if pd.isna(row.estimate):
        differed = "did not differ significantly" if stands else "differed"
        return f"the groups {differed} in {name(row.group.removeprefix('equal '))}{against}"
    quantity, sides = _quantity(row, name) + against, [label(side) for side in row.group.split(" - ")]
    if len(sides) != 2:
        size = "not significant" if stands else amount(row.estimate)
        return f"the contrast '{label(row.group)}' in {quantity} was {size}"
    if stands:
        return f"{quantity} did not differ significantly between {sides[0]} and {sides[1]}"
    side = "higher" if row.estimate > 0 else "lower"
    return f"{quantity} was {amount(abs(row.estimate))} {side} for {sides[0]} than for {sides[1]}"


def _quantity(row: Any, name: Namer) -> str:
    is_slope = pd.notna(getattr(row, "trimmed_estimate", None))
    return f"the slope on {name(row.term)}" if is_slope else f"the {name(row.term)}"


def _who(row: Any, names_spec: bool) -> str:
    facts = [fact for fact in (_own_group(row), label(row.spec) if names_spec else "") if fact]
    return label(row.forecaster) + (f" ({', '.join(facts)})" if facts else "")


def _evidence(row: Any) -> str:
    facts = [stated(row.p_value)]
    if row.p_holm >= LEVEL:
        facts.append(f"but {probability(row.p_holm)} after Holm's adjustment")
    if row.rests_on_few_rows:
        facts.append("resting on a few rows")
    return ", ".join(facts)


def _withheld(headlines: pd.DataFrame) -> list[str]:
    rows = headlines[headlines.note.str.startswith(NO_VERDICT) & (headlines.group == ALL)].drop_duplicates(_CELL)
    sentences = []
    for (forecaster, note), same in rows.groupby(["forecaster", "note"], sort=False):
        whose = f"{NO_VERDICT} on {label(str(forecaster))} at {horizons_in_words(same.horizon)}"
        sentences.append(str(note).replace(NO_VERDICT, whose, 1))
    return sentences[:_MOST_SENTENCES]
