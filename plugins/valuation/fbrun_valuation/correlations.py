from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import pandas as pd

from fbrun import EfficiencyTest, Estimate, Needs, NotApplicable, Sample
from fbrun_valuation.inputs import Valued
from fbrun_valuation.models import COMPOSITE, MODEL_LABELS, MODELS
from fbrun_valuation.yields import YEARS, earnings_yields

_FEWEST = 10
_LABELS = MODEL_LABELS | {f"e{years}": f"year {years}" for years in YEARS}


@dataclass(frozen=True)
class Correlations(Valued, EfficiencyTest):
    """Correlations among the implied costs of capital, each pair on all the rows that have both.

    It also takes the options of `Valuation`.

    Parameters
    ----------
    versus : str, optional
        Also correlate with this forecaster's rates, in the terms versus_gordon and so on.
    method : {"pearson", "spearman"}
        The kind of correlation.
    of : {"rates", "forecasts"}
        `forecasts` correlates the forecasts for three years instead, over market equity.
    """

    versus: str | None = None
    method: Literal["pearson", "spearman"] = "pearson"
    of: Literal["rates", "forecasts"] = "rates"

    question = "Do the valuation models agree?"
    heading = "Correlations between models"
    labels = _LABELS | {f"versus_{name}": f"rival's {text}" for name, text in _LABELS.items()}
    side_by_side = True

    def needs(self) -> Needs:
        needs = self.valuation_needs(self.versus)
        return needs if self.of == "rates" else replace(needs, further_horizons=(1, 2))

    def run(self, sample: Sample) -> Iterator[Estimate]:
        values = self._values(sample)
        estimates = list(self._pairs(values, values.columns, values.columns))
        if not estimates:
            raise NotApplicable(f"No model has {_FEWEST} different rates. The test icc says why.")
        yield from estimates
        if self.versus and self.versus != sample.forecaster:
            ours, theirs = sample.paired(self.versus)
            others = self._values(replace(sample, forecaster=self.versus, rows=theirs)).add_prefix("versus_")
            both = self._values(replace(sample, rows=ours)).join(others)
            for estimate in self._pairs(both, values.columns, others.columns):
                yield replace(estimate, versus=self.versus)

    def table_note(self) -> str:
        return f"{self.method.capitalize()} correlations of the {self.of}, each on all the rows that have both."

    def _values(self, sample: Sample) -> pd.DataFrame:
        return self.rates_of(sample)[[*MODELS, COMPOSITE]] if self.of == "rates" else earnings_yields(sample)

    def _pairs(self, values: pd.DataFrame, specs: Iterable[str], terms: Iterable[str]) -> Iterator[Estimate]:
        present = values.notna().astype(int)
        correlations = values.corr(self.method, min_periods=_FEWEST)
        counts = present.T @ present
        for spec, term in product(specs, terms):
            value = correlations[spec][term]
            if pd.notna(value):
                yield Estimate(spec=spec, term=term, estimate=value, n=int(counts[spec][term]))
