"""Forward deviations with levels as instruments (Arellano and Bover 1995).

Subtracting the mean of an entity's *later* rows removes its constant bias, and under the null leaves an error
that nothing known at the origin can predict. Subtracting the mean of all its rows does not.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from fbrun.base.arrays import Floats
from fbrun.base.errors import NotApplicable
from fbrun.regression.fit import Design, Fit, is_exact, lengths, orthonormal
from fbrun.regression.labels import Labels, applied
from fbrun.regression.structure import Layout


def forward_iv(design: Design, time_effects: bool) -> Fit:
    forward = design.layout.once(_Forward)
    scales = lengths(values := design.values[design.constants :])
    scales[scales == 0] = 1
    levels, unit = values / scales[:, None], np.ones(len(scales) - 1)
    transformed, instruments = forward.deviations(levels), levels[:-1].take(forward.used, axis=1)
    if time_effects:
        transformed, instruments = forward.without_time(transformed, instruments)

    y, regressors = transformed[-1] * scales[-1], transformed[:-1]
    varies = orthonormal(regressors, unit)[1].any(axis=1)
    basis, transform = orthonormal(instruments * np.c_[varies], unit)
    kept = transform.any(axis=1)
    to_coefficients = np.zeros_like(transform)
    to_coefficients[kept] = np.linalg.pinv(basis @ regressors[kept].T, rcond=0)
    position = basis @ y
    residuals = y - (to_coefficients @ position) @ regressors

    # Each regressor's first stage, given the others (Sanderson and Windmeijer 2016), clustered by entity.
    fitted = to_coefficients @ basis
    unexplained = (to_coefficients @ to_coefficients.T) @ regressors - fitted
    variance = lengths(forward.layout.clusters("entity").sums(fitted * unexplained)) ** 2
    strength = np.divide(lengths(fitted) ** 4, variance, out=np.zeros_like(variance), where=variance > 0)
    to_coefficients = np.vstack([np.zeros((design.constants, len(basis))), to_coefficients / scales[:-1, None]])
    strength = np.append(np.zeros(design.constants), strength)
    exact = is_exact(residuals, scales[-1])
    return Fit(
        forward.layout, forward.used, (), basis, to_coefficients, position, residuals, exact, first_stage=strength
    )


class _Forward:
    """The rows that have later ones, and the subtraction of the later rows' mean from them."""

    def __init__(self, layout: Layout) -> None:
        self.entity, self.time = entity, _ = layout.effect("entity"), layout.effect("time")
        self.layers = len(np.unique(layout.layer)) if layout.layers > 1 else 1
        # A step is an entity's rows from one origin. Steps are numbered in order of entity, then origin.
        self.steps = steps = Labels(entity.codes * (layout.origin.max() + 1) + layout.origin)
        owner = steps.of(entity)
        counts = np.bincount(owner)
        self.last = (np.cumsum(counts) - 1)[owner]
        self.first = self.last - counts[owner] + 1
        running = np.cumsum(steps.sizes)
        later = running[self.last] - running
        self.used = np.flatnonzero(later.take(steps.codes))
        if not len(self.used):
            raise NotApplicable("No entity has forecasts from two origins.")
        self.layout, self.step = layout.take(self.used), steps.codes.take(self.used)
        self.weights = np.divide(1, later, out=np.zeros(len(later)), where=later > 0)
        self.used_time = self.time.codes.take(self.used)

    def deviations(self, values: Floats) -> Floats:
        running = np.cumsum(self.steps.sums(values), axis=1)
        later_mean = (running.take(self.last, axis=1) - running) * self.weights
        return np.asarray(values.take(self.used, axis=1) - later_mean.take(self.step, axis=1))

    def without_time(self, transformed: Floats, instruments: Floats) -> tuple[Floats, Floats]:
        """Partial out the transformed time dummies, each instrumented by its own level."""
        effects = self._by(self.used_time, len(self.time), transformed) @ self._inverse.T
        # An instrument's product with the transformed dummies: its own period's sum, less what earlier rows claim.
        claims = self._by(self.step, len(self.steps), instruments) * self.weights
        running = np.cumsum(claims, axis=1) - claims
        claimed = applied(self._periods, running - running.take(self.first, axis=1))
        loadings = (self._by(self.used_time, len(self.time), instruments) - claimed) @ self._inverse
        return transformed - self.deviations(self.time.spread(effects)), instruments - loadings.take(
            self.used_time, axis=1
        )

    @staticmethod
    def _by(labels: np.ndarray, count: int, values: Floats) -> Floats:
        return np.array([np.bincount(labels, variable, count) for variable in values])

    @cached_property
    def _periods(self) -> sparse.csc_array:
        """How many rows of each period each step has."""
        return sparse.csc_array(self.time.indicator @ self.steps.indicator.T)

    @cached_property
    def _inverse(self) -> Floats:
        """Of the time dummies' products with their transforms. The last period is the base."""
        count, owner = len(self.time), self.steps.of(self.entity)
        cross = np.diag(np.bincount(self.used_time, minlength=count).astype(np.float64))
        later = np.zeros((len(self.entity), count))  # each entity's rows in each period, after the step in hand
        from_end = (self.last - np.arange(len(owner))).take(self.steps.codes)
        order = np.argsort(from_end.astype(np.min_scalar_type(from_end.max())), kind="stable")
        for rows in np.split(order, np.cumsum(np.bincount(from_end))[:-1]):
            time, entity = self.time.codes[rows], self.entity.codes[rows]
            cross -= (
                sparse.coo_array((self.weights[self.steps.codes[rows]], (time, entity)), (count, len(later))) @ later
            )
            np.add.at(later.reshape(-1), entity * count + time, 1.0)
        inverse, free = np.zeros_like(cross), slice(count - self.layers)
        inverse[free, free] = np.linalg.pinv(cross[free, free], rcond=1e-10)
        return inverse
