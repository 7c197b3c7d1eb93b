"""The wording that messages share."""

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
