"""Arranging estimates into findings and tables, once for every kind of page."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fbrun.contracts.estimate import ALL
from fbrun.contracts.test import EfficiencyTest
from fbrun.report.sweeps import Sweep, sweeps
from fbrun.report.tables import TextTable, across, down, whole


@dataclass(frozen=True)
class Section:
    """One test on one split."""

    test: str
    split: str
    question: str
    findings: list[str]
    brief: TextTable | None  # for the terminal
    main: TextTable
    details: list[TextTable]
    estimates: pd.DataFrame

    @property
    def title(self) -> str:
        return f"{self.test}, split {self.split}"


@dataclass(frozen=True)
class Report:
    data: str
    simulated: bool
    setup: dict[str, str]
    sweeps: list[Sweep]
    sections: list[Section]
    notes: list[str]
    attrition: TextTable
    building: TextTable | None  # its first part, if a source built the data from several tables


def lay_out(
    estimates: pd.DataFrame,
    tests: Mapping[str, EfficiencyTest],
    manifest: Mapping[str, Any],
    attrition: pd.DataFrame,
    notes: list[str],
) -> Report:
    swept = list(sweeps(estimates, tests, manifest["sweep"]))
    options = estimates.forecaster.map({each["forecaster"]: each["option"] for each in manifest["sweep"]}).astype("str")
    names = estimates.forecaster + (" " + options + "=" + estimates.variant).where(estimates.variant != "", "")
    cells = estimates.assign(forecaster=names).groupby(["test", "split"], sort=False)
    sections = [_section(str(test), str(split), tests[str(test)], rows) for (test, split), rows in cells]
    data = manifest["data"]
    building = attrition_table(attrition.head(data["source_steps"])) if data["source_steps"] else None
    lost = attrition_table(attrition)
    return Report(data["label"], data["simulated"], _setup(manifest), swept, sections, notes, lost, building)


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


def _section(name: str, split: str, test: EfficiencyTest, rows: pd.DataFrame) -> Section:
    title, overall = f"{name}, split {split}", rows[rows.period == ALL]
    headlines, others = overall[overall.headline], overall[~overall.headline]
    brief: TextTable | None
    if test.side_by_side:
        brief = main = across(title, headlines, "term")
    else:
        main = down(title, headlines, brief=False)
        decisive = (headlines.verdict != "") | headlines.p_value.isna()
        brief = down(title, headlines[decisive] if (headlines.verdict != "").any() else headlines, brief=True)
    if test.sweep_term and (rows.variant != "").all() and (rows.group == ALL).all():
        brief = None  # the sweep's own table says it
    details = []
    if len(others):
        details.append(across(f"{title}: every specification", overall[overall.spec != ""], "spec"))
    if len(yearly := rows[rows.period != ALL]):
        details.append(across(f"{title}: by period", yearly, "term"))
    findings = test.findings(headlines[headlines.status == "ok"])
    return Section(name, split, test.question, findings, brief, main, details, rows)
