"""A regression as a test states it, and its translation into columns and hypotheses."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fbrun.base.alignment import aligned
from fbrun.base.arrays import Bools, Floats
from fbrun.base.errors import InputError
from fbrun.contracts.estimate import ALL
from fbrun.data.calendar import label
from fbrun.regression.fit import Design
from fbrun.regression.specs import Spec
from fbrun.regression.structure import Effect, Layout, layout_of

JOINT = "joint"
Contrasts = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class Regression:
    """A regression for a `RegressionTest` to run: what is regressed on what, and what the results mean.

    Each Series is matched to `rows` by its index. Rows with a missing value are dropped, and counted in the note.

    Parameters
    ----------
    rows : DataFrame
        A sample's rows. A `layer` column, counting from 0, stacks several regressions, each with its own effects.
    outcome : Series
        The dependent variable.
    slopes : mapping of str to Series
        The regressors to report, by term.
    controls : mapping of str to Series
        Further regressors, which are not reported.
    intercept : str, optional
        A term under which to report the intercept. With no slopes, that is the outcome's mean.
    nulls : mapping of str to float or None
        Each term's value under the null: 0 unless stated, and None if the term is not to be tested.
    claims : mapping of str to str
        Each term's null in words. A claim for the term `joint` asks for a joint test, which then gives the verdict.
    signs : (str, str)
        The verdict when the estimate is significantly below the null, and when it is significantly above.
    persistent : bool
        False if, under the null, the regressors are news: uncorrelated from one period to the next. The standard
        errors then need no allowance for overlapping forecast errors.
    versus : str
        The other forecaster, if the regression compares two.
    size_power : int
        How the outcome grows with the size of a row's error: 1 for an error or an outcome, 2 for a squared loss, and
        0 for a rate. The headline divides each row by its `error_size` to this power.

    Raises
    ------
    InputError
        If a slope is named `joint`, or has the intercept's name.
    """

    rows: pd.DataFrame
    outcome: pd.Series
    slopes: Mapping[str, pd.Series] = field(default_factory=dict)
    controls: Mapping[str, pd.Series] = field(default_factory=dict)
    intercept: str | None = None
    nulls: Mapping[str, float | None] = field(default_factory=dict)
    claims: Mapping[str, str] = field(default_factory=dict)
    signs: tuple[str, str] = ("inefficient", "inefficient")
    persistent: bool = True
    versus: str = ""
    size_power: int = 1

    def __post_init__(self) -> None:
        if taken := self.slopes.keys() & {JOINT, self.intercept}:
            raise InputError(f"The results use '{taken.pop()}' for a term of their own. Rename that regressor.")
        index = self.rows.index
        object.__setattr__(self, "outcome", aligned(self.outcome, index, "the outcome"))
        for name in ("slopes", "controls"):
            terms = {term: aligned(values, index, term) for term, values in getattr(self, name).items()}
            object.__setattr__(self, name, terms)

    def interacted(self, name: str) -> "Regression":
        """This regression, with each slope varying linearly in the rows' `characteristic` column.

        It is equation 17 of "Behavioral Machine Learning? Regularization and Forecast Bias".

        Parameters
        ----------
        name : str
            What to call the characteristic. Its product with a regressor is the term `regressor:name`.
        """
        characteristic = self.rows.characteristic

        def with_products(terms: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
            products = {f"{term}:{name}": values * characteristic for term, values in terms.items()}
            return {**terms, **products}

        controls = with_products(self.controls)
        layers = self.rows.get("layer", pd.Series(0, self.rows.index))
        for layer in layers.unique():
            dummy = layers == layer
            controls[f"{name} in {layer}"] = characteristic * dummy
        claims = {term: f"{self.claim(term)}, where {name} is 0" for term in self.slopes}
        claims |= {f"{term}:{name}": f"the slope on {term} does not vary with {name}" for term in self.slopes}
        return replace(self, slopes=with_products(self.slopes), controls=controls, claims=claims)

    @property
    def headline(self) -> Spec:
        """The spec that gives the verdict: "weighted", or "pooled" for a mean that is only reported."""
        is_tested = bool(self.slopes) or self.nulls.get(self.intercept or "", 0) is not None
        return "weighted" if is_tested else "pooled"

    def claim(self, term: str) -> str:
        """A term's null in words: as `claims` states it, or else worded from `nulls`. Empty if it has no null."""
        if term in self.claims:
            return self.claims[term]
        null = self.nulls.get(term, 0)
        return "" if null is None else f"the coefficient on {term} is {null:g}"


