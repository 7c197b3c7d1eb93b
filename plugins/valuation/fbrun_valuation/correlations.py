from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import pandas as pd

from fbrun import EfficiencyTest, Estimate, Needs, NotApplicable, Sample
from fbrun_valuation.inputs import Valued
from fbrun_valuation.models import COMPOSITE, MODELS
from fbrun_valuation.yields import earnings_yields

_FEWEST = 10


@dataclass(frozen=True)
class Correlations(Valued, EfficiencyTest):
    """Correlations among the implied costs of capital, each pair on all the rows that have both."""

    versus: str | None = None
    """Also correlate with this forecaster's rates, in the terms versus_gordon and so on."""
    method: Literal["pearson", "spearman"] = "pearson"
    of: Literal["rates", "forecasts"] = "rates"
    """`forecasts` correlates those for three years instead, over market equity."""

    question = "Do the valuation models agree?"
    side_by_side = True

    def needs(self) -> Needs:
        needs = self.valuation_needs(self.versus)
        return needs if self.of == "rates" else replace(needs, further_horizons=(1, 2))

    def run(self, sample: Sample) -> Iterator[Estimate]:
        own = self._values(sample)
        if not (found := list(self._pairs(own, own.columns, own.columns))):
            raise NotApplicable(f"No model has {_FEWEST} different rates. The test icc says why.")
        yield from found
        if self.versus and self.versus != sample.forecaster:
            ours, theirs = sample.paired(self.versus)
            others = self._values(replace(sample, forecaster=self.versus, rows=theirs)).add_prefix("versus_")
            both = self._values(replace(sample, rows=ours)).join(others)
            yield from (replace(each, versus=self.versus) for each in self._pairs(both, own.columns, others.columns))

    def _values(self, sample: Sample) -> pd.DataFrame:
        return self.rates_of(sample)[[*MODELS, COMPOSITE]] if self.of == "rates" else earnings_yields(sample)

    def _pairs(self, values: pd.DataFrame, specs: Iterable[str], terms: Iterable[str]) -> Iterator[Estimate]:
        present = values.notna().astype(int)
        correlations, counts = values.corr(self.method, min_periods=_FEWEST), present.T @ present
        for spec, term in product(specs, terms):
            if pd.notna(value := correlations[spec][term]):
                yield Estimate(spec=spec, term=term, estimate=value, n=int(counts[spec][term]))
