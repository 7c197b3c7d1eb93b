"""A folder of raw exports, read into typed tables, with every dropped row counted."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fbrun import InputError, Inputs, Table
from fbrun_sources.folders import data_files
from fbrun_sources.wrds.layouts import CODES, LAYOUTS, Layout, kind_of

UNFINISHED = ".unfinished"
Screen = tuple[str, Callable[[pd.DataFrame], Any]]  # a reason for dropping rows, and which rows stay


@dataclass(frozen=True)
class Raw:
    folder: Path
    inputs: Inputs

    def files(self, name: str) -> list[Path]:
        """NAME.csv, SCHEMA.NAME.dta or the like; or every file in a subfolder NAME."""
        whole = data_files([self.folder], rf"({LAYOUTS[name].schema}[._])?{name}")
        parts = data_files([self.folder / name], "[^.].*") if (self.folder / name).is_dir() else []
        whole = [path for path in whole if path.parent == self.folder]
        copies = [path.name for path in whole]
        if parts:
            copies.append(f"{name}/")
        if len(copies) > 1:
            raise InputError(f"{self.folder} has the table {name} more than once: {', '.join(copies)}. Keep one.")
        if not parts and (self.folder / f"{name}{UNFINISHED}").exists():
            raise InputError(f"The download of {name} into {self.folder} is unfinished. Run `fbrun wrds pull` again.")
        return whole or parts

    def require(self, names: Sequence[str]) -> None:
        absent = [name for name in names if not self.files(name)]
        if absent:
            listed = "; ".join(f"{name} ({LAYOUTS[name].description})" for name in absent)
            raise InputError(
                f"{self.folder.resolve()} lacks these tables: {listed}. Name each export after its table, as in "
                f"{absent[0]}.csv, or run `fbrun wrds pull`. The folder is set with --set wrds.folder=DIR."
            )

    def read(
        self,
        name: str,
        *screens: Screen,
        more: Sequence[str] = (),
        needing: Sequence[str] = (),
        layout: Layout | None = None,
    ) -> pd.DataFrame:
        """A table with its layout's columns, those in `needing`, and any of those in `more` that it has.

        Screens see only the key columns, so that the rest of a dropped row is never converted.
        """
        self.require([name])
        layout = layout or LAYOUTS[name]
        layout = replace(
            layout, needed=" ".join([layout.needed, *needing]), optional=" ".join([layout.optional, *more])
        )
        lost = Counter[str]()
        parts = [self._part(path, layout, screens, lost) for path in self.files(name)]
        rows = pd.concat(parts, ignore_index=True) if len(parts) > 1 else parts[0]
        left = len(rows) + lost.total()
        self.inputs.ledger.start(layout.description, "rows read", left)
        for reason, number in lost.items():
            left -= number
            self.inputs.ledger.lose(layout.description, reason, number, left)
        return rows.astype({column: np.int64 for column in layout.key_columns if kind_of(column) == "id"})

    def keep(self, rows: pd.DataFrame, wanted: Any, name: str, reason: str) -> pd.DataFrame:
        return self.inputs.ledger.keep(rows, wanted, LAYOUTS[name].description, reason)

    def unique(self, rows: pd.DataFrame, key: list[str], name: str, first: Sequence[str] = ()) -> pd.DataFrame:
        """One row for each key. Which one depends on the values, and not on the order of the file."""
        repeated = rows[rows.duplicated(key, keep=False)]
        repeated = repeated.sort_values(list(dict.fromkeys([*first, *rows.columns])))
        spare = rows.index.isin(repeated.index[repeated.duplicated(key)])
        return self.keep(rows, ~spare, name, f"repeats a ({', '.join(key)})")

    def _part(self, path: Path, layout: Layout, screens: Sequence[Screen], lost: Counter[str]) -> pd.DataFrame:
        table = self.inputs.read(path, layout.required, only=layout.columns)
        present = [column for column in layout.columns if table.has(column)]
        for column in CODES.keys() & present:
            table.blank(column, CODES[column])
        keys = layout.key_columns
        rows = pd.DataFrame({name: _typed(table, name) for name in present if name in keys or name in layout.wanted})
        rules = [_one_of(name, values) for name, values in layout.wanted.items() if name in present]
        rules.append((f"no {' or '.join(keys)}", lambda rows: rows[keys].notna().all(axis=1)))
        for reason, stays in [*rules, *screens]:
            kept = rows[stays(rows)]
            lost[reason] += len(rows) - len(kept)
            rows = kept
        if len(rows) < len(table):
            table = table.select(rows.index.to_numpy())
        others = {name: _typed(table, name) for name in present if name not in rows}
        for column, cells in table.infinities.items():
            self.inputs.ledger.note(f"{path.name}: {cells:,} infinite values of {column} count as missing.")
        spare = [name for name in layout.wanted if name in rows and name not in layout.required]
        return pd.DataFrame({**rows.drop(columns=spare).reset_index(drop=True), **others}, copy=False)


def _one_of(column: str, values: Sequence[str]) -> Screen:
    return f"{column} is not {' or '.join(values)}", lambda rows: rows[column].isin(values) | rows[column].isna()


def _typed(table: Table, column: str) -> Any:
    match kind_of(column):
        case "date":
            return table.dates(column).dates
        case "text":
            return table.text(column).str.upper().str.removesuffix(".0")
        case "cusip":  # a spreadsheet drops leading zeros
            return table.text(column).str.upper().str.pad(8, fillchar="0").str[:8]
        case _:
            return table.numbers(column)
