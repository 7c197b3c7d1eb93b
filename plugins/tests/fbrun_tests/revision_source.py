from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fbrun import LEVEL, Needs, Regression, RegressionTest, Sample
from fbrun_tests.cg import reaction


@dataclass(frozen=True)
class RevisionSource(RegressionTest):
    """A model's revision in two parts: what new inputs did, and what refitting did.

        refitting = forecast - what the model in force at the older forecast makes of today's row
        inputs    = revision - refitting
        error     = a + b1 inputs + b2 refitting + u

    Refitting that only chases noise has b2 < 0, since the noise stands on both sides. `refitting_share` is the
    slope of refitting on the revision: its share of the revision's variance, with the rows weighted as for the errors.
    """

    question = "Do a model's new inputs or its refitting predict its errors?"
    heading = "Sources of revisions"
    labels = {
        "inputs": "revision from new inputs",
        "refitting": "revision from refitting",
        "refitting_share": "share of refitting",
    }

    def needs(self) -> Needs:
        return Needs(variables=["revision"], replays={"refitting": "older_origin"})

    def regressions(self, sample: Sample) -> Iterator[Regression]:
        rows = sample.rows
        yield Regression(
            rows,
            outcome=rows.error,
            slopes={"inputs": rows.revision - rows.refitting, "refitting": rows.refitting},
            claims={
                "inputs": "revisions from new inputs do not predict errors (slope 0)",
                "refitting": "revisions from refitting do not predict errors (slope 0)",
            },
            signs=("overreaction", "underreaction"),
            persistent="revisions_overlap" in rows,
        )
        yield Regression(rows, rows.refitting, {"refitting_share": rows.revision}, nulls={"refitting_share": None})

    def clause(self, row: Any) -> str:
        source = "new inputs" if row.term == "inputs" else "refitting"
        if row.p_value >= LEVEL:
            return f"revisions from {source} did not significantly predict errors"
        return f"forecasts {reaction(f'an upward revision of 1 from {source}', row.estimate)}"

    def table_note(self) -> str:
        return (
            "The dependent variable is the forecast error: the actual less the forecast. The share is the slope "
            "of refitting on the revision."
        )
