"""One line of results."""

from dataclasses import dataclass, replace
from math import isnan, nan
from typing import Literal

LEVEL = 0.05
ALL = "all"
INTERACTION = "interaction"  # the group of an interaction regression
NOT_REJECTED, NO_DIFFERENCE, GROUPS_DIFFER = "not rejected", "no difference", "groups differ"


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """The grid adds the forecaster, test, split and horizon."""

    versus: str = ""
    group: str = ALL
    period: str = ALL
    spec: str = "pooled"
    term: str = ""
    headline: bool = True
    estimate: float = nan
    std_error: float = nan
    statistic: float = nan
    p_value: float = nan
    conf_low: float = nan
    conf_high: float = nan
    n: int | None = None
    n_clusters: int | None = None
    adj_r2: float = nan
    hypothesis: str = ""
    status: Literal["ok", "not_applicable", "failed"] = "ok"
    note: str = ""
    verdict: str = ""
    inference: str = ""
    df: float = nan
    effective_entities: float = nan
    effective_periods: float = nan
    trimmed_estimate: float = nan
    rests_on_few_rows: bool = False

    def untested(self) -> "Estimate":
        """For a quantity that has no null."""
        return replace(self, statistic=nan, p_value=nan, conf_low=nan, conf_high=nan, note="")

    def judged(self, below: str, above: str, neither: str = NOT_REJECTED) -> "Estimate":
        """With the verdict that its p-value and its sign call for."""
        if isnan(self.p_value):
            return self
        sign = self.estimate if isnan(self.statistic) else self.statistic
        return replace(self, verdict=neither if self.p_value >= LEVEL else above if sign > 0 else below)
