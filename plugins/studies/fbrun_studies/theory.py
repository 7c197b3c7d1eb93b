"""The paper's theory: its calibration, its comparative statics, and a check of both by simulation."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import Bench, Chart, Claim, Exhibit, Judgement, Plot, Series, Study
from fbrun.formatting import fixed, number
from fbrun_forecasters import Ridge
from fbrun_studies.journal import Sheet, mean_of_panels, pick, published, where
from fbrun_studies.signal_model import SignalModel

_NOISES = {"Low noise": 0.25, "Medium noise": 0.5, "High noise": 1.0}
_SHARES = (0, 0.1, 0.3, 0.5)
_CLOSE = 0.02  # to equation 10, whose slopes span 0.4
_CONTRASTS = {
    "penalty": "Slope at a penalty of 0.5, less that at 0 (low noise)",
    "noise": "Slope with high noise, less that with low (no penalty)",
    "persistence": "Slope with noise that does not persist, less that with low noise (no penalty)",
    "mse": "MSE at a penalty of 0.1, less that at 0 (high noise)",
}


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
    background = (
        "This report checks the theory in the paper “Behavioral Machine Learning? Regularization and Forecast Bias”. "
        "The usual test of rational forecasts regresses their errors (the actual less the forecast) on their latest "
        "revisions. A rational forecaster should have a slope of 0. A negative slope is read as overreaction to news, "
        "and a positive one as underreaction. The theory says that noise and regularization give such slopes with no "
        "psychology at all. In it, a ridge regression forecasts from the latest value of one noisy signal, and "
        "ignores earlier ones. Part of each revision is then passing noise, so the slope is negative even when the "
        "signal has its best weight. Ridge's penalty regularizes it by shrinking that weight, which raises the slope. "
        "The paper's equation 10, given under Table A2, says by how much."
    )

    def claims(self) -> Sequence[Claim]:
        return _CLAIMS

    def built_in(self, bench: Bench) -> Sequence[str]:
        return [
            "The data is drawn from the paper's own model: a persistent fundamental, seen through noise that fades "
            "sooner. So claims 1-5 check its algebra, and not its assumptions.",
            "Not built in: a short training sample, in which shrinking could make up for imprecise weights (claim 7).",
        ]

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
            "Equation 10 gives the slope as ((1 - r^2) L - r (r - q) V) / (1 - r^2 + (1 + r^2 - 2 r q) V). L is the "
            "penalty, V the noise's variance, and r = 0.9 and q = 0.5 the persistence of the fundamental and of the "
            "noise. The fundamental has variance 1, so the columns are L / (1 + V). V is 0.25, 0.5 and 1, which give "
            "the paper's values, although its text says 0.5 to 2."
        )
        return Exhibit(panels=[sheet.table()], notes=[note])

    def _simulation(self, bench: Bench) -> Exhibit:
        sheet = _sheet()
        estimates = []
        misses = []
        panels = {label: self._panels(bench, model, _SHARES) for label, model in _models()}
        bench.sample["Simulated"] = f"{self.panels} panels of firms, with the same shocks at every level of noise"
        for label, model in _models():
            rows = panels[label]
            truths = [model.cg_slope(share * model.signal_variance) for share in _SHARES]
            sheet.block(label)
            sheet.line("Predicted by equation 10", map(number, truths))
            sheet.line("Simulated", map(number, rows["weighted"].mean()))
            sheet.line("", (f"({fixed(error, 3)})" for error in rows.sem()["weighted"]))
            sheet.line("Simulated, with firm and year effects", map(number, rows["within"].mean()))
            for share, truth in zip(map(str, _SHARES), truths, strict=True):
                key = {"group": label, "variant": share}
                estimates += [mean_of_panels(rows[spec, share], spec=spec, **key) for spec in ("weighted", "within")]
                misses.append(mean_of_panels(rows["weighted", share] - truth, term="miss", **key))
        bench.record("simulation", pd.DataFrame(estimates).assign(forecaster="ridge", test="cg", term="revision"))

        low, high = panels["Low noise"], panels["High noise"]
        passing = self._panels(bench, SignalModel(noise_persistence=0), shares=[0])
        differences = {
            "penalty": low["weighted", "0.5"] - low["weighted", "0"],
            "noise": high["weighted", "0"] - low["weighted", "0"],
            "persistence": passing["weighted", "0"] - low["weighted", "0"],
            "mse": high["mse", "0.1"] - high["mse", "0"],
        }
        contrasts = Sheet("Differences, panel by panel", ["Mean", "Monte Carlo error"], numbered=False)
        means = [mean_of_panels(values, term=term) for term, values in differences.items()]
        for mean in means:
            contrasts.line(_CONTRASTS[mean["term"]], [number(mean["estimate"]), number(mean["std_error"])])
        bench.record("contrasts", pd.DataFrame([*means, *misses]).assign(forecaster="ridge", spec="paired"))
        note = (
            f"Mean slopes in {self.panels} simulated panels, forecast walk-forward by ridge on the signal alone. "
            "Monte Carlo standard errors are in parentheses. All the cases share their shocks, so their estimates are "
            "not independent."
        )
        finding = f"The simulated slopes lie within {max(abs(miss['estimate']) for miss in misses):.3f} of equation 10."
        return Exhibit(panels=[sheet.table(), contrasts.table()], notes=[note], findings=[finding])

    def _panels(self, bench: Bench, model: SignalModel, shares: Sequence[float]) -> pd.DataFrame:
        """A row for each panel. The columns are by measure (a spec's slope, or "mse"), and then by penalty."""
        options = {
            "signals.noise_variance": model.noise_variance,
            "signals.noise_persistence": model.noise_persistence,
            "signals.horizons": 2,
            "cg.specs": "within",
        }
        ridges = {str(share): Ridge(penalty=share) for share in shares}
        rows = []
        for seed in range(bench.seed * self.panels, (bench.seed + 1) * self.panels):
            run = bench.run("signals", forecasters=ridges, tests="cg", options=options, seed=seed)
            slopes = run.estimates.set_index(["spec", "forecaster"]).estimate
            ahead = run.forecasts.query("horizon == 1")
            losses = ((ahead.actual - ahead.forecast) ** 2).groupby(ahead.forecaster.astype("str")).mean()
            rows.append(pd.concat([slopes, pd.concat({"mse": losses[list(ridges)]})]))
        return pd.DataFrame(rows).sort_index(axis=1)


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
        plot(
            "A penalty shrinks the weight (equation 7)",
            "penalty",
            penalties,
            SignalModel.coefficient,
            "weight on the signal",
        ),
        plot("A penalty raises the slope (Proposition 2.2)", "penalty", penalties, SignalModel.cg_slope, slope),
        plot(
            "Noise that lasts raises the slope (Proposition 2.3)",
            "persistence of the noise",
            np.linspace(0, 0.95, 39),
            lambda model, rho: replace(model, noise_persistence=rho).cg_slope(),
            slope,
        ),
        Plot(
            [Series(noises, [SignalModel(noise_variance=noise).cg_slope() for noise in noises], "Any noise")],
            title="More noise lowers the slope (Proposition 2.4)",
            x_label="variance of the noise",
            y_label=slope,
            level=0,
        ),
    ]
    caption = (
        "The fundamental has variance 1. Unless it is varied, the penalty is 0, and the rest are as in Table A2. "
        "Unlike that table's, these penalties are not divided by the signal's variance."
    )
    neutral = [
        {"group": label, "term": "neutral_penalty", "estimate": model.neutral_penalty()} for label, model in _models()
    ]
    bench.record("statics", pd.DataFrame(neutral))
    return Exhibit(charts=[Chart("comparative statics", caption, plots, columns=2)])


