"""Drawing a chart: as SVG for the page, and as PDF for a paper."""

import io
import itertools
import math
import textwrap
import warnings
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogFormatter, LogFormatterMathtext, MaxNLocator

from fbrun.contracts.charts import Chart, Plot, Series

_STYLE: dict[Any, object] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fbrun",
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "text.parse_math": False,  # a label with dollar signs is not a formula
    "text.usetex": False,
    "date.converter": "concise",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_CHARACTERS_AN_INCH = 11  # with room left for the vertical axis
_TALLEST_LABEL = 30
# The shape and size of each style's points.
_MARKERS = {"points": ("o", 18), "dots": ("o", 3), "both": ("o", 12), "star": ("*", 140), "intervals": ("o", 30)}


@dataclass(frozen=True)
class Picture:
    svg: bytes
    pdf: bytes


def draw(chart: Chart, stamp: str) -> Picture:
    """`stamp` goes on the figure itself, since a PDF travels without its caption."""
    svg = io.BytesIO()
    pdf = io.BytesIO()
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = _figure(chart)
        if stamp:
            figure.suptitle(stamp, x=0.995, ha="right", fontsize=7, color="grey")
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        figure.set_layout_engine("none")  # the slow part, and already done
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(svg.getvalue(), pdf.getvalue())


def _figure(chart: Chart) -> Figure:
    if not (chart.plots or chart.draw):
        raise ValueError("it has neither plots nor a function to draw it")
    figure = _with_plots(chart) if chart.plots else Figure(figsize=(7.5, 3.7), layout="constrained")
    if chart.draw:
        chart.draw(figure)
        for axis in (each for axes in figure.axes for each in (axes.xaxis, axes.yaxis)):
            # A log scale writes its ticks as formulas, which would show as their source.
            if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter(LogFormatter())
    return figure


def _with_plots(chart: Chart) -> Figure:
    all_series = [series for plot in chart.plots for series in plot.series]
    columns = min(chart.columns, len(chart.plots))
    rows = math.ceil(len(chart.plots) / columns)
    most_intervals = max((np.size(series.y) for series in all_series if series.style == "intervals"), default=0)
    row_height = 0.8 + 0.2 * most_intervals if most_intervals else 2.2 + 1.2 / columns
    width = 10 if columns > 1 else 7.5
    figure = Figure(figsize=(width, 0.3 + rows * row_height), layout="constrained")
    colours = _colours(all_series)
    for number, plot in enumerate(chart.plots, start=1):
        _plot(figure.add_subplot(rows, columns, number), plot, colours, int(_CHARACTERS_AN_INCH * width / columns))
    if len(colours) > 1:
        keys = [Line2D([], [], color=colour, linewidth=3) for colour in colours.values()]
        across = min(len(colours), 5, max(int(_CHARACTERS_AN_INCH * width) // (max(map(len, colours)) + 5), 1))
        figure.legend(keys, list(colours), loc="outside lower center", ncols=across, frameon=False)
    return figure


def _colours(all_series: list[Series]) -> dict[str, str]:
    """By label, in the legend's order."""
    colours: dict[str, str] = {}
    palette = (f"C{index}" for index in itertools.count())
    for series in all_series:
        if series.label and series.label not in colours:
            colours[series.label] = series.colour or next(palette)
    return colours


def _plot(axes: Axes, plot: Plot, colours: dict[str, str], room: int) -> None:
    """`room` is how many characters fit across it."""
    for series in plot.series:
        _series(axes, series, series.colour or colours.get(series.label, "C0"))
    sideways = any(series.style == "intervals" for series in plot.series)
    if plot.level is not None:
        reference_line = axes.axvline if sideways else axes.axhline
        reference_line(plot.level, color="grey", linewidth=0.8, zorder=0)
    title, x_label = (textwrap.fill(text, room) for text in (plot.title, plot.x_label))
    axes.set(title=title, xlabel=x_label, ylabel=textwrap.fill(plot.y_label, _TALLEST_LABEL))
    if plot.y_range:
        axes.set_ylim(plot.y_range)
    x = np.concatenate([np.asarray(series.x) for series in plot.series])
    if sideways or x.dtype.kind not in "if":
        return
    spans_two_decades = 0 < 100 * x.min() <= x.max()
    if spans_two_decades and np.median(x) < x.max() / 5:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=bool((x % 1 == 0).all())))


def _series(axes: Axes, series: Series, colour: str) -> None:
    x = np.asarray(series.x)
    y = np.asarray(series.y)
    if series.style == "intervals":
        y = np.arange(len(y))
        _intervals(axes, series, colour)
    elif series.low is not None and series.high is not None:
        axes.fill_between(x, series.low, series.high, color=colour, alpha=0.15, linewidth=0)
    if series.style in ("line", "dashed", "both"):
        axes.plot(x, y, color=colour, linewidth=1.2, linestyle="--" if series.style == "dashed" else "-")
    if series.style in _MARKERS:
        marker, size = _MARKERS[series.style]
        faces = np.where(series.filled, colour, "white").ravel().tolist()
        axes.scatter(x, y, s=size, marker=marker, facecolors=faces, edgecolors=colour, zorder=3)
    for tag, tag_x, tag_y in zip(series.tags, x, y, strict=False):
        axes.annotate(tag, xy=(tag_x, tag_y), xytext=(4, 4), textcoords="offset points", fontsize=7, color=colour)


def _intervals(axes: Axes, series: Series, colour: str) -> None:
    """A horizontal line for each name, from the top down."""
    estimates = np.asarray(series.x)
    names = np.asarray(series.y)
    low = np.asarray(series.low)
    high = np.asarray(series.high)
    # An interval that rests on one entity can be endless. It runs off the edge, so that the rest stay readable.
    widths = (high - low)[np.isfinite(high - low)]
    reach = 4 * np.median(widths) if len(widths) else 1 + np.abs(estimates).max()
    left_edge = estimates.min() - reach
    right_edge = estimates.max() + reach
    positions = np.arange(len(names))
    axes.hlines(positions, np.maximum(low, left_edge), np.minimum(high, right_edge), color=colour)
    axes.set_xmargin(0 if (low < left_edge).any() else 0.05)
    axes.set_yticks(positions, names)
    axes.set_ylim(len(names) - 0.5, -0.5)
