"""Whom and when a regression's rows are about. A grid's forecasters share it, and all that follows from it alone."""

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
_Made = TypeVar("_Made")
_REMEMBERED = 3
_recent: dict[bytes, "Layout"] = {}


@dataclass(frozen=True, eq=False)
class Layout:
    shape: Shape
    entity: Ints
    time: Ints  # period numbers, so that lags follow the calendar
    origin: np.ndarray
    layer: np.ndarray  # stacked regressions share their clusters but not their effects
    group: np.ndarray
    _made: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.time)

    def once(self, make: Callable[..., _Made], *arguments: Hashable) -> _Made:
        """make(self, *arguments), which is kept for the next regression on these rows."""
        if (key := (make, *arguments)) not in self._made:
            self._made[key] = make(self, *arguments)
        made: _Made = self._made[key]
        return made

    def take(self, rows: Ints) -> "Layout":
        columns = self.entity, self.time, self.origin, self.layer, self.group
        return Layout(self.shape, *(column.take(rows) for column in columns))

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
        return np.unique(self.time)


def _labels(layout: Layout, name: Effect, layers: int) -> Labels:
    values = getattr(layout, name)
    return Labels(values if layers == 1 else values * layers + layout.layer)


def _members(layout: Layout, group: int) -> Ints:
    return np.flatnonzero(layout.group == group)


def layout_of(rows: pd.DataFrame, grouped: bool, kept: Bools) -> Layout:
    """Of the `kept` rows. The last few are remembered by content."""
    names = ["entity", "author", "time", "origin", "actual", *["layer"] * ("layer" in rows), *["group"] * grouped]
    columns = {name: as_numbers(rows[name]) for name in names}
    digest = xxh3_128(kept.tobytes())
    for name, values in columns.items():
        digest.update(f"{name} {values.dtype}".encode())
        digest.update(np.ascontiguousarray(values).view(np.uint8).data)
    layout = _recent.pop(digest.digest(), None)
    if layout is None:
        shape, unit = shape_of(rows)
        entity, origin = (pd.factorize(columns[name], sort=True)[0] for name in (unit, "origin"))
        # Narrow, since each influence check copies them.
        layer, group = (columns.get(name, np.zeros(len(rows))).astype(np.int16) for name in ("layer", "group"))
        time, origin = columns["time"].astype(np.int64), origin.astype(np.int32)
        layout = Layout(shape, entity, time, origin, layer, group).take(np.flatnonzero(kept))
    _recent[digest.digest()] = layout
    for old in list(_recent)[:-_REMEMBERED]:
        _recent.pop(old, None)
    return layout
