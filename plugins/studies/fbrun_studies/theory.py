"""The paper's theory: its calibration, its comparative statics, and a check of both by simulation."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import Bench, Chart, Exhibit, Plot, Series, Study, number
from fbrun_studies.journal import Sheet, pick, published, value
from fbrun_studies.signal_model import SignalModel

_NOISES = {"Low noise": 0.25, "Medium noise": 0.5, "High noise": 1.0}
_SHARES = (0, 0.1, 0.3, 0.5)


@dataclass(frozen=True)
class TheoryStudy(Study):
    """The paper's equation 10: Table A2, the comparative statics, and ridge run on the simulated model."""

    firms: Annotated[int, Field(ge=100)] = 2000
    published: bool = False

    title = "Regularization and forecast bias, in theory"

    def exhibits(self) -> Mapping[str, Callable[[Bench], Exhibit]]:
        return {
            "Table A2: Calibration: predicted slopes of error on revision": self._calibration,
            "Figure T1: Comparative statics": _statics,
            "Table T1: Equation 10 and walk-forward ridge on the simulated model": self._simulation,
        }

    def _calibration(self, bench: Bench) -> Exhibit:
        sheet, rows = _sheet(), []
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
        sheet, inside, found = _sheet(), 0, []
        for label, model in _models():
            options = {
                "signals.firms": self.firms,
                "signals.noise_variance": model.noise_variance,
                "signals.horizons": 2,
            }
            rows = bench.run("signals", sweep={"ridge.penalty": _SHARES}, tests="cg", options=options).estimates
            truths = [model.cg_slope(share * model.signal_variance) for share in _SHARES]
            headlines, withins = (
                [pick(rows, test="cg", variant=str(share), spec=spec) for share in _SHARES]
                for spec in ("time", "within")
            )
            inside += sum(row.conf_low <= truth <= row.conf_high for row, truth in zip(headlines, truths, strict=True))
            sheet.block(label)
            sheet.line("Equation 10", map(number, truths))
            sheet.line("Headline", map(value, headlines))
            sheet.line("Its standard error", (f"[{number(row.std_error)}]" for row in headlines))
            sheet.line("With firm effects too", map(value, withins))
            found.append(rows.query("test == 'cg'").assign(group=label))
        bench.record("simulation", pd.concat(found))
        note = (
            f"{self.firms:,} firms of the source `signals`, forecast walk-forward by ridge with the signal as its only "
            "predictor. The twelve slopes share their shocks, so their errors are not independent."
        )
        finding = (
            f"The headline's 95% interval holds equation 10's value in {inside} of {len(_NOISES) * len(_SHARES)} cases."
        )
        return Exhibit(panels=[sheet.table()], notes=[note], findings=[finding])


def _models() -> Iterator[tuple[str, SignalModel]]:
    return ((label, SignalModel(noise_variance=noise)) for label, noise in _NOISES.items())


def _sheet() -> Sheet:
    return Sheet("", list(map(str, _SHARES)), ["Penalty over the signal's variance"] * len(_SHARES), numbered=False)


def _statics(bench: Bench) -> Exhibit:
    def plot(title: str, x_label: str, x: np.ndarray, y: Callable[[SignalModel, float], float], y_label: str) -> Plot:
        series = [Series(x, [y(model, each) for each in x], label) for label, model in _models()]
        return Plot(series, title, x_label, y_label, level=0)

    penalties, slope = np.linspace(0, 2, 41), "slope on revision"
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
            [Series(penalties, [SignalModel(noise_variance=each).cg_slope() for each in penalties], "Any noise")],
            "Proposition 2.4",
            "variance of the noise",
            slope,
            level=0,
        ),
    ]
    caption = "The fundamental has variance 1. Unless it is varied, the penalty is 0, and the rest are as in Table A2."
    bench.record(
        "statics",
        pd.DataFrame(
            [
                {"group": label, "term": "neutral_penalty", "estimate": model.neutral_penalty()}
                for label, model in _models()
            ]
        ),
    )
    return Exhibit(charts=[Chart("comparative statics", caption, plots, columns=2)])
