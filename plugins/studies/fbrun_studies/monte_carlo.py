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

_BASELINE, _ALPHA = "Baseline", "1000"
_ALPHAS = (_ALPHA, "50", "500", "2000", "6000")
_ECONOMIES: dict[str, dict[str, float]] = {
    **{f"Noise in shares: {sd}": {"equilibrium.measurement_sd": sd} for sd in (0.5, 1.5, 2)},
    **{f"Rational analysts: {share}": {"equilibrium.rational_share": share} for share in (0.5, 0)},
}


@dataclass(frozen=True)
class MonteCarloStudy(Study):
    """The paper's Table OA11: ridge on many panels from its equilibrium model, with Monte Carlo errors."""

    panels: Annotated[int, Field(ge=2, le=10_000)] = 100
    published: bool = False

    title = "Slopes in the paper's equilibrium model"

    def exhibits(self) -> Mapping[str, Callable[[Bench], Exhibit]]:
        return {"Table OA11: Slopes of error on revision in simulated data, times 1,000": self._table}

    def _table(self, bench: Bench) -> Exhibit:
        seeds = bench.progress.track(
            range(bench.seed * self.panels, (bench.seed + 1) * self.panels), description="panels"
        )
        slopes = pd.DataFrame([_slopes(bench, seed) for seed in seeds])
        measures = {"revision": slopes, "positive": slopes > 0, "difference": slopes.sub(slopes[_BASELINE], axis=0)}
        means, errors = ({term: each.agg(how) for term, each in measures.items()} for how in ("mean", "sem"))
        spans = [span for span in ("Slope", "Percent positive", "Less the baseline") for _ in range(2)]
        sheet = Sheet("", ["Mean", "Error"] * 3, spans, numbered=False)
        for setting in slopes.columns:
            cells = [
                f"{100 * each[term][setting]:.0f}" if term == "positive" else number(1000 * each[term][setting])
                for term in measures
                for each in (means, errors)
            ]
            sheet.line(setting, cells[: 4 if setting == _BASELINE else 6])
        sheet.quote(published("regularization")["OA11"] if self.published else None)
        rows = [
            {"group": setting, "term": term, "estimate": means[term][setting], "std_error": errors[term][setting]}
            for setting in slopes.columns
            for term in measures
        ]
        bench.record(
            "equilibrium", pd.DataFrame(rows).assign(forecaster="ridge", test="cg", spec="pooled", n=self.panels)
        )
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
