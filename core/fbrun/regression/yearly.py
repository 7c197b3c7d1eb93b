"""The base of every test that averages one number a year, as Fama and MacBeth do."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun.base.errors import NotApplicable
from fbrun.contracts.estimate import NO_DIFFERENCE, Estimate
from fbrun.contracts.sample import Sample
from fbrun.contracts.test import EfficiencyTest, Needs
from fbrun.regression.series import difference, mean_over_time, persistent_mean

_YEARS = range(1000, 3000)


@dataclass(frozen=True)
class Yearly:
    """One number a year, whose mean a `YearlyTest` reports and tests.

    Parameters
    ----------
    term : str
        Its name in the results.
    values : Series
        Indexed by year, or by another whole period number.
    n : int
        How many rows the values come from.
    spec : str
        The `spec` of its results.
    overlap : float
        How many neighbouring years share news with each, which may be a fraction. The standard error allows for them.
    claim : str
        In words, the null that the mean is 0. Without a claim, the mean is not tested.
    signs : (str, str), optional
        The verdict when the mean is significantly below 0, and when it is significantly above.
    headline : bool
        Whether its results are headline rows. Only those get verdicts.
    compared : bool
        Whether to report each year's value too, and the difference from the test's `versus`.
    adj_r2 : float
        An adjusted R-squared to report, if the values come from regressions.
    persistent : bool
        Whether the values drift slowly, so that even distant years are alike. The standard error allows for that.
    nearer_zero : (str, str), optional
        For a quantity whose ideal is 0: the verdict when the mean is nearer to 0 than another forecaster's, and when
        it is farther.
    """

    term: str
    values: pd.Series
    n: int
    spec: str = "by_year"
    overlap: float = 0
    claim: str = ""
    signs: tuple[str, str] | None = None
    headline: bool = True
    compared: bool = False
    adj_r2: float = float("nan")
    persistent: bool = False
    nearer_zero: tuple[str, str] | None = None

    def mean(self, lags: int | None = None) -> Estimate:
        """The mean of the values, with its test and verdict.

        Parameters
        ----------
        lags : int, optional
            If given, the standard error is plain Newey-West, whatever `overlap` and `persistent` say.
        """
        if self.persistent and lags is None:
            result = persistent_mean(self.values)
        else:
            result = mean_over_time(self.values, self.overlap, lags)
        if result.status == "ok" and not self.claim:
            result = result.untested()
        elif self.signs and self.headline:
            result = result.judged(*self.signs)
        return replace(
            result,
            spec=self.spec,
            term=self.term,
            headline=self.headline,
            hypothesis=self.claim,
            n=self.n,
            adj_r2=self.adj_r2,
        )

    def differences(self, theirs: pd.Series, lags: int | None = None) -> Iterator[Estimate]:
        """Test whether another forecaster's values have the same mean.

        Parameters
        ----------
        theirs : Series
            The other forecaster's values, indexed as `values` is.
        lags : int, optional
            As for `mean`.

        Yields
        ------
        Estimate
            This mean less theirs. With `nearer_zero`, the difference between the means' absolute values follows, and
            gives the verdict.
        """
        gaps = replace(
            self,
            term=f"{self.term}_difference",
            values=difference(self.values, theirs),
            claim=f"the two forecasters' {self.term} is the same",
            signs=None,
        )
        gap = gaps.mean(lags)
        if self.nearer_zero:
            yield gap
            gap = self._difference_in_size(theirs, gap, lags)
        below, above = self.nearer_zero or (f"lower {self.term}", f"higher {self.term}")
        yield gap.judged(below, above, NO_DIFFERENCE) if self.headline else gap

    def _difference_in_size(self, theirs: pd.Series, gap: Estimate, lags: int | None) -> Estimate:
        """Two means have the same size if their difference is 0 or their sum is, so both nulls must be rejected."""
        sums = difference(self.values, -theirs).dropna()
        total = replace(self, values=sums, claim=gap.hypothesis, signs=None).mean(lags)
        return Estimate(
            spec=self.spec,
            term=f"absolute_{self.term}_difference",
            headline=self.headline,
            estimate=abs(self.values.reindex(sums.index).mean()) - abs(theirs.reindex(sums.index).mean()),
            p_value=float(np.maximum(gap.p_value, total.p_value)),
            n=self.n,
            n_clusters=gap.n_clusters,
            hypothesis=f"the two forecasters' {self.term} is equally far from 0",
            status=gap.status,
            note=gap.note or total.note,
            inference=gap.inference,
        )


@dataclass(frozen=True, kw_only=True)
class YearlyTest(EfficiencyTest):
    """The base of every test that averages one number a year, as Fama and MacBeth do.

    Implement `series`. The base class tests each mean, and its difference from another forecaster's.

    Parameters
    ----------
    versus : str, optional
        Also test the differences from this forecaster, on the rows that both have.
    lags : int, optional
        If given, the standard errors are plain Newey-West, with this many lags.

    Examples
    --------
    >>> import fbrun
    >>> class MedianError(fbrun.YearlyTest):
    ...     "The median error in the average year."
    ...
    ...     def series(self, sample):
    ...         rows = sample.rows
    ...         medians = rows.error.groupby(sample.panel.calendar.years(rows.origin)).median()
    ...         yield fbrun.Yearly("median_error", medians, n=len(rows), overlap=1, claim="the median error is 0")
    """

    versus: str | None = None
    lags: Annotated[int, Field(ge=0, le=1000)] | None = None

    side_by_side = True

    @abstractmethod
    def series(self, sample: Sample) -> Iterable[Yearly]:
        """The series to average. Every forecaster's sample must give the same terms, in the same order."""

    def needs(self) -> Needs:
        """The forecaster `versus`, if there is one."""
        return Needs(forecasters=[self.versus] if self.versus else [])

    def run(self, sample: Sample) -> Iterator[Estimate]:
        """Each series' mean and, if it is `compared`, its value in each year and its difference from `versus`."""
        for series in self.series(sample):
            yield series.mean(self.lags)
            if series.compared:
                yield from _each_year(series)
        if self.versus and self.versus != sample.forecaster:
            try:
                yield from list(self._differences(sample, self.versus))
            except NotApplicable as reason:
                yield Estimate(versus=self.versus, term="difference", status="not_applicable", note=str(reason))

    def _differences(self, sample: Sample, other: str) -> Iterator[Estimate]:
        ours, theirs = sample.paired(other)
        our_series = self.series(replace(sample, rows=ours))
        their_series = self.series(replace(sample, forecaster=other, rows=theirs))
        for series, counterpart in zip(our_series, their_series, strict=True):
            if series.compared:
                for estimate in series.differences(counterpart.values, self.lags):
                    yield replace(estimate, versus=other)


def _each_year(series: Yearly) -> Iterator[Estimate]:
    for year, value in series.values.dropna().items():
        if year in _YEARS and series.spec != "by_period":  # other period numbers would mean nothing to a reader
            yield Estimate(period=str(year), spec=series.spec, term=series.term, headline=False, estimate=value)
