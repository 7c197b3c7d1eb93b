"""The layout that the paper's regression tables share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from fbrun.formatting import T_NOTE
from fbrun_studies.journal import Sheet, pick, value

PAPERS_SPEC = "The paper's specification: firm and year effects"
HEADLINE = "Headline: weighted, with no effects"
SPECS_NOTE = (
    "The paper's specification has firm and year effects, and clusters by firm. Its firm effects bias the slope on "
    "short panels, so verdicts come from the headline specification. That has no effects, and divides each row by its "
    "error's likely size. It takes the most cautious of its tests by year and by firm, and its t is 0 where they "
    f"disagree in sign. {T_NOTE}"
)


@dataclass(frozen=True)
class Column:
    header: str
    key: Mapping[str, Any]
    span: str = ""
    headline_key: Mapping[str, Any] = field(default_factory=dict)
    """What replaces parts of `key` for the headline."""


def slopes(
    title: str,
    estimates: pd.DataFrame,
    columns: Sequence[Column],
    quoted: Mapping[str, str] | None,
    terms: Mapping[str, str] | None = None,
    test: str = "cg",
) -> Sheet:
    """The paper's specification with the headline beneath. `terms` gives each term's label."""
    spans = [column.span for column in columns] if any(column.span for column in columns) else []
    sheet = Sheet(title, [column.header for column in columns], spans)
    blocks = {
        PAPERS_SPEC: [{**column.key, "spec": "within"} for column in columns],
        HEADLINE: [{**column.key, **column.headline_key, "headline": True} for column in columns],
    }
    for heading, keys in blocks.items():
        sheet.block(heading)
        lines = {}
        for term, label in (terms or {"revision": "Revision"}).items():
            lines[label] = [pick(estimates, test=test, term=term, **key) for key in keys]
            sheet.coefficients(label, lines[label])
        first_line = next(iter(lines.values()))
        sheet.sizes(first_line, fit=heading == PAPERS_SPEC)
    if (estimates.test == "accuracy").any():
        sheet.block()
        losses = [pick(estimates, test="accuracy", term="mse", **column.key) for column in columns]
        sheet.line("Out-of-sample MSE", map(value, losses))
    sheet.quote(quoted)
    return sheet
