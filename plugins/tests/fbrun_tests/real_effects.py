from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fbrun import EfficiencyTest, Estimate, Estimation, Floats, Needs, NotApplicable, Panel, Sample
from fbrun_tests.cg import error_on_revision
from fbrun_tests.resampling import Cells, Draws, Spec, bootstrapped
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
    """

    of: str = "investment"
    """The change is the --realized column OF_change, or else the column once the outcome is out, less now."""
    controls: tuple[str, ...] | None = None
    """By default profitability, or else roa, if the data has either."""
    screen: str | None = None
    """A column that must exceed `above` for a row to enter the second stage."""
    above: float = 0.0
    draws: Annotated[int, Field(ge=50, le=10_000)] = 499

    question = "Do predictable errors move investment?"

    def needs(self) -> Needs:
        return Needs(variables=["revision"])

    def check(self, panel: Panel) -> None:
        panel.require_numbers([*(self.controls or ()), *filter(None, [self.screen])])

    def run(self, sample: Sample) -> Iterator[Estimate]:
        panel, rows, stated = sample.panel, sample.rows, f"{self.of}_change"
        change = sample.realized(stated) if panel.has(stated) else sample.later(self.of) - sample.numbers(self.of)
        names = list(filter(panel.has, ("profitability", "roa")))[:1] if self.controls is None else self.controls
        if sample.shape != "panel":
            raise NotApplicable("The two stages need a panel of entities.")
        second = np.array([*(sample.numbers(name) for name in names), change])
        enters = np.isfinite(second).all(axis=0) & (sample.numbers(self.screen) > self.above if self.screen else True)
        if (n := int(np.sum(enters))) < 10 + rows.time.nunique():
            raise NotApplicable(f"Only {n} rows have a change in {self.of} and the controls.")
        stages = _Stages(Cells.of(rows), rows.error.to_numpy(), rows.revision.to_numpy(), second, np.asarray(enters))
        spread = net_of_effects(sample).revision.to_numpy() ** 2 * stages.enters
        dropped = f"{len(rows) - n:,} rows are in the first stage only." * (n < len(rows))

        specs: tuple[Spec, Spec] = ("time", "within")
        firsts = Estimation(specs=specs).estimate(error_on_revision(rows), sample.horizon)
        for spec, first in zip(specs, firsts, strict=True):
            yield replace(first, verdict="")
            for place, term in enumerate([_PREDICTED, *names]):
                result = bootstrapped(stages.coefficient(spec, place), stages.cells, spec, spread, self.draws)
                claim = f"{term} does not predict the change in {self.of}"
                result = replace(result, term=term, headline=spec == "time", n=n, hypothesis=claim, note=dropped)
                if (spec, term) != ("time", _PREDICTED):
                    yield result
                elif first.statistic**2 >= _WEAK_FIRST_STAGE:
                    yield result.judged(f"{self.of} moves against errors", f"{self.of} follows errors")
                else:  # a ratio whose divisor may be 0 has no standard error
                    note = f"Not identified: the first-stage F is {first.statistic**2:.1f}, below {_WEAK_FIRST_STAGE}."
                    yield Estimate(spec=spec, term=term, status="not_applicable", note=note)


class _Stages:
    def __init__(self, cells: Cells, error: Floats, revision: Floats, second: Floats, enters: np.ndarray) -> None:
        """`second` has the controls, and last the outcome."""
        self.cells, self.error, self.revision, self.enters = cells, error, revision, enters.astype(np.float64)
        # Centred, since sums of products would lose the digits of a large mean.
        self.second = np.where(enters, second - second[:, enters].mean(axis=1, keepdims=True), 0)

    def coefficient(self, spec: Spec, place: int) -> Callable[[Draws], Floats]:
        return lambda draws: self._solve(draws, spec)[:, place]

    def _solve(self, draws: Draws, spec: Spec) -> Floats:
        # Each variable is a sum of products: of a number for each row, for each draw, and for each draw and entity.
        slope = draws.slope(self.error, self.revision, spec)[:, None]
        predicted: list[tuple[Floats, Any, Any]] = [(self.revision * self.enters, slope, 1.0)]
        if spec == "within":
            predicted.append((self.enters, 1.0, self._entity_effects(draws, slope)))
        variables = [predicted, *([(values, 1.0, 1.0)] for values in self.second)]
        sizes = np.maximum(draws.by_period(self.enters), 1)
        totals = [sum(draws.by_period(v, e) * d for v, d, e in parts) for parts in variables]
        moments = np.empty((len(slope), len(variables), len(variables)))
        for i, j in zip(*np.triu_indices(len(variables)), strict=True):
            pairs = product(variables[i], variables[j])
            raw = sum(draws.by_period(v * w, e * f) * d * g for (v, d, e), (w, g, f) in pairs)
            moments[:, i, j] = moments[:, j, i] = np.sum(raw - totals[i] * totals[j] / sizes, axis=1)
        scale = np.sqrt(np.diagonal(moments, axis1=1, axis2=2))
        unit = np.nan_to_num(moments / scale[:, :, None] / scale[:, None, :])
        solved = np.matmul(np.linalg.pinv(unit[:, :-1, :-1], rcond=1e-10, hermitian=True), unit[:, :-1, -1:])[..., 0]
        return np.asarray(solved * scale[:, -1:] / scale[:, :-1])

    def _entity_effects(self, draws: Draws, slope: Floats) -> Floats:
        cells = self.cells
        shares = cells.counts / cells.counts.sum(axis=1)[:, None]
        error, revision = (
            (means := cells.entity_means(values))
            - draws.time_effects(values - means[cells.entity], "within") @ shares.T
            for values in (self.error, self.revision)
        )
        return np.asarray(error - slope * revision)
