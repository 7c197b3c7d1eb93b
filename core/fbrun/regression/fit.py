"""Least squares with effects removed, in an orthonormal basis.

The basis makes dollars beside ratios harmless, and makes a cluster's leverage a plain sum of squares.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fbrun.arrays import Bools, Floats, Ints
from fbrun.errors import NotApplicable
from fbrun.regression import fixest

Effect = Literal["entity", "time"]
_COLLINEAR = 1e-7  # the share of a column's length that must be its own


@dataclass(frozen=True)
class Design:
    y: Floats
    X: Floats
    entity: Ints
    time: Ints  # period numbers, so that lags follow the calendar
    origin: Ints
    layer: Ints  # stacked regressions share their clusters but not their effects
    group: Ints

    def take(self, rows: Bools | Ints) -> "Design":
        return Design(*(getattr(self, column.name)[rows] for column in fields(self)))

    def effect(self, name: Effect) -> Ints:
        return codes(getattr(self, name) * (self.layer.max() + 1) + self.layer)


@dataclass(frozen=True)
class Fit:
    design: Design  # the rows used
    used: Ints  # their positions among the rows offered
    effects: list[Ints]
    basis: Floats  # orthonormal columns that span the regressors, net of effects
    to_coefficients: Floats  # with a row of zeros for each collinear column
    position: Floats  # of the fitted values in the basis
    residuals: Floats
    adj_r2: float = np.nan
    first_stage: Floats | None = None  # each column's F, if instrumented

    @property
    def identified(self) -> Bools:
        return np.asarray(self.to_coefficients.any(axis=1))

    @property
    def coefficients(self) -> Floats:
        return np.where(self.identified, self.to_coefficients @ self.position, np.nan)


def least_squares(design: Design, absorb: Sequence[Effect]) -> Fit:
    used = np.arange(len(design.y))
    if absorb:
        effects = [design.effect(name) for name in absorb]
        alone = fixest.singletons(effects) if len(absorb) > 1 else np.bincount(effects[0])[effects[0]] == 1
        used = np.flatnonzero(~alone)
        if not len(used):
            raise NotApplicable(f"Every row is a singleton, alone in its {' or '.join(absorb)} effect.")
        design = design.take(used)
    effects = [design.effect(name) for name in absorb]
    columns, scales = unit_scale(np.column_stack([design.y, design.X]))
    if len(effects) > 1:
        columns = fixest.demean(columns, effects)
    elif effects:
        columns = columns - (sums(columns, effects[0]) / np.bincount(effects[0])[:, None])[effects[0]]
    y = columns[:, 0] * scales[0]
    basis, to_coefficients = orthonormal(columns[:, 1:])
    position = basis.T @ y
    residuals = y - basis @ position
    freedom = len(y) - basis.shape[1] - _parameters(effects)
    total = np.var(design.y, ddof=1) if freedom > 0 else 0
    adj_r2 = float(1 - residuals @ residuals / freedom / total) if total else np.nan
    return Fit(design, used, effects, basis, to_coefficients / scales[1:, None], position, residuals, adj_r2)


def unit_scale(columns: Floats) -> tuple[Floats, Floats]:
    scales = np.sqrt(np.mean(columns**2, axis=0))
    scales[scales == 0] = 1
    return columns / scales, scales


def orthonormal(columns: Floats) -> tuple[Floats, Floats]:
    """A basis for columns that began at unit scale, and the matrix M with columns @ M = basis.

    A column that the earlier ones explain is left out, so put the columns that matter last.
    """
    outer, triangle = np.linalg.qr(columns)
    kept: list[int] = []
    inner = np.empty((len(triangle), 0))
    for index, column in enumerate(triangle.T):
        own = column - inner @ (inner.T @ column)
        own -= inner @ (inner.T @ own)
        if (length := np.linalg.norm(own)) > _COLLINEAR * np.sqrt(len(columns)):
            kept.append(index)
            inner = np.column_stack([inner, own / length])
    transform = np.zeros((columns.shape[1], len(kept)))
    transform[kept] = np.linalg.inv(inner.T @ triangle[:, kept])
    return outer @ inner, transform


def codes(labels: Ints) -> Ints:
    """Renumber from 0 without gaps, keeping the order."""
    shifted = labels - labels.min()
    if shifted.max() > 8 * len(labels):
        return np.unique(labels, return_inverse=True)[1]
    return np.asarray(np.cumsum(np.bincount(shifted) > 0)[shifted] - 1)


def indicator(labels: Ints) -> sparse.csc_array:
    """One row for each label, with a 1 in the columns that carry it."""
    return sparse.csc_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))


def sums(values: Floats, labels: Ints) -> Floats:
    return np.asarray(indicator(labels) @ values)


def _parameters(effects: list[Ints]) -> int:
    levels = sum(int(effect.max()) + 1 for effect in effects)
    if len(effects) < 2:
        return levels
    # Two sets of effects lose one parameter for each island of entities and periods.
    first, second = effects
    links = sparse.coo_array((np.ones(len(first)), (first, second + first.max() + 1)), shape=(levels, levels))
    return levels - int(connected_components(links, directed=False)[0])
