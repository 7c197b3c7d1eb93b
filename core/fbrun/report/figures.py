"""Figures for the report, as SVG."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fbrun.contracts.estimate import ALL
from fbrun.report.layout import Section
from fbrun.report.sweeps import Sweep
from fbrun.wording import NOT_REJECTED

_MOST_LINES, _MOST_COLOURS = 60, 10
_STYLE: dict[Any, object] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fbrun",
    "text.parse_math": False,  # a label with dollar signs is not a formula
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@dataclass(frozen=True)
class Picture:
    caption: str
    source: str  # a data: address


def figures(section: Section, data: str) -> Iterator[Picture]:
    rows = section.estimates[section.estimates.status == "ok"]
    judged = rows[rows.headline & (rows.verdict != "") & rows.conf_low.notna() & (rows.group == ALL)]
    yearly = rows[(rows.period != ALL) & (rows.group == ALL)]
    with _style():
        if 0 < yearly.forecaster.nunique() <= _MOST_COLOURS:
            yield _picture(_over_time(yearly), f"{section.test} by the target's year. Data: {data}.")
        elif yearly.empty and 0 < len(judged) <= _MOST_LINES:
            yield _picture(_forest(judged), f"Estimates with 95% intervals, filled where rejected. Data: {data}.")


def sweep_picture(sweep: Sweep, data: str) -> Picture:
    with _style():
        return _picture(_against_option(sweep), f"{sweep.table.title}, with 95% intervals where tested. Data: {data}.")


@contextmanager
def _style() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
        yield


def _against_option(sweep: Sweep) -> Figure:
    """As in the paper's Figure 2."""
    values = pd.to_numeric(sweep.estimates.variant, errors="coerce")
    numeric = bool(values.notna().all())
    rows = (
        sweep.estimates.assign(x=values).sort_values("x")
        if numeric
        else sweep.estimates.assign(x=sweep.estimates.variant)
    )
    rows["line"] = "horizon " + rows.horizon.astype("str") + (", " + rows.group).where(rows.group != ALL, "")
    terms, names = list(rows.groupby(["test", "term"], sort=False)), sorted(set(rows.line))
    figure, lines = Figure((9, 3.2), layout="constrained"), {}
    for axes, ((test, term), same) in zip(figure.subplots(1, len(terms), squeeze=False)[0], terms, strict=True):
        for name, line in same.groupby("line"):
            colour = f"C{names.index(name)}"
            (lines[name],) = axes.plot(line.x, line.estimate, "o-", color=colour, markersize=3)
            axes.fill_between(line.x, line.conf_low, line.conf_high, color=colour, alpha=0.15, linewidth=0)
        if same.conf_low.notna().any():
            axes.axhline(0, color="grey", linewidth=0.8)
        if numeric and 0 < 100 * values.min() <= values.max() and values.median() < values.max() / 5:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
        axes.set(xlabel=sweep.option + f" ({sweep.direction})" * bool(sweep.direction), ylabel=f"{test}: {term}")
    _legend(figure, lines)
    return figure


def _legend(figure: Figure, lines: dict[Any, Any]) -> None:
    figure.legend(
        list(lines.values()), map(str, lines), loc="outside lower center", ncols=min(len(lines), 6), frameon=False
    )


def _forest(rows: pd.DataFrame) -> Figure:
    terms = list(rows.groupby("term", sort=False))
    figure = Figure((8, 0.9 + 0.24 * max(len(same) for _, same in terms)), layout="constrained")
    for axes, (term, same) in zip(figure.subplots(1, len(terms), squeeze=False)[0], terms, strict=True):
        lines = range(len(same))
        # An interval that rests on one entity can be endless. It runs off the edge, so that the rest stay readable.
        reach = 8 * same.std_error.max()
        low, high = (
            same.conf_low.clip(lower=same.estimate.min() - reach),
            same.conf_high.clip(upper=same.estimate.max() + reach),
        )
        axes.hlines(lines, low, high, color="C0")
        axes.set_xmargin(0 if (low > same.conf_low).any() else 0.05)
        fills = ["white" if verdict == NOT_REJECTED else "C0" for verdict in same.verdict]
        axes.scatter(same.estimate, lines, facecolors=fills, edgecolors="C0", zorder=3)
        axes.axvline(0, color="grey", linewidth=0.8)
        names = same.forecaster + (" against " + same.versus).where(same.versus != "", "")
        axes.set_yticks(lines, names + ", horizon " + same.horizon.astype("str"))
        axes.set(xlabel=str(term), ylim=(len(same) - 0.5, -0.5))
    return figure


def _over_time(rows: pd.DataFrame) -> Figure:
    horizons, terms, names = (list(rows[column].unique()) for column in ("horizon", "term", "forecaster"))
    figure = Figure((10, 0.5 + 2 * len(horizons)), layout="constrained")
    panels = figure.subplots(len(horizons), len(terms), squeeze=False)
    lines = {}
    for (horizon, term, name), same in rows.groupby(["horizon", "term", "forecaster"], sort=False):
        axes = panels[horizons.index(horizon), terms.index(term)]
        years = pd.to_numeric(same.period, errors="coerce")
        (lines[name],) = axes.plot(years, same.estimate, color=f"C{names.index(name)}", linewidth=1.2)
        axes.set_title(f"{term}, horizon {horizon}", fontsize=9, loc="right")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    _legend(figure, lines)
    return figure


def _picture(figure: Figure, caption: str) -> Picture:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Picture(caption, "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode())
