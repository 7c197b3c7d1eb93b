"""The part of `compare` that is for nested models."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import isnan

from fbrun import EfficiencyTest, Estimate, Estimation, Needs, Regression, Sample, difference
from fbrun_tests.losses import weighted_and_by_period
from fbrun_tests.pairs import rivals

_ADDS = "adds to the smaller model"
_NOT_NESTED = "Not tested, since it is valid only for nested models. Name the smaller one in the option nested."


@dataclass(frozen=True, kw_only=True)
class ClarkWest(Estimation, EfficiencyTest):
    """Clark and West's (2007) test that a model adds nothing to a smaller one that it nests.

    The larger model's estimates are noise if the smaller is true, so its loss is credited with that noise:

        gain = small error^2 - large error^2 + (small forecast - large forecast)^2
             = 2 small error (small error - large error)

    Of two models that are not nested, each often gains on the other. So it is tested only against those in `nested`.
    """

    versus: tuple[str, ...]
    nested: tuple[str, ...]

    label = "clark_west"

    def needs(self) -> Needs:
        return Needs(forecasters=self.nested)

    def run(self, sample: Sample) -> Iterator[Estimate]:
        smaller = self.nested
        if sample.forecaster in smaller:
            smaller = smaller[: smaller.index(sample.forecaster)]
        if self.nested and not smaller:
            return
        for found in rivals(sample, smaller or self.versus, self._adjusted_gain):
            if isinstance(found, Estimate):
                yield replace(found, term=self.label, headline=bool(self.nested))
            else:
                yield from map(_one_sided if self.nested else _only_reported, found)

    def _adjusted_gain(self, sample: Sample, other: str) -> list[Estimate]:
        large, small = sample.paired(other)
        gains = 2 * small.error * difference(small.error, large.error)
        regression = Regression(large, gains, intercept=self.label, versus=other, size_power=2)
        return weighted_and_by_period(self, regression, sample.overlap)


def _one_sided(result: Estimate) -> Estimate:
    result = replace(result, verdict="", hypothesis="the forecaster adds nothing to the smaller model (one-sided)")
    if isnan(result.p_value):
        return result
    is_above = result.estimate > 0 and result.statistic > 0
    result = replace(result, p_value=result.p_value / 2 if is_above else 1 - result.p_value / 2)
    return result.judged(_ADDS, _ADDS) if result.headline else result


def _only_reported(result: Estimate) -> Estimate:
    if result.status == "ok":
        result = replace(result.untested(), note=_NOT_NESTED)
    return replace(result, headline=False, verdict="", hypothesis="")
