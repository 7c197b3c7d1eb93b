from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd
from scipy import special

from fbrun import EfficiencyTest, Estimate, Needs, Sample
from fbrun.formatting import label
from fbrun_valuation.inputs import Valued
from fbrun_valuation.models import COMPOSITE, MODEL_LABELS, MODELS

FILE = "icc.parquet"
_LARGE_SHIFT = 0.15  # in the share of a year's composites that a model enters
_BY_CHANCE = 0.001
_FEWEST = 20  # composites in a year


@dataclass(frozen=True)
class Rates(Valued, EfficiencyTest):
    """Each model's implied cost of capital, and the share of rows that it fails on, by reason. Writes icc.parquet.

    It takes the options of `Valuation`.
    """

    question = "What discount rates do the forecasts imply?"
    heading = "Implied cost of capital"
    labels = MODEL_LABELS | {"mean": "mean", "median": "median", "failed": "share with no rate"}
    side_by_side = True

    def needs(self) -> Needs:
        return self.valuation_needs()

    def run(self, sample: Sample) -> Iterator[Estimate]:
        rates = self.rates_of(sample)
        years = sample.rows.origin.dt.year
        entered = rates.loc[rates[COMPOSITE].notna(), list(MODELS)].notna().groupby(years)
        change = _change_in_mix(entered.mean(), entered.size())
        for model in (*MODELS, COMPOSITE):
            solved = rates[model].dropna()
            shares = rates[f"{model}_reason"].value_counts(normalize=True, sort=False)
            values = {"mean": solved.mean(), "median": solved.median(), "failed": 1 - shares[""]}
            for term, value in values.items():
                if pd.notna(value):
                    note = change if (model, term) == (COMPOSITE, "median") else ""
                    yield Estimate(spec=model, term=term, estimate=value, n=len(solved), note=note)
            failures = shares.drop("")
            for reason, share in failures[failures > 0].items():
                yield Estimate(spec=model, term=f"failed: {reason}", headline=False, estimate=share, n=len(rates))
        for year, median in rates[COMPOSITE].groupby(years).median().dropna().items():
            yield Estimate(period=str(year), spec=COMPOSITE, term="median", headline=False, estimate=median)
        if change:
            for model in MODELS:
                for year, share in entered.mean()[model].items():
                    term = f"share with {model}"
                    yield Estimate(period=str(year), spec=COMPOSITE, term=term, headline=False, estimate=share)

    def findings(self, headlines: pd.DataFrame) -> list[str]:
        sentences = []
        for (name, group), rows in headlines.groupby(["forecaster", "group"], sort=False):
            failed = rows[rows.term == "failed"].set_index("spec").estimate
            median = rows.estimate[(rows.term == "median") & (rows.spec == COMPOSITE)].max()
            shares = ", ".join(f"{self.term_label(str(model))} {share:.0%}" for model, share in failed.items())
            who = label(str(name)) + ("" if group == "all" else f" ({label(str(group))})")
            rate = f"the median implied cost of capital is {median:.1%}" if pd.notna(median) else "no row has a rate"
            sentences.append(f"For {who}, {rate}. The shares of rows with no rate are: {shares}.")
            sentences += [f"For {who}: {note}" for note in rows.note if note]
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


def _change_in_mix(shares: pd.DataFrame, sizes: pd.Series) -> str:
    """Words on the models whose share of the composites differs between years, by much and by more than chance."""
    shares, sizes = shares[sizes >= _FEWEST], sizes[sizes >= _FEWEST]
    shifts = []
    for model, share in shares.items():
        if not share.max() - share.min() >= _LARGE_SHIFT:
            continue
        overall = share @ sizes / sizes.sum()
        chi_square = (share - overall) ** 2 @ sizes / (overall * (1 - overall))
        if special.chdtrc(len(share) - 1, chi_square) < _BY_CHANCE:
            lowest, highest = f"{share.min():.0%} in {share.idxmin()}", f"{share.max():.0%} in {share.idxmax()}"
            shifts.append(f"{MODEL_LABELS[str(model)]} enters from {lowest} to {highest}")
    if not shifts:
        return ""
    return (
        f"The composite's mix of models changes over time: of a year's composites, {'; '.join(shifts)}. The models' "
        "rates differ in level, so compare years within one model."
    )
