"""Figures, stated as data. Plugins describe them, and one module draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Series:
    x: ArrayLike
    y: ArrayLike
    label: str = ""
    """Series of one label share a colour and a line of the legend."""
    style: Literal["line", "points", "both", "star", "intervals"] = "line"
    """`intervals` has a line for each name in `y`, from `low` to `high`. Otherwise those two make a band."""
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    filled: ArrayLike = True
    """Whether each point is solid."""
    tags: Sequence[str] = ()
    """Text beside each point."""


@dataclass(frozen=True)
class Plot:
    series: Sequence[Series]
    title: str = ""
    x_label: str = ""
    y_label: str = ""
    level: float | None = None
    """A reference line."""


@dataclass(frozen=True)
class Chart:
    name: str
    """Of its PDF file."""
    caption: str
    plots: Sequence[Plot]
    columns: int = 4
