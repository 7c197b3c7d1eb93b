"""The built-in commands."""

import io
import logging
import sys
from importlib.metadata import entry_points
from typing import Any

import click

from fbrun import flags
from fbrun.base.errors import InputError

_INTERRUPTED = 130
_COMMANDS = "fbrun.commands"


class _Main(click.Group):
    """Adds the commands that packages name in an entry-point group. One is imported only when it is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *entry_points(group=_COMMANDS).names})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands or not entry_points(group=_COMMANDS, name=cmd_name):
            return self.commands.get(cmd_name)
        return click.Command(cmd_name, short_help=f"From a plugin: see `fbrun {cmd_name} --help`.")

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if name and name not in self.commands:
            try:
                command = entry_points(group=_COMMANDS)[name].load()
            except Exception as error:
                raise InputError(f"The command '{name}' did not load: {type(error).__name__}: {error}") from error
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            logging.getLogger("fbrun").debug("refused", exc_info=error)
            flags.tell(f"Error: {error}")
            sys.exit(2)
        except OSError as error:
            if not error.filename:
                raise
            flags.tell(f"Error: Cannot use {error.filename}: {error.strerror}. Check the path, or choose another.")
            sys.exit(2)
        except KeyboardInterrupt:
            click.echo("Interrupted. Earlier results are intact, and the same command goes on from here.", err=True)
            sys.exit(_INTERRUPTED)


@click.group(cls=_Main, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@flags.models
@flags.names("--test", "tests", help="Tests to run, or all.")
@flags.names("--split", "splits", help="Sample splits, or all.")
@flags.gridded
@flags.choosing
@flags.reading
@flags.training
@flags.testing
@flags.selecting
@flags.writing
@flags.reporting
@flags.general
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
    from fbrun.runner.api import run

    settings = flags.typed(context)
    settings["out"] = out
    flags.finish(run(**settings), settings)


@main.command("study")
@click.argument("name")
@flags.names("--table", "tables", metavar="LABELS", help="Only these, such as 3,4,OA5,figure1.")
@click.option("--published", is_flag=True, help="Show the published figures beside yours.")
@flags.choosing
@flags.reading
@flags.training
@flags.testing
@flags.writing
@flags.labelling
@flags.general
@click.pass_context
def study_command(context: click.Context, /, name: str, out: str, **_: Any) -> None:
    """Make a paper's tables and figures. `fbrun list` names the studies."""
    from fbrun.tools.studying.study import study

    settings = flags.typed(context)
    settings.setdefault("out", out)
    flags.finish(study(**settings), settings)


@main.command("audit")
@flags.names("--at", metavar="DATES", help="Where the future begins. Default: two dates within the forecasts.")
@flags.models
@flags.gridded
@flags.choosing
@flags.reading
@flags.training
@flags.general
@click.pass_context
def audit_command(context: click.Context, /, **_: Any) -> None:
    """Look for look-ahead in your data and forecasters.

    Scrambles and deletes the future, and shows whether any earlier forecast moves. Also flags columns that
    look like outcomes not yet public. Exit status: 1 if anything moved or was flagged.
    """
    from fbrun.report.terminal import show
    from fbrun.tools.auditing.audit import audit

    settings = flags.typed(context)
    findings = audit(**settings)
    show(findings.parts())
    sys.exit(0 if findings.passed else 1)


@main.command("init")
@click.argument("file")
@flags.reading
@flags.general
@click.pass_context
def init_command(context: click.Context, /, **_: Any) -> None:
    """Propose a file's column roles, and add it to registry.toml.

    Roles given as flags are kept. Nothing already in the registry is changed.
    """
    from fbrun.tools.inspecting.registering import init

    settings = flags.typed(context)
    del settings["progress"]
    click.echo(init(**settings))
    click.echo(f"Added to {settings.get('registry', 'registry.toml')}.", err=True)


@main.command("check")
@click.option("--save", metavar="FILE.parquet", help="Also write the table, such as a source built it.")
@click.option("--device", type=click.Choice(["cuda"]), help="Check the GPU forecasters on this machine instead.")
@flags.gridded
@flags.choosing
@flags.reading
@flags.general
@click.pass_context
def check_command(context: click.Context, /, **_: Any) -> None:
    """Describe a dataset, and what looks wrong with it.

    With --device cuda, fit each GPU forecaster on a small sample, and compare it with its CPU twin. Exit status: 1 if
    any fails or differs, or none is installed.
    """
    from fbrun.report.terminal import show
    from fbrun.tools.inspecting.description import check

    settings = flags.typed(context)
    del settings["progress"]
    if settings.pop("device", None):
        from fbrun.tools.gpu_check import check_gpu

        if settings:
            raise InputError("--device checks the GPU on a sample of its own. Check your data without it.")
        outcome = check_gpu()
        show(outcome.parts())
        sys.exit(0 if outcome.passed else 1)
    file = settings.pop("save", None)
    description = check(**settings)
    show(description.parts())
    if file:
        description.save(file)


@main.command("list")
@flags.registry
@click.pass_context
def list_plugins(context: click.Context, /, **_: Any) -> None:
    """Show the plugins, and which can run here."""
    from fbrun.cli.listing import show
    from fbrun.config.registry import load_catalog

    settings = flags.typed(context)
    show(load_catalog(settings.get("registry")))


@main.command("cache")
@flags.cache
@click.option("--clear", is_flag=True, help="Delete all that it holds.")
@click.pass_context
def cache_command(context: click.Context, /, clear: bool, **_: Any) -> None:
    """Show the cache of forecasts, or clear it."""
    from fbrun.walk.cache import folder

    settings = flags.typed(context)
    place = folder.locate(settings.get("cache", True))
    if not place:
        raise InputError("The cache is turned off. Name its folder with --cache.")
    held = folder.holdings(place)
    if clear:
        folder.clear(place)
        click.echo(f"Deleted {folder.amount(held)} from {place}")
    else:
        click.echo("\n".join([*map(str, held), f"{place} holds {folder.amount(held)}."]))
