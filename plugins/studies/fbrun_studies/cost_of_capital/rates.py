"""The tables about the implied cost of capital: 4-6."""

from itertools import product

import pandas as pd

from fbrun import Exhibit
from fbrun_studies.cost_of_capital.grids import Grids
from fbrun_studies.journal import T_NOTE, Sheet, correlations, findings, pick, value, where
from fbrun_valuation import MODELS, Deciles

_HELD = {1: "1 year", 2: "2 years", 3: "3 years"}
_LABELS = dict(zip(MODELS, ("Gordon", "GLS", "CT", "MPEG", "OJ"), strict=True)) | {"composite": "Composite"}
_RETURNS_NOTE = (
    "Annualized buy-and-hold returns from July, equal-weighted, and averaged over years. "
    f"Errors allow for overlapping years. {T_NOTE}"
)
_TRIMMING_NOTE = (
    "The dissertation leaves out each year's highest and lowest 1% of returns, which selects firms on what happened "
    "later. The findings and the figure come from Panel A."
)


def deciles(grids: Grids) -> Exhibit:
    rows = where(grids.deciles(), test="deciles")
    headline = _by_decile("Panel A: Headline", rows, grids)
    trimmed = _by_decile("Panel B: The dissertation's specification, trimmed", grids.trimmed_deciles(), grids)
    trimmed.quote(grids.quoted("4"))
    return Exhibit(
        panels=[headline.table(), trimmed.table()],
        charts=list(Deciles().charts(rows, ())),
        notes=[_RETURNS_NOTE, _TRIMMING_NOTE],
        findings=findings(rows, "deciles"),
    )


def _by_decile(title: str, rows: pd.DataFrame, grids: Grids) -> Sheet:
    cells = list(product(grids.names, _HELD))
    sheet = Sheet(title, [_HELD[years] for _, years in cells], [grids.names[name] for name, _ in cells], numbered=False)

    def line(term: str) -> list[object]:
        return [pick(rows, forecaster=name, spec="composite", term=f"{term}_{years}y") for name, years in cells]

    for decile in range(1, 11):
        sheet.line(str(decile), map(value, line(f"decile_{decile}")))
    sheet.block()
    sheet.coefficients("10 less 1", line("spread"))
    sheet.sizes(line("spread"), fit=False)
    return sheet


def each_model(grids: Grids) -> Exhibit:
    rows = pd.concat([grids.portfolios(), grids.deciles()])
    panels = [correlations("Panel A: Correlations", where(rows, test="icc_correlations"), grids.names, _LABELS)]
    for letter, (name, label) in zip("BC", grids.names.items(), strict=True):
        sheet = Sheet(f"Panel {letter}: 10 less 1, {label}", list(_LABELS.values()), numbered=False)
        estimates = where(rows, forecaster=name)
        for years, held in _HELD.items():
            spreads = [pick(estimates, test="deciles", spec=model, term=f"spread_{years}y") for model in _LABELS]
            sheet.coefficients(held, spreads)
        sheet.block()
        for term, text in (("median", "Median rate"), ("failed", "Share with no rate")):
            sheet.line(text, (value(pick(estimates, test="icc", spec=model, term=term)) for model in _LABELS))
        panels.append(sheet.table())
    return Exhibit(panels=panels, notes=[_RETURNS_NOTE])


def characteristics(grids: Grids) -> Exhibit:
    rows = grids.run("characteristics", forecasters=grids.network, tests="characteristics")
    specs = {"returns": "Alone", "alone": "Alone", "controlled": "With beta, size and log_bm", "all": "All together"}
    rate = "The network's composite rate"
    sheet = Sheet("", list(specs.values()), spans=["Next year's return", rate, rate, rate])
    for term in where(rows, spec="alone").term:
        sheet.coefficients(term, [pick(rows, spec=spec, term=term) for spec in specs])
    sheet.quote(grids.quoted("6"))
    returns = pick(rows, spec="returns", term=rows.term.iloc[0])
    rates = pick(rows, spec="alone", term=rows.term.iloc[0])
    note = (
        "Fama-MacBeth regressions on characteristics winsorized at 1% each year. The dissertation's Panel A is "
        f"column 1, Panel B column 2, and Panel C columns 3 and 4. Errors for the rate: {rates.inference}."
    )
    if returns is not None:
        note += f" For returns: {returns.inference}."
    return Exhibit(panels=[sheet.table()], notes=[note, T_NOTE])
