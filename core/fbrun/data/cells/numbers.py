"""Numbers from text."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from fbrun.base.arrays import Floats
from fbrun.data.cells.parsing import agreed, is_missing

# For each decimal mark, the characters that may separate thousands.
_GROUPING = {".": ",' \u00a0\u202f\u2019", ",": ".' \u00a0\u202f\u2019"}
_CURRENCY = "[$\u20ac\u00a3\u00a5]"
_FEW = 1000


def share_of_numbers(text: pd.Series) -> float:
    """How much of a column, missing values aside, looks numeric. NaN if it is all missing."""
    weights: Floats
    if text[:_FEW].nunique() < min(len(text), _FEW) / 2:  # labels repeat, and each need be looked at only once
        counts = text.value_counts()
        text, weights = pd.Series(counts.index, dtype=text.dtype), np.asarray(counts, np.float64)
    else:
        weights = np.ones(len(text))
    values = _machine_written(text, ".")
    if values is not None and not np.isnan(values).all():
        return 1.0
    is_present = ~np.asarray(is_missing(text))
    if not is_present.any():
        return np.nan
    is_number = _plain(text[is_present]).str.fullmatch("|".join(map(_number_pattern, _GROUPING)), case=False)
    return float(np.average(is_number, weights=weights[is_present]))


def parse_numbers(text: pd.Series, decimal: str | None = None) -> Floats:
    """A column's numbers. With no `decimal` mark given, both are tried, and must not give different numbers."""
    quick = _machine_written(text, decimal)
    if quick is None:
        text = text.str.strip()
        quick = _machine_written(text, decimal)
    if quick is not None:
        return quick

    present = ~is_missing(text)
    plain = _plain(text[present])
    marks = [decimal] if decimal else list(_GROUPING)
    _, parsed = agreed(
        [_numbers(plain, mark) for mark in marks],
        np.flatnonzero(present),
        unparsed="is not a number like the others. Correct it, or name it with --missing if it stands for no value",
        ambiguous="reads two ways. Say which mark is the decimal one: --decimal . or --decimal ,",
    )
    values = np.full(len(text), np.nan)
    values[present] = parsed
    return values


def _machine_written(text: pd.Series, decimal: str | None) -> Floats | None:
    """The numbers of a column that has only plain numbers and blanks, and reads only one way. Otherwise None.

    That is the usual case, and this is twenty times faster than the general way.
    """
    cells = pa.array(text)
    try:
        values = compute.if_else(compute.equal(cells, ""), None, cells).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    if decimal != "." and _points_may_group(cells, decimal):
        return None
    return np.asarray(values.to_numpy(zero_copy_only=False))


def _points_may_group(cells: pa.Array, decimal: str | None) -> bool:
    """Whether the cells have points that may separate thousands, as in 1.234, where the decimal mark is a comma."""
    with_point = _with_point(cells[:10_000])  # the top usually settles it
    if not len(with_point):
        with_point = _with_point(cells)
    if not len(with_point):
        return False
    if decimal:
        return True
    could_be_grouped = compute.match_substring_regex(with_point[:1000], f"^(?:{_number_pattern(',')})$")
    return bool(compute.all(could_be_grouped).as_py())


def _with_point(cells: pa.Array) -> pa.Array:
    return cells.filter(compute.match_substring(cells, "."))


def _plain(text: pd.Series) -> pd.Series:
    """Undo a spreadsheet's formatting: currency signs, (12) for -12, a typographic minus, TRUE and FALSE."""
    if text.str.fullmatch("true|false", case=False).all():
        return text.str.lower().map({"true": "1", "false": "0"}).astype("str")
    if not text.str.contains(f"[(\u2212]|{_CURRENCY}").any():
        return text
    text = text.str.replace(f"[ \u00a0]*{_CURRENCY}[ \u00a0]*", "", regex=True).str.replace("\u2212", "-")
    return text.str.replace(r"^\((.*)\)$", r"-\1", regex=True)


def _number_pattern(decimal: str) -> str:
    point = re.escape(decimal)
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_GROUPING[decimal]}]\d{{3}})+)"
    pattern = rf"[-+]?(({whole}({point}\d*)?|{point}\d+)(e[-+]?\d+)?( ?%)?|inf|infinity)"
    return pattern.replace(r"\d", "[0-9]")  # Python's \d takes other scripts' digits, which Arrow cannot parse


def _numbers(text: pd.Series, decimal: str) -> Floats:
    """The cells read with one decimal mark, and NaN for any that cannot be."""
    valid = text.str.fullmatch(_number_pattern(decimal), case=False)
    group = f"[{_GROUPING[decimal]}]"
    digits = text[valid]
    percent = digits.str.endswith("%")
    if digits.str.contains(f"{group}|%").any():
        digits = digits.str.replace(f"{group}|%", "", regex=True)
    values = np.full(len(text), np.nan)
    # Arrow's parser rounds correctly; pandas' own does not.
    parsed = digits.str.replace(decimal, ".").astype("float64[pyarrow]").to_numpy(np.float64)
    values[valid.to_numpy(bool)] = parsed / np.where(percent, 100, 1)
    return values
