"""One line of results."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import isnan, nan
from typing import Any, Literal

LEVEL = 0.05
ALL = "all"
INTERACTION = "interaction"  # the group of an interaction regression
NOT_REJECTED, NO_DIFFERENCE, GROUPS_DIFFER = "not rejected", "no difference", "groups differ"
NO_VERDICT = "No verdict"  # opens the note of an estimate that the sample cannot test


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """One row of results.csv, which a test yields. The grid adds the forecaster, test, split and horizon.

    Every field is optional and is given by keyword. `t_test` and `mean_over_time` return one with the numbers filled
    in, and `dataclasses.replace` adds the rest.

    Parameters
    ----------
    term : str
        What is estimated. With `versus`, `group`, `period` and `spec`, it must tell a test's rows apart.
    versus : str
        Another forecaster that it is compared with.
    group, period : str
        "all", or the part of the sample that it is for.
    spec : str
        The specification, such as "pooled" or "within".
    headline : bool
        Whether it belongs in the main table. Only headlines count towards the adjusted p-values.
    estimate, std_error, statistic, p_value, conf_low, conf_high, df, adj_r2 : float
        The interval is at 95%.
    n, n_clusters : int
    hypothesis : str
        The null, in words. Every p-value needs one.
    verdict : str
        A few words for the report. See `judged`.
    status : "ok", "not_applicable" or "failed"
    note : str
        What a reader should know. A row that is not "ok" must say why.
    inference : str
        How the standard error was found.
    effective_entities, effective_periods, trimmed_estimate, rests_on_few_rows
        How far a regression's slope rests on a few rows. `RegressionTest` fills these in.
    detectable : float
        The distance from the null that this sample would reject 80% of the time.
    details : dict
        Anything that the test's own `findings` and `charts` need later. It is not written to results.csv.
    """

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
    detectable: float = nan
    details: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    def untested(self) -> "Estimate":
        """A copy without the statistic, p-value and interval, for a quantity that has no null."""
        return replace(self, statistic=nan, p_value=nan, conf_low=nan, conf_high=nan, detectable=nan, note="")

    def judged(self, below: str, above: str, neither: str = NOT_REJECTED, null: float = 0.0) -> "Estimate":
        """A copy with a verdict: `below` or `above` its null if that is rejected at 5%, and otherwise `neither`.

        The side is the sign of `statistic`. Without one it is the sign of `estimate - null`: pass any null but 0.
        """
        if isnan(self.p_value):
            return self
        if self.p_value >= LEVEL:
            return replace(self, verdict=neither)
        sign = self.estimate - null if isnan(self.statistic) else self.statistic
        return replace(self, verdict=above if sign > 0 else below)
