"""Whether forecasts made up to a date move when everything after it changes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pandas as pd
from rich.progress import Progress

from fbrun.base.errors import NotApplicable
from fbrun.base.settings import months
from fbrun.contracts.forecaster import Forecaster
from fbrun.data import calendar
from fbrun.data.panels.panel import KEY, Panel
from fbrun.runner.job import Job
from fbrun.tools.auditing.futures import scrambled, truncated
from fbrun.walk.engine import Engine, ForecasterFailed

_TOLERANCE = 1e-6  # of the forecasts' standard deviation: more than rounding, and far less than any leak
_GPU_MARGIN = 5  # times the largest difference between two identical runs
CLEAN = "unchanged"
COLUMNS = ["forecaster", "date", "future", "compared", "moved", "largest", "verdict"]


@dataclass
class Trial:
    job: Job
    progress: Progress
    problems: dict[str, str] = field(default_factory=dict)

    @property
    def models(self) -> list[str]:
        return [name for name in self.job.lineup if name not in self.job.data.panel.given]

    @cached_property
    def engine(self) -> Engine:
        return self._run(self.job.data.panel)

    @cached_property
    def baseline(self) -> dict[str, pd.Series]:
        return self.forecasts(self.engine)

    @cached_property
    def _repeat(self) -> dict[str, pd.Series]:
        return self.forecasts(self._run(self.job.data.panel))

    def _run(self, panel: Panel) -> Engine:
        engine = self.job.engine(panel, self.progress)
        for horizon in self.job.plan.horizons:
            engine.compute(self.models, horizon)
        return engine

    def forecasts(self, engine: Engine) -> dict[str, pd.Series]:
        """Each model's forecasts, by horizon, entity, origin and target. One that has none is left out."""
        found: dict[str, list[pd.Series]] = {}
        for name in self.models:
            for horizon in self.job.plan.horizons:
                try:
                    rows = engine.forecasts(name, horizon)
                except NotApplicable as reason:
                    self.problems.setdefault(name, str(reason))
                except ForecasterFailed as failure:
                    self.problems[name] = str(failure)
                else:
                    rows = rows.assign(entity=engine.panel.entities[rows.entity])
                    found.setdefault(name, []).append(rows.set_index(["horizon", *KEY]).forecast)
        return {name: pd.concat(parts) for name, parts in found.items()}

    def dates(self) -> list[pd.Timestamp]:
        """Two origins, late enough for every model, and if possible with later ones in the same refit and year."""
        if not self.baseline:
            return []
        each = [forecasts.index.get_level_values("origin") for forecasts in self.baseline.values()]
        origins = np.unique(np.concatenate(each))
        origins = origins[origins >= max(own.min() for own in each)]
        choices = origins[:-1] if len(origins) > 1 else origins
        for block in (months(self.job.data.panel.dataset.refit), 12):
            if len(inside := origins[:-1][np.diff(calendar.month_of(origins) // block) == 0]):
                choices = inside
                break
        return list(dict.fromkeys(pd.Timestamp(choices[int(share * len(choices))]) for share in (0.4, 0.8)))

    def movements(self, dates: Sequence[pd.Timestamp]) -> Iterator[tuple[object, ...]]:
        baseline = self.baseline  # making it records the problems, at any one horizon too
        for name, problem in dict(self.problems).items():
            yield name, pd.NaT, "", 0, 0, np.nan, f"not checked: {problem}"
        changes: dict[str, Callable[[Panel, pd.Timestamp], Panel]]
        changes = {"scrambled": partial(scrambled, predictors=self.engine.predictors), "deleted": truncated}
        futures = [(date, *future) for date in dates for future in changes.items()]
        for date, label, change in self.progress.track(futures, description="other futures"):
            after = self.forecasts(self._run(change(self.job.data.panel, date)))
            for name, before in baseline.items():
                yield name, date, label, *self._judge(name, differences(before, after.get(name), date), name in after)

    def _judge(self, name: str, changes: pd.Series, ran: bool) -> tuple[int, int, float, str]:
        if changes.empty:
            return 0, 0, np.nan, "not checked: no forecast by that date"
        if not ran:
            return len(changes), 0, np.nan, f"not checked: {self.problems[name]}"
        moved, verdict = int((changes > self.tolerance(name)).sum()), CLEAN
        if moved:
            verdict = "NOT REPEATABLE: use window.seed" if self._noise(name) > self.tolerance(name) else "LOOK-AHEAD"
        return len(changes), moved, float(changes.max()), verdict

    def tolerance(self, name: str) -> float:
        """A GPU adds in no fixed order, so there two identical runs set the tolerance."""
        on_gpu = any(model.device == "cuda" for model in self._with_components(name))
        return max(_TOLERANCE, _GPU_MARGIN * self._noise(name)) if on_gpu else _TOLERANCE

    def _with_components(self, name: str) -> Iterator[Forecaster]:
        if model := self.engine.models.get(name):
            yield model
            for part in model.components():
                yield from self._with_components(part)

    def _noise(self, name: str) -> float:
        return float(differences(self.baseline[name], self._repeat.get(name)).max())


def differences(before: pd.Series, after: pd.Series | None, until: pd.Timestamp | None = None) -> pd.Series:
    """In standard deviations of the forecasts; infinite where only one run has a forecast."""
    changes = (before - (np.nan if after is None else after)).abs().fillna(np.inf)
    changes /= np.std(before.to_numpy()) or before.abs().max() or 1
    return changes if until is None else changes[changes.index.get_level_values("origin") <= until]
