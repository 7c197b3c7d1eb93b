"""The verdicts, findings and tables that a reader meets."""

from pathlib import Path

import pandas as pd
import pytest

import fbrun
from fbrun.formatting import amount, decimals, number
from fbrun.report import html, latex
from panels import ROLES, Economy
from support import one


def run(table=None, **settings):
    return fbrun.run(Economy(firms=60).panel(0) if table is None else table, **ROLES | settings)


def test_a_bias_is_told_with_its_direction_and_size():
    table = Economy(firms=60).panel(0)
    results = run(table.assign(analyst=table.analyst - 2), forecasters="analyst", tests="accuracy")
    size = one(results, term="bias").estimate
    assert size == pytest.approx(2, abs=0.2) and f"forecasts were too low by {size:.3f} on average" in repr(results)
    verdicts = results.report.exhibits[0].panels[0]
    assert list(verdicts.cells.iloc[0]) == ["Accuracy", "mean error", "too low"] and (0, 2) in verdicts.marked
    assert results.report.sample["Covers"].startswith(f"{table.firm.nunique()} entities")


@pytest.mark.parametrize("beneath, column", [("se", "std_error"), ("t", "statistic")])
def test_a_table_has_errors_beneath_and_its_size_at_the_foot(beneath, column):
    results = run(forecasters="analyst", tests="cg", digits=2, beneath=beneath)
    slope, exhibit = one(results), results.report.exhibits[-1]
    cells = list(exhibit.panels[0].cells["(1)"])
    assert cells[0].rstrip("*") == f"{slope.estimate:z.2f}"
    assert cells[1:3] == [f"({getattr(slope, column):.2f})", f"{slope.n:,}"]
    assert "Inference" in exhibit.notes[0] and not [chart for chart in exhibit.charts if "forest" in chart.name]


def test_labels_stay_text_and_change_no_stored_name():
    labels = {"analyst": "<b>R&D_$", "cg": "50% <i>", "typo": "unused"}
    results = run(forecasters="analyst", tests="cg", labels=labels, out="out")
    page, tex = Path("out/report.html").read_text(), Path("out/tables/cg-split-full.tex").read_text()
    assert "For &lt;b&gt;R&amp;D_$, " in page and "<b>" not in page and "<i>" not in page
    assert r"R\&D\_\$" in tex and r"\label{tab:cg-split-full}" in tex
    assert set(results.estimates.forecaster) == {"analyst"}
    assert [warning for warning in results.report.warnings if "label" in warning] == [
        "Nothing in this report is called 'typo', so its label is unused."
    ]


def test_digits_follow_the_numbers_size():
    assert [decimals(values) for values in ([0.0031, 0.0034], [0.12, -0.3], [1234.5], [0.5, 0.5002])] == [5, 3, 0, 4]
    assert (number(0.003124), amount(-1.5e9)) == ("0.00312", "-1.5 billion")


def test_the_first_exhibit_opens_the_page_and_its_long_text_wraps():
    claims = fbrun.TextTable("", pd.DataFrame({"Claim": ["a long claim " * 20], "Run": ["agrees"]}), frozenset())
    exhibits = [fbrun.Exhibit("Claims", [claims]), fbrun.Exhibit("Other", findings=["Found."])]
    report = fbrun.contracts.exhibits.Report("A study", "data", False, exhibits)
    page = html.page(report, {})
    assert page.index('<td class="prose">a long claim') < page.index("<h2>Findings")
    assert rb"\linewidth}{\raggedright\strut a long claim" in latex.files(report)["tables/claims.tex"]
