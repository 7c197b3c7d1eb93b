"""Table OA11 of the paper, with the Monte Carlo errors that it lacks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import Bench, Claim, Exhibit, Inputs, Judgement, NotApplicable, Source, Study, TextTable
from fbrun.formatting import fixed, number
from fbrun_forecasters import Ridge
from fbrun_studies.journal import Sheet, mean_of_panels, pick, published

_BASELINE = "Baseline"
_ALPHA = 1000
_ALPHAS = {_BASELINE: _ALPHA} | {f"Alpha: {alpha}": alpha for alpha in (50, 500, 2000, 6000)}
_NOISES = {f"Noise in shares: {sd}": {"measurement_sd": sd} for sd in (0.5, 1.5, 2)}
_ANALYSTS = {f"Rational analysts: {share}": {"rational_share": share} for share in (0.5, 0)}
_LEAST = "Alpha: 50"
# Each line that is compared with the paper, and the line that is taken from it.
_PENALTY_GAPS = {line: _LEAST for line in _ALPHAS if line not in (_LEAST, _BASELINE)}
_NOISE_GAPS = dict.fromkeys(_NOISES, _BASELINE)
_GAPS = _PENALTY_GAPS | {_BASELINE: _LEAST} | _NOISE_GAPS | dict.fromkeys(_ANALYSTS, _BASELINE)
_PERIODS = {"whole_sample": 300, "walk_forward": 99}
_FITS = {
    "whole_sample": "fitted once on the whole sample, as the paper's figures imply",
    "walk_forward": "walk-forward",
}
_SCALE = 1000  # the table's slopes are times this
_TOLERANCE, _ROUNDING = 0.1, 0.0001
_MATCHED = {"agrees": "Yes", "disagrees": "No", "cannot tell": "Too imprecise"}
_MATCHING = (
    "A figure is matched if its whole 95% interval lies within 10% of the paper's, allowing for rounding, and is not "
    "matched if the interval lies wholly outside that range."
)
_OFF_THE_LINE = (
    "The paper's baseline lies about 0.002 above the straight line through its own four other penalties, which "
    "affects every comparison with it."
)


@dataclass(frozen=True)
class MonteCarloStudy(Study):
    """The paper's Table OA11: ridge on many panels from its equilibrium model, with Monte Carlo errors.

    Parameters
    ----------
    panels : int
        How many panels to simulate for each line.
    fit : {"whole_sample", "walk_forward"}
        One fit on all of 300 periods gives the paper's figures, but has seen the outcomes that it forecasts.
        Walk-forward fits use only the past, on 99 periods.
    published : bool
        Whether to quote the paper's figures beneath the study's.
    """

    panels: Annotated[int, Field(ge=2, le=10_000)] = 100
    fit: Literal["whole_sample", "walk_forward"] = "whole_sample"
    published: bool = False

    title = "Slopes in the paper's equilibrium model"
    background = (
        "This report checks the simulation in Appendix C of the paper “Behavioral Machine Learning? Regularization and "
        "Forecast Bias”. A ridge regression, which has no psychology, forecasts firms' profitability in a model "
        "economy. Its errors (the actual less the forecast) are regressed on its revisions. A rational forecaster "
        "should have a slope of 0. A negative slope is read as overreaction to news, and a positive one as "
        "underreaction. The simulation varies three things: ridge's penalty, alpha, which shrinks its weights; the "
        "noise in one predictor, the number of shares; and the share of the economy's analysts who are rational. All "
        "slopes here are multiplied by 1,000, as the paper's are, so the effects are very small."
    )
    rule = f"{Study.rule} {_MATCHING}"

    def claims(self) -> Sequence[Claim]:
        return _CLAIMS

    def built_in(self, bench: Bench) -> Sequence[str]:
        return [
            "The data is drawn from the paper's own model, so this checks its table, and not its assumptions.",
            "Profitability is persistent and seen without noise, so shrinking a forecast makes it stop short (claims 1 "
            "and 2).",
            "Noise and biased analysts affect only the number of shares, which tells nothing more of future "
            "profitability (claims 3-6).",
        ]

    def exhibits(self) -> Mapping[str, Callable[[Bench], Exhibit]]:
        return {"Table OA11: Slopes of error on revision in simulated data, times 1,000": self._table}

    def _table(self, bench: Bench) -> Exhibit:
        seeds = range(bench.seed * self.panels, (bench.seed + 1) * self.panels)
        bench.sample["Simulated"] = f"{self.panels} panels of firms, with the same shocks for every line of the table"
        tracked = bench.progress.track(seeds, description="panels")
        slopes = pd.DataFrame([self._slopes(bench, seed) for seed in tracked])
        measures = {"revision": slopes, "positive": slopes > 0, "difference": slopes.sub(slopes[_BASELINE], axis=0)}
        spans = ["Slope"] * 2 + ["Percent positive"] * 2 + ["Less the baseline"] * 2
        sheet = Sheet("Panel A: Slopes", ["Mean", "Std. err."] * 3, spans, numbered=False)
        rows = []
        for line in slopes.columns:
            cells = []
            for term, values in measures.items():
                mean, error = values[line].agg(["mean", "sem"])
                if term == "positive":
                    rows.append({"group": line, "term": term, "estimate": mean, "std_error": error})
                    cells += [f"{100 * mean:.0f}", f"{100 * error:.0f}"]
                    continue
                rows.append(mean_of_panels(values[line], group=line, term=term))
                if term == "revision" or line != _BASELINE:
                    cells += [_decimal(_SCALE * mean), _decimal(_SCALE * error)]
            sheet.line(line, cells)
        sheet.quote(published("regularization")["OA11"] if self.published else None)
        rows += [mean_of_panels(slopes[line] - slopes[base], group=line, term="gap") for line, base in _GAPS.items()]
        blank = {"period": "all", "status": "ok", "headline": False, "rests_on_few_rows": False}
        estimates = pd.DataFrame([blank | row for row in rows])
        bench.record("equilibrium", estimates.assign(forecaster="ridge", test="cg", spec="pooled", n=self.panels))
        note = (
            f"Pooled slopes from {self.panels} simulated panels. Ridge has unstandardized predictors and alpha "
            f"{_ALPHA} unless stated, and is {_FITS[self.fit]}. Noise is the standard deviation of shocks to a "
            "measurement error's log, and the baseline has none. Standard errors are Monte Carlo ones. Every line "
            "uses the same shocks, so a difference between lines is far more precise than a level."
        )
        comparison, findings = _against_the_paper(estimates)
        return Exhibit(panels=[sheet.table(), comparison], notes=[note, _MATCHING, _OFF_THE_LINE], findings=findings)

    def _slopes(self, bench: Bench, seed: int) -> dict[str, float]:
        def pooled(options: Mapping[str, float], alphas: Sequence[float]) -> list[float]:
            source = bench.build_source("equilibrium", {"periods": _PERIODS[self.fit], **options})
            if self.fit == "whole_sample":
                return _whole_sample(source, seed, alphas)
            return _walk_forward(bench, source, seed, alphas)

        slopes = dict(zip(_ALPHAS, pooled({}, list(_ALPHAS.values())), strict=True))
        return slopes | {line: pooled(options, [_ALPHA])[0] for line, options in (_NOISES | _ANALYSTS).items()}


def _whole_sample(source: Source, seed: int, alphas: Sequence[float]) -> list[float]:
    """Outside the engine, which never lets a model see the outcomes that it forecasts."""
    table, roles = source.load(Inputs(seed))
    periods = table[roles.time].nunique()
    predictors = table[list(roles.predictors or ())].to_numpy()
    x = predictors.reshape(periods, -1, predictors.shape[1])  # periods, firms, predictors
    y = table[roles.outcome].to_numpy().reshape(periods, -1)

    def forecasts(horizon: int) -> list[np.ndarray]:
        """For each alpha, those of the third period onward."""
        inputs = x[:-horizon].reshape(-1, x.shape[2])
        inputs = inputs - inputs.mean(axis=0)
        outcomes = y[horizon:].ravel()
        gram, cross = inputs.T @ inputs, inputs.T @ outcomes
        weights = (np.linalg.solve(gram + alpha * np.eye(len(gram)), cross) for alpha in alphas)
        return [(outcomes.mean() + inputs @ each)[-y[2:].size :] for each in weights]

    slopes = []
    for latest, earlier in zip(forecasts(1), forecasts(2), strict=True):
        covariances = np.cov(latest - earlier, y[2:].ravel() - latest)
        slopes.append(float(covariances[0, 1] / covariances[0, 0]))
    return slopes


def _walk_forward(bench: Bench, source: Source, seed: int, alphas: Sequence[float]) -> list[float]:
    forecasters = {f"ridge_{alpha}": Ridge(alpha=alpha, standardize=False) for alpha in alphas}
    options = {"cg.specs": "pooled", "cg.cluster": "iid"}
    rows = bench.run(source, forecasters=forecasters, tests="cg", options=options, seed=seed).estimates
    if (rows.status != "ok").any():
        raise NotApplicable(rows.note[rows.status != "ok"].iloc[0])
    return list(rows.estimate[rows.spec == "pooled"])


def _decimal(value: float) -> str:
    return fixed(value, 4) if abs(value) < 1 else number(value)


def _scaled(estimates: pd.DataFrame, line: str, term: str = "gap", less: float = 0.0) -> Any:
    row = pick(estimates, group=line, term=term)
    return row._replace(**{name: _SCALE * getattr(row, name) - less for name in ("estimate", "conf_low", "conf_high")})


def _papers(line: str, term: str) -> float:
    """The paper's slope for a line, or its gap."""
    slope = float(published("regularization")["OA11"][line].split()[0])
    return slope - _papers(_GAPS[line], "revision") if term == "gap" else slope


