from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import LEVEL, Floats, Needs, NotApplicable, Panel, Sample, Standardized, Yearly, YearlyTest
from fbrun.formatting import amount
from fbrun_valuation.deciles import Model, buy_and_hold
from fbrun_valuation.inputs import Valued

CHARACTERISTIC_LABELS = {
    "beta": "beta",
    "size": "size",
    "log_bm": "log book to market",
    "leverage": "leverage",
    "idiosyncratic_volatility": "idiosyncratic volatility",
    "capex": "capital expenditure",
    "asset_growth": "asset growth",
    "scaled_accruals": "accruals",
    "noa": "net operating assets",
    "analyst_coverage": "analyst coverage",
    "analyst_dispersion": "analyst dispersion",
    "smoothness": "earnings smoothness",
    "accruals_quality": "accruals quality",
}
CHARACTERISTICS = tuple(CHARACTERISTIC_LABELS)
_CONTROLS = CHARACTERISTICS[:3]
_ROWS_A_TERM = 5  # a year with fewer would add mostly noise to the average


class _Regression(NamedTuple):
    spec: str
    outcome: pd.Series
    regressors: list[str]
    reported: list[str]


@dataclass(frozen=True)
class Characteristics(Valued, YearlyTest):
    """Fama-MacBeth regressions of the implied cost of capital, and of next year's return, on firms' characteristics.

    The specs `alone` and `returns` take one characteristic at a time, `controlled` adds beta, size and log_bm, and
    `all` takes them together. Rates and characteristics both persist, so the standard errors for the rate allow
    for slopes that drift. It also takes the options of `Valuation` and of `fbrun.YearlyTest`.

    Parameters
    ----------
    of : tuple of str
        The characteristics. By default, those of the dissertation's thirteen that the data has.
    model : str
        The valuation model whose rate is explained.
    winsorize : float
        The share of each tail of a year's characteristics that is clipped.
    """

    of: tuple[str, ...] = ()
    model: Model = "composite"
    winsorize: Annotated[float, Field(ge=0, lt=0.5)] = 0.01

    question = "Which characteristics go with a high implied cost of capital?"
    heading = "Rates on characteristics"
    labels = CHARACTERISTIC_LABELS | {
        "returns": "next year's return, alone",
        "controlled": "with beta, size and book to market",
        "all": "all together",
    }
    side_by_side = False

    def needs(self) -> Needs:
        return self.valuation_needs(self.versus)

    def check(self, panel: Panel) -> None:
        super().check(panel)
        panel.require_numbers(self.of)

    def series(self, sample: Sample) -> Iterator[Yearly]:
        year = sample.rows.origin.dt.year
        rates = self.rates_of(sample)[self.model]
        names = self._names(sample.panel)
        values = pd.DataFrame({name: sample.numbers(name) for name in names})
        lowest = values.groupby(year).transform("quantile", self.winsorize)
        highest = values.groupby(year).transform("quantile", 1 - self.winsorize)
        values = values.clip(lowest, highest)
        for regression in _regressions(sample, rates, names):
            yield from _yearly_slopes(sample, regression, values, year)

    def _names(self, panel: Panel) -> list[str]:
        if self.of:
            return list(self.of)
        names = [name for name in CHARACTERISTICS if panel.has(name)]
        if not names:
            raise NotApplicable("The data has none of the usual characteristics. Name some in characteristics.of.")
        absent = [name for name in CHARACTERISTICS if name not in names]
        if absent:
            panel.ledger.note(f"The data lacks these characteristics: {', '.join(absent)}.")
        return names

    def clause(self, row: Any) -> str:
        if row.p_value >= LEVEL:
            return f"the rate did not vary significantly with {self.term_label(row.term)}"
        moved = "rose" if row.estimate > 0 else "fell"
        return f"the rate {moved} by {amount(abs(row.estimate))} for each unit of {self.term_label(row.term)}"

    def table_note(self) -> str:
        return "Each slope is the mean of yearly regressions of the implied cost of capital."


def _regressions(sample: Sample, rates: pd.Series, names: list[str]) -> list[_Regression]:
    regressions = [_Regression("alone", rates, [name], reported=[name]) for name in names]
    if sample.panel.has("return_1"):
        returns = buy_and_hold(sample, 1)
        regressions += [_Regression("returns", returns, [name], reported=[name]) for name in names]
    controls = [name for name in _CONTROLS if name in names]
    if controls:
        regressions.append(_Regression("controlled", rates, controls, reported=controls))
        for name in names:
            if name not in controls:
                regressions.append(_Regression("controlled", rates, [*controls, name], reported=[name]))
    regressions.append(_Regression("all", rates, names, reported=names))
    return regressions


def _yearly_slopes(sample: Sample, regression: _Regression, values: pd.DataFrame, year: pd.Series) -> Iterator[Yearly]:
    spec, outcome, regressors, reported = regression
    rows = np.column_stack([values[regressors], outcome])
    complete = ~np.isnan(rows).any(axis=1)
    by_year = {}
    for label, positions in year.groupby(year).indices.items():
        usable = positions[complete[positions]]
        if len(usable) >= _ROWS_A_TERM * (len(regressors) + 1):
            by_year[label] = rows[usable]
    fits = pd.DataFrame(map(_fit, by_year.values()), index=list(by_year), columns=[*regressors, "fit"], dtype=float)
    n = sum(map(len, by_year.values()))
    step = f"characteristics, {spec}, {reported[-1]}: a value missing, or too few"
    sample.panel.ledger.lose(sample.stage, step, len(rows) - n, n)
    explained = "return" if spec == "returns" else "rate"
    for term in reported:
        yield Yearly(
            term,
            fits[term],
            n=n,
            spec=spec,
            claim=f"{term} does not go with the {explained} (slope 0)",
            signs=("the rate falls with it", "the rate rises with it"),
            headline=spec == "alone",
            adj_r2=fits.iloc[:, -1].mean(),
            persistent=spec != "returns",
        )


def _fit(rows: Floats) -> Floats:
    """Regress the last column on the others. Returns the slopes, NaN if unidentified, and the adjusted R-squared."""
    means = rows.mean(axis=0)
    factors = Standardized.factors(means, rows.std(axis=0))
    X = (rows[:, :-1] - means[:-1]) * factors[:-1]
    y = rows[:, -1] - means[-1]
    inverse = np.linalg.pinv(X, rcond=1e-9)
    slopes = inverse @ y
    # The diagonal of pinv(X) X is 1 for a slope that is identified, and it sums to the rank.
    diagonal = np.vecdot(inverse, X.T)
    unexplained = np.sum((y - X @ slopes) ** 2) / (len(y) - round(diagonal.sum()) - 1)
    adj_r2 = 1 - unexplained * (len(y) - 1) / (y @ y) if factors[-1] else np.nan
    return np.append(np.where(diagonal > 1 - 1e-6, slopes * factors[:-1], np.nan), adj_r2)
