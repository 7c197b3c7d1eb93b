"""The choices of an event study, applied to a table of events."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun import Floats, InputError, Inputs, Table
from fbrun_events.abnormal import Abnormal, abnormal_returns
from fbrun_events.choices import Choices, File
from fbrun_events.contrasts import Paths
from fbrun_events.dating import NEW_YORK, local_times
from fbrun_events.holding import account_for_gaps, as_columns, buy_and_hold
from fbrun_events.markets import ON_HOLIDAYS, Market, read_markets
from fbrun_events.placing import place

_MOST_CELLS = 200_000_000


@dataclass(frozen=True)
class Measured:
    table: pd.DataFrame
    """A row for each event: event_day, car, scar, alpha, beta, estimation_days and reason."""
    among: Callable[[np.ndarray], Abnormal]
    """The abnormal returns of the events marked, leaving out those that could not be placed."""
    dates: np.ndarray
    """The calendar day on which each event happened."""
    paths: Mapping[str, Paths]
    """If there is a holding period: each event's days in it ("bhar"), and in the window ("car")."""


@dataclass(frozen=True, kw_only=True)
class Design(Choices):
    """How abnormal returns are measured. Subclass it to build a study on them.

    Its fields are the settings of `event_study`, except the files of returns and events, `event_columns`, `by`, and
    those for sorting and holding.
    """

    @property
    def description(self) -> str:
        """How returns are measured, for the top of a report."""
        text = f"abnormal over days {self.window[0]} to {self.window[1]}, against the {self.model} model"
        if self.model == "market-adjusted":
            return text
        return f"{text}, which is fitted on {self.estimation} trading days that end {self.gap} days before them"

    def local_days(self, table: Table, column: str) -> pd.Series:
        """The calendar day of each row's date in `column`, in the study's time zone."""
        when = table.dates(column)
        stamps = when.dates if when.offsets is None else local_times(table, column, self.timezone or NEW_YORK)
        return pd.Series(pd.DatetimeIndex(stamps).normalize())

    def measure(
        self, inputs: Inputs, returns: File, events: Table, securities: pd.Series, roles: Mapping[str, str]
    ) -> Measured:
        """Measure each event's abnormal return.

        Parameters
        ----------
        inputs : Inputs
            The run's inputs, which read the files and take the notes.
        returns : path or DataFrame
            Daily returns, long or wide.
        events : Table
            The events, with a date and perhaps a time.
        securities : Series
            Each event's security.
        roles : mapping
            The columns of the events' "date" and "time", if they have unusual names.

        Returns
        -------
        Measured
            Its `table` has a row for each event, with its `car` or the `reason` why it has none.
        """
        if len(events) * (len(self.timing.window) + len(self.timing.hold)) > _MOST_CELLS:
            raise InputError(f"The events' windows hold over {_MOST_CELLS:,} days in all. Shorten them, or use fewer.")
        markets = read_markets(inputs, self, returns, events, securities)
        codes = markets[0].returns.securities.get_indexer(pd.Index(securities))
        exchanges = np.full(len(events), -1)
        for number, market in enumerate(markets):
            exchanges[(codes >= 0) & market.members[codes]] = number
        placed = place(events, roles, markets, exchanges, self, inputs.ledger)
        obstacles = {"no security": securities.isna().to_numpy(), **placed.obstacles}
        usable = ~np.any(list(obstacles.values()), axis=0)

        def fit(chosen: np.ndarray) -> Abnormal:
            fitted = self.model != "market-adjusted"
            return abnormal_returns(markets, exchanges[chosen], codes[chosen], placed.days[chosen], self.timing, fitted)

        abnormal = fit(usable)

        def among(marked: np.ndarray) -> Abnormal:
            return abnormal if marked.all() else fit(marked & usable)

        table = self._table(abnormal).set_axis(np.flatnonzero(usable)).reindex(range(len(events)))
        reasons = pd.Series(np.select(list(obstacles.values()), list(obstacles), ""), dtype="str")
        table["reason"] = reasons.mask(usable, table.reason)
        table.insert(0, "event_day", placed.dates.astype("datetime64[s]"))
        unclear = table.reason.isin(["missing return in the window", "holiday or halt in the window"])
        if unclear.any() and not self.exchange:
            inputs.ledger.note(ON_HOLIDAYS)
        if not self.timing.hold or not usable.any():
            return Measured(table, among, placed.stated, {})

        rows = np.flatnonzero(usable)
        betas = np.ones((len(rows), 1)) if self.model == "market-adjusted" else abnormal.coefficients[:, 1:]
        held = buy_and_hold(markets, exchanges[rows], codes[rows], placed.days[rows], betas, self.timing.hold)
        account_for_gaps(held, inputs.ledger)
        table = table.join(as_columns(held).set_axis(rows))
        table["bhar_reason"] = table.bhar_reason.where(usable, table.reason)
        spans = {"car": (self.timing.window, abnormal.daily), "bhar": (self.timing.hold, held.daily)}
        paths = {
            term: _paths(markets, exchanges, codes, placed.days, rows, span, daily)
            for term, (span, daily) in spans.items()
        }
        return Measured(table, among, placed.stated, paths)

    def _table(self, abnormal: Abnormal) -> pd.DataFrame:
        car = abnormal.daily.sum(axis=1)
        singular = "the factors are constant or collinear" if self.model == "factor" else "the market does not vary"
        reasons = {
            "missing return in the window": ~abnormal.complete,
            "too few estimation days": np.isnan(car) & (abnormal.observed < self.timing.fewest),
            singular: np.isnan(car),
        }
        return pd.DataFrame(
            {
                "car": car,
                "scar": car / abnormal.errors[:, -1],
                "alpha": abnormal.coefficients[:, 0],
                "beta": abnormal.coefficients[:, 1],
                "estimation_days": pd.array(abnormal.observed, "Int64"),
                "reason": np.select(list(reasons.values()), list(reasons), ""),
            }
        )


def _paths(
    markets: Sequence[Market],
    exchanges: np.ndarray,
    securities: np.ndarray,
    days: np.ndarray,
    rows: np.ndarray,
    span: range,
    daily: Floats,
) -> Paths:
    """`daily` has only the events in `rows`. The result has every event, and dates each day by its own exchange."""
    every = np.full((len(days), len(span)), np.nan)
    every[rows] = daily
    dates = np.zeros(every.shape, np.int32)
    for number, market in enumerate(markets):
        listed = rows[exchanges[rows] == number]
        dates[listed] = market.days.take(days[listed, None] + np.array(span), mode="clip")
    return Paths(span, every, dates, markets[0].returns.days, securities)
