"""A regression as a test states it, and its translation into columns and hypotheses."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fbrun.base.alignment import aligned
from fbrun.base.arrays import Bools, Floats
from fbrun.base.errors import InputError
from fbrun.contracts.estimate import ALL
from fbrun.data.shape import Shape
from fbrun.regression.fit import Design
from fbrun.regression.specs import Spec
from fbrun.regression.structure import Layout, layout_of

JOINT = "joint"
Contrasts = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class Regression:
    rows: pd.DataFrame
    """A sample's rows. A `layer` column stacks several regressions, each with its own effects."""
    outcome: pd.Series
    slopes: Mapping[str, pd.Series] = field(default_factory=dict)
    """The regressors to report, by term."""
    controls: Mapping[str, pd.Series] = field(default_factory=dict)
    intercept: str | None = None
    """A term under which to report the intercept. It makes `pooled` the headline."""
    nulls: Mapping[str, float | None] = field(default_factory=dict)
    """Each term's value under the null: 0 unless stated, and None if there is no null."""
    claims: Mapping[str, str] = field(default_factory=dict)
    """Each term's null in words, and that of `joint`, whose presence asks for a joint test."""
    signs: tuple[str, str] = ("inefficient", "inefficient")
    """The verdict when the null is rejected from below, and from above."""
    persistent: bool = True
    """False if, under the null, the regressors are news: uncorrelated from one period to the next."""
    versus: str = ""

    def __post_init__(self) -> None:
        if taken := self.slopes.keys() & {JOINT, self.intercept}:
            raise InputError(f"The results use '{taken.pop()}' for a term of their own. Rename that regressor.")
        index = self.rows.index
        object.__setattr__(self, "outcome", aligned(self.outcome, index, "the outcome"))
        for name in ("slopes", "controls"):
            terms = {term: aligned(values, index, term) for term, values in getattr(self, name).items()}
            object.__setattr__(self, name, terms)

    def interacted(self, name: str) -> "Regression":
        """Equation 17 of the paper: each slope varies linearly with the rows' `characteristic`."""
        characteristic = self.rows.characteristic
        layers = self.rows.get("layer", pd.Series(0, self.rows.index))
        levels = {f"{name} in {layer}": characteristic * (layers == layer) for layer in layers.unique()}
        slopes, controls = (
            {**terms, **{f"{term}:{name}": values * characteristic for term, values in terms.items()}}
            for terms in (self.slopes, self.controls)
        )
        claims = {term: f"{self.claim(term)}, where {name} is 0" for term in self.slopes}
        claims |= {f"{term}:{name}": f"the slope on {term} does not vary with {name}" for term in self.slopes}
        return replace(self, slopes=slopes, controls=controls | levels, claims=claims)

    def headline(self, shape: Shape) -> Spec:
        return "time" if shape == "panel" and not self.intercept else "pooled"

    def claim(self, term: str) -> str:
        null = self.nulls.get(term, 0)
        return self.claims.get(term, "" if null is None else f"the coefficient on {term} is {null:g}")


@dataclass(frozen=True)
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
    """Every term once for each group, formed before any demeaning, with those to report last."""

    regression: Regression
    groups: list[str]
    design: Design
    kept: Bools  # which of the regression's rows it has
    incomplete: int  # rows dropped for a missing value

    @classmethod
    def of(cls, regression: Regression, grouped: bool) -> "Terms":
        rows = regression.rows
        groups = list(rows.group.cat.categories) if grouped else [ALL]
        intercepts = [rows.layer == each for each in range(rows.layer.max() + 1)] if "layer" in rows else [1.0]
        variables = [*intercepts, *regression.controls.values(), *regression.slopes.values(), regression.outcome]
        values = np.empty((len(variables), len(rows)))
        for own, variable in zip(values, variables, strict=True):
            own[:] = variable.to_numpy(np.float64) if isinstance(variable, pd.Series) else variable
        complete = np.isfinite(values).all(axis=0)
        wanted = rows.group.notna().to_numpy() if grouped else np.ones(len(rows), bool)
        layout = layout_of(rows, grouped, kept := wanted & complete)
        values = values if len(layout) == len(rows) else values.compress(kept, axis=1)
        if grouped:
            membership = layout.group == np.arange(len(groups))[:, None]
            values = np.vstack([*(variable * membership for variable in values[:-1]), values[-1]])
        design = Design(values, layout, 0 if grouped else len(intercepts))
        return cls(regression, groups, design, kept, int(np.count_nonzero(wanted)) - len(layout))

    def alone(self, group: int) -> Design:
        members = self.design.layout.members(group)
        return Design(self.design.values.take(members, axis=1), self.design.layout.once(_alone, group))

    def stacked(self) -> Design:
        """Each group has its own effects."""
        return Design(self.design.values, self.design.layout.once(_stacked, len(self.groups)))

    def columns(self, term: str) -> np.ndarray:
        """A term's column for each group."""
        slopes, count = list(self.regression.slopes), len(self.groups)
        start = len(self.design.values) - 1 - (len(slopes) - slopes.index(term)) * count if term in slopes else 0
        return np.arange(start, start + count)

    def hypotheses(self, with_intercept: bool, contrasts: Contrasts) -> Iterator[Hypothesis]:
        regression, pick = self.regression, np.eye(len(self.design.values) - 1)
        terms = [*([regression.intercept] if regression.intercept and with_intercept else []), *regression.slopes]
        nulls = np.array([regression.nulls.get(term, 0) for term in terms], np.float64)
        columns = np.array([self.columns(term) for term in terms])
        for index, group in enumerate(self.groups):
            for term, column, null in zip(terms, columns[:, index], nulls, strict=True):
                yield Hypothesis(group, term, pick[[column]], np.array([null]), regression.claim(term), [index])
            if JOINT in regression.claims and (with_intercept or not regression.intercept):
                yield Hypothesis(group, JOINT, pick[columns[:, index]], nulls, regression.claims[JOINT], [index])

        if not contrasts and len(self.groups) == 2:
            first, second = self.groups
            contrasts = {f"{second} - {first}": {second: 1, first: -1}}
        everyone = list(range(len(self.groups)))
        for term, own in zip(terms, columns, strict=True):
            for name, weights in contrasts.items():
                involved = [self.groups.index(group) for group in weights]
                contrast = np.array([list(weights.values())]) @ pick[own[involved]]
                claim = f"the difference in {term} ({name}) is 0"
                yield Hypothesis(name, term, contrast, np.zeros(1), claim, involved, is_difference=True)
            if not contrasts and len(self.groups) > 2:
                # One row a group: they are differenced once it is known which groups can be estimated.
                claim = f"{term} is the same in every group"
                name = f"equal {term}"
                yield Hypothesis(name, JOINT, pick[own], np.zeros(len(own)), claim, everyone, is_difference=True)


def _alone(layout: Layout, group: int) -> Layout:
    return layout.take(layout.members(group))


def _stacked(layout: Layout, groups: int) -> Layout:
    return replace(layout, layer=layout.layer.astype(np.int32) * groups + layout.group)