@dataclass(frozen=True, kw_only=True)
class Hypothesis:
    group: str
    term: str
    contrasts: Floats  # one row for each restriction, one column for each of the design's
    null: Floats  # NaN if there is none
    claim: str
    groups: list[int]  # those whose rows it is about
    is_difference: bool = False


@dataclass(frozen=True)
class Terms:
    """A regression's columns: intercepts, controls, then slopes. Each term has one column for each group."""

    regression: Regression
    groups: list[str]
    design: Design
    kept: Bools  # which of the regression's rows it has
    incomplete: int  # rows dropped for a missing value
    intercepts: int  # one for each group and layer

    @classmethod
    def of(cls, regression: Regression, grouped: bool) -> "Terms":
        rows = regression.rows
        groups = list(rows.group.cat.categories) if grouped else [ALL]
        intercepts: list[pd.Series | float] = [1.0]
        if "layer" in rows:
            intercepts = [rows.layer == layer for layer in range(rows.layer.max() + 1)]
        variables = [*intercepts, *regression.controls.values(), *regression.slopes.values(), regression.outcome]
        values = np.empty((len(variables), len(rows)))
        for index, variable in enumerate(variables):
            values[index] = variable.to_numpy(np.float64) if isinstance(variable, pd.Series) else variable

        wanted = rows.group.notna().to_numpy() if grouped else np.ones(len(rows), bool)
        kept = wanted & np.isfinite(values).all(axis=0)
        layout = layout_of(rows, grouped, kept)
        if len(layout) < len(rows):
            values = values.compress(kept, axis=1)
        if grouped:
            dummies = layout.group == np.arange(len(groups))[:, None]
            by_group = [variable * dummies for variable in values[:-1]]
            values = np.vstack([*by_group, values[-1]])
        design = Design(values, layout, constants=0 if grouped else len(intercepts))
        incomplete = int(np.count_nonzero(wanted)) - len(layout)
        return cls(regression, groups, design, kept, incomplete, intercepts=len(intercepts) * len(groups))

    @cached_property
    def sizes(self) -> Floats:
        """What the weighted spec divides each row by. In each group, their reciprocals average 1."""
        regression, group = self.regression, self.design.layout.group
        if "error_size" not in regression.rows or not len(group):
            return np.ones(len(group))
        sizes = regression.rows.error_size.to_numpy(np.float64)[self.kept] ** regression.size_power
        if len(self.groups) == 1:
            return np.asarray(sizes * np.mean(1 / sizes))
        return np.asarray(sizes * np.bincount(group, 1 / sizes)[group] / np.bincount(group)[group])

    @property
    def has_equal_sizes(self) -> bool:
        return not len(self.sizes) or bool(np.ptp(self.sizes) < 1e-12)

    def weighted(self) -> "Terms":
        """With each row divided by its size, and intercepts that are not: a bias may grow with the errors.

        Unless the intercept is reported, the divided ones stay too. No slope then depends on a regressor's level.
        """
        if self.has_equal_sizes:
            return self
        sizes, design, count = self.sizes, self.design, self.intercepts
        to_divide = design.values[count:] if self.regression.intercept else design.values
        values = np.empty((count + len(to_divide), len(sizes)))
        values[:count] = design.values[:count]
        np.divide(to_divide, sizes, out=values[count:])
        return replace(self, design=replace(design, values=values))

    def name_of(self, what: Effect, position: int) -> str:
        """The entity or the period of one of the design's rows, in the user's words."""
        row = self.regression.rows.iloc[int(np.flatnonzero(self.kept)[position])]
        if what == "time":
            return label(row.target) if "target" in row else str(row.time)
        return str(row.entity if self.regression.rows.entity.nunique() > 1 or pd.isna(row.author) else row.author)

    def alone(self, group: int) -> Design:
        """The design on one group's rows."""
        members = self.design.layout.members(group)
        return Design(self.design.values.take(members, axis=1), self.design.layout.once(_alone, group))

    def stacked(self) -> Design:
        """The design with separate effects for each group."""
        return Design(self.design.values, self.design.layout.once(_stacked, len(self.groups)))

    def columns(self, term: str) -> np.ndarray:
        """A term's column for each group."""
        slopes = list(self.regression.slopes)
        count = len(self.groups)
        start = 0  # the intercept's
        if term in slopes:
            regressors = len(self.design.values) - 1
            start = regressors - (len(slopes) - slopes.index(term)) * count
        return np.arange(start, start + count)

    def hypotheses(self, with_intercept: bool, contrasts: Contrasts) -> Iterator[Hypothesis]:
        """All that is to be tested: each group's terms, and then the differences between groups."""
        regression = self.regression
        terms = list(regression.slopes)
        if regression.intercept and with_intercept:
            terms.insert(0, regression.intercept)
        has_joint_test = JOINT in regression.claims and (with_intercept or not regression.intercept)
        identity = np.eye(len(self.design.values) - 1)
        nulls = np.array([regression.nulls.get(term, 0) for term in terms], np.float64)
        columns = np.array([self.columns(term) for term in terms])

        for index, group in enumerate(self.groups):
            for term, column, null in zip(terms, columns[:, index], nulls, strict=True):
                yield Hypothesis(
                    group=group,
                    term=term,
                    contrasts=identity[[column]],
                    null=np.array([null]),
                    claim=regression.claim(term),
                    groups=[index],
                )
            if has_joint_test:
                yield Hypothesis(
                    group=group,
                    term=JOINT,
                    contrasts=identity[columns[:, index]],
                    null=nulls,
                    claim=regression.claims[JOINT],
                    groups=[index],
                )
        for term, term_columns in zip(terms, columns, strict=True):
            yield from self._differences(term, identity[term_columns], contrasts)

    def _differences(self, term: str, selectors: Floats, contrasts: Contrasts) -> Iterator[Hypothesis]:
        """`selectors` has a row for each group, which picks that group's coefficient on the term."""
        if not contrasts and len(self.groups) == 2:
            first, second = self.groups
            contrasts = {f"{second} - {first}": {second: 1, first: -1}}
        for name, weights in contrasts.items():
            involved = [self.groups.index(group) for group in weights]
            yield Hypothesis(
                group=name,
                term=term,
                contrasts=np.array([list(weights.values())]) @ selectors[involved],
                null=np.zeros(1),
                claim=f"the difference in {term} ({name}) is 0",
                groups=involved,
                is_difference=True,
            )
        if not contrasts and len(self.groups) > 2:
            yield Hypothesis(
                group=f"equal {term}",
                term=JOINT,
                contrasts=selectors,  # they are differenced once it is known which groups can be estimated
                null=np.zeros(len(self.groups)),
                claim=f"{term} is the same in every group",
                groups=list(range(len(self.groups))),
                is_difference=True,
            )


def _alone(layout: Layout, group: int) -> Layout:
    return layout.take(layout.members(group))


def _stacked(layout: Layout, groups: int) -> Layout:
    return replace(layout, layer=layout.layer.astype(np.int32) * groups + layout.group)
