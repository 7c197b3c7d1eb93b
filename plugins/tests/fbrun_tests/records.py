"""Figures of a forecaster's record. Each is left out where it would be unreadable, or say nothing."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fbrun import Chart, Plot, Sample, Series
from fbrun.calendar import Calendar
from fbrun.formatting import label as labelled

_MOST_PLOTS = 8
_MOST_FORECASTERS = 8
_MOST_HORIZONS = 3
_MOST_EDITIONS = 240
_FEWEST_TARGETS = 4
_LONG_GAP = 1.5  # times the usual distance between targets


def against_outcomes(samples: Sequence[Sample]) -> Iterator[Chart]:
    """Forecasts and outcomes by target. One series has up to three horizons, and several have the nearest."""
    rows = _few_series(samples)
    if rows.empty:
        return
    horizons = np.sort(rows.horizon.unique())
    shown = _MOST_HORIZONS if rows.series.nunique() == 1 else 1
    horizons = horizons[np.linspace(0, len(horizons) - 1, shown).round().astype(int)]
    forecasters = rows.forecaster.unique()[:_MOST_FORECASTERS]
    plots, has_band = [], False
    for (name, horizon), part in rows[rows.horizon.isin(horizons)].groupby(["series", "horizon"]):
        lines = []
        for forecaster in forecasters:
            by_target = part[part.forecaster == forecaster].groupby("target").forecast
            if by_target.ngroups:
                table = pd.DataFrame({"y": by_target.mean()})
                if len(forecasters) == 1 and by_target.size().median() > 2:
                    table, has_band = table.assign(low=by_target.quantile(0.1), high=by_target.quantile(0.9)), True
                lines += _over_time(table, str(forecaster))
        title = f"{name}, horizon {horizon}" if name else f"Horizon {horizon}"
        plots.append(Plot([*lines, *_outcomes(part)], title=title, y_label=_unit(samples[0])))
    caption = "Forecasts and outcomes, by the date of the target." + _of_means(rows) + _left_out(forecasters, rows)
    if has_band:
        caption += " The band holds the middle 80% of them."
    yield Chart("forecasts and outcomes", caption, plots, columns=1 if rows.series.nunique() == 1 else 2)


def hedgehog(samples: Sequence[Sample]) -> Iterator[Chart]:
    """Each edition's forecasts, joined across the run's horizons."""
    if len({sample.horizon for sample in samples}) < 2:
        return
    rows = _few_series(samples)
    if rows.empty:
        return
    forecasters = rows.forecaster.unique()[: _MOST_PLOTS // rows.series.nunique()]
    step = math.ceil(rows.groupby("series").origin.nunique().max() / _MOST_EDITIONS)
    plots = []
    for name, of_series in rows.groupby("series"):
        for forecaster in forecasters:
            own = of_series[of_series.forecaster == forecaster]
            paths = own.groupby(["origin", "target"], as_index=False).forecast.mean()
            paths = paths[paths.origin.duplicated(keep=False)]
            if len(paths):
                paths = paths[pd.factorize(paths.origin)[0] % step == 0]
                title = f"{name!s}: {labelled(forecaster)}" if name else labelled(forecaster)
                plots.append(Plot([*_spines(paths), *_outcomes(of_series)], title=title, y_label=_unit(samples[0])))
    caption = "Each edition's forecasts against the outcomes. A path starts, with a dot, at its nearest horizon."
    if step > 1:
        caption += f" One edition in {step} is shown."
    if plots:
        caption += _of_means(rows) + _left_out(forecasters, rows)
        yield Chart("forecast paths", caption, plots, columns=1 if len(plots) <= 2 else 2)


def rmse_by_horizon(estimates: pd.DataFrame) -> Iterator[Chart]:
    """From `r2_oos`, so that each forecaster and the benchmark have the same rows."""
    rows = estimates[(estimates.term == "r2_oos") & (estimates.group == "all") & (estimates.variant == "")]
    if rows.horizon.nunique() < 2:
        return
    forecasters, versus = rows.forecaster.unique()[:_MOST_FORECASTERS], labelled(rows.versus.iloc[0])
    lines = []
    for forecaster in forecasters:
        own = rows[rows.forecaster == forecaster].sort_values("horizon")
        lines.append(Series(own.horizon, np.sqrt(1 - own.estimate), label=str(forecaster), style="both"))
    subject = f"The RMSE of {labelled(forecasters[0])}" if len(forecasters) == 1 else "Each forecaster's RMSE"
    caption = f"{subject} over that of {versus}, on the rows that they share. Below 1 is more accurate."
    plot = Plot(lines, x_label="Horizon", y_label=f"RMSE relative to {versus}", level=1)
    yield Chart("rmse by horizon", caption + _left_out(forecasters, rows), [plot])


def on_the_axis(targets: ArrayLike, calendar: Calendar) -> np.ndarray:
    """Where to draw each target. At its period's end, the year 2009 would sit on the tick for 2010."""
    return calendar.as_written(calendar.first_day(calendar.period_ending(targets)))


