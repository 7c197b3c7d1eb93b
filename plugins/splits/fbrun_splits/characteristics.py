"""Splits on a column's value at the origin."""

from abc import ABC
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import VARIABLES, Floats, Groups, InputError, Needs, NotApplicable, Panel, Sample, SampleSplit
from fbrun.formatting import label

_MOST_NUMERIC_CATEGORIES = 10
_NO_GROUP = -1  # pandas' code for a missing category


@dataclass(frozen=True, kw_only=True)
class Sorted(SampleSplit, ABC):
    """The base of splits that sort rows from low to high. `ResearchIntensity` describes its options."""

    cut: Literal["median", "mean"] = "median"
    missing: Literal["drop", "zero", "high"] = "drop"
    basis: Literal["origin", "whole_sample"] = "origin"

    @property
    def _sorted_on(self) -> tuple[str, str]:
        """The role or column, and its name in words."""
        return "", ""

    @property
    def heading(self) -> str:
        return label(*self._sorted_on)

    @property
    def labels(self) -> dict[str, str]:
        return {self._sorted_on[0]: self.heading, "low": f"low {self.heading}", "high": f"high {self.heading}"}

    def table_note(self) -> str:
        basis = "as known at each origin" if self.basis == "origin" else "averaged over the whole sample"
        return f"Groups are formed on {self.heading}, {basis}."

    def sort(self, sample: Sample, role: str, quantiles: int = 2) -> Groups:
        """The sample's rows in `quantiles` groups, by their value of the role, column or signal `role`."""
        breakpoints = partial(self._breakpoints, quantiles)
        values = sample.numbers(role)
        if self.missing == "zero":
            values = values.fillna(0)
        if self.basis == "origin":
            sorted_on = values.to_numpy()
            cuts = sample.breakpoints(role, breakpoints)
        else:
            sample.panel.ledger.note(
                f"Groups by {role} use whole-sample averages, which were not known at the origins."
            )
            sorted_on = values.groupby(sample.rows.entity).transform("mean").to_numpy()
            cuts = breakpoints(np.asarray(sorted_on, np.float64))[None, :]
        cuts_below = np.count_nonzero(sorted_on[:, None] > cuts, axis=1)
        codes = np.where(np.isnan(cuts).any(axis=1), _NO_GROUP, cuts_below)
        codes[np.isnan(sorted_on)] = quantiles - 1 if self.missing == "high" else _NO_GROUP
        names = ["low", "high"] if quantiles == 2 else [f"q{number + 1}" for number in range(quantiles)]
        contrasts = {f"{names[-1]} - {names[0]}": {names[-1]: 1, names[0]: -1}}
        labels = pd.Series(pd.Categorical.from_codes(codes, pd.Index(names)))
        return Groups(labels, characteristic=values, contrasts=contrasts)

    def _breakpoints(self, quantiles: int, pool: Floats) -> Floats:
        pool = np.nan_to_num(pool) if self.missing == "zero" else pool[~np.isnan(pool)]
        if not len(pool):
            return np.full(quantiles - 1, np.nan)
        if self.cut == "mean":
            return np.asarray(pool.mean(keepdims=True))
        return np.quantile(pool, np.arange(1, quantiles) / quantiles)


@dataclass(frozen=True, kw_only=True)
class ResearchIntensity(Sorted):
    """Low and high R&D over assets (the `rd` column), and the interaction with it.

    Parameters
    ----------
    cut : {"median", "mean"}
        The breakpoint. A value equal to it goes below it.
    missing : {"drop", "zero", "high"}
        Whether a row with no value is left out, is taken to have 0, or goes in the highest group.
    basis : {"origin", "whole_sample"}
        "origin" sorts on what was known then. "whole_sample" sorts on each entity's average, as the paper does. That
        uses the future, and can bias the test.
    """

    _sorted_on = "rd", "R&D intensity"

    def split(self, sample: Sample) -> Groups:
        return self.sort(sample, "rd")


@dataclass(frozen=True, kw_only=True)
class Age(Sorted):
    """Young (low) and old (high) firms (the `age` column), and the interaction with age.

    Parameters
    ----------
    cut, missing, basis
        As for `ResearchIntensity`.
    """

    _sorted_on = "age", "age"

    def split(self, sample: Sample) -> Groups:
        return self.sort(sample, "age")


@dataclass(frozen=True, kw_only=True)
class By(Sorted):
    """Any column: its categories if it is text or has at most ten whole numbers, or else its quantiles.

    Parameters
    ----------
    column : str
        The column to split by. It may also be a forecaster, or a formula such as `(analysts - rf) / price`.
    quantiles : int, optional
        The number of groups to sort the column into, even if it has few values. A sort makes two by default.
    categories : bool
        Treat numbers, such as industry codes, as categories however many there are.
    cut, missing, basis
        As for `ResearchIntensity`.
    """

    column: str | None = None
    quantiles: Annotated[int, Field(ge=2, le=20)] | None = None
    categories: bool = False

    def __post_init__(self) -> None:
        if self.quantiles and self.categories:
            raise ValueError("choose quantiles or categories, not both.")
        if self.cut == "mean" and (self.quantiles or 2) > 2:
            raise ValueError("cut=mean makes two groups. Leave out quantiles.")

    @property
    def _sorted_on(self) -> tuple[str, str]:
        return self.column or "", label(self.column or "")

    def needs(self) -> Needs:
        return Needs(signals=[self.column] if self.column else [])

    def check(self, panel: Panel) -> None:
        if self.column and _is_column(panel, self.column):
            panel.require(self.column)
        elif self.column and self.categories:
            raise InputError(f"by.categories takes a column, and '{self.column}' is none. Use by.quantiles.")

    def split(self, sample: Sample) -> Groups:
        if self.column is None:
            raise NotApplicable("No column to split by. Name one with --set by.column=COLUMN.")
        if self.quantiles or not _is_column(sample.panel, self.column):
            return self.sort(sample, self.column, self.quantiles or 2)
        if not self.categories and not _has_categories(sample.panel, self.column):
            return self.sort(sample, self.column)
        labels = sample.text(self.column)
        names = pd.Series(labels.dropna().unique())
        # Numbers go in numerical order, before any text.
        order = pd.DataFrame({"number": pd.to_numeric(names, errors="coerce"), "name": names})
        return Groups(labels.astype(pd.CategoricalDtype(order.sort_values(["number", "name"]).name)))


def _is_column(panel: Panel, name: str) -> bool:
    return name not in VARIABLES and panel.has(name)


def _has_categories(panel: Panel, column: str) -> bool:
    if not panel.table.is_numeric(panel.column(column)):
        return True
    distinct = pd.Series(panel.numbers(column)).dropna().unique()
    return len(distinct) <= _MOST_NUMERIC_CATEGORIES and not (distinct % 1).any()
