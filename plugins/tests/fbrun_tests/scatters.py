"""Binned scatters of error on revision."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from fbrun import Chart, Plot, Sample, Series
from fbrun.formatting import label, number
from fbrun_tests.cells import at_the_ends

_BINS = 20
_FEWEST_IN_A_BIN = 5
_MOST_PLOTS = 8


def as_in_the_headline(rows: pd.DataFrame) -> pd.DataFrame:
    """Revisions and errors over their sizes, net of a constant and of 1 / size. Their slope is the headline's."""
    weights = 1 / rows.error_size
    weights /= weights.mean()  # so that the values keep their units
    values = rows[["revision", "error"]].mul(weights, axis=0)
    values -= values.mean()
    if np.ptp(weights) > 1e-12:
        spread = weights.to_numpy() - 1
        values -= np.outer(spread, spread @ values.to_numpy() / (spread @ spread))
    return values


def binned_scatters(estimates: pd.DataFrame, samples: Sequence[Sample]) -> Iterator[Chart]:
    slopes = at_the_ends(estimates[estimates.headline]).set_index(["forecaster", "horizon"]).estimate.to_dict()
    swept: set[str] = set()
    if samples:
        for sweep in samples[0].sweeps.values():
            swept.update(sweep)
    plots = [
        _plot(sample, slopes[sample.forecaster, sample.horizon])
        for sample in samples
        if (sample.forecaster, sample.horizon) in slopes and sample.forecaster not in swept
    ]
    caption = "Mean error and revision in bins of equal size, with the table's slope. Both are net of the intercept."
    if any(sample.rows.error_size.max() > sample.rows.error_size.min() for sample in samples):
        caption += " As in the table, each row is divided by its error's likely size."
    for start in range(0, len(plots), _MOST_PLOTS):
        yield Chart("error on revision", caption, plots[start : start + _MOST_PLOTS])


def _plot(sample: Sample, slope: float) -> Plot:
    net = as_in_the_headline(sample.rows)
    revisions = net.revision.to_numpy()
    errors = net.error.to_numpy()
    bins = np.array_split(np.argsort(revisions), np.clip(len(net) // _FEWEST_IN_A_BIN, 1, _BINS))
    x = np.array([revisions[rows].mean() for rows in bins])
    y = np.array([errors[rows].mean() for rows in bins])
    ends = x[[0, -1]]
    series = [Series(x, y, style="points"), Series(ends, slope * ends)]
    return Plot(
        series, f"{label(sample.forecaster)}, h = {sample.horizon}: {number(slope)}", "revision", "error", level=0
    )
