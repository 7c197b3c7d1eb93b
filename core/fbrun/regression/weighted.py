"""The headline's test. A null is rejected only if three tests all reject it:

1. The scores summed by period, with a variance from cosines.
2. The same for the recursive score, which an estimated intercept cannot bias.
3. The scores summed by entity.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from fbrun.base.arrays import Floats, Ints
from fbrun.base.errors import NotApplicable
from fbrun.base.messages import count
from fbrun.contracts.estimate import LEVEL, NO_VERDICT, Estimate
from fbrun.regression.cosines import Cosines, PeriodSums
from fbrun.regression.fit import Fit, combined
from fbrun.regression.inference import detectable, effective_clusters
from fbrun.regression.labels import Labels
from fbrun.regression.structure import Effect, Layout

_MOST_OF_IT = 2 / 3
_TOWARDS_THE_NULL = 0.7  # a joint test over-rejects with the fitted residuals, and hardly ever rejects with the null's
_STAGGERED = 0.3  # periods of overlap, where fiscal years that end in different months share their news
_ROUNDING = 1e-14  # of a variance, as a share of the conventional one


@dataclass(frozen=True)
class _Test:
    """A score that is 0 on average under the null. For one restriction, it falls by `pace` as the null rises by 1."""

    name: str
    clusters: int
    score: Floats
    variance: Floats
    df: float
    pace: float = 1.0
    extra_variance: Floats | float = 0.0  # on the side where the score is skewed

    def statistic(self, is_skewed: bool) -> float:
        """Hotelling's F."""
        restrictions = len(self.score)
        variance = self.variance + self.extra_variance if is_skewed else self.variance
        wald = self.score @ np.linalg.solve(variance, self.score)
        return float(wald * (self.df - restrictions + 1) / (self.df * restrictions))

    def p_value(self, is_skewed: bool) -> float:
        restrictions = len(self.score)
        return float(special.fdtrc(restrictions, self.df - restrictions + 1, self.statistic(is_skewed)))

    def std_error(self, is_skewed: bool = False) -> float:
        variance = self.variance + self.extra_variance if is_skewed else self.variance
        return float(np.sqrt(variance.item()) / self.pace)


@dataclass(frozen=True)
class WeightedInference:
    fit: Fit
    overlap: int
    persistent: bool
    name_of: Callable[[Effect, int], str]  # the entity or the period of a row, for a note

    def test(self, contrasts: Floats, null: Floats, joint: bool) -> Estimate:
        """Test contrasts @ coefficients = null."""
        directions = contrasts @ self.fit.to_coefficients
        estimates = directions @ self.fit.position
        # In these units each restriction's weights have length 1, and are orthogonal to the others'.
        units = np.linalg.qr(directions.T)[1].T
        units *= np.sign(np.diag(units))
        weights = np.array([combined(each, self.fit.basis) for each in np.linalg.solve(units, directions)])
        scores = _Scores.of(self.fit, weights, np.linalg.solve(units, estimates - null))
        self._refuse_too_few_periods(scores)

        tests = scores.tests(self.overlap, self.persistent)
        is_skewed = bool(scores.sums.score_between @ np.linalg.solve(tests[0].variance, scores.gap) < 0)
        cautious = max(tests, key=lambda test: test.p_value(is_skewed))
        result = Estimate(
            statistic=cautious.statistic(is_skewed),
            p_value=cautious.p_value(is_skewed),
            df=cautious.df - len(null) + 1,
            inference=cautious.name,
            n_clusters=cautious.clusters,
            effective_entities=effective_clusters(scores.entity_leverage),
            effective_periods=effective_clusters(scores.sums.leverage),
            note=self._dominant_entity(scores),
        )
        if joint:
            return result
        return _with_interval(result, tests, scores, float(estimates[0]), float(null[0]), units.item())

    def _refuse_too_few_periods(self, scores: "_Scores") -> None:
        leverage, needed = scores.sums.leverage, len(scores.gap) + 2
        if leverage.max() > _MOST_OF_IT:
            heaviest = np.flatnonzero(scores.periods.codes == leverage.argmax())
            row = heaviest[scores.leverage[heaviest].argmax()]
            reason = f"the period {self.name_of('time', scores.rows[row])} carries {leverage.max():.0%} of the estimate"
            if len(heaviest) > 1 and scores.leverage[row] > leverage.max() / 2:
                reason += f", most of it through {self.name_of('entity', scores.rows[row])}"
        elif round(scores.sums.effective_periods) < needed:
            periods = count(round(scores.sums.effective_periods), "period")
            reason = f"the rows amount to {periods}, and the test needs {needed}"
        else:
            return
        if len(scores.entities) > len(scores.gap):
            reason += ". If you can assume that entities share no shocks, set the test's option cluster=entity"
        raise NotApplicable(f"{NO_VERDICT}: {reason}.")

    def _dominant_entity(self, scores: "_Scores") -> str:
        leverage = scores.entity_leverage
        if len(leverage) < 4 or leverage.max() <= _MOST_OF_IT:
            return ""
        row = scores.rows[np.argmax(scores.entities.codes == leverage.argmax())]
        return f"One entity dominates: {self.name_of('entity', row)} carries {leverage.max():.0%} of the estimate."


