from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import pandas as pd
from pydantic import Field

from fbrun import LEVEL, Needs, Regression, RegressionTest, Sample
from fbrun.formatting import amount


@dataclass(frozen=True)
class Orthogonality(RegressionTest):
    """The error on several things known at the origin, jointly.

        actual - forecast = a + b1 x1 + ... + bk xk + u

    An efficient forecaster has every b equal to 0.

    Parameters
    ----------
    regressors : tuple of str
        Any columns or forecasters; `forecast`, `revision`, `last_outcome` or `last_error`; or formulas of these, such
        as `(analysts - rf) / price`.
    cluster, lags, specs
        As for `fbrun.Estimation`.
    """

    regressors: Annotated[tuple[str, ...], Field(min_length=1)] = ("forecast", "revision", "last_error")

    question = "Does anything known at the origin predict errors?"
    heading = "Errors on what was known"
    labels = {"forecast": "forecast", "revision": "revision", "last_error": "last error"}

    def needs(self) -> Needs:
        return Needs(variables=self.regressors, signals=self.regressors)

    def regressions(self, sample: Sample) -> Iterator[Regression]:
        yield Regression(
            sample.rows,
            outcome=sample.rows.error,
            slopes={name: sample.numbers(name) for name in self.regressors},
            claims={"joint": f"none of {', '.join(self.regressors)} predicts errors (all slopes 0)"},
        )

    def findings(self, headlines: pd.DataFrame) -> list[str]:
        """The joint test's row is given its regression's most significant slope, which its clause quotes."""
        key = ["forecaster", "horizon", "group"]
        slopes = headlines[headlines.term.isin(self.regressors)].sort_values("p_value").drop_duplicates(key)
        slopes = slopes[[*key, "term", "estimate"]].rename(columns={"term": "leader", "estimate": "slope"})
        return super().findings(headlines.merge(slopes, how="left", on=key))

    def table_note(self) -> str:
        return (
            "The dependent variable is the forecast error: the actual less the forecast. The joint null is that "
            "all slopes are 0."
        )

    def clause(self, row: Any) -> str:
        if row.p_value >= LEVEL:
            return "errors were not significantly predictable"
        leader = self.term_label(row.leader)
        return f"errors were predictable, most clearly from {leader}, with a slope of {amount(row.slope)}"
