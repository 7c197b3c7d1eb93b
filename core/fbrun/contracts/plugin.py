"""What all plugins share."""

from fbrun.data.panels.panel import Panel


class Plugin:
    """The base of every forecaster, test, split, source and study.

    Subclass one of those as a frozen dataclass. Its fields are the plugin's options, and the first line of its
    docstring is its summary in `fbrun list`.
    """

    def check(self, panel: Panel) -> None:
        """Override this to refuse bad options or data before any training starts. By default it does nothing.

        Parameters
        ----------
        panel : Panel
            The run's data.

        Raises
        ------
        InputError
            If the plugin cannot run as configured. Name the cause and the fix.
        """
