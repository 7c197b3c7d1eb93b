"""What a page is made of, whether a grid, a study or a plugin's command fills it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from fbrun.contracts.charts import Chart
from fbrun.formatting import whole


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are already formatted, ready for the terminal, HTML and LaTeX.

    Parameters
    ----------
    title : str
    cells : DataFrame
        The text of each cell. The column names are the header. Long text wraps.
        `fbrun.formatting` turns numbers into text.
    numeric : frozenset of str
        The columns to align right.
    notes : list of str, optional
        Sentences to print under the table.
    above : sequence, optional
        Further header lines, above the column names. Each is a list of (text, number of columns spanned).
    rules : frozenset of int, optional
        The rows, counted from 0, that start a new block and so have a rule above them.
    quoted : frozenset of int, optional
        The rows, counted from 0, whose figures are quoted from elsewhere. They are set apart from computed ones.
    marked : frozenset of (int, int), optional
        The cells to set in bold, by row and column, counted from 0.
    name : str, optional
        For one of an exhibit's `details`, as `Exhibit.name` is for its panels.
    """

    title: str
    cells: pd.DataFrame
    numeric: frozenset[str]
    notes: list[str] = field(default_factory=list)
    above: Sequence[Sequence[tuple[str, int]]] = ()
    rules: frozenset[int] = frozenset()
    quoted: frozenset[int] = frozenset()
    marked: frozenset[tuple[int, int]] = frozenset()
    name: str = ""


@dataclass(frozen=True)
class Exhibit:
    """One section of a report: a table in one or more panels, or figures, or both.

    Parameters
    ----------
    title : str, optional
    panels : sequence of TextTable, optional
        The parts of its table.
    charts : sequence of Chart, optional
        Its figures.
    notes : sequence of str, optional
        Sentences to print under it. If it has no panel and no chart, they should say why.
    findings : sequence of str, optional
        What it shows, in sentences for the report's summary.
    topic : str, optional
        The question under which the summary lists those findings.
    details : sequence of TextTable, optional
        Further tables, which the HTML page folds away.
    brief : sequence of TextTable, optional
        Shorter tables for the terminal to show in place of the panels, followed by the findings.
    caveats : sequence of str, optional
        Sentences that qualify the findings. The page has them under the table, and not in the summary.
    name : str, optional
        What its file in tables/ and its LaTeX label are named after. By default, the title.
    """

    title: str = ""
    panels: Sequence[TextTable] = ()
    charts: Sequence[Chart] = ()
    notes: Sequence[str] = ()
    findings: Sequence[str] = ()
    topic: str = ""
    details: Sequence[TextTable] = ()
    brief: Sequence[TextTable] | None = None
    caveats: Sequence[str] = ()
    name: str = ""


@dataclass(frozen=True)
class Report:
    """All that the terminal, the HTML page and the LaTeX file show of one run."""

    title: str
    data: str
    simulated: bool
    exhibits: Sequence[Exhibit]
    setup: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    preamble: str = ""  # how to read the findings
    attrition: TextTable | None = None
    rows: Sequence[str] = ()  # sentences on how many rows were read and used
    warnings: Sequence[str] = ()
    sample: Mapping[str, str] = field(default_factory=dict)  # dates, units and entities
    introduction: Sequence[str] = ()  # paragraphs that a reader needs before the first exhibit


def attrition_table(attrition: pd.DataFrame) -> TextTable:
    """Format a count of the rows lost at each step as a table for a report.

    Parameters
    ----------
    attrition : DataFrame
        With the columns `stage`, `step`, `lost` and `left`, as `Results.attrition` has.

    Returns
    -------
    TextTable
    """
    cells = pd.DataFrame(
        {
            "Stage": attrition.stage.mask(attrition.stage.duplicated(), ""),
            "Step": attrition.step,
            "Lost": attrition.lost.map(whole).mask(attrition.lost == 0, ""),
            "Left": attrition.left.map(whole),
        }
    )
    return TextTable("Rows lost at each step", cells, numeric=frozenset({"Lost", "Left"}))
