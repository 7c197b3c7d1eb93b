"""The four specifications of a panel regression, and which of them carries the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from fbrun.errors import NotApplicable
from fbrun.regression import covariance
from fbrun.regression.covariance import Covariance
from fbrun.regression.fit import Design, Effect, Fit, least_squares
from fbrun.regression.forward import forward_iv

Spec = Literal["time", "within", "forward", "pooled"]
Cluster = Literal["auto", "entity", "time", "entity+time", "none", "driscoll_kraay", "fama_macbeth"]
Shape = Literal["panel", "one outcome", "series"]
SPECS: tuple[Spec, ...] = get_args(Spec)

_CLUSTERS: dict[str, list[Effect]] = {
    "entity": ["entity"],
    "time": ["time"],
    "entity+time": ["entity", "time"],
    "none": [],
}


def shape_of(rows: pd.DataFrame) -> tuple[Shape, pd.Series]:
    """What kind of sample this is, and each row's unit for effects and clusters."""
    if rows.entity.nunique() == 1:
        return ("one outcome", rows.author) if rows.author.nunique() > 1 else ("series", rows.entity)
    # Rounding or a stray typo must not hide that survey respondents all forecast the same thing.
    by_time = rows.groupby("time")
    shared = by_time.entity.transform("nunique") > 1
    agrees = np.isclose(rows.actual, by_time.actual.transform("median"), rtol=1e-4, atol=0)
    varies = by_time.actual.median().nunique() > 1
    return ("one outcome" if shared.any() and varies and agrees[shared].mean() > 0.99 else "panel"), rows.entity


@dataclass(frozen=True)
class Method:
    """One specification, with its way of computing standard errors."""

    spec: Spec
    shape: Shape
    cluster: Cluster
    lags: int | None
    horizon: int
    persistent: bool

    def fit(self, design: Design) -> Fit:
        if self.shape == "series" and self.spec != "pooled":
            raise NotApplicable("A single series has no entity or time effects. See the pooled spec.")
        if self.shape == "one outcome" and self.spec == "time":
            raise NotApplicable("All forecast one outcome, which time effects would absorb. See the pooled spec.")
        if not len(design.y):
            raise NotApplicable("No row has all the variables.")
        time: list[Effect] = ["time"] if self.shape == "panel" else []
        if self.spec == "forward":
            return forward_iv(design, time_effects=bool(time))
        effects: dict[Spec, list[Effect]] = {"time": time, "within": ["entity", *time], "pooled": []}
        return least_squares(design, effects[self.spec])

    def coefficients(self, fit: Fit) -> np.ndarray:
        return covariance.fama_macbeth(fit.design, 0)[0] if self._by_period else fit.coefficients

    def with_covariances(self, fit: Fit) -> tuple[Fit, Sequence[Covariance]]:
        if self._by_period:
            means, matrix = covariance.fama_macbeth(fit.design, self.lags or 0)
            estimable = np.diag(~np.isnan(means)).astype(np.float64)
            return replace(fit, to_coefficients=estimable, position=np.nan_to_num(means), adj_r2=np.nan), [matrix]
        if np.linalg.norm(fit.residuals) <= 1e-9 * np.linalg.norm(fit.design.y):
            raise NotApplicable("No standard error: the regression fits exactly.")
        if self.cluster in _CLUSTERS:
            return fit, [covariance.clustered(fit, _CLUSTERS[self.cluster], as_reghdfe=self.spec == "within")]
        if self.cluster == "driscoll_kraay" or self.shape != "panel":
            lags = max(self.horizon + 2, 0) if self.lags is None else self.lags
            return fit, [covariance.driscoll_kraay(fit, lags)]
        if self.spec == "within":
            return fit, [covariance.clustered(fit, ["entity"], as_reghdfe=True)]
        overlap = max(self.horizon - 1, 0) * self.persistent
        return fit, [covariance.jackknife(fit, "entity"), covariance.jackknife(fit, "time", overlap)]

    @property
    def _by_period(self) -> bool:
        return self.cluster == "fama_macbeth" and self.spec in ("time", "pooled")
