"""The figures that any test's estimates allow: a forest plot across the grid, and values by year."""

from collections.abc import Iterator

import pandas as pd

from fbrun.contracts.charts import Chart, Plot, Series
from fbrun.contracts.estimate import ALL, NO_DIFFERENCE, NOT_REJECTED

_MOST_LINES = 60
_MOST_COLOURS = 10
_MOST_TERMS = 8


def forests(estimates: pd.DataFrame) -> Iterator[Chart]:
    """Every slope that carries a verdict, by forecaster, horizon and group."""
    rows = estimates[estimates.headline & (estimates.verdict != "") & estimates.trimmed_estimate.notna()]
    rows = rows[rows.conf_low.notna() & (rows.variant == "")]
    for (test, term), slopes in rows.groupby(["test", "term"], sort=False):
        names = _line_names(slopes)
        caption = f"{test}: headline slopes on {term}, with 95% intervals, filled where the null is rejected."
        for start in range(0, len(slopes), _MOST_LINES):
            part = slopes.iloc[start : start + _MOST_LINES]
            series = Series(
                x=part.estimate,
                y=names.iloc[start : start + _MOST_LINES],
                style="intervals",
                low=part.conf_low,
                high=part.conf_high,
                filled=~part.verdict.isin([NOT_REJECTED, NO_DIFFERENCE]),
            )
            yield Chart(f"forest {test} {term}", caption, [Plot([series], x_label=f"{test}: {term}", level=0)])


def _line_names(slopes: pd.DataFrame) -> pd.Series:
    names = slopes.forecaster + (" against " + slopes.versus).where(slopes.versus != "", "")
    if slopes.horizon.nunique() > 1:
        names += ", horizon " + slopes.horizon.astype("str")
    return names + (", " + slopes.split + ": " + slopes.group).where(slopes.group != ALL, "")


def by_year(test: str, estimates: pd.DataFrame) -> Iterator[Chart]:
    """A test's yearly estimates, if it has any: a plot for each horizon and term, with a line for each forecaster."""
    rows = estimates[(estimates.status == "ok") & (estimates.period != ALL) & (estimates.group == ALL)]
    rows = rows.assign(year=pd.to_numeric(rows.period, errors="coerce")).dropna(subset="year")
    if not 0 < rows.forecaster.nunique() <= _MOST_COLOURS or rows.term.nunique() > _MOST_TERMS:
        return
    plots = []
    for (horizon, term, versus), plotted in rows.groupby(["horizon", "term", "versus"], sort=False):
        lines = [
            Series(years.year, years.estimate, label=str(forecaster))
            for forecaster, years in plotted.groupby("forecaster", sort=False)
        ]
        subject = f"{term} against {versus}" if versus else term
        plots.append(Plot(lines, title=f"{subject}, horizon {horizon}"))
    columns = max(2, min(4, rows.term.nunique()))
    yield Chart(f"{test} by year", f"{test} by the target's year.", plots, columns=columns)
