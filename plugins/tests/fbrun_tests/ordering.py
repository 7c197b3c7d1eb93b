"""What the tests of a sweep share."""

from collections.abc import Sequence

UNORDERED = (
    "No verdict: these values have no order of regularization. Sweep numbers only, of an option that the model "
    "declares in its `regularization`."
)


def is_ordered(sweep: Sequence[str]) -> bool:
    """Whether one of `Sample.sweeps` is known to run from the least regularized to the most."""
    return getattr(sweep, "is_ordered", False)
