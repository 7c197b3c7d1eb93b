"""Each exchange's securities, trading days and index."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fbrun import Floats, InputError, Inputs, Ledger, Table
from fbrun_events.calendars import Presence, by_calendar, by_index, recur
from fbrun_events.choices import Choices, File
from fbrun_events.columns import column_for, identifiers, names_for
from fbrun_events.dating import Days, on_weekend
from fbrun_events.indexes import Indexes, market_columns
from fbrun_events.returns import Returns, daily, read_returns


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

    @property
    def calendar(self) -> np.ndarray:
        return np.asarray(self.returns.days[self.days])

    def around(self, securities: np.ndarray, day: int, span: range) -> tuple[Floats, Floats]:
        """The securities' excess returns and the factors, on trading days counted from `day`. NaN beyond the data."""
        places = np.arange(day + span.start, day + span.stop)
        days = self.days.take(places, mode="clip")
        excess, factors = self.returns.on(securities, days) - self.risk_free[days], self.factors[days]
        if places[0] < 0 or places[-1] >= len(self.days):
            beyond = (places < 0) | (places >= len(self.days))
            excess[:, beyond] = factors[beyond] = np.nan
        return excess, factors


def read_markets(inputs: Inputs, choices: Choices, data: File, events: Table, securities: pd.Series) -> list[Market]:
    """`securities` names each event's."""
    ledger, market = inputs.ledger, market_columns(choices)[0]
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
        listing = "; ".join(f"{each.name}, {len(each.days):,} days" for each in markets[:10])
        more = f"; and {len(markets) - 10} more" if len(markets) > 10 else ""
        ledger.note(f"Each exchange has its own trading days: {listing}{more}.")
        for each in markets:
            own_zone = each.name in choices.exchange_timezones and table.has(choices.exchange or "")
            if dates.from_instants and not own_zone and on_weekend(each.calendar):
                raise InputError(
                    f"{table.name} states zones, and some days of {each.name} fall on weekends. Give plain dates, or "
                    "a long file with --exchange and each one's --exchange-timezone."
                )
    return markets


@dataclass(frozen=True)
class _Files:
    """Sets of securities are masks of `presence`, which begins with those of `returns`."""

    choices: Choices
    table: Table
    dates: Days
    returns: Returns
    indexes: Indexes
    ledger: Ledger

    def inferred(self) -> list[Market]:
        column, own_index, markets = self.indexes.markets[0], len(self.index_groups) > 1, []
        for sharing in self.index_groups:
            factors, risk_free = self._series(column, self._rows_of(sharing) if own_index else None)
            groups = self._by_calendar(sharing, factors[:, 0])
            if groups is None:
                self.ledger.note(
                    "Some securities lack returns on the same days, which count as missing. If those were holidays on "
                    "their exchange, name the column of exchanges with --exchange."
                )
                groups = [sharing]
            for members in groups:
                if len(groups) == 1 and not own_index:
                    opened, doubtful = np.ones(len(factors), bool), np.zeros(len(factors), bool)
                else:
                    has_index = len(groups) == 1
                    opened = self._open_days(members, factors[:, 0], has_index)
                    doubtful = self._doubtful(members, opened, factors[:, 0], has_index)
                if len(names := self.returns.securities[members[: len(self.returns.securities)]]):
                    name = f"the exchange of {names[0]}"
                    markets.append(self._market(name, members, opened, doubtful, factors, risk_free))
        return markets

    def named(self, column: str, events: Table, securities: pd.Series) -> list[Market]:
        groups, choices, markets = self._named_groups(column, events, securities), self.choices, []
        if unknown := sorted(choices.exchanges_named - groups.keys()):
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
            if not has_index and (unsure := np.count_nonzero(~opened & (self.presence.listed(members) == 1))):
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
        table, places = self.table, self.dates.places(returns.days)
        used = [*returns.securities, column_for(table, "date", self.choices.columns)]
        if self.indexes.table is table:
            used += list(self.indexes.values)
        read, others = {"", *map(table.find, used)}, []
        for name in table.columns:
            with suppress(InputError):  # a column that is not numbers is no security
                if name not in read and table.is_numeric(name):
                    present = np.zeros(len(returns.days), bool)
                    present[places[(places >= 0) & ~np.isnan(daily(table, name, False, checked=False))]] = True
                    others.append(present)
        return presence.plus(*others)

    @cached_property
    def index_groups(self) -> list[np.ndarray]:
        """Only the rows of a long table can give each security its own index in one column."""
        count, rows = len(self.presence.first), self.returns.row_securities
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
        """The days on which all the securities of some index rest. One that is alone counts only if all are."""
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
        """An index that misses the same days as a security is a second witness to its holidays."""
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
        traded, quoted = self.presence.traded(members), ~np.isnan(index)
        if is_own:
            # Vendors fill an index on its holidays, with 0 or with the day before.
            moved = quoted & (index != 0) & (index != np.append(np.nan, index[:-1]))
            return np.asarray(moved | (traded & ~self._all_flat(members, index)))
        opened = traded | (quoted & ~self._busy)  # a day that every exchange lacks is a hole in the file
        if self.returns.row_securities is not None and self.indexes.table is self.table:
            # Where holidays have no rows, a row with the market's return and not the security's is a halt.
            has_row = np.zeros(len(index), bool)
            rows = (
                self._rows_of(members) & (self._places >= 0) & ~np.isnan(self.indexes.values[self.indexes.markets[0]])
            )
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
        known, rows = self.returns.securities, self.returns.row_securities
        wanted = known.get_indexer(pd.Index(securities))
        if rows is not None and self.table.has(column):
            table = self.table
        elif events.has(column):
            table, rows = events, wanted
        else:
            raise InputError(f"Neither long returns nor {events.name} has a column '{column}'. Add it to one of them.")
        codes, names = identifiers(table, column)
        stated = (rows >= 0) & (codes >= 0)
        exchanges = np.full(len(self.presence.first), -1)
        exchanges[rows[stated]] = codes[stated]
        if (differs := stated & (exchanges[rows] != codes)).any():
            row = int(differs.argmax())
            raise InputError(
                f"{table.cell(row, column)}: {known[rows[row]]} is on two exchanges. Give each listing its own "
                "identifier, or one name to exchanges that share their trading days."
            )
        wanted = wanted[wanted >= 0]
        if len(blank := wanted[exchanges[wanted] < 0]):
            raise InputError(f"{table.name} gives no {column} for {known[blank[0]]}. Fill it in.")

        # Securities with no event can still tell another's halt from a holiday.
        for sharing in self.index_groups if table is events else []:
            groups = by_calendar(self.presence, sharing) or []
            for group in groups if len(groups) > 1 or len(self.index_groups) > 1 else []:
                if len(stated_names := np.unique(exchanges[group & (exchanges >= 0)])) == 1:
                    exchanges[group] = stated_names[0]
        return {str(names[code]): exchanges == code for code in np.unique(exchanges[exchanges >= 0])}

    def _market(
        self, name: str, members: np.ndarray, opened: np.ndarray, doubtful: np.ndarray, factors: Floats, rate: Floats
    ) -> Market:
        returns = self.returns
        members, days = members[: len(returns.securities)], np.flatnonzero(opened)
        return Market(name, members, returns, days, returns.days[doubtful], factors, rate, self.dates.foreign)