def _match(estimates: pd.DataFrame, line: str, term: str = "gap") -> Judgement:
    theirs = _papers(line, term)
    miss = _scaled(estimates, line, term, less=theirs)
    judgement = Judgement.of_no_effect({line: miss}, margin=_TOLERANCE * abs(theirs) + _ROUNDING)
    figures = f"{_decimal(miss.estimate + theirs)} against the paper's {_decimal(theirs)}"
    return replace(judgement, evidence=f"{_in_words(line, term).capitalize()}: {figures}.")


def _against_the_paper(estimates: pd.DataFrame) -> tuple[TextTable, list[str]]:
    sheet = Sheet("Panel B: Beside the paper", ["This run", "Std. err.", "The paper", "Matched"], numbered=False)
    lines = {f"{line}, less {base.lower()}": (line, "gap") for line, base in _GAPS.items()}
    lines["The baseline's level"] = (_BASELINE, "revision")
    verdicts = {}
    for label, (line, term) in lines.items():
        row = pick(estimates, group=line, term=term)
        verdicts[line, term] = _match(estimates, line, term).verdict
        figures = (_SCALE * row.estimate, _SCALE * row.std_error, _papers(line, term))
        sheet.line(label, [*map(_decimal, figures), _MATCHED[verdicts[line, term]]])
    openings = {
        "agrees": "Matched with the paper",
        "disagrees": "Not matched",
        "cannot tell": "Too imprecise to compare",
    }
    findings = []
    for verdict, opening in openings.items():
        names = [_in_words(*key) for key, found in verdicts.items() if found == verdict]
        if names:
            findings.append(f"{opening}: {'; '.join(names)}.")
    return sheet.table(), findings


