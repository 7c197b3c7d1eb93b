"""Which predictors a model relies on, out of sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fbrun import Chart, EfficiencyTest, Estimate, Needs, NotApplicable, Plot, Sample, Series, mean_over_time
from fbrun.formatting import label
from fbrun_tests.cells import at_the_ends

_MOST_NAMED, _MOST_LINES, _MOST_RANKED = 3, 6, 25


@dataclass(frozen=True)
class Importance(EfficiencyTest):
    """How far the squared error rises when one predictor is taken from a random training row.

    Each forecast is made again by the same walk-forward model, once for each predictor. The rise is a share of the
    model's own squared error: 0.25 is 25% more. Rows count relative to their likely error, so large entities do not
    decide it. It shows what the model uses, not what causes the outcome, and correlated predictors blur it.
    """

    question = "Which predictors does the model rely on?"
    heading = "Importance of predictors"

    def needs(self) -> Needs:
        return Needs(swaps=True)

    def run(self, sample: Sample) -> Iterator[Estimate]:
        errors = sample.swapped()
        rows = sample.rows.loc[errors.index]
        own = ((rows.error / rows.error_size) ** 2).to_numpy()
        if not own.any():
            raise NotApplicable("There is no error to compare with.")
        rises = ((errors.to_numpy().T / rows.error_size.to_numpy()) ** 2 - own).T
        # A model may decline a row whose swapped value it cannot use. That counts as no rise.
        rises = pd.DataFrame(np.nan_to_num(rises), columns=errors.columns)
        n, periods = errors.index.nunique(), rows.time.to_numpy()
        by_period = rises.groupby(periods).sum() / own.sum() * len(np.unique(periods))
        years = sample.panel.calendar.years(rows.target)
        by_year = (
            rises.groupby(years).sum().div(pd.Series(own).groupby(years).sum().where(lambda sums: sums > 0), axis=0)
        )

        for predictor in by_period.mean().sort_values(ascending=False, kind="stable").index:
            overall = mean_over_time(by_period[predictor], sample.overlap)
            claim = "the model does as well with this predictor swapped"
            yield replace(overall, spec="swapped", term=predictor, n=n, hypothesis=claim)
            for year, rise in by_year[predictor].dropna().items():
                yield Estimate(spec="swapped", term=predictor, period=str(year), headline=False, estimate=rise)

    def findings(self, headlines: pd.DataFrame) -> list[str]:
        sentences = []
        for _, rows in at_the_ends(headlines).groupby(["forecaster", "horizon", "group"], sort=False):
            first, most = rows.iloc[0], rows[rows.estimate > 0].nlargest(_MOST_NAMED, "estimate")
            subject = f"At horizon {first.horizon}, {label(first.forecaster)}"
            if first.group != "all":
                subject += f" ({label(first.group)})"
            rises = ", ".join(f"{label(str(row.term))} ({row.estimate:+.0%})" for row in most.itertuples())
            if rises:
                sentences.append(f"{subject} relies most on {rises}.")
            else:
                sentences.append(f"{subject} does no worse with any predictor swapped.")
        return [*sentences, "Each percentage is the rise in squared error when that predictor's values are swapped."]

    def charts(self, estimates: pd.DataFrame, samples: Sequence[Sample]) -> Iterator[Chart]:
        whole = estimates[(estimates.group == "all") & (estimates.variant == "")]
        for (forecaster, horizon), rows in at_the_ends(whole).groupby(["forecaster", "horizon"], sort=False):
            ranked = rows[rows.period == "all"].head(_MOST_RANKED)
            bars = Series(
                ranked.estimate, ranked.term.map(label), style="intervals", low=ranked.conf_low, high=ranked.conf_high
            )
            yearly = rows[rows.period != "all"]
            lines = [
                Series(years.period.astype(int), years.estimate, label=predictor)
                for predictor in ranked.term.head(_MOST_LINES)
                for years in [yearly[yearly.term == predictor]]
            ]
            plots = [Plot([bars], x_label="rise in squared error", level=0), Plot(lines, title="by year", level=0)]
            caption = (
                f"{label(str(forecaster))} at horizon {horizon}: the rise in squared error when a predictor is swapped."
            )
            yield Chart(f"importance {forecaster} {horizon}", caption, plots, columns=1)

    def table_note(self) -> str:
        return "The rise in squared error, as a share of the model's own, when a predictor is taken from a random row."
