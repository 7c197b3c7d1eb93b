"""What the paper claims, and the headline estimates that decide each claim. Sizes are from the paper's tables."""

from dataclasses import replace
from typing import Any

import pandas as pd

from fbrun import Claim, Judgement, NotApplicable, Source
from fbrun_sources import WRDS, Simulated
from fbrun_studies.journal import pick, where
from fbrun_studies.regularization.grids import MODELS, SHOWN

BACKGROUND = (
    "This report checks the paper “Behavioral Machine Learning? Regularization and Forecast Bias”. The usual test of "
    "rational forecasts regresses their errors (the actual less the forecast) on their latest revisions. A rational "
    "forecaster should have a slope of 0. A negative slope is read as overreaction to news, a positive one as "
    "underreaction, and either as a sign of human psychology. The paper gives the same test to analysts and to three "
    "machines that forecast firms' earnings and have no psychology: ridge regression, boosting and a random forest. It "
    "argues that their slopes come from noisy signals and from regularization. To regularize is to shrink a model "
    "toward the average so that it fits less noise, by a higher penalty in ridge or a lower learning rate in boosting. "
    "The verdicts come from fbrun's headline regression, and not from the paper's own, whose firm effects bias a "
    "slope. The two can differ, and the tables show both."
)
_NEAR_ZERO = 0.1  # the paper calls 0.058 near zero, and 0.114 underreaction
_NOISE = (
    "Earnings follow a persistent fundamental, which everyone sees through passing noise. By the paper's theory, that "
    "alone gives an accurate forecast a negative slope, which shrinking raises (claims 1-3, 5 and 13)."
)
_NOISIER = (
    "The noise is greater in young firms, and in those that spend more on R&D, but not by amounts that were chosen to "
    "match the paper (claims 8 and 9)."
)


def _by_forecaster(estimates: pd.DataFrame, analysts: bool = False, **key: object) -> dict[str, Any]:
    """The headline of each model that the grid has, and if asked for, of the analysts."""
    rows = where(estimates, grid=key.pop("grid"))
    names = {name: MODELS.get(name, "Analysts") for name in rows.forecaster.unique() if analysts or name in MODELS}
    return {label: pick(rows, forecaster=name, headline=True, **key) for name, label in names.items()}


def _boosting_at(estimates: pd.DataFrame, rate: str) -> Any:
    return pick(estimates, grid="gbm_sweep", forecaster="gbm", variant=rate, test="cg", headline=True)


def _accurate_yet_rejected(estimates: pd.DataFrame) -> Judgement:
    losses = where(estimates, grid="gbm_sweep", forecaster="gbm", term="mse", period="all", headline=True, status="ok")
    if losses.empty:
        raise NotApplicable("No setting of boosting has an MSE.")
    rate = losses.variant.iloc[losses.estimate.argmin()]
    slope = {f"Boosting's slope at {rate}, the most accurate learning rate tried": _boosting_at(estimates, rate)}
    return Judgement.of_effect(slope, "either", size=0.058)


def _rises(estimates: pd.DataFrame) -> Judgement:
    steps = {"ridge": "Rise from each of ridge's penalties to the next", "gbm": "From each learning rate to the next"}
    trends = {
        label: pick(estimates, grid=f"{model}_sweep", forecaster=model, term="rank", headline=True)
        for model, label in steps.items()
    }
    return Judgement.of_effect(trends, "positive")


def _crosses_zero(estimates: pd.DataFrame) -> Judgement:
    most, *_, least = SHOWN["gbm.learning_rate"]
    return Judgement.of_all(
        [
            Judgement.of_effect({"Boosting's slope, least regularized": _boosting_at(estimates, least)}, "negative"),
            Judgement.of_effect({"Most regularized": _boosting_at(estimates, most)}, "positive"),
        ]
    )


def _near_zero(estimates: pd.DataFrame) -> Judgement:
    return Judgement.of_no_effect(_by_forecaster(estimates, grid="horizon_1", test="cg"), _NEAR_ZERO)


def _overreact_later(estimates: pd.DataFrame) -> Judgement:
    return Judgement.of_effect(_by_forecaster(estimates, grid="horizon_2", test="cg"), "negative", size=0.233)


def _analysts_underreact(estimates: pd.DataFrame) -> Judgement:
    slopes = _by_forecaster(estimates, analysts=True, grid="horizon_1", test="cg")
    if "Analysts" not in slopes:
        raise NotApplicable("The data has no analysts' forecasts.")
    return Judgement.of_effect({"Analysts": slopes["Analysts"]}, "positive", size=0.114)


def _more_accurate(estimates: pd.DataFrame) -> Judgement:
    gaps = _by_forecaster(estimates, grid="against_analysts", term="loss")
    if not gaps:
        raise NotApplicable("The data has no analysts' forecasts.")
    judgement = Judgement.of_effect(gaps, "negative")
    return replace(judgement, evidence=f"Weighted mean squared error, less the analysts'. {judgement.evidence}")


