"""The two ways in which work is declined."""


class InputError(ValueError):
    """A mistake in the data or the settings, which the user can correct.

    It stops the run, and the command line prints its message and exits with status 2. When you raise it from a plugin,
    name the cause and the fix in the message.
    """

    def _render_traceback_(self) -> list[str]:
        """A notebook shows this instead of fbrun's frames, which are no help to the user."""
        return [f"InputError: {self}"]


class NotApplicable(Exception):
    """A forecaster, test or split cannot give a result on this data.

    Raise it from a plugin, with the reason as the message. The run goes on. The results that are affected get the
    status "not_applicable", and the message as their note.
    """


class MissingColumn(InputError):
    """An `InputError` that says that a table lacks a column that was named or is needed."""
