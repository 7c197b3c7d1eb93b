"""The paper's theory: its calibration, its comparative statics, and a check of both by simulation."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import Bench, Chart, Exhibit, Plot, Series, Study
from fbrun.formatting import number
from fbrun_forecasters import Ridge
from fbrun_studies.journal import Sheet, published
from fbrun_studies.signal_model import SignalModel

_NOISES = {"Low noise": 0.25, "Medium noise": 0.5, "High noise": 1.0}
_SHARES = (0, 0.1, 0.3, 0.5)


@dataclass(frozen=True)
class TheoryStudy(Study):
    """The paper's equation 10: Table A2, the comparative statics, and ridge run on the simulated model.

    Parameters
    ----------
    panels : int
        How many panels to simulate for each level of noise.
    published : bool
        Whether to quote the paper's figures beneath the study's.
    """

    panels: Annotated[int, Field(ge=2, le=10_000)] = 20
    published: bool = False

    title = "Regularization and forecast bias, in theory"

    def exhibits(self) -> Mapping[str, Callable[[Bench], Exhibit]]:
        return {
            "Table A2: Calibration: predicted slopes of error on revision": self._calibration,
            "Figure T1: Comparative statics": _statics,
            "Table T1: Equation 10 and walk-forward ridge on the simulated model": self._simulation,
        }

    def _calibration(self, bench: Bench) -> Exhibit:
        sheet = _sheet()
        rows = []
        for label, model in _models():
            slopes = [model.cg_slope(share * model.signal_variance) for share in _SHARES]
            sheet.line(label, map(number, slopes))
            rows += [
                {"group": label, "variant": str(share), "estimate": slope}
                for share, slope in zip(_SHARES, slopes, strict=True)
            ]
        sheet.quote(published("regularization")["A2"] if self.published else None)
        bench.record("calibration", pd.DataFrame(rows).assign(forecaster="equation 10", term="revision"))
        note = (
            "Equation 10, with a persistence of 0.9 in the fundamental and 0.5 in the noise. The noise's variance is "
            "0.25, 0.5 and 1 times the fundamental's: these give the paper's values, unlike the range in its text."
        )
        return Exhibit(panels=[sheet.table()], notes=[note])

    def _simulation(self, bench: Bench) -> Exhibit:
        sheet = _sheet()
        misses = []
        estimates = []
        for label, model in _models():
            options = {"signals.noise_variance": model.noise_variance, "signals.horizons": 2, "cg.specs": "within"}
            ridges = {str(share): Ridge(penalty=share) for share in _SHARES}
            seeds = range(bench.seed * self.panels, (bench.seed + 1) * self.panels)
            runs = (bench.run("signals", forecasters=ridges, tests="cg", options=options, seed=seed) for seed in seeds)
            slopes = pd.concat(run.estimates for run in runs).groupby(["spec", "forecaster"]).estimate
            means = slopes.mean().unstack(0)
            errors = slopes.sem().unstack(0)
            truths = [model.cg_slope(share * model.signal_variance) for share in _SHARES]
            misses += np.abs(np.subtract(means["weighted"], truths) / errors["weighted"]).tolist()
            sheet.block(label)
            sheet.line("Equation 10", map(number, truths))
            sheet.line("Headline", map(number, means["weighted"]))
            sheet.line("Its Monte Carlo error", (f"[{number(error)}]" for error in errors["weighted"]))
            sheet.line("With firm and year effects", map(number, means["within"]))
            estimates.append(slopes.agg(estimate="mean", std_error="sem").reset_index().assign(group=label))
        rows = pd.concat(estimates).rename(columns={"forecaster": "variant"})
        bench.record("simulation", rows.assign(forecaster="ridge", test="cg", term="revision", n=self.panels))
        note = (
            f"Mean slopes in {self.panels} panels of the source `signals`, forecast walk-forward by ridge on the "
            "signal alone. The twelve cases share their shocks, so their errors are not independent."
        )
        finding = f"The headline lies at most {max(misses):.1f} Monte Carlo errors from equation 10."
        return Exhibit(panels=[sheet.table()], notes=[note], findings=[finding])


def _models() -> Iterator[tuple[str, SignalModel]]:
    return ((label, SignalModel(noise_variance=noise)) for label, noise in _NOISES.items())


def _sheet() -> Sheet:
    return Sheet("", list(map(str, _SHARES)), ["Penalty over the signal's variance"] * len(_SHARES), numbered=False)


def _statics(bench: Bench) -> Exhibit:
    def plot(title: str, x_label: str, xs: np.ndarray, y: Callable[[SignalModel, float], float], y_label: str) -> Plot:
        series = [Series(xs, [y(model, x) for x in xs], label) for label, model in _models()]
        return Plot(series, title, x_label, y_label, level=0)

    penalties = np.linspace(0, 2, 41)
    slope = "slope on revision"
    noises = np.linspace(0, 2, 41)
    plots = [
        plot("Equation 7", "penalty", penalties, SignalModel.coefficient, "weight on the signal"),
        plot("Proposition 2.2", "penalty", penalties, SignalModel.cg_slope, slope),
        plot(
            "Proposition 2.3",
            "persistence of the noise",
            np.linspace(0, 0.95, 39),
            lambda model, rho: replace(model, noise_persistence=rho).cg_slope(),
            slope,
        ),
        Plot(
            [Series(noises, [SignalModel(noise_variance=noise).cg_slope() for noise in noises], "Any noise")],
            title="Proposition 2.4",
            x_label="variance of the noise",
            y_label=slope,
            level=0,
        ),
    ]
    caption = "The fundamental has variance 1. Unless it is varied, the penalty is 0, and the rest are as in Table A2."
    neutral = [
        {"group": label, "term": "neutral_penalty", "estimate": model.neutral_penalty()} for label, model in _models()
    ]
    bench.record("statics", pd.DataFrame(neutral))
    return Exhibit(charts=[Chart("comparative statics", caption, plots, columns=2)])
