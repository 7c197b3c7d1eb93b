"""A sweep's table and figures: each test's chosen term against the option, as in the paper's Table 6 and Figure 2."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fbrun.contracts.charts import Chart, Plot, Series
from fbrun.contracts.estimate import ALL
from fbrun.contracts.exhibits import Exhibit, TextTable
from fbrun.contracts.test import EfficiencyTest
from fbrun.contracts.variant import Sweep
from fbrun.formatting import number, starred, whole, with_t
from fbrun.report.tables import WITH_T


def sweep_exhibits(
    estimates: pd.DataFrame, tests: Mapping[str, EfficiencyTest], lineup: Sequence[str], sweeps: Mapping[str, Sweep]
) -> Iterator[Exhibit]:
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
        yield _exhibit(f"Sweep of {key}", sweep, rows)


def _exhibit(title: str, sweep: Sweep, rows: pd.DataFrame) -> Exhibit:
    option, headlines = sweep[0].option, rows[rows.headline]
    direction = f"higher is {sweep.raising} regularized" if sweep.raising else ""
    table = _table(title, option, direction, rows)
    charts = list(_charts(title, f"{option} ({direction})" if direction else option, headlines))
    return Exhibit(title, [table], charts, findings=list(_findings(option, headlines)), brief=[table])


def _charts(title: str, option: str, rows: pd.DataFrame) -> Iterator[Chart]:
    values = pd.to_numeric(rows.variant, errors="coerce")
    rows = rows.assign(x=values).sort_values("x") if values.notna().all() else rows.assign(x=rows.variant)
    rows["line"] = "horizon " + rows.horizon.astype("str") + (", " + rows.group).where(rows.group != ALL, "")
    terms = {f"{test}: {term}": same for (test, term), same in rows.groupby(["test", "term"], sort=False)}
    plots = []
    for term, same in terms.items():
        lines = [
            Series(own.x, own.estimate, str(line), "both", own.conf_low, own.conf_high)
            for line, own in same.groupby("line")
        ]
        plots.append(Plot(lines, x_label=option, y_label=term, level=0 if same.conf_low.notna().any() else None))
    yield Chart(title, f"{title}, with 95% intervals where tested.", plots)
    if len(terms) == 2:
        tested, other = sorted(terms, key=lambda term: bool(terms[term].conf_low.isna().all()))
        pairs = terms[tested].merge(terms[other], on=["line", "variant"], suffixes=("", "_other"))
        series = [
            Series(own.estimate, own.estimate_other, str(line), "both", tags=_ends(own.variant))
            for line, own in pairs.groupby("line")
        ]
        if series:
            caption = f"The bias-accuracy frontier: each point is a value of {option}."
            yield Chart(f"{title} frontier", caption, [Plot(series, x_label=tested, y_label=other)])


def _ends(labels: pd.Series) -> list[str]:
    return [label if number in (0, len(labels) - 1) else "" for number, label in enumerate(labels)]


def _table(title: str, option: str, direction: str, rows: pd.DataFrame) -> TextTable:
    lines: dict[tuple[Any, ...], dict[str, str]] = {}
    row: Any
    for row in rows.sort_values(["horizon", "split", "group"], kind="stable").itertuples():
        group = "" if row.group == ALL else f"{row.split}: {row.group}"
        line = lines.setdefault((row.horizon, group, row.variant), {"Horizon": str(row.horizon), "Group": group})
        line[option] = row.variant
        if row.headline:
            line[f"{row.test} {row.term}"] = with_t(row) if row.hypothesis else starred(row)
            line[f"N {row.test}"] = whole(row.n)
        elif row.spec == "within":
            line[f"{row.test} within"] = with_t(row)
    cells = pd.DataFrame(lines.values()).fillna("")
    notes = [
        *([f"{option}: {direction}."] if direction else []),
        WITH_T,
        "within has entity effects, as published tables do, and is biased on short panels.",
    ]
    return TextTable(title, cells.loc[:, (cells != "").any()], frozenset(cells.columns[2:]), notes)


def _findings(option: str, headlines: pd.DataFrame) -> Iterator[str]:
    ungrouped = headlines[headlines.group == ALL]
    for (horizon, test, term), rows in ungrouped.groupby(["horizon", "test", "term"], sort=False):
        first, last, lowest = rows.iloc[0], rows.iloc[-1], rows.iloc[int(rows.estimate.argmin())]
        inside = ""
        if lowest.variant not in (first.variant, last.variant):
            inside = f", and is lowest at {lowest.variant} ({number(lowest.estimate)})"
        yield (
            f"At horizon {horizon}, {test}'s {term} goes from {number(first.estimate)} at {option}={first.variant} to "
            f"{number(last.estimate)} at {last.variant}{inside}."
        )
