"""What the tests of two forecasters share."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import pandas as pd

from fbrun import Estimate, NotApplicable, Regression, Sample

_Comparison = TypeVar("_Comparison")


def rivals(
    sample: Sample, versus: Sequence[str], compare: Callable[[Sample, str], _Comparison]
) -> Iterator[_Comparison | Estimate]:
    """What `compare` gives for each of `versus`, or else for each forecaster listed after this one."""
    if all(name == sample.forecaster for name in versus or sample.lineup):
        raise NotApplicable("There is no other forecaster to compare with. Add one, or set the test's option versus.")
    if not versus:
        versus = sample.lineup[sample.lineup.index(sample.forecaster) + 1 :]
    for other in versus:
        if other != sample.forecaster:
            try:
                yield compare(sample, other)
            except NotApplicable as reason:
                yield Estimate(versus=other, status="not_applicable", note=str(reason))


def slope_difference(sample: Sample, other: str) -> Regression:
    """Their common rows, stacked, each with its own effects, and clustered together:

        error = b revision + d revision [first forecaster] + u

    d is the first's slope less the second's.
    """
    ours, theirs = sample.paired(other)
    first = ours.assign(layer=0)
    second = ours.assign(layer=1, error=theirs.error, revision=theirs.revision)
    rows = pd.concat([first, second], ignore_index=True)
    first_dummy = rows.layer == 0
    return Regression(
        rows,
        outcome=rows.error,
        slopes={"revision": rows.revision * first_dummy},
        controls={"shared revision": rows.revision},
        claims={"revision": "the two forecasters' slopes on revision are equal"},
        signs=("lower slope", "higher slope"),
        versus=other,
    )
