from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import pandas as pd
from pydantic import Field

from fbrun import Bench, Claim, Exhibit, Study
from fbrun_events import Design, File
from fbrun_studies.journal import published
from fbrun_studies.spillover import tables
from fbrun_studies.spillover.claims import BACKGROUND, CLAIMS
from fbrun_studies.spillover.pairs import Sample
from fbrun_studies.spillover.reading import read_sample
from fbrun_studies.spillover.simulation import simulate


class _Table(NamedTuple):
    title: str
    layout: Callable[..., Exhibit]
    pairs: Callable[[Sample, int], pd.DataFrame]  # whose recommendations it has
    years: int  # by which the cases are moved


_NEEDED = ("recommendations", "cases", "links", "returns")
_TABLES = {
    10: _Table("Before and after a misconduct case", tables.before_and_after, Sample.treated, years=0),
    11: _Table("Before and after a case, by group", tables.by_group, Sample.treated, years=0),
    12: _Table("Placebo: cases moved a year earlier", tables.before_and_after, Sample.treated, years=-1),
    13: _Table("Placebo: cases moved a year later", tables.before_and_after, Sample.treated, years=1),
    14: _Table("Placebo: a year earlier, by group", tables.by_group, Sample.treated, years=-1),
    15: _Table("Placebo: a year later, by group", tables.by_group, Sample.treated, years=1),
    16: _Table("Other brokerages on the same stocks", tables.before_and_after, Sample.controls, years=0),
    17: _Table("Other brokerages, by group", tables.by_group, Sample.controls, years=0),
}
_DATES = {"True dates": 0, "A year earlier": -1, "A year later": 1}


@dataclass(frozen=True, kw_only=True)
class SpilloverStudy(Design, Study):
    """Do prices react less to a brokerage's analysts after misconduct there? The dissertation's Tables 10-17.

    It also takes the settings of `fbrun_events.event_study` that define an abnormal return, such as `window`.

    Parameters
    ----------
    recommendations, cases, links, returns : path or DataFrame, optional
        IBES's recommendations, the misconduct cases, the links from their brokerages to IBES's, and daily returns.
        Give all four, or none to simulate them.
    tickers : path or DataFrame, optional
        The IBES-CRSP link, if the recommendations have no permno.
    market : str
        The column of the market's return.
    by : str, optional
        The column of the cases that divides them into groups. By default gender, if they have it.
    months : int
        How long before and after a case its recommendations are taken from.
    planted : float
        In simulated inputs, the share of the reaction that a case takes away.
    stocks : int
        How many stocks to simulate.
    published : bool
        Whether to quote the dissertation's figures beneath the study's.
    """

    recommendations: File | None = None
    cases: File | None = None
    links: File | None = None
    returns: File | None = None
    tickers: File | None = None
    market: str | None = "vwretd"
    by: str | None = None
    months: Annotated[int, Field(ge=1, le=6)] = 3
    planted: Annotated[float, Field(ge=0, le=1)] = 0.25
    stocks: Annotated[int, Field(ge=10, le=10_000)] = 400
    published: bool = False

    title = "Reputational spillovers"
    preamble = "Each finding is for all types of case, from the clustered test, at the 5% level."
    background = BACKGROUND
    rule = (
        f"{Study.rule} In claims 4 and 5 the margin is the change that this run finds for sells, and any significant "
        "change for sells counts against the claim. Every verdict is on all types of case together."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        absent = [name for name in _NEEDED if name not in self._files]
        if self._files and absent:
            raise ValueError(f"give all four files, or none for simulated ones. Add --set spillover.{absent[0]}=FILE.")

    @property
    def _files(self) -> dict[str, File]:
        files = {name: getattr(self, name) for name in (*_NEEDED, "tickers")}
        return {name: file for name, file in files.items() if file is not None}

    def origin(self) -> tuple[str, bool]:
        name = self.cases.name if isinstance(self.cases, Path) else "cases"
        is_simulated = not self._files
        return name, is_simulated

    def claims(self) -> Sequence[Claim]:
        return CLAIMS

    def built_in(self, bench: Bench) -> Sequence[str]:
        spillover = "Not built in: any spillover (claims 1 and 2)."
        if self.planted:
            spillover = (
                f"For three months after a case, prices react {100 * self.planted:g}% less to that brokerage's buys "
                "and sells (claims 1 and 2)."
            )
        return [
            spillover,
            "Nothing happens a year before or after a case, or to other brokerages (claims 4 and 5).",
            "Not built in: any difference by gender (claim 3).",
        ]

    def exhibits(self) -> Mapping[str, Callable[[Bench], Exhibit]]:
        sample: Sample | None = None

        def read_once(bench: Bench) -> Sample:
            nonlocal sample
            if sample is None:
                files = self._files or simulate(self.stocks, self.planted, bench.seed)
                sample = read_sample(bench.inputs, files, self, self.by, self.months)
                bench.sample.update(sample.in_words(), Returns=self.description)
            return sample

        def exhibit(number: int, bench: Bench) -> Exhibit:
            table = _TABLES[number]
            quoted = published("spillover").get(str(number)) if self.published else None
            return table.layout(bench, f"table_{number}", table.pairs(read_once(bench), table.years), quoted)

        def double_difference(bench: Bench) -> Exhibit:
            sample = read_once(bench)
            pairs = {label: (sample.treated(years), sample.controls(years)) for label, years in _DATES.items()}
            return tables.against_controls(bench, pairs)

        numbered = {f"Table {number}: {table.title}": partial(exhibit, number) for number, table in _TABLES.items()}
        return {**numbered, "Table S1: Difference-in-differences": double_difference}
