from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from fbrun import Needs, Regression, RegressionTest, Sample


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

    def needs(self) -> Needs:
        return Needs(variables=self.regressors, signals=self.regressors)

    def regressions(self, sample: Sample) -> Iterator[Regression]:
        yield Regression(
            sample.rows,
            outcome=sample.rows.error,
            slopes={name: sample.numbers(name) for name in self.regressors},
            claims={"joint": f"none of {', '.join(self.regressors)} predicts errors (all slopes 0)"},
        )
