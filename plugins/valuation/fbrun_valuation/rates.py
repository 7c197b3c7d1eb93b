from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from fbrun import EfficiencyTest, Estimate, Needs, Sample
from fbrun.formatting import number
from fbrun_valuation.inputs import Valued
from fbrun_valuation.models import COMPOSITE, MODELS

FILE = "icc.parquet"


@dataclass(frozen=True)
class Rates(Valued, EfficiencyTest):
    """Each model's implied cost of capital, and the share of rows that it fails on, by reason. Writes icc.parquet.

    It takes the options of `Valuation`.
    """

    question = "What discount rates do the forecasts imply?"
    side_by_side = True

    def needs(self) -> Needs:
        return self.valuation_needs()

    def run(self, sample: Sample) -> Iterator[Estimate]:
        rates = self.rates_of(sample)
        for model in (*MODELS, COMPOSITE):
            solved = rates[model].dropna()
            shares = rates[f"{model}_reason"].value_counts(normalize=True, sort=False)
            values = {"mean": solved.mean(), "median": solved.median(), "failed": 1 - shares[""]}
            for term, value in values.items():
                if pd.notna(value):
                    yield Estimate(spec=model, term=term, estimate=value, n=len(solved))
            failures = shares.drop("")
            for reason, share in failures[failures > 0].items():
                yield Estimate(spec=model, term=f"failed: {reason}", headline=False, estimate=share, n=len(rates))
        for year, median in rates[COMPOSITE].groupby(sample.rows.origin.dt.year).median().dropna().items():
            yield Estimate(period=str(year), spec=COMPOSITE, term="median", headline=False, estimate=median)

    def findings(self, headlines: pd.DataFrame) -> list[str]:
        sentences = []
        for (name, group), rows in headlines.groupby(["forecaster", "group"], sort=False):
            failed = rows[rows.term == "failed"].set_index("spec").estimate
            median = rows.estimate[(rows.term == "median") & (rows.spec == COMPOSITE)].max()
            shares = ", ".join(f"{model} {share:.0%}" for model, share in failed.items())
            who = name if group == "all" else f"{name} ({group})"
            sentences.append(
                f"{who} implies a median rate of {number(median) or 'nothing'}. Rows with no rate: {shares}."
            )
        return sentences

    def files(self, samples: Sequence[Sample]) -> dict[str, pd.DataFrame]:
        parts = []
        for sample in samples:
            key_columns = ["entity", "origin"]
            if sample.panel.dataset.author:
                key_columns.append("author")
            keys = sample.rows[key_columns]
            parts.append(pd.DataFrame({"forecaster": sample.forecaster, **keys, **self.rates_of(sample)}))
        table = pd.concat(parts, ignore_index=True)
        return {FILE: table.astype(dict.fromkeys(table.select_dtypes("category"), "str"))}
