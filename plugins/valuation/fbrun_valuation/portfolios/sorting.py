"""The sort itself, and what each way of following the portfolios gives back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import AfterValidator

from fbrun import Panel

EQUAL, VALUE = "equal", "value"
DAY = np.timedelta64(1, "D")
DAYS = "datetime64[D]"
SPAN_DAYS = {"1d": 1, "1w": 7, "1m": 30, "1q": 91, "6m": 182, "1y": 365}
_MOST_IN_A_SPAN = {"": 999, "d": 999, "w": 520, "m": 120, "q": 40, "y": 10}


def _checked_span(text: str) -> str:
    parts = re.fullmatch(r"(\d{1,3})([dwmqy]?)", text)
    if not parts or not 1 <= int(parts[1]) <= _MOST_IN_A_SPAN[parts[2]]:
        raise ValueError("write a span of up to ten years, such as 5d, 1w, 6m, 1q or 1y, or a count of periods")
    return text


Span = Annotated[str, AfterValidator(_checked_span)]


@dataclass(frozen=True)
class Performance:
    """A table of `returns` has a row for each period, numbered from 0, and a column for each portfolio, from 1."""

    members: pd.DataFrame  # entity, origin, formed, signal, portfolio, and any weight
    returns: Mapping[str, pd.DataFrame]  # by weighting
    counts: Mapping[str, pd.Series]  # by weighting, each portfolio's members that have a return
    dates: np.ndarray  # that name the periods
    windows: pd.DataFrame  # when returns were earned: period, start (the day before), end, and share of the period
    overlap: float = 0  # how many later periods share news with each


def quantiles_of(signal: pd.Series, formations: ArrayLike, count: int) -> pd.Series:
    """Each row's portfolio, from 1 for the lowest signals of its formation. It is NaN if those are too few.

    Equal signals take their mean rank, and so stay together.
    """
    cross_sections = signal.groupby(np.asarray(formations))
    sizes = cross_sections.transform("count")
    portfolios: pd.Series = np.ceil(count * cross_sections.rank() / sizes)
    return portfolios.where(sizes >= count)


def mean_returns(returns: pd.Series, periods: pd.Series, portfolios: pd.Series, count: int) -> pd.DataFrame:
    """For each period and portfolio, the mean over the members that have a return."""
    return returns.groupby([periods, portfolios]).mean().unstack().reindex(columns=range(1, count + 1))


def usual_gap(panel: Panel, horizon: int) -> str:
    """The round span that is nearest to the median time between an entity's origins."""
    if not panel.calendar.has_dates:
        return "1"
    rows = panel.rows(horizon)
    gaps = rows.origin.dt.normalize().groupby(rows.entity).diff().dt.days
    gaps = gaps[gaps > 0]
    days = gaps.median() if len(gaps) else panel.calendar.period_length.days
    return min(SPAN_DAYS, key=lambda span: abs(np.log(SPAN_DAYS[span] / days)))
