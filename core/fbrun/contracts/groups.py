"""What a split gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class Groups:
    """What `SampleSplit.split` returns: each row's group, and how to compare the groups.

    Parameters
    ----------
    labels : Series
        Each row's group, or NaN for none. It is matched to the rows by its index. A categorical sets the groups' order.
    characteristic : Series, optional
        A continuous variable behind the groups, such as size. Regression tests interact it with each regressor.
        Give the Series a name, which labels those terms.
    contrasts : mapping, optional
        The differences to test, each as weights on groups: `{"high less low": {"high": 1, "low": -1}}`.
        By default, the difference of two groups is tested, or the equality of more than two.
    rows : DataFrame, optional
        Rows from `sample.rows_of`, if those are labelled and tested in place of the sample's own.
    """

    labels: pd.Series
    characteristic: pd.Series | None = None
    contrasts: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    rows: pd.DataFrame | None = None
