from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import LEVEL, EfficiencyTest, Estimate, Floats, Needs, NotApplicable, Sample, Sweep, TwoWayEffects, regress
from fbrun.formatting import amount, label
from fbrun_tests.ordering import UNORDERED
from fbrun_tests.resampling import SPECS, Draws, Slope, bootstrapped, revision_squares

_CLAIM = "the slope on revision does not change with regularization"
_UNORDERED_CLAIM = "the slope on revision has no trend over the values as listed"


@dataclass(frozen=True)
class Trend(EfficiencyTest):
    """Across a --sweep, the slope on revision regressed on the rank of regularization.

    Panel C of Table 6 of "Behavioral Machine Learning? Regularization and Forecast Bias". All the slopes come
    from one sample, so each draw of the bootstrap estimates them all again. The paper takes them to be
    independent: that is the term `rank_independent`. Results are listed under the least regularized value.
    The headline's slopes are `cg`'s, on the rows that all the settings have, each with its own errors' sizes.
    If the values have no such order, they are ranked as listed, and there is no verdict.

    Parameters
    ----------
    draws : int
        The number of bootstrap draws.
    """

    draws: Annotated[int, Field(ge=50, le=10_000)] = 499

    question = "Does the slope on revision rise with regularization?"
    heading = "Trend across a sweep"
    labels = {"rank": "change in slope for each step", "rank_independent": "the same, as if independent"}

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
        _, settings = on_common_rows(sample, names)
        effects = TwoWayEffects.of(settings[0])
        claim = _CLAIM if sweep.is_ordered else _UNORDERED_CLAIM
        for spec in SPECS:
            slopes = [Slope.of(rows, spec) for rows in settings]
            squares = revision_squares(settings[0], spec)
            result = bootstrapped(partial(_trend, slopes), effects, spec, squares, self.draws)
            if not sweep.is_ordered:
                result = replace(result, note=f"{UNORDERED} {result.note}".strip())
            elif spec == "weighted":
                result = result.judged("falls with regularization", "rises with regularization")
            yield replace(
                result, versus=names[-1], term="rank", headline=spec == "weighted", n=len(squares), hypothesis=claim
            )
            independent = _as_if_independent(np.concatenate([slope(Draws.whole(effects)) for slope in slopes]))
            yield replace(independent, versus=names[-1], spec=spec, hypothesis=claim)

    def table_note(self) -> str:
        return "The slopes on revision, regressed on their ranks from the first value of the sweep to the last."

    def clause(self, row: Any) -> str:
        span = f"from there to {label(row.versus)}"
        if row.p_value >= LEVEL:
            return f"the slope on revision had no significant trend {span}"
        moved = "rose" if row.estimate > 0 else "fell"
        return f"the slope on revision {moved} by {amount(abs(row.estimate))} with each step of regularization {span}"


def _trend(slopes: Sequence[Slope], draws: Draws) -> Floats:
    ranks = np.arange(len(slopes)) - (len(slopes) - 1) / 2
    return np.asarray(ranks @ np.array([slope(draws) for slope in slopes]) / (ranks @ ranks))


def _sweep_of(sample: Sample) -> Sweep:
    """The sweep that the sample's forecaster is in, or an empty one."""
    for sweep in sample.sweeps.values():
        if sample.forecaster in sweep:
            return sweep
    return Sweep([], is_ordered=False)


def on_common_rows(sample: Sample, names: Sequence[str]) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    """The sample's rows that all these forecasters have, and each one's version of them. All keep their own sizes."""
    # A pair has the geometric mean of its sizes. Against sizes of 1, that is the root of the other's.
    rows = sample.rows.assign(own_size=sample.rows.error_size)
    for name in names:
        rows = replace(sample, rows=rows).paired(name)[0]
    sample = replace(sample, rows=rows.assign(error_size=1.0))
    theirs = (sample.paired(name)[1] for name in names)
    ours = rows.assign(error_size=rows.own_size).drop(columns="own_size")
    return ours, [each.assign(error_size=each.error_size**2) for each in theirs]


def _as_if_independent(slopes: Floats) -> Estimate:
    table = pd.DataFrame({"slope": slopes, "rank": np.arange(len(slopes)), "series": 0})
    line = regress(table, "slope", ["rank"], entity="series", time="rank", cluster="iid").iloc[0]
    return replace(Estimate(**dict(line)), term="rank_independent", headline=False)
