"""What commands share, those of plugins too: their flags, and how they end."""

import logging
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import click
from click.core import ParameterSource

from fbrun.base.messages import printable

if TYPE_CHECKING:
    from fbrun.runner.results import Results

_Option = Callable[[Callable[..., Any]], Callable[..., Any]]


def names(*flags: str, metavar: str = "NAMES", help: str) -> _Option:
    """A list: comma-separated, or repeated."""

    def split(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
        return [name.strip() for value in values for name in value.split(",") if name.strip()]

    return click.option(*flags, multiple=True, metavar=metavar, callback=split, help=help)


def pairs(*flags: str, metavar: str, help: str) -> _Option:
    def split(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
        for value in values:
            if "=" not in value:
                raise click.BadParameter(f"'{value}' has no value. Write {metavar}.")
        return {key.strip(): text.strip() for key, _, text in (value.partition("=") for value in values)}

    return click.option(*flags, multiple=True, metavar=metavar, callback=split, help=help)


class _Heading(click.Option):
    """A line of the help, which the parser never sees."""

    def add_to_parser(self, parser: Any, ctx: click.Context) -> None:
        pass

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        return f"\n{self.help}:", ""


def heading(title: str) -> _Option:
    return click.option(f"--heading-{title.split()[0]}", cls=_Heading, expose_value=False, help=title)


registry = click.option("--registry", metavar="FILE", help="Default: registry.toml, if this folder has one.")
cache = click.option("--cache", metavar="DIR", help="The cache's folder. Default: FBRUN_CACHE, or your user cache.")
out = click.option("--out", default="fbrun-out", metavar="DIR", help="Default: fbrun-out.")


def _together(*options: _Option) -> _Option:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


choosing = _together(
    click.option("--data", metavar="FILE|NAME", help="A file, a registry dataset or a source."),
    pairs("--set", "options", metavar="NAME.option=VALUE", help="Set a plugin's option."),
    click.option("--seed", metavar="NUMBER", help="Default: 0."),
)
gridded = _together(
    names("--horizon", "horizons", metavar="NUMBERS", help="In periods. Default: 1."),
    click.option("--grid", metavar="NAME", help="A grid from the registry."),
)
formats = _together(
    click.option("--encoding", metavar="NAME", help="Default: UTF-8."),
    click.option("--decimal", metavar=".|,", help="The decimal mark, where it is ambiguous."),
    click.option("--date-format", metavar="LAYOUT", help="Such as %d/%m/%Y; or excel, sas or stata for day counts."),
)
reading = _together(
    heading("Columns"),
    click.option("--entity", metavar="COLUMN", help="Who is forecast. Leave out for a single series."),
    click.option("--time", metavar="COLUMN", help="The period; with --target, the origin."),
    click.option("--outcome", metavar="COLUMN", help="The realized value."),
    click.option("--known-at", metavar="COLUMN", help="When the outcome became public."),
    click.option("--lag", metavar="SPAN", help="Or else how long after its period. Default: 3m."),
    names(
        "--predictors", metavar="COLUMNS", help="Also `all`, or `history`: the outcome's past, which is the default."
    ),
    names("--trusted", metavar="COLUMNS", help="Predictors that look like future outcomes, but were known."),
    names("--realized", metavar="COLUMNS", help="Known only after the origin: for tests, never for models."),
    click.option("--target", metavar="COLUMN", help="The period forecast: makes it a forecast table."),
    names("--given", metavar="COLUMNS", help="Forecasts made elsewhere."),
    click.option("--author", metavar="COLUMN", help="Who made each given forecast."),
    click.option("--horizon-column", metavar="COLUMN", help="Each forecast's horizon."),
    pairs("--ahead", metavar="HORIZON=COLUMN", help="Or else forecasts made in each row's period."),
    pairs("--earlier", metavar="HORIZON=COLUMN", help="Or else forecasts made for each row's period."),
    pairs("--column", "columns", metavar="ROLE=COLUMN", help="The column for a role, such as rd."),
    pairs("--derive", metavar="NAME=FORMULA", help="Add a column."),
    heading("Rows and files"),
    click.option(
        "--filter", "filters", multiple=True, metavar="FORMULA", help="Forecast only from rows where it holds."
    ),
    click.option("--discard", multiple=True, metavar="FORMULA", help="Remove records where it holds."),
    click.option("--duplicates", metavar="first|last", help="Keep one of the rows that share a key."),
    click.option("--frequency", metavar="NAME", help="annual, semiannual, quarterly or monthly."),
    click.option("--dated", metavar="start|end", help="Which day of its period a date is, where both fit."),
    names("--missing", metavar="CODES", help="Values that stand for none, such as -999, NM or COLUMN=99; or none."),
    formats,
    click.option("--sheet", metavar="NAME", help="The workbook's sheet, where several fit."),
)
models = _together(
    names("--forecaster", "forecasters", help="Forecasters to run, or all. See `fbrun list`."),
    pairs("--sweep", metavar="NAME.option=VALUES", help="Run each of 0.1,1,10, or of FIRST:LAST:COUNT."),
)
training = _together(
    heading("Training"),
    click.option("--window", metavar="SPAN", help="Such as 10y, or 12m,24m,48m by horizon. Default: expanding."),
    click.option("--window-by", metavar="origin|known_at", help="The date that the window counts. Default: origin."),
    click.option("--refit", metavar="SPAN", help="How often to retrain. Default: 1m."),
    click.option("--min-train", metavar="ROWS", help="The smallest window that forecasts. Default: 100."),
    click.option("--fill", metavar="median|mean", help="For missing predictors. Default: median."),
    click.option("--best-filled", metavar="COUNT", help="Use only each window's best-filled predictors."),
    click.option("--max-correlation", metavar="NUMBER", help="Drop the worse filled of two predictors beyond it."),
    click.option("--bounds/--no-bounds", help="Bound predictors far outside their training range. Default: on."),
    click.option("--winsorize", metavar="SHARE", help="Clip predictors at training quantiles, such as 0.01."),
    click.option("--device", metavar="cpu|cuda", help="For forecasters that can use either."),
    click.option("--jobs", type=int, help="Default: all cores, as far as memory allows."),
    click.option("--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster instead."),
)
testing = _together(
    heading("Sample"),
    click.option("--from", "start", metavar="DATE", help="The first origin to test."),
    click.option("--until", metavar="DATE", help="The last origin to test."),
    click.option("--common-rows/--own-rows", help="Test forecasters on the rows they share. Default: common."),
    click.option("--scale", metavar="COLUMN", help="Divide errors and revisions by a size or price."),
    click.option("--winsorize-sample", metavar="SHARE", help="Clip errors and revisions, such as by 0.01 a tail."),
)
writing = _together(
    heading("Output"),
    click.option("--export-sample", is_flag=True, help="Also write the regressions' rows, with Stata and R scripts."),
    out,
    cache,
    click.option("--no-cache", is_flag=True, help="Fit everything afresh, and keep nothing."),
)
general = _together(
    heading("General"),
    registry,
    click.option("--quiet", is_flag=True, help="Show no progress."),
    click.option("--debug", is_flag=True, help="Show tracebacks."),
)


def typed(context: click.Context) -> dict[str, Any]:
    """The flags that were typed, since only those may override the registry."""
    given = {
        key: value
        for level in (context.find_root(), context)
        for key, value in level.params.items()
        if level.get_parameter_source(key) != ParameterSource.DEFAULT
    }
    given["progress"] = not given.pop("quiet", False)
    if given.pop("no_cache", False):
        given["cache"] = False
    if debug := given.pop("debug", False):
        logging.basicConfig()
    logging.getLogger("fbrun").setLevel(logging.DEBUG if debug else logging.ERROR)
    return given


def tell(message: str) -> None:
    """On standard error. A message may quote a cell of the user's file."""
    click.echo("\n".join(map(printable, message.split("\n"))), err=True)


def finish(results: "Results", settings: dict[str, Any]) -> NoReturn:
    from fbrun.report.terminal import report_parts, show

    show(report_parts(results.report))
    if results.has_estimates and settings["progress"]:
        if "cache" in results.manifest:
            _show_reuse(results.manifest["cache"])
        tell(f"\nWrote report.html and the other files to {settings['out']}")
    for failure in results.failures:
        tell(f"Failed: {failure} (--debug shows where)")
    sys.exit(1 if results.failures else 0)


def _show_reuse(cache: dict[str, Any]) -> None:
    if reused := sum(cache["reused"].values()):
        tell(f"\nReused {reused:,} of {reused + sum(cache['fitted'].values()):,} fits from the cache.")
    for name, reason in list(cache["uncached"].items())[:3]:
        tell(f"{name} was not cached: {reason}.")
