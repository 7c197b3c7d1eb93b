"""Entity and time effects together: removed exactly from one sample, or estimated for many reweightings of it."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, cg, splu

from fbrun.base.arrays import Floats, Ints
from fbrun.regression.labels import DENSE, Labels

_RIDGE = 1e-12  # fixes the one level that the two sets of effects leave free
_MOST_FACTORED = 500  # effects in the smaller set; a factorization's time is cubic in them


class TwoWayEffects:
    """The entity and time effects of a panel's rows. Make one with `TwoWayEffects.of(sample.rows)`.

    `demeaned` removes the effects exactly. `time_effects` and `entity_effects` estimate them for many weightings of
    the entities at once, as a bootstrap needs.

    Attributes
    ----------
    entity, period
        The rows' entities and periods, numbered in order from 0. `entity.codes` gives each row's number,
        `entity.sizes` each entity's count of rows, and `len(entity)` the number of entities. So for `period`.
    """

    def __init__(self, entity: Labels, period: Labels) -> None:
        self.entity = entity
        self.period = period

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "TwoWayEffects":
        """The effects of a sample's rows, which have a categorical `entity` and whole period numbers in `time`."""
        return cls(Labels(np.asarray(rows.entity.cat.codes, np.int64)), Labels(rows.time.to_numpy(np.int64)))

    @property
    def parameters(self) -> int:
        """How many degrees of freedom the effects use."""
        return self._exact.parameters

    @cached_property
    def counts(self) -> sparse.csr_array:
        """The number of rows of each entity (down) in each period (across)."""
        return self.cell_sums(np.ones(len(self.entity.codes)))

    def cell_sums(self, values: Floats) -> sparse.csr_array:
        """The sums of `values`, one for each row, for each entity (down) and period (across)."""
        return sparse.csr_array((values, (self.entity.codes, self.period.codes)))

    def demeaned(self, variables: Floats) -> Floats:
        """`variables`, of shape (variables, rows), net of both sets of effects."""
        return self._exact.demeaned(variables)

    def net_of_entity_means(self, values: Floats) -> Floats:
        """`values`, one for each row, less their entity's mean."""
        return np.asarray(self.entity.demeaned(values[None])[0])

    def time_effects(self, values: Floats, weights: Floats) -> Floats:
        """The time effects in weighted regressions of `values` on both sets of effects.

        Parameters
        ----------
        values : array of shape (rows,)
        weights : array of shape (regressions, entities)
            Each entity's weight in each regression.

        Returns
        -------
        array of shape (regressions, periods)
            Only differences between periods are identified. The level matches that of `entity_effects`.

        Raises
        ------
        ArithmeticError
            If the solver does not converge.
        """
        # Conjugate gradients solve all the normal equations at once. To invert each is cubic in the periods.
        counts = self.counts
        sums = weights @ self.cell_sums(self.net_of_entity_means(values))
        scale = np.maximum(weights @ counts, 1) ** -0.5
        weights_per_row = weights / self.entity.sizes

        def left_side(flat: Floats) -> Floats:
            by_entity = (flat.reshape(sums.shape) * scale) @ counts.T * weights_per_row
            by_period = by_entity @ counts * scale
            return np.asarray(flat * (1 + _RIDGE) - by_period.ravel())

        system = LinearOperator((sums.size, sums.size), matvec=left_side, dtype=np.float64)
        solution, unfinished = cg(system, (sums * scale).ravel(), rtol=1e-10)
        if unfinished:
            raise ArithmeticError("the bootstrap's time effects did not converge")
        return np.asarray(solution.reshape(sums.shape) * scale)

    def entity_effects(self, values: Floats, weights: Floats) -> Floats:
        """The entity effects in the regressions of `time_effects`, with shape (regressions, entities)."""
        means = self.entity.means(values[None])[0]
        period_shares = self.counts / self.counts.sum(axis=1)[:, None]
        return np.asarray(means - self.time_effects(values, weights) @ period_shares.T)

    @cached_property
    def _exact(self) -> "_ExactSolver":
        few, many = sorted([self.entity, self.period], key=len)
        return _ExactSolver(few, many)


class _ExactSolver:
    """Once the means of the larger set of effects are out, the smaller set leaves one linear system."""

    def __init__(self, few: Labels, many: Labels) -> None:
        self.few = few
        self.many = many
        self.scale = many.sizes**-0.5
        self.links: Floats | sparse.csc_array  # counts the rows that each pair of effects shares, times `scale`
        self.solve: Callable[[Floats], Floats]
        if len(few) > _MOST_FACTORED:
            self.links = self._sparse_links()
            self.free = _all_but_one_an_island(_as_graph(self.links), len(few))
            self.solve = partial(_iterated, self.links, few.sizes, self.free)
        else:
            self.links = self._dense_links() if len(many) * len(few) <= DENSE * len(few.codes) else self._sparse_links()
            shared = sparse.csc_array(self.links.T @ self.links)
            self.free = _all_but_one_an_island(shared, len(few))
            system = sparse.diags_array(few.sizes.astype(np.float64), format="csc") - shared
            self.solve = splu(system[self.free][:, self.free].tocsc()).solve
        self.parameters = len(many) + len(self.free)

    def demeaned(self, values: Floats) -> Floats:
        values = self.many.demeaned(values)
        levels = np.zeros((len(values), len(self.few)))
        levels[:, self.free] = self.solve(self.few.sums(values)[:, self.free].T).T
        for variable, effects in zip(values, levels, strict=True):
            variable -= self.few.spread(effects)
            variable += self.many.spread(self.links @ effects * self.scale)
        return values

    def _dense_links(self) -> Floats:
        few, many = self.few, self.many
        cells = many.codes * len(few) + few.codes
        links = np.bincount(cells, weights=many.spread(self.scale), minlength=len(many) * len(few))
        return np.asarray(links, np.float64).reshape(len(many), len(few))

    def _sparse_links(self) -> sparse.csc_array:
        links = self.many.crossed(self.few)
        links.data *= self.scale.take(links.indices)
        return links


def _all_but_one_an_island(graph: sparse.csc_array, count: int) -> Ints:
    """Of the first `count` effects. Each island of connected entities and periods has one that is fixed at zero."""
    _, island_of = connected_components(graph.T, directed=False)
    _, fixed = np.unique(island_of, return_index=True)
    return np.delete(np.arange(count), fixed)


def _as_graph(links: sparse.csc_array) -> sparse.csc_array:
    """With a node for each column, and then one for each row."""
    rows, columns = links.shape
    starts = np.pad(links.indptr, (0, rows), mode="edge")
    return sparse.csc_array((links.data, links.indices + columns, starts), shape=(rows + columns, rows + columns))


def _iterated(links: sparse.csc_array, sizes: Ints, free: Ints, sums: Floats) -> Floats:
    """The free effects for each column of `sums`, by conjugate gradients, to the limit of rounding."""
    scale = sizes[free] ** -0.5

    def left_side(scaled: Floats) -> Floats:
        levels = np.zeros(len(sizes))
        levels[free] = scaled * scale
        return np.asarray(scaled - (links.T @ (links @ levels))[free] * scale)

    system = LinearOperator((len(free), len(free)), matvec=left_side, dtype=np.float64)
    effects = np.empty_like(sums)
    for column, right_side in enumerate(sums.T):
        solution, unfinished = cg(system, right_side * scale, rtol=1e-14)
        if unfinished:
            raise ArithmeticError("the entity and time effects did not converge")
        effects[:, column] = solution * scale
    return effects
