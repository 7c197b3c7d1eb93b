from collections.abc import Iterator
from dataclasses import dataclass

from fbrun import Needs, Regression, RegressionTest, Sample


@dataclass(frozen=True)
class CoibionGorodnichenko(RegressionTest):
    """The error on the revision (Coibion and Gorodnichenko 2015).

        actual - forecast = a + b (forecast - earlier forecast) + u

    An efficient forecaster has b = 0. With b > 0 revisions stop short; with b < 0 they overshoot.
    """

    question = "Do revisions predict errors?"
    sweep_term = "revision"

    def needs(self) -> Needs:
        return Needs(variables=["revision"])

    def regressions(self, sample: Sample) -> Iterator[Regression]:
        rows = sample.rows
        yield Regression(
            rows,
            outcome=rows.error,
            slopes={"revision": rows.revision},
            claims={"revision": "revisions do not predict errors (slope 0)"},
            signs=("overreaction", "underreaction"),
            persistent=False,
        )
