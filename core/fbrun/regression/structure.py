"""The layout of a regression: each row's entity, period and group.

A grid's forecasters usually have the same layout, so whatever depends on it alone is computed once.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd
from xxhash import xxh3_128

from fbrun.base.arrays import Bools, Ints
from fbrun.data.shape import Shape, as_numbers, shape_of
from fbrun.regression.labels import Labels

Effect = Literal["entity", "time"]
_Result = TypeVar("_Result")
_REMEMBERED = 3
_MANY_ROWS = 1_000_000  # from here on, memory is dearer than the time that remembering saves
_recent: dict[bytes, "Layout"] = {}


@dataclass(frozen=True, eq=False)
class Layout:
    shape: Shape
    entity: Ints
    time: Ints  # period numbers, so that lags follow the calendar
    origin: np.ndarray
    layer: np.ndarray  # stacked regressions share their clusters but not their effects
    group: np.ndarray
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.time)

    def once(self, compute: Callable[..., _Result], *arguments: Hashable) -> _Result:
        """compute(self, *arguments), which is kept for the next regression on these rows."""
        key = (compute, *arguments)
        if key not in self._cache:
            self._cache[key] = compute(self, *arguments)
        result: _Result = self._cache[key]
        return result

    def lighten(self) -> None:
        """If there are many rows, let go of what `once` has kept. Each spec adds some hundred bytes a row."""
        if len(self) > _MANY_ROWS:
            self._cache.clear()

    def take(self, rows: Ints) -> "Layout":
        return Layout(
            shape=self.shape,
            entity=self.entity.take(rows),
            time=self.time.take(rows),
            origin=self.origin.take(rows),
            layer=self.layer.take(rows),
            group=self.group.take(rows),
        )

    def clusters(self, name: Effect) -> Labels:
        return self.once(_labels, name, 1)

    def effect(self, name: Effect) -> Labels:
        return self.once(_labels, name, self.layers)

    def members(self, group: int) -> Ints:
        return self.once(_members, group)

    @cached_property
    def layers(self) -> int:
        return int(self.layer.max(initial=0)) + 1

    @cached_property
    def periods(self) -> Ints:
        periods = np.empty(len(self.clusters("time")), np.int64)
        periods[self.clusters("time").codes] = self.time
        return periods


def _labels(layout: Layout, name: Effect, layers: int) -> Labels:
    values = getattr(layout, name)
    return Labels(values if layers == 1 else values * layers + layout.layer)


def _members(layout: Layout, group: int) -> Ints:
    return np.flatnonzero(layout.group == group)


def layout_of(rows: pd.DataFrame, grouped: bool, kept: Bools) -> Layout:
    """The layout of the `kept` rows. The last few layouts are remembered by their content."""
    names = ["entity", "author", "time", "origin", "actual"]
    if "layer" in rows:
        names.append("layer")
    if grouped:
        names.append("group")
    columns = {name: as_numbers(rows[name]) for name in names}
    digest = xxh3_128(kept.tobytes())
    for name, values in columns.items():
        digest.update(f"{name} {values.dtype}".encode())
        digest.update(np.ascontiguousarray(values).view(np.uint8).data)
    key = digest.digest()

    layout = _recent.pop(key, None)
    for age, (old_key, old) in enumerate(reversed(list(_recent.items())), start=1):
        if age >= _REMEMBERED or len(old) > _MANY_ROWS:
            _recent.pop(old_key, None)
    if layout is None:
        layout = _new_layout(rows, columns)
        if not kept.all():
            layout = layout.take(np.flatnonzero(kept))
    _recent[key] = layout
    return layout


def _new_layout(rows: pd.DataFrame, columns: dict[str, np.ndarray]) -> Layout:
    shape, unit = shape_of(rows)
    zeros = np.zeros(len(rows))
    # The types are narrow where they can be, since each influence check copies these columns.
    return Layout(
        shape=shape,
        entity=pd.factorize(columns[unit], sort=True)[0],
        time=columns["time"].astype(np.int64),
        origin=pd.factorize(columns["origin"], sort=True)[0].astype(np.int32),
        layer=columns.get("layer", zeros).astype(np.int16),
        group=columns.get("group", zeros).astype(np.int16),
    )
