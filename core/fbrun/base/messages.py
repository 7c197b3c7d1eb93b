"""The wording that messages share."""

import shlex
from collections.abc import Iterable, Sequence
from difflib import get_close_matches


def suggest(name: str, known: Iterable[str], most: int = 25) -> str:
    """Point from a wrong name to the closest known one, or else list them."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold(), by_folded, n=1)
    if close:
        return f"Did you mean '{by_folded[close[0]]}'?"
    if not by_folded:
        return "There are none to choose from."
    more = ", ..." if len(by_folded) > most else ""
    return f"Choose from: {', '.join(list(by_folded.values())[:most])}{more}."


def printable(text: str) -> str:
    """The text with spaces in place of the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def count(number: int, noun: str, plural: str = "") -> str:
    """As in "1 row" and "1,200 rows"."""
    if number == 1:
        return f"{number:,} {noun}"
    return f"{number:,} {plural or noun + 's'}"


def some_of(items: Sequence[str], most: int) -> str:
    """As in "a, b and 3 more"."""
    listed = ", ".join(items[:most])
    return f"{listed} and {len(items) - most:,} more" if len(items) > most else listed


def in_formula(column: str) -> str:
    return column if column.isidentifier() else f"`{column}`"


def for_a_shell(formula: str) -> str:
    """Double quotes read best, but a shell acts on some characters inside them."""
    is_safe = not set(formula.replace("!=", "")) & set('`$"\\!')
    return f'"{formula}"' if is_safe else shlex.quote(formula)
