from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement, product
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import (
    LEVEL,
    EfficiencyTest,
    Estimate,
    Estimation,
    Floats,
    Needs,
    NotApplicable,
    Panel,
    Sample,
    TwoWayEffects,
)
from fbrun.formatting import amount, label
from fbrun_tests.cg import error_on_revision
from fbrun_tests.resampling import SPECS, Draws, Slope, Spec, bootstrapped, revision_squares

_PREDICTED = "predicted_error"
_WEAK_FIRST_STAGE = 10


@dataclass(frozen=True)
class RealEffects(EfficiencyTest):
    """Does the predictable part of the error move investment? Two stages, bootstrapped together.

        error                = a + b revision + u
        change in investment = c + d predicted error + controls + v

    Table 10 of "Behavioral Machine Learning? Regularization and Forecast Bias". In the headline b is `cg`'s
    slope, the predicted error is b revision, and the second stage is weighted like the first. In `time` both stages
    have time effects, and no weights. In `within`, as in the paper, the predicted error also includes an entity
    effect, which holds later errors.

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
    heading = "Real effects"
    labels = {"revision": "revision (first stage)", "predicted_error": "predicted error"}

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
        second_stage, enters = self._second_stage(sample, controls)
        n = int(enters.sum())
        note = f"{len(rows) - n:,} rows are in the first stage only." if n < len(rows) else ""
        effects = TwoWayEffects.of(rows)

        first_stages = Estimation(specs=SPECS).estimate(error_on_revision(rows), sample.horizon)
        for spec, first_stage in zip(SPECS, first_stages, strict=True):
            yield replace(first_stage, verdict="")
            stages = _Stages(rows, spec, second_stage, enters)
            squares = revision_squares(rows, spec) * enters
            for position, term in enumerate([_PREDICTED, *controls]):
                result = bootstrapped(partial(stages.coefficient, position), effects, spec, squares, self.draws)
                claim = f"{term} does not predict the change in {self.of}"
                result = replace(result, term=term, headline=spec == "weighted", n=n, hypothesis=claim, note=note)
                if term == _PREDICTED and spec != "within":
                    result = self._if_identified(result, first_stage)
                yield result

    def _controls(self, panel: Panel) -> tuple[str, ...]:
        if self.controls is not None:
            return self.controls
        for name in ("profitability", "roa"):
            if panel.has(name):
                return (name,)
        return ()

    def _second_stage(self, sample: Sample, controls: tuple[str, ...]) -> tuple[Floats, np.ndarray]:
        """The controls and last the outcome; and which rows enter."""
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
        return second_stage, enters

    def _if_identified(self, result: Estimate, first_stage: Estimate) -> Estimate:
        f = first_stage.statistic**2
        if f >= _WEAK_FIRST_STAGE:
            signs = (f"{self.of} moves against errors", f"{self.of} follows errors")
            return result.judged(*signs) if result.headline else result
        # The estimate is a ratio whose divisor may be 0, so it has no standard error.
        note = f"Not identified: the first-stage F is {f:.1f}, below {_WEAK_FIRST_STAGE}."
        if np.isnan(f):
            note = f"Not identified: the first stage has no test. {first_stage.note}"
        return Estimate(
            spec=result.spec, term=result.term, headline=result.headline, status="not_applicable", note=note
        )

    def clause(self, row: Any) -> str:
        if row.p_value >= LEVEL:
            return f"predictable errors did not significantly move {label(self.of)}"
        moved = "rose" if row.estimate > 0 else "fell"
        return f"{label(self.of)} {moved} by {amount(abs(row.estimate))} for each unit of predictable error"

    def table_note(self) -> str:
        return (
            f"The dependent variable is the error in the first stage, and the change in {label(self.of)} in the second."
        )


@dataclass(frozen=True)
class _Part:
    """Part of a variable that differs between draws: the product of these three factors."""

    by_row: Floats
    by_draw: Floats | float = 1.0
    by_entity: Floats | float = 1.0  # for each draw and entity


class _Stages:
    """Both regressions in one spec, for any bootstrap draws."""

    def __init__(self, rows: pd.DataFrame, spec: Spec, second_stage: Floats, enters: np.ndarray) -> None:
        """`second_stage` has the controls, and last the outcome. `enters` marks the rows that are in that stage."""
        self.spec = spec
        self.slope = Slope.of(rows, spec)
        self.error = rows.error.to_numpy()
        self.revision = rows.revision.to_numpy()
        self.enters = enters.astype(np.float64)
        self.second_stage = _centred(second_stage, enters)
        if spec == "weighted":
            # The coefficient is a ratio of two slopes on the revision, so both must weigh the rows alike.
            *controls, outcome = self.second_stage * self.slope.reciprocals
            self.second_stage = _centred(np.array([*controls, self.slope.reciprocals, outcome]), enters)
            self.revision = self.revision * self.slope.reciprocals

    def coefficient(self, position: int, draws: Draws) -> Floats:
        """One coefficient of the second stage, in each draw. The predicted error's comes first."""
        variables = [self._predicted_error(draws)]
        variables += [[_Part(values)] for values in self.second_stage]
        moments = self._moments(draws, variables)
        scale = np.sqrt(np.diagonal(moments, axis1=1, axis2=2))
        correlations = np.nan_to_num(moments / scale[:, :, None] / scale[:, None, :])
        inverses = np.linalg.pinv(correlations[:, :-1, :-1], rcond=1e-10, hermitian=True)
        standardized = np.matmul(inverses, correlations[:, :-1, -1:])[..., 0]
        return np.asarray(standardized[:, position] * scale[:, -1] / scale[:, position])

    def _predicted_error(self, draws: Draws) -> list[_Part]:
        slope = self.slope(draws)[:, None]
        parts = [_Part(self.revision * self.enters, by_draw=slope)]
        if self.spec == "within":
            of_error = draws.effects.entity_effects(self.error, draws.entity_weights)
            of_revision = draws.effects.entity_effects(self.revision, draws.entity_weights)
            parts.append(_Part(self.enters, by_entity=of_error - slope * of_revision))
        return parts

    def _moments(self, draws: Draws, variables: list[list[_Part]]) -> Floats:
        """Each draw's sums of products of the variables, net of their means. A variable is the sum of its parts."""

        def by_mean(values: Floats, factors: Floats | float = 1.0) -> Floats:
            """Sums over the rows that share a mean: those of a period, or in the headline all of them."""
            sums = draws.by_period(values, factors)
            return sums.sum(axis=1, keepdims=True) if self.spec == "weighted" else sums

        def total(parts: list[_Part]) -> Floats:
            return np.asarray(sum(by_mean(part.by_row, part.by_entity) * part.by_draw for part in parts))

        def total_product(first: _Part, second: _Part) -> Floats:
            sums = by_mean(first.by_row * second.by_row, first.by_entity * second.by_entity)
            return sums * first.by_draw * second.by_draw

        sizes = np.maximum(by_mean(self.enters), 1)
        totals = [total(parts) for parts in variables]
        moments = np.empty((len(sizes), len(variables), len(variables)))
        for i, j in combinations_with_replacement(range(len(variables)), 2):
            products = sum(total_product(first, second) for first, second in product(variables[i], variables[j]))
            moments[:, i, j] = moments[:, j, i] = np.sum(products - totals[i] * totals[j] / sizes, axis=1)
        return moments


def _centred(variables: Floats, enters: np.ndarray) -> Floats:
    """Sums of products would lose the digits of a large mean. Rows that do not enter are 0."""
    return np.where(enters, variables - variables[:, enters].mean(axis=1, keepdims=True), 0)