@dataclass(frozen=True)
class _Scores:
    """The rows of the groups that a hypothesis is about."""

    rows: Ints  # among the fit's
    layout: Layout
    weights: Floats  # each row's part in each restriction
    residuals: Floats
    gap: Floats  # the estimate less the null

    @classmethod
    def of(cls, fit: Fit, weights: Floats, gap: Floats) -> "_Scores":
        cells = fit.layout.once(_cells)
        is_involved = np.ones(1, bool) if len(cells) == 1 else cells.sums(weights**2).sum(axis=0) > 1e-12
        if is_involved.all():
            return cls(np.arange(len(fit.layout)), fit.layout, weights, fit.residuals, gap)
        rows, layout = fit.layout.once(_of_cells, tuple(is_involved))
        return cls(rows, layout, weights.take(rows, axis=1), fit.residuals[rows], gap)

    @property
    def periods(self) -> Labels:
        return self.layout.clusters("time")

    @property
    def entities(self) -> Labels:
        return self.layout.clusters("entity")

    @cached_property
    def leverage(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->j", self.weights, self.weights) / len(self.weights))

    @cached_property
    def entity_leverage(self) -> Floats:
        return self.entities.total(self.leverage)

    @cached_property
    def sums(self) -> PeriodSums:
        periods, length = self.periods, np.linalg.norm(self.residuals)
        if length <= 1e-9 * np.linalg.norm(self.gap) or not length:
            raise NotApplicable("No standard error: the regression fits exactly.")
        return PeriodSums(
            counts=periods.sizes.astype(np.float64),
            leverage=periods.total(self.leverage),
            weights=periods.sums(self.weights),
            residuals=periods.total(self.residuals) / length,
        )

    def tests(self, overlap: int, persistent: bool) -> list[_Test]:
        restrictions, periods, squares = len(self.gap), self.periods, self.residuals @ self.residuals
        is_staggered = persistent and self.layout.once(_origins) > len(periods)
        cosines = Cosines.of(self.sums, overlap + _STAGGERED if is_staggered else overlap, persistent)
        skew = squares * self.sums.allowance_for_skew()
        imposed = combined(self.gap, self.weights)  # what the null adds to each residual
        products = self.weights * self.residuals

        recursive = _Recursive(self.layout, self.weights)
        fitted = recursive.by_period(self.residuals)
        if restrictions == 1:
            unit_shift = recursive.by_period(self.weights[0])
            shift, pace = self.gap[0] * unit_shift, float(unit_shift.sum())
            plain, second = periods.sums(products), fitted
        else:
            shift, pace = recursive.by_period(imposed), 1.0
            plain = periods.sums(products + _TOWARDS_THE_NULL * self.weights * imposed)
            second = fitted + _TOWARDS_THE_NULL * shift
        if pace <= 0:
            raise NotApplicable(f"{NO_VERDICT}: the regressor only drifts, and cannot be told from the intercept.")

        by_period = _Test("cosines by period", len(periods), self.gap, cosines.variance(plain), cosines.df, 1.0, skew)
        tests = [
            by_period,
            replace(by_period, score=(fitted + shift).sum(axis=1), variance=cosines.variance(second), pace=pace),
        ]
        least = _ROUNDING * squares / len(self.residuals)
        if any(np.linalg.eigvalsh(test.variance)[0] <= least for test in tests):
            raise NotApplicable("No standard error: too few periods vary.")

        leverage = self.entity_leverage
        sums = self.entities.sums(products) / np.sqrt(np.maximum(1 - leverage, 1e-6))
        variance = sums @ sums.T
        if np.count_nonzero(leverage) > restrictions and np.linalg.eigvalsh(variance)[0] > least:
            # With few entities, the tests by period carry the verdict.
            df = max(effective_clusters(leverage) - 1, cosines.df)
            tests.append(_Test("clustered by entity", len(leverage), self.gap, variance, df))
        return tests


class _Recursive:
    """The score with each weight centred on its cell's past, and each residual on its cell's future.

    A cell is a group and a layer. The periods themselves count as both past and future.
    """

    def __init__(self, layout: Layout, weights: Floats) -> None:
        self.weights = weights
        self.slots, self.place, self.shape = layout.once(_slots)
        self.counts = self._table(self.slots.sizes[None])[0]
        self.sums = self._table(self.slots.sums(weights))
        past_counts = np.maximum(self.counts.cumsum(axis=-1), 1)
        self.past_means = self.sums.cumsum(axis=-1) / past_counts
        self.cell_means = self.past_means[..., -1:]

    def by_period(self, residuals: Floats) -> Floats:
        """Each period's sum of  cell mean * residual + (weight - past mean) * (residual - future mean)."""
        sums = self._table(self.slots.sums(residuals[None]))[0]
        products = self._table(self.slots.sums(self.weights * residuals))
        future_means = _from_the_end(sums) / np.maximum(_from_the_end(self.counts), 1)
        centred = products - self.past_means * sums - future_means * (self.sums - self.past_means * self.counts)
        return np.asarray((self.cell_means * sums + centred).sum(axis=1))

    def _table(self, values: np.ndarray) -> Floats:
        """From a value for each occupied slot to a table of cells by periods."""
        table = np.zeros((len(values), self.shape[0] * self.shape[1]))
        table[:, self.place] = values
        return table.reshape(len(values), *self.shape)


def _with_interval(
    result: Estimate, tests: list[_Test], scores: _Scores, estimate: float, null: float, unit: float
) -> Estimate:
    """Each score is linear in the null, so each test accepts an interval. Together they accept all that these span."""
    between = scores.sums.score_between[0]
    lows, highs, distances = [], [], []
    for test in tests:
        centre = null + unit * test.score[0] / test.pace
        below, above = unit * test.std_error(between < 0), unit * test.std_error(between > 0)
        critical = special.stdtrit(test.df, 1 - LEVEL / 2)
        lows.append(centre - critical * below)
        highs.append(centre + critical * above)
        distances.append(detectable(max(below, above), test.df))
    std_error = unit * max(test.std_error() for test in tests)
    disagree_in_sign = tests[0].score[0] * tests[1].score[0] <= 0
    return replace(
        result,
        estimate=estimate,
        std_error=std_error,
        statistic=0.0 if disagree_in_sign else float(np.copysign(np.sqrt(result.statistic), estimate - null)),
        p_value=1.0 if disagree_in_sign else result.p_value,
        conf_low=float(min(lows)),
        conf_high=float(max(highs)),
        detectable=float(max(distances)),
    )


def _from_the_end(values: Floats) -> Floats:
    return values[..., ::-1].cumsum(axis=-1)[..., ::-1]


def _origins(layout: Layout) -> int:
    return int(np.count_nonzero(np.bincount(layout.origin)))


def _cells(layout: Layout) -> Labels:
    return Labels(layout.group.astype(np.int64) * layout.layers + layout.layer)


def _of_cells(layout: Layout, wanted: tuple[bool, ...]) -> tuple[Ints, Layout]:
    rows = np.flatnonzero(layout.once(_cells).spread(np.array(wanted)))
    return rows, layout.take(rows)


def _slots(layout: Layout) -> tuple[Labels, Ints, tuple[int, int]]:
    """Each row's cell and period as one label; each label's place in a table of cells by periods; and its shape."""
    cells, periods = layout.once(_cells), layout.clusters("time")
    if len(cells) == 1:
        return periods, np.arange(len(periods)), (1, len(periods))
    places = cells.codes * len(periods) + periods.codes
    return Labels(places), np.flatnonzero(np.bincount(places)), (len(cells), len(periods))
