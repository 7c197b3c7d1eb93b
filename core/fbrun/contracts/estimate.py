"""One line of results."""

from dataclasses import dataclass
from math import nan
from typing import Literal

ALL = "all"
INTERACTION = "interaction"  # the group of an interaction regression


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
