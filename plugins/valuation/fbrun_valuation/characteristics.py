from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import Floats, Needs, NotApplicable, Panel, Sample, Standardized, Yearly, YearlyTest
from fbrun_valuation.deciles import Model, buy_and_hold
from fbrun_valuation.inputs import Valued

CHARACTERISTICS = (
    "beta",
    "size",
    "log_bm",
    "leverage",
    "idiosyncratic_volatility",
    "capex",
    "asset_growth",
    "scaled_accruals",
    "noa",
    "analyst_coverage",
    "analyst_dispersion",
    "smoothness",
    "accruals_quality",
)
_CONTROLS = CHARACTERISTICS[:3]
_ROWS_A_TERM = 5  # a year with fewer would add mostly noise to the average


@dataclass(frozen=True)
class Characteristics(Valued, YearlyTest):
    """Fama-MacBeth regressions of the implied cost of capital, and of next year's return, on firms' characteristics.

    The specs: `alone` and `returns`, on one at a time; `controlled`, with beta, size and log_bm; and `all`.
    Rates and characteristics both last, so the errors allow for slopes that drift. Slopes of returns do not.
    """

    of: tuple[str, ...] = ()
    """By default, those of the dissertation's thirteen that the data has."""
    model: Model = "composite"
    winsorize: Annotated[float, Field(ge=0, lt=0.5)] = 0.01
    """The share of each tail of a year's characteristics that is clipped."""

    question = "Which characteristics go with a high implied cost of capital?"
    side_by_side = False

    def needs(self) -> Needs:
        return self.valuation_needs(self.versus)

    def check(self, panel: Panel) -> None:
        super().check(panel)
        panel.require_numbers(self.of)

    def series(self, sample: Sample) -> Iterator[Yearly]:
        panel, year = sample.panel, sample.rows.origin.dt.year
        rates = self.rates_of(sample)[self.model]
        if not (names := list(self.of or filter(panel.has, CHARACTERISTICS))):
            raise NotApplicable("The data has none of the usual characteristics. Name some in characteristics.of.")
        if not self.of and (absent := [name for name in CHARACTERISTICS if name not in names]):
            panel.ledger.note(f"The data lacks these characteristics: {', '.join(absent)}.")
        values = pd.DataFrame({name: sample.numbers(name) for name in names})
        values = values.clip(
            *(values.groupby(year).transform("quantile", q) for q in (self.winsorize, 1 - self.winsorize))
        )
        controls = [name for name in _CONTROLS if name in names]

        # Each regression: its spec, outcome and regressors, and the terms to report.
        plans = [("alone", rates, [name], [name]) for name in names]
        if panel.has("return_1"):
            plans += [("returns", buy_and_hold(sample, 1), [name], [name]) for name in names]
        if controls:
            plans += [("controlled", rates, controls, controls)]
            plans += [("controlled", rates, [*controls, name], [name]) for name in names if name not in controls]
        for spec, outcome, regressors, terms in [*plans, ("all", rates, names, names)]:
            rows = np.column_stack([values[regressors], outcome])
            complete = ~np.isnan(rows).any(axis=1)
            years = {at: rows[own[complete[own]]] for at, own in year.groupby(year).indices.items()}
            years = {at: own for at, own in years.items() if len(own) >= _ROWS_A_TERM * (len(regressors) + 1)}
            fits = pd.DataFrame(map(_fit, years.values()), list(years), [*regressors, "fit"], float)
            n, step = (
                sum(map(len, years.values())),
                f"characteristics, {spec}, {terms[-1]}: a value missing, or too few",
            )
            panel.ledger.lose(sample.stage, step, len(rows) - n, n)
            for term in terms:
                claim = f"{term} does not go with the {'return' if spec == 'returns' else 'rate'} (slope 0)"
                signs = "the rate falls with it", "the rate rises with it"
                yield Yearly(
                    term,
                    fits[term],
                    n,
                    spec,
                    claim=claim,
                    signs=signs,
                    headline=spec == "alone",
                    adj_r2=fits.iloc[:, -1].mean(),
                    persistent=spec != "returns",
                )


def _fit(rows: Floats) -> Floats:
    """The slopes, NaN for any that the year cannot identify, and last the adjusted R-squared."""
    means = rows.mean(axis=0)
    factors = Standardized.factors(means, rows.std(axis=0))
    X, y = (rows[:, :-1] - means[:-1]) * factors[:-1], rows[:, -1] - means[-1]
    inverse = np.linalg.pinv(X, rcond=1e-9)
    slopes, own = inverse @ y, np.vecdot(inverse, X.T)
    unexplained = np.sum((y - X @ slopes) ** 2) / (len(y) - round(own.sum()) - 1)
    fit = 1 - unexplained * (len(y) - 1) / (y @ y) if factors[-1] else np.nan
    return np.append(np.where(own > 1 - 1e-6, slopes * factors[:-1], np.nan), fit)
