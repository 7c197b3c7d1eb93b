from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import Needs, NotApplicable, Regression, RegressionTest, Sample


@dataclass(frozen=True)
class RealTime(RegressionTest):
    """Does correcting forecasts, with the slope on revision estimated from the past alone, lower the MSE?

        corrected = forecast + b revision

    b is the headline slope of `cg` on the errors that were public at the origin. `gain` is the fall in MSE.

    Parameters
    ----------
    min_rows : int
        How many errors must be public before a forecast is corrected.
    cluster, lags, specs
        As for `fbrun.Estimation`.
    """

    min_rows: Annotated[int, Field(ge=10)] = 100

    question = "Could the bias have been corrected at the time?"
    side_by_side = True

    def needs(self) -> Needs:
        return Needs(variables=["revision"])

    def regressions(self, sample: Sample) -> Iterator[Regression]:
        rows = sample.rows.assign(effect=sample.effects)
        parts = [part for _, part in rows.groupby("group")] if sample.groups else [rows]
        rows["slope"] = pd.concat([past_slopes(part, self.min_rows) for part in parts])
        rows = sample.panel.ledger.keep(rows, rows.slope.notna(), sample.stage, "real_time: too few public errors")
        if rows.empty:
            raise NotApplicable(f"No forecast was made with {self.min_rows} errors public. Lower real_time.min_rows.")
        before = rows.error**2
        after = (rows.error - rows.slope * rows.revision) ** 2
        yield Regression(rows, before, intercept="mse", nulls={"mse": None})
        yield Regression(rows, after, intercept="corrected_mse", nulls={"corrected_mse": None})
        claims = {"gain": "the correction does not change the MSE"}
        yield Regression(
            rows, before - after, intercept="gain", claims=claims, signs=("correction hurts", "correction helps")
        )


def past_slopes(rows: pd.DataFrame, min_rows: int) -> pd.Series:
    """At each origin, the slope of error on revision within effects, over the rows then public."""
    past = rows.sort_values("known_at", kind="stable")
    # Welford's update: each new row adds its product of distances from the mean of its effect's earlier rows.
    values = past[["revision", "error"]]
    by_effect = past.groupby("effect")
    earlier = by_effect.cumcount()
    earlier_sums = by_effect[["revision", "error"]].cumsum() - values
    distances = values - earlier_sums.div(earlier.clip(lower=1), axis=0)
    products = distances.mul(distances.revision * earlier / (earlier + 1), axis=0).cumsum()
    slopes = np.append(np.nan, products.error / products.revision.where(products.revision > 0))
    public = past.known_at.searchsorted(rows.origin, side="right")
    return pd.Series(slopes[public], rows.index).where(public >= min_rows)
