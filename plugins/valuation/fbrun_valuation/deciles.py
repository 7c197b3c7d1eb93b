import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import Field, PositiveInt

from fbrun import LEVEL, Chart, Needs, Plot, Sample, Series, Yearly, YearlyTest
from fbrun.calendar import MONTHLY
from fbrun.formatting import label
from fbrun_valuation.inputs import Valued
from fbrun_valuation.models import COMPOSITE, MODEL_LABELS
from fbrun_valuation.portfolios.realized import realized_returns
from fbrun_valuation.portfolios.sorting import mean_returns, quantiles_of

_DECILES = 10

Model = Literal["gordon", "gls", "ct", "mpeg", "oj", "composite"]


@dataclass(frozen=True)
class Deciles(Valued, YearlyTest):
    """Later returns of ten equal-weighted portfolios sorted on the implied cost of capital, and the 10-1 spread.

    Portfolios are formed from each month's origins, before any return is looked at. A return over n years is the
    realized column return_n, annualized. It also takes the options of `Valuation` and of `fbrun.YearlyTest`.

    Parameters
    ----------
    models : tuple of str
        The valuation models to sort on.
    years : tuple of int
        The holding periods.
    trim : float
        The share of each tail of a year's returns that is left out. It selects firms on what happened later.
    """

    models: Annotated[tuple[Model, ...], Field(min_length=1)] = ("composite",)
    years: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (1, 2, 3)
    trim: Annotated[float, Field(ge=0, lt=0.5)] = 0.0

    question = "Does the implied cost of capital predict returns?"
    heading = "Returns by decile"

    @property
    def labels(self) -> dict[str, str]:  # type: ignore[override]
        gaps = {"lower": "narrower spread", "higher": "wider spread"}
        return MODEL_LABELS | {f"{side} spread_{years}y": text for side, text in gaps.items() for years in self.years}

    def needs(self) -> Needs:
        return self.valuation_needs(self.versus)

    def series(self, sample: Sample) -> Iterator[Yearly]:
        held = [years for years in self.years if sample.panel.has(f"return_{years}")] or self.years[:1]
        returns = {years: (1 + buy_and_hold(sample, years)) ** (1 / years) - 1 for years in held}
        rates = self.rates_of(sample)
        origins = sample.rows.origin
        year = origins.dt.year
        for model in self.models:
            deciles = quantiles_of(rates[model], MONTHLY.period_of(origins), _DECILES)
            for years, values in returns.items():
                values = values.where(deciles.notna())
                kept = values.count()
                step = f"deciles of {model}: no rate, or no return_{years}"
                sample.panel.ledger.lose(sample.stage, step, len(values) - kept, kept)
                if self.trim:
                    values = _trimmed(values, year, self.trim)
                    step = f"deciles of {model}: return_{years} trimmed"
                    sample.panel.ledger.lose(sample.stage, step, kept - values.count(), values.count())
                means = mean_returns(values, year, deciles, _DECILES)
                n = values.count()
                yield Yearly(
                    f"spread_{years}y",
                    means[_DECILES] - means[1],
                    n=n,
                    spec=model,
                    overlap=years - 1,
                    claim="the highest and lowest deciles earn the same",
                    signs=("returns fall with the rate", "returns rise with the rate"),
                    compared=model == COMPOSITE,
                )
                for decile in means:
                    term = _decile_term(decile, years)
                    yield Yearly(term, means[decile], n=n, spec=model, overlap=years - 1, headline=False)

    def charts(self, estimates: pd.DataFrame, samples: Sequence[Sample]) -> Iterator[Chart]:
        model = self.models[-1]
        estimates = estimates[(estimates.spec == model) & (estimates.group == "all")]
        plots = []
        for years in sorted(set(self.years)):
            deciles = {_decile_term(decile, years): decile for decile in range(1, _DECILES + 1)}
            means = estimates[estimates.term.isin(list(deciles))]
            series = [
                Series(rows.term.map(deciles), rows.estimate, label=str(name), style="both")
                for name, rows in means.groupby("forecaster", sort=False)
            ]
            if series:
                plots.append(
                    Plot(
                        series,
                        f"{years}-year returns",
                        x_label=f"decile of the {MODEL_LABELS[model]} rate",
                        y_label="return a year",
                    )
                )
        if plots:
            yield Chart("deciles", "Mean returns after sorting on the implied cost of capital.", plots)

    def term_label(self, term: str) -> str:
        words = re.sub(r"^spread_(\d+)y", r"\1-year return of top less bottom", term)
        words = re.sub(r"^decile_(\d+)_(\d+)y", r"\2-year return of decile \1", words)
        if term.endswith("_difference"):
            words = f"difference in the {words.removesuffix('_difference')}"
        return label(term, words)

    def clause(self, row: Any) -> str:
        years = int(re.findall(r"\d+", row.term)[0])
        held = "over 1 year" if years == 1 else f"over {years} years"
        stands, size = row.p_value >= LEVEL, f"{100 * abs(row.estimate):.1f} percentage points a year"
        if not row.versus:
            if stands:
                return f"the top and bottom deciles' returns {held} did not differ significantly"
            return f"the top decile earned {size} {'more' if row.estimate > 0 else 'less'} than the bottom one {held}"
        if stands:
            return f"the spread in returns {held} did not differ significantly from that of {label(row.versus)}"
        side = "wider" if row.estimate > 0 else "narrower"
        return f"the spread in returns {held} was {size} {side} than that of {label(row.versus)}"

    def table_note(self) -> str:
        return "Firms are sorted into deciles of the implied cost of capital. Returns are annualized."


def _decile_term(decile: object, years: int) -> str:
    return f"decile_{decile}_{years}y"


def _trimmed(returns: pd.Series, year: pd.Series, share: float) -> pd.Series:
    lowest = returns.groupby(year).transform("quantile", share)
    highest = returns.groupby(year).transform("quantile", 1 - share)
    return returns.where(returns.between(lowest, highest))


def buy_and_hold(sample: Sample, years: int) -> pd.Series:
    return realized_returns(sample, f"return_{years}")
