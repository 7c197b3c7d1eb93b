"""Bootstrapping a panel by entity and by period, for statistics that take more than one regression.

A draw only gives each entity or period a weight, so all draws come from the sums in each (entity, period) cell.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from fbrun import Estimate, Floats, NotApplicable, TwoWayEffects, effective_clusters, most_cautious, t_test
from fbrun_tests.scatters import as_in_the_headline

Spec = Literal["weighted", "time", "within"]
SPECS: tuple[Spec, ...] = ("weighted", "time", "within")  # the headline first
_DRAWS_AT_ONCE = 100


@dataclass(frozen=True)
class Slope:
    """The regression of a panel's errors on its revisions, in one spec. Rows keep their sizes in every draw."""

    spec: Spec
    error: Floats
    revision: Floats
    reciprocals: Floats  # of the sizes

    @classmethod
    def of(cls, rows: pd.DataFrame, spec: Spec) -> "Slope":
        values = as_in_the_headline(rows) if spec == "weighted" else rows
        return cls(spec, values.error.to_numpy(), values.revision.to_numpy(), 1 / rows.error_size.to_numpy())

    def __call__(self, draws: "Draws") -> Floats:
        if self.spec == "weighted":
            return draws.slope_given(self.error, self.revision, self.reciprocals)
        return draws.slope(self.error, self.revision, self.spec)


def revision_squares(rows: pd.DataFrame, spec: Spec) -> Floats:
    """Each row's part of the revision's variance in a panel."""
    if spec == "weighted":
        return as_in_the_headline(rows).revision.to_numpy() ** 2
    return (rows.revision - rows.revision.groupby(rows.time).transform("mean")).to_numpy() ** 2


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

    def slope_given(self, y: Floats, x: Floats, control: Floats) -> Floats:
        """Each draw's slope of y on x, with a constant and one control."""
        values = (y, x, control - control.mean())
        count = self._period_sizes.sum(axis=1)
        totals = [self.by_period(each).sum(axis=1) for each in values]

        def moment(i: int, j: int) -> Floats:
            return np.asarray(self.by_period(values[i] * values[j]).sum(axis=1) - totals[i] * totals[j] / count)

        of_control, with_x = moment(2, 2), moment(1, 2)
        x_on_control = np.divide(with_x, of_control, out=np.zeros_like(with_x), where=of_control > 0)
        return (moment(0, 1) - x_on_control * moment(0, 2)) / (moment(1, 1) - x_on_control * with_x)

    def slope(self, y: Floats, x: Floats, spec: Literal["time", "within"]) -> Floats:
        """Each draw's slope of y on x, with effects. For `within`, only entities may be drawn."""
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
    """A test that the statistic is 0. `within` is by entity; the others are the more cautious of entity and period.

    `squares` is each row's part of the regressor's variance, from which the effective numbers of clusters follow.
    """
    dimensions = {"entity": effects.entity}
    if spec != "within":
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
            if spec != "within":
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
