"""What a split gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class Groups:
    labels: pd.Series
    """Each row's group, or NaN for none. A categorical sets the groups' order."""
    characteristic: pd.Series | None = None
    """A named continuous variable, to interact with each regressor."""
    contrasts: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """Named differences to test, as weights on groups. By default, two groups' difference or all groups' equality."""
    rows: pd.DataFrame | None = None
    """The rows that are labelled, if others from `sample.rows_of` stand in for the sample's own."""
