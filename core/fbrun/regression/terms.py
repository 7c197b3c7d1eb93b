"""A regression as a test states it, and its translation into columns and hypotheses."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fbrun.arrays import Floats
from fbrun.contracts.estimate import ALL
from fbrun.regression.fit import Design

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
    incomplete: int  # rows dropped for a missing value

    @classmethod
    def of(cls, regression: Regression, grouped: bool, unit: pd.Series) -> "Terms":
        rows = regression.rows
        groups = list(rows.group.cat.categories) if grouped else [ALL]
        group = np.asarray(rows.group.cat.codes, np.int64) if grouped else np.zeros(len(rows), np.int64)
        layer = rows.layer.to_numpy(np.int64) if "layer" in rows else np.zeros(len(rows), np.int64)
        intercepts = [layer == each for each in range(layer.max() + 1)]
        variables = [*intercepts, *regression.controls.values(), *regression.slopes.values()]
        values = np.column_stack([np.asarray(column, np.float64) for column in (regression.outcome, *variables)])
        complete = np.isfinite(values).all(axis=1)
        values[~complete] = 0
        X = (values[:, 1:, None] * (group[:, None] == np.arange(len(groups)))[:, None, :]).reshape(len(rows), -1)
        entity, origin = (pd.factorize(column, sort=True)[0].astype(np.int64) for column in (unit, rows.origin))
        design = Design(values[:, 0], X, entity, rows.time.to_numpy(np.int64), origin, layer, group)
        wanted = group >= 0
        return cls(regression, groups, design.take(wanted & complete), int((wanted & ~complete).sum()))

    def columns(self, term: str) -> np.ndarray:
        """A term's column for each group."""
        slopes, count = list(self.regression.slopes), len(self.groups)
        start = self.design.X.shape[1] - (len(slopes) - slopes.index(term)) * count if term in slopes else 0
        return np.arange(start, start + count)

    def hypotheses(self, with_intercept: bool, contrasts: Contrasts) -> Iterator[Hypothesis]:
        regression, pick = self.regression, np.eye(self.design.X.shape[1])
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
