"""The figures that any test's estimates allow: a forest plot across the grid, and values by year."""

from collections.abc import Iterator

import pandas as pd

from fbrun.contracts.charts import Chart, Plot, Series
from fbrun.contracts.estimate import ALL, NO_DIFFERENCE, NOT_REJECTED

_MOST_LINES, _MOST_COLOURS = 60, 10


def forests(estimates: pd.DataFrame) -> Iterator[Chart]:
    """Every slope that carries a verdict, by forecaster, horizon and group."""
    rows = estimates[estimates.headline & (estimates.verdict != "") & estimates.trimmed_estimate.notna()]
    rows = rows[rows.conf_low.notna() & (rows.variant == "")]
    for (test, term), same in rows.groupby(["test", "term"], sort=False):
        names = same.forecaster + (" against " + same.versus).where(same.versus != "", "")
        if same.horizon.nunique() > 1:
            names += ", horizon " + same.horizon.astype("str")
        same = same.assign(name=names + (", " + same.split + ": " + same.group).where(same.group != ALL, ""))
        for start in range(0, len(same), _MOST_LINES):
            part = same.iloc[start : start + _MOST_LINES]
            rejected = ~part.verdict.isin([NOT_REJECTED, NO_DIFFERENCE])
            series = Series(part.estimate, part["name"], "", "intervals", part.conf_low, part.conf_high, rejected)
            caption = f"{test}: headline slopes on {term}, with 95% intervals, filled where the null is rejected."
            yield Chart(f"forest {test} {term}", caption, [Plot([series], x_label=f"{test}: {term}", level=0)])


def by_year(test: str, estimates: pd.DataFrame) -> Iterator[Chart]:
    rows = estimates[(estimates.status == "ok") & (estimates.period != ALL) & (estimates.group == ALL)]
    rows = rows.assign(year=pd.to_numeric(rows.period, errors="coerce")).dropna(subset="year")
    if 0 < rows.forecaster.nunique() <= _MOST_COLOURS:
        plots = [
            Plot(
                [Series(own.year, own.estimate, str(name)) for name, own in same.groupby("forecaster", sort=False)],
                title=f"{term}{f' against {versus}' * bool(versus)}, horizon {horizon}",
            )
            for (horizon, term, versus), same in rows.groupby(["horizon", "term", "versus"], sort=False)
        ]
        yield Chart(f"{test} by year", f"{test} by the target's year.", plots, max(2, min(4, rows.term.nunique())))
