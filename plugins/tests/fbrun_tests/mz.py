from collections.abc import Iterator
from dataclasses import dataclass

from fbrun import Regression, RegressionTest, Sample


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
