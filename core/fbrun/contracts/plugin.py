"""What all plugins share."""

from fbrun.data.panels.panel import Panel


class Plugin:
    """Subclass as a frozen dataclass. Its fields are the options, and its docstring's first line the summary."""

    def check(self, panel: Panel) -> None:
        """Raise InputError if this plugin cannot run as configured. Called before any training."""
