"""`fbrun events`."""

from typing import Any

import click

from fbrun import flags
from fbrun_events.api import event_study


@click.command("events")
@click.option("--returns", metavar="FILE", help="Daily: long, or with a column for each security.")
@click.option("--events", metavar="FILE", help="With the columns security and date, and perhaps time.")
@click.option("--market", metavar="COLUMN", help="The market's return, in the returns or the factors.")
@click.option("--model", metavar="market|market-adjusted|factor", help="Default: market.")
@click.option("--estimation", metavar="DAYS", help="Default: 150.")
@click.option("--gap", metavar="DAYS", help="Between the estimation and the window. Default: 15.")
@click.option("--window", metavar="FIRST,LAST", help="Default: -1,1.")
@click.option("--min-estimation", metavar="DAYS", help="The fewest with a return. Default: two thirds of them.")
@click.option("--factors", metavar="FILE", help="Daily factors or market returns, such as Kenneth French's.")
@flags.names("--factor-columns", metavar="COLUMNS", help="Beside the market. Default: all in --factors.")
@click.option("--risk-free", metavar="COLUMN", help="Subtract it from returns. Default: RF, if the market is Mkt-RF.")
@click.option("--percent", is_flag=True, help="The returns file is in percent.")
@click.option("--close", metavar="HH:MM", help="An event from then on moves to the next day. Default: 16:00.")
@click.option("--timezone", metavar="NAME", help="The exchange's, for times that state a zone. Default: New York.")
@click.option("--untimed", metavar="before-close|after-close|drop", help="Events with no time. Default: before-close.")
@click.option("--exchange", metavar="COLUMN", help="Each security's exchange, in the returns or else the events.")
@flags.pairs("--exchange-market", "exchange_markets", metavar="EXCHANGE=COLUMN", help="Its own --market.")
@flags.pairs("--exchange-close", "exchange_closes", metavar="EXCHANGE=HH:MM", help="Its own --close.")
@flags.pairs("--exchange-timezone", "exchange_timezones", metavar="EXCHANGE=NAME", help="Its own --timezone.")
@click.option("--by", metavar="COLUMN", help="Also test each group of events, and their difference.")
@flags.pairs("--column", "columns", metavar="ROLE=COLUMN", help="In the returns: security, date or return.")
@flags.pairs("--event-column", "event_columns", metavar="ROLE=COLUMN", help="In the events: security, date or time.")
@flags.formats
@flags.out
@flags.general
@click.pass_context
def command(context: click.Context, /, out: str, **_: Any) -> None:
    """An event study. Writes events.csv, with each event's abnormal return or the reason why it has none.

    Days are trading days.
    """
    settings = flags.typed(context)
    settings.setdefault("out", out)
    flags.finish(event_study(**settings), settings)
