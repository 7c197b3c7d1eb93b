from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from fbrun import Estimate, Needs, Panel, Sample, Yearly, YearlyTest
from fbrun_valuation.units import check_panel

YEARS = (1, 2, 3)


@dataclass(frozen=True)
class EarningsYields(YearlyTest):
    """Forecasts for three years over market equity: the average year's mean and median, and the number of firms.

    It also takes the options of `fbrun.YearlyTest`.

    Parameters
    ----------
    check_units : bool
        Whether to refuse amounts whose size beside market equity shows that they are in another unit.
    """

    check_units: bool = True

    question = "How high are the forecasts, relative to prices?"
    heading = "Forecasts over market equity"
    labels = {"firms": "firms"} | {
        f"e{years}_{statistic}": f"year {years}, {statistic}" for years in YEARS for statistic in ("mean", "median")
    }

    def needs(self) -> Needs:
        return replace(super().needs(), further_horizons=(1, 2), outcome=False)

    def check(self, panel: Panel) -> None:
        if self.check_units:
            check_panel(panel)

    def series(self, sample: Sample) -> Iterator[Yearly]:
        year = sample.rows.origin.dt.year
        for name, values in earnings_yields(sample).items():
            for statistic in ("mean", "median"):
                yield Yearly(f"{name}_{statistic}", values.groupby(year).agg(statistic), n=values.count())

    def run(self, sample: Sample) -> Iterator[Estimate]:
        yield from super().run(sample)
        yield Estimate(spec="by_year", term="firms", estimate=sample.rows.entity.nunique(), n=len(sample.rows))

    def table_note(self) -> str:
        return "Averages of each year's mean and median of the forecasts, divided by market equity."


def earnings_yields(sample: Sample) -> pd.DataFrame:
    size = sample.numbers("market_equity")
    return pd.DataFrame(
        {f"e{years}": sample.forecasts(sample.horizon + years - 1) / size.where(size > 0) for years in YEARS}
    )
