"""Words that vendors write in place of a time of day, such as bmo and amc."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun import InputError, Table

# Each is matched against a cell in lower case, without its spaces and punctuation.
_MARKET = "(?:the)?(?:market|mkt)?"
_EARLY = f"bmo|bto|(?:time)?(?:before|bef|pre){_MARKET}(?:opens?|opening|hours|bell)?"
_DURING = f"dmh|dmt|dtm|intraday|(?:time)?(?:during|dur){_MARKET}(?:hours|trading)?"
_LATE = f"amc|ah|(?:time)?(?:after|aft|post){_MARKET}(?:closes?|closing|hours?|bell)?"
_UNKNOWN = "|tns|tas|tbd|tba|na|none|null|unknown|unspecified|(?:time)?not(?:supplied|specified|available)"
_MOST_VALUES = 2000  # markers, among times to the minute
_IDENTIFIERS = ("ticker", "tic", "oftic", "symbol", "firm", "company", "name")  # AMC and BMO are also companies
_ALSO_LABELS = "before|after|pre|post|during"  # alone, these may name periods


@dataclass(frozen=True)
class Markers:
    """Masks, with an entry for each text."""

    early: np.ndarray  # before the open, or in trading hours
    late: np.ndarray  # after the close
    unknown: np.ndarray  # it says that the time is not known

    @classmethod
    def of(cls, texts: pd.Series) -> "Markers":
        words = _letters(texts)
        early, late, unknown = (
            words.str.fullmatch(f"(?:{pattern})").to_numpy(bool) for pattern in (f"{_EARLY}|{_DURING}", _LATE, _UNKNOWN)
        )
        return cls(early, late, unknown)

    @property
    def recognized(self) -> np.ndarray:
        return np.asarray(self.early | self.late | self.unknown)


def column_of_markers(table: Table, besides: set[str]) -> str:
    """The column that holds markers, whatever its vendor calls it, or "" if there is none."""
    found = [name for name in table.distinct_columns if name not in besides and _holds_markers(table, name)]
    if len(found) > 1:
        raise InputError(
            f"{table.name} has markers such as bmo and amc in both '{found[0]}' and '{found[1]}'. Choose one with "
            "--event-column time=COLUMN."
        )
    return found[0] if found else ""


def _holds_markers(table: Table, column: str) -> bool:
    if column.lower() in _IDENTIFIERS or table.is_numeric(column):
        return False
    codes, texts = table.coded(column)
    if texts.nunique() > _MOST_VALUES:
        return False
    markers = Markers.of(texts)
    says_when = markers.early | markers.late
    is_plain = says_when & ~_letters(texts).str.fullmatch(f"(?:{_ALSO_LABELS})").to_numpy(bool)
    # Most cells, and not all: one mistyped marker must be refused, and not hide the column.
    return bool(is_plain.any() and 2 * says_when[codes].sum() > (~markers.unknown)[codes].sum())


def _letters(texts: pd.Series) -> pd.Series:
    return texts.fillna("").str.lower().str.replace(r"[\s_./#()\-–—]", "", regex=True)  # noqa: RUF001
