"""Figures. Plugins describe them, and none is drawn until a report is written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Series:
    """One line, or one set of points, in a `Plot`.

    Parameters
    ----------
    x, y : array-like
        The coordinates. `x` may hold dates, and a NaN in `y` breaks a line. For the style "intervals", `x` holds
        estimates and `y` their names.
    label : str, optional
        Series with the same label share a colour and an entry in the legend.
    style : {"line", "dashed", "points", "dots", "both", "star", "intervals"}, default "line"
        "dots" are small points, and "both" is a line with points. "intervals" draws a horizontal line from `low` to
        `high` for each name in `y`.
    low, high : array-like, optional
        The ends of the intervals. With any other style, the edges of a shaded band.
    filled : bool or array of bool, default True
        Whether each point is solid or hollow.
    tags : sequence of str, optional
        Text to write beside each point.
    colour : str, optional
        Any that matplotlib knows, such as "black". By default each label takes the next of ten.
    """

    x: ArrayLike
    y: ArrayLike
    label: str = ""
    style: Literal["line", "dashed", "points", "dots", "both", "star", "intervals"] = "line"
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    filled: ArrayLike = True
    tags: Sequence[str] = ()
    colour: str = ""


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
    y_range : (float, float), optional
        The ends of the vertical axis. By default it shows everything.
    """

    series: Sequence[Series]
    title: str = ""
    x_label: str = ""
    y_label: str = ""
    level: float | None = None
    y_range: tuple[float, float] | None = None


@dataclass(frozen=True)
class Chart:
    """A figure, which fbrun draws in the report and saves as a PDF. Give it `plots`, or `draw`, or both.

    Parameters
    ----------
    name : str
        The name of its PDF file, without the extension.
    caption : str
        The text under the figure.
    plots : sequence of Plot, optional
        They are laid out in rows.
    columns : int, default 4
        The most plots in a row.
    draw : function of a matplotlib Figure, optional
        Draws anything that `plots` cannot describe. The figure is empty, or has one of `figure.axes` for each plot.
        It is called only when a report is written. Text is shown as it is, with no formulas between dollar signs.

    Examples
    --------
    >>> import fbrun
    >>> errors = [0.3, -0.1, 0.2, 0.9]
    >>> chart = fbrun.Chart("errors", "A histogram.", draw=lambda figure: figure.subplots().hist(errors))
    """

    name: str
    caption: str
    plots: Sequence[Plot] = ()
    columns: int = 4
    draw: Callable[["Figure"], object] | None = None
