"""Each exchange's securities, trading days and index."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fbrun import Floats, InputError, Inputs, Ledger, Table
from fbrun_events.calendars import Presence, by_calendar, by_index, recur
from fbrun_events.choices import Choices, File
from fbrun_events.columns import column_for, identifiers, names_for
from fbrun_events.dating import Days, on_weekend
from fbrun_events.delistings import RETURN_NAMES, Delistings, has_delistings, read_delistings
from fbrun_events.indexes import Indexes, market_columns
from fbrun_events.returns import Returns, daily, read_returns

ON_HOLIDAYS = "If returns are missing because an exchange was on holiday, name the column of exchanges with --exchange."


@dataclass(frozen=True)
class Market:
    name: str
    members: np.ndarray  # a mask of the securities in `returns`
    returns: Returns
    days: np.ndarray  # its trading days, as places in `returns.days`
    doubtful: np.ndarray  # dates left out of those, which may have been halts and not holidays
    factors: Floats  # a row for each of `returns.days`, and first the market
    risk_free: Floats
    foreign: bool  # whether the returns were written on a clock that is neither New York's nor UTC
    delistings: Delistings | None = None

    @property
    def calendar(self) -> np.ndarray:
        return np.asarray(self.returns.days[self.days])

    def around(self, securities: np.ndarray, day: int, span: range) -> tuple[Floats, Floats]:
        """The securities' excess returns and the factors, on trading days counted from `day`. NaN beyond the data."""
        places = np.arange(day + span.start, day + span.stop)
        days = self.days.take(places, mode="clip")
        excess = self.returns.on(securities, days) - self.risk_free[days]
        factors = self.factors[days]
        if places[0] < 0 or places[-1] >= len(self.days):
            beyond = (places < 0) | (places >= len(self.days))
            excess[:, beyond] = factors[beyond] = np.nan
        return excess, factors


def read_markets(inputs: Inputs, choices: Choices, data: File, events: Table, securities: pd.Series) -> list[Market]:
    """A market for each exchange in the returns. `securities` has each event's security."""
    ledger = inputs.ledger
    market = market_columns(choices)[0]
    if choices.factors is None:
        table = inputs.read(data, [market], name="the table of returns")
        indexes = Indexes.read(table, choices, ledger)
        dates = indexes.dates
    else:
        table = inputs.read(data, [names_for("date", choices.columns)], name="the table of returns")
        indexes = Indexes.read(inputs.read(choices.factors, [market], name="the table of factors"), choices, ledger)
        dates = Days.of(table, column_for(table, "date", choices.columns), choices)
    wanted = pd.Index(securities.dropna().unique())
    returns = read_returns(table, dates, choices.columns, wanted, choices.percent, indexes.market_days(), ledger)
    for note in (*table.notes(), *indexes.table.notes()):
        ledger.note(note)

    files = _Files(choices, table, dates, returns, indexes, ledger)
    markets = files.named(choices.exchange, events, securities) if choices.exchange else files.inferred()
    if len(markets) > 1:
        listing = "; ".join(f"{exchange.name}, {len(exchange.days):,} days" for exchange in markets[:10])
        more = f"; and {len(markets) - 10} more" if len(markets) > 10 else ""
        ledger.note(f"Each exchange has its own trading days: {listing}{more}.")
        for exchange in markets:
            own_zone = exchange.name in choices.exchange_timezones and table.has(choices.exchange or "")
            if dates.from_instants and not own_zone and on_weekend(exchange.calendar):
                raise InputError(
                    f"{table.name} states zones, and some days of {exchange.name} fall on weekends. Give plain dates, "
                    "or a long file with --exchange and each one's --exchange-timezone."
                )
    if choices.timing.hold:
        delistings = _delistings(inputs, choices, table, returns)
        markets = [replace(exchange, delistings=delistings) for exchange in markets]
    return markets


def _delistings(inputs: Inputs, choices: Choices, table: Table, returns: Returns) -> Delistings | None:
    """From their own file, or else from a column of the long returns."""
    if choices.delisting_file is not None:
        own = inputs.read(choices.delisting_file, [RETURN_NAMES], name="the table of delistings")
        security = choices.columns.get("security")
        roles = {"security": security} if security and own.has(security) else {}
        return read_delistings(own, roles, returns, choices.percent)
    if returns.row_securities is not None and has_delistings(table):
        return read_delistings(table, choices.columns, returns, choices.percent)
    return None


