from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import Chart, EfficiencyTest, Estimate, Floats, Needs, NotApplicable, Panel, Sample
from fbrun_tests import path_reports
from fbrun_tests.benchmark import RANDOM_WALK, usual_benchmark
from fbrun_tests.paths import TimePath
from fbrun_tests.suprema import Supremum, in_the_limit

Term = Literal["bias", "revision", "forecast", "rmse_ratio"]
_SIGNS = {
    "bias": ("biased up", "biased down"),
    "revision": ("overreaction", "underreaction"),
    "forecast": ("too extreme", "too timid"),
    "rmse_ratio": ("more accurate", "less accurate"),
}
_FOUR_IN_FIVE = 0.84  # the normal's quantile


@dataclass(frozen=True)
class Fluctuation(EfficiencyTest):
    """Bias, slopes and relative accuracy in rolling windows (Rossi and Sekhposyan 2016; Giacomini and Rossi 2010).

    Each term is tested twice. Under its own name, the null is that it is 0 in every window, or 1 for `rmse_ratio`.
    With `_change` added, the null is that every window has the whole sample's value, whatever that is. The estimate
    is that of the window that is furthest from the null. Every window is in fluctuation.csv.

    Parameters
    ----------
    terms : tuple of str
        Any of "bias" (the mean error), "revision" (`cg`'s slope), "forecast" (the slope of the error on the forecast,
        which is `mz`'s slope less 1) and "rmse_ratio" (the RMSE over the benchmark's).
    window : int, optional
        The target periods in a window. By default a third of the sample's, or up to half of a short sample's.
    benchmark : str, optional
        The forecaster that `rmse_ratio` is measured against. The default is chosen as `accuracy`'s is.
    lags : int, optional
        For the spec `newey_west` alone. By default, the number of periods by which the errors overlap.
    """

    terms: Annotated[tuple[Term, ...], Field(min_length=1)] = ("bias", "revision", "forecast", "rmse_ratio")
    window: Annotated[int, Field(ge=3)] | None = None
    benchmark: str | None = None
    lags: Annotated[int, Field(ge=0, le=1000)] | None = None

    question = "Are the findings stable over time?"
    heading = "Stability over time"
    labels = {
        "bias": "mean error",
        "revision": "slope on revision",
        "forecast": "slope on forecast",
        "rmse_ratio": "relative RMSE",
        "bias_change": "change in mean error",
        "revision_change": "change in slope on revision",
        "forecast_change": "change in slope on forecast",
        "rmse_ratio_change": "change in relative RMSE",
        "newey_west": "Newey-West",
        "biased up in some window": "too high in some window",
        "biased down in some window": "too low in some window",
    }
    tests_the_mean = True

    @property
    def label(self) -> str:  # type: ignore[override]
        return self.terms[0]

    def for_panel(self, panel: Panel) -> Self:
        is_settled = self.benchmark or "rmse_ratio" not in self.terms
        return self if is_settled else replace(self, benchmark=usual_benchmark(panel))

    @property
    def _versus(self) -> str:
        return self.benchmark or RANDOM_WALK  # needs are first asked for before there is a panel

    def parts(self) -> list[EfficiencyTest]:
        """Only the slope on revision loses the rows that have none."""
        return [replace(self, terms=(term,)) for term in dict.fromkeys(self.terms)]

    def needs(self) -> Needs:
        return Needs(
            variables=["revision"] if "revision" in self.terms else [],
            forecasters=[self._versus] if "rmse_ratio" in self.terms else [],
        )

    def run(self, sample: Sample) -> Iterator[Estimate]:
        for term in self._terms_for(sample):
            try:
                path = self._path(sample, term)
            except NotApplicable as reason:
                yield Estimate(spec="weighted", term=term, status="not_applicable", note=str(reason))
            else:
                yield from _estimates(path)

    def _path(self, sample: Sample, term: str) -> TimePath:
        return TimePath.of(sample, term, self.window, self._versus, self.lags)

    def _terms_for(self, sample: Sample) -> list[Term]:
        return [term for term in self.terms if term != "rmse_ratio" or sample.forecaster != self._versus]

    def findings(self, headlines: pd.DataFrame) -> list[str]:
        return path_reports.findings(headlines)

    def charts(self, estimates: pd.DataFrame, samples: Sequence[Sample]) -> Iterator[Chart]:
        return path_reports.charts(estimates)

    def files(self, samples: Sequence[Sample]) -> Mapping[str, pd.DataFrame]:
        chosen: dict[tuple[str, int, str], Sample] = {}
        # Each part left a sample. Those that kept the rows with no revision come first.
        for sample in sorted(samples, key=_has_revisions):
            for term in self._terms_for(sample):
                if term != "revision" or _has_revisions(sample):
                    chosen.setdefault((sample.forecaster, sample.horizon, term), sample)
        tables = []
        for (_, _, name), sample in sorted(chosen.items()):
            with suppress(NotApplicable):  # results.csv says why
                tables.append(path_reports.table(sample, self._path(sample, name)))
        return {"fluctuation.csv": pd.concat(tables, ignore_index=True)}

    def table_note(self) -> str:
        return (
            "Each estimate is that of the rolling window furthest from the null. A change is from the whole "
            "sample's value."
        )