def _in_words(line: str, term: str) -> str:
    if term != "gap":
        return "the level of the slope"
    if line == _BASELINE:
        return "the baseline"
    return f"alpha {_ALPHAS[line]}" if line in _ALPHAS else line.lower().replace(":", " at")


def _all_match(lines: Mapping[str, str], estimates: pd.DataFrame) -> Judgement:
    return Judgement.of_all([_match(estimates, line) for line in lines])


def _penalties_match(estimates: pd.DataFrame) -> Judgement:
    """The paper's baseline is off the line through its other penalties, so it is reported but does not decide."""
    judgement, baseline = _all_match(_PENALTY_GAPS, estimates), _match(estimates, _BASELINE)
    if baseline.verdict == "agrees":
        return judgement
    return replace(judgement, evidence=f"{judgement.evidence} Alpha {_ALPHA} is not matched. {baseline.evidence}")


def _rises(estimates: pd.DataFrame) -> Judgement:
    return Judgement.of_effect(
        {"Slope times 1,000 at alpha 6000, less that at 50": _scaled(estimates, "Alpha: 6000")}, "positive"
    )


def _falls(estimates: pd.DataFrame) -> Judgement:
    gap, size = _scaled(estimates, "Noise in shares: 2"), round(_papers("Noise in shares: 2", "gap"), 4)
    return Judgement.of_effect({"Slope with the most noise, less the baseline": gap}, "negative", size)


def _not_zero(estimates: pd.DataFrame) -> Judgement:
    return Judgement.of_effect({"The baseline's slope": _scaled(estimates, _BASELINE, "revision")}, "either")


def _analysts_hardly_matter(estimates: pd.DataFrame) -> Judgement:
    gaps = {
        f"With {options['rational_share']:.0%} rational, less the baseline": _scaled(estimates, line)
        for line, options in _ANALYSTS.items()
    }
    return Judgement.of_no_effect(gaps, margin=0.04)


_CLAIMS = (
    Claim(
        "With no psychology at work, a higher penalty alone moves a forecast toward underreaction.",
        "Table OA11",
        _rises,
    ),
    Claim(
        "Raising alpha from 50 to 500, 2000 or 6000 moves the slope by as much as the paper prints.",
        "Table OA11",
        _penalties_match,
    ),
    Claim("Noise in a predictor moves a forecast toward overreaction.", "Table OA11", _falls),
    Claim("Noise moves the slope by as much as the paper prints.", "Table OA11", partial(_all_match, _NOISE_GAPS)),
    Claim("The slope differs from 0 even when every analyst is rational.", "Table OA11", _not_zero),
    Claim(
        "Biased analysts move the machine's slope by less than the penalty does (0.04).",
        "Table OA11",
        _analysts_hardly_matter,
    ),
)
