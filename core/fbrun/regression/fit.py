"""Least squares with effects removed, in an orthonormal basis.

The basis makes dollars beside ratios harmless, and makes a cluster's leverage a plain sum of squares.
"""

from dataclasses import dataclass

import numpy as np

from fbrun.base.arrays import Bools, Floats, Ints
from fbrun.base.errors import NotApplicable
from fbrun.regression.labels import Labels, TwoWay, not_alone
from fbrun.regression.structure import Effect, Layout

_COLLINEAR = 1e-7  # the share of a regressor's length that must be its own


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
    to_coefficients: Floats  # with a row of zeros for each collinear regressor
    position: Floats  # of the fitted values in the basis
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
            values = self.layout.once(_remover, self.absorbed).demeaned(values[None])[0]
        return values - combined(self.basis @ values, self.basis)


def least_squares(design: Design, absorb: tuple[Effect, ...]) -> Fit:
    used, layout, effects = design.layout.once(_absorbing, absorb)
    values = design.values[(skipped := design.constants * bool(absorb)) :]
    values = values if layout is design.layout else values.take(used, axis=1)
    sizes, net = lengths(values), effects.demeaned(values) if effects else values
    basis, to_coefficients = orthonormal(net[:-1], sizes[:-1])
    to_coefficients = np.vstack([np.zeros((skipped, len(basis))), to_coefficients])
    position = basis @ net[-1]
    residuals = net[-1] - combined(position, basis)
    parameters = effects.parameters if isinstance(effects, TwoWay) else len(effects or ())
    freedom, unexplained = len(used) - len(basis) - parameters, residuals @ residuals
    centred = values[-1] - values[-1].mean()
    total = centred @ centred / (len(used) - 1) if freedom > 0 else 0
    adj_r2 = float(1 - unexplained / freedom / total) if total else np.nan
    exact = is_exact(residuals, sizes[-1])
    return Fit(layout, used, absorb, basis, to_coefficients, position, residuals, exact, adj_r2, freedom=freedom)


def _absorbing(layout: Layout, absorb: tuple[Effect, ...]) -> tuple[Ints, Layout, Labels | TwoWay | None]:
    """The rows that are no singletons, their layout, and what removes the effects from them."""
    if not absorb:
        return np.arange(len(layout)), layout, None
    used = np.flatnonzero(not_alone([layout.effect(name) for name in absorb]))
    if not len(used):
        raise NotApplicable(f"Every row is a singleton, alone in its {' or '.join(absorb)} effect.")
    layout = layout.take(used) if len(used) < len(layout) else layout
    return used, layout, layout.once(_remover, absorb)


def _remover(layout: Layout, absorb: tuple[Effect, ...]) -> Labels | TwoWay:
    effects = [layout.effect(name) for name in absorb]
    return TwoWay(effects) if len(effects) > 1 else effects[0]


def lengths(values: Floats) -> Floats:
    return np.asarray(np.sqrt(np.vecdot(values, values)))


def combined(weights: Floats, variables: Floats) -> Floats:
    """weights @ variables, which BLAS is slow at for a single variable."""
    return np.asarray(weights[0] * variables[0] if len(weights) == 1 else weights @ variables)


def is_exact(residuals: Floats, outcome_length: float) -> bool:
    return bool(lengths(residuals) <= 1e-9 * outcome_length)


def orthonormal(variables: Floats, original_lengths: Floats) -> tuple[Floats, Floats]:
    """A basis for the variables, and the matrix M with M.T @ variables = basis.

    A variable that the earlier ones explain is left out, so put those that matter last.
    """
    basis, triangle, kept = np.empty_like(variables), np.zeros((len(variables),) * 2), list[int]()
    for index, (own, original) in enumerate(zip(variables, original_lengths, strict=True)):
        rank, length, along = len(kept), lengths(own), np.zeros(len(variables))
        while rank and length > _COLLINEAR * original:
            step = basis[:rank] @ own
            along[:rank] += step
            own, before = own - combined(step, basis[:rank]), length
            if (length := lengths(own)) > before / 2:  # else rounding may have left some behind: go again
                break
        if length > _COLLINEAR * original:
            np.divide(own, length, out=basis[rank])
            along[rank] = length
            triangle[:, rank] = along / original
            kept.append(index)
    rank, transform = len(kept), np.zeros((len(variables), len(kept)))
    transform[kept] = np.linalg.inv(triangle[:rank, :rank]) / original_lengths[kept, None]
    return basis[:rank], transform
