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
from fbrun.regression.specs import AS_PUBLISHED, SPECS, WITHOUT_EFFECTS, Cluster, Method, Spec
from fbrun.regression.terms import Contrasts, Hypothesis, Regression, Terms


@dataclass(frozen=True, kw_only=True)
class Estimation:
    """How to estimate a `Regression`. A `RegressionTest` has these options; other tests can use one directly.

    Parameters
    ----------
    cluster : str
        The standard errors. With "auto", the headline takes the most cautious of three tests, by period and by entity.
        On a panel the other specs take the more cautious of two jackknives, or with entity effects cluster by entity;
        on any other sample they take Driscoll-Kraay's, which are Newey-West's on a single series. These replace the
        rule in every spec: "entity", "time", "entity+time", "none" (robust to heteroskedasticity), "iid",
        "driscoll_kraay", "fama_macbeth", "wild_entity" and "wild_time".
    lags : int, optional
        For Driscoll-Kraay and Newey-West, the horizon + 2 by default. For Fama-MacBeth, 0 by default.
    specs : tuple of str
        The specs to report beside the headline, "weighted": "time" (time effects), "within" (entity and time effects),
        "forward" (forward deviations), "pooled" (no effects) or "entity" (entity effects).
    """

    cluster: Cluster = "auto"
    lags: Annotated[int, Field(ge=0, le=1000)] | None = None
    specs: tuple[Spec, ...] = SPECS

    def headline(self, regression: Regression, horizon: int) -> Estimate:
        """The estimate of the regression's last term, in the headline spec alone. The parameters are `estimate`'s."""
        return Estimation(cluster=self.cluster, lags=self.lags, specs=()).estimate(regression, horizon)[-1]

    def estimate(
        self, regression: Regression, horizon: int, grouped: bool = False, contrasts: Contrasts | None = None
    ) -> list[Estimate]:
        """Estimate and test a regression in each spec.

        Parameters
        ----------
        regression : Regression
        horizon : int
            The forecasts' horizon, which tells how far their errors overlap.
        grouped : bool
            Whether to give each category of the rows' `group` column its own coefficients, and test their differences.
        contrasts : mapping, optional
            The differences to test, as weights on groups: `{"high - low": {"high": 1, "low": -1}}`. By default two
            groups get their difference, and more get a joint test of equality.

        Returns
        -------
        list of Estimate
            One for each spec, group and term, with the headline spec first. One that cannot be computed has the
            status "not_applicable", and a note that says why.
        """
        # Threads slow these short products down, and would make their rounding depend on the number of cores.
        with one_blas_thread():
            terms = Terms.of(regression, grouped)
            return list(self._estimates(terms, regression.headline, horizon, grouped, contrasts or {}))

    def _estimates(
        self, terms: Terms, headline: Spec, horizon: int, grouped: bool, contrasts: Contrasts
    ) -> Iterator[Estimate]:
        regression, shape = terms.regression, terms.design.layout.shape
        others = [spec for spec in self.specs if regression.slopes or spec == "pooled"]  # effects would absorb a mean
        for spec in dict.fromkeys([headline, *others]):
            method = Method(
                spec, shape, cluster=self.cluster, lags=self.lags, horizon=horizon, persistent=regression.persistent
            )
            own = terms.weighted() if spec == "weighted" else terms
            hypotheses = list(own.hypotheses(with_intercept=spec in WITHOUT_EFFECTS, contrasts=contrasts))
            if grouped and spec in AS_PUBLISHED:
                yield from _by_subsample(own, method, hypotheses)
            else:
                yield from estimates(own, method, own.design, hypotheses, headline=spec == headline)
            terms.design.layout.lighten()


def _by_subsample(terms: Terms, method: Method, hypotheses: list[Hypothesis]) -> Iterator[Estimate]:
    """As published tables do: each group alone. Stacking those regressions gives their differences."""
    levels = [hypothesis for hypothesis in hypotheses if not hypothesis.is_difference]
    differences = [hypothesis for hypothesis in hypotheses if hypothesis.is_difference]
    for index in range(len(terms.groups)):
        of_group = [hypothesis for hypothesis in levels if hypothesis.groups == [index]]
        yield from estimates(terms, method, terms.alone(index), of_group, headline=False)
    yield from estimates(terms, method, terms.stacked(), differences, headline=False)


