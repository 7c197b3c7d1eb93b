"""Arranging a grid's estimates into findings, figures and tables, once for every kind of page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from fbrun.base.messages import count
from fbrun.base.settings import Grid
from fbrun.contracts.charts import Chart
from fbrun.contracts.estimate import ALL, INTERACTION, LEVEL
from fbrun.contracts.exhibits import Exhibit, Report, attrition_table
from fbrun.contracts.test import EfficiencyTest
from fbrun.contracts.variant import Sweep, owner_and_value
from fbrun.regression.terms import JOINT
from fbrun.report import overview
from fbrun.report.disagreements import disagreements
from fbrun.report.sweeps import sweep_exhibits
from fbrun.report.tables import across, down

Charts = Mapping[tuple[str, str], Sequence[Chart]]  # by test and split
Findings = Mapping[tuple[str, str], Sequence[str]]


@dataclass(frozen=True)
class GridSummary:
    """What a report says of a run, besides its estimates."""

    data: str
    simulated: bool
    training: str
    horizons: Sequence[int]
    outcome: str
    was_trained: bool
    plan: Grid
    lineup: Sequence[str]
    sweeps: Mapping[str, Sweep]
    attrition: pd.DataFrame
    source_steps: int  # how many of the attrition's first steps built the data
    row_counts: Sequence[str]
    notes: list[str]
    warnings: list[str]


def lay_out(
    estimates: pd.DataFrame, tests: Mapping[str, EfficiencyTest], charts: Charts, findings: Findings, run: GridSummary
) -> Report:
    """The estimates' `forecaster` is each one's key in the lineup."""
    exhibits = list(_opening(estimates, run.lineup, run.attrition.head(run.source_steps)))
    exhibits += sweep_exhibits(estimates, tests, run.lineup, run.sweeps)
    for (test, split), rows in estimates.groupby(["test", "split"], sort=False):
        exhibits.append(_section(str(test), str(split), tests[str(test)], rows, charts, findings))
    return Report(
        title="Forecast efficiency",
        data=run.data,
        simulated=run.simulated,
        exhibits=exhibits,
        setup=_setup(run),
        notes=run.notes,
        preamble=_preamble(estimates),
        attrition=attrition_table(run.attrition),
        rows=run.row_counts,
        warnings=run.warnings,
    )


def _opening(estimates: pd.DataFrame, lineup: Sequence[str], building: pd.DataFrame) -> Iterator[Exhibit]:
    """A terminal shows how a source built its data, which the page has at its end, and the page shows the forests."""
    owners = {str(name): owner_and_value(name)[0] for name in lineup}
    forests = list(overview.forests(estimates.assign(forecaster=estimates.forecaster.replace(owners))))
    steps = [attrition_table(building)] if len(building) else []
    if forests or steps:
        yield Exhibit("Slopes across the grid" if forests else "", charts=forests, brief=steps)


def _preamble(estimates: pd.DataFrame) -> str:
    sentences = ["Each verdict is at the 5% level."]
    judged = estimates[estimates.p_holm.notna()]
    if len(judged) > 1:
        alone, holm, by = ((judged[column] < LEVEL).sum() for column in ("p_value", "p_holm", "p_by"))
        sentences.append(
            f"Of {count(len(judged), 'test')}, {alone} {'rejects' if alone == 1 else 'reject'}; {holm} after Holm's "
            f"adjustment for their number, and {by} after Benjamini and Yekutieli's."
        )
    sentences.append('"Not rejected" does not show that forecasts are efficient: see the interval.')
    return " ".join([*sentences, "The error is the actual less the forecast."])


def _setup(run: GridSummary) -> dict[str, str]:
    owners = dict.fromkeys(owner_and_value(name)[0] for name in run.lineup)
    setup = {
        "Outcome": run.outcome,
        "Forecasters": ", ".join(owners),
        "Horizons": ", ".join(map(str, run.horizons)),
        "Rows": "those common to all forecasters" if run.plan.common_rows else "each forecaster's own",
    }
    if run.was_trained:
        setup["Training"] = f"{run.training}, seed {run.plan.seed}"
    return setup


def _section(
    name: str, split: str, test: EfficiencyTest, rows: pd.DataFrame, charts: Charts, findings: Findings
) -> Exhibit:
    title = f"{name}, split {split}"
    overall, yearly = rows[rows.period == ALL], rows[rows.period != ALL]
    headlines = overall[overall.headline]
    if test.side_by_side:
        brief = main = across(title, headlines, "term")
    else:
        main = down(title, headlines, brief=False)
        brief = down(title, _decisive(headlines), brief=True)
    details = []
    if len(headlines) < len(overall):
        details.append(across(f"{title}: every estimate", overall[overall.spec != ""], "spec"))
    if len(yearly):
        details.append(across(f"{title}: by period", yearly, "term"))
    is_in_a_sweeps_table = test.sweep_term and (rows.variant != "").all() and (rows.group == ALL).all()
    return Exhibit(
        title,
        panels=[main],
        charts=[*charts.get((name, split), ()), *overview.by_year(name, rows)],
        findings=[*(findings.get((name, split)) or ["No verdict: see the table."]), *disagreements(rows)],
        topic=test.question,
        details=details,
        brief=[] if is_in_a_sweeps_table else [brief],
    )


def _decisive(headlines: pd.DataFrame) -> pd.DataFrame:
    """Without the terms that only lead up to a joint test or an interaction."""
    has_verdict = headlines.verdict != ""
    if not has_verdict.any():
        return headlines
    leads_up = (headlines.group == INTERACTION) | bool((headlines.term == JOINT).any())
    return headlines[has_verdict | headlines.p_value.isna() | ~leads_up]
