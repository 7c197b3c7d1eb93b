from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fbrun import LEVEL, Needs, Regression, RegressionTest, Sample


@dataclass(frozen=True)
class Nordhaus(RegressionTest):
    """The revision on the previous revision of the same target (Nordhaus 1987). It needs no outcome.

        revision = a + b (earlier forecast - the one before that) + u

    An efficient forecaster has b = 0. With b > 0 news is taken in gradually; with b < 0 revisions are partly taken
    back, as they are when forecasts overreact or are noisy.

    Parameters
    ----------
    cluster, lags, specs
        As for `fbrun.Estimation`.
    """

    question = "Does one revision predict the next?"
    heading = "Revisions on revisions"
    labels = {"last_revision": "previous revision"}

    def needs(self) -> Needs:
        return Needs(variables=["revision", "last_revision"], outcome=False)

    def regressions(self, sample: Sample) -> Iterator[Regression]:
        # The weights must be known before the revision, as an error's are before the outcome.
        rows = sample.rows.assign(error_size=sample.rows.revision_size)
        yield Regression(
            rows,
            outcome=rows.revision,
            slopes={"last_revision": rows.last_revision},
            claims={"last_revision": "one revision does not predict the next (slope 0)"},
            signs=("revisions reverse", "revisions continue"),
            persistent="revisions_overlap" in rows,
        )

    def table_note(self) -> str:
        return "The dependent variable is the revision of a forecast for a fixed target (Nordhaus 1987)."

    def clause(self, row: Any) -> str:
        if row.p_value >= LEVEL:
            return "one revision did not significantly predict the next"
        moved = "took back" if row.estimate < 0 else "added a further"
        return f"{row.verdict}: each {moved} {abs(row.estimate):.1%} of the one before"
