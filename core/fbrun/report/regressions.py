"""Estimates as journals set them: a column for each model, errors beneath, and the sample and effects at the foot."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import pandas as pd

from fbrun.contracts.estimate import ALL
from fbrun.contracts.exhibits import TextTable
from fbrun.contracts.findings import horizons_in_words
from fbrun.contracts.variant import Variant
from fbrun.formatting import label, whole
from fbrun.report.digits import Beneath, Digits
from fbrun.report.sample import Extent
from fbrun.report.words import SPECS, Words, capitalized, footnotes

_MOST_COLUMNS = 8
_MOST_SAMPLES = 3  # in one group, before their sizes are given as a range
_KEYS = ("forecaster", "horizon", "group", "versus", "spec", "term")
_Key = tuple[Any, ...]
_Line = dict[_Key, Any]  # an estimate for each column that has one


@dataclass(frozen=True)
class RegressionTable:
    words: Words
    beneath: Beneath
    extent: Extent
    lineup: Sequence[str]

    def by_forecaster(self, rows: pd.DataFrame) -> tuple[list[TextTable], list[str]]:
        """A column for each forecaster and horizon, in as many panels as a page's width calls for; and their notes."""
        keys = ["forecaster", "horizon"] if rows.horizon.nunique() > 1 else ["forecaster"]
        order = {name: place for place, name in enumerate(rows.forecaster.unique())}
        columns = sorted(set(rows[keys].itertuples(index=False, name=None)), key=lambda key: (order[key[0]], key[1:]))
        lines = _lines(rows, keys)
        empty = [column for column in columns if not any(_is_shown(line.get(column)) for line in lines)]
        columns = [column for column in columns if column not in empty]
        width = math.ceil(len(columns) / math.ceil(len(columns) / _MOST_COLUMNS))
        horizons = len({column[1:] for column in columns})
        if 1 < horizons <= _MOST_COLUMNS:  # keep a forecaster's horizons together
            width = _MOST_COLUMNS - _MOST_COLUMNS % horizons
        marks, notes = self._footnotes(lines, columns)
        panels = []
        for start in range(0, len(columns), width):
            shown = columns[start : start + width]
            panels.append(self._panel(lines, keys, shown, self._above(shown), marks[start : start + width], start))
        return panels, [*notes, *self._left_out(lines, empty)]

    def _above(self, columns: list[_Key]) -> list[list[Any]]:
        """The header's lines: the forecasters, any sweep's values, and any horizons."""
        variants = {str(name): name for name in self.lineup if isinstance(name, Variant)}
        names = []
        for forecaster, *_ in columns:
            variant = variants.get(forecaster)
            if variant:
                names.append((f"{label(variant.forecaster)}, by {label(variant.option)}", variant.value))
            else:
                names.append((label(forecaster), ""))
        above = [[(name, len(list(same))) for name, same in groupby(name for name, _ in names)]]
        if any(value for _, value in names):
            above.append([(value, len(list(same))) for (_, value), same in groupby(names)])
        if len(columns[0]) > 1:
            above.append([(f"h = {horizon}", 1) for _, horizon in columns])
        return above

    def _left_out(self, lines: list[_Line], columns: list[_Key]) -> Iterator[str]:
        """Why these columns, which would be empty, are not in the table."""
        horizons: dict[tuple[str, str], list[int]] = {}
        for column in columns:
            row = next(line[column] for line in lines if column in line)
            horizons.setdefault((row.forecaster, _without_advice(self.words.note(row))), []).append(row.horizon)
        for (forecaster, reason), own in horizons.items():
            yield f"There is no estimate for {label(forecaster)} at {horizons_in_words(own)}. {reason}"

    def by_spec(self, rows: pd.DataFrame) -> TextTable:
        """A column for each spec that gave an estimate."""
        columns = [(spec,) for spec in rows.spec[rows.status == "ok"].unique()]
        above = [[(capitalized(self.words.spec(spec)), 1) for (spec,) in columns]]
        lines = _lines(rows, ["spec"])
        marks, notes = self._footnotes(lines, columns)
        return replace(self._panel(lines, ["spec"], columns, above, marks, 0), notes=notes)

    def _footnotes(self, lines: list[_Line], columns: list[_Key]) -> tuple[list[str], list[str]]:
        remarks = [[self.words.note(line[column]) for line in lines if column in line] for column in columns]
        return footnotes([[_without_advice(remark) for remark in own] for own in remarks])

    def _panel(
        self,
        every_line: list[_Line],
        keys: list[str],
        columns: list[_Key],
        above: list[list[Any]],
        marks: list[str],
        start: int,
    ) -> TextTable:
        lines = [line for line in every_line if any(_is_shown(line.get(column)) for column in columns)]
        blocks = list(_blocks(lines, columns))
        stubs = self._stubs(lines, keys)
        body: list[list[str]] = []
        rules = set()
        for block in blocks:
            rules.add(len(body))
            for line in block:
                body += self._estimates(stubs[id(line)], line, columns)
            if len(blocks) > 1:
                body.append(_sizes(block, columns))
        rules.add(len(body))
        if len(blocks) == 1:
            body.append(_sizes(lines, columns))
        body += self._foot([[line[column] for line in lines if _is_shown(line.get(column))] for column in columns])
        if any(marks):
            body.append(["Notes", *marks])
        headers = [f"({start + place + 1})" for place in range(len(columns))]
        return TextTable(
            "",
            pd.DataFrame(body, columns=["", *headers]),
            numeric=frozenset(headers),
            above=[[("", 1), *line] for line in above],
            rules=frozenset(rules - {0, len(body)}),
        )

    def _stubs(self, lines: list[_Line], column_keys: list[str]) -> dict[int, str]:
        """What each line is, by its id: its term, and whatever else differs between lines."""
        firsts = [next(iter(line.values())) for line in lines]
        varies = {key for key in _KEYS if key not in column_keys and len({getattr(row, key) for row in firsts}) > 1}
        if len({(row.term, row.spec) for row in firsts}) == len({row.term for row in firsts}):
            varies.discard("spec")
        stubs = {}
        for line, row in zip(lines, firsts, strict=True):
            stub = self.words.heading(row.term, row.group)
            if row.versus:
                stub += f", against {label(row.versus)}"
            if "spec" in varies:
                stub += f" ({self.words.spec(row.spec)})"
            whose = [label(row.forecaster)] if "forecaster" not in column_keys else []
            if "horizon" in varies:
                whose.append(f"h = {row.horizon}")
            if row.group != ALL:
                whose.append(self.words.group(row.group, row.term))
            stubs[id(line)] = f"{', '.join(whose)}: {stub}" if whose else stub
        return stubs

    def _estimates(self, stub: str, line: _Line, columns: list[_Key]) -> Iterator[list[str]]:
        digits = Digits.of(list(line.values()), rescale=True)
        yield [stub + digits.unit, *(digits.starred(line.get(column)) for column in columns)]
        beneath = [digits.beneath(line.get(column), self.beneath) for column in columns]
        if any(beneath):
            yield ["", *beneath]

    def _foot(self, columns: list[list[Any]]) -> Iterator[list[str]]:
        fits = [{f"{row.adj_r2:z.3f}" for row in rows if pd.notna(row.adj_r2)} for rows in columns]
        if max(map(len, fits)) == 1:
            yield ["Adjusted R\N{SUPERSCRIPT TWO}", *("".join(fit) for fit in fits)]
        specs = [{row.spec for row in rows} for rows in columns]
        if not any(specs) or not all(len(own) <= 1 and own <= SPECS.keys() for own in specs):
            return
        features: dict[str, Callable[[str], bool]] = {
            "Weighted": lambda spec: spec == "weighted" and self.extent.has_weights,
            "Entity effects": lambda spec: SPECS[spec].entity_effects,
            "Time effects": lambda spec: SPECS[spec].time_effects and self.extent.is_panel,
        }
        for name, has in features.items():
            cells = ["".join("Yes" if has(spec) else "No" for spec in own) for own in specs]
            if self.extent.is_panel or "Yes" in cells:  # nobody expects effects of one series
                yield [name, *cells]


