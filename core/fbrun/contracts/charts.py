"""Figures, stated as data. Plugins describe them, and one module draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Series:
    """One line, or one set of points, in a `Plot`.

    Parameters
    ----------
    x, y : array-like
        The coordinates. For the style "intervals", `x` holds estimates and `y` their names.
    label : str, optional
        Series with the same label share a colour and an entry in the legend.
    style : {"line", "points", "both", "star", "intervals"}, default "line"
        "both" is a line with points. "intervals" draws a horizontal line from `low` to `high` for each name in `y`.
    low, high : array-like, optional
        The ends of the intervals. With any other style, the edges of a shaded band.
    filled : bool or array of bool, default True
        Whether each point is solid or hollow.
    tags : sequence of str, optional
        Text to write beside each point.
    """

    x: ArrayLike
    y: ArrayLike
    label: str = ""
    style: Literal["line", "points", "both", "star", "intervals"] = "line"
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    filled: ArrayLike = True
    tags: Sequence[str] = ()


@dataclass(frozen=True)
class Plot:
    """One pair of axes in a `Chart`.

    Parameters
    ----------
    series : sequence of Series
        What to draw. At least one.
    title, x_label, y_label : str, optional
    level : float, optional
        Where to draw a reference line. It is horizontal, or vertical in a plot of intervals.
    """

    series: Sequence[Series]
    title: str = ""
    x_label: str = ""
    y_label: str = ""
    level: float | None = None


@dataclass(frozen=True)
class Chart:
    """A figure of one or more plots, which fbrun draws in the report and saves as a PDF.

    Parameters
    ----------
    name : str
        The name of its PDF file, without the extension.
    caption : str
        The text under the figure.
    plots : sequence of Plot
        At least one. They are laid out in rows.
    columns : int, default 4
        The most plots in a row.
    """

    name: str
    caption: str
    plots: Sequence[Plot]
    columns: int = 4
