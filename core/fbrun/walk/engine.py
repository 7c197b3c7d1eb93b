"""The walk-forward engine: from a panel and forecasters to out-of-sample forecasts."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from rich.progress import Progress

from fbrun.base.arrays import Floats
from fbrun.base.errors import InputError, NotApplicable
from fbrun.base.limits import in_memory
from fbrun.base.messages import count
from fbrun.base.selecting import rows_at
from fbrun.contracts.forecaster import Forecast, Forecaster
from fbrun.contracts.window import Window
from fbrun.data.calendar import label
from fbrun.data.panels.panel import KEY, Panel
from fbrun.data.panels.predictors import AS_THE_RUN, Choice
from fbrun.data.store import Features
from fbrun.walk.cache.shelves import Cache
from fbrun.walk.calling import does_work, execution
from fbrun.walk.coefficients import Coefficients
from fbrun.walk.fitting import Workers, fit
from fbrun.walk.planning import Plan, Planner, Recipe
from fbrun.walk.swapping import predictor_names, with_swaps
from fbrun.walk.tuning import Tuned

_log = logging.getLogger("fbrun")


class ForecasterFailed(Exception):
    """A forecaster crashed, so every cell that needs it has failed."""


@dataclass
class Engine:
    panel: Panel
    models: Mapping[str, Forecaster]
    seed: int
    workers: Workers
    cache: Cache
    progress: Progress
    choices: Mapping[str, Choice] = field(default_factory=dict)  # of the forecasters that have their own
    details: list[dict[str, Any]] = field(default_factory=list)
    coefficients: list[Coefficients] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    fitted: Counter[str] = field(default_factory=Counter)  # windows, by forecaster
    reused: Counter[str] = field(default_factory=Counter)
    on_fitted: Callable[[Sequence[str], Iterable[Window]], None] | None = None
    _done: dict[tuple[str, int], pd.DataFrame | Exception] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.planner = Planner(self.panel, self.seed, self.workers.jobs)

    @property
    def predictors(self) -> tuple[str, ...]:
        return self.planner.predictors

    def notes(self) -> Iterator[str]:
        yield from self.planner.notes()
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
        for recipe, variants in self.learners(pending):
            try:
                self._fit(variants, horizon, self.planner.for_learning(horizon, recipe))
            except NotApplicable as reason:  # the data lacks one of its inputs
                self._done |= {(name, horizon): NotApplicable(f"{name} cannot run. {reason}") for name in variants}
        for name in pending:
            if name in self.panel.given:
                rows = self.panel.rows(horizon)
                self._finish(name, horizon, Plan(rows, [], len(rows), ""), self.panel.given[name][rows.row], len(rows))
            elif (name, horizon) not in self._done:
                try:
                    plan = self._plan_to_combine(name, horizon)
                except (NotApplicable, ForecasterFailed) as reason:
                    self._done[name, horizon] = reason
                else:
                    self._fit([name], horizon, plan)

    def learners(self, names: Iterable[str]) -> list[tuple[Recipe, list[str]]]:
        """Those that train on the data, in groups that are fitted together. Groups that share windows are adjacent."""
        groups: dict[tuple[Recipe, Hashable], list[str]] = defaultdict(list)
        for name in names:
            model = self.models.get(name)
            if model and model.trains and not model.components():
                groups[self._recipe(name), execution(model)].append(name)
        by_recipe = [(recipe, variants) for (recipe, _), variants in groups.items()]
        return sorted(by_recipe, key=lambda group: (str(group[0].choice), group[0][1:]))

    def forget(self, names: Collection[str]) -> None:
        self.models = {name: model for name, model in self.models.items() if name not in names}
        self._done = {key: made for key, made in self._done.items() if key[0] not in names}

    def replay(self, name: str, horizon: int, rows: pd.DataFrame) -> pd.Series:
        """What the model that was in force at each row's `as_of` makes of that row, or NaN if none was."""
        model = self.models.get(name)
        if model is None or model.components():
            raise NotApplicable(f"The forecasts of {name} are not from one model fitted here, so cannot be replayed.")
        if not model.trains:
            return rows.forecast
        recipe = self._recipe(name)
        plan = self.planner.for_learning(horizon, recipe)
        positions = pd.Index(plan.rows.row).get_indexer(pd.Index(rows.row))
        cutoffs = pd.DatetimeIndex([window.cutoff for window in plan.windows])
        in_force = np.where(rows.as_of.notna(), cutoffs.searchsorted(rows.as_of, side="right") - 1, -1)
        asked_again = [
            self.planner.asked_again(plan, recipe, plan.windows[number], np.sort(positions[in_force == number]))
            for number in np.unique(in_force[in_force >= 0])
        ]
        values = np.full(len(plan.rows), np.nan)
        for window, made in self._cached_or_fitted([name], asked_again):
            if made:
                values[window._predict_ids] = made[name].values
        return pd.Series(plan.in_units(values)[positions], rows.index)

    def swapped(self, name: str, horizon: int) -> pd.DataFrame:
        """By place in the table, some rows' forecasts with each predictor in turn taken from another row."""
        model = self.models.get(name)
        if model is None:
            raise NotApplicable(f"The forecasts of {name} were made elsewhere, so what they relied on is unknown.")
        self.forecasts(name, horizon)  # raises if there are none
        learns = model.trains and not model.components()
        plan = (
            self.planner.for_learning(horizon, self._recipe(name)) if learns else self._plan_to_combine(name, horizon)
        )
        names = list(predictor_names(plan.windows[0]))
        if not names or not plan.windows[-1].n_train:
            raise NotApplicable(f"{name} has no predictors to swap.")
        parts = []
        for window, made in self._cached_or_fitted([name], with_swaps(plan.windows)):
            if made:
                values = plan.in_units(np.asarray(made[name].values), window._predict_ids).reshape(-1, len(names))
                parts.append(pd.DataFrame(values, plan.rows.row.to_numpy()[window._predict_ids[:: len(names)]], names))
        return pd.concat(parts).sort_index(kind="stable")

    def _recipe(self, name: str) -> Recipe:
        return Recipe.of(self.models[name], self.choices.get(name, AS_THE_RUN))

    def _plan_to_combine(self, name: str, horizon: int) -> Plan:
        model = self.models[name]
        parts = tuple(model.components())
        self.compute(parts, horizon)
        rows = self.planner.model_rows(horizon)
        values = np.empty((len(rows), len(parts)))
        for position, part in enumerate(parts):
            means = self.forecasts(part, horizon).groupby(KEY).forecast.mean()
            values[:, position] = means.reindex(pd.MultiIndex.from_frame(rows[KEY]))
        return self.planner.for_combining(horizon, rows, Features(parts, values, np.isnan(values)), model.trains)

    def _fit(self, names: Sequence[str], horizon: int, plan: Plan) -> None:
        n_rows = len(plan.rows)
        in_memory(8 * n_rows * (len(self._done) + len(names)), "The forecasts", "Run fewer forecasters at a time.")
        values = {name: np.full(n_rows, np.nan) for name in names}
        details: list[dict[str, Any]] = []
        coefficients = []
        title = f"{names[0]} and {len(names) - 1} more" if len(names) > 1 else str(names[0])
        task = self.progress.add_task(f"{title}, horizon {horizon}", total=len(plan.windows))
        started = perf_counter()
        try:
            for window, forecasts in self._cached_or_fitted(names, plan.windows):
                cutoff, predictors = window.cutoff, window.predictors
                for name, forecast in forecasts.items():
                    values[name][window._predict_ids[0] : window._predict_ids[-1] + 1] = forecast.values
                    if forecast.details:
                        where = {"forecaster": name, "horizon": horizon, "cutoff": label(cutoff)}
                        details.append({**where, "details": dict(forecast.details)})
                    if forecast.coefficients is not None:
                        coefficients.append(Coefficients(name, horizon, cutoff, predictors, forecast.coefficients))
                self.progress.advance(task, len(forecasts) / len(names))
        except InputError:
            raise
        except Exception as error:
            self._recover(names, horizon, plan, error)
            return
        finally:
            self.seconds[title] += perf_counter() - started
            self.progress.remove_task(task)
        order = {name: place for place, name in enumerate(names)}
        self.details += sorted(details, key=lambda each: (each["cutoff"], order[each["forecaster"]]))
        self.coefficients += sorted(coefficients, key=lambda each: order[each.forecaster])
        attempted = sum(window.n_predict for window in plan.windows)
        for name in names:
            self._finish(name, horizon, plan, plan.in_units(values.pop(name)), attempted)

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
                self.fitted.update({name: len(made) for name in wanted if does_work(self.models[name])})
                if self.on_fitted:
                    self.on_fitted(wanted, made)
                yield from made.items()

    def _recover(self, names: Sequence[str], horizon: int, plan: Plan, error: Exception) -> None:
        if len(names) > 1:  # one variant's crash must not take the others with it
            for name in names:
                self._fit([name], horizon, plan)
        elif isinstance(error, NotApplicable):
            self._done[names[0], horizon] = error
        else:
            _log.warning("%s failed", names[0], exc_info=error)
            self._done[names[0], horizon] = ForecasterFailed(f"{names[0]} failed: {type(error).__name__}: {error}")

    def _finish(self, name: str, horizon: int, plan: Plan, values: Floats, attempted: int) -> None:
        ledger, stage = self.panel.ledger, f"{name}, horizon {horizon}"
        rows, possible, least = plan.rows, plan.possible, self.panel.dataset.min_train
        chosen = np.flatnonzero(~np.isnan(values))
        made = rows_at(rows.assign(forecast=pd.Series(values, rows.index, copy=False)), chosen)
        ledger.start(stage, "possible forecasts", possible)
        ledger.lose(stage, plan.why_fewer, possible - len(rows), len(rows))
        ledger.lose(stage, f"fewer than {least} training rows", len(rows) - attempted, attempted)
        ledger.lose(stage, "no forecast made", attempted - len(made), len(made))
        if len(made):
            self._done[name, horizon] = made
        else:
            why = self._why_no_forecast(plan, attempted)
            self._done[name, horizon] = NotApplicable(f"{name} has no forecast at horizon {horizon}{why}")

    def _why_no_forecast(self, plan: Plan, attempted: int) -> str:
        panel, rows = self.panel, plan.rows
        if not plan.possible:
            return f": the data has no such row whose outcome was unknown at its origin.{panel.hint_at_horizons()}"
        if rows.empty:
            return f": in every row, {plan.why_fewer}."
        if not rows.actual.count():
            return f": no row has a known {panel.outcome_column} to train on. Check that column, and its dates."
        if not attempted:
            return f": no window has {panel.dataset.min_train} training rows. Lower --min-train, or lengthen --window."
        return "."
