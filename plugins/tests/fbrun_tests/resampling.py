"""Bootstrapping a panel by entity and by period, for statistics that take more than one regression.

A draw only gives each entity or period a weight, so all draws come from the sums in each (entity, period) cell.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from fbrun import Estimate, Floats, NotApplicable, t_test

Spec = Literal["time", "within"]
_AT_ONCE = 100
_RIDGE = 1e-12  # fixes the one level that the two sets of effects leave free


@dataclass(frozen=True)
class Cells:
    entity: np.ndarray
    period: np.ndarray

    @staticmethod
    def of(rows: pd.DataFrame) -> "Cells":
        return Cells(*(np.unique(codes, return_inverse=True)[1] for codes in (rows.entity.cat.codes, rows.time)))

    @cached_property
    def counts(self) -> sparse.csr_array:
        return self.sums(np.ones(len(self.entity)))

    def sums(self, values: Floats) -> sparse.csr_array:
        return sparse.csr_array((values, (self.entity, self.period)))

    def entity_means(self, values: Floats) -> Floats:
        return np.bincount(self.entity, values) / np.bincount(self.entity)


@dataclass(frozen=True)
class Draws:
    """Several at once: a row of weights for each."""

    cells: Cells
    of_entities: Floats
    of_periods: Floats

    @staticmethod
    def whole(cells: Cells) -> "Draws":
        """The sample itself."""
        entities, periods = cells.counts.shape
        return Draws(cells, np.ones((1, entities)), np.ones((1, periods)))

    def by_period(self, values: Floats, times: Floats | float = 1.0) -> Floats:
        """Each draw's sum in each period. `times` multiplies the values by a number for each draw and entity."""
        return np.asarray((self.of_entities * times) @ self.cells.sums(values) * self.of_periods)

    def slope(self, y: Floats, x: Floats, spec: Spec) -> Floats:
        cells = self.cells
        if spec == "within":
            x, y = (values - cells.entity_means(values)[cells.entity] for values in (x, y))
        explained = self.time_effects(x, spec)
        above, below = (
            self.by_period(x * values).sum(axis=1) - np.vecdot(explained, self.by_period(values)) for values in (y, x)
        )
        return np.asarray(above / below)

    def time_effects(self, values: Floats, spec: Spec) -> Floats:
        """For `within`, the values must have lost their entities' means, and only entities may be drawn."""
        if spec == "within":
            return self._beside_entity_effects(self.by_period(values))
        return np.asarray(self.by_period(values) / np.maximum(self._sizes, 1))

    @cached_property
    def _sizes(self) -> Floats:
        return np.asarray(self.of_entities @ self.cells.counts * self.of_periods)

    def _beside_entity_effects(self, sums: Floats) -> Floats:
        """Every draw's normal equations at once, by conjugate gradients: inverting each is cubic in the periods."""
        counts, scale = self.cells.counts, np.maximum(self._sizes, 1) ** -0.5
        weights = self.of_entities / counts.sum(axis=1)

        def product(flat: Floats) -> Floats:
            through_entities = ((flat.reshape(sums.shape) * scale) @ counts.T * weights) @ counts * scale
            return np.asarray(flat * (1 + _RIDGE) - through_entities.ravel())

        system = LinearOperator((sums.size, sums.size), matvec=product, dtype=np.float64)
        solved, unfinished = cg(system, (sums * scale).ravel(), rtol=1e-10)
        if unfinished:
            raise ArithmeticError("the bootstrap's time effects did not converge")
        return np.asarray(solved.reshape(sums.shape) * scale)


def bootstrapped(
    statistic: Callable[[Draws], Floats], cells: Cells, spec: Spec, spread: Floats, draws: int
) -> Estimate:
    """A test that the statistic is 0, by the rule of the regressions: `within` by entity, else the more cautious.

    `spread` is each row's share of the regressor's variance, from which the effective numbers of clusters follow.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        estimate = float(statistic(Draws.whole(cells))[0])
        if not np.isfinite(estimate) or min(cells.counts.shape) < 2:
            raise NotApplicable("The revision does not vary here, or there is only one entity or period.")
        tests = []
        for name, codes in {"entity": cells.entity, **({"period": cells.period} if spec == "time" else {})}.items():
            found = np.concatenate([statistic(some) for some in _draws(cells, name, draws)])
            shares = np.bincount(codes, spread) / spread.sum()
            count, error = len(shares), float(np.std(found[np.isfinite(found)], ddof=1))
            if not error > 0:
                return Estimate(spec=spec, estimate=estimate, note="No standard error: every draw gives the same.")
            df = 1 / (shares @ shares) - 1 if spec == "time" else count - 1
            test = t_test(estimate, error * np.sqrt(count / (count - 1)), float(df))
            tests.append(replace(test, spec=spec, n_clusters=count, inference=f"bootstrap by {name}"))
    return max(tests, key=lambda test: (test.p_value, test.conf_high))


def _draws(cells: Cells, name: str, total: int) -> Iterator[Draws]:
    random, whole, count = np.random.default_rng(0), Draws.whole(cells), cells.counts.shape[name == "period"]
    for start in range(0, total, _AT_ONCE):
        picks = random.integers(count, size=(min(_AT_ONCE, total - start), count))
        weights = np.array([np.bincount(row, minlength=count) for row in picks], np.float64)
        yield replace(whole, of_entities=weights) if name == "entity" else replace(whole, of_periods=weights)
