"""Forward deviations with levels as instruments (Arellano and Bover 1995).

Subtracting the mean of an entity's *later* rows removes its constant bias, and under the null leaves an error
that nothing known at the origin can predict. Subtracting the mean of all its rows does not.
"""

import numpy as np

from fbrun.base.arrays import Floats
from fbrun.base.errors import NotApplicable
from fbrun.regression.fit import Design, Fit, is_exact, lengths, orthonormal
from fbrun.regression.forward_effects import Steps, TimeEffects
from fbrun.regression.labels import Labels, sums_by
from fbrun.regression.structure import Layout


def forward_iv(design: Design, time_effects: bool) -> Fit:
    forward = design.layout.once(_Forward, time_effects)
    values = design.values[design.constants :]
    scales = lengths(values)
    scales[scales == 0] = 1
    transformed = np.empty((len(values), len(forward.used)))
    for variable, scale, out in zip(values, scales, transformed, strict=True):
        out[:] = forward.deviations(variable / scale)
    instruments = values[:-1].take(forward.used, axis=1) / scales[:-1, None]
    forward.remove_time(transformed, instruments)

    y = transformed[-1] * scales[-1]
    regressors = transformed[:-1]
    unit_lengths = np.ones(len(regressors))
    # A collinear regressor takes its instrument with it.
    varies = orthonormal(regressors, unit_lengths)[1].any(axis=1)
    instruments[~varies] = 0
    basis, transform = orthonormal(instruments, unit_lengths)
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

    def __init__(self, layout: Layout, time_effects: bool) -> None:
        entity = layout.effect("entity")
        # A step is an entity's rows from one origin. Steps are numbered in order of entity, then origin.
        self.steps = Labels(entity.codes * (layout.origin.max() + 1) + layout.origin)
        entity_of_step = self.steps.of(entity)
        self.step_counts = np.bincount(entity_of_step)
        self.weights = self._later(self.steps.sizes.astype(np.float64))
        np.divide(1, self.weights, out=self.weights, where=self.weights > 0)
        self.used = np.flatnonzero(self.steps.spread(self.weights > 0))
        if not len(self.used):
            raise NotApplicable("No entity has forecasts from two origins.")

        self.time = layout.effect("time")
        self.effects: TimeEffects | None = None
        if time_effects:
            layers = len(np.unique(layout.layer)) if layout.layers > 1 else 1  # each one's last period is its base
            self.effects = TimeEffects(Steps(entity_of_step, self.weights, self.time.crossed(self.steps)), bases=layers)
        self.layout = layout.take(self.used)

    def deviations(self, variable: Floats) -> Floats:
        later_means = self._later(self.steps.total(variable)) * self.weights
        return np.asarray((variable - self.steps.spread(later_means)).take(self.used))

    def remove_time(self, transformed: Floats, instruments: Floats) -> None:
        """Partial out, in place, the transformed time dummies, each instrumented by its own level."""
        if self.effects is None:
            return
        used_time = self.time.codes.take(self.used)
        all_effects = self.effects.solve(sums_by(used_time, transformed, len(self.time)))
        for variable, effects in zip(transformed, all_effects, strict=True):
            variable -= self.deviations(self.time.spread(effects))

        # An instrument's product with a transformed dummy is its sum in that period, less the weighted instruments
        # of the earlier rows whose forward means include that period.
        products = sums_by(used_time, instruments, len(self.time))
        for instrument, by_period in zip(instruments, products, strict=True):
            by_step = sums_by(self.steps.codes.take(self.used), instrument[None], len(self.steps))[0]
            by_period -= self.time.total(self.steps.spread(self._earlier(by_step * self.weights)))
        instruments -= self.effects.solve_transposed(products).take(used_time, axis=1)

    def _later(self, by_step: Floats) -> Floats:
        """For each step, the sum over its entity's later steps."""
        running = np.cumsum(by_step)
        at_last = running[np.cumsum(self.step_counts) - 1]
        return np.subtract(np.repeat(at_last, self.step_counts), running, out=running)

    def _earlier(self, by_step: Floats) -> Floats:
        """For each step, the sum over its entity's earlier steps."""
        running = np.cumsum(by_step) - by_step
        at_first = running[np.cumsum(self.step_counts) - self.step_counts]
        running -= np.repeat(at_first, self.step_counts)
        return np.asarray(running)