def _interactions(estimates: pd.DataFrame, role: str) -> dict[str, Any]:
    return _by_forecaster(estimates, analysts=True, grid=role, split=role, group="interaction", term=f"revision:{role}")


def _research(estimates: pd.DataFrame) -> Judgement:
    return Judgement.of_effect(_interactions(estimates, "rd"), "negative", size=0.301)


def _youth(estimates: pd.DataFrame) -> Judgement:
    return Judgement.of_effect(_interactions(estimates, "age"), "positive", size=0.002)


def _adoption(estimates: pd.DataFrame) -> Judgement:
    gap = pick(estimates, grid="adoption", group="difference-in-differences", headline=True)
    return Judgement.of_effect({"Their slope's change, less the others'": gap}, "negative", size=0.046)


def _levels(estimates: pd.DataFrame) -> Judgement:
    slopes: dict[str, Any] = {}
    for term, signal in (("investment", "investment"), ("debt_issuance", "debt issuance")):
        found = _by_forecaster(estimates, analysts=True, grid="levels", term=term)
        slopes |= {f"{label}, on {signal}": row for label, row in found.items()}
    return Judgement.of_effect(slopes, "negative", size=0.729)


def _investment(estimates: pd.DataFrame) -> Judgement:
    slope = pick(estimates, grid="real_effects", group="technical, from 2013", term="predicted_error", headline=True)
    return Judgement.of_effect({"Technical analysts": slope}, "positive", size=0.007)


def _other_tests(estimates: pd.DataFrame) -> Judgement:
    joint: dict[str, Any] = {}
    for grid, test in (("mz", "outcomes on forecasts"), ("orthogonality", "errors on what was known")):
        found = _by_forecaster(estimates, grid=grid, split="full", term="joint")
        joint |= {f"{label}, {test}": row for label, row in found.items()}
    return Judgement.of_effect(joint, "either")


CLAIMS = (
    Claim(
        "Failing the usual test of rational forecasts need not show a behavioral bias, since a machine tuned for "
        "accuracy fails it too.",
        "Table 6",
        _accurate_yet_rejected,
    ),
    Claim("The more a model is regularized, the higher its slope.", "Table 6", _rises),
    Claim("Regularizing enough turns apparent overreaction into underreaction.", "Table 6", _crosses_zero),
    Claim(f"One year ahead, the machines' slopes are near 0 (within {_NEAR_ZERO}).", "Table 3", _near_zero),
    Claim("Two years ahead, the machines seem to overreact.", "Table 4", _overreact_later),
    Claim("One year ahead, analysts seem to underreact.", "Table 3", _analysts_underreact),
    Claim("The machines have smaller squared errors than analysts.", "Table 2", _more_accurate),
    Claim("Slopes fall with a firm's R&D, which makes its signals noisier.", "Table 7", _research),
    Claim("Slopes rise with a firm's age, which makes its signals clearer.", "Table 7", _youth),
    Claim(
        "Once machine learning spread, in 2013, technically trained analysts moved further toward overreaction than "
        "others.",
        "Table 8",
        _adoption,
    ),
    Claim("After high investment or borrowing, forecasts for two years ahead are too high.", "Table 9", _levels),
    Claim("Firms' investment follows the predictable part of analysts' errors.", "Table 10", _investment),
    Claim("The machines also fail the two older tests of rationality.", ("Table S2", "Table S3"), _other_tests),
)


def built_in(source: Source | None) -> list[str]:
    if isinstance(source, WRDS):  # the tables of `fbrun wrds simulate`
        return [
            _NOISE,
            _NOISIER,
            "Analysts learn part of the coming year's earnings as it passes, and the machines see their consensus "
            "(claims 4, 6 and 7).",
            "Not built in: any change in 2013 (claim 10), or any response of investment to analysts (claim 12).",
        ]
    if not isinstance(source, Simulated):
        return []
    adoption = "Not built in: any change in how analysts forecast in 2013 (claim 10)."
    if source.technical_penalty != source.penalty:
        adoption = (
            f"In 2013 technical analysts change their penalty to {source.technical_penalty:g}, and the others keep "
            "theirs (claim 10)."
        )
    return [
        _NOISE,
        _NOISIER,
        f"Analysts see only the noisy signal, and shrink it by a penalty of {source.penalty:g} in the theory's units. "
        "The machines also see past earnings and prices (claims 6 and 7).",
        adoption,
        "Managers invest and borrow on the same noisy signal, which links both to forecast errors. They do not "
        "listen to analysts (claims 11 and 12).",
        "Not built in: a slope near 0 one year ahead (claim 4), or any psychology.",
    ]
