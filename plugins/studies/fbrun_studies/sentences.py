"""A table's findings, in the field's words."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from fbrun import LEVEL, with_adjusted_p_values
from fbrun.formatting import listing, number, probability, stated

_UNTESTED = "The sample allows no verdict for {}."
Namer = Callable[[Any], str]


@dataclass(frozen=True)
class Words:
    """A sentence for estimates significantly below their null, above it, and neither. {} stands for a list of them."""

    below: str
    above: str
    neither: str

    @classmethod
    def of_joint_test(cls, rejected: str, otherwise: str) -> Self:
        return cls(below=rejected, above=rejected, neither=otherwise)

    def about(self, rows: pd.DataFrame, name: Namer, **more: str) -> list[str]:
        """`rows` come from `with_holm`, and `more` fills the sentences' other fields."""
        cases = defaultdict(list)
        for row in rows.itertuples():
            cases[self._sentence(row)].append(name(row) + _evidence(row))
        sentences = dict.fromkeys((self.below, self.above, self.neither, _UNTESTED))
        return [sentence.format(listing(cases[sentence]), **more) for sentence in sentences if sentence in cases]

    def _sentence(self, row: Any) -> str:
        if pd.isna(row.p_value):
            return _UNTESTED
        if row.p_value >= LEVEL:
            return self.neither
        side = row.estimate if pd.isna(row.statistic) else row.statistic
        return self.above if side > 0 else self.below


REACTION = Words(
    below="Revisions overshoot, which reads as overreaction, for {}.",
    above="Revisions stop short, which reads as underreaction, for {}.",
    neither="Revisions are not found to predict errors for {}.",
)


def findings(estimates: pd.DataFrame, words: Words, name: Namer) -> list[str]:
    return words.about(with_holm(estimates), name)


def with_holm(estimates: pd.DataFrame) -> pd.DataFrame:
    """The headlines, with Holm's p over these alone, since the grids that they came from may hold other tests."""
    chosen = estimates.headline & (estimates.status == "ok") & (estimates.period == "all")
    return with_adjusted_p_values(estimates[chosen].reset_index(drop=True))


def _evidence(row: Any) -> str:
    facts = []
    if pd.notna(row.estimate):
        facts.append(number(row.estimate))
    elif pd.notna(row.p_value):  # a joint test
        facts.append(stated(row.p_value))
    if row.p_value < LEVEL <= row.p_holm:
        facts.append(f"but Holm's p = {probability(row.p_holm)}")
    if row.p_value < LEVEL and row.rests_on_few_rows:
        facts.append("resting on a few rows")
    return f" ({', '.join(facts)})" if facts else ""