@dataclass(frozen=True, kw_only=True)
class RegressionTest(Estimation, EfficiencyTest):
    """The base of every test that is a regression.

    Implement `regressions`. The base class runs each one in every spec and for each group of a split, and adds the
    standard errors, the influence check and the verdicts. To use `revision`, also write `needs`, and return
    `Needs(variables=["revision"])`. If no null is about the mean error, declare `tests_the_mean = False`.

    Parameters
    ----------
    cluster, lags, specs
        The options of `Estimation`, which every subclass inherits.

    Examples
    --------
    >>> import fbrun
    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class ErrorOnForecast(fbrun.RegressionTest):
    ...     "The error on the forecast."
    ...
    ...     question = "Do forecasts predict their own errors?"
    ...
    ...     def regressions(self, sample):
    ...         rows = sample.rows
    ...         yield fbrun.Regression(
    ...             rows, outcome=rows.error, slopes={"forecast": rows.forecast}, signs=("too extreme", "too timid")
    ...         )
    """

    tests_the_mean = True

    @abstractmethod
    def regressions(self, sample: Sample) -> Iterable[Regression | Estimate]:
        """The regressions to run on a sample. To say why one cannot be run, give an `Estimate` in its place."""

    def run(self, sample: Sample) -> Iterator[Estimate]:
        """The estimates of all the sample's regressions."""
        for _, _, results in self.solved(sample):
            yield from results

    def run_groups(self, sample: Sample) -> Iterator[Estimate]:
        """As `run`, since each regression estimates all the groups together."""
        return self.run(sample)

    def solved(self, sample: Sample) -> Iterator[tuple[Regression | None, bool, list[Estimate]]]:
        """Run the sample's regressions. A split on a numeric characteristic adds an interacted one for each.

        Yields
        ------
        regression : Regression or None
            None where `regressions` gave an `Estimate`.
        grouped : bool
            Whether it was run by group.
        estimates : list of Estimate
        """
        groups, reach = sample.groups, min(sample.horizon, sample.overlap + 1)
        for regression in self.regressions(sample):
            if isinstance(regression, Estimate):
                yield None, False, [regression]
            elif not groups:
                yield regression, False, self.estimate(regression, reach)
            else:
                results = self.estimate(regression, reach, grouped=True, contrasts=groups.contrasts)
                yield regression, True, results
                if groups.characteristic is not None and regression.slopes:
                    name = str(groups.characteristic.name)
                    signs = (f"slope falls with {name}", f"slope rises with {name}")
                    interacted = replace(regression.interacted(name), signs=signs)
                    yield interacted, False, list(self._interaction(regression, interacted, reach))

    def _interaction(self, regression: Regression, interacted: Regression, horizon: int) -> Iterator[Estimate]:
        """The interacted regression's estimates. Only the products get a verdict."""
        for estimate in self.estimate(interacted, horizon):
            if estimate.term in regression.slopes or estimate.term == regression.intercept:
                verdict = ""
            elif estimate.verdict == NOT_REJECTED:
                verdict = NO_DIFFERENCE
            else:
                verdict = estimate.verdict
            yield replace(estimate, group=INTERACTION, verdict=verdict)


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
    """Run any panel regression, with the specs and the standard errors that the tests use.

    There are no forecasts to judge the rows' sizes by, so the first spec is "time" for a panel, and otherwise "pooled".

    Parameters
    ----------
    data : DataFrame
        Rows with a missing outcome or regressor are dropped, and counted in the note.
    outcome : str
        The column of the dependent variable.
    regressors : str or sequence of str
        The columns of the regressors.
    entity : str
        The column that names each row's entity.
    time : str
        A column of whole period numbers, such as years.
    cluster, lags, specs
        The standard errors and the specs, as for `Estimation`. The horizon is taken to be 1.
    intercept : bool
        Whether to report the intercept too. The pooled spec is then the headline.

    Returns
    -------
    DataFrame
        Indexed by spec and term, with the headline spec first. Its columns are fields of `Estimate`, such as
        `estimate`, `std_error`, `p_value`, `n` and `note`.

    Raises
    ------
    InputError
        If there is nothing to estimate, a column or an option is unusable, or a row lacks its entity or period.

    Examples
    --------
    >>> import fbrun
    >>> import pandas as pd
    >>> data = pd.DataFrame(
    ...     {
    ...         "firm": ["a", "a", "a", "b", "b", "b", "c", "c", "c"],
    ...         "year": [2001, 2002, 2003, 2001, 2002, 2003, 2001, 2002, 2003],
    ...         "x": [1, 2, 4, 2, 5, 3, 3, 2, 8],
    ...         "y": [2, 5, 8, 5, 9, 7, 6, 4, 17],
    ...     }
    ... )
    >>> results = fbrun.regress(data, "y", "x", entity="firm", time="year")
    >>> print(results.estimate["time", "x"].round(2))
    1.91
    """
    table = Table.of(data, "the DataFrame")
    names = [regressors] if isinstance(regressors, str) else list(regressors)
    if not len(data) or not (names or intercept):
        raise InputError("There is nothing to estimate. Give some rows, and a regressor or intercept=True.")
    entities = table.text(entity)
    periods = pd.Series(table.numbers(time))
    if entities.isna().any() or (periods % 1 != 0).any():
        raise InputError(f"Every row needs an entity in '{entity}' and a whole period number in '{time}'.")

    rows = pd.DataFrame({"entity": entities.astype("category"), "author": None, "actual": table.numbers(outcome)})
    rows["time"] = rows["origin"] = periods.astype("int64")
    slopes = {name: pd.Series(table.numbers(name)) for name in names}
    regression = Regression(rows, rows.actual, slopes, intercept="intercept" if intercept else None)
    estimation = configured(Estimation, "regress", {"cluster": cluster, "lags": lags, "specs": specs})
    terms = Terms.of(regression, grouped=False)
    first: Spec = "time" if terms.design.layout.shape == "panel" and not intercept else "pooled"
    with one_blas_thread():
        results = pd.DataFrame(map(asdict, estimation._estimates(terms, first, 1, grouped=False, contrasts={})))
    return results.set_index(["spec", "term"]).drop(columns=["versus", "group", "period", "verdict"])
