"""Least squares with effects removed, in an orthonormal basis.

In that basis, regressors of very different sizes lose no precision, and a cluster's leverage is a sum of squares.
"""

from dataclasses import dataclass

import numpy as np

from fbrun.base.arrays import Bools, Floats, Ints
from fbrun.base.errors import NotApplicable
from fbrun.regression.labels import Labels, not_alone
from fbrun.regression.structure import Effect, Layout
from fbrun.regression.two_way import TwoWayEffects

_COLLINEAR = 1e-7  # a regressor is collinear if the others leave no more than this share of its length


@dataclass(frozen=True)
class Design:
    values: Floats  # one row for each regressor, and last the outcome
    layout: Layout
    constants: int = 0  # how many of the first regressors are intercepts that any effect would absorb

    def take(self, rows: Ints) -> "Design":
        return Design(self.values.take(rows, axis=1), self.layout.take(rows), self.constants)


@dataclass(frozen=True)
class Fit:
    layout: Layout  # of the rows used
    used: Ints  # their positions among the rows offered
    absorbed: tuple[Effect, ...]
    basis: Floats  # orthonormal rows that span the regressors, net of effects
    to_coefficients: Floats  # turns `position` into the coefficients; a collinear regressor's row is all zeros
    position: Floats  # the coefficients on the basis
    residuals: Floats
    is_exact: bool
    adj_r2: float = np.nan
    first_stage: Floats | None = None  # each regressor's F, if instrumented
    freedom: int = 0  # rows less parameters

    @property
    def effects(self) -> list[Labels]:
        return [self.layout.effect(name) for name in self.absorbed]

    @property
    def identified(self) -> Bools:
        return np.asarray(self.to_coefficients.any(axis=1))

    @property
    def coefficients(self) -> Floats:
        return np.where(self.identified, self.to_coefficients @ self.position, np.nan)

    def unexplained(self, values: Floats) -> Floats:
        """The residuals that another outcome would have."""
        if self.absorbed:
            values = self.layout.once(_effects, self.absorbed).demeaned(values[None])[0]
        return values - combined(self.basis @ values, self.basis)


def least_squares(design: Design, absorb: tuple[Effect, ...]) -> Fit:
    used, fewer = design.layout.once(_without_singletons, absorb)
    layout = design.layout if fewer is None else fewer
    effects = layout.once(_effects, absorb) if absorb else None
    skipped = design.constants if absorb else 0
    values = design.values[skipped:]
    if fewer is not None:
        values = values.take(used, axis=1)
    sizes = lengths(values)
    net = values if effects is None else effects.demeaned(values)

    basis, to_coefficients = orthonormal(net[:-1], sizes[:-1])
    position = basis @ net[-1]
    residuals = net[-1] - combined(position, basis)
    freedom = len(used) - len(basis) - _parameters(effects)
    return Fit(
        layout=layout,
        used=used,
        absorbed=absorb,
        basis=basis,
        to_coefficients=np.vstack([np.zeros((skipped, len(basis))), to_coefficients]),
        position=position,
        residuals=residuals,
        is_exact=is_exact(residuals, sizes[-1]),
        adj_r2=_adjusted_r2(values[-1], residuals, freedom),
        freedom=freedom,
    )


def _parameters(effects: Labels | TwoWayEffects | None) -> int:
    if effects is None:
        return 0
    return effects.parameters if isinstance(effects, TwoWayEffects) else len(effects)


def _adjusted_r2(outcome: Floats, residuals: Floats, freedom: int) -> float:
    if freedom <= 0:
        return np.nan
    centred = outcome - outcome.mean()
    variance = centred @ centred / (len(outcome) - 1)
    if not variance:
        return np.nan
    return float(1 - residuals @ residuals / freedom / variance)


def _without_singletons(layout: Layout, absorb: tuple[Effect, ...]) -> tuple[Ints, Layout | None]:
    """The rows that are not singletons and, unless that is all of them, their layout.

    A layout that remembered itself would be freed only when the garbage collector came by.
    """
    if not absorb:
        return np.arange(len(layout)), None
    used = np.flatnonzero(not_alone([layout.effect(name) for name in absorb]))
    if not len(used):
        raise NotApplicable(f"Every row is a singleton, alone in its {' or '.join(absorb)} effect.")
    return used, layout.take(used) if len(used) < len(layout) else None


def _effects(layout: Layout, absorb: tuple[Effect, ...]) -> Labels | TwoWayEffects:
    if len(absorb) == 1:
        return layout.effect(absorb[0])
    return TwoWayEffects(layout.effect("entity"), layout.effect("time"))


def lengths(values: Floats) -> Floats:
    return np.asarray(np.sqrt(np.vecdot(values, values)))


def combined(weights: Floats, variables: Floats) -> Floats:
    """weights @ variables, which BLAS is slow at for a single variable."""
    used = np.flatnonzero(weights)
    if len(used) == 1:
        return np.asarray(weights[used[0]] * variables[used[0]])
    if 4 * len(used) < len(weights):  # as when each group has columns of its own
        return np.asarray(weights[used] @ variables[used])
    return np.asarray(weights @ variables)


def is_exact(residuals: Floats, outcome_length: float) -> bool:
    return bool(lengths(residuals) <= 1e-9 * outcome_length)


def orthonormal(variables: Floats, original_lengths: Floats) -> tuple[Floats, Floats]:
    """A basis for the variables, and the matrix M with M.T @ variables = basis.

    A variable that the earlier ones explain is left out, so put those that matter last.
    """
    count = len(variables)
    basis = np.empty_like(variables)
    triangle = np.zeros((count, count))
    kept: list[int] = []
    for index, (remainder, original_length) in enumerate(zip(variables, original_lengths, strict=True)):
        rank = len(kept)
        length = lengths(remainder)
        coordinates = np.zeros(count)
        # Gram-Schmidt. If a pass removes most of the length, rounding may have left some behind, so it is repeated.
        while rank > 0 and length > _COLLINEAR * original_length:
            step = basis[:rank] @ remainder
            coordinates[:rank] += step
            remainder = remainder - combined(step, basis[:rank])
            length_before = length
            length = lengths(remainder)
            if length > length_before / 2:
                break
        if length > _COLLINEAR * original_length:
            np.divide(remainder, length, out=basis[rank])
            coordinates[rank] = length
            triangle[:, rank] = coordinates / original_length
            kept.append(index)

    rank = len(kept)
    transform = np.zeros((count, rank))
    transform[kept] = np.linalg.inv(triangle[:rank, :rank]) / original_lengths[kept, None]
    return basis[:rank], transform
