"""Tests of means and their differences, for events that cluster in time and whose windows overlap.

An event's return is the sum of its days, and each day belongs to one calendar period. Events that overlap share
news only on the dates that they share. So sums over calendar periods are close to independent, however long the
windows are, while sums over the events that start in each period are not.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fbrun import Estimate, Floats, effective_clusters, most_cautious, t_test

SPEC = "calendar_time"
Contrast = Sequence[tuple[int, np.ndarray]]  # a sign and a mask of the events, for each mean that it adds up

_LONGEST_BY_WEEK = 21  # trading days in the window
_FEWEST_CLUSTERS = 2.5  # effective ones
_MONDAY = 3  # day 0 of numpy's calendar is a Thursday


@dataclass(frozen=True)
class Paths:
    """A row for each event, and a column for each day of a window."""

    days: range
    daily: Floats  # abnormal returns, which sum to the event's. The row is NaN if it has none.
    dates: np.ndarray  # of each, as places in the calendar
    calendar: np.ndarray
    securities: np.ndarray

    @property
    def measured(self) -> np.ndarray:
        return np.asarray(~np.isnan(self.daily[:, 0]))

    def until(self, day: int) -> "Paths":
        length = day - self.days.start + 1
        return replace(self, days=self.days[:length], daily=self.daily[:, :length], dates=self.dates[:, :length])


def _periods(paths: Paths) -> tuple[np.ndarray, str]:
    """The period of each date in the calendar, counted from 0, and what such a period is called."""
    if len(paths.days) <= _LONGEST_BY_WEEK:
        periods = (paths.calendar.astype(np.int64) + _MONDAY) // 7
        name = "week"
    else:
        periods = paths.calendar.astype("datetime64[M]").astype(np.int64)
        name = "month"
    return periods - periods[0], name


def contrast_test(paths: Paths, contrast: Contrast) -> Estimate:
    """The more cautious of two jackknives, by calendar period and by security. Both allow for skewness."""
    length = len(paths.days)
    periods, period_name = _periods(paths)
    by_period = _Jackknife(int(periods[-1]) + 1)
    by_security = _Jackknife(int(paths.securities.max()) + 1)
    estimate = 0.0
    events = 0
    for sign, members in contrast:
        rows = np.flatnonzero(members & paths.measured)
        if not len(rows):
            return Estimate(spec=SPEC, status="not_applicable", note="A group has no event with a return.")
        daily = paths.daily[rows]
        totals = daily.sum(axis=1)
        by_period.add(sign * length, daily.ravel(), periods[paths.dates[rows]].ravel())
        by_security.add(sign, totals, paths.securities[rows])
        estimate += sign * float(totals.mean())
        events += len(rows)

    tests = []
    for name, jackknife in ((period_name, by_period), ("security", by_security)):
        if jackknife.effective < _FEWEST_CLUSTERS or not jackknife.std_error > 0:
            few = "securities" if jackknife is by_security else f"{name}s"
            note = f"No standard error: a mean rests on too few {few}, or the returns do not vary."
            return Estimate(spec=SPEC, estimate=estimate, n=events, note=note)
        plain = t_test(estimate, jackknife.std_error, jackknife.effective - 1)
        tested = _allowing_for_skew(plain, by_security.third_moment / jackknife.std_error**3)
        tests.append(replace(tested, inference=f"jackknife by {name}, allowing for skew", n_clusters=jackknife.count))
    return replace(most_cautious(tests), spec=SPEC, n=events)


class _Jackknife:
    """What each cluster adds to a weighted sum of means: the sum, less the sum without that cluster."""

    def __init__(self, size: int) -> None:
        self._effects = np.zeros(size)
        self._used = np.zeros(size, bool)
        self.effective = np.inf  # clusters, in the mean that has the fewest

    def add(self, weight: float, values: Floats, clusters: np.ndarray) -> None:
        size = len(self._effects)
        counts = np.bincount(clusters, minlength=size)
        excess = np.bincount(clusters, values, minlength=size) - counts * values.mean()
        self._effects += weight * excess / np.maximum(len(values) - counts, 1)
        self._used |= counts > 0
        self.effective = min(self.effective, effective_clusters(counts / len(values)))

    @property
    def count(self) -> int:
        return int(self._used.sum())

    @property
    def std_error(self) -> float:
        return float(np.sqrt((self.count - 1) / self.count * (self._effects @ self._effects)))

    @property
    def third_moment(self) -> float:
        return float(np.sum(self._effects**3))


def _allowing_for_skew(plain: Estimate, skew: float) -> Estimate:
    """Hall's (1992) transformation of t, where `skew` is the skewness of the estimate.

    A sample that misses the few large winners has both a low mean and a low standard error, so a plain t test finds
    too many losses.
    """
    skew = float(np.clip(skew, -1, 1))  # the skewness when one cluster is everything
    t = plain.statistic
    adjusted = t_test(t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6, 1, plain.df)

    def bound(critical_value: float) -> float:
        shifted = critical_value - skew / 6
        root = float(np.cbrt(1 + skew * shifted))
        return plain.estimate - plain.std_error * 3 * shifted / (root**2 + root + 1)

    critical_value = adjusted.conf_high - adjusted.estimate
    return replace(
        plain,
        statistic=adjusted.statistic,
        p_value=adjusted.p_value,
        conf_low=bound(critical_value),
        conf_high=bound(-critical_value),
    )
