"""What the tests of two forecasters share."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import pandas as pd

from fbrun import Estimate, NotApplicable, Regression, Sample

_Made = TypeVar("_Made")


def rivals(sample: Sample, versus: Sequence[str], make: Callable[[Sample, str], _Made]) -> Iterator[_Made | Estimate]:
    """What `make` gives for each of `versus`, or else for each forecaster listed after this one."""
    if not set(versus or sample.lineup) - {sample.forecaster}:
        raise NotApplicable("There is no other forecaster to compare with. Add one, or set the test's option versus.")
    for other in versus or sample.lineup[sample.lineup.index(sample.forecaster) + 1 :]:
        if other != sample.forecaster:
            try:
                yield make(sample, other)
            except NotApplicable as reason:
                yield Estimate(versus=other, status="not_applicable", note=str(reason))


def slope_difference(sample: Sample, other: str) -> Regression:
    """Their common rows, stacked, each with its own effects, and clustered together:

        error = b revision + d revision [first forecaster] + u

    d is the first's slope less the second's.
    """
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
