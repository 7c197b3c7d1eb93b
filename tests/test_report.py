"""The verdicts, findings and tables that a reader meets."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fbrun
from fbrun.config.registry import load_catalog
from fbrun.formatting import amount, decimals, number
from fbrun.report import html, latex
from fbrun_valuation import icc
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


def prose_of(results):
    """All that a reader meets without opening the detail."""
    for exhibit in results.report.exhibits:
        yield from [exhibit.title, *exhibit.findings, *exhibit.caveats, *exhibit.notes]
        for panel in exhibit.panels:
            yield from [*map(str, panel.cells.columns), *panel.cells.to_numpy().ravel()]
            yield from (text for line in panel.above for text, _ in line)
    yield from [*results.report.sample.values(), *results.report.setup.values()]


VALUATION = ["icc", "deciles", "icc_correlations", "characteristics", "earnings_yields", "erc"]


@pytest.mark.parametrize("of_valuation", [False, True])
def test_no_test_words_its_report_in_the_codes_names(of_valuation):
    if of_valuation:
        options = {"simulated_annual.firms": 120} | {f"{test}.versus": "ri" for test in VALUATION[1:]}
        results = icc(forecasters=["hvz", "ri"], tests=VALUATION[1:], options=options)
    else:
        tests = set(load_catalog(None).entries["test"]) - {*VALUATION, "portfolios"}
        results = fbrun.run(
            "simulated",
            forecasters=["analysts", "ridge", "gbm"],
            tests=sorted(tests),
            sweep={"ridge.penalty": [0, 0.3, 1]},
            options={"simulated.firms": 60, "gbm.n_estimators": 10, "averages.versus": "gbm"},
        )
    assert not results.failures and results.headlines.verdict.nunique() > 4
    from_the_code = r"[a-z0-9]_[a-z0-9]|\w=\w|--[a-z]|\b(gbm|hvz|ri|mse|mae|erc)\b|the null that"
    texts = [text.replace("non_technical", "") for text in prose_of(results)]  # an author, and so the data's own
    assert [text for text in texts if re.search(from_the_code, text)] == []


def test_a_model_keeps_the_name_that_its_user_gave_it():
    table = Economy(firms=30).panel(0)
    settings = {"tests": "accuracy", "predictors": ["analyst"], "min_train": 20}
    named = {"ols": "ols", "mine": "ols", "ar": "ridge"}
    assert run(table, forecasters=named, **settings).report.setup["Forecasters"].startswith("OLS, mine, ar,")
    # A column of the same name would otherwise be called by the model's heading too.
    assert run(table.assign(ols=1.0), forecasters="ols", **settings).report.setup["Forecasters"] == "ols"


def test_a_source_describes_only_the_outcome_that_it_chose():
    settings = {"forecasters": "analysts", "tests": "mz", "options": {"simulated.firms": 20}}
    sample = fbrun.run("simulated", **settings).report.sample
    assert sample["Outcome"] == "earnings per share, in dollars (annual)" and " firms, " in sample["Covers"]
    other = fbrun.run("simulated", derive={"cents": "100 * actual"}, outcome="cents", **settings)
    assert other.report.sample["Outcome"] == "cents (annual), in the data's own units"


def test_a_heading_is_labelled_by_its_text_and_two_labels_can_swap():
    table = Economy(firms=60).panel(0)
    labels = {"Observations": "N & <n>", "analyst": "other", "other": "analyst"}
    results = run(table.assign(other=table.analyst / 2), given=["analyst", "other"], tests="cg", labels=labels)
    panel = results.report.exhibits[-1].panels[0]
    assert "N & <n>" in list(panel.cells.iloc[:, 0]) and not results.report.warnings
    assert [text for text, _ in panel.above[0][1:]] == ["other", "analyst"]


def test_groups_share_a_line_of_the_grid_which_names_those_that_reject():
    table = Economy(firms=60).panel(0)
    is_biased = pd.factorize(table.firm)[0] % 2 == 0
    table = table.assign(analyst=table.analyst - 5 * is_biased, kind=np.where(is_biased, "gloomy", "sober"))
    results = run(table, forecasters="analyst", tests="accuracy", splits="by", options={"by.column": "kind"})
    grid = results.report.exhibits[0].panels[0].cells.set_index("What is tested").analyst
    assert grid["mean error"] == "too low for gloomy" and grid["mean error, sober less gloomy"] == "groups differ"


def test_a_sweep_is_told_once_and_says_where_its_slope_crosses_zero():
    values = [0, 2, 3, 4, 5, 6]
    options = {"signals.firms": 300, "signals.periods": 15}
    results = fbrun.run("signals", forecasters="ridge", tests="cg", sweep={"ridge.penalty": values}, options=options)
    _, sweep, slopes, _ = results.report.exhibits
    assert "It crosses zero between 0 and 2." in sweep.findings[0]
    assert [finding.count("reacted") for finding in slopes.findings] == [1, 1]
    assert "The verdict is the same at 4 other values" in slopes.findings[1]
    assert [text for text, _ in slopes.panels[0].above[1][1:]] == list(map(str, values))


def test_a_column_with_no_estimate_gives_way_to_a_note():
    results = fbrun.run(
        "simulated", forecasters="analysts", tests="cg", horizons=[2, 3], options={"simulated.firms": 20}
    )
    exhibit = results.report.exhibits[-1]
    assert list(exhibit.panels[0].cells.columns) == ["", "(1)"]
    assert exhibit.notes[-1].startswith("There is no estimate for analysts at horizon 3. A revision needs")


@pytest.mark.parametrize(
    "settings, words",
    [
        ({}, "on all earlier data, and again every month"),
        ({"window": "120m", "refit": "2q"}, "on the last 10 years, and again every 6 months"),
        ({"window": "3y,expanding"}, "on the last 3 years or all earlier data, by horizon, and again every month"),
    ],
)
def test_training_is_told_in_words(settings, words):
    results = run(forecasters="ols", tests="mz", predictors=["analyst"], min_train=20, **settings)
    assert results.report.setup["Training"] == f"{words} (seed 0)"


def test_a_study_opens_with_its_sample_and_takes_labels_and_digits():
    options = {"simulated.firms": 60, "rf.n_estimators": 2}
    labels = {"Boosting": "GB <&> $x_1$", "typo": "unused"}
    results = fbrun.study("regularization", tables=3, options=options, labels=labels, digits=5, min_train=20, out="out")
    report, page = results.report, Path("out/report.html").read_text()
    assert report.sample["Dates"].endswith("to 2019-12-31") and " firms, " in report.sample["Covers"]
    assert page.index("The usual test of rational forecasts") < page.index("The main claim")
    slope = one(results, forecaster="gbm", test="cg", spec="within", term="revision")
    assert report.exhibits[1].panels[0].cells["(3)"][1].rstrip("*") == f"{slope.estimate:.5f}"
    assert "GB &lt;&amp;&gt; $x_1$" in page and len([each for each in report.warnings if "label" in each]) == 1
