from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar

from pydantic import Field

from fbrun import Bench, Claim, Dataset, Exhibit, NotApplicable, Study
from fbrun_sources import WRDS, Simulated
from fbrun_studies.journal import HOLM_NOTE
from fbrun_studies.regularization import appendix, rationality, tables
from fbrun_studies.regularization.claims import BACKGROUND, CLAIMS, built_in
from fbrun_studies.regularization.grids import Grids

_EXHIBITS: dict[str, Callable[[Grids], Exhibit]] = {
    "Table 1: Summary statistics": tables.summary,
    "Table 2: Forecast accuracy": tables.accuracy,
    "Figure 1: Win rates over time": tables.win_rates,
    "Table 3: Errors on revisions, one year ahead": partial(tables.main_slopes, horizon=1),
    "Table 4: Errors on revisions, two years ahead": partial(tables.main_slopes, horizon=2),
    "Table 5: Fewer predictors": tables.few_predictors,
    "Table 6: Regularization and the slope": tables.intensity,
    "Figure 2: Regularization and the slope": tables.intensity_curves,
    "Table 7: Firms with noisier signals": tables.heterogeneity,
    "Table 8: Technical analysts, before and from 2013": tables.adoption,
    "Table 9: Errors on the levels of signals": tables.levels,
    "Table 10: Predicted errors and investment": tables.real_effects,
    "Table OA1: Building the sample": appendix.cleaning,
    "Table OA4: Errors at every origin": appendix.every_month,
    "Table OA5: Other specifications, one year ahead": partial(appendix.other_specifications, horizon=1),
    "Table OA6: Other specifications, two years ahead": partial(appendix.other_specifications, horizon=2),
    "Table OA7: Subperiods, one year ahead": partial(appendix.subperiods, horizon=1),
    "Table OA8: Subperiods, two years ahead": partial(appendix.subperiods, horizon=2),
    "Table OA9: What technical analysts cover": appendix.coverage,
    "Table S1: Ridge over a wider range of penalties": tables.wide_penalties,
    "Table S2: Outcomes on forecasts (Mincer-Zarnowitz)": rationality.mincer_zarnowitz,
    "Table S3: Errors on what was known (orthogonality)": rationality.orthogonality,
}
# The grids that take nearly all of the time, each with the exhibits that need its fits.
_SLOW: list[tuple[Callable[[Grids], object], str]] = [
    (
        partial(Grids.main, horizon=1),
        "Table 1, Table 2, Figure 1, Table 3, Table OA1, Table OA4, Table OA5, Table OA7, Table S2, Table S3",
    ),
    (partial(Grids.main, horizon=2), "Table 4, Table OA6, Table OA8"),
    (Grids.levels, "Table 9"),
    (Grids.few_predictors, "Table 5"),
    (partial(Grids.sweep, key="gbm.learning_rate"), "Table 6, Figure 2"),
]


@dataclass(frozen=True)
class RegularizationStudy(Study):
    """The tables and figures of "Behavioral Machine Learning? Regularization and Forecast Bias".

    Parameters
    ----------
    analysts : str, optional
        The column of human forecasts. By default, the first of the given forecasts.
    limited : tuple of str
        Table 5's predictors. By default, all but the financial ratios.
    every : int
        Thin the two sweeps to every so many values, beside those that Table 6 shows.
    published : bool
        Whether to quote the paper's figures beneath the study's.
    """

    analysts: str | None = None
    limited: tuple[str, ...] = ()
    every: Annotated[int, Field(ge=1, le=40)] = 1
    published: bool = False

    title = "Regularization and forecast bias"
    data = "simulated"
    dataset = Dataset(window="12m,24m,48m", fill="mean")
    source_options: ClassVar = {
        WRDS: {"consensus": "median", "financials": False},
        # About the paper's number of firms. As in its theory they share no shock, which would blur every interval.
        Simulated: {"firms": 2400, "common_share": 0},
    }
    background = BACKGROUND
    preamble = (
        "Findings are at the 5% level. They come from the headline specification, which weights rows and has no firm "
        f"or year effects. The tables give the paper's own specification beside it. {HOLM_NOTE}"
    )

    def exhibits(self) -> Mapping[str, Callable[[Bench], Exhibit]]:
        return {title: partial(self._exhibit, make) for title, make in _EXHIBITS.items()}

    def claims(self) -> Sequence[Claim]:
        return CLAIMS

    def built_in(self, bench: Bench) -> Sequence[str]:
        return built_in(bench.source)

    def plan(self, bench: Bench, titles: Sequence[str]) -> None:
        grids = Grids(bench, self.analysts, self.limited, self.every, self.published, only_planning=True)
        wanted = {title.partition(":")[0] for title in titles}
        for announce, users in _SLOW:
            if wanted.intersection(users.split(", ")):
                with suppress(NotApplicable):
                    announce(grids)

    def _exhibit(self, make: Callable[[Grids], Exhibit], bench: Bench) -> Exhibit:
        return make(Grids(bench, self.analysts, self.limited, self.every, self.published))
