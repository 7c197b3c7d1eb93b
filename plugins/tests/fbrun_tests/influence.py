from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any

import pandas as pd
from pydantic import Field

from fbrun import LEVEL, EfficiencyTest, Estimate, Estimation, Needs, NotApplicable, Regression, Sample
from fbrun.calendar import Calendar
from fbrun.formatting import number
from fbrun_tests.cells import cells
from fbrun_tests.cg import error_on_revision
from fbrun_tests.scatters import as_in_the_headline

_Few = Annotated[int, Field(ge=0, le=100)]


@dataclass(frozen=True)
class Influence(Estimation, EfficiencyTest):
    """The slope of error on revision without each year, each large entity and each telling row, and on ranks.

    For each kind of omission, the headline is the one that leaves the least of the slope. Rows count as they do
    in `cg`'s headline, relative to their error's likely size, and keep that size when others are left out.
    """

    entities: _Few = 10
    """How many to leave out in turn: those with the most of the revision's variance."""
    rows: _Few = 5
    """How many to leave out in turn: those with the largest product of revision and residual."""

    question = "Does the slope on revision rest on a year, an entity or a few rows?"
    heading = "Influential observations"
    labels = {
        "revision": "revision",
        "ranks": "revision, in ranks",
        "without a year": "revision, without a year",
        "without a stretch": "revision, without a stretch of periods",
        "without an entity": "revision, without an entity",
        "without a row": "revision, without a row",
    }
    tests_the_mean = True

    def needs(self) -> Needs:
        return Needs(variables=["revision"])

    def run(self, sample: Sample) -> Iterator[Estimate]:
        rows, net = sample.rows, as_in_the_headline(sample.rows)
        whole = self._slope(sample, rows)
        if whole.status != "ok":
            raise NotApplicable(whole.note)
        yield replace(whole, verdict="")

        ranked = self.headline(_on_ranks(rows), sample.horizon)
        yield replace(ranked, term="ranks", hypothesis="ranks of revisions do not predict ranks of errors (slope 0)")

        calendar = sample.panel.calendar
        years = pd.Series(calendar.years(rows.target), rows.index)
        units = rows.author if rows.entity.nunique() == 1 else rows.entity
        largest = (net.revision**2).groupby(units).sum().nlargest(self.entities).index
        pull = (net.revision * (net.error - whole.estimate * net.revision)).abs()
        stretch, prefix = ("a year", "") if calendar.has_dates else ("a stretch", "the stretch from period ")
        omissions = {
            stretch: {f"{prefix}{year}": years == year for year in sorted(years.unique())},
            "an entity": {str(unit): units == unit for unit in largest},
            "a row": {_named(rows.loc[at]): rows.index == at for at in pull.nlargest(self.rows).index},
        }
        for kind, left_out in omissions.items():
            found = {name: self._slope(sample, rows[~gone]) for name, gone in left_out.items() if not gone.all()}
            found = {name: replace(each, verdict="") for name, each in found.items() if each.status == "ok"}
            if found:
                worst = min(found, key=lambda name: found[name].estimate * whole.estimate)
                yield replace(
                    found[worst], term=f"without {kind}", note=f"Without {worst}.", details={"left_out": worst}
                )
            for name, each in found.items():
                period, term = (name, "without the year") if kind == "a year" else ("all", f"without '{name}'")
                yield replace(each, period=period, term=term, headline=False, note="")

    def findings(self, headlines: pd.DataFrame) -> list[str]:
        sentences = []
        for cell, rows in cells(headlines):
            changes = [
                f"{number(slope)} without {details['left_out']}"
                for slope, details in zip(rows.estimate, rows.details, strict=True)
                if "left_out" in details
            ]
            if changes:
                whole = number(rows.estimate.iloc[0])
                sentences.append(f"For {cell}, the slope of {whole} becomes at worst {'; '.join(changes)}.")
        return sentences + super().findings(headlines)

    def clause(self, row: Any) -> str:
        if row.p_value >= LEVEL:
            return "the ranks of revisions did not significantly predict the ranks of errors"
        return f"ranks showed {row.verdict}, with a slope of {number(row.estimate)}"

    def _slope(self, sample: Sample, rows: pd.DataFrame) -> Estimate:
        return self.headline(error_on_revision(rows), sample.horizon)

    def table_note(self) -> str:
        return (
            "The dependent variable is the forecast error: the actual less the forecast. Each omission is the "
            "one that leaves the least of the slope."
        )


def _on_ranks(rows: pd.DataFrame) -> Regression:
    """Ranks of the values over their sizes, which need no second division. The size's rank stands in for 1 / size."""
    ranks = rows[["error", "revision"]].div(rows.error_size, axis=0).rank()
    regression = error_on_revision(rows.assign(error=ranks.error, revision=ranks.revision))
    return replace(regression, controls={"size": rows.error_size.rank()}, size_power=0)


def _named(row: Any) -> str:
    author = "" if pd.isna(row.author) else f", {row.author}"
    return f"{row.entity}{author} at {Calendar.label(row.origin)} for {Calendar.label(row.target)}"
