"""The figures that any test's estimates allow: its slopes side by side or by horizon, and its values by year."""

from collections.abc import Iterator

import pandas as pd

from fbrun.contracts.charts import Chart, Plot, Series
from fbrun.contracts.estimate import ALL, INTERACTION
from fbrun.contracts.findings import STANDING
from fbrun.formatting import label
from fbrun.report.words import Words

_FEWEST_POINTS = 3  # a table shows fewer as well as a figure does
_MOST_LINES = 40
_MOST_BANDS = 3
_MOST_COLOURS = 10
_MOST_TERMS = 8
_FEWEST_IN_A_YEAR = 10


def slopes(test: str, estimates: pd.DataFrame, words: Words) -> Iterator[Chart]:
    """The slopes that carry a verdict: against the horizon if there are several, and otherwise as a forest plot."""
    rows = estimates[estimates.headline & (estimates.verdict != "") & estimates.trimmed_estimate.notna()]
    rows = rows[rows.conf_low.notna() & (rows.variant == "") & (rows.group != INTERACTION)]
    for term, of_term in rows.groupby("term", sort=False):
        subject = words.term(str(term))
        names = pd.Series([_line_name(row, words) for row in of_term.itertuples()], of_term.index)
        if of_term.horizon.nunique() >= _FEWEST_POINTS and names.nunique() <= _MOST_COLOURS:
            has_bands = names.nunique() <= _MOST_BANDS
            lines = [_by_horizon(str(name), own, has_bands) for name, own in of_term.groupby(names, sort=False)]
            plot = Plot(lines, x_label="Horizon", y_label=f"Slope on {subject}", level=0)
            caption = f"Slopes on {subject} by horizon" + (", with 95% intervals" if has_bands else "")
        elif _FEWEST_POINTS <= len(of_term) <= _MOST_LINES:
            if of_term.horizon.nunique() > 1:
                names += ", horizon " + of_term.horizon.astype("str")
            filled = ~of_term.verdict.isin(STANDING)
            series = Series(of_term.estimate, names, "", "intervals", of_term.conf_low, of_term.conf_high, filled)
            plot = Plot([series], x_label=f"Slope on {subject}", level=0)
            caption = f"Slopes on {subject}, with 95% intervals"
        else:
            continue
        yield Chart(f"forest {test} {term}", f"{caption}. A point is filled where the null is rejected.", [plot])


def _by_horizon(name: str, rows: pd.DataFrame, has_band: bool) -> Series:
    rows = rows.sort_values("horizon")
    low, high = (rows.conf_low, rows.conf_high) if has_band else (None, None)
    return Series(rows.horizon, rows.estimate, name, "both", low, high, filled=~rows.verdict.isin(STANDING))


def _line_name(row: object, words: Words) -> str:
    versus, group = words.of("versus", row), words.of("group", row)
    name = words.of("forecaster", row) + (f" against {versus}" if versus else "")
    return name if group == ALL else f"{name}, {group}"


def by_year(test: str, estimates: pd.DataFrame, words: Words) -> Iterator[Chart]:
    """A test's yearly estimates at the nearest horizon: a plot for each term, with a line for each forecaster."""
    rows = estimates[(estimates.status == "ok") & (estimates.period != ALL) & (estimates.group == ALL)]
    rows = rows.assign(year=pd.to_numeric(rows.period, errors="coerce")).dropna(subset="year")
    rows = rows[(rows.variant == "") & (rows.horizon == rows.horizon.min())]
    if not 0 < rows.forecaster.nunique() <= _MOST_COLOURS or rows.term.nunique() > _MOST_TERMS:
        return
    if rows.year.nunique() < _FEWEST_POINTS or (rows.n.notna().any() and rows.n.median() < _FEWEST_IN_A_YEAR):
        return
    plots = []
    for (term, versus), plotted in rows.groupby(["term", "versus"], sort=False):
        lines = [
            Series(years.year, years.estimate, label=str(forecaster))
            for forecaster, years in plotted.groupby("forecaster", sort=False)
        ]
        against = f" against {label(str(versus))}" if versus else ""
        plots.append(Plot(lines, title=words.heading(str(term)) + against))
    yield Chart(f"{test} by year", f"Year by year, at horizon {rows.horizon.iloc[0]}.", plots)
