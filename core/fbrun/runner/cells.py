"""Running every forecaster x test x split cell. No cell can take another down."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from rich.progress import Progress

from fbrun.base.alignment import aligned
from fbrun.base.errors import InputError, NotApplicable
from fbrun.base.limits import MOST_GROUPS, at_most
from fbrun.contracts.estimate import Estimate
from fbrun.contracts.exporter import SolvedRegression
from fbrun.contracts.groups import Groups
from fbrun.contracts.sample import Sample
from fbrun.contracts.split import SampleSplit
from fbrun.contracts.test import EfficiencyTest
from fbrun.contracts.variant import Variant, owner_and_value
from fbrun.data.calendar import Calendar
from fbrun.regression.terms import Regression, Terms
from fbrun.regression.test import RegressionTest
from fbrun.runner.scoring import Scorer
from fbrun.walk.engine import ForecasterFailed

RESULT_KEY = ["forecaster", "variant", "versus", "test", "split", "group", "period", "horizon", "spec", "term"]
COLUMNS = [*RESULT_KEY, *(column.name for column in fields(Estimate) if column.name not in (*RESULT_KEY, "details"))]
_log = logging.getLogger("fbrun")


class _Cell(NamedTuple):
    test: str
    split: str
    horizon: int
    forecaster: str


@dataclass
class Cells:
    scorer: Scorer
    tests: Mapping[str, EfficiencyTest]
    splits: Mapping[str, SampleSplit]
    horizons: Sequence[int]
    keeps_regressions: bool = False
    solved: list[SolvedRegression] = field(default_factory=list)
    # By test and split, the samples that the split left whole.
    whole_samples: dict[tuple[str, str], list[Sample]] = field(default_factory=lambda: defaultdict(list))
    _crashed: set[tuple[str, str]] = field(default_factory=set)  # one traceback each is enough

    def estimates(self, progress: Progress) -> pd.DataFrame:
        """`forecaster` holds each one's key in the lineup, which for a sweep's variant includes its value."""
        keys = product(self.tests, self.splits, self.horizons, self.scorer.lineup)
        rows = []
        for cell in progress.track(list(map(_Cell._make, keys)), description="tests"):
            key = cell._asdict() | {"variant": owner_and_value(cell.forecaster)[1]}
            for part in self.tests[cell.test].parts():
                rows += [key | vars(estimate) for estimate in self._guarded(part, cell)]
        return as_table(rows, with_details=True)

    def _guarded(self, part: EfficiencyTest, cell: _Cell) -> Sequence[Estimate]:
        try:
            return list(map(_checked_estimate, self._run(part, cell)))
        except InputError:
            raise
        except NotApplicable as reason:
            return [Estimate(spec="", term=part.label, status="not_applicable", note=str(reason))]
        except ForecasterFailed as failure:
            return [Estimate(spec="", term=part.label, status="failed", note=str(failure))]
        except Exception as error:
            if (cell.test, cell.split) not in self._crashed:
                self._crashed.add((cell.test, cell.split))
                _log.warning("%s x %s x %s failed", cell.forecaster, cell.test, cell.split, exc_info=error)
            return [Estimate(spec="", term=part.label, status="failed", note=f"{type(error).__name__}: {error}")]

    def _run(self, part: EfficiencyTest, cell: _Cell) -> Iterable[Estimate]:
        sample = self._split(self.scorer.sample(cell.forecaster, cell.horizon, part.needs()), cell.split)
        if self.keeps_regressions and isinstance(part, RegressionTest):
            for regression, by_group, estimates in part.solved(sample.own_copy()):
                if regression is not None and regression.slopes:
                    self.solved.append(_for_export(cell, regression, by_group, estimates))
        if sample.groups is not None:
            return part.run_groups(sample)
        estimates = list(part.run(sample))
        self.whole_samples[cell.test, cell.split].append(sample)
        return estimates

    def _split(self, sample: Sample, split: str) -> Sample:
        groups = self.splits[split].split(sample.own_copy())
        if groups is None:
            return sample
        divided = grouped(sample, groups, split)
        inside = int(divided.rows.group.count())
        if not inside:
            raise NotApplicable(f"The split '{split}' puts no row in a group.")
        sample.panel.ledger.lose(sample.stage, f"in no group of the split {split}", len(divided.rows) - inside, inside)
        return divided


def as_table(rows: Iterable[Mapping[str, Any]], with_details: bool = False) -> pd.DataFrame:
    """The columns of results.csv, from the fields of estimates and any of their key."""
    blank = dict.fromkeys(("forecaster", "variant", "test", "split"), "")
    columns = [*COLUMNS, "details"] if with_details else COLUMNS
    table = pd.DataFrame([blank | dict(row) for row in rows], columns=columns)
    return table.astype({"n": "Int64", "n_clusters": "Int64", "headline": bool, "p_value": float})


def as_written(estimates: pd.DataFrame, lineup: Sequence[str]) -> pd.DataFrame:
    """In results.csv, a sweep's variants all go under their forecaster's name."""
    owners = {str(name): name.forecaster for name in lineup if isinstance(name, Variant)}
    return estimates.drop(columns="details").assign(forecaster=estimates.forecaster.replace(owners))


def grouped(sample: Sample, groups: Groups, split: str) -> Sample:
    if not isinstance(groups, Groups):
        raise TypeError(f"the split gave a {type(groups).__name__}. Wrap its labels in fbrun.Groups")
    rows = sample.rows if groups.rows is None else groups.rows
    labels = pd.Categorical(aligned(groups.labels, rows.index, "the split's labels")).rename_categories(str)
    coarser = "Choose a coarser column, or quantiles."
    at_most(MOST_GROUPS, len(labels.categories), "groups", owner=f"The split '{split}'", fix=coarser)
    rows = rows.assign(group=labels)
    if groups.characteristic is not None:
        rows["characteristic"] = aligned(groups.characteristic, rows.index, "the split's characteristic")
    return replace(sample, rows=rows, groups=groups)


def _checked_estimate(estimate: object) -> Estimate:
    if not isinstance(estimate, Estimate):
        raise TypeError(f"the test gave a {type(estimate).__name__}, not an fbrun.Estimate")
    return estimate


def _for_export(cell: _Cell, regression: Regression, by_group: bool, estimates: list[Estimate]) -> SolvedRegression:
    terms = Terms.of(regression, by_group)
    layout = terms.design.layout
    numbers = {"unit": layout.entity, "period": layout.time, "group": layout.group, "layer": layout.layer}
    rows = regression.rows.loc[terms.kept, ["entity", "author", "origin", "target"]].assign(**numbers)
    rows = rows.assign(origin=Calendar.as_written(rows.origin), target=Calendar.as_written(rows.target))
    if len(rows):
        rows["period"] -= rows.period.min()

    def kept(values: pd.Series) -> np.ndarray:
        return np.asarray(values, np.float64)[terms.kept]

    return SolvedRegression(
        key={
            "test": cell.test,
            "forecaster": cell.forecaster,
            "versus": regression.versus,
            "split": cell.split,
            "horizon": cell.horizon,
        },
        rows=rows,
        outcome=kept(regression.outcome),
        controls={term: kept(values) for term, values in regression.controls.items()},
        slopes={term: kept(values) for term, values in regression.slopes.items()},
        sizes=terms.sizes,
        intercept=regression.intercept,
        groups=terms.groups if by_group else None,
        layers=layout.layers,
        shape=layout.shape,
        headline=regression.headline,
        estimates=as_table(map(vars, estimates)),
    )
