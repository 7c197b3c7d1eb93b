"""Running every forecaster x test x split cell. No cell can take another down."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from itertools import product

import pandas as pd

from fbrun.contracts.estimate import Estimate
from fbrun.contracts.sample import Sample
from fbrun.contracts.split import Groups, SampleSplit
from fbrun.contracts.test import EfficiencyTest
from fbrun.errors import InputError, NotApplicable, count
from fbrun.scoring import Scorer
from fbrun.walk.engine import ForecasterFailed

MOST_GROUPS = 60
RESULT_KEY = ["forecaster", "variant", "versus", "test", "split", "group", "period", "horizon", "spec", "term"]
COLUMNS = [*RESULT_KEY, *(column.name for column in fields(Estimate) if column.name not in RESULT_KEY)]
_log = logging.getLogger("fbrun")


@dataclass
class GridRun:
    scorer: Scorer
    tests: Mapping[str, EfficiencyTest]
    splits: Mapping[str, SampleSplit]

    def forecasts_needed(self) -> dict[int, list[str]]:
        """The union of the tests' needs: which forecasters to run at each horizon."""
        needed: dict[int, list[str]] = defaultdict(list)
        for horizon, test in product(self.scorer.grid.horizons, self.tests.values()):
            needs = test.needs()
            revised = (0, 1) if "revision" in needs.variables else (0,)
            for ahead, earlier in product((0, *needs.further_horizons), revised):
                needed[horizon + ahead + earlier] += [*self.scorer.lineup, *needs.forecasters]
        return {horizon: list(dict.fromkeys(needed[horizon])) for horizon in sorted(needed)}

    def estimates(self) -> pd.DataFrame:
        cells = list(product(self.tests, self.splits, self.scorer.grid.horizons, self.scorer.lineup))
        rows = [
            {"forecaster": name, "variant": "", "test": test, "split": split, "horizon": horizon, **asdict(estimate)}
            for test, split, horizon, name in self.scorer.engine.progress.track(cells, description="tests")
            for estimate in self._guarded(name, test, split, horizon)
        ]
        return pd.DataFrame(rows, columns=COLUMNS).astype({"n": "Int64", "n_clusters": "Int64"})

    def _guarded(self, name: str, test: str, split: str, horizon: int) -> Sequence[Estimate]:
        try:
            return list(self._cell(name, test, split, horizon))
        except InputError:
            raise
        except NotApplicable as reason:
            return [Estimate(spec="", status="not_applicable", note=str(reason))]
        except ForecasterFailed as failure:
            return [Estimate(spec="", status="failed", note=str(failure))]
        except Exception as error:
            _log.debug("%s x %s x %s failed", name, test, split, exc_info=error)
            return [Estimate(spec="", status="failed", note=f"{type(error).__name__}: {error}")]

    def _cell(self, name: str, test_name: str, split: str, horizon: int) -> Iterator[Estimate]:
        test = self.tests[test_name]
        sample = self.scorer.sample(name, horizon, test.needs().variables)
        groups = self.splits[split].split(sample)
        if groups is None:
            yield from test.run(sample)
            return
        divided = grouped(sample, groups, split)
        outside, rows = int(divided.rows.group.isna().sum()), len(divided.rows)
        if outside == rows:
            raise NotApplicable(f"The split '{split}' puts no row in a group.")
        sample.panel.ledger.lose(sample.stage, f"in no group of the split {split}", outside, rows - outside)
        yield from test.run_groups(divided)


def grouped(sample: Sample, groups: Groups, split: str) -> Sample:
    labels = pd.Categorical(groups.labels).rename_categories(str)
    if len(labels.categories) > MOST_GROUPS:
        raise InputError(
            f"The split '{split}' makes {count(len(labels.categories), 'group')}, and the limit is {MOST_GROUPS}. "
            "Choose a coarser column, or quantiles."
        )
    rows = (sample.rows if groups.rows is None else groups.rows).assign(group=labels)
    if groups.characteristic is not None:
        rows["characteristic"] = groups.characteristic.to_numpy()
    return replace(sample, rows=rows, groups=groups)
