"""`fbrun events`."""

from typing import Any

import click

from fbrun import flags
from fbrun_events.api import event_study
from fbrun_events.descriptions import SETTINGS

_HELP = {name: setting.help for name, setting in SETTINGS.items()}


@click.command("events")
@click.option("--returns", metavar="FILE", help=_HELP["returns"])
@click.option("--events", metavar="FILE", help=_HELP["events"])
@click.option("--market", metavar="COLUMN", help=_HELP["market"])
@click.option("--model", metavar="market|market-adjusted|factor", help=_HELP["model"])
@click.option("--estimation", metavar="DAYS", help=_HELP["estimation"])
@click.option("--gap", metavar="DAYS", help=_HELP["gap"])
@click.option("--window", metavar="FIRST,LAST", help=_HELP["window"])
@click.option("--min-estimation", metavar="DAYS", help=_HELP["min_estimation"])
@click.option("--factors", metavar="FILE", help=_HELP["factors"])
@flags.names("--factor-columns", metavar="COLUMNS", help=_HELP["factor_columns"])
@click.option("--risk-free", metavar="COLUMN", help=_HELP["risk_free"])
@click.option("--percent", is_flag=True, help=_HELP["percent"])
@click.option("--close", metavar="HH:MM", help=_HELP["close"])
@click.option("--timezone", metavar="NAME", help=_HELP["timezone"])
@click.option("--untimed", metavar="before-close|after-close|drop", help=_HELP["untimed"])
@click.option("--exchange", metavar="COLUMN", help=_HELP["exchange"])
@flags.pairs("--exchange-market", "exchange_markets", metavar="EXCHANGE=COLUMN", help=_HELP["exchange_markets"])
@flags.pairs("--exchange-close", "exchange_closes", metavar="EXCHANGE=HH:MM", help=_HELP["exchange_closes"])
@flags.pairs("--exchange-timezone", "exchange_timezones", metavar="EXCHANGE=NAME", help=_HELP["exchange_timezones"])
@click.option("--by", metavar="COLUMN", help=_HELP["by"])
@click.option("--sort", metavar="COLUMN", help=_HELP["sort"])
@click.option("--quantiles", metavar="N", help=_HELP["quantiles"])
@click.option("--breakpoint-days", metavar="DAYS", help=_HELP["breakpoint_days"])
@click.option("--min-earlier", metavar="N", help=_HELP["min_earlier"])
@click.option("--hold", metavar="FIRST,LAST", help=_HELP["hold"])
@click.option("--delistings", metavar="FILE", help=_HELP["delistings"])
@flags.pairs("--column", "columns", metavar="ROLE=COLUMN", help=_HELP["columns"])
@flags.pairs("--event-column", "event_columns", metavar="ROLE=COLUMN", help=_HELP["event_columns"])
@flags.formats
@flags.out
@flags.labelling
@flags.general
@click.pass_context
def command(context: click.Context, /, out: str, **_: Any) -> None:
    """An event study. Writes events.csv, with each event's abnormal return or the reason why it has none.

    Days are trading days, except in --breakpoint-days.
    """
    settings = flags.typed(context)
    settings.setdefault("out", out)
    flags.finish(event_study(**settings), settings)
