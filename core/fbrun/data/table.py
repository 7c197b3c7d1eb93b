"""A user's columns, converted on demand, with errors that point to the offending cell."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pandas.api import types

from fbrun.base.arrays import Floats, Ints
from fbrun.base.errors import InputError, MissingColumn
from fbrun.base.limits import LARGEST_NUMBER
from fbrun.base.messages import count, suggest
from fbrun.data.cells.counts import look_like_counts, stand_ins
from fbrun.data.cells.dates import When, look_like_days, look_like_months, parse_dates, typed_dates, typed_periods
from fbrun.data.cells.missing import MissingCodes
from fbrun.data.cells.numbers import parse_numbers, share_of_numbers
from fbrun.data.cells.parsing import Unreadable
from fbrun.data.frames import as_frame, refuse_nested, with_index_as_columns

_LONGEST_CODE = 3
_GLIMPSE = 100  # values


@dataclass
class Table:
    """A file or a frame whose columns are converted as they are asked for. A bad cell is refused by its line.

    `Inputs.read` returns one. Ask it for a column's `numbers`, `dates` or `text`.

    Attributes
    ----------
    name : str
        What messages call it.
    columns : list of str
    """

    name: str
    columns: list[str]
    fetch: Callable[[int], pd.Series]  # the raw column at a position
    lines: Ints  # where each row stands in its file
    unit: str = "row"
    decimal: str | None = None
    date_format: str | None = None
    missing: MissingCodes = field(default_factory=MissingCodes)
    value_labels: Mapping[str, Mapping[object, str]] = field(default_factory=dict)  # Stata's, by column
    fetch_top: Callable[[int], pd.Series] | None = None  # the first rows of a column, where fetching all is slow
    infinities: dict[str, int] = field(default_factory=dict)  # by column; they count as missing
    blanked: dict[str, int] = field(default_factory=dict)  # cells that held a --missing code, by column
    read_as_numbers: set[str] = field(default_factory=set)
    added: set[str] = field(default_factory=set)  # columns that the file did not hold
    dated: set[str] = field(default_factory=set)  # columns whose role makes them dates, whatever they look like
    sheets: Sequence[str] = ()  # of a workbook: the one that was read, and then the others
    counted: set[str] = field(default_factory=set)  # columns of integer time
    _selected_from: "Table | None" = None
    _codes: dict[str, str] = field(default_factory=dict)
    _numbers: dict[str, Floats] = field(default_factory=dict)
    _dates: dict[str, When] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._positions: dict[str, list[int]] = {}
        for position, column in enumerate(self.columns):
            self._positions.setdefault(column.casefold(), []).append(position)

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str) -> "Table":
        frame = with_index_as_columns(as_frame(frame))
        columns = [str(column).strip() for column in frame.columns]
        return cls(name, columns, lambda position: frame.iloc[:, position], np.arange(1, len(frame) + 1))

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def distinct_columns(self) -> list[str]:
        """Those that have a name of their own."""
        repeated = {self.columns[at] for alike in self._positions.values() if len(alike) > 1 for at in alike}
        return [name for name in self.columns if name and (name not in repeated or self.columns.count(name) == 1)]

    def select(self, rows: Ints) -> "Table":
        """A table of these rows, which keeps how the whole was read."""
        return replace(
            self,
            columns=list(self.columns),
            fetch=lambda position: self.fetch(position).iloc[rows],
            lines=self.lines[rows],
            fetch_top=None,
            infinities=dict(self.infinities),
            blanked=dict(self.blanked),
            read_as_numbers=set(self.read_as_numbers),
            added=set(self.added),
            _selected_from=self,
            _codes=dict(self._codes),
            _numbers={name: values[rows] for name, values in self._numbers.items()},
            _dates={name: when.take(rows) for name, when in self._dates.items()},
        )

    def overwrite(self, name: str, values: Floats) -> None:
        self._numbers[self.find(name)] = values

    def set_column(self, name: str, cells: pd.Series) -> None:
        self._put(self._position(name), cells)
        self._numbers.pop(self.find(name), None)

    def add(self, name: str, values: np.ndarray) -> None:
        added = len(self.columns)
        self._put(added, pd.Series(values))
        self.columns.append(name)
        self.added.add(name)
        self._positions.setdefault(name.casefold(), []).append(added)

    def _put(self, place: int, cells: pd.Series) -> None:
        fetch, fetch_top = self.fetch, self.fetch_top
        self.fetch = lambda position: cells if position == place else fetch(position)
        if fetch_top:
            self.fetch_top = lambda position: cells if position == place else fetch_top(position)

    def blank(self, name: str, codes: str) -> None:
        """Read a column's cells that match this pattern, such as a vendor's short letter codes, as missing."""
        self._codes[self.find(name)] = codes

    def has(self, name: str) -> bool:
        """Whether there is such a column, in any case."""
        return name.casefold() in self._positions

    def find(self, name: str) -> str:
        """The column's own spelling. Case matters only where it tells two columns apart."""
        return self.columns[self._position(name)]

    def where(self, rows: Sequence[int] | Ints) -> str:
        """Where these rows stand in the file, for a message."""
        lines = " and ".join(str(line) for line in self.lines[np.asarray(rows)])
        return f"{self.unit}s {lines}" if len(rows) > 1 else f"{self.unit} {lines}"

    def cell(self, row: int, name: str) -> str:
        return f"{self.name}, {self.where([row])}, column '{self.find(name)}'"

    def text(self, name: str) -> pd.Series:
        """Identifiers and labels. Only a blank is missing: NA is a ticker, and 001690 keeps its zeros."""
        codes, distinct = self.coded(name)
        return distinct.iloc[codes].reset_index(drop=True)

    def coded(self, name: str) -> tuple[Ints, pd.Series]:
        """The same as positions among a few texts, which may repeat. The last, and position -1, is the blank."""
        return self._coded(name, self.value_labels.get(self.find(name), {}))

    def labels(self, name: str) -> set[str]:
        """Every text that the column holds, also in rows that were left out of this table."""
        if self._selected_from is not None and self._selected_from.has(name):
            return self._selected_from.labels(name)
        return set(self.coded(name)[1].dropna())

    def is_numeric(self, name: str) -> bool:
        """Whether most values are numbers, so that stray text is a mistake rather than a label."""
        return self.share_of_numbers(name) > 0.5

    def share_of_numbers(self, name: str) -> float:
        """Of the cells that are not missing. Codes that all have value labels are not numbers."""
        if self.fetch_top and not (self.missing.of(name) or self.value_labels.get(self.find(name))):
            top = self.fetch_top(self._position(name))
            if types.is_float_dtype(top) and top.notna().any():  # which saves reading a long column
                return 1.0
        raw = self._without_text_codes(name, self._raw(name))
        if types.is_datetime64_any_dtype(raw):
            return 0.0
        if not types.is_numeric_dtype(raw):
            return share_of_numbers(raw.astype("str").str.strip())
        labels = self.value_labels.get(self.find(name))
        if labels and raw.dropna().isin(labels).all():
            return 0.0
        return float(raw.notna().any())

    def holds_days(self, name: str) -> bool:
        """Whether a column is written as days are, judged on a few of its values."""
        some = self._few_values(name)
        if types.is_datetime64_any_dtype(some):
            return True
        if types.is_numeric_dtype(some) and not (len(some) and some.max() > 1900_00_00):
            return False
        return look_like_days(_as_texts(some))

    def holds_months(self, name: str) -> bool:
        """Whether a column is written as months are, judged on a few of its values."""
        some = self._few_values(name)
        if types.is_numeric_dtype(some) and not some.between(1900_00, 2100_00).all():
            return False
        return look_like_months(_as_texts(some))

    def holds_counts(self, name: str, in_a_backtest: bool = False) -> bool:
        """Whether a column of time numbers its periods 1, 2, 3. A backtest's last periods may pass for years."""
        some = self._few_values(name)
        if self.date_format or types.is_datetime64_any_dtype(some) or not _as_texts(some).str.isdigit().any():
            return False
        texts = self._coded(name, {})[1].dropna()
        numbers = pd.to_numeric(texts, errors="coerce").dropna().to_numpy(float)
        return len(numbers) > len(texts) / 2 and look_like_counts(numbers, could_be_dates=not in_a_backtest)

    def _few_values(self, name: str) -> pd.Series:
        """Every column of a wide file may be asked what it holds."""
        position = self._position(name)
        if self._selected_from is not None and self._selected_from.has(name):
            return self._selected_from._few_values(name)
        values = (self.fetch_top or self.fetch)(position)
        return values.iloc[:: len(values) // _GLIMPSE + 1].dropna()

    def numbers(self, name: str, keep: bool = True) -> Floats:
        """A column as floats, with NaN for a missing value. With `keep`, the next call returns the same array."""
        name = self.find(name)
        if name in self._numbers:
            return self._numbers[name]
        raw = self._raw(name)
        typed = types.is_numeric_dtype(raw)
        values = raw.to_numpy(np.float64, na_value=np.nan) if typed else self._parsed(name, raw)
        if self.missing.of(name):
            is_code = self.missing.among(values, name)
            values = np.where(is_code, np.nan, values)
            self.blanked[name] = len(np.unique(self.lines[is_code | self._text_codes(name, raw)]))  # rows may repeat
        size = _largest(values)
        if np.isinf(size):
            self.infinities[name] = int(np.isinf(values).sum())
            values = np.where(np.isinf(values), np.nan, values)
            size = _largest(values)
        if size and not 1 / LARGEST_NUMBER <= size <= LARGEST_NUMBER:
            raise InputError(
                f"{self.cell(int(np.nanargmax(np.abs(values))), name)}: the largest value, {size:g}, is outside "
                f"{1 / LARGEST_NUMBER:g} to {LARGEST_NUMBER:g}. If it stands for no value, name it with --missing. "
                "If not, change the unit."
            )
        values = values.view()
        values.flags.writeable = False  # every plugin is handed the same array
        if keep or not typed:
            self._numbers[name] = values
        self.read_as_numbers.add(name)
        return values

    @contextmanager
    def holding(self, name: str) -> Iterator[Floats]:
        """A column's numbers, which are not read again until the block ends."""
        name = self.find(name)
        values = self.numbers(name, keep=False)
        was_kept = name in self._numbers
        self._numbers[name] = values
        try:
            yield values
        finally:
            if not was_kept:
                del self._numbers[name]

    def notes(self) -> list[str]:
        """On the columns read so far."""
        notes = [
            f"{name} has {count(cells, 'infinite value')}, treated as missing."
            for name, cells in sorted(self.infinities.items())
        ]
        blanked = [f"{cells:,} in {name}" for name, cells in sorted(self.blanked.items()) if cells]
        if blanked:
            notes.append(f"Cells that held a --missing code: {', '.join(blanked)}.")
        return notes

    def dates(self, name: str) -> When:
        """A column as dates, in the result's `dates`. Names of periods, such as 2015Q3, give their last days."""
        if self.find(name) in self.counted:
            with self._located(name):
                return stand_ins(self.numbers(name))
        if name not in self._dates:
            raw = self._raw(name)
            if types.is_datetime64_any_dtype(raw):
                return typed_dates(raw)
            if isinstance(raw.dtype, pd.PeriodDtype):
                return typed_periods(raw)
            codes, distinct = self._coded(name, {})
            with self._located(name, codes):
                when = parse_dates(distinct.mask(distinct.isin(self.missing.of(name))), self.date_format)
            self._dates[name] = when.take(codes)
        return self._dates[name]

    def _coded(self, name: str, labels: Mapping[object, str]) -> tuple[Ints, pd.Series]:
        raw = self._raw(name)
        refuse_nested(raw, name, self.name)
        codes, values = pd.factorize(raw)
        texts = [labels.get(value) or _as_text(value) for value in values.tolist()]
        distinct = tidied(pd.Series([*texts, ""], dtype="str"))
        return codes, distinct.mask(distinct == "")

    def _position(self, name: str) -> int:
        alike = self._positions.get(name.casefold(), [])
        matches = [position for position in alike if self.columns[position] == name] or alike
        if not matches:
            raise MissingColumn(f"{self.name} has no column '{name}'. {suggest(name, filter(None, self.columns))}")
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

    def _text_codes(self, name: str, raw: pd.Series) -> np.ndarray:
        codes = self.missing.of(name)
        if not codes or types.is_numeric_dtype(raw):
            return np.zeros(len(raw), bool)
        return raw.astype("str").str.strip().isin(codes).to_numpy(bool)

    def _without_text_codes(self, name: str, raw: pd.Series) -> pd.Series:
        is_code = self._text_codes(name, raw)
        return raw.mask(is_code) if is_code.any() else raw

    def _parsed(self, name: str, raw: pd.Series) -> Floats:
        raw = self._without_text_codes(name, raw)
        with self._located(name):
            if isinstance(raw.dtype, pd.StringDtype):
                return parse_numbers(raw.astype("str"), self.decimal)
            # A sheet's column mixes numeric cells, which need no parsing, with text.
            raw = raw.astype(object)
            typed = raw.map(types.is_number).to_numpy(bool)
            values = raw.where(typed).to_numpy(np.float64, na_value=np.nan)
            if all(cell in ("", "#N/A") for cell in raw[~typed].dropna().unique()):  # a matrix has hundreds of these
                return values
            return np.where(typed, values, parse_numbers(self.text(name).mask(typed | raw.isna()), self.decimal))

    @contextmanager
    def _located(self, name: str, codes: Ints | None = None) -> Iterator[None]:
        try:
            yield
        except Unreadable as problem:
            row = problem.position if codes is None else int(np.argmax(codes == problem.position))
            value = self.text(name)[row]
            raise InputError(f"{self.cell(row, name)}: '{value}' {problem}.") from None


def tidied(text: pd.Series) -> pd.Series:
    """Spaces and accents that look alike must not make two entities of one."""
    return text.str.replace("[\\s\\x00-\\x1f\u00a0\u202f]+", " ", regex=True).str.strip().str.normalize("NFC")


def _largest(values: Floats) -> float:
    return float(max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)))


def _as_texts(values: pd.Series) -> pd.Series:
    return tidied(pd.Series(map(_as_text, values.tolist()), dtype="str"))


def _as_text(value: object) -> str:
    # Stata, SAS and spreadsheets store the code 1001 as 1001.0.
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
