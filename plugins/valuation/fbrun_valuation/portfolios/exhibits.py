"""The portfolios' figure and files."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fbrun import Chart, Plot, Sample, Series
from fbrun.calendar import Calendar
from fbrun_valuation.portfolios.sorting import Performance


def figure(estimates: pd.DataFrame, signal: str, count: int) -> Iterator[Chart]:
    """For each weighting, the portfolios' mean returns and the running sum of the spread."""
    plots = []
    spreads = estimates[estimates.term.str.endswith("_spread")]
    for term, of_weighting in spreads.groupby("term", sort=False):
        weighting = str(term).removesuffix("_spread")
        means, sums = [], []
        for row in of_weighting.to_dict("records"):
            details = row["details"]
            parts = [row["forecaster"], f"horizon {row['horizon']}" if estimates.horizon.nunique() > 1 else ""]
            label = ", ".join(filter(None, [*parts, "" if row["group"] == "all" else row["group"]]))
            means.append(Series(np.arange(1, count + 1), details["means"], label=label, style="both"))
            sums.append(Series(details["times"], details["sums"], label=label))
        title = f"{weighting.capitalize()}-weighted"
        plots.append(Plot(means, title, x_label="portfolio, from the lowest signal", y_label="mean return, %"))
        plots.append(Plot(sums, f"{title}, top less bottom", y_label="sum of returns, %", level=0))
    if plots:
        yield Chart("portfolios", f"Returns after sorting on {signal}.", plots, columns=2)


def drawn(returns: pd.DataFrame, spread: pd.Series, dates: np.ndarray) -> dict[str, np.ndarray]:
    """What `figure` needs of one weighting."""
    times = Calendar.as_written(dates.astype("datetime64[s]"))
    if times.dtype.kind == "M":
        times = 1970 + times.astype(np.int64) / (365.25 * 86_400)
    return {"means": returns.mean().to_numpy(), "times": times, "sums": spread.fillna(0).cumsum().to_numpy()}


def returns_table(sample: Sample, performance: Performance) -> pd.DataFrame:
    parts = []
    for weighting, returns in performance.returns.items():
        key = {"forecaster": sample.forecaster, "horizon": sample.horizon, "weighting": weighting}
        table = pd.DataFrame({**key, "date": Calendar.as_written(performance.dates.astype("datetime64[s]"))})
        table = table.join(returns.rename(columns=lambda portfolio: f"portfolio_{portfolio:.0f}"))
        parts.append(table.assign(spread=returns.iloc[:, -1] - returns.iloc[:, 0]))
    return pd.concat(parts, ignore_index=True)


def members_table(sample: Sample, performance: Performance) -> pd.DataFrame:
    members = performance.members
    columns = {
        "forecaster": sample.forecaster,
        "horizon": sample.horizon,
        "formed": Calendar.as_written(members.formed),
        "entity": pd.array(sample.panel.entities, "str").take(members.entity.to_numpy()),
        "origin": Calendar.as_written(members.origin),
        "signal": members.signal,
        "portfolio": members.portfolio.astype(np.int64),
    }
    return pd.DataFrame(columns).join(members.filter(["weight"]))
