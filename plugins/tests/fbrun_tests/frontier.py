from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import (
    LEVEL,
    Chart,
    EfficiencyTest,
    Estimate,
    Estimation,
    Needs,
    NotApplicable,
    Plot,
    Regression,
    Sample,
    Series,
    Sweep,
    Variant,
    t_test,
)
from fbrun.formatting import number
from fbrun_tests.cells import cells
from fbrun_tests.cg import error_on_revision
from fbrun_tests.ordering import UNORDERED
from fbrun_tests.trend import on_common_rows

_WEIGHTED_MSE = "weighted_mse"
_CLAIM = "the slope on revision is one that a model regularized for accuracy could show"


@dataclass(frozen=True)
class Frontier(Estimation, EfficiencyTest):
    """Is a forecaster's slope on revision one that a model regularized for accuracy could show?

    A model is swept on the same rows. The settings whose MSE cannot be told from the lowest, and their two
    neighbours, give a range of slopes. The null is rejected if the forecaster's slope differs from every one of
    them in the same direction.

    The settings share one size for each row, the geometric mean of their own. It weights their slopes, and the MSE
    that ranks them. The forecaster keeps its own sizes, so its slope is `cg`'s. `mse` and `lowest_mse` are plain means.
    """

    sweep: Annotated[str, Field(pattern=r".\..")] = "ridge.penalty"
    values: tuple[float, ...] = ()
    """By default, the option's `auto` candidates."""

    question = "Could regularizing for accuracy explain the slope on revision?"
    heading = "Bias-accuracy frontier"
    labels = {
        "revision": "revision",
        "mse": "MSE",
        "weighted_mse": "weighted MSE",
        "lowest_mse": "lowest MSE",
        "lowest_weighted_mse": "lowest weighted MSE",
        "lowest_slope": "lowest accurate slope",
        "highest_slope": "highest accurate slope",
        "distance": "distance from the range",
    }
    tests_the_mean = True

    def needs(self) -> Needs:
        return Needs(variables=["revision"], sweep={self.sweep: self.values})

    def run(self, sample: Sample) -> Iterator[Estimate]:
        settings = sample.sweeps.get(self.sweep)
        if not settings:
            raise NotApplicable("The frontier needs a model to sweep, and so --predictors.")
        ours, theirs = on_common_rows(sample, settings)
        # Each setting's rows go by this sample's authors and entities, so that all have the same kind of headline.
        shared = ours.assign(error_size=np.exp(np.mean([np.log(rows.error_size) for rows in theirs], axis=0)))
        models = {
            name: shared.assign(error=rows.error, revision=rows.revision)
            for name, rows in zip(settings, theirs, strict=True)
        }
        slopes = {name: self._tested(sample, error_on_revision(rows)) for name, rows in models.items()}
        losses = {name: rows.error**2 for name, rows in models.items()}
        own = self._tested(sample, error_on_revision(ours))
        weights = {"mse": None, _WEIGHTED_MSE: shared.error_size**-2}  # the latter are those of the test of losses

        def mean(loss: pd.Series, term: str) -> Estimate:
            return Estimate(term=term, estimate=float(np.average(loss, weights=weights[term])), n=len(ours))

        def lowest(term: str) -> Variant:
            return min(settings, key=lambda name: mean(losses[name], term).estimate)

        best = lowest(_WEIGHTED_MSE)
        accurate = self._accurate(sample, shared, losses, best)

        yield replace(own, verdict="")
        for term in weights:
            yield mean(ours.error**2, term)
            name = lowest(term)
            yield replace(mean(losses[name], term), term=f"lowest_{term}", note=f"At {name}.")
        for term, pick in (("lowest_slope", min), ("highest_slope", max)):
            name = pick(accurate, key=lambda name: slopes[name].estimate)
            yield Estimate(spec=own.spec, term=term, estimate=slopes[name].estimate, n=own.n, note=f"At {name}.")
        distance = _distance(own, {name: slopes[name] for name in accurate})
        obstacle = _obstacle(settings, best, slopes)
        if obstacle:
            yield replace(distance, p_value=np.nan, note=obstacle)
        else:
            yield distance.judged("slope below the range", "slope above the range")
        for name in settings:
            details = {"value": name.value, "is_accurate": name in accurate}
            note = "Sets the range." if name in accurate else ""
            yield replace(slopes[name], versus=name, headline=False, verdict="", note=note, details=details)
            yield from (replace(mean(losses[name], term), versus=name, headline=False) for term in weights)

    def _tested(self, sample: Sample, regression: Regression) -> Estimate:
        if (result := self.headline(regression, sample.horizon)).status != "ok":
            raise NotApplicable(result.note)
        return result

    def _accurate(
        self, sample: Sample, rows: pd.DataFrame, losses: dict[Variant, pd.Series], best: Variant
    ) -> list[Variant]:
        """With a neighbour on each side, since the best value may lie between two settings."""
        excess = (Regression(rows, loss - losses[best], intercept="excess", size_power=2) for loss in losses.values())
        alike = np.flatnonzero([not self.headline(each, sample.horizon).p_value < LEVEL for each in excess])
        return list(losses)[max(alike[0] - 1, 0) : alike[-1] + 2]

    def findings(self, headlines: pd.DataFrame) -> list[str]:
        sentences = []
        for cell, rows in cells(headlines):
            value = rows.set_index("term").estimate.map(number)
            span = f"{value.lowest_slope} to {value.highest_slope}"
            sentences.append(f"For {cell}, the slope is {value.revision}. The accurate models' slopes run from {span}.")
        return sentences + super().findings(headlines)

    def table_note(self) -> str:
        return (
            "A model is run at each setting of its regularization, on the forecaster's rows. The accurate settings are "
            "those whose weighted MSE cannot be told from the lowest, and their neighbours."
        )

    def clause(self, row: Any) -> str:
        if row.p_value >= LEVEL:
            return "regularizing for accuracy could explain the slope"
        side = "below" if row.estimate < 0 else "above"
        return f"the slope lay {number(abs(row.estimate))} {side} any that regularizing for accuracy gave"

    def charts(self, estimates: pd.DataFrame, samples: Sequence[Sample]) -> Iterator[Chart]:
        plots = [self._plot(title, rows) for title, rows in cells(estimates)]
        caption = "The bias-accuracy frontier. Filled settings set the range, and the star is the forecaster tested."
        for start in range(0, len(plots), 12):
            yield Chart("frontier", caption, plots[start : start + 12], columns=3)

    def _plot(self, title: str, rows: pd.DataFrame) -> Plot:
        slopes, losses = rows[rows.term == "revision"], rows[rows.term == _WEIGHTED_MSE]
        own_slope, own_loss = slopes.estimate.iloc[0], losses.estimate.iloc[0]
        settings = pd.DataFrame(list(slopes.details.iloc[1:]))
        x, y = slopes.estimate.to_numpy()[1:], losses.estimate.to_numpy()[1:]
        accurate = settings.is_accurate.to_numpy()
        shown = accurate | (y <= max(own_loss, y.min()) * 1.5)  # the far ones would squeeze the rest into a corner
        tags = settings.value.mask(accurate & np.roll(accurate, -1), "")  # one tag for a run of accurate settings
        path = Series(
            x[shown], y[shown], self.sweep.replace(".", ", by "), "both", filled=accurate[shown], tags=list(tags[shown])
        )
        tested = Series([own_slope], [own_loss], "tested", "star")
        return Plot([path, tested], title, "slope on revision", "weighted MSE")


