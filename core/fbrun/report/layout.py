"""Arranging a grid's estimates into verdicts, findings, figures and tables, once for every kind of page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from fbrun.base.messages import count
from fbrun.base.naming import Naming
from fbrun.base.settings import Grid
from fbrun.contracts.charts import Chart
from fbrun.contracts.estimate import ALL, INTERACTION, LEVEL
from fbrun.contracts.exhibits import Exhibit, Report, TextTable, attrition_table
from fbrun.contracts.split import SampleSplit
from fbrun.contracts.test import EfficiencyTest
from fbrun.contracts.variant import Sweep, owner_and_value
from fbrun.formatting import label
from fbrun.regression.terms import JOINT
from fbrun.report import headings, notes, overview, tables, verdicts
from fbrun.report.disagreements import disagreements
from fbrun.report.regressions import RegressionTable
from fbrun.report.sample import Extent, outcome_in_words
from fbrun.report.sweeps import sweep_exhibits
from fbrun.report.words import SPECS, Words

Charts = Mapping[tuple[str, str], Sequence[Chart]]  # by test and split
Findings = Mapping[tuple[str, str], Sequence[str]]
_MOST_REASONS = 3


@dataclass(frozen=True)
class GridSummary:
    """What a report says of a run, besides its estimates."""

    data: str
    simulated: bool
    training: str
    outcome: str
    frequency: str
    extent: Extent
    was_trained: bool
    plan: Grid
    naming: Naming
    lineup: Sequence[str]
    sweeps: Mapping[str, Sweep]
    splits: Mapping[str, SampleSplit]
    attrition: pd.DataFrame
    source_steps: int  # how many of the attrition's first steps built the data
    row_counts: Sequence[str]
    notes: list[str]
    warnings: list[str]

    @property
    def units(self) -> str:
        return outcome_in_words(self.outcome, self.frequency, self.plan.scale)


def lay_out(
    estimates: pd.DataFrame, tests: Mapping[str, EfficiencyTest], charts: Charts, findings: Findings, run: GridSummary
) -> Report:
    """The estimates' `forecaster` is each one's key in the lineup."""
    sections: list[Exhibit] = []
    lines: list[verdicts.Line] = []
    variants = frozenset(variant for sweep in run.sweeps.values() for variant in sweep)
    for _, rows in estimates.groupby(["test", "split"], sort=False):
        cell = rows.test.iloc[0], rows.split.iloc[0]
        with run.naming.applied():
            split_labels = run.splits[cell[1]].labels
        with run.naming.applied(split_labels):
            section = _Section(*cell, Words(tests[cell[0]], frozenset(rows.term), variants), rows, run)
            sections.append(section.exhibit(charts.get(cell, ()), findings.get(cell, ())))
            lines += verdicts.lines(section.title, section.headlines, section.words)
    with run.naming.applied():
        sweeps = sweep_exhibits(estimates, tests, run.lineup, run.sweeps, _scale(run), run.plan.beneath)
        opening = [*_verdicts(lines, run), *sweeps]
        sample, setup = {"Outcome": run.units, **run.extent.in_words()}, _setup(run)
    if run.source_steps:  # a terminal shows how a source built its data, which the page has at its end
        opening.append(Exhibit(brief=[attrition_table(run.attrition.head(run.source_steps))]))
    exhibits = headings.relabelled([*opening, *sections], run.naming)
    return Report(
        title="Forecast efficiency",
        data=run.data,
        simulated=run.simulated,
        exhibits=exhibits,
        sample=sample,
        setup=setup,
        notes=run.notes,
        preamble=_preamble(estimates),
        attrition=attrition_table(run.attrition),
        rows=run.row_counts,
        warnings=[*run.warnings, *headings.unused(run.plan.labels, run.naming)],
    )


def _verdicts(lines: Sequence[verdicts.Line], run: GridSummary) -> Iterator[Exhibit]:
    if lines:
        panels = verdicts.tables(lines, run.lineup)
        yield Exhibit("Verdicts", panels, notes=[verdicts.legend(lines)])


def _preamble(estimates: pd.DataFrame) -> str:
    sentences = ["An error is the actual less the forecast."]
    judged = estimates[estimates.p_holm.notna()]
    if len(judged) > 1:
        alone, holm, by = ((judged[column] < LEVEL).sum() for column in ("p_value", "p_holm", "p_by"))
        sentences.append(f"Of {count(len(judged), 'test')}, {alone} {'rejects' if alone == 1 else 'reject'} at 5%.")
        if alone:
            sentences.append(
                f"Allowing for the number of tests leaves {holm} by Holm's method, and {by} by Benjamini and "
                "Yekutieli's."
            )
    if (judged.p_value >= LEVEL).any():
        sentences.append("A null that is not rejected may still be false.")
    return " ".join(sentences)


def _setup(run: GridSummary) -> dict[str, str]:
    owners = dict.fromkeys(label(owner_and_value(name)[0]) for name in run.lineup)
    setup = {"Forecasters": ", ".join(owners)}
    if len(owners) > 1:
        setup["Forecasters"] += ", on the rows that they share" if run.plan.common_rows else ", each on its own rows"
    if run.was_trained:
        setup["Training"] = f"{run.training} (seed {run.plan.seed})"
    return setup


def _scale(run: GridSummary) -> str:
    text = f"The outcome is {run.units}."
    if run.plan.winsorize_sample:
        text += f" Errors and revisions are winsorized at {100 * run.plan.winsorize_sample:g}% in each tail."
    return text


@dataclass(frozen=True)
class _Section:
    """One test under one split."""

    test: str
    split: str
    words: Words
    rows: pd.DataFrame
    run: GridSummary

    @property
    def has_groups(self) -> bool:
        return bool((self.rows.group != ALL).any())

    @property
    def title(self) -> str:
        title = label(self.test, self.words.test.heading or None)
        # A split that could not be made has no groups, and must still be told from the whole sample.
        if self.has_groups or (len(self.run.splits) > 1 and (self.rows.status != "ok").all()):
            title += f", by {label(self.split, self.run.splits[self.split].heading or None)}"
        return title

    @property
    def headlines(self) -> pd.DataFrame:
        return self.rows[self.rows.headline & (self.rows.period == ALL)]

    def exhibit(self, charts: Sequence[Chart], findings: Sequence[str]) -> Exhibit:
        test, rows, headlines, words = self.words.test, self.rows, self.headlines, self.words
        name = f"{self.test}, split {self.split}"
        if test.side_by_side:
            brief = tables.by_term(self.title, headlines, words)
        else:
            brief = tables.down(self.title, _decisive(headlines), words, brief=True)
        if not (headlines.status == "ok").any():
            panels, footnotes = [replace(brief, title="", notes=[])], brief.notes
        elif test.side_by_side:
            table = tables.by_term("", headlines, words, self.run.plan.beneath)
            panels, footnotes = [replace(table, notes=[])], table.notes
        else:
            panels, footnotes = self._regressions.by_forecaster(headlines)
        is_in_a_sweeps_table = test.sweep_term and (rows.variant != "").all() and not self.has_groups
        # A test's own figure of its years says more than the general one.
        if not any(chart.name.startswith(self.test) for chart in charts):
            charts = [*charts, *overview.by_year(self.test, rows, words)]
        return Exhibit(
            self.title,
            name=name,
            panels=panels,
            notes=[*self._note(headlines), *footnotes],
            charts=[*map(_labelled, charts), *overview.slopes(self.test, rows, words)],
            findings=findings or self._why_none(),
            caveats=list(disagreements(rows, words)),
            topic=test.question,
            details=list(self._details(name)),
            brief=[] if is_in_a_sweeps_table else [brief],
        )

    @property
    def _regressions(self) -> RegressionTable:
        return RegressionTable(self.words, self.run.plan.beneath, self.run.extent, self.run.lineup)

    def _why_none(self) -> list[str]:
        reasons = dict.fromkeys(self.words.note(row) for row in self.headlines.itertuples() if row.status != "ok")
        return list(reasons)[:_MOST_REASONS]

    def _note(self, rows: pd.DataFrame) -> list[str]:
        if not (rows.status == "ok").any():
            return []
        sentences = [self.words.test.table_note(), _scale(self.run)]
        if rows.horizon.nunique() == 1:
            sentences.append(f"The horizon is {rows.horizon.iloc[0]}.")
        elif not self.words.test.side_by_side:
            sentences.append("h is the horizon.")
        if self.has_groups:
            sentences.append(self.run.splits[self.split].table_note())
        sentences += notes.method(rows, self.words, self.run.plan.beneath, self.run.extent.has_weights)
        return [" ".join(filter(None, sentences))]

    def _details(self, name: str) -> Iterator[TextTable]:
        overall, yearly = self.rows[self.rows.period == ALL], self.rows[self.rows.period != ALL]
        if self.headlines.p_value.notna().any():
            table = tables.down(f"{self.title}: diagnostics", self.headlines, self.words, brief=False)
            yield replace(table, name=f"{name}: diagnostics")
        overall = overall[overall.spec != ""]
        if not overall.headline.all() and (overall.status == "ok").any():
            yield replace(self._every_spec(overall), name=f"{name}: every estimate")
        if len(yearly):
            yield replace(tables.by_term(f"{self.title}: by period", yearly, self.words), name=f"{name}: by period")

    def _every_spec(self, rows: pd.DataFrame) -> TextTable:
        title = f"{self.title}: every specification"
        if not rows.spec.isin(SPECS).all():
            return tables.by_spec(title, rows, self.words)
        table = self._regressions.by_spec(rows)
        legends = dict.fromkeys(SPECS[spec].legend for spec in rows.spec[rows.status == "ok"].unique())
        return replace(table, title=title, notes=[*self._note(rows), *filter(None, legends), *table.notes])


def _labelled(chart: Chart) -> Chart:
    """With the user's labels in its legend, whoever described it."""
    plots = [
        replace(plot, series=[replace(series, label=label(series.label)) for series in plot.series])
        for plot in chart.plots
    ]
    return replace(chart, plots=plots)


def _decisive(headlines: pd.DataFrame) -> pd.DataFrame:
    """Without the terms that only lead up to a joint test or an interaction."""
    has_verdict = headlines.verdict != ""
    if not has_verdict.any():
        return headlines
    leads_up = (headlines.group == INTERACTION) | bool((headlines.term == JOINT).any())
    return headlines[has_verdict | headlines.p_value.isna() | ~leads_up]
