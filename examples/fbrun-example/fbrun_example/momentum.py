from collections.abc import Iterator
from dataclasses import dataclass

import fbrun


@dataclass(frozen=True)
class ErrorMomentum(fbrun.RegressionTest):
    """The error on the latest error that was public at the origin."""

    question = "Do errors repeat?"

    def needs(self) -> fbrun.Needs:
        return fbrun.Needs(variables=["last_error"])

    def regressions(self, sample: fbrun.Sample) -> Iterator[fbrun.Regression]:
        yield fbrun.Regression(
            sample.rows,
            outcome=sample.rows.error,
            slopes={"last_error": sample.rows.last_error},
            claims={"last_error": "past errors do not predict errors"},
            signs=("errors reverse", "errors persist"),
        )
