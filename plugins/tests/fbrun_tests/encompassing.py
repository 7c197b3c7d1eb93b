from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fbrun import LEVEL, Estimate, Needs, Regression, RegressionTest, Sample
from fbrun.formatting import amount, label
from fbrun_tests.pairs import rivals


@dataclass(frozen=True)
class Encompassing(RegressionTest):
    """The actual on two forecasts: does each hold information that the other lacks?

        actual = a + b1 forecast + b2 other forecast + u

    Equation 4 of "Machines, Analysts, and Financial Markets". A forecast that adds nothing has a slope of 0.

    Parameters
    ----------
    versus : tuple of str
        The forecasters to compare with. By default each forecaster meets those listed after it.
    cluster, lags, specs
        As for `fbrun.Estimation`.
    """

    versus: tuple[str, ...] = ()

    question = "Does each forecast add information to the other?"
    heading = "Outcomes on two forecasts"
    labels = {"forecast": "own forecast", "other": "rival forecast"}
    tests_the_mean = False

    def needs(self) -> Needs:
        return Needs(forecasters=self.versus)

    def regressions(self, sample: Sample) -> Iterator[Regression | Estimate]:
        return rivals(sample, self.versus, _actual_on_both)

    def findings(self, headlines: pd.DataFrame) -> list[str]:
        """Each finding names first the forecast that it is about."""
        is_own_slope = headlines.term == "forecast"
        named = headlines.assign(
            forecaster=headlines.forecaster.where(is_own_slope, headlines.versus),
            versus=headlines.versus.where(is_own_slope, headlines.forecaster),
        )
        return super().findings(named.assign(term="slope", hypothesis="a forecast adds nothing to the other"))

    def table_note(self) -> str:
        return "The dependent variable is the actual. Each pair of forecasts has its own regression."

    def clause(self, row: Any) -> str:
        if row.p_value >= LEVEL:
            return f"forecasts added nothing significant to those of {label(row.versus)}"
        did = "added information to" if row.estimate > 0 else "entered negatively beside"
        return f"forecasts {did} those of {label(row.versus)}, with a weight of {amount(row.estimate)}"


def _actual_on_both(sample: Sample, other: str) -> Regression:
    ours, theirs = sample.paired(other)
    return Regression(
        ours,
        outcome=ours.actual,
        slopes={"forecast": ours.forecast, "other": theirs.forecast},
        claims={
            "forecast": "the forecast adds nothing to the other (slope 0)",
            "other": "the other adds nothing to the forecast (slope 0)",
        },
        signs=("enters negatively", "adds information"),
        versus=other,
    )
