"""The conformance suite, for plugin authors: call `fbrun.testing.check(MyPlugin())` in a test."""

from fbrun.tools.conformance import SETTINGS, check, example

__all__ = ["SETTINGS", "check", "example"]
