from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import EfficiencyTest, Estimate, Floats, Needs, NotApplicable, Sample, Sweep, regress
from fbrun_tests.ordering import UNORDERED
from fbrun_tests.resampling import Cells, Draws, Spec, bootstrapped
from fbrun_tests.scatters import net_of_effects

_CLAIM = "the slope on revision does not change with regularization"
_UNORDERED_CLAIM = "the slope on revision has no trend over the values as listed"


@dataclass(frozen=True)
class Trend(EfficiencyTest):
    """Across a --sweep, the slope on revision regressed on the rank of regularization.

    Panel C of Table 6 of "Behavioral Machine Learning? Regularization and Forecast Bias". All the slopes come
    from one sample, so each draw of the bootstrap estimates them all again. The paper takes them to be
    independent: that is the term `rank_independent`. The rows are filed under the least regularized value.
    If the values have no such order, they are ranked as listed, and there is no verdict.
    """

    draws: Annotated[int, Field(ge=50, le=10_000)] = 499

    question = "Does the slope on revision rise with regularization?"

    def needs(self) -> Needs:
        return Needs(variables=["revision"])

    def run(self, sample: Sample) -> Iterator[Estimate]:
        sweep = next((each for each in sample.sweeps.values() if sample.forecaster in each), Sweep([], False))
        names = [name for name in sweep if name in sample.lineup]
        if len(names) < 2:
            raise NotApplicable("This forecaster is not swept. Add --sweep, as in ridge.penalty=0:1:11.")
        if sample.forecaster != names[0]:
            return
        if sample.shape != "panel":
            raise NotApplicable("The bootstrap needs a panel of entities.")
        for name in names:
            sample = replace(sample, rows=sample.paired(name)[0])
        values = [sample.paired(name)[1][["error", "revision"]].to_numpy().T for name in names]
        cells, ranks = Cells.of(sample.rows), np.arange(len(names)) - (len(names) - 1) / 2

        def slopes(spec: Spec, draws: Draws) -> Floats:
            return np.array([draws.slope(y, x, spec) for y, x in values])

        def trend(spec: Spec, draws: Draws) -> Floats:
            return np.asarray(ranks @ slopes(spec, draws) / (ranks @ ranks))

        spread = net_of_effects(sample).revision.to_numpy() ** 2
        claim = _CLAIM if sweep.is_ordered else _UNORDERED_CLAIM
        specs: tuple[Spec, Spec] = ("time", "within")
        for spec in specs:
            result = bootstrapped(partial(trend, spec), cells, spec, spread, self.draws)
            if not sweep.is_ordered:
                result = replace(result, note=f"{UNORDERED} {result.note}".strip())
            elif spec == "time":
                result = result.judged("falls with regularization", "rises with regularization")
            yield replace(
                result, versus=names[-1], term="rank", headline=spec == "time", n=len(spread), hypothesis=claim
            )
            independent = _independent(slopes(spec, Draws.whole(cells))[:, 0])
            yield replace(independent, versus=names[-1], spec=spec, hypothesis=claim)


def _independent(slopes: Floats) -> Estimate:
    table = pd.DataFrame({"slope": slopes, "rank": np.arange(len(slopes)), "series": 0})
    line = regress(table, "slope", ["rank"], entity="series", time="rank", cluster="iid").iloc[0]
    return replace(Estimate(**dict(line)), term="rank_independent", headline=False)
