"""What commands share, those of plugins too: their flags, and how they end."""

import logging
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import click
from click.core import ParameterSource
from pydantic import BaseModel

from fbrun.base.messages import printable
from fbrun.base.settings import FileFormat, Grid, Roles, Rows, Training
from fbrun.base.settings.declaring import Declaration, declarations

if TYPE_CHECKING:
    from fbrun.runner.results import Results

_Option = Callable[[Callable[..., Any]], Callable[..., Any]]


def names(*flags: str, metavar: str = "NAMES", help: str) -> _Option:
    """A list: comma-separated, or repeated."""

    def split(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
        return [name.strip() for value in values for name in value.split(",") if name.strip()]

    return click.option(*flags, multiple=True, metavar=metavar, callback=split, help=help)


def pairs(*flags: str, metavar: str, help: str) -> _Option:
    """A dict, from a flag that is repeated with one NAME=VALUE each time."""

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


def _of_settings(model: type[BaseModel], *only: str) -> _Option:
    """The flags of a model's settings, or of those named."""
    declared = declarations(model)
    return _together(*(_flag(declared[name]) for name in only or declared if declared[name].flag))


def _flag(setting: Declaration) -> _Option:
    spellings = setting.flag, setting.name
    metavar, description = setting.about.metavar, setting.description
    if setting.kind == "switch":
        return click.option(*spellings, help=description)
    if setting.kind == "pairs":
        return pairs(*spellings, metavar=metavar, help=description)
    if setting.kind == "list" and not setting.about.has_commas:
        return names(*spellings, metavar=metavar, help=description)
    return click.option(*spellings, multiple=setting.kind == "list", metavar=metavar, help=description)


def _together(*options: _Option) -> _Option:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


registry = click.option("--registry", metavar="FILE", help="Default: registry.toml, if this folder has one.")
cache = click.option("--cache", metavar="DIR", help="The cache's folder. Default: FBRUN_CACHE, or your user cache.")
out = click.option("--out", default="fbrun-out", metavar="DIR", help="Default: fbrun-out.")

choosing = _together(
    click.option("--data", metavar="FILE|NAME", help="A file, a registry dataset or a source."),
    pairs("--set", "options", metavar="NAME.option=VALUE", help="Set a plugin's option."),
    _of_settings(Grid, "seed"),
)
gridded = _together(
    _of_settings(Grid, "horizons"),
    click.option("--grid", metavar="NAME", help="A grid from the registry."),
)
formats = _of_settings(FileFormat, "missing", "encoding", "decimal", "date_format")
reading = _together(
    heading("Columns"), _of_settings(Roles), heading("Rows and files"), _of_settings(Rows), _of_settings(FileFormat)
)
models = _together(
    names("--forecaster", "forecasters", help="Forecasters to run, or all. See `fbrun list`."),
    _of_settings(Grid, "sweep"),
)
training = _together(
    heading("Training"),
    _of_settings(Training),
    _of_settings(Grid, "device"),
    click.option("--jobs", type=int, help="Default: all cores, as far as memory allows."),
    click.option("--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster instead."),
)
testing = _together(heading("Sample"), _of_settings(Grid, "start", "until", "common_rows", "scale", "winsorize_sample"))
selecting = _of_settings(Grid, "origins", "require")
writing = _together(
    heading("Output"),
    click.option("--export-sample", is_flag=True, help="Also write the regressions' rows, with Stata and R scripts."),
    out,
    cache,
    click.option("--no-cache", is_flag=True, help="Fit everything afresh, and keep nothing."),
)
labelling = _of_settings(Grid, "labels", "digits")
reporting = _together(labelling, _of_settings(Grid, "beneath"))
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
    debug = given.pop("debug", False)
    if debug:
        logging.basicConfig()
    logging.getLogger("fbrun").setLevel(logging.DEBUG if debug else logging.ERROR)
    return given


def tell(message: str) -> None:
    """On standard error. A message may quote a cell of the user's file."""
    click.echo("\n".join(map(printable, message.split("\n"))), err=True)


def finish(results: "Results", settings: dict[str, Any]) -> NoReturn:
    """Print the results, and exit with status 1 if any part of them failed."""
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
    reused = sum(cache["reused"].values())
    if reused:
        tell(f"\nReused {reused:,} of {reused + sum(cache['fitted'].values()):,} fits from the cache.")
    for name, reason in list(cache["uncached"].items())[:3]:
        tell(f"{name} was not cached: {reason}.")
