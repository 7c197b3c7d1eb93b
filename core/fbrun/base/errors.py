"""The two ways in which work is declined."""


class InputError(ValueError):
    """A mistake that the user can mend. The message names the cause and the fix."""

    def _render_traceback_(self) -> list[str]:
        """A notebook shows this instead of fbrun's frames, which are no help to the user."""
        return [f"InputError: {self}"]


class NotApplicable(Exception):
    """One cell of the grid has no meaning on this data. The message becomes its note."""


class MissingColumn(InputError):
    """A table lacks a column that was named or is needed."""
