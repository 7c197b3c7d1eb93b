"""The Exporter contract: what --export-sample writes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd

from fbrun.base.arrays import Floats
from fbrun.data.shape import Shape


@dataclass(frozen=True)
class SolvedRegression:
    """A regression that a cell of the grid ran, as an exporter is handed it.

    An exporter is a function from a list of these to the files to write: bytes or DataFrames, by name.

    Attributes
    ----------
    key : dict
        Its test, forecaster, versus, split and horizon.
    rows : DataFrame
        Each row's entity, author, origin and target; and its unit, period, group and layer, as numbers from 0.
        Stacked regressions have a layer each, with effects of its own.
    outcome : array
    controls, slopes : dict of arrays
        The regressors, by term.
    sizes : array
        Each row's likely size of error. The headline is least squares with weights 1 / size^2, on the regressors,
        and on the size and a constant for each group and layer.
    intercept : str or None
        The term of the intercept, if it is reported. It is then the coefficient on the size, and the headline has no
        constants.
    groups : list of str, or None
        The groups' names, if it ran by group.
    layers : int
    shape : "panel", "one outcome" or "series"
    headline : str
        The spec that carries its verdict.
    estimates : DataFrame
        Its rows of results.csv.
    """

    key: Mapping[str, object]
    rows: pd.DataFrame
    outcome: Floats
    controls: Mapping[str, Floats]
    slopes: Mapping[str, Floats]
    sizes: Floats
    intercept: str | None
    groups: list[str] | None
    layers: int
    shape: Shape
    headline: str
    estimates: pd.DataFrame


Exporter: TypeAlias = Callable[[Sequence[SolvedRegression]], Mapping[str, bytes | pd.DataFrame]]
