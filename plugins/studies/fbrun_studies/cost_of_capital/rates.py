"""The tables about the implied cost of capital: 4-6."""

from itertools import product
from typing import Any

import pandas as pd

from fbrun import Exhibit
from fbrun.formatting import T_NOTE
from fbrun_studies.cost_of_capital.grids import Grids
from fbrun_studies.journal import Sheet, correlations, pick, value, where
from fbrun_studies.sentences import Words, findings
from fbrun_valuation import CHARACTERISTIC_LABELS, MODEL_LABELS, Deciles

_HELD = {1: "1 year", 2: "2 years", 3: "3 years"}
_LABELS = MODEL_LABELS | {"composite": "Composite"}
_RETURNS_NOTE = (
    "Annualized buy-and-hold returns from July, equal-weighted, and averaged over years. "
    f"Standard errors allow for overlapping years. {T_NOTE}"
)
_MODELS_NOTE = (
    "The rates come from Gordon's growth model, Gebhardt, Lee and Swaminathan (GLS), Claus and Thomas (CT), Easton's "
    "modified PEG ratio (MPEG), and Ohlson and Juettner-Nauroth (OJ). The composite is their mean."
)
_TRIMMING_NOTE = (
    "The dissertation leaves out each year's highest and lowest 1% of returns, which selects firms on what happened "
    "later. The figure comes from Panel A. Panel C is an addition, on the firms that both forecast."
)
_SPREAD = Words(
    below="Returns fall with the implied cost of capital of {}.",
    above="Returns rise with the implied cost of capital of {}.",
    neither="Returns are not found to follow the implied cost of capital of {}.",
)
_GAP = Words(
    below="The network's spread in returns is narrower than the linear model's over {}.",
    above="The network's spread in returns is wider than the linear model's over {}.",
    neither="The two models' spreads in returns cannot be told apart over {}.",
)


def deciles(grids: Grids) -> Exhibit:
    rows = where(grids.deciles(), test="deciles")
    headline = _by_decile("Panel A: Headline", rows, grids)
    trimmed = _by_decile("Panel B: The dissertation's specification, trimmed", grids.trimmed_deciles(), grids)
    trimmed.quote(grids.quoted("4"))
    compared = where(grids.compared_deciles(), forecaster=grids.network)
    gaps = Sheet("Panel C: The network less the linear model", list(_HELD.values()), numbered=False)
    gaps.coefficients("10 less 1", [pick(compared, term=f"spread_{years}y_difference") for years in _HELD])

    def held(row: Any) -> str:
        return next(text for years, text in _HELD.items() if row.term.startswith(f"spread_{years}y"))

    def model(row: Any) -> str:
        return f"{'the network' if row.forecaster == grids.network else 'the linear model'} over {held(row)}"

    spreads = findings(rows[rows.term.isin([f"spread_{years}y" for years in _HELD])], _SPREAD, model)
    differences = findings(compared[compared.term.isin([f"spread_{years}y_difference" for years in _HELD])], _GAP, held)
    return Exhibit(
        panels=[headline.table(), trimmed.table(), gaps.table()],
        charts=list(Deciles().charts(rows.replace({"forecaster": grids.names}), ())),
        notes=[_RETURNS_NOTE, _TRIMMING_NOTE],
        findings=spreads + differences,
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
    return Exhibit(panels=panels, notes=[_MODELS_NOTE, _RETURNS_NOTE])


def characteristics(grids: Grids) -> Exhibit:
    rows = grids.run("characteristics", forecasters=grids.network, tests="characteristics")
    specs = {
        "returns": "Alone",
        "alone": "Alone",
        "controlled": "With beta, size and book to market",
        "all": "All together",
    }
    rate = "The network's composite rate"
    sheet = Sheet("", list(specs.values()), spans=["Next year's return", rate, rate, rate])
    for term in where(rows, spec="alone").term:
        sheet.coefficients(
            CHARACTERISTIC_LABELS.get(term, term).capitalize(), [pick(rows, spec=spec, term=term) for spec in specs]
        )
    sheet.quote(grids.quoted("6"))
    returns = pick(rows, spec="returns", term=rows.term.iloc[0])
    rates = pick(rows, spec="alone", term=rows.term.iloc[0])
    note = (
        "Fama-MacBeth regressions on characteristics winsorized at 1% each year. The dissertation's Panel A is "
        "column 1, Panel B column 2, and Panel C columns 3 and 4. Rates and characteristics both persist, so columns 2 "
        f"to 4 have few degrees of freedom, and need a larger t than usual for a star. Inference: {rates.inference}."
    )
    if returns is not None:
        note += f" For returns: {returns.inference}."
    return Exhibit(panels=[sheet.table()], notes=[note, T_NOTE])
