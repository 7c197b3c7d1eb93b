from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement, product
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import EfficiencyTest, Estimate, Estimation, Floats, Needs, NotApplicable, Panel, Sample, TwoWayEffects
from fbrun_tests.cg import error_on_revision
from fbrun_tests.resampling import SPECS, Draws, Spec, bootstrapped
from fbrun_tests.scatters import net_of_effects

_PREDICTED = "predicted_error"
_WEAK_FIRST_STAGE = 10


@dataclass(frozen=True)
class RealEffects(EfficiencyTest):
    """Does the predictable part of the error move investment? Two stages, bootstrapped together.

        error                = a + b revision + u
        change in investment = c + d predicted error + controls + v,     with time effects

    Table 10 of "Behavioral Machine Learning? Regularization and Forecast Bias". In the headline the predicted
    error is b revision. In `within`, as in the paper, it includes an entity effect, which holds later errors.

    Parameters
    ----------
    of : str
        The column whose change is explained. The change is the --realized column OF_change if there is one. Otherwise
        it is the column's value once the outcome is public, less its value at the origin.
    controls : tuple of str, optional
        For the second stage. By default `profitability`, or else `roa`, if the data has either.
    screen : str, optional
        A column that must exceed `above` for a row to enter the second stage.
    above : float
        The threshold for `screen`.
    draws : int
        The number of bootstrap draws.
    """

    of: str = "investment"
    controls: tuple[str, ...] | None = None
    screen: str | None = None
    above: float = 0.0
    draws: Annotated[int, Field(ge=50, le=10_000)] = 499

    question = "Do predictable errors move investment?"

    def needs(self) -> Needs:
        return Needs(variables=["revision"])

    def check(self, panel: Panel) -> None:
        columns = list(self.controls or ())
        if self.screen:
            columns.append(self.screen)
        panel.require_numbers(columns)

    def run(self, sample: Sample) -> Iterator[Estimate]:
        rows = sample.rows
        controls = self._controls(sample.panel)
        stages = self._stages(sample, controls)
        n = int(stages.enters.sum())
        note = f"{len(rows) - n:,} rows are in the first stage only." if n < len(rows) else ""
        squares = net_of_effects(sample).revision.to_numpy() ** 2 * stages.enters

        first_stages = Estimation(specs=SPECS).estimate(error_on_revision(rows), sample.horizon)
        for spec, first_stage in zip(SPECS, first_stages, strict=True):
            yield replace(first_stage, verdict="")
            for position, term in enumerate([_PREDICTED, *controls]):
                coefficient = partial(stages.coefficient, spec, position)
                result = bootstrapped(coefficient, stages.effects, spec, squares, self.draws)
                claim = f"{term} does not predict the change in {self.of}"
                result = replace(result, term=term, headline=spec == "time", n=n, hypothesis=claim, note=note)
                if spec == "time" and term == _PREDICTED:
                    result = self._judged(result, first_stage_f=first_stage.statistic**2)
                yield result

    def _controls(self, panel: Panel) -> tuple[str, ...]:
        if self.controls is not None:
            return self.controls
        for name in ("profitability", "roa"):
            if panel.has(name):
                return (name,)
        return ()

    def _stages(self, sample: Sample, controls: tuple[str, ...]) -> "_Stages":
        if sample.panel.has(f"{self.of}_change"):
            change = sample.realized(f"{self.of}_change")
        else:
            change = sample.later(self.of) - sample.numbers(self.of)
        if sample.shape != "panel":
            raise NotApplicable("The two stages need a panel of entities.")
        control_values = [sample.numbers(name) for name in controls]
        second_stage = np.array([*control_values, change])
        enters = np.asarray(np.isfinite(second_stage).all(axis=0))
        if self.screen:
            enters &= sample.numbers(self.screen).to_numpy() > self.above
        n = np.count_nonzero(enters)
        if n < 10 + sample.rows.time.nunique():
            raise NotApplicable(f"Only {n} rows have a change in {self.of} and the controls.")
        return _Stages(sample.rows, second_stage, enters)

    def _judged(self, result: Estimate, first_stage_f: float) -> Estimate:
        if first_stage_f >= _WEAK_FIRST_STAGE:
            return result.judged(f"{self.of} moves against errors", f"{self.of} follows errors")
        # The estimate is a ratio whose divisor may be 0, so it has no standard error.
        note = f"Not identified: the first-stage F is {first_stage_f:.1f}, below {_WEAK_FIRST_STAGE}."
        return Estimate(spec=result.spec, term=result.term, status="not_applicable", note=note)