def _has_revisions(sample: Sample) -> bool:
    return bool(sample.rows.revision.notna().all())


def _estimates(path: TimePath) -> Iterator[Estimate]:
    rolled, subject = path.rolled, path.subject
    below, above = (f"{sign} in some window" for sign in _SIGNS[path.term])
    zero = _furthest(path, rolled.estimates, rolled.std_errors, path.reference.zero)
    zero = replace(zero, term=path.term, hypothesis=f"the {subject} is {path.null:g} in every window")
    yield zero.judged(below, above)

    change = _furthest(path, rolled.gaps, rolled.gap_errors, path.reference.constant)
    change = replace(
        change, term=path.term + path_reports.CHANGE, hypothesis=f"the {subject} is the same in every window"
    )
    yield change.judged("changes over time", "changes over time")

    usual = np.where(np.isfinite(path.usual_t), path.usual_t, 0)
    place = int(np.abs(usual).argmax())
    yield Estimate(
        spec="newey_west",
        term="loss" if path.versus else path.term,
        versus=path.versus,
        headline=False,
        estimate=float(path.usual[place]),
        statistic=float(usual[place]),
        p_value=in_the_limit(round(path.windows.length / path.windows.periods, 2)).p_value(abs(usual[place])),
        n=path.n,
        hypothesis=zero.hypothesis,
        inference="Newey-West in each window, with the large-sample critical value",
        note=f"Window: {path.dates(place)}.",
    )


def _furthest(path: TimePath, values: Floats, std_errors: Floats, supremum: Supremum) -> Estimate:
    """The window with the largest t statistic."""
    place = int(np.nanargmax(np.abs(values) / std_errors))
    value, std_error, critical = values[place], std_errors[place], supremum.critical_value
    low, estimate, high = path.shown(value + critical * std_error * np.array([-1, 0, 1]))
    untested = int(np.isnan(std_errors).sum())
    note = f"Window: {path.dates(place)}."
    if untested:
        note += f" Too few periods vary in {untested} of the {len(values)} windows, which are left out."
    return Estimate(
        spec="weighted",
        versus=path.versus,
        estimate=estimate,
        std_error=std_error * estimate if path.versus else std_error,
        statistic=value / std_error,
        p_value=supremum.p_value(abs(value / std_error)),
        conf_low=low,
        conf_high=high,
        detectable=float(path.shown((critical + _FOUR_IN_FIVE) * np.nanmedian(std_errors))) - path.null,
        n=path.n,
        n_clusters=path.windows.periods,
        inference="jackknife by period, with a simulated critical value for the most extreme window",
        note=note,
        details={"path": path, "place": place},
    )
