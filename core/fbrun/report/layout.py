"""Arranging a grid's estimates into findings, figures and tables, once for every kind of page."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from fbrun.base.messages import count
from fbrun.contracts.charts import Chart
from fbrun.contracts.estimate import ALL, INTERACTION, LEVEL
from fbrun.contracts.exhibits import Exhibit, Report, attrition_table
from fbrun.contracts.test import EfficiencyTest
from fbrun.regression.terms import JOINT
from fbrun.report import overview
from fbrun.report.sweeps import sweeps
from fbrun.report.tables import across, down

Charts = Mapping[tuple[str, str], Sequence[Chart]]  # by test and split
Findings = Mapping[tuple[str, str], Sequence[str]]


def lay_out(
    estimates: pd.DataFrame,
    tests: Mapping[str, EfficiencyTest],
    charts: Charts,
    findings: Findings,
    row_counts: Sequence[str],
    manifest: Mapping[str, Any],
    attrition: pd.DataFrame,
) -> Report:
    swept = {(each["forecaster"], each["value"]): each["name"] for each in manifest["sweep"]}
    names = [swept.get(key, key[0]) for key in zip(estimates.forecaster, estimates.variant, strict=True)]
    cells = estimates.assign(forecaster=names).groupby(["test", "split"], sort=False)
    sections = [
        _section(str(test), str(split), tests[str(test)], rows, charts, findings) for (test, split), rows in cells
    ]
    data = manifest["data"]
    exhibits = [*_opening(estimates, attrition.head(data["source_steps"]))]
    exhibits += [*sweeps(estimates, tests, manifest["sweep"]), *sections]
    about = data["label"], data["simulated"], exhibits, _setup(manifest), manifest["notes"]
    return Report(
        "Forecast efficiency",
        *about,
        _preamble(estimates),
        attrition_table(attrition),
        row_counts,
        manifest["warnings"],
    )


def _opening(estimates: pd.DataFrame, building: pd.DataFrame) -> Iterator[Exhibit]:
    """A terminal shows how a source built its data, which the page has at its end, and the page shows the forests."""
    forests, steps = list(overview.forests(estimates)), [attrition_table(building)] if len(building) else []
    if forests or steps:
        yield Exhibit("Slopes across the grid" * bool(forests), charts=forests, brief=steps)


def _preamble(estimates: pd.DataFrame) -> str:
    judged = estimates[estimates.p_holm.notna()]
    alone, holm, by = ((judged[column] < LEVEL).sum() for column in ("p_value", "p_holm", "p_by"))
    adjusted = (
        f" Of {count(len(judged), 'test')}, {alone} reject{'s' * int(alone == 1)}; {holm} after Holm's adjustment "
        f"for their number, and {by} after Benjamini and Yekutieli's."
    )
    return (
        f'Each verdict is at the 5% level.{adjusted * (len(judged) > 1)} "Not rejected" does not show that forecasts '
        "are efficient: see the interval. The error is the actual less the forecast."
    )


def _setup(manifest: Mapping[str, Any]) -> dict[str, str]:
    dataset, grid = manifest["dataset"], manifest["grid"]
    owners = {variant["name"]: variant["forecaster"] for variant in manifest["sweep"]}
    setup = {
        "Outcome": f"{dataset['outcome']}, {dataset['frequency']}",
        "Forecasters": ", ".join(dict.fromkeys(owners.get(name, name) for name in grid["forecasters"])),
        "Horizons": ", ".join(map(str, grid["horizons"])),
        "Rows": "those common to all forecasters" if grid["common_rows"] else "each forecaster's own",
    }
    if dataset["predictors"]:
        setup["Training"] = f"{dataset['window']} window, refitted every {dataset['refit']}, seed {grid['seed']}"
    return setup


def _section(
    name: str, split: str, test: EfficiencyTest, rows: pd.DataFrame, charts: Charts, findings: Findings
) -> Exhibit:
    title, overall = f"{name}, split {split}", rows[rows.period == ALL]
    headlines, others = overall[overall.headline], overall[~overall.headline]
    if test.side_by_side:
        brief = main = across(title, headlines, "term")
    else:
        main = down(title, headlines, brief=False)
        part_of_more = (headlines.group == INTERACTION) | bool((headlines.term == JOINT).any())
        decisive = (headlines.verdict != "") | headlines.p_value.isna() | ~part_of_more
        brief = down(title, headlines[decisive] if (headlines.verdict != "").any() else headlines, brief=True)
    in_a_sweep = test.sweep_term and (rows.variant != "").all() and (rows.group == ALL).all()  # its own table says it
    details = []
    if len(others):
        details.append(across(f"{title}: every estimate", overall[overall.spec != ""], "spec"))
    if len(yearly := rows[rows.period != ALL]):
        details.append(across(f"{title}: by period", yearly, "term"))
    sentences = findings.get((name, split)) or ["No verdict: see the table."]
    figures = [*charts.get((name, split), ()), *overview.by_year(name, rows)]
    return Exhibit(title, [main], figures, (), sentences, test.question, details, [] if in_a_sweep else [brief])
