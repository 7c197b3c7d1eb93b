"""A sweep's table and figures: each test's chosen term against the option, as in the paper's Table 6 and Figure 2."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fbrun.contracts.charts import Chart, Plot, Series
from fbrun.contracts.estimate import ALL
from fbrun.contracts.exhibits import Exhibit, TextTable
from fbrun.contracts.findings import group_label
from fbrun.contracts.test import EfficiencyTest
from fbrun.contracts.variant import Sweep
from fbrun.formatting import STARS, amount, label, whole
from fbrun.report.digits import BENEATH, Beneath, Digits
from fbrun.report.words import SPECS, capitalized


def sweep_exhibits(
    estimates: pd.DataFrame,
    tests: Mapping[str, EfficiencyTest],
    lineup: Sequence[str],
    sweeps: Mapping[str, Sweep],
    scale: str,
    beneath: Beneath,
) -> Iterator[Exhibit]:
    """`scale` is a sentence on the outcome's units."""
    terms = estimates.test.map({name: test.sweep_term for name, test in tests.items()})
    wanted = estimates[(estimates.term == terms) & (estimates.period == ALL) & (estimates.status == "ok")]
    for key, sweep in sweeps.items():
        as_listed = [name for name in lineup if name in sweep]  # none, if only a test asked for this sweep
        rows = wanted[wanted.forecaster.isin(as_listed)]
        if rows.empty:
            continue
        ungrouped = rows[rows.group == ALL]
        if len(ungrouped):
            rows = ungrouped[ungrouped.split == ungrouped.split.iloc[0]]
        rows = rows.iloc[np.argsort([as_listed.index(name) for name in rows.forecaster], kind="stable")]
        rows = rows.assign(subject=[_subject(row, tests[str(row.test)]) for row in rows.itertuples()])
        yield _exhibit(f"Sweep of {key}", sweep, rows, scale, beneath)


def _subject(row: Any, test: EfficiencyTest) -> str:
    term = test.term_label(row.term)
    return f"slope on {term}" if pd.notna(row.adj_r2) or pd.notna(row.trimmed_estimate) else term


def _exhibit(name: str, sweep: Sweep, rows: pd.DataFrame, scale: str, beneath: Beneath) -> Exhibit:
    option, headlines = label(sweep[0].option), rows[rows.headline]
    title = f"{capitalized(label(sweep[0].forecaster))}, by {option}"
    direction = f"higher is {sweep.raising} regularized" if sweep.raising else ""
    table = _table(title, option, direction, rows, beneath)
    charts = list(_charts(name, title, f"{option} ({direction})" if direction else option, headlines))
    findings = list(_findings(option, headlines))
    return Exhibit(title, [table], charts, notes=[scale], findings=findings, brief=[table], name=name)


def _charts(name: str, title: str, option: str, rows: pd.DataFrame) -> Iterator[Chart]:
    values = pd.to_numeric(rows.variant, errors="coerce")
    rows = rows.assign(x=values).sort_values("x") if values.notna().all() else rows.assign(x=rows.variant)
    rows["line"] = "horizon " + rows.horizon.astype("str") + (", " + rows.group).where(rows.group != ALL, "")
    terms = {capitalized(same.subject.iloc[0]): same for _, same in rows.groupby(["test", "term"], sort=False)}
    plots = []
    for term, same in terms.items():
        lines = [
            Series(own.x, own.estimate, str(line), "both", own.conf_low, own.conf_high)
            for line, own in same.groupby("line")
        ]
        plots.append(Plot(lines, x_label=option, y_label=term, level=0 if same.conf_low.notna().any() else None))
    yield Chart(name, f"{title}, with 95% intervals where tested.", plots)
    if len(terms) == 2:
        tested, other = sorted(terms, key=lambda term: bool(terms[term].conf_low.isna().all()))
        pairs = terms[tested].merge(terms[other], on=["line", "variant"], suffixes=("", "_other"))
        series = [
            Series(own.estimate, own.estimate_other, str(line), "both", tags=_ends(own.variant))
            for line, own in pairs.groupby("line")
        ]
        if series:
            caption = f"The bias-accuracy frontier: each point is a value of {option}."
            yield Chart(f"{name} frontier", caption, [Plot(series, x_label=tested, y_label=other)])


def _ends(labels: pd.Series) -> list[str]:
    return [label if number in (0, len(labels) - 1) else "" for number, label in enumerate(labels)]


def _table(title: str, option: str, direction: str, rows: pd.DataFrame, beneath: Beneath) -> TextTable:
    """A line for each value, since they may be many. Each test's own table has a column for each."""
    rows = rows[rows.headline | (rows.spec == "within")].sort_values(["horizon", "split", "group"], kind="stable")
    digits = {test: Digits.of(list(same.itertuples()), rescale=True) for test, same in rows.groupby("test")}
    lines: dict[tuple[Any, ...], dict[tuple[str, str], tuple[str, str]]] = {}  # two cells, by test and header
    row: Any
    for row in rows.itertuples():
        stubs = {
            "Horizon": str(row.horizon) if rows.horizon.nunique() > 1 else "",
            "Group": "" if row.group == ALL else f"{label(row.split)}: {group_label(row.group)}",
            capitalized(option): row.variant,
        }
        line = lines.setdefault(tuple(stubs.values()), {("", header): (text, "") for header, text in stubs.items()})
        own = digits[row.test]
        cells = own.starred(row), own.beneath(row, beneath)
        if row.headline:
            line[row.test, capitalized(row.subject) + own.unit] = cells
            line[row.test, "N"] = whole(row.n), ""
        else:
            line[row.test, SPECS["within"].phrase] = cells
    columns = list(dict.fromkeys(key for line in lines.values() for key, cells in line.items() if cells[0]))
    body: list[tuple[str, ...]] = []
    for line in lines.values():
        body += filter(any, zip(*(line.get(key, ("", "")) for key in columns), strict=True))
    headers = [header for _, header in columns]
    sentences = [f"The horizon is {rows.horizon.iloc[0]}."] if rows.horizon.nunique() == 1 else []
    if direction:
        sentences.append(f"For {option}, {direction}.")
    if (rows.spec == "weighted").any():
        sentences.append("Slopes are weighted, with no effects. Each test's own table gives the weights and inference.")
    if (rows.spec == "within").any():
        sentences.append(SPECS["within"].legend)
    notes = [" ".join([*sentences, f"{BENEATH[beneath]} are in parentheses.", STARS])]
    return TextTable(title, pd.DataFrame(body, columns=headers), frozenset(headers) - {"Horizon", "Group"}, notes)


def _findings(option: str, headlines: pd.DataFrame) -> Iterator[str]:
    ungrouped = headlines[headlines.group == ALL]
    for (horizon, _, subject), rows in ungrouped.groupby(["horizon", "test", "subject"], sort=False):
        first, last, lowest = rows.iloc[0], rows.iloc[-1], rows.iloc[int(rows.estimate.argmin())]
        sentence = (
            f"At horizon {horizon}, the {subject} goes from {amount(first.estimate)} to {amount(last.estimate)} as "
            f"{option} goes from {first.variant} to {last.variant}."
        )
        crossings = np.flatnonzero(np.diff(rows.estimate.to_numpy() > 0))
        if len(crossings) == 1:
            before, after = rows.variant.iloc[crossings[0] : crossings[0] + 2]
            sentence += f" It crosses zero between {before} and {after}."
        elif lowest.variant not in (first.variant, last.variant):
            sentence += f" It is lowest at {lowest.variant}, where it is {amount(lowest.estimate)}."
        yield sentence
