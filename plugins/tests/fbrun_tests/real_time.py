from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import LEVEL, Floats, Needs, NotApplicable, Regression, RegressionTest, Sample
from fbrun.formatting import amount


@dataclass(frozen=True)
class RealTime(RegressionTest):
    """Does correcting forecasts, with the slope on revision estimated from the past alone, lower the MSE?

        corrected = forecast + b revision

    b comes from the regression of `cg`'s headline, on the errors that were public at the origin. Its weights are not
    the headline's, which are fitted on the whole sample: see `past_sizes`. `mse` and `corrected_mse` are plain means.
    `gain` is the fall in squared error, weighted like any other headline; its spec "pooled" is the plain fall.

    Parameters
    ----------
    min_rows : int
        How many errors must be public before a forecast is corrected.
    cluster, lags, specs
        As for `fbrun.Estimation`.
    """

    min_rows: Annotated[int, Field(ge=10)] = 100

    question = "Could the bias have been corrected at the time?"
    heading = "Correction in real time"
    labels = {"mse": "MSE", "corrected_mse": "corrected MSE", "gain": "fall in squared error"}
    side_by_side = True

    def needs(self) -> Needs:
        return Needs(variables=["revision"])

    def regressions(self, sample: Sample) -> Iterator[Regression]:
        rows = sample.rows.assign(past_size=past_sizes(sample.rows) if sample.shape == "panel" else 1.0)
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
        signs = ("correction hurts", "correction helps")
        yield Regression(rows, before - after, intercept="gain", claims=claims, signs=signs, size_power=2)

    def table_note(self) -> str:
        return "Each forecast is corrected by its revision, times the slope that the errors then public gave."

    def clause(self, row: Any) -> str:
        if row.p_value >= LEVEL:
            return "correcting forecasts at the time did not significantly change their squared error"
        moved = "lowered" if row.estimate > 0 else "raised"
        return f"correcting forecasts at the time {moved} their squared error by {amount(abs(row.estimate))}"


def past_sizes(rows: pd.DataFrame) -> pd.Series:
    """The root mean square of a unit's revisions and last public errors, up to each row's origin. Nothing is fitted.

    The median size of all the revisions so far counts as one more value, so that a quiet start earns no huge weight.
    """
    rows = rows.sort_values("origin", kind="stable")
    typical = rows.revision.abs().where(rows.revision != 0).expanding().median()
    typical = typical.groupby(rows.origin).transform("last").fillna(0)
    squares = rows[["revision", "last_error"]] ** 2
    own = pd.DataFrame({"total": squares.sum(axis=1), "number": squares.count(axis=1)})
    own = own.groupby([rows.entity.cat.codes, rows.author.cat.codes]).cumsum()
    sizes: pd.Series = ((own.total + typical**2) / (own.number + 1)) ** 0.5
    return sizes.where(typical > 0)  # before anyone has revised, there is no size and nothing to learn


def past_slopes(rows: pd.DataFrame, min_rows: int) -> pd.Series:
    """At each origin, over the rows then public: the slope of error / s on revision / s, a constant and 1 / s."""
    past = rows.dropna(subset="past_size").sort_values("known_at", kind="stable")
    weights = 1 / past.past_size.to_numpy()
    y, x, control = (_news(values) for values in (past.error * weights, past.revision * weights, weights))
    of_control, with_x, of_x = np.cumsum(control**2), np.cumsum(x * control), np.cumsum(x**2)
    x_on_control = np.divide(with_x, of_control, out=np.zeros(len(past)), where=of_control > 0)
    variance = of_x - x_on_control * with_x
    covariance = np.cumsum(x * y) - x_on_control * np.cumsum(y * control)
    slopes = np.append(np.nan, covariance / np.where(variance > 1e-12 * of_x, variance, np.nan))
    public = past.known_at.searchsorted(rows.origin, side="right")
    return pd.Series(slopes[public], rows.index).where(public >= min_rows)


def _news(column: pd.Series | Floats) -> Floats:
    """Welford's distances from the mean of the earlier values. Their products add up to the centred sums so far."""
    values = np.asarray(column, np.float64)
    values = values - values[:1]
    earlier = np.arange(len(values))
    means = (values.cumsum() - values) / np.maximum(earlier, 1)
    return np.asarray((values - means) * np.sqrt(earlier / (earlier + 1)))
