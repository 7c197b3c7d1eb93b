"""The four specifications of a panel regression, and which of them carries the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from fbrun.errors import NotApplicable
from fbrun.regression import covariance
from fbrun.regression.covariance import Covariance
from fbrun.regression.fit import Design, Fit, least_squares
from fbrun.regression.forward import forward_iv
from fbrun.regression.jackknife import jackknives
from fbrun.regression.layout import Effect, Shape

Spec = Literal["time", "within", "forward", "pooled"]
Cluster = Literal["auto", "entity", "time", "entity+time", "none", "driscoll_kraay", "fama_macbeth"]
SPECS: tuple[Spec, ...] = get_args(Spec)

_CLUSTERS: dict[str, list[Effect]] = {
    "entity": ["entity"],
    "time": ["time"],
    "entity+time": ["entity", "time"],
    "none": [],
}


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
        if not len(design.layout):
            raise NotApplicable("No row has all the variables.")
        time: tuple[Effect, ...] = ("time",) if self.shape == "panel" else ()
        if self.spec == "forward":
            return forward_iv(design, time_effects=bool(time))
        effects: dict[Spec, tuple[Effect, ...]] = {"time": time, "within": ("entity", *time), "pooled": ()}
        return least_squares(design, effects[self.spec])

    def coefficients(self, design: Design, fit: Fit) -> np.ndarray:
        return covariance.fama_macbeth(design.take(fit.used), 0)[0] if self._by_period else fit.coefficients

    def with_covariances(self, design: Design, fit: Fit) -> tuple[Fit, Sequence[Covariance]]:
        if self._by_period:
            means, matrix = covariance.fama_macbeth(design.take(fit.used), self.lags or 0)
            estimable = np.diag(~np.isnan(means)).astype(np.float64)
            return replace(fit, to_coefficients=estimable, position=np.nan_to_num(means), adj_r2=np.nan), [matrix]
        if fit.is_exact:
            raise NotApplicable("No standard error: the regression fits exactly.")
        if self.cluster in _CLUSTERS:
            return fit, [covariance.clustered(fit, _CLUSTERS[self.cluster], as_reghdfe=self.spec == "within")]
        if self.cluster == "driscoll_kraay" or self.shape != "panel":
            lags = max(self.horizon + 2, 0) if self.lags is None else self.lags
            return fit, [covariance.driscoll_kraay(fit, lags)]
        if self.spec == "within":
            return fit, [covariance.clustered(fit, ["entity"], as_reghdfe=True)]
        overlap = max(self.horizon - 1, 0) * self.persistent
        return fit, jackknives(fit, overlap)

    @property
    def is_least_squares(self) -> bool:
        return self.spec != "forward" and not self._by_period

    @property
    def _by_period(self) -> bool:
        return self.cluster == "fama_macbeth" and self.spec in ("time", "pooled")
