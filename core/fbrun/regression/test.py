"""The base of every test that is a regression. It supplies the specs, the groups and the inference."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated

import pandas as pd
from pydantic import Field

from fbrun.base.errors import InputError
from fbrun.base.threads import one_blas_thread
from fbrun.contracts.estimate import INTERACTION, NO_DIFFERENCE, NOT_REJECTED, Estimate
from fbrun.contracts.options import configured
from fbrun.contracts.sample import Sample
from fbrun.contracts.test import EfficiencyTest
from fbrun.data.table import Table
from fbrun.regression.estimates import estimates
from fbrun.regression.specs import AS_PUBLISHED, SPECS, Cluster, Method, Spec
from fbrun.regression.terms import Contrasts, Regression, Terms


@dataclass(frozen=True, kw_only=True)
class Estimation:
    cluster: Cluster = "auto"
    lags: Annotated[int, Field(ge=0, le=1000)] | None = None
    specs: tuple[Spec, ...] = SPECS
    """The specs to report beside the headline, which always is."""

    def headline(self, regression: Regression, horizon: int) -> Estimate:
        """The last term of the headline spec alone."""
        return Estimation(cluster=self.cluster, lags=self.lags, specs=()).estimate(regression, horizon)[-1]

    def estimate(
        self, regression: Regression, horizon: int, grouped: bool = False, contrasts: Contrasts | None = None
    ) -> list[Estimate]:
        # Threads slow these short products down, and would make their rounding depend on the number of cores.
        with one_blas_thread():
            return list(self._estimates(regression, horizon, grouped, contrasts or {}))

    def _estimates(
        self, regression: Regression, horizon: int, grouped: bool, contrasts: Contrasts
    ) -> Iterator[Estimate]:
        terms = Terms.of(regression, grouped)
        shape = terms.design.layout.shape
        headline = regression.headline(shape)
        for spec in dict.fromkeys([headline, *(self.specs if regression.slopes else ())]):
            method = Method(spec, shape, self.cluster, self.lags, horizon, regression.persistent)
            hypotheses, design = list(terms.hypotheses(spec == "pooled", contrasts)), terms.design
            if spec in AS_PUBLISHED and grouped:
                # As published tables do: each group alone. Stacking those regressions gives their differences.
                for index in range(len(terms.groups)):
                    own = [each for each in hypotheses if each.groups == [index] and not each.is_difference]
                    yield from estimates(terms, method, terms.alone(index), own, headline=False)
                hypotheses = [each for each in hypotheses if each.is_difference]
                design = terms.stacked()
            yield from estimates(terms, method, design, hypotheses, spec == headline)


@dataclass(frozen=True, kw_only=True)
class RegressionTest(Estimation, EfficiencyTest):
    @abstractmethod
    def regressions(self, sample: Sample) -> Iterable[Regression | Estimate]:
        """The regressions to run. An Estimate passes straight through, to say why one cannot be."""

    def run(self, sample: Sample) -> Iterator[Estimate]:
        return (estimate for _, _, found in self.solved(sample) for estimate in found)

    def solved(self, sample: Sample) -> Iterator[tuple[Regression | None, bool, list[Estimate]]]:
        """Each regression, whether it ran by group, and its estimates."""
        groups = sample.groups
        for regression in self.regressions(sample):
            if isinstance(regression, Estimate):
                yield None, False, [regression]
                continue
            yield (
                regression,
                bool(groups),
                self.estimate(regression, sample.horizon, bool(groups), groups.contrasts if groups else {}),
            )
            if groups and groups.characteristic is not None and regression.slopes:
                name = str(groups.characteristic.name)
                signs = f"slope falls with {name}", f"slope rises with {name}"
                interacted = replace(regression.interacted(name), signs=signs)
                yield interacted, False, list(self._interaction(regression, interacted, sample.horizon))

    def run_groups(self, sample: Sample) -> Iterator[Estimate]:
        return self.run(sample)

    def _interaction(self, regression: Regression, interacted: Regression, horizon: int) -> Iterator[Estimate]:
        for estimate in self.estimate(interacted, horizon):
            is_product = estimate.term not in regression.slopes and estimate.term != regression.intercept
            verdict = NO_DIFFERENCE if estimate.verdict == NOT_REJECTED else estimate.verdict
            yield replace(estimate, group=INTERACTION, verdict=verdict * is_product)


def regress(
    data: pd.DataFrame,
    outcome: str,
    regressors: str | Sequence[str],
    *,
    entity: str,
    time: str,
    cluster: Cluster = "auto",
    lags: int | None = None,
    specs: Sequence[Spec] = SPECS,
    intercept: bool = False,
) -> pd.DataFrame:
    """Any panel regression in the four specs, indexed by spec and term. `time` holds whole period numbers.

    With `intercept`, that is reported too, and the pooled spec is the headline.
    """
    columns, names = Table.of(data, "the DataFrame"), [regressors] if isinstance(regressors, str) else regressors
    if not len(data) or not (len(names) or intercept):
        raise InputError("There is nothing to estimate. Give some rows, and a regressor or intercept=True.")
    entities, periods = columns.text(entity), pd.Series(columns.numbers(time))
    if entities.isna().any() or (periods % 1 != 0).any():
        raise InputError(f"Every row needs an entity in '{entity}' and a whole period number in '{time}'.")
    rows = pd.DataFrame({"entity": entities.astype("category"), "author": None, "actual": columns.numbers(outcome)})
    rows["time"] = rows["origin"] = periods.astype("int64")
    slopes = {name: pd.Series(columns.numbers(name)) for name in names}
    regression = Regression(rows, rows.actual, slopes, intercept="intercept" if intercept else None)
    results = configured(Estimation, "regress", {"cluster": cluster, "lags": lags, "specs": specs}).estimate(
        regression, horizon=1
    )
    table = pd.DataFrame(map(asdict, results)).set_index(["spec", "term"])
    return table.drop(columns=["versus", "group", "period", "verdict"])
