"""How long all of a study's fits will take, from a trial of each model on one window."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from time import perf_counter

from rich.progress import Progress, TaskID

from fbrun.contracts.window import Window
from fbrun.walk.calling import is_costly
from fbrun.walk.engine import Engine
from fbrun.walk.fitting import fit, side_by_side

_WORTH_SHOWING = 60  # seconds


@dataclass
class Timetable:
    progress: Progress
    seconds: float = 0
    _pace: dict[tuple[str, int], float] = field(default_factory=dict)  # seconds a training row, by name and horizon
    _task: TaskID | None = None

    def expect(self, engine: Engine, names: Iterable[str], horizon: int) -> None:
        engine.on_fitted = self._advance
        new = [name for name in names if (name, horizon) not in self._pace]
        for recipe, variants in engine.learners(new):
            models = [engine.models[name] for name in variants]
            if not is_costly(models[0]):
                continue
            windows = engine.planner.for_learning(horizon, recipe).windows
            lacking = [window for window in windows if len(engine.cache.load(set(variants), window)) < len(variants)]
            pace = 0.0
            if lacking:
                list(fit(models[:1], windows[:1], engine.workers))  # the first fit also imports and compiles
                typical, started = lacking[len(lacking) // 2], perf_counter()
                list(fit(models, [typical], engine.workers))
                pace = (perf_counter() - started) / typical.n_train / side_by_side(models[0], lacking, engine.workers)
            self._pace |= {(name, horizon): pace / len(variants) for name in variants}
            self.seconds += pace * sum(window.n_train for window in lacking)

    def show(self) -> None:
        """As a bar, and in a line for logs, where there are no bars."""
        if self.seconds > _WORTH_SHOWING:
            self.progress.console.print(f"Fitting will take about {round(self.seconds / 60):,} min.", highlight=False)
            self._task = self.progress.add_task("all fits", total=100)

    def _advance(self, names: Sequence[str], windows: Iterable[Window]) -> None:
        if self._task is not None:
            done = sum(self._pace.get((name, each.horizon), 0) * each.n_train for each in windows for name in names)
            self.progress.advance(self._task, 100 * done / self.seconds)
