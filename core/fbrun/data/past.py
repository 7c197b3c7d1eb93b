"""Each entity's outcomes by period, and when each became public."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fbrun.base.arrays import Dates, Floats, Ints
from fbrun.base.limits import in_memory
from fbrun.data.calendar import Calendar

ABSENT = -1


@dataclass(frozen=True)
class Timeline:
    """Finds a record by its entity and period. Each entity has a slot for every period from its first to its last."""

    firsts: Ints  # by entity: its first period,
    lasts: Ints  # its last,
    offsets: Ints  # and what to add to a period to get its slot
    slots: np.ndarray  # the position of each slot's record, or ABSENT; the last is a spare that has none
    public: Dates  # for each record

    @classmethod
    def of(cls, entities: Ints, periods: Ints, public: Dates, n_entities: int) -> "Timeline":
        """No two records may share an entity and a period."""
        spans = pd.Series(periods).groupby(entities).agg(["min", "max"]).reindex(range(n_entities))
        firsts, lasts = spans["min"].fillna(0).to_numpy(np.int64), spans["max"].fillna(-1).to_numpy(np.int64)
        lengths = lasts - firsts + 1
        in_memory(4 * int(lengths.sum()), "The entities' periods", "Remove any row whose date is far from the others.")
        offsets = np.cumsum(lengths) - lengths - firsts
        slots = np.full(lengths.sum() + 1, ABSENT, np.int32)
        slots[offsets[entities] + periods] = np.arange(len(periods))
        return cls(firsts, lasts, offsets, slots, np.append(public, np.datetime64("NaT", "s")))

    def find(self, entities: Ints, periods: Ints, origins: Dates) -> Ints:
        """The position of each record, or ABSENT if there is none that was public at the origin."""
        is_inside = (self.firsts[entities] <= periods) & (periods <= self.lasts[entities])
        found = self.slots[np.where(is_inside, self.offsets[entities] + periods, ABSENT)]
        return np.where(self.public[found] <= origins, found, ABSENT)


@dataclass(frozen=True)
class RevisedTimeline(Timeline):
    """A period may have several records, of which the latest that is public is found. Its slot has the first."""

    dates: Dates  # the distinct ones on which records became public
    keys: Ints  # in increasing order; for each record, its period's first and then its own date

    @classmethod
    def of(cls, entities: Ints, periods: Ints, public: Dates, n_entities: int) -> "RevisedTimeline":
        """The records must be in order of entity, period and date."""
        is_first = (np.diff(entities, prepend=-1) != 0) | (np.diff(periods, prepend=0) != 0)
        firsts = np.flatnonzero(is_first)
        plain = Timeline.of(entities[firsts], periods[firsts], public[firsts], n_entities)
        ranks, dates = pd.factorize(public, sort=True)
        return cls(
            plain.firsts,
            plain.lasts,
            plain.offsets,
            slots=np.append(firsts, ABSENT)[plain.slots],
            public=np.append(public, np.datetime64("NaT", "s")),
            dates=np.asarray(dates),
            keys=firsts[is_first.cumsum() - 1] * len(dates) + ranks,
        )

    def find(self, entities: Ints, periods: Ints, origins: Dates) -> Ints:
        first = super().find(entities, periods, origins)
        ranks = np.searchsorted(self.dates, origins, side="right") - 1
        latest = np.searchsorted(self.keys, first * len(self.dates) + ranks, side="right") - 1
        return np.where(first == ABSENT, ABSENT, latest)


@dataclass(frozen=True)
class Past:
    calendar: Calendar
    timeline: Timeline
    values: Floats  # for each record, and a last NaN
    share_factors: Floats | None  # likewise; None if all are 1
    hashes: np.ndarray  # of each record

    @classmethod
    def of(
        cls, records: pd.DataFrame, names: np.ndarray, calendar: Calendar, kind: type[Timeline] = Timeline
    ) -> "Past":
        """`records` have an entity, period, value and share_factor, and the date when they became `public`."""
        entities, factors = records.entity.to_numpy(), records.share_factor.to_numpy()
        timeline = kind.of(entities, records.period.to_numpy(), records.public.to_numpy(), len(names))
        content = records[["period", "public", "value", "share_factor"]].assign(
            name=pd.util.hash_array(names)[entities]
        )
        return cls(
            calendar,
            timeline,
            values=np.append(records.value, np.nan),
            share_factors=None if (factors == 1).all() else np.append(factors, np.nan),
            hashes=pd.util.hash_pandas_object(content, index=False).to_numpy(),
        )

    def latest_periods(self, targets: ArrayLike, horizons: ArrayLike) -> Ints:
        """Where the history of each forecast ends. That of a nowcast ends before its own period."""
        return self.calendar.later(self.calendar.period_ending(targets), -np.maximum(horizons, 1))

    def outcomes(self, entities: Ints, latest: Ints, origins: Dates, share_factors: Floats, lags: Ints) -> Floats:
        """For each row, the outcomes so many periods before its `latest`, on its share basis: a column for each lag."""
        found = self.timeline.find(entities[:, None], self.calendar.later(latest[:, None], -lags), origins[:, None])
        if self.share_factors is None:
            return self.values[found]
        return np.asarray(self.values[found] * (share_factors[:, None] / self.share_factors[found]))

    def digest(self, until: np.datetime64) -> bytes:
        """A hash of all the outcomes that were public by a date. It does not depend on those that came later."""
        dates, totals = self._running_hashes
        return bytes(totals[np.searchsorted(dates, until, side="right")].tobytes())

    @cached_property
    def _running_hashes(self) -> tuple[Dates, np.ndarray]:
        public = self.timeline.public[:-1]
        order = np.argsort(public, kind="stable")
        return public[order], np.append(np.uint64(0), self.hashes[order].cumsum())
