"""Which securities share an index or a calendar, as far as the returns themselves show."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from fbrun import Floats

_MOST_EXCHANGES = 200
_APART = np.timedelta64(14, "D")  # closed days that are nearer than this may be one outage


@dataclass(frozen=True)
class Presence:
    """When each security has a return. A set of securities, or of days, is a mask."""

    dates: np.ndarray
    first: np.ndarray  # day of each security
    last: np.ndarray
    gap_securities: np.ndarray  # a gap is a day between those on which it has none; sorted by security, then day
    gap_days: np.ndarray

    def plus(self, *series: np.ndarray) -> "Presence":
        """With more series, each given as the days on which it has a return."""
        firsts = [self.first]
        lasts = [self.last]
        securities = [self.gap_securities]
        gaps = [self.gap_days]
        for number, present in enumerate(series, start=len(self.first)):
            days = np.flatnonzero(present)
            first = days.min(initial=len(present))
            last = days.max(initial=-1)
            firsts.append(np.array([first]))
            lasts.append(np.array([last]))
            gaps.append(first + np.flatnonzero(~present[first : last + 1]))
            securities.append(np.full(len(gaps[-1]), number))
        return Presence(
            self.dates,
            first=np.concatenate(firsts),
            last=np.concatenate(lasts),
            gap_securities=np.concatenate(securities),
            gap_days=np.concatenate(gaps),
        )

    def listed(self, members: np.ndarray) -> np.ndarray:
        """How many of them are between their first return and their last, on each day."""
        members = members & (self.first <= self.last)
        size = len(self.dates) + 1
        changes = np.bincount(self.first[members], minlength=size) - np.bincount(self.last[members] + 1, minlength=size)
        return np.cumsum(changes)[:-1]

    def traded(self, members: np.ndarray) -> np.ndarray:
        """The days on which any of them has a return."""
        absent = np.bincount(self.gap_days[members[self.gap_securities]], minlength=len(self.dates))
        return np.asarray(self.listed(members) > absent)

    def trading_on(self, days: np.ndarray) -> np.ndarray:
        """The securities that have a return on any of these days."""
        so_far = np.append(0, np.cumsum(days))
        missed = np.bincount(self.gap_securities[days[self.gap_days]], minlength=len(self.first))
        return np.asarray(so_far[self.last + 1] - so_far[self.first] > missed)


def recur(dates: np.ndarray) -> bool:
    """Whether these closed days lie far enough apart to be holidays, and not one outage."""
    return bool((np.diff(dates) >= _APART).any())


def by_calendar(presence: Presence, members: np.ndarray) -> list[np.ndarray] | None:
    """The members, divided into exchanges. None if some share their gaps, but no division explains that.

    Two securities with just the same gaps suggest an exchange's holidays, and all that never trade on those days join
    them. The rest are one more exchange. Halts and holes in the data could look the same, so the division stands only
    if each exchange is closed repeatedly, and at times while each other one is open.
    """
    busy = presence.traded(members)
    left = members.copy()
    groups: list[np.ndarray] = []
    for sharers, gaps in _shared_gaps(presence, members, busy):
        if np.count_nonzero(left[sharers]) < 2:
            continue
        if len(groups) == _MOST_EXCHANGES:
            return None
        closed = np.zeros(len(busy), bool)
        closed[gaps] = True
        groups.append(left & ~presence.trading_on(closed))
        left &= ~groups[-1]
    if left.any():
        groups.append(left)
    if len(groups) == 1:
        return groups

    opened = [presence.traded(group) for group in groups]
    listed = [presence.listed(group) > 0 for group in groups]
    holidays = [busy & lives & ~trades for lives, trades in zip(listed, opened, strict=True)]
    if not all(recur(presence.dates[days]) for days in holidays):
        return None
    for one, other in permutations(range(len(groups)), 2):
        if (listed[one] & listed[other]).any() and not (holidays[one] & opened[other]).any():
            return None
    return groups


def _shared_gaps(presence: Presence, members: np.ndarray, busy: np.ndarray) -> list[tuple[list[int], np.ndarray]]:
    """Securities that all miss the same busy days and no other, with those days. Those that trade most come first."""
    chosen = members[presence.gap_securities] & busy[presence.gap_days]
    securities, starts = np.unique(presence.gap_securities[chosen], return_index=True)
    sharers: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for security, gaps in zip(securities.tolist(), np.split(presence.gap_days[chosen], starts[1:]), strict=False):
        sharers[tuple(gaps.tolist())].append(security)
    shared = [(group, np.array(gaps)) for gaps, group in sharers.items() if len(group) > 1]
    lives = presence.last - presence.first

    def days_traded(candidate: tuple[list[int], np.ndarray]) -> int:
        group, gaps = candidate
        return int(lives[group].max()) - len(gaps)

    shared.sort(key=days_traded, reverse=True)
    return [(group, gaps) for group, gaps in shared if recur(presence.dates[gaps])]


def by_index(securities: np.ndarray, days: np.ndarray, market: Floats, count: int) -> list[np.ndarray]:
    """The `count` securities, divided by the market return on their rows.

    One that agrees with a group on most days joins it, so that a mistyped value is refused, not taken for an index.
    """
    known = (securities >= 0) & (days >= 0) & ~np.isnan(market)
    if not known.all():
        securities = securities[known]
        days = days[known]
        market = market[known]
    everyone = [np.ones(count, bool)]
    index = np.full(days.max(initial=0) + 1, np.nan)
    index[days] = market
    if np.array_equal(index[days], market):
        return everyone

    groups: list[np.ndarray] = []
    while len(securities):
        if len(groups) == _MOST_EXCHANGES:
            return everyone
        group = np.zeros(count, bool)
        index = np.full(len(index), np.nan)
        joining = np.arange(count) == np.bincount(securities).argmax()
        while joining.any():
            group |= joining
            rows = joining[securities]
            index[days[rows]] = market[rows]
            securities = securities[~rows]
            days = days[~rows]
            market = market[~rows]
            theirs = index[days]
            agreeing = np.bincount(securities[theirs == market], minlength=count)
            joining = 2 * agreeing > np.bincount(securities[~np.isnan(theirs)], minlength=count)
        groups.append(group)
    return groups
