"""The tables about the implied cost of capital: 4-6."""

from itertools import product

from fbrun import Exhibit
from fbrun_studies.cost_of_capital.grids import Grids
from fbrun_studies.journal import T_NOTE, Sheet, correlations, findings, pick, value, where
from fbrun_valuation import MODELS, Deciles

_HELD = {1: "1 year", 2: "2 years", 3: "3 years"}
_LABELS = dict(zip(MODELS, ("Gordon", "GLS", "CT", "MPEG", "OJ"), strict=True)) | {"composite": "Composite"}
_RETURNS_NOTE = (
    "Annualized buy-and-hold returns from July, equal-weighted, without each year's 1% tails, and averaged over years. "
    f"Errors allow for overlapping years. {T_NOTE}"
)


def deciles(grids: Grids) -> Exhibit:
    rows = where(grids.portfolios(), test="deciles")
    cells = list(product(grids.names, _HELD))
    sheet = Sheet("", [_HELD[years] for _, years in cells], [grids.names[name] for name, _ in cells], numbered=False)

    def line(term: str) -> list[object]:
        return [pick(rows, forecaster=name, spec="composite", term=f"{term}_{years}y") for name, years in cells]

    for decile in range(1, 11):
        sheet.line(str(decile), map(value, line(f"decile_{decile}")))
    sheet.block()
    sheet.coefficients("10 less 1", line("spread"))
    sheet.sizes(line("spread"), fit=False)
    sheet.quote(grids.quoted("4"))
    charts = list(Deciles().charts(rows, ()))
    return Exhibit("", [sheet.table()], charts, [_RETURNS_NOTE], findings(where(rows, spec="composite"), "deciles"))


def each_model(grids: Grids) -> Exhibit:
    rows = grids.portfolios()
    panels = [correlations("Panel A: Correlations", where(rows, test="icc_correlations"), grids.names, _LABELS)]
    for letter, (name, label) in zip("BC", grids.names.items(), strict=True):
        sheet = Sheet(f"Panel {letter}: 10 less 1, {label}", list(_LABELS.values()), numbered=False)
        own = where(rows, forecaster=name)
        for years, held in _HELD.items():
            sheet.coefficients(
                held, [pick(own, test="deciles", spec=model, term=f"spread_{years}y") for model in _LABELS]
            )
        sheet.block()
        for term, text in (("median", "Median rate"), ("failed", "Share with no rate")):
            sheet.line(text, (value(pick(own, test="icc", spec=model, term=term)) for model in _LABELS))
        panels.append(sheet.table())
    return Exhibit(panels=panels, notes=[_RETURNS_NOTE])


def characteristics(grids: Grids) -> Exhibit:
    rows = grids.run("characteristics", forecasters=grids.network, tests="characteristics")
    specs = {"returns": "Alone", "alone": "Alone", "controlled": "With beta, size and log_bm", "all": "All together"}
    sheet = Sheet("", list(specs.values()), ["Next year's return", *["The network's composite rate"] * 3])
    for term in where(rows, spec="alone").term:
        sheet.coefficients(term, [pick(rows, spec=spec, term=term) for spec in specs])
    sheet.quote(grids.quoted("6"))
    note = (
        "Fama-MacBeth regressions on characteristics winsorized at 1% each year, with Newey-West errors (3 lags). The "
        "dissertation's Panel A is column 1, Panel B column 2, and Panel C columns 3 and 4."
    )
    return Exhibit(panels=[sheet.table()], notes=[note, T_NOTE])
