"""A user's columns, converted on demand, with errors that point to the offending cell."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pandas.api import types

from fbrun.arrays import Floats, Ints
from fbrun.data.calendar import DATE
from fbrun.data.parsing import Unreadable, When, parse_dates, parse_numbers, share_of_numbers
from fbrun.errors import InputError, count, suggest
from fbrun.limits import LARGEST_NUMBER

_LONGEST_CODE = 3


@dataclass
class Table:
    name: str
    columns: list[str]
    fetch: Callable[[int], pd.Series]  # the raw column at a position
    lines: Ints  # where each row stands in its file
    unit: str = "row"
    decimal: str | None = None
    date_format: str | None = None
    infinities: dict[str, int] = field(default_factory=dict)  # by column; they count as missing
    _codes: dict[str, str] = field(default_factory=dict)
    _numbers: dict[str, Floats] = field(default_factory=dict)
    _dates: dict[str, When] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._positions: dict[str, list[int]] = {}
        for position, column in enumerate(self.columns):
            self._positions.setdefault(column.casefold(), []).append(position)

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str) -> "Table":
        if any(level is not None and level not in frame.columns for level in frame.index.names):
            frame = frame.reset_index()
        columns = [str(column).strip() for column in frame.columns]
        return cls(name, columns, lambda position: frame.iloc[:, position], np.arange(1, len(frame) + 1))

    def __len__(self) -> int:
        return len(self.lines)

    def select(self, rows: Ints) -> "Table":
        """A table of these rows, which keeps how the whole was read."""
        return replace(
            self,
            columns=list(self.columns),
            fetch=lambda position: self.fetch(position).iloc[rows],
            lines=self.lines[rows],
            infinities=dict(self.infinities),
            _codes=dict(self._codes),
            _numbers={name: values[rows] for name, values in self._numbers.items()},
            _dates={name: when.take(rows) for name, when in self._dates.items()},
        )

    def overwrite(self, name: str, values: Floats) -> None:
        self._numbers[self.find(name)] = values

    def add(self, name: str, values: np.ndarray) -> None:
        fetch, added = self.fetch, len(self.columns)
        self.fetch = lambda position: pd.Series(values) if position == added else fetch(position)
        self.columns.append(name)
        self._positions.setdefault(name.casefold(), []).append(added)

    def blank(self, name: str, codes: str) -> None:
        """Read a column's cells that match this pattern, such as a vendor's short letter codes, as missing."""
        self._codes[self.find(name)] = codes

    def has(self, name: str) -> bool:
        return name.casefold() in self._positions

    def find(self, name: str) -> str:
        """The column's own spelling. Case matters only where it tells two columns apart."""
        return self.columns[self._position(name)]

    def where(self, rows: Sequence[int] | Ints) -> str:
        lines = " and ".join(str(line) for line in self.lines[np.asarray(rows)])
        return f"{self.unit}{'s' * (len(rows) > 1)} {lines}"

    def cell(self, row: int, name: str) -> str:
        return f"{self.name}, {self.where([row])}, column '{self.find(name)}'"

    def text(self, name: str) -> pd.Series:
        """Identifiers and labels. Only a blank is missing: NA is a ticker, and 001690 keeps its zeros."""
        codes, distinct = self.coded(name)
        return distinct.iloc[codes].reset_index(drop=True)

    def coded(self, name: str) -> tuple[Ints, pd.Series]:
        """The same as positions among a few texts, which may repeat. The last, and position -1, is the blank."""
        codes, values = pd.factorize(self._raw(name))
        distinct = pd.Series([*map(_as_text, values.tolist()), ""], dtype="str")
        # Spaces and accents that look alike must not make two entities of one.
        distinct = (
            distinct.str.replace("[\\s\\x00-\\x1f\u00a0\u202f]+", " ", regex=True).str.strip().str.normalize("NFC")
        )
        return codes, distinct.mask(distinct == "")

    def is_numeric(self, name: str) -> bool:
        """Whether most values are numbers, so that stray text is a mistake rather than a label."""
        raw = self._raw(name)
        if types.is_numeric_dtype(raw):
            return bool(raw.notna().any())
        return not types.is_datetime64_any_dtype(raw) and share_of_numbers(raw.astype("str").str.strip()) > 0.5

    def numbers(self, name: str, keep: bool = True) -> Floats:
        """Predictors are too many to `keep`, unless they had to be parsed."""
        name = self.find(name)
        if name in self._numbers:
            return self._numbers[name]
        raw = self._raw(name)
        typed = types.is_numeric_dtype(raw)
        values = raw.to_numpy(np.float64, na_value=np.nan) if typed else self._parsed(name, raw)
        if np.isinf(size := _largest(values)):
            self.infinities[name] = int((infinite := np.isinf(values)).sum())
            size = _largest(values := np.where(infinite, np.nan, values))
        if size and not 1 / LARGEST_NUMBER <= size <= LARGEST_NUMBER:
            raise InputError(
                f"{self.cell(int(np.nanargmax(np.abs(values))), name)}: the largest value, {size:g}, is outside "
                f"{1 / LARGEST_NUMBER:g} to {LARGEST_NUMBER:g}. Blank it if it means missing, or change the unit."
            )
        if keep or not typed:
            self._numbers[name] = values
        return values

    def notes(self) -> list[str]:
        """On the columns read so far."""
        return [
            f"{name} has {count(cells, 'infinite value')}, treated as missing."
            for name, cells in self.infinities.items()
        ]

    def dates(self, name: str) -> When:
        if name not in self._dates:
            raw = self._raw(name)
            if types.is_datetime64_any_dtype(raw):
                return _typed_dates(raw)
            codes, distinct = self.coded(name)
            with self._located(name, codes):
                when = parse_dates(distinct, self.date_format)
            self._dates[name] = when.take(codes)
        return self._dates[name]

    def _position(self, name: str) -> int:
        alike = self._positions.get(name.casefold(), [])
        matches = [position for position in alike if self.columns[position] == name] or alike
        if not matches:
            raise InputError(f"{self.name} has no column '{name}'. {suggest(name, filter(None, self.columns))}")
        if len(matches) > 1:
            raise InputError(f"{self.name} has {len(matches)} columns called '{name}'. Rename all but one.")
        return matches[0]

    def _raw(self, name: str) -> pd.Series:
        raw, codes = self.fetch(self._position(name)).reset_index(drop=True), self._codes.get(self.find(name))
        if not codes or types.is_numeric_dtype(raw) or types.is_datetime64_any_dtype(raw):
            return raw
        text = raw.astype("str").str.strip()
        coded = (text.str.len() <= _LONGEST_CODE).to_numpy(bool, copy=True)  # matching every cell is slow
        coded[coded] = text[coded].str.fullmatch(codes, case=False).to_numpy(bool)
        return raw.mask(coded) if coded.any() else raw

    def _parsed(self, name: str, raw: pd.Series) -> Floats:
        with self._located(name):
            if isinstance(raw.dtype, pd.StringDtype):
                return parse_numbers(raw.astype("str"), self.decimal)
            # A sheet's column mixes numeric cells, which need no parsing, with text.
            raw = raw.astype(object)
            typed = raw.map(types.is_number).to_numpy(bool)
            values = raw.where(typed).to_numpy(np.float64, na_value=np.nan)
            return np.where(typed, values, parse_numbers(self.text(name).mask(typed), self.decimal))

    @contextmanager
    def _located(self, name: str, codes: Ints | None = None) -> Iterator[None]:
        try:
            yield
        except Unreadable as problem:
            row = problem.position if codes is None else int(np.argmax(codes == problem.position))
            value = self.text(name)[row]
            raise InputError(f"{self.cell(row, name)}: '{value}' {problem}.") from None


def _typed_dates(raw: pd.Series) -> When:
    if raw.dt.tz is None:
        return When(raw.to_numpy(DATE))
    written = raw.dt.tz_localize(None).to_numpy(DATE)
    return When(written, offsets=written - raw.dt.tz_convert(None).to_numpy(DATE))


def _largest(values: Floats) -> float:
    return float(max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)))


def _as_text(value: object) -> str:
    # Stata, SAS and spreadsheets store the code 1001 as 1001.0.
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
