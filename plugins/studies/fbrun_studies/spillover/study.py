from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field

from fbrun import Bench, Exhibit, Study
from fbrun_events import Design, File
from fbrun_studies.journal import published
from fbrun_studies.spillover import tables
from fbrun_studies.spillover.pairs import Sample
from fbrun_studies.spillover.reading import read_sample
from fbrun_studies.spillover.simulation import simulate

_NEEDED = ("recommendations", "cases", "links", "returns")
# Each table's title, how it is laid out, whose recommendations it has, and by how many years the cases are moved.
_TABLES = {
    10: ("Before and after a misconduct case", tables.before_and_after, Sample.treated, 0),
    11: ("The same, by group", tables.by_group, Sample.treated, 0),
    12: ("Placebo: cases moved a year earlier", tables.before_and_after, Sample.treated, -1),
    13: ("Placebo: cases moved a year later", tables.before_and_after, Sample.treated, 1),
    14: ("Placebo: a year earlier, by group", tables.by_group, Sample.treated, -1),
    15: ("Placebo: a year later, by group", tables.by_group, Sample.treated, 1),
    16: ("Other brokerages on the same stocks", tables.before_and_after, Sample.controls, 0),
    17: ("Other brokerages, by group", tables.by_group, Sample.controls, 0),
}
_DATES = {"True dates": 0, "A year earlier": -1, "A year later": 1}


@dataclass(frozen=True, kw_only=True)
class SpilloverStudy(Design, Study):
    """Do prices react less to a brokerage's analysts after misconduct there? The dissertation's Tables 10-17."""

    recommendations: File | None = None
    cases: File | None = None
    links: File | None = None
    returns: File | None = None
    tickers: File | None = None
    """The IBES-CRSP link, if the recommendations have no permno."""
    market: str | None = "vwretd"
    by: str | None = None
    """A column of the cases. By default gender, if they have it."""
    months: Annotated[int, Field(ge=1, le=6)] = 3
    planted: Annotated[float, Field(ge=0, le=1)] = 0.25
    """In simulated inputs, the share of the reaction that a case takes away."""
    stocks: Annotated[int, Field(ge=10, le=10_000)] = 400
    """How many to simulate."""
    published: bool = False

    title = "Reputational spillovers"
    preamble = "Each finding is for all types of case, from the clustered test, at the 5% level."

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._files and (absent := [name for name in _NEEDED if name not in self._files]):
            raise ValueError(f"give all four files, or none for simulated ones. Add --set spillover.{absent[0]}=FILE.")

    @property
    def _files(self) -> dict[str, File]:
        return {name: file for name in (*_NEEDED, "tickers") if (file := getattr(self, name)) is not None}

    def origin(self) -> tuple[str, bool]:
        return self.cases.name if isinstance(self.cases, Path) else "cases", not self._files

    def exhibits(self) -> Mapping[str, Callable[[Bench], Exhibit]]:
        samples: list[Sample] = []

        def sample(bench: Bench) -> Sample:
            if not samples:
                files = self._files or simulate(self.stocks, self.planted, bench.seed)
                samples.append(read_sample(bench.inputs, files, self, self.by, self.months))
            return samples[0]

        def table(number: int, bench: Bench) -> Exhibit:
            _, layout, whose, years = _TABLES[number]
            quoted = published("spillover").get(str(number)) if self.published else None
            return layout(bench, f"table_{number}", whose(sample(bench), years), quoted)

        def double_difference(bench: Bench) -> Exhibit:
            found = sample(bench)
            return tables.against_controls(
                bench, {label: (found.treated(years), found.controls(years)) for label, years in _DATES.items()}
            )

        numbered = {f"Table {number}: {title}": partial(table, number) for number, (title, *_) in _TABLES.items()}
        return {**numbered, "Table S1: Difference-in-differences": double_difference}
