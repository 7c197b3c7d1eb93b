"""What a model is fitted on: its predictors, and the scale of its outcomes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fbrun.base.arrays import Bools, Floats
from fbrun.base.limits import MOST_PREDICTORS, at_most, in_memory
from fbrun.base.settings import NO_COLUMN, OWN_PAST
from fbrun.base.threads import in_threads
from fbrun.data.panels.panel import Panel
from fbrun.data.panels.predictors import Predictors
from fbrun.data.store import Categories, Features, Recent, Scale, Store
from fbrun.walk.amounts import amounts_among
from fbrun.walk.filling import fill
from fbrun.walk.own_past import OwnPast

_REACH = 1  # sizes outside the range of its recent values, at which an outcome is clipped for training
_COLUMNS_AT_ONCE = 8  # a cache line of each row
_BYTES_A_CELL = 9  # a float, and whether it is missing


@dataclass(frozen=True)
class Prepared:
    """With a row for each of `inputs`."""

    inputs: pd.DataFrame
    chosen: Predictors
    horizon: int
    features: Features
    sizes: Floats | None  # NaN where a row has none
    recent: Recent | None  # if it was needed
    anchors: Floats | None  # what a model that learns changes starts from, if it has the outcome's past
    amounts: tuple[str, ...]  # the columns that were divided by the sizes

    def serves(self, inputs: pd.DataFrame, chosen: Predictors, horizon: int) -> bool:
        """Only the outcome's own past is laid out anew for each horizon."""
        return self.inputs is inputs and self.chosen is chosen and (horizon == self.horizon or not chosen.uses_history)

    @property
    def is_usable(self) -> Bools:
        usable = np.ones(len(self.inputs), bool) if self.recent is None else ~np.isnan(self.recent.latest)
        return usable if self.sizes is None else usable & ~np.isnan(self.sizes)

    def scaled(self, store: Store, learns_changes: bool) -> tuple[Store, int]:
        """The store in a model's units, and how many of its outcomes were clipped."""
        rows, recent = store.feature_row, self.recent
        shifts = self.anchors[rows] if self.anchors is not None and learns_changes else None
        if self.sizes is None and shifts is None:
            return store, 0
        scale = Scale(np.ones(len(rows)) if self.sizes is None else self.sizes[rows], shifts)
        actual, n_clipped = store.actual, 0
        if recent and self.chosen.per == OWN_PAST:
            # A size that happens to be tiny would make an ordinary outcome outweigh all the others.
            reach = _REACH * scale.sizes
            anchors = recent.latest if self.anchors is None else self.anchors
            low, high = np.minimum(recent.low, anchors)[rows], np.maximum(recent.high, anchors)[rows]
            actual = actual.clip(low - reach, high + reach)
            n_clipped = int(np.count_nonzero((np.abs(actual - store.actual) > 0) & (scale.sizes > 0)))
        actual = np.where(scale.sizes > 0, scale.applied(actual), np.nan)
        return replace(store, scale=scale, actual=actual, last_outcome=scale.applied(store.last_outcome)), n_clipped


def prepared(panel: Panel, inputs: pd.DataFrame, chosen: Predictors, horizon: int, jobs: int | None) -> Prepared:
    own_past = OwnPast(panel, inputs, horizon)
    recent = own_past.recent() if chosen.uses_history or chosen.per == OWN_PAST else None
    sizes = None
    if recent and chosen.per == OWN_PAST:
        sizes = recent.size
    elif chosen.per != NO_COLUMN:
        sizes = panel.numbers(chosen.per)[inputs.row]
        sizes = np.where(sizes > 0, sizes, np.nan)
    given = [name for name in map(panel.table.find, panel.given) if name in chosen.numbers]
    amounts: tuple[str, ...] = ()
    if sizes is not None:
        amounts = tuple(sorted({*given, *amounts_among(chosen.numbers, panel, inputs, sizes)}))

    names = (*chosen.labels, *(own_past.names if chosen.uses_history else ()))
    fix = "Name fewer with --predictors."
    at_most(MOST_PREDICTORS, len(names), "predictors", owner=panel.table.name, fix=fix)
    in_memory(_BYTES_A_CELL * len(inputs) * len(names), f"{len(inputs):,} rows of {len(names):,} predictors", fix)
    values, missing = np.empty((len(inputs), len(names))), np.empty((len(inputs), len(names)), bool)

    named, lagged = slice(len(chosen.numbers)), slice(len(chosen.numbers), None)
    _read(values[:, named], chosen.numbers, panel, inputs, jobs)
    anchors = None
    if recent and chosen.uses_history:
        anchors = recent.latest
        # A given forecast is a better place to start from than the latest outcome. As a predictor, it is a change.
        for place in reversed([chosen.numbers.index(name) for name in given]):
            anchors = np.where(np.isnan(values[:, place]), anchors, values[:, place])
            values[:, place] -= recent.latest
    if sizes is not None:
        for name in amounts:
            values[:, chosen.numbers.index(name)] /= np.where(sizes > 0, sizes, np.nan)
    # Not with `out=`: NumPy 2.4's isnan leaves most of a lone, strided column unwritten.
    missing[:, named] = np.isnan(values[:, named])
    if missing[:, named].any():
        fill(values[:, named], missing[:, named], panel, inputs, jobs)
    if chosen.uses_history:
        divisors = np.ones(len(inputs)) if sizes is None else sizes
        own_past.write(values[:, lagged], missing[:, lagged], divisors)

    categories = tuple(Categories.of(name, panel.table.text(name).iloc[inputs.row]) for name in chosen.categories)
    features = Features(names, values, missing, categories, n_from_history=len(names) - len(chosen.numbers))
    return Prepared(inputs, chosen, horizon, features, sizes, recent, anchors, amounts)


def _read(values: Floats, names: tuple[str, ...], panel: Panel, inputs: pd.DataFrame, jobs: int | None) -> None:
    rows = inputs.row.to_numpy()

    def read(start: int) -> None:
        columns = slice(start, start + _COLUMNS_AT_ONCE)
        values[:, columns] = np.array([panel.table.numbers(name, keep=False).take(rows) for name in names[columns]]).T

    in_threads(read, range(0, len(names), _COLUMNS_AT_ONCE), jobs)
