"""What a page is made of, whether a grid, a study or a plugin's command fills it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from fbrun.contracts.charts import Chart
from fbrun.formatting import whole


@dataclass(frozen=True)
class TextTable:
    title: str
    cells: pd.DataFrame
    """Text. The column names are the header."""
    numeric: frozenset[str]
    """Columns to align right."""
    notes: list[str] = field(default_factory=list)
    above: Sequence[Sequence[tuple[str, int]]] = ()
    """Further lines of the header: each a list of texts, with the number of columns that each spans."""
    rules: frozenset[int] = frozenset()
    """Lines that open a new block."""
    quoted: frozenset[int] = frozenset()
    """Lines of figures that were not computed here, which are set apart."""


@dataclass(frozen=True)
class Exhibit:
    """A table in one or more panels, or figures, or both. With neither, its notes say why."""

    title: str = ""
    panels: Sequence[TextTable] = ()
    charts: Sequence[Chart] = ()
    notes: Sequence[str] = ()
    findings: Sequence[str] = ()
    topic: str = ""
    """The question under which its findings are listed."""
    details: Sequence[TextTable] = ()
    """Further tables, folded away on the page."""
    brief: Sequence[TextTable] | None = None
    """What a terminal shows in place of the panels."""


@dataclass(frozen=True)
class Report:
    title: str
    data: str
    simulated: bool
    exhibits: Sequence[Exhibit]
    setup: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    preamble: str = ""
    """How to read the findings."""
    attrition: TextTable | None = None
    rows: Sequence[str] = ()
    """How many were read and used."""
    warnings: Sequence[str] = ()


def attrition_table(attrition: pd.DataFrame) -> TextTable:
    lost = pd.DataFrame(
        {
            "Stage": attrition.stage.mask(attrition.stage.duplicated(), ""),
            "Step": attrition.step,
            "Lost": attrition.lost.map(whole).mask(attrition.lost == 0, ""),
            "Left": attrition.left.map(whole),
        }
    )
    return TextTable("Rows lost at each step", lost, frozenset({"Lost", "Left"}))
