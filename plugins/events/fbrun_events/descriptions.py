"""What each setting of an event study means. The command's help and the docstring of `event_study` both show it."""

from typing import NamedTuple


class Description(NamedTuple):
    type: str  # in Python
    help: str


SETTINGS = {
    "returns": Description("path or frame of returns", "Daily: long, or with a column for each security."),
    "events": Description(
        "path or frame of events", "With the columns security and date, and perhaps time, or bmo and amc."
    ),
    "market": Description("column name", "The market's return, in the returns or the factors."),
    "model": Description('{"market", "market-adjusted", "factor"}', "Default: market."),
    "estimation": Description("int, the trading days in the estimation period", "Default: 150."),
    "gap": Description("int, in trading days", "Between the estimation and the window. Default: 15."),
    "window": Description("(first, last), in trading days from the event", "Default: -1,1."),
    "min_estimation": Description("int, in estimation days", "The fewest with a return. Default: two thirds of them."),
    "factors": Description("path or frame", "Daily factors or market returns, such as Kenneth French's."),
    "factor_columns": Description("column names", "Beside the market. Default: all in --factors."),
    "risk_free": Description("column name", "Subtract it from returns. Default: RF, if the market is Mkt-RF."),
    "percent": Description("bool", "The returns file is in percent."),
    "close": Description('time or "HH:MM"', "An event from then on moves to the next day. Default: 16:00."),
    "timezone": Description("zone name", "The exchange's, for times that state a zone. Default: New York."),
    "untimed": Description('{"before-close", "after-close", "drop"}', "Events with no time. Default: before-close."),
    "exchange": Description("column name", "Each security's exchange, in the returns or else the events."),
    "exchange_markets": Description("dict from exchange to column name", "Its own --market."),
    "exchange_closes": Description("dict from exchange to time", "Its own --close."),
    "exchange_timezones": Description("dict from exchange to zone name", "Its own --timezone."),
    "by": Description("column name", "Also test each group of events, and their difference."),
    "sort": Description("column name", "Sort the events into quantiles of it, for a table of reaction and drift."),
    "quantiles": Description("int, from 2 to 10", "How many --sort makes. Default: 5."),
    "breakpoint_days": Description("int, in calendar days", "Events this recent set the breakpoints. Default: 365."),
    "min_earlier": Description("int", "The fewest events that may set them. Default: 10 for each quantile."),
    "hold": Description("(first, last), in trading days", "Add buy-and-hold returns. Default with --sort: 2,60."),
    "delistings": Description("path or frame", "Delisting returns for --hold: permno, dlstdt and dlret."),
    "columns": Description("dict from role to column name", "In the returns: security, date or return."),
    "event_columns": Description("dict from role to column name", "In the events: security, date or time."),
}


def numpydoc_parameters() -> str:
    return "\n".join(f"{name} : {setting.type}\n    {setting.help}" for name, setting in SETTINGS.items())
