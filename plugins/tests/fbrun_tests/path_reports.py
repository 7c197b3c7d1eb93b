"""The sentences, figures and table of `fluctuation`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fbrun import LEVEL, Chart, Plot, Sample, Series
from fbrun.calendar import Calendar
from fbrun.formatting import amount, label, stated
from fbrun_tests.cells import at_the_ends
from fbrun_tests.paths import TimePath
from fbrun_tests.records import on_the_axis

CHANGE = "_change"  # ends the term whose null is that nothing changes
_MOST_FINDINGS = 8
_MOST_CHARTS = 6


def findings(headlines: pd.DataFrame) -> list[str]:
    tested = headlines[headlines.p_value.notna()]
    rejected = tested[tested.p_value < LEVEL].sort_values("p_value", kind="stable")
    sentences = [_finding(row) for row in rejected.head(_MOST_FINDINGS).sort_index().itertuples()]
    if len(rejected) > _MOST_FINDINGS:
        sentences.append(f"The table has {len(rejected) - _MOST_FINDINGS} more rejections.")
    is_change = tested.term.str.endswith(CHANGE)
    for rows, claim in (
        (tested[~is_change], "The null of no bias, slope or gap in accuracy in any window"),
        (tested[is_change], "The null of no change over time"),
    ):
        standing = int((rows.p_value >= LEVEL).sum())
        if standing:
            share = "the one test" if len(rows) == 1 else f"{standing} of the {len(rows)} tests"
            sentences.append(f"{claim} is not rejected in {share}.")
    if len(rejected) < len(tested):
        sentences.append("A window is a small sample: the bands show how much could go unnoticed.")
    return sentences


def charts(estimates: pd.DataFrame) -> Iterator[Chart]:
    rows = estimates[estimates.headline & ~estimates.term.str.endswith(CHANGE)]
    cells = list(at_the_ends(rows).groupby(["forecaster", "horizon", "group"], sort=False))
    for (forecaster, horizon, group), cell in cells[:_MOST_CHARTS]:
        paths = [details["path"] for details in cell.details]
        subject = f"{forecaster} at horizon {horizon}" + ("" if group == "all" else f", {group}")
        whose = f"{label(str(forecaster))} at horizon {horizon}" + ("" if group == "all" else f", {label(str(group))}")
        lengths = " or ".join(dict.fromkeys(str(path.windows.length) for path in paths))
        caption = (
            f"{whose}, in rolling windows of {lengths} periods, dated by their last target. The 95% band holds "
            "for all windows at once, so the null is rejected if the grey line leaves it anywhere. The dashed line "
            "is the whole sample's value, and dots mark any windows that differ significantly from it."
        )
        if len(cells) > _MOST_CHARTS:
            caption += f" Only the first {_MOST_CHARTS} of {len(cells)} such figures are drawn."
        yield Chart(f"fluctuation {subject}", caption, [_plot(path) for path in paths], columns=2)


def _finding(row: Any) -> str:
    path, place = row.details["path"], row.details["place"]
    who = f"{label(row.forecaster)} at horizon {row.horizon}" + ("" if row.group == "all" else f" ({label(row.group)})")
    value, whole = (amount(float(path.shown(each))) for each in (path.rolled.estimates[place], path.rolled.whole))
    evidence = stated(row.p_value) + ("; not significant after Holm's adjustment" if row.p_holm >= LEVEL else "")
    return (
        f"{row.verdict.capitalize()}: for {who}, the {_subject(path)} was {value} from {path.dates(place)}, "
        f"and {whole} in the whole sample ({evidence})."
    )


def _subject(path: TimePath) -> str:
    return path.subject.removesuffix(path.versus) + label(path.versus)


def _plot(path: TimePath) -> Plot:
    dates, estimates = on_the_axis(path.last, path.calendar), path.shown(path.rolled.estimates)
    estimates = np.where(np.isfinite(path.rolled.estimates), estimates, np.nan)
    low, high = path.band
    series = [
        Series(dates, estimates, low=low, high=high),
        Series(dates[[0, -1]], np.full(2, path.shown(path.rolled.whole)), style="dashed"),
    ]
    if path.differs_from_whole.any():
        series.append(Series(dates[path.differs_from_whole], estimates[path.differs_from_whole], style="points"))
    subject = _subject(path)
    # A crisis can make a few windows' band endless. It runs off the edge, so that the rest stay readable.
    reach = np.nanmedian(high - low)
    bottom = max(np.nanmin([path.null, *low]), np.nanmin([path.null, *estimates]) - reach)
    top = min(np.nanmax([path.null, *high]), np.nanmax([path.null, *estimates]) + reach)
    margin = (top - bottom) / 20
    return Plot(series, subject[0].upper() + subject[1:], level=path.null, y_range=(bottom - margin, top + margin))


def table(sample: Sample, path: TimePath) -> pd.DataFrame:
    low, high = path.band
    columns = {
        "forecaster": str(sample.forecaster),
        "versus": path.versus,
        "horizon": sample.horizon,
        "term": path.term,
        "first_target": Calendar.as_written(path.first),
        "last_target": Calendar.as_written(path.last),
        "n": path.counts,
        "estimate": path.shown(path.rolled.estimates),
        "band_low": low,
        "band_high": high,
        "whole_sample": float(path.shown(path.rolled.whole)),
        "differs_from_whole": path.differs_from_whole,
        "newey_west_estimate": path.usual,
        "newey_west_t": path.usual_t,
    }
    return pd.DataFrame(columns)
