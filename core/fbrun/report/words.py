"""The reader's words for what results.csv calls by a key."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from fbrun.contracts.estimate import ALL, INTERACTION
from fbrun.contracts.findings import group_label, in_words
from fbrun.contracts.test import EfficiencyTest
from fbrun.formatting import label
from fbrun.regression.terms import JOINT


class SpecWords(NamedTuple):
    name: str
    phrase: str  # to open a sentence
    entity_effects: bool = False
    time_effects: bool = False
    legend: str = ""


_SHORT_PANELS = "Entity effects bias a slope in a short panel. They are there to compare with published tables."
SPECS = {
    "weighted": SpecWords("weighted", "With weights"),
    "pooled": SpecWords("unweighted", "Without weights"),
    "time": SpecWords("time effects", "With time effects", time_effects=True),
    "entity": SpecWords("entity effects", "With entity effects", entity_effects=True, legend=_SHORT_PANELS),
    "within": SpecWords("fixed effects", "With fixed effects", True, True, _SHORT_PANELS),
    "forward": SpecWords(
        "forward deviations",
        "In forward deviations",
        True,
        True,
        "Forward deviations show whether a rejection survives a constant bias for each entity. Ignore their sign.",
    ),
    "by_period": SpecWords("by period", "With each period's plain mean"),
}


@dataclass(frozen=True)
class Words:
    """For one test's estimates."""

    test: EfficiencyTest
    terms: frozenset[str]  # all that it has, which its notes may name
    variants: frozenset[str]  # those of the run's sweeps, which its notes may name too

    def term(self, term: str, group: str = ALL) -> str:
        if group == INTERACTION and ":" in term:
            slope, _, characteristic = term.rpartition(":")
            return f"{self.term(slope)} \N{MULTIPLICATION SIGN} {label(characteristic)}"
        return label(term, "joint test") if term == JOINT else self.test.term_label(term)

    def heading(self, term: str, group: str = ALL) -> str:
        """Capitalized only if the words are the test's own: a user's names stay as they were typed."""
        text = self.term(term, group)
        first = term.rpartition(":")[0] if group == INTERACTION and ":" in term else term
        is_the_users = label(first, "") != "" or (self.term(first) == label(first) and first not in self.test.labels)
        return text if is_the_users else capitalized(text)

    def spec(self, spec: str) -> str:
        return label(spec, SPECS[spec].name if spec in SPECS else self.test.labels.get(spec))

    def group(self, group: str, term: str = "") -> str:
        if term == JOINT and group.startswith("equal "):
            return f"equal {self.term(group.removeprefix('equal '))}"
        return group_label(group)

    def verdict(self, row: Any) -> str:
        if row.status != "ok":
            return str(row.status).replace("_", " ")
        if row.group == INTERACTION and row.verdict.startswith("slope "):
            characteristic = row.term.rpartition(":")[2]
            return in_words(row.verdict, {characteristic: label(characteristic)})
        return self.test.labels.get(row.verdict) or in_words(row.verdict, self._names(row))

    def note(self, row: Any) -> str:
        return in_words(row.note, self._names(row)) if row.note and row.status != "failed" else str(row.note)

    def of(self, key: str, row: Any) -> str:
        """The text for one of a row's keys."""
        if key == "term":
            return self.term(row.term, row.group)
        if key == "group":
            return self.group(row.group, row.term)
        if key == "spec":
            return self.spec(row.spec)
        value = str(getattr(row, key))
        return label(value) if key in ("forecaster", "versus") else value

    def _names(self, row: Any) -> dict[str, str]:
        # Other terms are ordinary words, which a sentence may use in their ordinary sense.
        names = {term: self.term(term) for term in self.terms if "_" in term or row.note.startswith(f"{term} is ")}
        return names | {name: label(name) for name in (row.forecaster, row.versus, *self._variants_in(row.note))}

    def _variants_in(self, text: str) -> list[str]:
        return [variant for variant in self.variants if variant in text]


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def footnotes(remarks: list[list[str]]) -> tuple[list[str], list[str]]:
    """From each line's remarks: the marks to put on each line, such as "1,3", and the numbered notes."""
    numbers: dict[str, int] = {}
    marks = []
    for line in remarks:
        for remark in line:
            if remark and remark not in numbers:
                numbers[remark] = len(numbers) + 1
        cited = sorted({numbers[remark] for remark in line if remark})
        marks.append(",".join(map(str, cited)))
    return marks, [f"Note {position}: {remark}" for remark, position in numbers.items()]