@dataclass(frozen=True)
class _Files:
    """Divides the returns into exchanges.

    A set of securities is a mask over those of `presence`, whose first ones are those of `returns`.
    """

    choices: Choices
    table: Table
    dates: Days
    returns: Returns
    indexes: Indexes
    ledger: Ledger

    def inferred(self) -> list[Market]:
        """The exchanges that the returns themselves show."""
        column = self.indexes.markets[0]
        own_index = len(self.index_groups) > 1
        markets = []
        for sharing in self.index_groups:
            factors, risk_free = self._series(column, self._rows_of(sharing) if own_index else None)
            groups = self._by_calendar(sharing, factors[:, 0])
            if groups is None:
                self.ledger.note("Some securities lack returns on the same days, which count as missing.")
                self.ledger.note(ON_HOLIDAYS)
                groups = [sharing]
            for members in groups:
                if len(groups) == 1 and not own_index:
                    opened = np.ones(len(factors), bool)
                    doubtful = np.zeros(len(factors), bool)
                else:
                    has_index = len(groups) == 1
                    opened = self._open_days(members, factors[:, 0], has_index)
                    doubtful = self._doubtful(members, opened, factors[:, 0], has_index)
                names = self.returns.securities[members[: len(self.returns.securities)]]
                if len(names):
                    name = f"the exchange of {names[0]}"
                    markets.append(self._market(name, members, opened, doubtful, factors, risk_free))
        return markets

    def named(self, column: str, events: Table, securities: pd.Series) -> list[Market]:
        """The exchanges that the user names in `column`."""
        groups = self._named_groups(column, events, securities)
        choices = self.choices
        markets = []
        unknown = sorted(choices.exchanges_named - groups.keys())
        if unknown:
            raise InputError(f"No security has the {column} '{unknown[0]}'. Choose from: {', '.join(groups)}.")
        for name, members in groups.items():
            market = choices.exchange_markets.get(name, choices.market or self.indexes.markets[0])
            if choices.exchange_markets and not choices.market and name not in choices.exchange_markets:
                raise InputError(f"{name} has no market return. Add --exchange-market {name}=COLUMN.")
            rows = None
            if self.indexes.table is not self.table and self.indexes.table.has(column):
                codes, names = identifiers(self.indexes.table, column)
                if name not in names:
                    raise InputError(f"{self.indexes.table.name} has no row whose {column} is '{name}'. Add them.")
                rows = codes == names.get_loc(name)
            elif len(self.index_groups) > 1:
                rows = self._rows_of(members)
            factors, risk_free = self._series(market, rows)
            has_index = rows is not None or name in choices.exchange_markets
            opened = self._open_days(members, factors[:, 0], has_index)
            if not has_index:
                unsure = np.count_nonzero(~opened & (self.presence.listed(members) == 1))
                if unsure:
                    self.ledger.note(
                        f"Days taken as holidays on {name} because its only security has no return: {unsure:,}."
                    )
            markets.append(self._market(name, members, opened, np.zeros(len(opened), bool), factors, risk_free))
        return markets

    @cached_property
    def presence(self) -> Presence:
        returns = self.returns
        presence = Presence(returns.days, returns.first, returns.last, *returns.locate(np.isnan(returns.values)))
        if returns.row_securities is not None or not len(presence.gap_days):
            return presence
        # A wide table's other columns show the calendars too, which must not depend on the events.
        table = self.table
        places = self.dates.places(returns.days)
        used = [*returns.securities, column_for(table, "date", self.choices.columns)]
        if self.indexes.table is table:
            used += list(self.indexes.values)
        read = {"", *map(table.find, used)}
        others = []
        for name in table.columns:
            with suppress(InputError):  # a column that is not numbers is no security
                if name not in read and table.is_numeric(name):
                    present = np.zeros(len(returns.days), bool)
                    has_return = ~np.isnan(daily(table, name, percent=False, checked=False))
                    present[places[(places >= 0) & has_return]] = True
                    others.append(present)
        return presence.plus(*others)

    @cached_property
    def index_groups(self) -> list[np.ndarray]:
        """The securities, divided by their index. Only a long table can hold several indexes in one column."""
        count = len(self.presence.first)
        rows = self.returns.row_securities
        if rows is None or self.indexes.table is not self.table:
            return [np.ones(count, bool)]
        return by_index(rows, self._places, self.indexes.values[self.indexes.markets[0]], count)

    @cached_property
    def _places(self) -> np.ndarray:
        return self.indexes.dates.places(self.returns.days)

    @cached_property
    def _busy(self) -> np.ndarray:
        return self.presence.traded(np.ones(len(self.presence.first), bool))

    @cached_property
    def _rests(self) -> np.ndarray:
        """The days on which no security of some index trades. Indexes with one security count only if all are such."""
        groups = [group for group in self.index_groups if group.sum() > 1] or self.index_groups
        resting = [(self.presence.listed(group) > 0) & ~self.presence.traded(group) for group in groups]
        return np.asarray(np.any(resting, axis=0))

    def _series(self, market: str, rows: np.ndarray | None) -> tuple[Floats, Floats]:
        if rows is None:
            rows = np.ones(len(self.indexes.table), bool)
        return self.indexes.series(market, rows, self._places, len(self.returns.days))

    def _rows_of(self, members: np.ndarray) -> np.ndarray:
        return np.asarray(np.append(members, False)[self.returns.row_securities])

    def _by_calendar(self, members: np.ndarray, index: Floats) -> list[np.ndarray] | None:
        """The members, divided by calendar. An index that misses the same days as a security confirms its holidays."""
        present = ~np.isnan(index)
        if (self.presence.traded(members) & ~present).any():
            groups = by_calendar(self.presence.plus(present), np.append(members, True))
            if groups is not None and len(groups) > 1:
                return [group[:-1] for group in groups]
        return by_calendar(self.presence, members)

    def _doubtful(self, members: np.ndarray, opened: np.ndarray, index: Floats, is_own: bool) -> np.ndarray:
        """The days taken as holidays only because one security has no return."""
        presence = self.presence
        alone = ~opened & (presence.listed(members) == 1)
        if not is_own:
            return np.asarray(alone & ~np.isnan(index))
        # An index that never trades on others' holidays may be a benchmark on their exchange.
        if recur(presence.dates[self._rests & presence.traded(members)]):
            return np.zeros(len(opened), bool)
        return np.asarray(alone & np.isnan(index))

    def _open_days(self, members: np.ndarray, index: Floats, is_own: bool) -> np.ndarray:
        """A security's return shows that its exchange was open. So does a move in an index that `is_own`."""
        traded = self.presence.traded(members)
        quoted = ~np.isnan(index)
        if is_own:
            # Vendors fill an index on its holidays, with 0 or with the day before.
            moved = quoted & (index != 0) & (index != np.append(np.nan, index[:-1]))
            return np.asarray(moved | (traded & ~self._all_flat(members, index)))
        opened = traded | (quoted & ~self._busy)  # a day that every exchange lacks is a hole in the file
        if self.returns.row_securities is not None and self.indexes.table is self.table:
            # Where holidays have no rows, a row with the market's return and not the security's is a halt.
            has_row = np.zeros(len(index), bool)
            has_market = ~np.isnan(self.indexes.values[self.indexes.markets[0]])
            rows = self._rows_of(members) & (self._places >= 0) & has_market
            has_row[self._places[rows]] = True
            resting = ~opened & quoted & (self.presence.listed(members) > 0)
            if (resting & ~has_row).any() or not recur(self.returns.days[resting]):
                opened |= has_row
        return np.asarray(opened)

    def _all_flat(self, members: np.ndarray, index: Floats) -> np.ndarray:
        """The days on which the index and every one of the securities is filled with 0."""
        flat = index == 0
        if flat.any():
            returns = self.returns.on(np.flatnonzero(members[: len(self.returns.securities)]), np.flatnonzero(flat))
            flat[flat] = ~np.nan_to_num(returns).any(axis=0)
        return np.asarray(flat)

    def _named_groups(self, column: str, events: Table, securities: pd.Series) -> dict[str, np.ndarray]:
        known = self.returns.securities
        rows = self.returns.row_securities
        wanted = known.get_indexer(pd.Index(securities))
        if rows is not None and self.table.has(column):
            table = self.table
        elif events.has(column):
            table = events
            rows = wanted
        else:
            raise InputError(f"Neither long returns nor {events.name} has a column '{column}'. Add it to one of them.")
        codes, names = identifiers(table, column)
        stated = (rows >= 0) & (codes >= 0)
        exchanges = np.full(len(self.presence.first), -1)
        exchanges[rows[stated]] = codes[stated]
        differs = stated & (exchanges[rows] != codes)
        if differs.any():
            row = int(differs.argmax())
            raise InputError(
                f"{table.cell(row, column)}: {known[rows[row]]} is on two exchanges. Give each listing its own "
                "identifier, or one name to exchanges that share their trading days."
            )
        wanted = wanted[wanted >= 0]
        blank = wanted[exchanges[wanted] < 0]
        if len(blank):
            raise InputError(f"{table.name} gives no {column} for {known[blank[0]]}. Fill it in.")
        if table is events:
            self._name_the_rest(exchanges)
        return {str(names[code]): exchanges == code for code in np.unique(exchanges[exchanges >= 0])}

    def _name_the_rest(self, exchanges: np.ndarray) -> None:
        """Give securities with no event the exchange of those that share their calendar.

        They help to tell another security's halt from a holiday.
        """
        for sharing in self.index_groups:
            groups = by_calendar(self.presence, sharing) or []
            if len(groups) == 1 and len(self.index_groups) == 1:
                continue
            for group in groups:
                named = np.unique(exchanges[group & (exchanges >= 0)])
                if len(named) == 1:
                    exchanges[group] = named[0]

    def _market(
        self, name: str, members: np.ndarray, opened: np.ndarray, doubtful: np.ndarray, factors: Floats, rate: Floats
    ) -> Market:
        returns = self.returns
        return Market(
            name=name,
            members=members[: len(returns.securities)],
            returns=returns,
            days=np.flatnonzero(opened),
            doubtful=returns.days[doubtful],
            factors=factors,
            risk_free=rate,
            foreign=self.dates.foreign,
        )
