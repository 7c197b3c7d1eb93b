"""The specifications of a panel regression, and how each gets its standard errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fbrun.base.errors import NotApplicable
from fbrun.data.shape import Shape
from fbrun.regression import covariance
from fbrun.regression.covariance import Covariance
from fbrun.regression.fit import Design, Fit, least_squares
from fbrun.regression.forward import forward_iv
from fbrun.regression.jackknife import jackknives
from fbrun.regression.structure import Effect
from fbrun.regression.wild import Wild

Spec = Literal["weighted", "time", "within", "forward", "pooled", "entity"]
Cluster = Literal[
    "auto", "entity", "time", "entity+time", "none", "iid", "driscoll_kraay", "fama_macbeth", "wild_entity", "wild_time"
]
SPECS: tuple[Spec, ...] = ("time", "within", "forward", "pooled")
WITHOUT_EFFECTS = ("weighted", "pooled")
AS_PUBLISHED = ("within", "entity")  # the specs with entity effects

_CLUSTERS: dict[str, list[Effect]] = {
    "entity": ["entity"],
    "time": ["time"],
    "entity+time": ["entity", "time"],
    "none": [],
}
_WILD: dict[str, Effect] = {"wild_entity": "entity", "wild_time": "time"}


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
        if self.shape == "series" and self.spec not in WITHOUT_EFFECTS:
            raise NotApplicable("A single series has no entity or time effects. See the pooled spec.")
        if self.shape == "one outcome" and self.spec == "time":
            raise NotApplicable("All forecast one outcome, which time effects would absorb. See the pooled spec.")
        if not len(design.layout):
            raise NotApplicable("No row has all the variables. One is empty, or the test's needs() omits revision.")
        has_time_effects = self.shape == "panel"
        if self.spec == "forward":
            return forward_iv(design, time_effects=has_time_effects)
        absorb: list[Effect] = []
        if self.spec in ("within", "entity"):
            absorb.append("entity")
        if self.spec in ("within", "time") and has_time_effects:
            absorb.append("time")
        return least_squares(design, tuple(absorb))

    def coefficients(self, design: Design, fit: Fit) -> np.ndarray:
        if self._by_period:
            means, _ = covariance.fama_macbeth(design.take(fit.used), lags=0)
            return means
        return fit.coefficients

    def with_covariances(self, design: Design, fit: Fit) -> tuple[Fit, Sequence[Covariance]]:
        """The fit to test, whose coefficients Fama-MacBeth replaces, and the covariances to test it under."""
        if self._by_period:
            means, of_means = covariance.fama_macbeth(design.take(fit.used), self.lags or 0)
            estimable = np.diag(~np.isnan(means)).astype(np.float64)
            return replace(fit, to_coefficients=estimable, position=np.nan_to_num(means), adj_r2=np.nan), [of_means]
        return fit, self._covariances(fit)

    def _covariances(self, fit: Fit) -> Sequence[Covariance]:
        if fit.is_exact:
            raise NotApplicable("No standard error: the regression fits exactly.")
        if self.has_the_headline_rule:
            return []
        if self.spec == "forward" and self.cluster in ("iid", *_WILD):
            raise NotApplicable(f"No standard error: cluster={self.cluster} is for least squares.")
        if self.cluster in _CLUSTERS:
            return [covariance.clustered(fit, _CLUSTERS[self.cluster], as_reghdfe=self.spec in AS_PUBLISHED)]
        if self.cluster in _WILD:
            return [Wild.of(fit, _WILD[self.cluster], self.overlap)]
        if self.cluster == "iid":
            return [covariance.conventional(fit)]
        if self.cluster == "driscoll_kraay" or self.shape != "panel":
            lags = max(self.horizon + 2, 0) if self.lags is None else self.lags
            return [covariance.driscoll_kraay(fit, lags)]
        if self.spec in AS_PUBLISHED:
            return [covariance.clustered(fit, ["entity"], as_reghdfe=True)]
        return jackknives(fit, self.overlap)

    @property
    def overlap(self) -> int:
        """How many neighbouring periods' scores may be correlated under the null."""
        return max(self.horizon - 1, 0) if self.persistent else 0

    @property
    def has_the_headline_rule(self) -> bool:
        return self.spec == "weighted" and self.cluster == "auto"

    @property
    def is_least_squares(self) -> bool:
        return self.spec != "forward" and not self._by_period

    @property
    def _by_period(self) -> bool:
        return self.cluster == "fama_macbeth" and self.spec in ("time", *WITHOUT_EFFECTS)
