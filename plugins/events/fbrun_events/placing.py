"""The first trading day on which each event's own exchange could react to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import time

import numpy as np

from fbrun import InputError, Ledger, Table
from fbrun_events.choices import Choices
from fbrun_events.columns import column_for
from fbrun_events.dating import NEW_YORK, has_time, moments
from fbrun_events.markers import Markers, column_of_markers
from fbrun_events.markets import Market

_LONGEST_CLOSURE = np.timedelta64(10, "D")
_DAY = "datetime64[D]"
# The bounds of any exchange's close, on its own clock.
_EARLIEST_CLOSE = np.timedelta64(12, "h")
_LATEST_CLOSE = np.timedelta64(18, "h")
_UNTIMED = {
    None: "taken to come before the close",
    "before-close": "taken to come before the close",
    "after-close": "taken to come after the close",
    "drop": "left out",
}


@dataclass(frozen=True)
class Placed:
    """An entry for each event."""

    days: np.ndarray  # among its exchange's trading days, or -1
    dates: np.ndarray
    stated: np.ndarray  # the day on which it happened, on its exchange's clock
    obstacles: dict[str, np.ndarray]  # each reason why an event cannot be measured, with a mask of the events


def place(
    events: Table,
    roles: Mapping[str, str],
    markets: Sequence[Market],
    exchanges: np.ndarray,
    choices: Choices,
    ledger: Ledger,
) -> Placed:
    """`exchanges` has each event's place in `markets`, or -1 if its security has no returns."""
    date = column_for(events, "date", roles)
    time_column = _time_column(events, date, roles)
    marked, marked_late = _marked(events, time_column, ledger)
    stamps, late = _local_times(events, (date, time_column), marked, markets, exchanges, choices, ledger)
    late = np.where(marked, marked_late, late)
    stated = stamps.astype(_DAY)
    timed = (has_time(stamps) | marked) & ~np.isnat(stamps)
    untimed = ~timed & ~np.isnat(stamps)
    if choices.untimed == "after-close":
        late = late | untimed
    earliest = np.where(late, stated + np.timedelta64(1, "D"), stated)

    days = np.full(len(events), -1)
    dates = np.full(len(events), np.datetime64("NaT"), _DAY)
    uncovered = np.zeros(len(events), bool)
    doubtful = np.zeros(len(events), bool)
    first, last = choices.window
    for number, market in enumerate(markets):
        listed = exchanges == number
        calendar = market.calendar
        if len(markets) == 1:
            listed = np.ones(len(events), bool)
        day = _next_trading_days(earliest[listed], calendar)
        days[listed] = day
        dates[listed] = np.where(day >= 0, calendar[day], np.datetime64("NaT"))
        uncovered[listed] = is_uncovered(calendar, day, first, last)
        start = np.minimum(calendar.take(day + min(first, 0), mode="clip"), earliest[listed])
        end = calendar.take(day + max(last, 0), mode="clip")
        doubtful[listed] = np.searchsorted(market.doubtful, start) < np.searchsorted(market.doubtful, end)

    moved = int(np.count_nonzero(dates > stated))
    if moved:
        ledger.note(f"Events on a closed day or after the close, moved to the next trading day: {moved:,}.")
    _account_for_untimed(untimed, late[timed], dates == stated, choices, ledger)
    obstacles = {
        "no date": np.isnat(stamps),
        "security not in the returns": exchanges < 0,
        "no time of day": untimed & (choices.untimed == "drop"),
        "date not covered by the returns": days < 0,
        "window not covered by the returns": uncovered,
        "holiday or halt in the window": doubtful,
    }
    return Placed(days, dates, stated, obstacles)


def is_uncovered(calendar: np.ndarray, days: np.ndarray, first: int, last: int) -> np.ndarray:
    """Whether the calendar ends, or has a hole, between each of the `days` and the window around it."""
    starts = days + min(first, 0)
    ends = days + max(last, 0)
    holes = np.append(0, np.cumsum(np.diff(calendar) > _LONGEST_CLOSURE))
    spans_hole = holes.take(starts, mode="clip") != holes.take(ends, mode="clip")
    return np.asarray((starts < 0) | (ends >= len(calendar)) | spans_hole)


def _time_column(events: Table, date: str, roles: Mapping[str, str]) -> str:
    named = column_for(events, "time", roles, needed=False)
    return named or column_of_markers(events, besides={date, column_for(events, "security", roles, needed=False)})


