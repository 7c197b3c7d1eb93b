"""Bootstrapping a panel by entity and by period, for statistics that take more than one regression.

A draw only gives each entity or period a weight, so all draws come from the sums in each (entity, period) cell.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from fbrun import Estimate, Floats, NotApplicable, TwoWayEffects, effective_clusters, most_cautious, t_test

Spec = Literal["time", "within"]
SPECS: tuple[Spec, Spec] = ("time", "within")
_DRAWS_AT_ONCE = 100


@dataclass(frozen=True)
class Draws:
    """Several bootstrap draws. Each has a row of weights for the entities, and one for the periods."""

    effects: TwoWayEffects
    entity_weights: Floats
    period_weights: Floats

    @staticmethod
    def whole(effects: TwoWayEffects) -> "Draws":
        """The sample itself, as a single draw."""
        return Draws(effects, np.ones((1, len(effects.entity))), np.ones((1, len(effects.period))))

    def by_period(self, values: Floats, factors: Floats | float = 1.0) -> Floats:
        """Each draw's sum in each period. `factors` multiplies the values by a number for each draw and entity."""
        return np.asarray((self.entity_weights * factors) @ self.effects.cell_sums(values) * self.period_weights)

    def slope(self, y: Floats, x: Floats, spec: Spec) -> Floats:
        """Each draw's slope of y on x. For `within`, only entities may be drawn."""
        if spec == "within":
            time_effects = self.effects.time_effects(x, self.entity_weights)
            x = self.effects.net_of_entity_means(x)
            y = self.effects.net_of_entity_means(y)
        else:
            time_effects = self.by_period(x) / np.maximum(self._period_sizes, 1)

        def product_with_net_x(values: Floats) -> Floats:
            return np.asarray(self.by_period(x * values).sum(axis=1) - np.vecdot(time_effects, self.by_period(values)))

        return product_with_net_x(y) / product_with_net_x(x)

    @cached_property
    def _period_sizes(self) -> Floats:
        return np.asarray(self.entity_weights @ self.effects.counts * self.period_weights)


def bootstrapped(
    statistic: Callable[[Draws], Floats], effects: TwoWayEffects, spec: Spec, squares: Floats, draws: int
) -> Estimate:
    """A test that the statistic is 0. As in the regressions, `within` is by entity, and `time` is the more cautious.

    `squares` is each row's part of the regressor's variance, from which the effective numbers of clusters follow.
    """
    dimensions = {"entity": effects.entity}
    if spec == "time":
        dimensions["period"] = effects.period
    tests = []
    with np.errstate(divide="ignore", invalid="ignore"):
        estimate = float(statistic(Draws.whole(effects))[0])
        if not np.isfinite(estimate) or len(effects.entity) < 2 or len(effects.period) < 2:
            raise NotApplicable("The revision does not vary here, or there is only one entity or period.")
        for dimension, clusters in dimensions.items():
            count = len(clusters)
            drawn = np.concatenate([statistic(batch) for batch in _batches(effects, dimension, draws)])
            std_error = float(np.std(drawn[np.isfinite(drawn)], ddof=1))
            if np.isnan(std_error) or std_error == 0:
                return Estimate(spec=spec, estimate=estimate, note="No standard error: every draw gives the same.")
            if spec == "time":
                df = effective_clusters(np.bincount(clusters.codes, weights=squares) / squares.sum()) - 1
            else:
                df = float(count - 1)
            test = t_test(estimate, std_error * np.sqrt(count / (count - 1)), df)
            tests.append(replace(test, spec=spec, n_clusters=count, inference=f"bootstrap by {dimension}"))
    return most_cautious(tests)


def _batches(effects: TwoWayEffects, dimension: str, draws: int) -> Iterator[Draws]:
    random = np.random.default_rng(0)
    whole = Draws.whole(effects)
    count = len(effects.entity if dimension == "entity" else effects.period)
    for start in range(0, draws, _DRAWS_AT_ONCE):
        picks = random.integers(count, size=(min(_DRAWS_AT_ONCE, draws - start), count))
        weights = np.array([np.bincount(row, minlength=count) for row in picks], np.float64)
        if dimension == "entity":
            yield replace(whole, entity_weights=weights)
        else:
            yield replace(whole, period_weights=weights)