def _contrast(estimates: pd.DataFrame, term: str) -> dict[str, Any]:
    return {_CONTRASTS[term]: pick(estimates, grid="contrasts", term=term)}


def _fails_with_no_bias(estimates: pd.DataFrame) -> Judgement:
    key = {"grid": "simulation", "spec": "weighted", "variant": "0"}
    return Judgement.of_effect({label: pick(estimates, group=label, **key) for label in _NOISES}, "negative")


def _follows_the_equation(estimates: pd.DataFrame) -> Judgement:
    misses = where(estimates, grid="contrasts", term="miss").itertuples()
    labelled = {f"{row.group}, penalty {row.variant}, less the equation": row for row in misses}
    return Judgement.of_no_effect(labelled, _CLOSE)


def _reproduces_the_table(estimates: pd.DataFrame) -> Judgement:
    printed = [float(cell) for label in _NOISES for cell in published("regularization")["A2"][label].split()]
    equal = np.abs(where(estimates, grid="calibration").estimate.to_numpy() - printed) <= 0.0005
    evidence = (
        f"{equal.sum()} of {len(equal)} agree to three decimals. That takes noise variances of 0.25 to 1, where the "
        "paper's text says 0.5 to 2."
    )
    return Judgement("agrees" if equal.all() else "disagrees", evidence)


_CLAIMS = (
    Claim(
        "A forecaster with no bias, who gives a noisy signal its best weight, still seems to overreact.",
        "Table T1",
        _fails_with_no_bias,
    ),
    Claim(
        "The more a forecaster regularizes, the higher the slope.",
        "Table T1",
        lambda estimates: Judgement.of_effect(_contrast(estimates, "penalty"), "positive"),
    ),
    Claim(
        "The noisier the signal, the lower the slope.",
        "Table T1",
        lambda estimates: Judgement.of_effect(_contrast(estimates, "noise"), "negative"),
    ),
    Claim(
        "The sooner the noise fades, the lower the slope.",
        "Table T1",
        lambda estimates: Judgement.of_effect(_contrast(estimates, "persistence"), "negative"),
    ),
    Claim(f"One formula, equation 10, gives the slope (within {_CLOSE}).", "Table T1", _follows_the_equation),
    Claim("That formula gives the twelve slopes that the paper prints.", "Table A2", _reproduces_the_table),
    Claim(
        "When the signal is noisy, regularizing makes forecasts more accurate.",
        "Table T1",
        lambda estimates: Judgement.of_effect(_contrast(estimates, "mse"), "negative"),
    ),
)