def _marked(events: Table, column: str, ledger: Ledger) -> tuple[np.ndarray, np.ndarray]:
    """Which events have a marker in place of a time, and which of those came after the close."""
    if not column:
        return np.zeros(len(events), bool), np.zeros(len(events), bool)
    codes, texts = events.coded(column)
    markers = Markers.of(texts)
    early = markers.early[codes]
    late = markers.late[codes]
    if early.any() or late.any():
        ledger.note(
            f"The column '{column}' marks {early.sum():,} events as before the close, and {late.sum():,} as after."
        )
    return early | late, late


def _local_times(
    events: Table,
    columns: tuple[str, str],
    marked: np.ndarray,
    markets: Sequence[Market],
    exchanges: np.ndarray,
    choices: Choices,
    ledger: Ledger,
) -> tuple[np.ndarray, np.ndarray]:
    """Each event's time on its exchange's clock, and whether that is from the close on.

    `columns` are the date's and the time's. Events that are `marked` need no close.
    """
    usual_zone = choices.timezone or NEW_YORK
    zones = {zone: moments(events, *columns, zone) for zone in {usual_zone, *choices.exchange_timezones.values()}}
    stamps, converted = zones[usual_zone]
    stamps = stamps.copy()
    late = stamps - stamps.astype(_DAY) >= _since_midnight(choices.close)
    timed_exchanges = np.unique(exchanges[((has_time(stamps) & ~marked) | converted) & (exchanges >= 0)])
    for number in timed_exchanges:
        market = markets[number]
        listed = exchanges == number
        zone = choices.exchange_timezones.get(market.name, usual_zone)
        close = choices.exchange_closes.get(market.name, choices.close)
        stamps[listed] = zones[zone][0][listed]
        clock = stamps[listed] - stamps[listed].astype(_DAY)
        late[listed] = clock >= _since_midnight(close)

        needs_zone = converted[listed].any() and market.name not in choices.exchange_timezones
        near_close = ((clock >= _EARLIEST_CLOSE) & (clock < _LATEST_CLOSE) & ~marked[listed]).any()
        needs_close = near_close and market.name not in choices.exchange_closes
        if len(timed_exchanges) > 1 and (needs_zone or needs_close):
            name = market.name if choices.exchange else "NAME"
            flag = f"--exchange-timezone {name}=ZONE" if needs_zone else f"--exchange-close {name}=HH:MM"
            column = "" if choices.exchange else "--exchange COLUMN, and for each exchange "
            raise InputError(
                f"{events.name} has times on several exchanges, and the day of some depends on the clock of "
                f"{market.name}. Give {column}{flag}."
            )
        if needs_zone and market.foreign and not choices.timezone:
            raise InputError(
                f"{events.name} has times that state a zone, and the returns are not on New York's clock. Give the "
                "exchange's --timezone and --close."
            )
        where = f" on {market.name}" if len(markets) > 1 else ""
        whose = f" in {zone}" if converted[listed].any() else ""
        ledger.note(f"The close{where} is taken to be {close:%H:%M}{whose}.")
    return stamps, late


def _account_for_untimed(
    untimed: np.ndarray, others_late: np.ndarray, on_trading_day: np.ndarray, choices: Choices, ledger: Ledger
) -> None:
    """An event with no time reaches prices on day 0 or on day 1. That matters if the window holds just one of them."""
    if not untimed.any():
        return
    spans = {"window": choices.timing.window, "holding period": choices.timing.hold}
    split = next((name for name, days in spans.items() if (0 in days) != (1 in days)), None)
    matters = choices.untimed is None and split and (untimed & on_trading_day).any()
    count = f"{np.count_nonzero(untimed):,} of {len(untimed):,}"
    if matters and 2 * np.count_nonzero(others_late) > len(others_late):
        raise InputError(
            f"{count} events have no time of day, and {others_late.mean():.0%} of the others came after the close. "
            f"Their reaction may then be on day 1, and the {split} holds only one of days 0 and 1. Use one that holds "
            "both, or leave them out with --untimed drop. If you know, say --untimed before-close or after-close."
        )
    note = f"Events with no time of day (or 00:00), {_UNTIMED[choices.untimed]}: {count}."
    if matters:
        note += f" Any that came later moved prices on day 1, and the {split} holds only one of days 0 and 1."
    ledger.note(note)


def _since_midnight(clock: time) -> np.timedelta64:
    return np.timedelta64(3600 * clock.hour + 60 * clock.minute + clock.second, "s")


def _next_trading_days(dates: np.ndarray, calendar: np.ndarray) -> np.ndarray:
    """The place of the first on or after each date, or -1 where none is near."""
    places = np.minimum(np.searchsorted(calendar, dates), len(calendar) - 1)
    closed_for = calendar[places] - calendar[np.maximum(places - 1, 0)]
    after_closure = (calendar[places] > dates) & (places > 0) & (closed_for <= _LONGEST_CLOSURE)
    return np.where((calendar[places] == dates) | after_closure, places, -1)
