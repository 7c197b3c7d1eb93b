from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fbrun import LEVEL, Regression, RegressionTest, Sample
from fbrun.formatting import amount


@dataclass(frozen=True)
class MincerZarnowitz(RegressionTest):
    """The actual on the forecast (Mincer and Zarnowitz 1969).

        actual = a + b forecast + u

    An efficient forecaster has a = 0 and b = 1. Effects absorb a, so the specs with effects test b alone.

    Parameters
    ----------
    cluster, lags, specs
        As for `fbrun.Estimation`.
    """

    question = "Do outcomes follow forecasts one for one?"
    heading = "Outcomes on forecasts"
    labels = {"intercept": "intercept", "forecast": "forecast"}

    def regressions(self, sample: Sample) -> Iterator[Regression]:
        rows = sample.rows
        yield Regression(
            rows,
            outcome=rows.actual,
            slopes={"forecast": rows.forecast},
            intercept="intercept",
            nulls={"intercept": 0, "forecast": 1},
            claims={"joint": "the intercept is 0 and the slope on forecast is 1"},
        )

    def findings(self, headlines: pd.DataFrame) -> list[str]:
        """The joint test's row is given its regression's coefficients, which its clause quotes."""
        key = ["forecaster", "horizon", "group"]
        for term, name in (("forecast", "slope"), ("intercept", "intercept")):
            own = headlines.loc[headlines.term == term, [*key, "estimate"]].drop_duplicates(key)
            headlines = headlines.merge(own.rename(columns={"estimate": name}), how="left", on=key)
        return super().findings(headlines)

    def table_note(self) -> str:
        return (
            "The dependent variable is the actual. The slope is tested against 1, and jointly with an intercept of 0."
        )

    def clause(self, row: Any) -> str:
        if row.p_value >= LEVEL:
            return "outcomes did not depart significantly from forecasts one for one"
        return (
            "outcomes did not follow forecasts one for one: "
            f"the slope was {amount(row.slope)} and the intercept {amount(row.intercept)}"
        )
