"""The walk-forward engine: from a panel and forecasters to out-of-sample forecasts."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from rich.progress import Progress

from fbrun.base.arrays import Floats, Ints
from fbrun.base.errors import InputError, NotApplicable
from fbrun.base.limits import in_memory
from fbrun.base.messages import count
from fbrun.base.selecting import rows_at
from fbrun.contracts.forecaster import Forecast, Forecaster
from fbrun.contracts.window import Window
from fbrun.data.calendar import Calendar
from fbrun.data.panels.panel import KEY, Panel
from fbrun.data.store import Features
from fbrun.walk.bounds import Tally, bounded
from fbrun.walk.cache.shelves import Cache
from fbrun.walk.calling import execution
from fbrun.walk.choosing import chosen_columns, holding_others
from fbrun.walk.filling import filled_features
from fbrun.walk.fitting import Workers, fit
from fbrun.walk.schedule import anchored, schedule
from fbrun.walk.tuning import Tuned

NO_AUTHOR = -1
_Roles = tuple[str, ...] | None  # a model's own inputs, or else the run's predictors
_log = logging.getLogger("fbrun")


class ForecasterFailed(Exception):
    """A forecaster crashed, so every cell that needs it has failed."""


class _Filled(NamedTuple):
    inputs: pd.DataFrame
    roles: _Roles
    features: Features


@dataclass
class Engine:
    panel: Panel
    models: Mapping[str, Forecaster]
    seed: int
    workers: Workers
    cache: Cache
    progress: Progress
    details: list[dict[str, Any]] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    fitted: Counter[str] = field(default_factory=Counter)  # windows, by forecaster
    reused: Counter[str] = field(default_factory=Counter)
    tallies: dict[_Roles, Tally] = field(default_factory=lambda: defaultdict(Tally))
    _done: dict[tuple[str, int], pd.DataFrame | Exception] = field(default_factory=dict)
    _windows: dict[int, tuple[pd.DataFrame, list[Window]]] = field(default_factory=dict)  # the latest horizon's
    _filled: _Filled | None = None

    @property
    def predictors(self) -> tuple[str, ...]:
        """The columns that models were trained on, if any were."""
        names: set[str] = set()
        for roles in self.tallies:
            names.update(self.panel.predictors if roles is None else map(self.panel.column, roles))
        return tuple(sorted(names))

    def notes(self) -> Iterator[str]:
        for roles, tally in self.tallies.items():
            for note in tally.notes(self.panel.dataset):
                yield f"Of {', '.join(roles)}: {note}" if roles else note
        for name, model in self.models.items():
            details = [each["details"] for each in self.details if each["forecaster"] == name]
            if isinstance(model, Tuned) and details:
                yield f"{name} was tuned in {count(len(details), 'window')}. Chosen most: {model.summary(details)}."

    def forecasts(self, name: str, horizon: int) -> pd.DataFrame:
        """The panel's rows that have a `forecast`. Raises whatever kept the forecaster from making any."""
        if name in self.panel.given:
            self.compute([name], horizon)
        if (name, horizon) not in self._done:
            raise LookupError(f"{name} was not run at horizon {horizon}. A test must declare that in its Needs.")
        result = self._done[name, horizon]
        if isinstance(result, Exception):
            raise result
        return result

    def compute(self, names: Iterable[str], horizon: int) -> None:
        pending = [name for name in names if (name, horizon) not in self._done]
        # Models with the same inputs share their windows, and variants of one model are fitted together.
        learners: dict[tuple[_Roles, Hashable], list[str]] = defaultdict(list)
        for name in pending:
            model = self.models.get(name)
            if model and model.trains and not model.components():
                learners[model.inputs(), execution(model)].append(name)
        for (roles, _), variants in sorted(learners.items(), key=lambda each: each[0][0] or ()):
            try:
                self._fit(variants, horizon, *self._learning_windows(horizon, roles))
            except NotApplicable as reason:  # the data lacks one of its inputs
                self._done |= {(name, horizon): NotApplicable(f"{name} cannot run. {reason}") for name in variants}
        for name in pending:
            if name in self.panel.given:
                rows = self.panel.rows(horizon)
                self._finish(name, horizon, rows, self.panel.given[name][rows.row], len(rows))
            elif (name, horizon) not in self._done:
                self._combine(name, horizon)

    def forget(self, names: Collection[str]) -> None:
        self.models = {name: model for name, model in self.models.items() if name not in names}
        self._done = {key: made for key, made in self._done.items() if key[0] not in names}

    def replay(self, name: str, horizon: int, rows: pd.DataFrame) -> pd.Series:
        """What the model that was in force at each row's `as_of` makes of that row, or NaN if none was."""
        model = self.models.get(name)
        if model is None or model.components():
            raise NotApplicable(f"{name} is not one model fitted here, so its earlier self cannot be asked again.")
        if not model.trains:
            return rows.forecast
        all_rows, windows = self._learning_windows(horizon, model.inputs())
        positions = pd.Index(all_rows.row).get_indexer(pd.Index(rows.row))
        cutoffs = pd.DatetimeIndex([window.cutoff for window in windows])
        in_force = np.where(rows.as_of.notna(), cutoffs.searchsorted(rows.as_of, side="right") - 1, -1)
        asked_again = []
        for number in np.unique(in_force[in_force >= 0]):
            window = windows[number]
            asked = np.sort(positions[in_force == number])
            asked_again.append(replace(window, _predict_ids=asked, _anchor=window.anchor))

        values = np.full(len(all_rows), np.nan)
        asked_again = self._limited(asked_again, all_rows, model.inputs(), Tally())
        for window, made in self._cached_or_fitted([name], asked_again):
            if made:
                values[window._predict_ids] = made[name].values
        return pd.Series(values[positions], rows.index)

    def _model_rows(self, horizon: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A model makes one forecast where several authors may have made theirs."""
        inputs, rows = self.panel.inputs(horizon), self.panel.rows(horizon)
        if self.panel.dataset.target:  # a history's rows are all among its inputs
            rows = rows_at(rows, np.flatnonzero(rows.row.isin(inputs.row)))
        return inputs, rows.assign(author=NO_AUTHOR).reset_index(drop=True)

    def _learning_windows(self, horizon: int, roles: _Roles) -> tuple[pd.DataFrame, list[Window]]:
        if horizon in self._windows and self._filled and self._filled.roles == roles:
            return self._windows[horizon]
        inputs, rows = self._model_rows(horizon)
        if self._filled is None or self._filled.inputs is not inputs or self._filled.roles != roles:
            self._filled, self._windows = None, {}  # first, so that one horizon's predictors are held at a time
            self._filled = _Filled(inputs, roles, filled_features(self.panel, inputs, self.workers.jobs, roles))
        features, tally = self._filled.features, self.tallies[roles]
        feature_row: Ints = pd.Index(inputs.row).get_indexer(pd.Index(rows.row))
        windows = self._trainable(schedule(self.panel, rows, features, feature_row, self.seed))
        if not all(model.accepts_missing for model in self.models.values() if model.trains and model.inputs() == roles):
            unused = features.missing[np.bincount(feature_row, minlength=len(inputs)) == 0]
            tally.filled[horizon] = int(np.count_nonzero(features.missing) - np.count_nonzero(unused))
        tally.bounded.pop(horizon, None)  # these windows may have been laid out before
        self._windows = {horizon: (rows, anchored(self._limited(windows, rows, roles, tally)))}
        return self._windows[horizon]

    def _limited(self, windows: list[Window], rows: pd.DataFrame, roles: _Roles, tally: Tally) -> list[Window]:
        dataset = self.panel.dataset
        windows = bounded(windows, self.panel, rows.row.to_numpy(), tally)
        chooses_columns = dataset.best_filled is not None or dataset.max_correlation is not None
        if not windows or roles is not None or not chooses_columns:
            return windows
        choices = [chosen_columns(window, dataset) for window in windows]
        tally.chosen[windows[0].horizon] = [tuple(compress(windows[0].predictors, chosen)) for chosen in choices]
        return list(map(holding_others, windows, choices))

    def _trainable(self, windows: list[Window]) -> list[Window]:
        return [window for window in windows if window.n_train >= self.panel.dataset.min_train]

    def _combine(self, name: str, horizon: int) -> None:
        """Run a forecaster whose predictors are other forecasters' forecasts, if it has any at all."""
        model = self.models[name]
        parts = tuple(model.components())
        self.compute(parts, horizon)
        _, rows = self._model_rows(horizon)
        values, key = np.empty((len(rows), len(parts))), pd.MultiIndex.from_frame(rows[KEY])
        try:
            for position, part in enumerate(parts):
                values[:, position] = self.forecasts(part, horizon).groupby(KEY).forecast.mean().reindex(key)
        except (NotApplicable, ForecasterFailed) as reason:
            self._done[name, horizon] = reason
            return
        complete = np.flatnonzero(~np.isnan(values).any(axis=1))
        features, usable = Features(parts, values, np.isnan(values)), rows_at(rows, complete).reset_index(drop=True)
        windows = schedule(self.panel, usable, features, complete, self.seed)
        self._fit([name], horizon, usable, anchored(self._trainable(windows) if model.trains else windows), len(rows))

    def _fit(
        self, names: Sequence[str], horizon: int, rows: pd.DataFrame, windows: list[Window], possible: int = 0
    ) -> None:
        in_memory(8 * len(rows) * (len(self._done) + len(names)), "The forecasts", "Run fewer forecasters at a time.")
        values = {name: np.full(len(rows), np.nan) for name in names}
        details: list[dict[str, Any]] = []
        label = f"{names[0]} and {len(names) - 1} more" if len(names) > 1 else str(names[0])
        task = self.progress.add_task(f"{label}, horizon {horizon}", total=len(windows))
        started = perf_counter()
        try:
            for window, forecasts in self._cached_or_fitted(names, windows):
                for name, forecast in forecasts.items():
                    values[name][window._predict_ids[0] : window._predict_ids[-1] + 1] = forecast.values
                    if forecast.details:
                        where = {"forecaster": name, "horizon": horizon, "cutoff": Calendar.label(window.cutoff)}
                        details.append({**where, "details": dict(forecast.details)})
                self.progress.advance(task, len(forecasts) / len(names))
        except InputError:
            raise
        except Exception as error:
            self._recover(names, horizon, rows, windows, error)
            return
        finally:
            self.seconds[label] += perf_counter() - started
            self.progress.remove_task(task)
        self.details += sorted(details, key=lambda each: (each["cutoff"], names.index(each["forecaster"])))
        attempted = sum(window.n_predict for window in windows)
        for name in names:
            self._finish(name, horizon, rows, values.pop(name), attempted, possible)

    def _cached_or_fitted(
        self, names: Sequence[str], windows: Sequence[Window]
    ) -> Iterator[tuple[Window, dict[str, Forecast]]]:
        lacking: dict[tuple[str, ...], list[Window]] = defaultdict(list)
        for window in windows:
            found = self.cache.load(set(names), window)
            self.reused.update(found.keys())
            yield window, found
            if len(found) < len(names):
                lacking[tuple(name for name in names if name not in found)].append(window)
        for wanted, unfitted in lacking.items():
            for batch in fit([self.models[name] for name in wanted], unfitted, self.workers):
                made = {window: dict(zip(wanted, forecasts, strict=True)) for window, forecasts in batch}
                self.cache.save(made)
                self.fitted.update({name: len(made) for name in wanted if self.models[name].trains})
                yield from made.items()

    def _recover(
        self, names: Sequence[str], horizon: int, rows: pd.DataFrame, windows: list[Window], error: Exception
    ) -> None:
        if len(names) > 1:  # one variant's crash must not take the others with it
            for name in names:
                self._fit([name], horizon, rows, windows)
        elif isinstance(error, NotApplicable):
            self._done[names[0], horizon] = error
        else:
            _log.warning("%s failed", names[0], exc_info=error)
            self._done[names[0], horizon] = ForecasterFailed(f"{names[0]} failed: {type(error).__name__}: {error}")

    def _finish(
        self, name: str, horizon: int, rows: pd.DataFrame, values: Floats, attempted: int, possible: int = 0
    ) -> None:
        ledger, stage = self.panel.ledger, f"{name}, horizon {horizon}"
        possible, least = max(possible, len(rows)), self.panel.dataset.min_train
        chosen = np.flatnonzero(~np.isnan(values))
        made = rows_at(rows.assign(forecast=pd.Series(values, rows.index, copy=False)), chosen)
        ledger.start(stage, "possible forecasts", possible)
        ledger.lose(stage, "a component made no forecast", possible - len(rows), len(rows))
        ledger.lose(stage, f"fewer than {least} training rows", len(rows) - attempted, attempted)
        ledger.lose(stage, "no forecast made", attempted - len(made), len(made))
        if len(made):
            self._done[name, horizon] = made
        else:
            why = self._why_no_forecast(rows, possible, attempted)
            self._done[name, horizon] = NotApplicable(f"{name} has no forecast at horizon {horizon}{why}")

    def _why_no_forecast(self, rows: pd.DataFrame, possible: int, attempted: int) -> str:
        panel = self.panel
        if not possible:
            return f": the data has no such row whose outcome was unknown at its origin.{panel.hint_at_horizons()}"
        if len(rows) and not rows.actual.count():
            return f": no row has a known {panel.outcome_column} to train on. Check that column, and its dates."
        if len(rows) and not attempted:
            return f": no window has {panel.dataset.min_train} training rows. Lower --min-train, or lengthen --window."
        return "."
