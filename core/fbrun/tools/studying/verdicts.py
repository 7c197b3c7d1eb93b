"""A study's first exhibit: its document's claims, and how this run judges them."""

import logging
from collections.abc import Collection, Sequence

import pandas as pd

from fbrun.base.errors import NotApplicable
from fbrun.contracts.claims import Claim, Judgement
from fbrun.contracts.exhibits import Exhibit, TextTable
from fbrun.contracts.study import Study
from fbrun.formatting import listing
from fbrun.tools.studying.bench import SharedBench

_TITLE = "Table 0: Claims and verdicts"  # numbered, or LaTeX would call it Table 1, as it does the document's own
_BUILT_IN_NOTE = "Finding an effect that was built in shows only that the method works. It says nothing of real data."
_OF_THE_MAIN = {
    "agrees": "This run agrees.",
    "disagrees": "This run disagrees.",
    "cannot tell": "This run cannot tell whether that holds.",
}
_TALLY = {"agrees": "agrees with", "disagrees": "disagrees with", "cannot tell": "cannot tell for"}


def claims_exhibit(study: Study, bench: SharedBench, exhibits: Sequence[Exhibit], simulated: bool) -> list[Exhibit]:
    """A list of one, or of none if the study states no claims. The verdicts are also saved, as claims.csv."""
    claims = study.claims()
    if not claims:
        return []
    known = {_label(title) for title in study.exhibits()}
    made = {_label(exhibit.title): bool(exhibit.panels or exhibit.charts) for exhibit in exhibits}
    estimates = bench.all_estimates()
    rows = []
    for place, claim in enumerate(claims, start=1):
        tables = [claim.tables] if isinstance(claim.tables, str) else list(claim.tables)
        try:
            judgement = _lacking(tables, known, made) or _judged(claim, estimates)
        except Exception as error:  # a faulty rule must not cost the run its tables
            logging.getLogger("fbrun").warning("Claim %s failed", place, exc_info=error)
            judgement = Judgement("cannot tell", f"Claim {place} failed: {type(error).__name__}: {error}")
            bench.record(f"Claim {place}", pd.DataFrame([{"status": "failed", "note": judgement.evidence}]))
        rows.append([claim.statement, judgement.verdict, judgement.evidence, ", ".join(tables)])
    verdicts = pd.DataFrame(rows, columns=["claim", "verdict", "evidence", "tables"])
    bench.save("claims.csv", verdicts)

    cells = pd.DataFrame(
        {
            "Claim": [f"{place}. {claim}" for place, claim in enumerate(verdicts.claim, start=1)],
            "This run": verdicts.verdict.str.capitalize(),
            "Evidence": verdicts.evidence,
            "See": verdicts.tables,
        }
    )
    panels = [TextTable("", cells, frozenset(), notes=[study.rule] if study.rule else [])]
    if simulated:
        effects = list(study.built_in(bench)) or ["The study does not know what this simulation assumes."]
        assumed = pd.DataFrame({"Built into the simulation": effects})
        panels.append(TextTable("", assumed, frozenset(), notes=[_BUILT_IN_NOTE]))
    return [Exhibit(_TITLE, panels, findings=_summary(verdicts, simulated))]


def _summary(verdicts: pd.DataFrame, simulated: bool) -> list[str]:
    sentences = [f"The main claim: {verdicts.claim.iloc[0]} {_OF_THE_MAIN[verdicts.verdict.iloc[0]]}"]
    if len(verdicts) > 1:
        counts = verdicts.verdict.value_counts()
        tally = listing(f"{words} {counts[verdict]}" for verdict, words in _TALLY.items() if verdict in counts)
        sentences.append(f"Of the {len(verdicts)} claims, this run {tally}.")
    if simulated:
        sentences.append(
            "The data is simulated, so no verdict is evidence about the real world. What the simulation assumes is "
            "listed under the claims."
        )
    return sentences


def _label(title: str) -> str:
    return title.partition(":")[0]


def _lacking(tables: Sequence[str], known: Collection[str], made: dict[str, bool]) -> Judgement | None:
    for table in tables:
        if table not in known:
            raise LookupError(f"the study has no exhibit '{table}'")
        if table not in made:
            return Judgement("cannot tell", f"{table} was not asked for.")
        if not made[table]:
            return Judgement("cannot tell", f"{table} could not be made.")
    return None


def _judged(claim: Claim, estimates: pd.DataFrame) -> Judgement:
    try:
        judgement = claim.judge(estimates)
    except NotApplicable as reason:
        return Judgement("cannot tell", str(reason))
    if not isinstance(judgement, Judgement):
        raise TypeError(f"its judge returned {judgement!r}, and not an fbrun.Judgement")
    return judgement
