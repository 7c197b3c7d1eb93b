"""Lengths of time, as users write them: 10d, 2w, 18m, 2q, 10y, or a bare count of periods."""

import re
from typing import Literal, NamedTuple

Unit = Literal["days", "months", "periods"]
_UNITS: dict[str, tuple[int, Unit]] = {
    "d": (1, "days"),
    "w": (7, "days"),
    "m": (1, "months"),
    "q": (3, "months"),
    "y": (12, "months"),
    "": (1, "periods"),
}


class Span(NamedTuple):
    length: int
    unit: Unit

    @classmethod
    def of(cls, text: str) -> "Span":
        match = re.fullmatch(r"(\d{1,3})([mqy])|(\d{1,5})([dw]?)", text.strip().lower())
        if not match:
            raise ValueError(
                "write days, weeks, months, quarters or years (10d, 2w, 18m, 2q, 10y), or a count of periods"
            )
        size, unit = _UNITS[match[2] or match[4]]
        return cls(int(match[1] or match[3]) * size, unit)


def span_in_words(text: str) -> str:
    """As in "month", "10 years" or "40 periods", to follow "every" or "the last"."""
    length, unit = Span.of(text)
    noun = unit.removesuffix("s")
    if unit == "months" and length % 12 == 0:
        length, noun = length // 12, "year"
    elif unit == "days" and length % 7 == 0:
        length, noun = length // 7, "week"
    return noun if length == 1 else f"{length:,} {noun}s"


NAMED_FREQUENCIES = {
    "daily": Span(1, "days"),
    "weekly": Span(7, "days"),
    "monthly": Span(1, "months"),
    "quarterly": Span(3, "months"),
    "semiannual": Span(6, "months"),
    "annual": Span(12, "months"),
}
BUSINESS, INTEGER = "business", "integer"


def period_length(frequency: str) -> Span:
    """Of any frequency but business and integer."""
    return NAMED_FREQUENCIES.get(frequency) or Span.of(frequency)


def frequency_name(length: Span) -> str:
    for name, span in NAMED_FREQUENCIES.items():
        if span == length:
            return name
    letter, size = ("y", 12) if length.unit == "months" else ("w", 7)
    return f"{length.length}{length.unit[0]}" if length.length % size else f"{length.length // size}{letter}"


def checked_span(text: str) -> str:
    Span.of(text)
    return text


def positive_span(text: str) -> str:
    if not Span.of(text).length:
        raise ValueError("it must be longer than 0")
    return text


def checked_frequency(text: str) -> str:
    name = text.strip().lower()
    if name in (*NAMED_FREQUENCIES, BUSINESS, INTEGER):
        return name
    if not re.fullmatch(r"[1-9]\d{0,2}[dwmqy]", name):
        raise ValueError(f"write {', '.join(NAMED_FREQUENCIES)}, {BUSINESS}, {INTEGER}, or a span such as 2w or 5y")
    return frequency_name(Span.of(name))