@dataclass(frozen=True)
class _Part:
    """Part of a variable that differs between draws: the product of these three factors."""

    by_row: Floats
    by_draw: Floats | float = 1.0
    by_entity: Floats | float = 1.0  # for each draw and entity


class _Stages:
    """Both regressions, for any bootstrap draws."""

    def __init__(self, rows: pd.DataFrame, second_stage: Floats, enters: np.ndarray) -> None:
        """`second_stage` has the controls, and last the outcome. `enters` marks the rows that are in that stage."""
        self.effects = TwoWayEffects.of(rows)
        self.error = rows.error.to_numpy()
        self.revision = rows.revision.to_numpy()
        self.enters = enters.astype(np.float64)
        # Centred, since sums of products would lose the digits of a large mean.
        self.second_stage = np.where(enters, second_stage - second_stage[:, enters].mean(axis=1, keepdims=True), 0)

    def coefficient(self, spec: Spec, position: int, draws: Draws) -> Floats:
        """One coefficient of the second stage, in each draw. The predicted error's comes first."""
        variables = [self._predicted_error(draws, spec)]
        variables += [[_Part(values)] for values in self.second_stage]
        moments = self._moments(draws, variables)
        scale = np.sqrt(np.diagonal(moments, axis1=1, axis2=2))
        correlations = np.nan_to_num(moments / scale[:, :, None] / scale[:, None, :])
        inverses = np.linalg.pinv(correlations[:, :-1, :-1], rcond=1e-10, hermitian=True)
        standardized = np.matmul(inverses, correlations[:, :-1, -1:])[..., 0]
        return np.asarray(standardized[:, position] * scale[:, -1] / scale[:, position])

    def _predicted_error(self, draws: Draws, spec: Spec) -> list[_Part]:
        slope = draws.slope(self.error, self.revision, spec)[:, None]
        parts = [_Part(self.revision * self.enters, by_draw=slope)]
        if spec == "within":
            of_error = self.effects.entity_effects(self.error, draws.entity_weights)
            of_revision = self.effects.entity_effects(self.revision, draws.entity_weights)
            parts.append(_Part(self.enters, by_entity=of_error - slope * of_revision))
        return parts

    def _moments(self, draws: Draws, variables: list[list[_Part]]) -> Floats:
        """Each draw's sums of products of the variables, net of time effects. A variable is the sum of its parts."""

        def total(parts: list[_Part]) -> Floats:
            return np.asarray(sum(draws.by_period(part.by_row, part.by_entity) * part.by_draw for part in parts))

        def total_product(first: _Part, second: _Part) -> Floats:
            sums = draws.by_period(first.by_row * second.by_row, first.by_entity * second.by_entity)
            return sums * first.by_draw * second.by_draw

        sizes = np.maximum(draws.by_period(self.enters), 1)
        totals = [total(parts) for parts in variables]
        moments = np.empty((len(sizes), len(variables), len(variables)))
        for i, j in combinations_with_replacement(range(len(variables)), 2):
            products = sum(total_product(first, second) for first, second in product(variables[i], variables[j]))
            moments[:, i, j] = moments[:, j, i] = np.sum(products - totals[i] * totals[j] / sizes, axis=1)
        return moments
