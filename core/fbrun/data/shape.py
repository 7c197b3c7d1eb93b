"""What kind of sample some rows are: a panel, many forecasts of one outcome, or a single series."""

from typing import Literal

import numpy as np
import pandas as pd

Shape = Literal["panel", "one outcome", "series"]


def shape_of(rows: pd.DataFrame) -> tuple[Shape, str]:
    """The shape, and the column that holds each row's unit for effects and clusters."""
    if rows.entity.nunique() == 1:
        return ("one outcome", "author") if rows.author.nunique() > 1 else ("series", "entity")
    periods = pd.factorize(rows.time)[0]
    entities = pd.Series(as_numbers(rows.entity)).groupby(periods)
    is_shared = np.asarray(entities.min() < entities.max())[periods]
    # Rounding or a stray typo must not hide that survey respondents all forecast the same thing.
    medians = rows.actual.groupby(periods).median()
    agrees = np.isclose(rows.actual, medians.to_numpy()[periods], rtol=1e-4, atol=0)
    is_one_outcome = is_shared.any() and medians.nunique() > 1 and agrees[is_shared].mean() > 0.99
    return ("one outcome" if is_one_outcome else "panel"), "entity"


def as_numbers(column: pd.Series) -> np.ndarray:
    if isinstance(column.array, pd.Categorical):
        return column.array.codes
    values = column.to_numpy()
    return pd.factorize(values, sort=True)[0] if values.dtype == object else values
