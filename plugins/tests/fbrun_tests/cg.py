from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fbrun import LEVEL, Chart, Needs, Regression, RegressionTest, Sample
from fbrun.formatting import amount
from fbrun_tests.scatters import binned_scatters

_CLAIM = "revisions do not predict errors (slope 0)"


@dataclass(frozen=True)
class CoibionGorodnichenko(RegressionTest):
    """The error on the revision (Coibion and Gorodnichenko 2015).

        actual - forecast = a + b (forecast - earlier forecast) + u

    An efficient forecaster has b = 0. With b > 0 revisions stop short; with b < 0 they overshoot.

    Parameters
    ----------
    cluster, lags, specs
        As for `fbrun.Estimation`.
    """

    question = "Do revisions predict errors?"
    heading = "Errors on revisions"
    labels = {"revision": "revision"}
    sweep_term = "revision"

    def needs(self) -> Needs:
        return Needs(variables=["revision"])

    def regressions(self, sample: Sample) -> Iterator[Regression]:
        yield error_on_revision(sample.rows)

    def charts(self, estimates: pd.DataFrame, samples: Sequence[Sample]) -> Iterator[Chart]:
        return binned_scatters(estimates, samples)

    def table_note(self) -> str:
        return (
            "The dependent variable is the forecast error: the actual less the forecast. A negative slope is "
            "overreaction."
        )

    def clause(self, row: Any) -> str:
        if row.hypothesis != _CLAIM:  # a subclass may add regressions of its own
            return super().clause(row)
        if row.p_value >= LEVEL:
            return "revisions did not significantly predict errors"
        return f"forecasts {reaction('an upward revision of 1', row.estimate)}"


def reaction(news: str, slope: float) -> str:
    """What a significant slope of errors on some news says, to follow "forecasts"."""
    reacted, side = ("overreacted", "too high") if slope < 0 else ("underreacted", "still too low")
    return f"{reacted}: after {news}, they were {side} by {amount(abs(slope))}"


def error_on_revision(rows: pd.DataFrame) -> Regression:
    return Regression(
        rows,
        outcome=rows.error,
        slopes={"revision": rows.revision},
        claims={"revision": _CLAIM},
        signs=("overreaction", "underreaction"),
        persistent="revisions_overlap" in rows,
    )