def _few_series(samples: Sequence[Sample]) -> pd.DataFrame:
    """All the samples' rows, with the name of each one's series if there are several. Empty if there are too many."""
    samples = [each for each in samples if not any(each.forecaster in sweep for sweep in each.sweeps.values())]
    if not samples:
        return pd.DataFrame()
    is_panel = any(sample.shape == "panel" for sample in samples)
    if is_panel and any(sample.rows.entity.nunique() > _MOST_PLOTS for sample in samples):
        return pd.DataFrame()
    rows = pd.concat(
        sample.rows[["origin", "target", "horizon", "forecast", "actual"]].assign(
            series=sample.rows.entity.astype(str) if is_panel else "",
            forecaster=sample.forecaster,
            target=on_the_axis(sample.rows.target, sample.panel.calendar),
        )
        for sample in samples
    )
    is_readable = rows.series.nunique() <= _MOST_PLOTS and rows.target.nunique() >= _FEWEST_TARGETS
    return rows if is_readable else pd.DataFrame()


def _outcomes(rows: pd.DataFrame) -> list[Series]:
    return _over_time(rows.groupby("target").actual.median().to_frame("y"), "Outcome", colour="black")


def _over_time(table: pd.DataFrame, label: str, colour: str = "") -> list[Series]:
    """A line from a table by target, with `y` and perhaps `low` and `high`. It breaks where targets are missing."""
    dates = table.index.to_numpy()
    distances = np.diff(dates).astype(np.float64)
    # Weekends and holidays are no gaps, so a gap must also be wide enough to see.
    longest = max(_LONG_GAP * np.median(distances), distances.sum() / 200) if len(distances) else 0
    gaps = np.flatnonzero(distances > longest) + 1
    values = {name: np.insert(table[name].to_numpy(), gaps, np.nan) for name in table}
    x = np.insert(dates, gaps, dates[gaps])
    line = Series(x, values["y"], label, low=values.get("low"), high=values.get("high"), colour=colour)
    edges = np.array([0, *gaps, len(dates)])
    alone = edges[:-1][np.diff(edges) == 1]
    return [line, Series(dates[alone], table.y.to_numpy()[alone], label, style="dots", colour=colour)]


def _spines(paths: pd.DataFrame) -> list[Series]:
    """All the editions as one broken line, which is far quicker to draw than a line for each."""
    dates, forecasts = paths.target.to_numpy(), paths.forecast.to_numpy()
    starts = np.flatnonzero(~paths.origin.duplicated())
    return [
        Series(np.insert(dates, starts, dates[starts]), np.insert(forecasts, starts, np.nan), "Forecasts"),
        Series(dates[starts], forecasts[starts], "Forecasts", style="dots"),
    ]


def _unit(sample: Sample) -> str:
    outcome = labelled(sample.panel.outcome_column)
    return f"{outcome} / {labelled(sample.scale)}" if sample.scale else outcome


def _of_means(rows: pd.DataFrame) -> str:
    are_several = rows.duplicated(["series", "forecaster", "horizon", "target"]).any()
    return " Where a target has several forecasts, the line is their mean." if are_several else ""


def _left_out(shown: Sequence[str] | np.ndarray, rows: pd.DataFrame) -> str:
    total = rows.forecaster.nunique()
    return f" It has room for {len(shown)} of the {total} forecasters." if len(shown) < total else ""
