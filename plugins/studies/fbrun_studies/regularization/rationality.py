"""Tables S2 and S3: the two tests that the paper's Appendix D describes, and for which it prints no table."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from fbrun import Exhibit, TextTable
from fbrun.formatting import T_NOTE, probability
from fbrun_studies.journal import Sheet, pick, where
from fbrun_studies.regularization.columns import HEADLINE, PAPERS_SPEC, SPECS_NOTE
from fbrun_studies.regularization.grids import Grids
from fbrun_studies.regularization.tables import lacks_human
from fbrun_studies.sentences import Words, findings

_PANELS = {"Panel A: All years": "all", "Panel B: Forecasts made from 2013": "from 2013"}
_KNOWN = {"last_outcome": "Last earnings", "revision": "Revision"}
_ONE_FOR_ONE = Words.of_joint_test(
    rejected="Outcomes do not follow forecasts one for one for {}.",
    otherwise="Outcomes are not found to depart from forecasts for {}.",
)
_PREDICTABLE = Words.of_joint_test(
    rejected="What was known predicts the errors of {}.",
    otherwise="What was known is not found to predict the errors of {}.",
)


def mincer_zarnowitz(grids: Grids) -> Exhibit:
    rows = grids.rationality("mz")
    panels = _panels(grids, rows, {"intercept": "Intercept", "forecast": "Forecast"}, "Least squares", "pooled")
    note = (
        "The actual on the forecast, one year ahead, on the rows of Table 3. A rational forecast has an intercept of "
        "0 and a slope of 1, and the t-statistics and stars are against those values. The headline divides each row by "
        "its error's likely size, and carries the verdict."
    )
    sentences = findings(where(rows, term="joint", group="all"), _ONE_FOR_ONE, grids.name)
    return Exhibit(panels=panels, notes=[note, T_NOTE, *lacks_human(grids)], findings=sentences)


def orthogonality(grids: Grids) -> Exhibit:
    rows = grids.rationality("orthogonality")
    terms = {term: _KNOWN.get(term, term) for term in rows.term.unique() if term not in ("", "joint", "intercept")}
    note = "The error one year ahead, on what was known at the time. A rational forecast has slopes of 0."
    return Exhibit(
        panels=_panels(grids, rows, terms, PAPERS_SPEC, "within"),
        notes=[note, SPECS_NOTE, *lacks_human(grids)],
        findings=findings(where(rows, term="joint", group="all"), _PREDICTABLE, grids.name),
    )


def _panels(grids: Grids, rows: pd.DataFrame, terms: Mapping[str, str], usual: str, spec: str) -> list[TextTable]:
    """The specification `spec`, under the heading `usual`, with the headline beneath."""
    blocks: dict[str, dict[str, Any]] = {usual: {"spec": spec}, HEADLINE: {"headline": True}}
    panels = []
    for title, group in _PANELS.items():
        estimates = where(rows, split="full" if group == "all" else "period")
        sheet = Sheet(title, list(grids.names.values()))
        for heading, key in blocks.items():
            lines = {
                term: [pick(estimates, forecaster=name, group=group, term=term, **key) for name in grids.names]
                for term in (*terms, "joint")
            }
            sheet.block(heading)
            for term, label in terms.items():
                sheet.coefficients(label, lines[term])
            sheet.line("Joint test, p", ("" if row is None else probability(row.p_value) for row in lines["joint"]))
            sheet.sizes(lines[next(iter(terms))], fit=False)
        panels.append(sheet.table())
    return panels