def _without_advice(note: str) -> str:
    """A paper's reader has no use for a flag. The diagnostics have the whole note."""
    first, *rest = note.split(". ")
    kept = [sentence for sentence in rest if " --" not in sentence]
    return note if kept == rest else ". ".join([first, *kept]).rstrip(".") + "."


def _is_shown(row: Any) -> bool:
    return row is not None and row.status == "ok"


def _lines(rows: pd.DataFrame, column_keys: list[str]) -> list[_Line]:
    """In the order in which they came, but with each group's together."""
    lines: dict[_Key, _Line] = {}
    for row in rows.itertuples():
        key = tuple(getattr(row, name) for name in _KEYS if name not in column_keys)
        lines.setdefault(key, {})[tuple(getattr(row, name) for name in column_keys)] = row
    together: dict[_Key, list[_Line]] = {}
    for line in lines.values():
        together.setdefault(_part(line), []).append(line)
    return [line for part in together.values() for line in part]


def _part(line: _Line) -> _Key:
    """Which group a line is of, and which forecaster and horizon unless those have columns."""
    column, row = next(iter(line.items()))
    return (row.group, row.forecaster, row.horizon) if column == (row.spec,) else (row.group,)


def _blocks(lines: list[_Line], columns: list[_Key]) -> Iterator[list[_Line]]:
    """Runs of lines that have the same rows and the same fit, and so come from one regression."""
    for _, of_part in groupby(lines, _part):
        part = list(of_part)
        blocks: list[list[_Line]] = []
        for line in part:
            if blocks and all(_agree(line.get(key), other.get(key)) for other in blocks[-1] for key in columns):
                blocks[-1].append(line)
            else:
                blocks.append([line])
        yield from blocks if len(blocks) <= _MOST_SAMPLES else [part]


def _agree(first: Any, second: Any) -> bool:
    if not (_is_shown(first) and _is_shown(second)):
        return True
    return whole(first.n) == whole(second.n) and not abs(first.adj_r2 - second.adj_r2) > 0


def _sizes(block: Sequence[_Line], columns: list[_Key]) -> list[str]:
    cells = ["Observations"]
    for column in columns:
        sizes = [line[column].n for line in block if _is_shown(line.get(column)) and pd.notna(line[column].n)]
        cells.append(" to ".join(dict.fromkeys(map(whole, (min(sizes), max(sizes))))) if sizes else "")
    return cells
