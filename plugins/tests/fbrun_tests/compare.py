from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from fbrun import Estimate, Needs, NotApplicable, Regression, RegressionTest, Sample


@dataclass(frozen=True)
class Compare(RegressionTest):
    """The difference between two forecasters' slopes of error on revision.

    Their common rows are stacked, each with its own effects, and clustered together:

        error = b revision + d revision [first forecaster] + u

    d is the first's slope less the second's. By default each forecaster meets those listed after it.
    """

    versus: tuple[str, ...] = ()

    question = "Do two forecasters react differently to news?"

    def needs(self) -> Needs:
        return Needs(variables=["revision"], forecasters=self.versus)

    def regressions(self, sample: Sample) -> Iterator[Regression | Estimate]:
        if not set(self.versus or sample.lineup) - {sample.forecaster}:
            raise NotApplicable("There is no other forecaster to compare with. Add one, or set compare.versus.")
        later = sample.lineup[sample.lineup.index(sample.forecaster) + 1 :]
        for other in self.versus or later:
            if other != sample.forecaster:
                try:
                    yield _stacked(sample, other)
                except NotApplicable as reason:
                    yield Estimate(versus=other, status="not_applicable", note=str(reason))


def _stacked(sample: Sample, other: str) -> Regression:
    ours, theirs = sample.paired(other)
    rows = pd.concat(
        [ours.assign(layer=0), ours.assign(layer=1, error=theirs.error, revision=theirs.revision)], ignore_index=True
    )
    return Regression(
        rows,
        outcome=rows.error,
        slopes={"revision": rows.revision * (rows.layer == 0)},
        controls={"shared revision": rows.revision},
        claims={"revision": "the two forecasters' slopes on revision are equal"},
        signs=("lower slope", "higher slope"),
        versus=other,
    )
