"""`fbrun icc`."""

from typing import Any

import click

from fbrun import flags
from fbrun_valuation.api import icc


@click.command("icc")
@flags.names("--forecasts", metavar="COLUMNS", help="Your own forecasts, from one year ahead to five.")
@flags.names("--test", "tests", help="Further tests, such as deciles.")
@flags.models
@flags.choosing
@flags.reading
@flags.training
@flags.testing
@flags.writing
@flags.reporting
@flags.general
@click.pass_context
def command(context: click.Context, /, out: str, **_: Any) -> None:
    """Implied costs of capital from a model's, analysts' or your own earnings forecasts. Writes icc.parquet.

    It finds market_equity, book, dividends, earnings, assets, industry and treasury_yield under those names, or
    by --column. With no --data, it runs hvz on simulated firms.
    """
    settings = flags.typed(context)
    settings.setdefault("out", out)
    flags.finish(icc(**settings), settings)
