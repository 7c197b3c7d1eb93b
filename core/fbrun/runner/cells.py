"""Running every forecaster x test x split cell. No cell can take another down."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import product
from typing import Any

import pandas as pd

from fbrun.base.alignment import aligned
from fbrun.base.errors import InputError, NotApplicable
from fbrun.base.limits import MOST_GROUPS, at_most
from fbrun.contracts.estimate import Estimate
from fbrun.contracts.groups import Groups
from fbrun.contracts.sample import Sample
from fbrun.contracts.split import SampleSplit
from fbrun.contracts.test import EfficiencyTest, Needs
from fbrun.regression.test import RegressionTest
from fbrun.runner.exporting import Run
from fbrun.runner.scoring import Scorer
from fbrun.walk.engine import ForecasterFailed

RESULT_KEY = ["forecaster", "variant", "versus", "test", "split", "group", "period", "horizon", "spec", "term"]
COLUMNS = [*RESULT_KEY, *(column.name for column in fields(Estimate) if column.name not in RESULT_KEY)]
_log = logging.getLogger("fbrun")


@dataclass
class GridRun:
    scorer: Scorer
    tests: Mapping[str, EfficiencyTest]
    splits: Mapping[str, SampleSplit]
    exported: list[Run] | None = None  # if a list, it receives each regression
    whole_samples: dict[tuple[str, str], list[Sample]] = field(
        default_factory=lambda: defaultdict(list)
    )  # by test, split
    _crashed: set[tuple[str, str]] = field(default_factory=set)  # one traceback each is enough

    def forecasts_needed(self) -> dict[int, list[str]]:
        """The union of the tests' needs: which forecasters to run at each horizon."""
        needed: dict[int, list[str]] = defaultdict(list)
        for horizon, needs in product(self.scorer.grid.horizons, needs_of(self.tests)):
            revised = (0, 1) if "revision" in self.scorer.needed(needs) else (0,)
            variants = [name for key in needs.sweep for name in self.scorer.sweeps.get(key, ())]
            for ahead, earlier in product((0, *needs.further_horizons), revised):
                needed[horizon + ahead + earlier] += [*self.scorer.lineup, *needs.forecasters, *variants]
        return {horizon: list(dict.fromkeys(needed[horizon])) for horizon in sorted(needed)}

    def estimates(self) -> pd.DataFrame:
        cells = list(product(self.tests, self.splits, self.scorer.grid.horizons, self.scorer.lineup))
        rows = [
            {"forecaster": name, "test": test, "split": split, "horizon": horizon, **vars(estimate)}
            for test, split, horizon, name in self.scorer.engine.progress.track(cells, description="tests")
            for part in self.tests[test].parts()
            for estimate in self._guarded(part, name, test, split, horizon)
        ]
        return as_table(rows)

    def _guarded(self, part: EfficiencyTest, name: str, test: str, split: str, horizon: int) -> Sequence[Estimate]:
        try:
            return list(map(_checked_estimate, self._cell(part, name, test, split, horizon)))
        except InputError:
            raise
        except NotApplicable as reason:
            return [Estimate(spec="", term=part.label, status="not_applicable", note=str(reason))]
        except ForecasterFailed as failure:
            return [Estimate(spec="", term=part.label, status="failed", note=str(failure))]
        except Exception as error:
            if (test, split) not in self._crashed:
                self._crashed.add((test, split))
                _log.warning("%s x %s x %s failed", name, test, split, exc_info=error)
            return [Estimate(spec="", term=part.label, status="failed", note=f"{type(error).__name__}: {error}")]

    def _cell(self, part: EfficiencyTest, name: str, test: str, split: str, horizon: int) -> Iterable[Estimate]:
        sample = self._split(self.scorer.sample(name, horizon, part.needs()), split)
        if self.exported is not None and isinstance(part, RegressionTest):
            for regression, by_group, found in part.solved(sample.own_copy()):
                if regression:
                    key = {
                        "test": test,
                        "forecaster": name,
                        "versus": regression.versus,
                        "split": split,
                        "horizon": horizon,
                    }
                    self.exported.append(Run(key, regression, by_group, as_table(map(vars, found))))
        if sample.groups is not None:
            return part.run_groups(sample)
        estimates = list(part.run(sample))
        self.whole_samples[test, split].append(sample)
        return estimates

    def _split(self, sample: Sample, split: str) -> Sample:
        if (groups := self.splits[split].split(sample.own_copy())) is None:
            return sample
        divided = grouped(sample, groups, split)
        outside, rows = int(divided.rows.group.isna().sum()), len(divided.rows)
        if outside == rows:
            raise NotApplicable(f"The split '{split}' puts no row in a group.")
        sample.panel.ledger.lose(sample.stage, f"in no group of the split {split}", outside, rows - outside)
        return divided


def _checked_estimate(estimate: object) -> Estimate:
    if not isinstance(estimate, Estimate):
        raise TypeError(f"the test gave a {type(estimate).__name__}, not an fbrun.Estimate")
    return estimate


def needs_of(tests: Mapping[str, EfficiencyTest]) -> list[Needs]:
    return [part.needs() for test in tests.values() for part in test.parts()]


def as_table(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """The columns of results.csv, from the fields of estimates and any of their key."""
    blank = dict.fromkeys(("forecaster", "variant", "test", "split"), "")
    table = pd.DataFrame([blank | dict(row) for row in rows], columns=COLUMNS)
    return table.astype({"n": "Int64", "n_clusters": "Int64", "headline": bool, "p_value": float})


def grouped(sample: Sample, groups: Groups, split: str) -> Sample:
    rows = sample.rows if groups.rows is None else groups.rows
    labels = pd.Categorical(aligned(groups.labels, rows.index, "the split's labels")).rename_categories(str)
    coarser = "Choose a coarser column, or quantiles."
    at_most(MOST_GROUPS, len(labels.categories), "groups", owner=f"The split '{split}'", fix=coarser)
    rows = rows.assign(group=labels)
    if groups.characteristic is not None:
        rows["characteristic"] = aligned(groups.characteristic, rows.index, "the split's characteristic")
    return replace(sample, rows=rows, groups=groups)
