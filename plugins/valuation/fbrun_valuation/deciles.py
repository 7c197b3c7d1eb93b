from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from fbrun import Chart, Needs, NotApplicable, Plot, Sample, Series, Yearly, YearlyTest
from fbrun_valuation.inputs import Valued
from fbrun_valuation.models import COMPOSITE

_DECILES = 10

Model = Literal["gordon", "gls", "ct", "mpeg", "oj", "composite"]


@dataclass(frozen=True)
class Deciles(Valued, YearlyTest):
    """Later returns of ten equal-weighted portfolios sorted on the implied cost of capital, and the 10-1 spread.

    Portfolios are formed from each month's origins, before any return is looked at. A return over n years is the
    realized column return_n, annualized.
    """

    models: Annotated[tuple[Model, ...], Field(min_length=1)] = ("composite",)
    years: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (1, 2, 3)
    trim: Annotated[float, Field(ge=0, lt=0.5)] = 0.0
    """The share of each tail of a year's returns that is left out. It selects firms on what happened later."""

    question = "Does the implied cost of capital predict returns?"

    def needs(self) -> Needs:
        return self.valuation_needs(self.versus)

    def series(self, sample: Sample) -> Iterator[Yearly]:
        held = [years for years in self.years if sample.panel.has(f"return_{years}")] or self.years[:1]
        returns = {years: (1 + buy_and_hold(sample, years)) ** (1 / years) - 1 for years in held}
        rates, origins = self.rates_of(sample), sample.rows.origin
        year = origins.dt.year
        for model in self.models:
            cross_sections = rates[model].groupby([year, origins.dt.month])
            sizes = cross_sections.transform("count")
            deciles = np.ceil(_DECILES * cross_sections.rank() / sizes).where(sizes >= _DECILES)
            for years, values in returns.items():
                values = values.where(deciles.notna())
                kept, step = values.count(), f"deciles of {model}: no rate, or no return_{years}"
                sample.panel.ledger.lose(sample.stage, step, len(values) - kept, kept)
                if self.trim:
                    values = _trimmed(values, year, self.trim)
                    step = f"deciles of {model}: return_{years} trimmed"
                    sample.panel.ledger.lose(sample.stage, step, kept - values.count(), values.count())
                means = values.groupby([year, deciles]).mean().unstack().reindex(columns=range(1, _DECILES + 1))
                about = values.count(), model, years - 1
                claim, signs = (
                    "the highest and lowest deciles earn the same",
                    ("returns fall with the rate", "returns rise with the rate"),
                )
                yield Yearly(
                    f"spread_{years}y", means[_DECILES] - means[1], *about, claim, signs, compared=model == COMPOSITE
                )
                for decile in means:
                    yield Yearly(f"decile_{decile}_{years}y", means[decile], *about, headline=False)

    def charts(self, estimates: pd.DataFrame, samples: Sequence[Sample]) -> Iterator[Chart]:
        rows = estimates.join(estimates.term.str.extract(r"decile_(?P<decile>\d+)_(?P<years>\d+)y"))
        rows = rows[(rows.spec == self.models[-1]) & (rows.group == "all")].dropna(subset="decile")
        plots = [
            Plot(
                [
                    Series(own.decile.astype(int), own.estimate, str(name), "both")
                    for name, own in same.groupby("forecaster", sort=False)
                ],
                f"{years}-year returns",
                f"decile of {self.models[-1]}",
                "return a year",
            )
            for years, same in rows.groupby("years")
        ]
        if plots:
            yield Chart("deciles", "Mean returns after sorting on the implied cost of capital.", plots)


def _trimmed(returns: pd.Series, year: pd.Series, share: float) -> pd.Series:
    by_year = returns.groupby(year)
    return returns.where(
        returns.between(by_year.transform("quantile", share), by_year.transform("quantile", 1 - share))
    )


def buy_and_hold(sample: Sample, years: int) -> pd.Series:
    returns = sample.realized(f"return_{years}")
    if (returns < -1).any():
        raise NotApplicable(f"return_{years} has values below -1. Give returns as decimals, with missing codes blank.")
    return returns
