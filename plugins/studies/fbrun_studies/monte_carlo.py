"""Table OA11 of the paper, with the Monte Carlo errors that it lacks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated

import pandas as pd
from pydantic import Field

from fbrun import Bench, Exhibit, NotApplicable, Study
from fbrun.formatting import number
from fbrun_forecasters import Ridge
from fbrun_studies.journal import Sheet, published

_BASELINE = "Baseline"
_ALPHA = "1000"
_ALPHAS = (_ALPHA, "50", "500", "2000", "6000")
_ECONOMIES: dict[str, dict[str, float]] = {
    **{f"Noise in shares: {sd}": {"equilibrium.measurement_sd": sd} for sd in (0.5, 1.5, 2)},
    **{f"Rational analysts: {share}": {"equilibrium.rational_share": share} for share in (0.5, 0)},
}


@dataclass(frozen=True)
class MonteCarloStudy(Study):
    """The paper's Table OA11: ridge on many panels from its equilibrium model, with Monte Carlo errors.

    Parameters
    ----------
    panels : int
        How many panels to simulate for each line.
    published : bool
        Whether to quote the paper's figures beneath the study's.
    """

    panels: Annotated[int, Field(ge=2, le=10_000)] = 100
    published: bool = False

    title = "Slopes in the paper's equilibrium model"

    def exhibits(self) -> Mapping[str, Callable[[Bench], Exhibit]]:
        return {"Table OA11: Slopes of error on revision in simulated data, times 1,000": self._table}

    def _table(self, bench: Bench) -> Exhibit:
        seeds = range(bench.seed * self.panels, (bench.seed + 1) * self.panels)
        slopes = pd.DataFrame([_slopes(bench, seed) for seed in bench.progress.track(seeds, description="panels")])
        measures = {"revision": slopes, "positive": slopes > 0, "difference": slopes.sub(slopes[_BASELINE], axis=0)}
        means = {term: values.agg("mean") for term, values in measures.items()}
        errors = {term: values.agg("sem") for term, values in measures.items()}
        spans = ["Slope"] * 2 + ["Percent positive"] * 2 + ["Less the baseline"] * 2
        sheet = Sheet("", ["Mean", "Error"] * 3, spans, numbered=False)
        rows = []
        for setting in slopes.columns:
            cells = []
            for term in measures:
                mean = means[term][setting]
                error = errors[term][setting]
                rows.append({"group": setting, "term": term, "estimate": mean, "std_error": error})
                if term == "positive":
                    cells += [f"{100 * mean:.0f}", f"{100 * error:.0f}"]
                elif term == "revision" or setting != _BASELINE:
                    cells += [number(1000 * mean), number(1000 * error)]
            sheet.line(setting, cells)
        sheet.quote(published("regularization")["OA11"] if self.published else None)
        estimates = pd.DataFrame(rows).assign(forecaster="ridge", test="cg", spec="pooled", n=self.panels)
        bench.record("equilibrium", estimates)
        note = (
            f"Pooled slopes from {self.panels} panels of the source `equilibrium`, forecast walk-forward by ridge on "
            f"unstandardized predictors, with alpha {_ALPHA} unless stated. Error is the Monte Carlo standard error. "
            "Every line uses the same shocks, so its difference from the baseline is far more precise than its level."
        )
        clear = slopes.columns[means["revision"].abs() > 2 * errors["revision"]]
        finding = f"{len(clear)} of the {slopes.shape[1]} mean slopes lie more than two Monte Carlo errors from 0."
        return Exhibit(panels=[sheet.table()], notes=[note], findings=[finding])


def _slopes(bench: Bench, seed: int) -> dict[str, float]:
    def pooled(options: Mapping[str, float], alphas: tuple[str, ...]) -> list[float]:
        forecasters = {f"ridge_{alpha}": Ridge(alpha=float(alpha), standardize=False) for alpha in alphas}
        settings = {"cg.specs": "pooled", "cg.cluster": "iid", **options}
        rows = bench.run("equilibrium", forecasters=forecasters, tests="cg", options=settings, seed=seed).estimates
        if (rows.status != "ok").any():
            raise NotApplicable(rows.note[rows.status != "ok"].iloc[0])
        return list(rows.estimate[rows.spec == "pooled"])

    names = [_BASELINE, *(f"Alpha: {alpha}" for alpha in _ALPHAS[1:])]
    slopes = dict(zip(names, pooled({}, _ALPHAS), strict=True))
    return slopes | {name: pooled(options, (_ALPHA,))[0] for name, options in _ECONOMIES.items()}
