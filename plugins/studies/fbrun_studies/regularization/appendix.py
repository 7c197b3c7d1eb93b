"""Tables OA1 and OA4-OA9."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fbrun import Exhibit, NotApplicable, attrition_table, regress
from fbrun.formatting import T_NOTE, number, whole
from fbrun_studies.journal import Sheet, pick, value, where
from fbrun_studies.regularization.columns import SPECS_NOTE, slopes
from fbrun_studies.regularization.grids import BACKGROUND_YEARS, Grids
from fbrun_studies.regularization.tables import forecasters, lacks_human
from fbrun_studies.sentences import Words, findings

_CHANGE = Words(
    below="From 2007 the slope is lower for {}.",
    above="From 2007 the slope is higher for {}.",
    neither="From 2007 no change in the slope is found for {}.",
)
_COVERAGE = {"stocks": "Stocks", "age": "Age", "log_assets": "Log assets", "high_tech": "High tech"}


def cleaning(grids: Grids) -> Exhibit:
    rows = where(grids.main(1), test="cg", forecaster="ridge")
    final = pick(rows, spec="within")
    headline = pick(rows, headline=True)
    steps = grids.bench.panel.ledger.attrition()
    ours = ["horizon 1", "ridge, horizon 1", "ridge, horizon 1, with revision"]
    steps = steps[steps.stage.isin(ours) | ~steps.stage.str.contains(r"horizon -?\d+(?:$|,)")]
    steps = steps[~steps.step.str.contains("in no group")].reset_index(drop=True)
    if final and final.status == "ok":
        steps.loc[len(steps)] = ["Table 3", "alone in a firm or year", headline.n - final.n, final.n]
    notes = ["From the raw tables, if there are any, to the rows of Table 3 in the paper's specification."]
    notes += [f"Published, for {label}: {count} rows." for label, count in (grids.quoted("OA1") or {}).items()]
    return Exhibit(panels=[replace(attrition_table(steps), title="")], notes=notes)


def every_month(grids: Grids) -> Exhibit:
    human = grids.require_human()
    options = {"averages.per": "month", "averages.lags": 12}
    rows = grids.run("every_month", {"rf": "rf"}, options, require=(), tests="averages", horizons=[1, 2], origins="all")
    headers = ["Forest", "Analysts", "Actual", "Forest", "t", "Analysts", "t", "Forest", "Analysts", "N"]
    spans = ["Mean"] * 3 + ["Forecast less actual"] * 4 + ["MSE"] * 2 + [""]
    sheet = Sheet("", headers, spans, numbered=False)

    def both(horizon: int, term: str) -> list[Any]:
        return [pick(rows, forecaster=name, horizon=horizon, term=term) for name in ("rf", human)]

    for horizon in (1, 2):
        cells = [value(row) for row in both(horizon, "forecast")]
        cells.append(value(both(horizon, "actual")[0]))
        for bias in both(horizon, "bias"):
            # The paper shows the forecast less the actual, which is minus the error.
            cells += [number(-bias.estimate), number(-bias.statistic)]
        losses = both(horizon, "mse")
        sheet.line(f"Year {horizon}", [*cells, *map(value, losses), whole(losses[0].n)])
    sheet.quote(grids.quoted("OA4"))
    note = "Every origin, not only the first. Averages of monthly means, with Newey-West t-statistics (12 lags)."
    return Exhibit(panels=[sheet.table()], notes=[note])


def other_specifications(grids: Grids, horizon: int) -> Exhibit:
    options = {"unclustered.cluster": "iid", "unclustered.specs": "within", "cg.specs": "entity,time"}
    tests = {"unclustered": "cg", "cg": "cg"}
    rows = grids.run(f"specifications_{horizon}", options=options, tests=tests, horizons=horizon)
    variations: dict[str, dict[str, object]] = {
        "Panel A: Firm and year effects, with conventional standard errors": {"test": "unclustered", "spec": "within"},
        "Panel B: Firm effects only, clustered by firm": {"test": "cg", "spec": "entity"},
        "Panel C: Year effects only, with the more cautious jackknife": {"test": "cg", "spec": "time"},
        "Panel D: The headline, weighted and with no effects": {"test": "cg", "headline": True},
    }
    panels = []
    for (title, key), letter in zip(variations.items(), "ABCD", strict=True):
        sheet = Sheet(title, list(grids.names.values()))
        estimates = [pick(rows, forecaster=name, term="revision", **key) for name in grids.names]
        sheet.coefficients("Revision", estimates)
        sheet.sizes(estimates, fit=letter != "D")  # a weighted fit cannot be compared with the others
        sheet.quote(grids.quoted(f"OA{4 + horizon}{letter}") if letter in "AB" else None)
        panels.append(sheet.table())
    return Exhibit(panels=panels, notes=[T_NOTE, *lacks_human(grids)])


def subperiods(grids: Grids, horizon: int) -> Exhibit:
    rows = grids.run(f"periods_{horizon}", options={"period.at": "2007"}, tests="cg", splits="period", horizons=horizon)
    panels = []
    for letter, group in (("A", "before 2007"), ("B", "from 2007")):
        title = f"Panel {letter}: Forecasts made {group}"
        quoted = grids.quoted(f"OA{6 + horizon}{letter}")
        panels.append(slopes(title, rows, forecasters(grids, group=group), quoted).table())
    changes = findings(rows[rows.group == "later - earlier"], _CHANGE, grids.name)
    return Exhibit(panels=panels, notes=[SPECS_NOTE, *lacks_human(grids)], findings=changes)


def coverage(grids: Grids) -> Exhibit:
    followed = grids.bench.table(
        "coverage", "who follows which firm. With WRDS, add the detail and backgrounds tables."
    )
    if grids.has_papers_years:
        first, last = BACKGROUND_YEARS
        ledger = grids.bench.panel.ledger
        ledger.start("Table OA9", "analysts' firm-years", len(followed))
        followed = ledger.keep(followed, followed.year.between(first, last), "Table OA9", f"outside {first}-{last}")
    if followed.technical.nunique() < 2:
        raise NotApplicable("It needs both technical and non-technical analysts.")
    followed = followed.assign(log_assets=np.log(followed.assets.where(followed.assets > 0)))
    means = {name: (name, "mean") for name in ("age", "log_assets", "high_tech", "technical")}
    years = followed.groupby(["analyst", "year"], as_index=False).agg(stocks=("entity", "size"), **means)
    years = years.assign(later=years.technical.where(years.year >= 2013, 0)).astype({"year": np.int64})
    designs = {
        "A": ("Analyst and year effects", "within", "later", "Technical \N{MULTIPLICATION SIGN} from 2013"),
        "B": ("Year effects", "time", "technical", "Technical"),
    }
    panels = []
    estimates = []
    for letter, (title, spec, term, label) in designs.items():
        fits = (regress(years, name, [term], entity="analyst", time="year", cluster="entity") for name in _COVERAGE)
        rows = pd.concat(fit.reset_index().query(f"spec == '{spec}'") for fit in fits).assign(group=list(_COVERAGE))
        sheet = Sheet(f"Panel {letter}: {title}", list(_COVERAGE.values()))
        sheet.coefficients(label, list(rows.itertuples()))
        sheet.sizes(list(rows.itertuples()))
        sheet.quote(grids.quoted(f"OA9{letter}"))
        panels.append(sheet.table())
        estimates.append(rows)
    grids.bench.record("coverage", pd.concat(estimates))
    note = "One row for each analyst and year: the number of stocks followed, and their means. Clustered by analyst."
    return Exhibit(panels=panels, notes=[note, T_NOTE])
