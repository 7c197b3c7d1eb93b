from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import EfficiencyTest, Estimate, Floats, Needs, NotApplicable, Sample, Sweep, TwoWayEffects, regress
from fbrun_tests.ordering import UNORDERED
from fbrun_tests.resampling import SPECS, Draws, Spec, bootstrapped
from fbrun_tests.scatters import net_of_effects

_CLAIM = "the slope on revision does not change with regularization"
_UNORDERED_CLAIM = "the slope on revision has no trend over the values as listed"


@dataclass(frozen=True)
class Trend(EfficiencyTest):
    """Across a --sweep, the slope on revision regressed on the rank of regularization.

    Panel C of Table 6 of "Behavioral Machine Learning? Regularization and Forecast Bias". All the slopes come
    from one sample, so each draw of the bootstrap estimates them all again. The paper takes them to be
    independent: that is the term `rank_independent`. Results are listed under the least regularized value.
    If the values have no such order, they are ranked as listed, and there is no verdict.

    Parameters
    ----------
    draws : int
        The number of bootstrap draws.
    """

    draws: Annotated[int, Field(ge=50, le=10_000)] = 499

    question = "Does the slope on revision rise with regularization?"

    def needs(self) -> Needs:
        return Needs(variables=["revision"])

    def run(self, sample: Sample) -> Iterator[Estimate]:
        sweep = _sweep_of(sample)
        names = [name for name in sweep if name in sample.lineup]
        if len(names) < 2:
            raise NotApplicable("This forecaster is not swept. Add --sweep, as in ridge.penalty=0:1:11.")
        if sample.forecaster != names[0]:
            return
        if sample.shape != "panel":
            raise NotApplicable("The bootstrap needs a panel of entities.")
        sample, common_rows = _on_common_rows(sample, names)
        values = [rows[["error", "revision"]].to_numpy().T for rows in common_rows]
        effects = TwoWayEffects.of(sample.rows)
        ranks = np.arange(len(names)) - (len(names) - 1) / 2

        def slopes(spec: Spec, draws: Draws) -> Floats:
            return np.array([draws.slope(error, revision, spec) for error, revision in values])

        def trend(spec: Spec, draws: Draws) -> Floats:
            return np.asarray(ranks @ slopes(spec, draws) / (ranks @ ranks))

        squares = net_of_effects(sample).revision.to_numpy() ** 2
        claim = _CLAIM if sweep.is_ordered else _UNORDERED_CLAIM
        for spec in SPECS:
            result = bootstrapped(partial(trend, spec), effects, spec, squares, self.draws)
            if not sweep.is_ordered:
                result = replace(result, note=f"{UNORDERED} {result.note}".strip())
            elif spec == "time":
                result = result.judged("falls with regularization", "rises with regularization")
            yield replace(
                result, versus=names[-1], term="rank", headline=spec == "time", n=len(squares), hypothesis=claim
            )
            independent = _as_if_independent(slopes(spec, Draws.whole(effects))[:, 0])
            yield replace(independent, versus=names[-1], spec=spec, hypothesis=claim)


def _sweep_of(sample: Sample) -> Sweep:
    """The sweep that the sample's forecaster is in, or an empty one."""
    for sweep in sample.sweeps.values():
        if sample.forecaster in sweep:
            return sweep
    return Sweep([], is_ordered=False)


def _on_common_rows(sample: Sample, names: Sequence[str]) -> tuple[Sample, list[pd.DataFrame]]:
    """The sample, cut to the rows that all these forecasters have; and each one's version of those rows."""
    for name in names:
        ours, _ = sample.paired(name)
        sample = replace(sample, rows=ours)
    return sample, [sample.paired(name)[1] for name in names]


def _as_if_independent(slopes: Floats) -> Estimate:
    table = pd.DataFrame({"slope": slopes, "rank": np.arange(len(slopes)), "series": 0})
    line = regress(table, "slope", ["rank"], entity="series", time="rank", cluster="iid").iloc[0]
    return replace(Estimate(**dict(line)), term="rank_independent", headline=False)
