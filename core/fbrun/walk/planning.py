"""From a panel to the windows that one kind of model is fitted on."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from fbrun.base.arrays import Floats, Ints
from fbrun.base.messages import some_of
from fbrun.base.selecting import rows_at
from fbrun.base.settings import OWN_PAST
from fbrun.contracts.forecaster import Forecaster
from fbrun.contracts.window import Window
from fbrun.data.panels.panel import Panel
from fbrun.data.panels.predictors import Choice
from fbrun.data.store import Coding, Features, Scale
from fbrun.walk.bounds import Tally, bounded
from fbrun.walk.categories import with_categories
from fbrun.walk.choosing import chosen_columns, holding_others
from fbrun.walk.preparing import Prepared, prepared
from fbrun.walk.schedule import anchored, schedule, stored

NO_AUTHOR = -1


class Recipe(NamedTuple):
    """Models with the same recipe share their windows."""

    choice: Choice
    learns_changes: bool
    accepts_categories: bool
    accepts_missing: bool

    @classmethod
    def of(cls, model: Forecaster, own: Choice) -> "Recipe":
        choice = own if model.inputs() is None else Choice(roles=model.inputs())
        return cls(choice, model.learns_changes, model.accepts_categories, model.accepts_missing)


@dataclass(frozen=True)
class Plan:
    rows: pd.DataFrame
    windows: list[Window]
    possible: int  # rows, before those that cannot be forecast were left out
    why_fewer: str
    scale: Scale | None = None

    def in_units(self, forecasts: Floats, ids: Ints | slice = slice(None)) -> Floats:
        return forecasts if self.scale is None else self.scale.undone(forecasts, ids)


@dataclass
class Planner:
    panel: Panel
    seed: int
    jobs: int | None
    tallies: dict[Choice, Tally] = field(default_factory=lambda: defaultdict(Tally))
    _prepared: Prepared | None = None  # the latest only, so that one set of predictors is held at a time
    _latest: tuple[int, Recipe, Plan] | None = None

    @property
    def predictors(self) -> tuple[str, ...]:
        """The columns that models were trained on, if any were."""
        return tuple(sorted({name for choice in self.tallies for name in self.panel.chosen_predictors(choice).columns}))

    def notes(self) -> Iterator[str]:
        for choice, tally in self.tallies.items():
            for note in tally.notes(self.panel.dataset):
                yield f"Of {choice}: {note}" if str(choice) else note

    def release(self) -> None:
        self._prepared = self._latest = None

    def model_rows(self, horizon: int) -> pd.DataFrame:
        """A model makes one forecast where several authors may have made theirs."""
        rows = self.panel.rows(horizon)
        if self.panel.dataset.author:
            rows = rows_at(rows, np.flatnonzero(rows.row.isin(self.panel.inputs(horizon).row)))
        return rows.assign(author=NO_AUTHOR).reset_index(drop=True)

    def for_learning(self, horizon: int, recipe: Recipe) -> Plan:
        if self._latest is None or self._latest[:2] != (horizon, recipe):
            self._latest = None
            self._latest = horizon, recipe, self._laid_out(horizon, recipe)
        return self._latest[2]

    def for_combining(self, horizon: int, rows: pd.DataFrame, parts: Features, trains: bool) -> Plan:
        """For a model whose predictors, if it has any, are other forecasters' forecasts for these rows."""
        complete = np.flatnonzero(~parts.missing.any(axis=1))
        usable = rows_at(rows, complete).reset_index(drop=True)
        windows = schedule(self.panel, stored(self.panel, usable, parts, complete, horizon), self.seed)
        windows = anchored(self._trainable(windows) if trains else windows)
        return Plan(usable, windows, len(rows), "a component made no forecast")

    def asked_again(self, plan: Plan, recipe: Recipe, window: Window, ids: Ints) -> Window:
        """The same fit, with other rows to predict. They may have gaps that the window's own did not."""
        again = replace(window, _predict_ids=ids, _anchor=window.anchor, _coding=Coding())
        (again,) = self._limited([again], plan.rows, recipe, Tally())
        return again

    def _laid_out(self, horizon: int, recipe: Recipe) -> Plan:
        panel, inputs, rows = self.panel, self.panel.inputs(horizon), self.model_rows(horizon)
        chosen = panel.chosen_predictors(recipe.choice)
        if self._prepared is None or not self._prepared.serves(inputs, chosen, horizon):
            self._prepared = None
            self._prepared = prepared(panel, inputs, chosen, horizon, self.jobs)
        ready, tally, possible = self._prepared, self.tallies[recipe.choice], len(rows)
        feature_row: Ints = pd.Index(inputs.row).get_indexer(pd.Index(rows.row))
        usable = np.flatnonzero(ready.is_usable[feature_row])
        rows, feature_row = rows_at(rows, usable).reset_index(drop=True), feature_row[usable]

        store = stored(panel, rows, ready.features, feature_row, horizon)
        store, tally.clipped[horizon] = ready.scaled(store, recipe.learns_changes)
        tally.scaling |= dict.fromkeys(_about_scale(ready))
        if not recipe.accepts_missing:
            tally.filled[horizon] = int(np.count_nonzero(ready.features.missing[:, : len(chosen.numbers)][feature_row]))
        tally.bounded.pop(horizon, None)  # these windows may have been laid out before
        windows = self._limited(self._trainable(schedule(panel, store, self.seed)), rows, recipe, tally)
        needs_past = chosen.uses_history or chosen.per == OWN_PAST
        reasons = ["no recent outcome"] if needs_past else []
        if ready.sizes is not None and chosen.per != OWN_PAST:
            reasons.append(f"{chosen.per} is missing or not positive")
        return Plan(rows, anchored(windows), possible, ", or ".join(reasons), store.scale)

    def _limited(self, windows: list[Window], rows: pd.DataFrame, recipe: Recipe, tally: Tally) -> list[Window]:
        dataset = self.panel.dataset
        windows = bounded(windows, self.panel, rows.row.to_numpy(), tally)
        chooses_columns = dataset.best_filled is not None or dataset.max_correlation is not None
        if windows and recipe.choice.roles is None and chooses_columns:
            choices = [chosen_columns(window, dataset) for window in windows]
            names = windows[0].predictors
            tally.chosen[windows[0].horizon] = [tuple(compress(names, chosen)) for chosen in choices]
            windows = list(map(holding_others, windows, choices))
        return [with_categories(window, as_codes=recipe.accepts_categories) for window in windows]

    def _trainable(self, windows: list[Window]) -> list[Window]:
        return [window for window in windows if window.n_train >= self.panel.dataset.min_train]


def _about_scale(ready: Prepared) -> Iterator[str]:
    chosen = ready.chosen
    if ready.sizes is None:
        return
    size = "the entity's own recent size" if chosen.per == OWN_PAST else chosen.per
    yield f"Models are fitted on outcomes divided by {size}. Forecasts are in the outcome's units."
    if chosen.numbers:
        others = [name for name in chosen.numbers if name not in ready.amounts]
        divided, kept = (some_of(list(names), 8) if names else "none" for names in (ready.amounts, others))
        yield f"Predictors divided by that size too: {divided}. Left as they are: {kept}. --amounts says which."