def _obstacle(sweep: Sweep, best: Variant, slopes: dict[Variant, Estimate]) -> str:
    """Why the sweep may not span the accurate settings, if it may not."""
    if not sweep.is_ordered:
        return UNORDERED
    if best == sweep[-1]:
        return "The most regularized setting is the most accurate, so the range is open: add frontier.values."
    # Nothing lies beyond a penalty of 0, or beyond one so small that the slope has stopped moving.
    first, second = slopes[sweep[0]], slopes[sweep[1]]
    is_moving = abs(first.estimate - second.estimate) > first.std_error / 10
    if best == sweep[0] and is_moving and float(best.value) != 0:
        return "The least regularized setting is the most accurate, so the range is open: add frontier.values."
    return ""


def _distance(own: Estimate, accurate: dict[Variant, Estimate]) -> Estimate:
    result = Estimate(spec=own.spec, term="distance", estimate=0.0, p_value=1.0, n=own.n, hypothesis=_CLAIM)
    gaps = {name: own.estimate - slope.estimate for name, slope in accurate.items()}
    if len(set(np.sign(list(gaps.values())))) == 1:
        # Errors are added as if independent. Pairing the slopes would leave only the luck of the model's own fit,
        # which no forecaster need share, and would take it for evidence.
        tests = (
            t_test(gaps[name], float(np.hypot(own.std_error, slope.std_error)), min(_df(own), _df(slope)))
            for name, slope in accurate.items()
        )
        nearest = min(gaps, key=lambda name: abs(gaps[name]))
        # Every setting must be rejected, so the largest p-value is the test's (Berger 1982).
        p_value = float(np.max([test.p_value for test in tests]))
        result = replace(result, estimate=gaps[nearest], p_value=p_value, note=f"From {nearest}.")
        if np.isnan(p_value):  # a slope has no test, and its note says why
            reason = next((slope.note for slope in (own, *accurate.values()) if np.isnan(slope.p_value)), "")
            result = replace(result, note=f"{result.note} {reason}")
    return result


def _df(slope: Estimate) -> float:
    return (slope.n_clusters or np.nan) - 1 if np.isnan(slope.df) else slope.df
