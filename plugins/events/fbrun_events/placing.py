"""The first trading day on which each event's own exchange could react to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import time

import numpy as np

from fbrun import InputError, Ledger, Table
from fbrun_events.choices import Choices
from fbrun_events.dating import NEW_YORK, has_time, moments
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
    stamps, late = _local_times(events, roles, markets, exchanges, choices, ledger)
    stated = stamps.astype(_DAY)
    untimed = ~has_time(stamps) & ~np.isnat(stamps)
    if choices.untimed == "after-close":
        late = late | untimed
    earliest = np.where(late, stated + np.timedelta64(1, "D"), stated)

    days = np.full(len(events), -1)
    dates = np.full(len(events), np.datetime64("NaT"), _DAY)
    uncovered = np.zeros(len(events), bool)
    doubtful = np.zeros(len(events), bool)
    first = min(choices.window[0], 0)
    last = max(choices.window[1], 0)
    for number, market in enumerate(markets):
        listed = exchanges == number
        calendar = market.calendar
        if len(markets) == 1:
            listed = np.ones(len(events), bool)
        day = _next_trading_days(earliest[listed], calendar)
        days[listed] = day
        dates[listed] = np.where(day >= 0, calendar[day], np.datetime64("NaT"))
        holes = np.append(0, np.cumsum(np.diff(calendar) > _LONGEST_CLOSURE))
        spans_hole = holes.take(day + first, mode="clip") != holes.take(day + last, mode="clip")
        uncovered[listed] = (day + first < 0) | (day + last >= len(calendar)) | spans_hole
        start = np.minimum(calendar.take(day + first, mode="clip"), earliest[listed])
        end = calendar.take(day + last, mode="clip")
        doubtful[listed] = np.searchsorted(market.doubtful, start) < np.searchsorted(market.doubtful, end)

    moved = int(np.count_nonzero(dates > stated))
    if moved:
        ledger.note(f"Events on a closed day or after the close, moved to the next trading day: {moved:,}.")
    _account_for_untimed(untimed, late[has_time(stamps)], dates == stated, choices, ledger)
    obstacles = {
        "no date": np.isnat(stamps),
        "security not in the returns": exchanges < 0,
        "no time of day": untimed & (choices.untimed == "drop"),
        "date not covered by the returns": days < 0,
        "window not covered by the returns": uncovered,
        "holiday or halt in the window": doubtful,
    }
    return Placed(days, dates, obstacles)


def _local_times(
    events: Table,
    roles: Mapping[str, str],
    markets: Sequence[Market],
    exchanges: np.ndarray,
    choices: Choices,
    ledger: Ledger,
) -> tuple[np.ndarray, np.ndarray]:
    """Each event's time on its exchange's clock, and whether that is from the close on."""
    usual_zone = choices.timezone or NEW_YORK
    zones = {zone: moments(events, roles, zone) for zone in {usual_zone, *choices.exchange_timezones.values()}}
    stamps, converted = zones[usual_zone]
    stamps = stamps.copy()
    late = stamps - stamps.astype(_DAY) >= _since_midnight(choices.close)
    timed_exchanges = np.unique(exchanges[(has_time(stamps) | converted) & (exchanges >= 0)])
    for number in timed_exchanges:
        market = markets[number]
        listed = exchanges == number
        zone = choices.exchange_timezones.get(market.name, usual_zone)
        close = choices.exchange_closes.get(market.name, choices.close)
        stamps[listed] = zones[zone][0][listed]
        clock = stamps[listed] - stamps[listed].astype(_DAY)
        late[listed] = clock >= _since_midnight(close)

        needs_zone = converted[listed].any() and market.name not in choices.exchange_timezones
        near_close = ((clock >= _EARLIEST_CLOSE) & (clock < _LATEST_CLOSE)).any()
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
    window = choices.timing.window
    matters = choices.untimed is None and (0 in window) != (1 in window) and (untimed & on_trading_day).any()
    count = f"{np.count_nonzero(untimed):,} of {len(untimed):,}"
    if matters and 2 * np.count_nonzero(others_late) > len(others_late):
        raise InputError(
            f"{count} events have no time of day, and {others_late.mean():.0%} of the others came after the close. "
            "Their reaction may then be on day 1, and the window holds only one of days 0 and 1. Use one that holds "
            "both, or leave them out with --untimed drop. If you know, say --untimed before-close or after-close."
        )
    note = f"Events with no time of day (or 00:00), {_UNTIMED[choices.untimed]}: {count}."
    if matters:
        note += " Any that came later moved prices on day 1, and the window holds only one of days 0 and 1."
    ledger.note(note)


def _since_midnight(clock: time) -> np.timedelta64:
    return np.timedelta64(3600 * clock.hour + 60 * clock.minute + clock.second, "s")


def _next_trading_days(dates: np.ndarray, calendar: np.ndarray) -> np.ndarray:
    """The place of the first on or after each date, or -1 where none is near."""
    places = np.minimum(np.searchsorted(calendar, dates), len(calendar) - 1)
    closed_for = calendar[places] - calendar[np.maximum(places - 1, 0)]
    after_closure = (calendar[places] > dates) & (places > 0) & (closed_for <= _LONGEST_CLOSURE)
    return np.where((calendar[places] == dates) | after_closure, places, -1)
