"""Choosing among candidate options inside each window, on its most recent rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fbrun.base.arrays import Floats
from fbrun.contracts.forecaster import BatchForecaster, Forecast, Forecaster
from fbrun.contracts.window import Window
from fbrun.walk.calling import HOW_IT_RUNS, checked, execution

if TYPE_CHECKING:
    from fbrun.data.panels.panel import Panel

VALIDATION_SHARE = 0.2


class Tuned(BatchForecaster):
    """Fits each candidate without the latest outcomes, scores it on them, and refits the best on all rows."""

    def __init__(self, candidates: Sequence[Forecaster], choices: Sequence[Mapping[str, Any]]) -> None:
        self.candidates = candidates
        self.choices = choices  # for each candidate, its values of the tuned options
        first = candidates[0]
        setups = {(execution(model), tuple(model.components()), model.inputs()) for model in candidates}
        if not first.trains or len(setups) > 1:
            raise ValueError("only options that change how a model is fitted can be tuned. Try --sweep.")
        for declared in (*HOW_IT_RUNS, "requires"):
            setattr(self, declared, getattr(first, declared))
        self.aims_at_mean = all(model.aims_at_mean for model in candidates)

    def components(self) -> Sequence[str]:
        return self.candidates[0].components()

    def inputs(self) -> tuple[str, ...] | None:
        return self.candidates[0].inputs()

    def check(self, panel: "Panel") -> None:
        for candidate in self.candidates:
            candidate.check(panel)

    @classmethod
    def forecast_many(cls, variants: Sequence[Self], windows: Sequence[Window]) -> Iterator[Sequence[Forecast]]:
        yield from zip(*(variant._forecast_all(windows) for variant in variants), strict=True)

    def _forecast_all(self, windows: Sequence[Window]) -> list[Forecast]:
        kind = type(self.candidates[0])
        trials = [window.holdout(VALIDATION_SHARE) for window in windows]
        attempts = kind.forecast_many(self.candidates, [trial for trial, _ in trials])
        window_losses = []
        for (trial, outcomes), forecasts in zip(trials, attempts, strict=True):
            window_losses.append(_validation_losses([checked(forecast, trial) for forecast in forecasts], outcomes))
        losses = np.array(window_losses)
        winners = np.nanargmin(losses, axis=1)
        results = {}
        for winner in np.unique(winners):
            numbers = np.flatnonzero(winners == winner).tolist()
            refits = kind.forecast_many([self.candidates[winner]], [windows[number] for number in numbers])
            for number, (result,) in zip(numbers, refits, strict=True):
                forecast = checked(result, windows[number])
                details = {**forecast.details, **self.choices[winner], "validation_mse": losses[number, winner]}
                results[number] = replace(forecast, details=details)
        return [results[number] for number in sorted(results)]

    def summary(self, details: Sequence[Mapping[str, Any]]) -> str:
        """How often each value was chosen, the commonest first."""
        parts = []
        for option in self.choices[0]:
            commonest = Counter(str(window[option]) for window in details).most_common(4)
            shares = ", ".join(f"{value} ({times / len(details):.0%})" for value, times in commonest)
            parts.append(f"{option} = {shares}")
        return "; ".join(parts)


def _validation_losses(forecasts: Sequence[Forecast], outcomes: Floats) -> Floats:
    """Each candidate's MSE on the rows that any of them forecasts. It is NaN for one that declines some of those."""
    errors = np.array([np.subtract(forecast.values, outcomes) for forecast in forecasts])
    scored = ~np.isnan(errors).all(axis=0)
    if not scored.any():
        raise ValueError("no candidate forecasts the rows held out for tuning")
    losses: Floats = np.mean(errors[:, scored] ** 2, axis=1)
    if np.isnan(losses).all():
        raise ValueError("the candidates decline different rows, so their errors cannot be compared")
    return losses
