"""Each regression's rows, with a Stata do-file and an R script that rerun it.

Users' labels stay in the data files. The scripts hold only names that are made here, of letters and digits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun.base.disk import slug
from fbrun.regression.terms import Regression, Terms
from fbrun.report.output import Content

_ABOUT = """\
Written by fbrun. Run it in this folder; index.csv says what each file is, and gives fbrun's own numbers.
y is the outcome, x_ marks a regressor and c_ a control. The specs with entity effects match fbrun's defaults in
slope, standard error and N. The others match in slope and N, since here they are only clustered by unit."""
_R_OPENING = """\
library(fixest)
results <- NULL
rerun <- function(file, spec, group, formula) {
  rows <- read.csv(file)
  if (group > 0) rows <- rows[rows$group == group, ]
  clusters <- if (length(unique(rows$unit)) > 1) ~unit else "hetero"
  fit <- feols(formula, rows, vcov = clusters, fixef.rm = "singleton", fixef.tol = 1e-10, notes = FALSE)
  term <- grep("x_", names(coef(fit)), value = TRUE)
  found <- data.frame(file, spec, group, term, estimate = coef(fit)[term], std_error = se(fit)[term], n = nobs(fit))
  results <<- rbind(results, found, make.row.names = FALSE)
}"""


@dataclass(frozen=True)
class Run:
    """A regression that a cell of the grid ran."""

    key: dict[str, object]
    regression: Regression
    grouped: bool
    estimates: pd.DataFrame


@dataclass(frozen=True)
class _Command:
    spec: str
    effects: list[str]
    group: int = 0  # the one group that it runs on, counted from 1
    by_group: bool = False  # every group at once, each with its own slopes


def files(runs: Sequence[Run]) -> dict[str, Content]:
    """Means, which have no regressor, are left out."""
    made: dict[str, Content] = {}
    r, stata, index = [_comment("#"), _R_OPENING], [_comment("*"), "* It needs reghdfe: ssc install reghdfe"], []
    for number, run in enumerate((run for run in runs if run.regression.slopes), start=1):
        terms = Terms.of(run.regression, run.grouped)
        name = f"{number:03}-{slug(' '.join(map(str, run.key.values())))}.csv"
        columns = _names(run.regression)
        made[f"sample/{name}"] = _rows(terms, columns, run.grouped)
        stata += ["", f'import delimited "{name}", clear asdouble varnames(1) encoding(utf8) bindquote(strict)']
        for command in _commands(terms, run.grouped):
            r.append(_r(name, command, list(columns.values())))
            stata.append(_stata(command, list(columns.values()), terms.design.layout.shape != "series"))
        index.append(_index(run, name, columns, terms.groups))
    if not index:
        return {}
    scripts = {"rerun.R": [*r, "print(results, digits = 10)"], "rerun.do": stata}
    made |= {f"sample/{name}": "\n".join([*lines, ""]).encode() for name, lines in scripts.items()}
    return made | {"sample/index.csv": pd.concat(index, ignore_index=True)}


def _comment(mark: str) -> str:
    return "\n".join(f"{mark} {line}" for line in _ABOUT.splitlines())


def _names(regression: Regression) -> dict[str, str]:
    """Controls first: of collinear regressors, fbrun drops the later ones, and so do R and Stata."""
    names: dict[str, str] = {}
    for prefix, terms in (("c", regression.controls), ("x", regression.slopes)):
        for term in terms:
            name = f"{prefix}_{slug(term).replace('-', '_').lower()[:24]}"
            names[term] = name + f"_{len(names)}" * (name in names.values())
    return names


def _rows(terms: Terms, names: dict[str, str], grouped: bool) -> pd.DataFrame:
    regression, layout = terms.regression, terms.design.layout
    rows, variables = regression.rows[terms.kept], {**regression.controls, **regression.slopes}
    table = rows[["entity", *["author"] * bool(rows.author.notna().any()), "origin", "target"]]
    table = table.astype({name: "str" for name in ("entity", "author") if name in table})
    table = table.assign(unit=layout.entity + 1, period=layout.time - layout.time.min() + 1)
    if grouped:
        table["group"] = layout.group + 1
    if layout.layers > 1:  # stacked regressions have their own effects
        stacked = {f"{name}_layer": table[name] * layout.layers + layout.layer for name in ("unit", "period")}
        table = table.assign(**stacked)
    if grouped or layout.layers > 1:
        table["cell"] = layout.group.astype(np.int64) * layout.layers + layout.layer + 1
    columns = {"y": regression.outcome, **{name: variables[term] for term, name in names.items()}}
    return table.assign(**{name: values.to_numpy(np.float64)[terms.kept] for name, values in columns.items()})


def _commands(terms: Terms, grouped: bool) -> Iterator[_Command]:
    layout = terms.design.layout
    unit, period = (name + "_layer" * (layout.layers > 1) for name in ("unit", "period"))
    headline = terms.regression.headline(layout.shape)
    intercepts = ["cell"] * (grouped or layout.layers > 1)
    yield _Command(headline, [period] * (headline == "time") + intercepts, by_group=grouped)
    if layout.shape != "series":
        for group in np.unique(layout.group).tolist():
            yield _Command("within", [unit, *[period] * (layout.shape == "panel")], (group + 1) * grouped)


def _r(file: str, command: _Command, regressors: list[str]) -> str:
    formula = " + ".join(f"i(group, {name})" if command.by_group else name for name in regressors)
    effects = f" | {' + '.join(command.effects)}" * bool(command.effects)
    return f'rerun("{file}", "{command.spec}", {command.group}, y ~ {formula}{effects})'


def _stata(command: _Command, regressors: list[str], clustered: bool) -> str:
    variables = " ".join(f"i.group#c.{name}" if command.by_group else name for name in regressors)
    chosen, errors = f" if group == {command.group}" * bool(command.group), "cluster unit" if clustered else "robust"
    program, absorb = ("reghdfe", f"absorb({' '.join(command.effects)}) ") if command.effects else ("regress", "")
    return f"{program} y {variables}{chosen}, {absorb}vce({errors})  // {command.spec}"


def _index(run: Run, file: str, names: dict[str, str], groups: list[str]) -> pd.DataFrame:
    rows = run.estimates
    rows = rows[rows.term.isin(run.regression.slopes) & (rows.headline | (rows.spec == "within"))]
    numbers = {label: number for number, label in enumerate(groups, start=1)}
    rows = rows[rows.group.isin(groups)] if run.grouped else rows
    where = {"file": file, **run.key, "group_number": rows.group.map(numbers) if run.grouped else 0}
    return pd.DataFrame({**where, "variable": rows.term.map(names)}).join(
        rows[["group", "spec", "term", "estimate", "std_error", "n"]]
    )
