"""The command reference, from the commands' own help."""

import textwrap
from collections.abc import Iterator

import click

from fbrun.cli import main

_OPENING = (
    "# Commands\n\nThis is each command's `--help`, less what `fbrun`'s own says. [Running](running.md) has the rest.\n"
)


def page() -> str:
    root = click.Context(main, info_name="fbrun", terminal_width=110, **main.context_settings)
    text = "\n".join([_OPENING, "## fbrun\n", _block(root.get_help()), *_sections(main, root, root)])
    return "".join(f"{line.rstrip()}\n" for line in text.splitlines())


def _sections(group: click.Group, parent: click.Context, root: click.Context) -> Iterator[str]:
    shared = [option.get_help_record(root) for option in main.get_params(root)]
    for name in group.list_commands(parent):
        _, command, _ = group.resolve_command(parent, [name])
        assert command
        context = click.Context(command, parent, name)
        if isinstance(command, click.Group):
            yield from _sections(command, context, root)
            continue
        records = [record for option in command.get_params(context) if (record := option.get_help_record(context))]
        formatter = context.make_formatter()
        command.format_usage(context, formatter)
        command.format_help_text(context, formatter)
        if own := [record for record in records if record not in shared]:
            with formatter.section("Options"):
                formatter.write_dl(own)
        also = [record[0].split()[0] for record in records if record in shared and record[0].startswith("--")]
        yield from (f"## {context.command_path}\n", _block(formatter.getvalue()))
        if also:
            yield textwrap.fill(f"Also: `{'`, `'.join(also)}`.", 120, break_on_hyphens=False) + "\n"


def _block(text: str) -> str:
    return f"```text\n{text.strip()}\n```\n"
