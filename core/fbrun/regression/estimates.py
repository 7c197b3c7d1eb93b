"""From one specification of a regression to its lines of results."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fbrun.base.arrays import Floats
from fbrun.base.errors import NotApplicable
from fbrun.base.messages import count
from fbrun.contracts.estimate import GROUPS_DIFFER, LEVEL, NO_DIFFERENCE, Estimate
from fbrun.regression.fit import Design
from fbrun.regression.inference import Inference
from fbrun.regression.influence import trimmed
from fbrun.regression.specs import Method
from fbrun.regression.structure import Layout
from fbrun.regression.terms import JOINT, Hypothesis, Terms
from fbrun.regression.weighted import WeightedInference

_WEAK_FIRST_STAGE = 10


def estimates(
    terms: Terms, method: Method, design: Design, hypotheses: Sequence[Hypothesis], headline: bool
) -> Iterator[Estimate]:
    """One line for each hypothesis: its test, or the reason why there is none."""
    solution: _Solution | None = None
    for hypothesis in hypotheses:
        try:
            if solution is None:
                solution = _Solution(terms, method, design)
            result = solution.estimate(hypothesis)
        except NotApplicable as reason:
            result = Estimate(status="not_applicable", note=str(reason))
        yield replace(
            result,
            versus=terms.regression.versus,
            group=hypothesis.group,
            spec=method.spec,
            term=hypothesis.term,
            headline=headline,
            hypothesis=hypothesis.claim,
            verdict=result.verdict if headline else "",
        )


class _Solution:
    """A fitted regression, with its covariances or the reason why it has none."""

    def __init__(self, terms: Terms, method: Method, design: Design) -> None:
        self.terms = terms
        self.method = method
        self.design = design
        self._ordinary_fit = method.fit(design)
        self.fit = self._ordinary_fit  # unless Fama-MacBeth replaces its coefficients below
        self._trimmed: dict[str, Floats] = {}
        self.inference: Inference | WeightedInference | NotApplicable = NotApplicable()
        if self.fit.identified.any():
            try:
                self.fit, covariances = method.with_covariances(design, self.fit)
                if method.has_the_headline_rule:
                    self.inference = WeightedInference(self.fit, method.overlap, method.persistent, terms.name_of)
                else:
                    self.inference = Inference(self.fit, covariances)
            except NotApplicable as reason:
                self.inference = reason

    def estimate(self, hypothesis: Hypothesis) -> Estimate:
        n = _rows_in_groups(self.fit.layout, hypothesis.groups)
        offered = _rows_in_groups(self.design.layout, hypothesis.groups)
        if not offered:
            raise NotApplicable("This group has no rows.")
        joint = hypothesis.term == JOINT
        contrasts, null, left_out = self._estimable(hypothesis)
        try:
            if isinstance(self.inference, NotApplicable):
                raise self.inference
            result = self.inference.test(contrasts, np.nan_to_num(null), joint)
        except NotApplicable as reason:
            if joint:
                raise
            result = Estimate(estimate=float(contrasts[0] @ np.nan_to_num(self.fit.coefficients)), note=str(reason))
        if np.isnan(null).any():
            result = result.untested()
        if hypothesis.term in self.terms.regression.slopes:
            result = self._with_influence(result, hypothesis)
        notes = [result.note, left_out, self._on_a_weighted_mean(), *self._rows_dropped(offered - n)]
        return replace(
            result,
            n=n,
            adj_r2=self.fit.adj_r2 if self.terms.regression.slopes else np.nan,
            verdict=self._verdict(result, hypothesis),
            note=" ".join(filter(None, notes)),
        )

    def _estimable(self, hypothesis: Hypothesis) -> tuple[Floats, Floats, str]:
        """The restrictions that the data can test, their nulls, and a note on any that a joint test goes without."""
        usable = ~hypothesis.contrasts[:, ~self.fit.identified].any(axis=1)
        contrasts = hypothesis.contrasts[usable]
        null = hypothesis.null[usable]
        is_equality = hypothesis.is_difference and hypothesis.term == JOINT
        if is_equality:  # each usable group less the first
            contrasts = contrasts[1:] - contrasts[:1]
            null = null[1:]
        # The other terms absorb a collinear one. That changes their values under the null, unless all are 0.
        if not len(contrasts) or (not usable.all() and hypothesis.null.any()):
            raise NotApplicable("The regressor does not vary here, or repeats the effects or another regressor.")
        if self.fit.first_stage is not None:
            weakest = self.fit.first_stage[contrasts.any(axis=0)].min()
            if weakest < _WEAK_FIRST_STAGE:
                raise NotApplicable(f"Not identified: the first-stage F is {weakest:.1f}, below {_WEAK_FIRST_STAGE}.")
        if usable.all():
            return contrasts, null, ""
        left_out = count(int((~usable).sum()), "group" if is_equality else "term")
        return contrasts, null, f"Left out as collinear: {left_out}."

    def _with_influence(self, result: Estimate, hypothesis: Hypothesis) -> Estimate:
        if hypothesis.term not in self._trimmed:
            columns = self.terms.columns(hypothesis.term)
            self._trimmed[hypothesis.term] = trimmed(self.method, self.design, self._ordinary_fit, columns)
        weights = hypothesis.contrasts[0]
        null = hypothesis.null[0]
        trimmed_estimate = float(weights[weights != 0] @ self._trimmed[hypothesis.term][weights != 0])
        rests_on_few_rows = False
        if result.p_value < LEVEL:
            share_left = (trimmed_estimate - null) / (result.estimate - null)
            rests_on_few_rows = bool(np.isnan(share_left) or share_left <= 0.5)
        caution = ""
        if rests_on_few_rows:
            caution = "Rests on a few rows: most of it goes with the 0.1% most influential."
        elif trimmed_estimate < result.conf_low or trimmed_estimate > result.conf_high:
            caution = "Leaves its interval without the 0.1% most influential rows."
        note = f"{caution} {result.note}".strip()
        return replace(result, trimmed_estimate=trimmed_estimate, rests_on_few_rows=rests_on_few_rows, note=note)

    def _on_a_weighted_mean(self) -> str:
        """It may stand in a table beside plain means."""
        if self.method.spec != "weighted" or self.terms.regression.slopes or self.terms.has_equal_sizes:
            return ""
        return f"{self.terms.regression.intercept} is a weighted mean: each row counts relative to its likely error."

    def _rows_dropped(self, dropped: int) -> Iterator[str]:
        if self.terms.incomplete:
            yield f"Dropped {count(self.terms.incomplete, 'row')} with a missing value."
        if dropped and self.method.spec == "forward":
            yield f"Dropped {count(dropped, 'row')} with no later one."
        elif dropped:
            yield f"Dropped {count(dropped, 'singleton')}."

    def _verdict(self, result: Estimate, hypothesis: Hypothesis) -> str:
        regression = self.terms.regression
        if hypothesis.is_difference:
            return result.judged(below=GROUPS_DIFFER, above=GROUPS_DIFFER, neither=NO_DIFFERENCE).verdict
        if JOINT in regression.claims and hypothesis.term != JOINT:
            return ""  # the joint test carries the verdict
        below, above = regression.signs
        return result.judged(below, above).verdict


def _rows_in_groups(layout: Layout, groups: list[int]) -> int:
    return sum(len(layout.members(group)) for group in groups)
