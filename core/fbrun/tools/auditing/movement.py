"""Whether forecasts made up to a date move when everything after it changes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.typing import NaTType
from rich.progress import Progress

from fbrun.base.errors import NotApplicable
from fbrun.contracts.forecaster import Forecaster
from fbrun.data.panels.panel import KEY, Panel
from fbrun.runner.job import Job
from fbrun.tools.auditing.futures import scrambled, truncated
from fbrun.walk.engine import Engine, ForecasterFailed

_TOLERANCE = 1e-6  # of the forecasts' standard deviation: more than rounding, and far less than any leak
_GPU_MARGIN = 5  # times the largest difference between two identical runs
CLEAN = "unchanged"


class Movement(NamedTuple):
    """How one forecaster's forecasts up to a date changed under another future."""

    forecaster: str
    date: pd.Timestamp | NaTType
    future: str  # "scrambled" or "deleted"
    compared: int
    moved: int
    largest: float  # in standard deviations of the forecasts
    verdict: str


COLUMNS = list(Movement._fields)


@dataclass
class Trial:
    """A job's models, run on the real data and then on copies of it with other futures."""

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
        for horizon in self.job.horizons:
            engine.compute(self.models, horizon)
        return engine

    def forecasts(self, engine: Engine) -> dict[str, pd.Series]:
        """Each model's forecasts, by horizon, entity, origin and target. One that has none is left out."""
        by_model: dict[str, list[pd.Series]] = {}
        for name in self.models:
            for horizon in self.job.horizons:
                try:
                    rows = engine.forecasts(name, horizon)
                except NotApplicable as reason:
                    self.problems.setdefault(name, str(reason))
                except ForecasterFailed as failure:
                    self.problems[name] = str(failure)
                else:
                    rows = rows.assign(entity=engine.panel.entities[rows.entity])
                    by_model.setdefault(name, []).append(rows.set_index(["horizon", *KEY]).forecast)
        return {name: pd.concat(parts) for name, parts in by_model.items()}

    def dates(self) -> list[pd.Timestamp]:
        """Two origins, late enough for every model, and if possible with later ones in the same refit and year."""
        if not self.baseline:
            return []
        by_model = [forecasts.index.get_level_values("origin") for forecasts in self.baseline.values()]
        origins = np.unique(np.concatenate(by_model))
        origins = origins[origins >= max(model_origins.min() for model_origins in by_model)]
        choices = origins[:-1] if len(origins) > 1 else origins
        panel = self.job.data.panel
        refits = panel.calendar.refits(origins, panel.dataset.refit)[0]
        for blocks in (np.searchsorted(refits, origins, side="right"), panel.calendar.years(origins)):
            next_is_in_same_block = np.diff(blocks) == 0
            if next_is_in_same_block.any():
                choices = origins[:-1][next_is_in_same_block]
                break
        return list(dict.fromkeys(pd.Timestamp(choices[int(share * len(choices))]) for share in (0.4, 0.8)))

    def movements(self, dates: Sequence[pd.Timestamp]) -> Iterator[Movement]:
        baseline = self.baseline  # first, since making it fills `problems`, even for a model that fails at one horizon
        for name, problem in dict(self.problems).items():
            yield _not_checked(name, date=pd.NaT, future="", compared=0, reason=problem)
        changes: dict[str, Callable[[Panel, pd.Timestamp], Panel]] = {
            "scrambled": partial(scrambled, predictors=self.engine.predictors),
            "deleted": truncated,
        }
        for date, future in self.progress.track(list(product(dates, changes)), description="other futures"):
            changed_panel = changes[future](self.job.data.panel, date)
            after = self.forecasts(self._run(changed_panel))
            for name in baseline:
                yield self._movement(name, date, future, after.get(name))

    def _movement(self, name: str, date: pd.Timestamp, future: str, after: pd.Series | None) -> Movement:
        changes = differences(self.baseline[name], after, until=date)
        if changes.empty:
            return _not_checked(name, date, future, compared=0, reason="no forecast by that date")
        if after is None:
            return _not_checked(name, date, future, compared=len(changes), reason=self.problems[name])
        moved = int((changes > self.tolerance(name)).sum())
        if not moved:
            verdict = CLEAN
        elif self._noise(name) > self.tolerance(name):
            verdict = "NOT REPEATABLE: use window.seed"
        else:
            verdict = "LOOK-AHEAD"
        largest = float(changes.max())
        return Movement(name, date, future, compared=len(changes), moved=moved, largest=largest, verdict=verdict)

    def tolerance(self, name: str) -> float:
        """The largest change that counts as none. A GPU adds in no fixed order, so there two identical runs set it."""
        on_gpu = any(model.device == "cuda" for model in self._with_components(name))
        return max(_TOLERANCE, _GPU_MARGIN * self._noise(name)) if on_gpu else _TOLERANCE

    def _with_components(self, name: str) -> Iterator[Forecaster]:
        if model := self.engine.models.get(name):
            yield model
            for part in model.components():
                yield from self._with_components(part)

    def _noise(self, name: str) -> float:
        """The largest difference between two identical runs."""
        return float(differences(self.baseline[name], self._repeat.get(name)).max())


def _not_checked(name: str, date: pd.Timestamp | NaTType, future: str, compared: int, reason: str) -> Movement:
    return Movement(name, date, future, compared=compared, moved=0, largest=np.nan, verdict=f"not checked: {reason}")


def differences(before: pd.Series, after: pd.Series | None, until: pd.Timestamp | None = None) -> pd.Series:
    """How far each forecast moved, in standard deviations of the forecasts. It is infinite if only one run has it."""
    changes = (before - (np.nan if after is None else after)).abs().fillna(np.inf)
    # Constant forecasts have no standard deviation, so their size stands in.
    changes /= np.std(before.to_numpy()) or before.abs().max() or 1
    if until is None:
        return changes
    return changes[changes.index.get_level_values("origin") <= until]
