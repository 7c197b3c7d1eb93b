"""The command line. It only parses and prints."""

from fbrun.cli.commands import main

__all__ = ["main"]
