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
from fbrun.regression.forward_effects import Steps, TimeEffects
from fbrun.regression.labels import Labels, applied
from fbrun.regression.structure import Layout


def forward_iv(design: Design, time_effects: bool) -> Fit:
    forward = design.layout.once(_Forward)
    values = design.values[design.constants :]
    scales = lengths(values)
    scales[scales == 0] = 1
    levels = values / scales[:, None]
    transformed = forward.deviations(levels)
    instruments = levels[:-1].take(forward.used, axis=1)
    if time_effects:
        transformed, instruments = forward.without_time(transformed, instruments)

    y = transformed[-1] * scales[-1]
    regressors = transformed[:-1]
    unit_lengths = np.ones(len(regressors))
    # A collinear regressor takes its instrument with it.
    _, regressors_transform = orthonormal(regressors, unit_lengths)
    varies = regressors_transform.any(axis=1)
    basis, transform = orthonormal(instruments * np.expand_dims(varies, axis=1), unit_lengths)
    kept = transform.any(axis=1)
    to_coefficients = np.zeros_like(transform)
    to_coefficients[kept] = np.linalg.pinv(basis @ regressors[kept].T, rcond=0)
    position = basis @ y
    residuals = y - (to_coefficients @ position) @ regressors
    first_stage = _first_stage_f(regressors, basis, to_coefficients, forward.layout.clusters("entity"))
    return Fit(
        layout=forward.layout,
        used=forward.used,
        absorbed=(),
        basis=basis,
        to_coefficients=np.vstack([np.zeros((design.constants, len(basis))), to_coefficients / scales[:-1, None]]),
        position=position,
        residuals=residuals,
        is_exact=is_exact(residuals, scales[-1]),
        first_stage=np.append(np.zeros(design.constants), first_stage),
    )


def _first_stage_f(regressors: Floats, basis: Floats, to_coefficients: Floats, entities: Labels) -> Floats:
    """Each regressor's first-stage F, given the others (Sanderson and Windmeijer 2016), clustered by entity."""
    fitted = to_coefficients @ basis
    unexplained = (to_coefficients @ to_coefficients.T) @ regressors - fitted
    variance = lengths(entities.sums(fitted * unexplained)) ** 2
    return np.divide(lengths(fitted) ** 4, variance, out=np.zeros_like(variance), where=variance > 0)


class _Forward:
    """The rows that have later ones, and the subtraction of the later rows' mean from them."""

    def __init__(self, layout: Layout) -> None:
        self.entity = layout.effect("entity")
        self.time = layout.effect("time")
        self.layers = len(np.unique(layout.layer)) if layout.layers > 1 else 1

        # A step is an entity's rows from one origin. Steps are numbered in order of entity, then origin.
        self.steps = Labels(self.entity.codes * (layout.origin.max() + 1) + layout.origin)
        entity_of_step = self.steps.of(self.entity)
        step_counts = np.bincount(entity_of_step)
        # For each step, the last and the first step of its entity.
        self.last = (np.cumsum(step_counts) - 1)[entity_of_step]
        self.first = self.last - step_counts[entity_of_step] + 1

        running = np.cumsum(self.steps.sizes)
        later_rows = running[self.last] - running
        self.weights = np.divide(1, later_rows, out=np.zeros(len(later_rows)), where=later_rows > 0)
        self.used = np.flatnonzero(later_rows.take(self.steps.codes))
        if not len(self.used):
            raise NotApplicable("No entity has forecasts from two origins.")
        self.layout = layout.take(self.used)
        self.used_step = self.steps.codes.take(self.used)
        self.used_time = self.time.codes.take(self.used)

    def deviations(self, values: Floats) -> Floats:
        running = np.cumsum(self.steps.sums(values), axis=1)
        later_mean = (running.take(self.last, axis=1) - running) * self.weights
        return np.asarray(values.take(self.used, axis=1) - later_mean.take(self.used_step, axis=1))

    def without_time(self, transformed: Floats, instruments: Floats) -> tuple[Floats, Floats]:
        """Partial out the transformed time dummies, each instrumented by its own level."""
        effects = self._time_effects.solve(_sums(transformed, self.used_time, len(self.time)))
        # An instrument's product with a transformed dummy is its sum in that period, less the weighted instruments
        # of the earlier rows whose forward means include that period.
        weighted = _sums(instruments, self.used_step, len(self.steps)) * self.weights
        running = np.cumsum(weighted, axis=1) - weighted
        from_earlier = applied(self._periods, running - running.take(self.first, axis=1))
        loadings = self._time_effects.solve_transposed(
            _sums(instruments, self.used_time, len(self.time)) - from_earlier
        )
        net_transformed = transformed - self.deviations(self.time.spread(effects))
        net_instruments = instruments - loadings.take(self.used_time, axis=1)
        return net_transformed, net_instruments

    @cached_property
    def _periods(self) -> sparse.csc_array:
        """How many rows of each period each step has."""
        return sparse.csc_array(self.time.indicator @ self.steps.indicator.T)

    @cached_property
    def _time_effects(self) -> TimeEffects:
        """Each layer's last period is its base."""
        return TimeEffects(Steps(self.steps.of(self.entity), self.weights, self._periods), bases=self.layers)


def _sums(values: Floats, codes: np.ndarray, count: int) -> Floats:
    """Each variable's sum for each of the codes from 0 to `count` - 1, some of which may have no rows."""
    return np.array([np.bincount(codes, weights=variable, minlength=count) for variable in values])
