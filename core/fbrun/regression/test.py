"""The base of every test that is a regression. It supplies the specs, the groups and the inference."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated

import pandas as pd
from pydantic import Field

from fbrun.contracts.estimate import INTERACTION, Estimate
from fbrun.contracts.sample import Sample
from fbrun.contracts.test import EfficiencyTest
from fbrun.errors import InputError
from fbrun.options import configured
from fbrun.regression.estimates import estimates
from fbrun.regression.specs import SPECS, Cluster, Method, Spec
from fbrun.regression.terms import Contrasts, Regression, Terms
from fbrun.threads import one_blas_thread
from fbrun.wording import NO_DIFFERENCE, NOT_REJECTED


@dataclass(frozen=True, kw_only=True)
class Estimation:
    cluster: Cluster = "auto"
    lags: Annotated[int, Field(ge=0, le=1000)] | None = None
    specs: tuple[Spec, ...] = SPECS
    """The specs to report beside the headline, which always is."""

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
        headline: Spec = "time" if shape == "panel" and not regression.intercept else "pooled"
        for spec in dict.fromkeys([headline, *(self.specs if regression.slopes else ())]):
            method = Method(spec, shape, self.cluster, self.lags, horizon, regression.persistent)
            hypotheses, design = list(terms.hypotheses(spec == "pooled", contrasts)), terms.design
            if spec == "within" and grouped:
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
        for regression in self.regressions(sample):
            if isinstance(regression, Estimate):
                yield regression
            elif sample.groups is None:
                yield from self.estimate(regression, sample.horizon)
            else:
                yield from self.estimate(regression, sample.horizon, True, sample.groups.contrasts)
                if sample.groups.characteristic is not None and regression.slopes:
                    yield from self._interaction(regression, sample.horizon, str(sample.groups.characteristic.name))

    def run_groups(self, sample: Sample) -> Iterator[Estimate]:
        return self.run(sample)

    def _interaction(self, regression: Regression, horizon: int, name: str) -> Iterator[Estimate]:
        interacted = replace(
            regression.interacted(name), signs=(f"slope falls with {name}", f"slope rises with {name}")
        )
        for estimate in self.estimate(interacted, horizon):
            is_product = estimate.term not in regression.slopes and estimate.term != regression.intercept
            verdict = NO_DIFFERENCE if estimate.verdict == NOT_REJECTED else estimate.verdict
            yield replace(estimate, group=INTERACTION, verdict=verdict * is_product)


def regress(
    data: pd.DataFrame,
    outcome: str,
    regressors: Sequence[str],
    *,
    entity: str,
    time: str,
    cluster: Cluster = "auto",
    lags: int | None = None,
) -> pd.DataFrame:
    """Any panel regression in the four specs, indexed by spec and term. `time` holds whole period numbers."""
    if absent := [name for name in (outcome, *regressors, entity, time) if name not in data]:
        raise InputError(f"The data has no column '{absent[0]}'.")
    if data[[entity, time]].isna().any(axis=None) or not pd.api.types.is_integer_dtype(data[time]):
        raise InputError(f"Every row needs an entity in '{entity}' and a whole period number in '{time}'.")
    rows = pd.DataFrame(
        {"entity": data[entity], "author": None, "time": data[time], "origin": data[time], "actual": data[outcome]}
    )
    regression = Regression(rows, data[outcome], {name: data[name] for name in regressors})
    results = configured(Estimation, "regress", {"cluster": cluster, "lags": lags}).estimate(regression, horizon=1)
    table = pd.DataFrame(map(asdict, results)).set_index(["spec", "term"])
    return table.drop(columns=["versus", "group", "period", "verdict"])
