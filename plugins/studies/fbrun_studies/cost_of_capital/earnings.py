"""The tables about earnings forecasts: 1-3 and 7-9."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product

import pandas as pd

from fbrun import Exhibit, NotApplicable, TextTable, Yearly
from fbrun.formatting import T_NOTE, whole
from fbrun_studies.cost_of_capital.grids import MEDIANS, QUALITY, Among, Grids
from fbrun_studies.journal import STATISTICS, Sheet, correlations, pick, value, where
from fbrun_studies.sentences import Words, findings, with_holm

_SIX = ("assets", "dividends", "pays_dividends", "earnings", "loss", "accruals")
_PERIOD_YEARS = 6
_PANELS = {"A": ("Bias", "bias"), "B": ("Accuracy", "mae"), "C": ("Earnings response coefficient", "erc")}
_JUDGED = {
    "absolute_bias_difference": Words(
        below="The network is less biased than {rival} {}.",
        above="The network is more biased than {rival} {}.",
        neither="No difference in bias is found {}.",
    ),
    "mae_difference": Words(
        below="The network is more accurate than {rival} {}.",
        above="The network is less accurate than {rival} {}.",
        neither="No difference in accuracy is found {}.",
    ),
    "erc_difference": Words(
        below="Returns respond less to the network's surprises than to those of {rival} {}.",
        above="Returns respond more to the network's surprises than to those of {rival} {}.",
        neither="No difference in the response of returns is found {}.",
    ),
}
_ADDS = Words(
    below="Beside the other forecast, outcomes move against that of {}.",
    above="Beside the other forecast, there is information in that of {}.",
    neither="Beside the other forecast, no information is found in that of {}.",
)
_QUALITY_NOTE = (
    "Averages over years, on common rows. Bias is the actual less the forecast, over June's market equity, and "
    "accuracy its absolute value. The response coefficient is the slope of the buy-and-hold return on the bias at unit "
    "variance. The findings come from the means, and the less biased forecast is the one whose bias is nearer 0. "
    f"Standard errors allow for overlapping years. {T_NOTE}"
)


def predictors(grids: Grids) -> Exhibit:
    grids.run("first_year", forecasters=grids.network, tests="summary")
    chosen = grids.bench.chosen_predictors(horizon=1)
    rows = grids.run("predictors", {"summary.of": chosen}, forecasters=grids.network, tests="summary")
    sheet = Sheet("", [*STATISTICS.values(), "N"], numbered=False)
    for name in chosen:
        sheet.described(name, rows, spec=name)
    return Exhibit(
        panels=[sheet.table()],
        notes=[
            "The predictors of the last training window, named as in the data: in Compustat's, by its mnemonics. The "
            "statistics are over the rows that have a one-year forecast and its outcome."
        ],
    )


def forecasts(grids: Grids) -> Exhibit:
    years = grids.bench.panel.records.origin.dt.year
    cuts = [str(year) for year in range(years.min() + _PERIOD_YEARS, years.max() + 1, _PERIOD_YEARS)]
    rows = grids.run("yields", {"period.at": cuts}, tests="earnings_yields", splits="period", common_rows=False)
    cells = list(product((1, 2, 3), ("mean", "median")))
    headers = [statistic.capitalize() for _, statistic in cells] + ["Firms"]
    spans = [f"Year {year}" for year, _ in cells] + [""]
    panels = []
    for letter, (name, label) in zip("AB", grids.names.items(), strict=True):
        sheet = Sheet(f"Panel {letter}: {label}", headers, spans, numbered=False)
        yields = where(rows, forecaster=name)
        for group, firms in where(yields, term="firms").set_index("group").estimate.items():
            means = [pick(yields, group=group, term=f"e{year}_{statistic}") for year, statistic in cells]
            sheet.line(str(group).capitalize(), [*map(value, means), whole(firms)])
        panels.append(sheet.table())
    options = {"icc_correlations.of": "forecasts", "icc_correlations.versus": grids.linear}
    pairs = grids.run("yield_correlations", options, tests="icc_correlations")
    labels = {f"e{year}": f"Year {year}" for year in (1, 2, 3)}
    panels.append(correlations("Panel C: Correlations", pairs, grids.names, labels))
    return Exhibit(panels=panels, notes=["Averages over each period's years of the mean and the median."])


def against_linear(grids: Grids) -> Exhibit:
    rows = grids.quality("quality", grids.linear, horizons=[1, 2, 3])
    return _comparison(grids, rows, grids.names, "3")


def six_variables(grids: Grids) -> Exhibit:
    columns = [grids.bench.panel.column(role) for role in _SIX]
    name = f"{grids.network}_six"
    forecasters = {name: grids.network, grids.linear: grids.linear}
    rows = grids.quality("six", grids.linear, horizons=[1, 2, 3], forecasters=forecasters, predictors=columns)
    return _comparison(grids, rows, dict(zip(forecasters, grids.names.values(), strict=True)), "9")


def against_analysts(grids: Grids) -> Exhibit:
    """The two have different outcomes, so they are two grids on the same firm-years."""
    grids.quality("quality", grids.linear, horizons=[1, 2, 3])
    network_rows = pd.concat(grids.bench.forecasts(grids.network, horizon) for horizon in (1, 2))
    settings = {"horizons": [1, 2], "tests": QUALITY, "scale": "market_equity", "forecasters": "analysts"}
    analysts = grids.other_view("analysts", MEDIANS, splits={"common": Among(network_rows)}, **settings)
    splits = {"common": Among(analysts.forecasts)}
    ours = grids.quality("covered", horizons=[1, 2], forecasters=grids.network, splits=splits)
    theirs = analysts.estimates
    differences = _differences(ours, theirs).assign(forecaster=grids.network)
    grids.bench.record("against_analysts", differences)
    names = {grids.network: grids.names[grids.network], "analysts": "Analysts"}
    return _comparison(grids, pd.concat([ours, theirs, differences]), names, "8")


def _differences(ours: pd.DataFrame, analysts: pd.DataFrame) -> pd.DataFrame:
    """The differences that the option `versus` gives within one grid, from the yearly values of two grids."""
    key = ["test", "horizon", "term"]
    both = ours[ours.period != "all"].merge(analysts, on=[*key, "period"], suffixes=("", "_analysts"))
    both = both.set_axis(both.period.astype(int).to_numpy())
    differences = []
    for (test, horizon, term), years in both.groupby(key):
        overall = pick(ours, test=test, horizon=horizon, term=term)
        series = Yearly(str(term), years.estimate, overall.n, overlap=overall.horizon - 1)
        if term == "bias":
            series = replace(series, nearer_zero=("less biased", "more biased"))
        for estimate in series.differences(years.estimate_analysts):
            differences.append(vars(estimate) | {"versus": "analysts", "test": test, "horizon": horizon})
    return pd.DataFrame(differences)


def encompassing(grids: Grids) -> Exhibit:
    rows = grids.other_view("quarterly", forecasters=["analysts", grids.network], tests="encompassing").estimates
    if (rows.status != "ok").all():
        raise NotApplicable(rows.note.iloc[0])
    sheet = Sheet("", ["Pooled, as published", "Headline: weighted"])
    specs = ("pooled", "weighted")
    for term, label in (("forecast", "Analysts"), ("other", grids.names[grids.network])):
        estimates = [pick(rows, forecaster="analysts", spec=spec, term=term) for spec in specs]
        sheet.coefficients(label, estimates)
    sheet.sizes(estimates, fit=False)
    sheet.fits([estimates[0], None])  # a weighted fit cannot be compared with the published one
    sheet.quote(grids.quoted("7"))
    note = (
        "IBES's annual earnings per share, on the consensus in the year's last month and on the network's "
        "forecast from the 25 best-filled items of the last public quarter. The pooled standard errors are the more "
        "cautious of the jackknives by firm and by year. The headline divides each row by its errors' likely size, and "
        "takes the most cautious of its tests by year and by firm."
    )
    authors = {"forecast": "the analysts", "other": "the network"}
    sentences = findings(
        where(rows[rows.term.isin(list(authors))], forecaster="analysts"), _ADDS, lambda row: authors[row.term]
    )
    return Exhibit(panels=[sheet.table()], notes=[note, T_NOTE], findings=sentences)


def _comparison(grids: Grids, rows: pd.DataFrame, names: Mapping[str, str], key: str) -> Exhibit:
    judged = with_holm(rows[rows.term.isin(list(_JUDGED)) & (rows.test != "medians")])
    rival = "the analysts" if "analysts" in names else "the linear model"
    sentences = []
    for term, words in _JUDGED.items():
        sentences += words.about(where(judged, term=term), lambda row: f"in year {row.horizon}", rival=rival)
    return Exhibit(panels=list(_panels(grids, rows, names, key)), notes=[_QUALITY_NOTE], findings=sentences)


def _panels(grids: Grids, rows: pd.DataFrame, names: Mapping[str, str], key: str) -> Iterator[TextTable]:
    """`names` has the labels of two forecasters, the network first. `key` is the table's number."""
    network = next(iter(names))
    for letter, (title, term) in _PANELS.items():
        tests = ["erc"] if term == "erc" else ["means", "medians"]
        cells = list(product(sorted(set(rows.horizon)), tests))
        headers = ["Median" if test == "medians" else "Mean" for _, test in cells]
        sheet = Sheet(f"Panel {letter}: {title}", headers, [f"Year {horizon}" for horizon, _ in cells], numbered=False)
        for name, label in names.items():
            sheet.coefficients(label, _line(rows, cells, name, term))
        sheet.coefficients("Difference", _line(rows, cells, network, f"{term}_difference"))
        sheet.sizes(_line(rows, cells, network, term), fit=False)
        sheet.quote(grids.quoted(f"{key}{letter}"))
        yield sheet.table()


def _line(rows: pd.DataFrame, cells: list[tuple[int, str]], forecaster: str, term: str) -> list[object]:
    return [pick(rows, forecaster=forecaster, horizon=horizon, test=test, term=term) for horizon, test in cells]
