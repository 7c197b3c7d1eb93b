"""Matching a plugin's values to the rows that they are about."""

from typing import Any

import pandas as pd


def aligned(values: Any, index: pd.Index, what: str) -> Any:
    """A Series is matched by its index, as pandas would. Arrays, and a Series indexed by other things, go in order."""
    if not isinstance(values, pd.Series) or values.index.equals(index):
        return values
    own, is_as_long = values.index, len(values) == len(index)
    if own.is_unique and pd.api.types.is_integer_dtype(own):
        if index.isin(own).all() and (index.is_unique or not is_as_long):
            return values.reindex(index)
        # An index of 0, 1, 2... may be just what was left when the rows' own was dropped.
        is_renumbered = own.equals(pd.RangeIndex(len(own)))
        if own.isin(index).all() and not is_renumbered:
            return values.reindex(index)
    if not is_as_long:
        raise ValueError(
            f"{what}: {len(values):,} values cannot be matched to {len(index):,} rows. Keep the rows' index on them."
        )
    return values.set_axis(index)
