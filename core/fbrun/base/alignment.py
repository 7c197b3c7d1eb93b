"""Matching a plugin's values to the rows that they are about."""

from typing import Any

import pandas as pd


def aligned(values: Any, index: pd.Index, what: str) -> Any:
    """A plugin's values, in the order of the rows with this `index`. `what` names the values in an error.

    A Series is matched by its index, as pandas would. An array is taken in order, and so is a Series that is indexed
    by something other than the rows.
    """
    if not isinstance(values, pd.Series) or values.index.equals(index):
        return values
    labels = values.index
    same_length = len(values) == len(index)
    if labels.is_unique and pd.api.types.is_integer_dtype(labels):
        covers_every_row = index.isin(labels).all()
        if covers_every_row and (index.is_unique or not same_length):
            return values.reindex(index)
        # An index of 0, 1, 2... may be just what was left when the rows' own was dropped.
        is_renumbered = labels.equals(pd.RangeIndex(len(labels)))
        if labels.isin(index).all() and not is_renumbered:
            return values.reindex(index)
    if not same_length:
        raise ValueError(
            f"{what}: {len(values):,} values cannot be matched to {len(index):,} rows. Keep the rows' index on them."
        )
    return values.set_axis(index)
