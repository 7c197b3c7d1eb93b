"""Each regression's rows, with a Stata do-file and an R script that rerun it.

Users' labels stay in the data files. The scripts hold only names that are made here, of letters and digits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun import SolvedRegression
from fbrun.formatting import slug

_ABOUT = """\
Written by fbrun. Run it in this folder; index.csv says what each file is, and gives fbrun's own numbers.
y is the outcome, x_ marks a regressor and c_ a control. size is each row's likely size of error, and weight is
1 / size^2. In the headline, "weighted", an intercept that fbrun reports is the coefficient on size.
Every spec matches fbrun's defaults in slope and N. Standard errors match only for "within" on a panel, since here
they are only clustered by unit. All are least squares, so they do not give Fama-MacBeth slopes."""
_STATA_PACKAGES = ("require", "ftools", "reghdfe")  # reghdfe calls the other two, and ssc installs no dependencies
_R_OPENING = """\
library(fixest)
results <- NULL
rerun <- function(file, spec, group, formula, weights = NULL) {
  rows <- read.csv(file)
  if (group > 0) rows <- rows[rows$group == group, ]
  clusters <- if (length(unique(rows$unit)) > 1) ~unit else "hetero"
  fit <- feols(
    formula, rows, weights = weights, vcov = clusters, fixef.rm = "singleton", fixef.tol = 1e-10, notes = FALSE
  )
  term <- grep("x_", names(coef(fit)), value = TRUE)
  found <- data.frame(file, spec, group, term, estimate = coef(fit)[term], std_error = se(fit)[term], n = nobs(fit))
  results <<- rbind(results, found, make.row.names = FALSE)
}"""


@dataclass(frozen=True)
class _Regressor:
    column: str | None  # None for a constant
    by: str | None = None  # each value of this column has a coefficient of its own

    @property
    def r(self) -> str:
        if self.column is None:
            return f"factor({self.by})"
        return f"i({self.by}, {self.column})" if self.by else self.column

    @property
    def stata(self) -> str:
        if self.column is None:
            return f"i.{self.by}"
        return f"ibn.{self.by}#c.{self.column}" if self.by else self.column


@dataclass(frozen=True)
class _Command:
    spec: str
    regressors: list[_Regressor]
    effects: Sequence[str] = ()
    group: int = 0  # the one group that it runs on, counted from 1
    is_weighted: bool = False
    has_constant: bool = True


def stata_and_r(regressions: Sequence[SolvedRegression]) -> dict[str, bytes | pd.DataFrame]:
    if not regressions:
        return {}
    files: dict[str, bytes | pd.DataFrame] = {}
    r = [_comment("#"), _R_OPENING]
    stata = [_comment("*"), "", "* Install from SSC whatever is missing."]
    for package in _STATA_PACKAGES:
        stata += [f"capture which {package}", f"if _rc ssc install {package}"]
    index = []
    for number, regression in enumerate(regressions, start=1):
        file = f"{number:03}-{slug(' '.join(map(str, regression.key.values())))}.csv"
        names = _names(regression)
        files[f"sample/{file}"] = _rows(regression, names)
        stata += ["", f'import delimited "{file}", clear asdouble varnames(1) encoding(utf8) bindquote(strict)']
        commands = list(_commands(regression, list(names.values())))
        r += [_r(file, command) for command in commands]
        stata += [_stata(command, clustered=regression.shape != "series") for command in commands]
        index.append(_index(regression, file, names, specs={command.spec for command in commands}))
    r.append("print(results, digits = 10)")
    files["sample/rerun.R"] = "\n".join([*r, ""]).encode()
    files["sample/rerun.do"] = "\n".join([*stata, ""]).encode()
    files["sample/index.csv"] = pd.concat(index, ignore_index=True)
    return files


def _comment(mark: str) -> str:
    return "\n".join(f"{mark} {line}" for line in _ABOUT.splitlines())


def _names(regression: SolvedRegression) -> dict[str, str]:
    """Controls first: of collinear regressors, fbrun drops the later ones, and so do R and Stata."""
    names: dict[str, str] = {}
    for prefix, terms in (("c", regression.controls), ("x", regression.slopes)):
        for term in terms:
            name = f"{prefix}_{slug(term).replace('-', '_').lower()[:24]}"
            names[term] = f"{name}_{len(names)}" if name in names.values() else name
    return names


def _rows(regression: SolvedRegression, names: dict[str, str]) -> pd.DataFrame:
    """Units, periods, groups and cells are counted from 1, as R and Stata count."""
    rows, layers = regression.rows, regression.layers
    labels = ["entity", "author"] if rows.author.notna().any() else ["entity"]
    table = rows[[*labels, "origin", "target"]].astype(dict.fromkeys(labels, "str"))
    table = table.assign(unit=rows.unit + 1, period=rows.period + 1)
    if regression.groups is not None:
        table["group"] = rows.group + 1
    if layers > 1:  # stacked regressions have their own effects
        table["unit_layer"] = table.unit * layers + rows.layer
        table["period_layer"] = table.period * layers + rows.layer
    if _has_cells(regression):
        table["cell"] = rows.group.astype(np.int64) * layers + rows.layer + 1
    table = table.assign(size=regression.sizes, weight=regression.sizes**-2)
    regressors = {**regression.controls, **regression.slopes}
    return table.assign(y=regression.outcome, **{name: regressors[term] for term, name in names.items()})


def _has_cells(regression: SolvedRegression) -> bool:
    return regression.groups is not None or regression.layers > 1


def _commands(regression: SolvedRegression, columns: list[str]) -> Iterator[_Command]:
    by_group = regression.groups is not None
    slopes = [_Regressor(column, "group" if by_group else None) for column in columns]
    yield _headline(regression, slopes)

    unit, period = ("unit_layer", "period_layer") if regression.layers > 1 else ("unit", "period")
    if regression.shape == "panel":
        yield _Command("time", slopes, [period, "cell"] if by_group else [period])
    if regression.shape != "series":
        effects = [unit, period] if regression.shape == "panel" else [unit]
        for group in np.unique(regression.rows.group).tolist():
            yield _Command("within", [_Regressor(column) for column in columns], effects, group + 1 if by_group else 0)


def _headline(regression: SolvedRegression, slopes: list[_Regressor]) -> _Command:
    """Cells get dummies, and are not absorbed: that would drop a cell of one row, which fbrun counts."""
    cell = "cell" if _has_cells(regression) else None
    has_sizes = len(regression.sizes) > 0 and bool(np.ptp(regression.sizes) > 1e-12)
    has_constant = has_sizes and not regression.intercept  # equal sizes are themselves the constant
    regressors = [_Regressor("size", cell), *slopes]
    if has_constant and cell:
        regressors.insert(0, _Regressor(None, cell))
    return _Command(regression.headline, regressors, is_weighted=True, has_constant=has_constant)


def _r(file: str, command: _Command) -> str:
    formula = " + ".join(regressor.r for regressor in command.regressors)
    if not command.has_constant:
        formula = f"0 + {formula}"
    if command.effects:
        formula += f" | {' + '.join(command.effects)}"
    weights = ", weights = ~weight" if command.is_weighted else ""
    return f'rerun("{file}", "{command.spec}", {command.group}, y ~ {formula}{weights})'


def _stata(command: _Command, clustered: bool) -> str:
    variables = " ".join(regressor.stata for regressor in command.regressors)
    if command.group:
        variables += f" if group == {command.group}"
    if command.is_weighted:
        variables += " [aweight = weight]"
    options = f"vce({'cluster unit' if clustered else 'robust'})"
    if command.effects:
        return f"reghdfe y {variables}, absorb({' '.join(command.effects)}) {options}  // {command.spec}"
    if not command.has_constant:
        options = f"noconstant {options}"
    return f"regress y {variables}, {options}  // {command.spec}"


def _index(regression: SolvedRegression, file: str, names: dict[str, str], specs: set[str]) -> pd.DataFrame:
    rows = regression.estimates
    rows = rows[rows.term.isin(regression.slopes) & rows.spec.isin(specs)]
    group_number: pd.Series | int = 0
    if regression.groups is not None:
        rows = rows[rows.group.isin(regression.groups)]
        group_number = rows.group.map({label: number for number, label in enumerate(regression.groups, start=1)})
    about = {"file": file, **regression.key, "group_number": group_number, "variable": rows.term.map(names)}
    return pd.DataFrame(about).join(rows[["group", "spec", "term", "estimate", "std_error", "n"]])
