"""The command line. It only parses and prints."""

import io
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click
from click.core import ParameterSource

from fbrun.errors import InputError

_Option = Callable[[Callable[..., Any]], Callable[..., Any]]
_INTERRUPTED = 130


def _names(*flags: str, metavar: str = "NAMES", help: str) -> _Option:
    """A list: comma-separated, or repeated."""

    def split(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
        return [name.strip() for value in values for name in value.split(",") if name.strip()]

    return click.option(*flags, multiple=True, metavar=metavar, callback=split, help=help)


def _pairs(*flags: str, metavar: str, help: str) -> _Option:
    def split(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
        for value in values:
            if "=" not in value:
                raise click.BadParameter(f"'{value}' has no value. Write {metavar}.")
        return {key.strip(): text.strip() for key, _, text in (value.partition("=") for value in values)}

    return click.option(*flags, multiple=True, metavar=metavar, callback=split, help=help)


_registry = click.option("--registry", metavar="FILE", help="Default: registry.toml, if this folder has one.")
_cache = click.option("--cache", metavar="DIR", help="The cache's folder. Default: FBRUN_CACHE, or your user cache.")
_FORECASTING = [
    click.option("--data", metavar="FILE|NAME", help="A file, a registry dataset or a source."),
    _names("--forecaster", "forecasters", help="Forecasters to run, or all. See `fbrun list`."),
    _names("--horizon", "horizons", metavar="NUMBERS", help="In periods. Default: 1."),
    _pairs("--set", "options", metavar="NAME.option=VALUE", help="Set a plugin's option."),
    _pairs("--sweep", metavar="NAME.option=VALUES", help="Run each of 0.1,1,10, or of FIRST:LAST:COUNT."),
    click.option("--grid", metavar="NAME", help="A grid from the registry."),
    _registry,
    click.option("--entity", metavar="COLUMN", help="Who is forecast. Leave out for a single series."),
    click.option("--time", metavar="COLUMN", help="The period; with --target, the origin."),
    click.option("--outcome", metavar="COLUMN", help="The realized value."),
    click.option("--known-at", metavar="COLUMN", help="When the outcome became public."),
    click.option("--lag", metavar="SPAN", help="Or else how long after its period. Default: 3m."),
    _names("--predictors", metavar="COLUMNS", help="Default, in a history: the numeric columns."),
    click.option("--target", metavar="COLUMN", help="The period forecast: makes it a forecast table."),
    _names("--given", metavar="COLUMNS", help="Forecasts made elsewhere."),
    click.option("--author", metavar="COLUMN", help="Who made each given forecast."),
    click.option("--horizon-column", metavar="COLUMN", help="Each forecast's horizon."),
    _pairs("--column", "columns", metavar="ROLE=COLUMN", help="The column for a role, such as rd."),
    _pairs("--derive", metavar="NAME=FORMULA", help="Add a column."),
    click.option(
        "--filter", "filters", multiple=True, metavar="FORMULA", help="Forecast only from rows where it holds."
    ),
    click.option("--discard", multiple=True, metavar="FORMULA", help="Remove records where it holds."),
    click.option("--duplicates", metavar="first|last", help="Keep one of the rows that share a key."),
    click.option("--frequency", metavar="NAME", help="annual, semiannual, quarterly or monthly."),
    click.option("--encoding", metavar="NAME", help="Default: UTF-8."),
    click.option("--decimal", metavar=".|,", help="The decimal mark, where it is ambiguous."),
    click.option("--date-format", metavar="LAYOUT", help="Such as %d/%m/%Y, where it is ambiguous."),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet, where several fit."),
    click.option("--window", metavar="SPAN", help="Such as 10y, or 12m,24m,48m by horizon. Default: expanding."),
    click.option("--window-by", metavar="origin|known_at", help="The date that the window counts. Default: origin."),
    click.option("--refit", metavar="SPAN", help="How often to retrain. Default: 1m."),
    click.option("--min-train", metavar="ROWS", help="The smallest window that forecasts. Default: 100."),
    click.option("--bounds/--no-bounds", help="Bound predictors far outside their training range. Default: on."),
    click.option("--winsorize", metavar="SHARE", help="Clip predictors at training quantiles, such as 0.01."),
    click.option("--seed", metavar="NUMBER", help="Default: 0."),
    click.option("--device", metavar="cpu|cuda", help="For forecasters that can use either."),
    click.option("--jobs", type=int, help="Default: all cores, as far as memory allows."),
    click.option("--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster instead."),
    click.option("--quiet", is_flag=True, help="Show no progress."),
    click.option("--debug", is_flag=True, help="Show tracebacks."),
]


def _forecasting_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_FORECASTING):
        command = option(command)
    return command


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@_forecasting_options
@_names("--test", "tests", help="Tests to run, or all.")
@_names("--split", "splits", help="Sample splits, or all.")
@click.option("--from", "start", metavar="DATE", help="The first origin to test.")
@click.option("--until", metavar="DATE", help="The last origin to test.")
@click.option("--origins", metavar="first|last|all", help="Of several origins at one horizon. Default: first.")
@click.option("--common-rows/--own-rows", help="Test forecasters on the rows they share. Default: common.")
@click.option("--scale", metavar="COLUMN", help="Divide errors and revisions by a size or price.")
@click.option("--out", default="fbrun-out", metavar="DIR", help="Default: fbrun-out.")
@_cache
@click.option("--no-cache", is_flag=True, help="Fit everything afresh, and keep nothing.")
@click.version_option(package_name="fbrun")
@click.pass_context
def main(context: click.Context, /, out: str, **_: Any) -> None:
    """Train forecasters walk-forward, and test whether forecasts are efficient.

    With no options, runs the default grid on simulated data. Lists are comma-separated or repeated.
    Exit status: 1 if a cell crashed, 2 for a mistake in input.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a firm's name may not fit the console's encoding
    if context.invoked_subcommand:
        return
    with _settings(context) as settings:
        from fbrun.api import run
        from fbrun.report.terminal import report_parts, show

        settings["out"] = out
        results = run(**settings)
    show(report_parts(results.report))
    if results.has_estimates and settings["progress"]:
        _show_reuse(results.manifest["cache"])
        click.echo(f"\nWrote report.html and the four other files to {out}", err=True)
    for failure in results.failures:
        click.echo(f"Failed: {failure} (--debug shows where)", err=True)
    sys.exit(1 if results.failures else 0)


def _show_reuse(cache: dict[str, Any]) -> None:
    if reused := sum(cache["reused"].values()):
        click.echo(f"\nReused {reused:,} of {reused + sum(cache['fitted'].values()):,} fits from the cache.", err=True)
    for name, reason in list(cache["uncached"].items())[:3]:
        click.echo(f"{name} was not cached: {reason}.", err=True)


@main.command("audit")
@_forecasting_options
@_names("--at", metavar="DATES", help="Where the future begins. Default: two dates within the forecasts.")
@click.pass_context
def audit_command(context: click.Context, /, **_: Any) -> None:
    """Look for look-ahead in your data and forecasters.

    Scrambles and deletes the future, and shows whether any earlier forecast moves. Also flags columns that
    look like outcomes not yet public. Exit status: 1 if anything moved or was flagged.
    """
    with _settings(context) as settings:
        from fbrun.auditing.audit import audit
        from fbrun.report.terminal import show

        findings = audit(**settings)
    show(findings.parts())
    sys.exit(0 if findings.passed else 1)


@main.command("list")
@_registry
@click.pass_context
def list_plugins(context: click.Context, /, **_: Any) -> None:
    """Show the plugins, and which can run here."""
    with _settings(context) as settings:
        from fbrun.registry import load_catalog
        from fbrun.report.listing import show

        show(load_catalog(settings.get("registry")))


@main.command("cache")
@_cache
@click.option("--clear", is_flag=True, help="Delete all that it holds.")
@click.pass_context
def cache_command(context: click.Context, /, clear: bool, **_: Any) -> None:
    """Show the cache of forecasts, or clear it."""
    with _settings(context) as settings:
        from fbrun.caching import folder

        if not (place := folder.locate(settings.get("cache", True))):
            raise InputError("The cache is turned off. Name its folder with --cache.")
        held = folder.holdings(place)
        if clear:
            folder.clear(place)
            click.echo(f"Deleted {folder.amount(held)} from {place}")
        else:
            click.echo("\n".join([*map(str, held), f"{place} holds {folder.amount(held)}."]))


@contextmanager
def _settings(context: click.Context) -> Iterator[dict[str, Any]]:
    """The flags that were typed, since only those may override the registry. Mistakes within exit with status 2."""
    typed = {
        key: value
        for level in (context.find_root(), context)
        for key, value in level.params.items()
        if level.get_parameter_source(key) != ParameterSource.DEFAULT
    }
    typed["progress"] = not typed.pop("quiet", False)
    if typed.pop("no_cache", False):
        typed["cache"] = False
    if typed.pop("debug", False):
        logging.basicConfig()
        logging.getLogger("fbrun").setLevel(logging.DEBUG)
    try:
        yield typed
    except InputError as error:
        logging.getLogger("fbrun").debug("refused", exc_info=error)
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except KeyboardInterrupt:
        click.echo("Interrupted. Earlier results are intact, and the cache keeps the finished windows.", err=True)
        sys.exit(_INTERRUPTED)
