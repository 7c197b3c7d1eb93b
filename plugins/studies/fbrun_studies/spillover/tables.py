"""Mean abnormal returns before and after, and their differences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from fbrun import LEVEL, Bench, Estimate, Exhibit, NotApplicable, TextTable, regress
from fbrun.formatting import fixed, probability, stars, stated, whole
from fbrun_studies.journal import Sheet

_EVERY = "all"
_HEADERS = ["Before", "N", "After", "N", "Difference", "Plain p", "Clustered p"]
_CLUSTERED = (
    "One recommendation can serve several cases, which the plain t test ignores. The clustered test takes the more "
    "cautious of the jackknives by brokerage and by month, and carries the stars and the verdict."
)
_NOTE = f"Mean abnormal returns. The difference is before less after. {_CLUSTERED}"


@dataclass(frozen=True)
class _Words:
    """The wording of the verdicts on a difference."""

    weakens: str
    strengthens: str
    neither: str
    hypothesis: str


_CHANGE = _Words(
    weakens="the reaction weakens",
    strengthens="the reaction strengthens",
    neither="no change is found",
    hypothesis="the reaction does not change",
)


def before_and_after(bench: Bench, name: str, pairs: pd.DataFrame, quoted: Mapping[str, Any] | None) -> Exhibit:
    panel, rows = _panel("", _present(pairs), quoted)
    bench.record(name, rows)
    return Exhibit(panels=[panel], notes=[_NOTE], findings=_findings(rows, _CHANGE))


def by_group(bench: Bench, name: str, pairs: pd.DataFrame, quoted: Mapping[str, Any] | None) -> Exhibit:
    """A change in one group and none in another is no evidence that they differ, so only their difference is judged.

    `quoted` has the published lines of each group.
    """
    if _present(pairs).group.isna().all():
        raise NotApplicable("The cases have no gender column. Name one to divide them by, with spillover.by.")
    pairs = pairs.dropna(subset="group")
    quoted = quoted or {}
    labels = sorted(pairs.group.unique())
    panels = []
    estimates = []
    findings = []
    for label in labels:
        panel, rows = _panel(label.capitalize(), pairs[pairs.group == label], quoted.get(label))
        panels.append(panel)
        estimates.append(rows.assign(split=label, headline=False, verdict=""))
    for label in sorted(quoted.keys() - set(labels)):
        sheet = Sheet(f"{label.capitalize()}, as published", _HEADERS, numbered=False)
        sheet.quote(quoted[label])
        panels.append(sheet.table())

    compared = labels if len(labels) > 2 else labels[:-1]
    for label in compared:
        others = labels[1] if len(labels) == 2 else "the others"
        title = f"{label.capitalize()} less {others}"
        words = _Words(
            weakens=f"the reaction weakens more for {label} than for {others}",
            strengthens=f"the reaction weakens less for {label} than for {others}",
            neither=f"no difference is found between {label} and {others}",
            hypothesis="the groups change alike",
        )
        flagged = pairs.assign(flag=(pairs.group == label).astype(float))
        panel, rows = _double_differences(title, {"Difference": flagged}, words, len(compared))
        panels.append(panel)
        estimates.append(rows.assign(split=f"{label} - {others}"))
        findings += _findings(rows, words)
    notes = [_NOTE]
    if len(compared) > 1:
        notes.append(f"The p-values of the differences between groups are Bonferroni's, for {len(compared)} groups.")
    if not compared:
        findings = [f"Every case here is {labels[0]}, so no groups can be compared."]
    bench.record(name, pd.concat(estimates))
    return Exhibit(panels=panels, notes=notes, findings=findings)


def against_controls(bench: Bench, samples: Mapping[str, tuple[pd.DataFrame, pd.DataFrame]]) -> Exhibit:
    """`samples` has the treated and the control pairs: first at the true dates, and then for each placebo."""
    stacked = {}
    for label, (treated, controls) in samples.items():
        stacked[label] = pd.concat([treated.assign(flag=1.0), controls.assign(flag=0.0)])
    panel, rows = _double_differences("", stacked, _CHANGE)
    bench.record("difference_in_differences", rows)
    note = "Before less after for the brokerage, less the same for other brokerages on the same stocks."
    findings = []
    for place, label in enumerate(samples):
        estimates = rows[rows.period == label]
        if place == 0:
            findings += _findings(estimates, _CHANGE, " beside other brokerages'")
        else:  # a placebo that fails undermines the finding
            failed = _findings(estimates[estimates.p_value < LEVEL], _CHANGE, " beside other brokerages'")
            findings += [f"The placebo {label.lower()} fails. {text}" for text in failed]
    return Exhibit(panels=[panel], notes=[note, _CLUSTERED], findings=findings)


def _present(pairs: pd.DataFrame) -> pd.DataFrame:
    if pairs.empty:
        raise NotApplicable("No recommendation falls around these dates.")
    return pairs


def _cells(pairs: pd.DataFrame, types: Sequence[str]) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Each line of a table: its side, its type of case, and its pairs."""
    for side in ("Buy", "Sell"):
        on_side = pairs[pairs.side == side]
        for kind in types:
            yield side, kind, on_side[on_side.type == kind]
        yield side, _EVERY, on_side


def _types(pairs: pd.DataFrame) -> list[str]:
    return sorted(set(pairs.type.dropna().unique()) - {_EVERY})


def _panel(title: str, pairs: pd.DataFrame, quoted: Mapping[str, str] | None) -> tuple[TextTable, pd.DataFrame]:
    sheet = Sheet(title, _HEADERS, numbered=False)
    estimates = []
    for side, kind, rows in _cells(pairs, _types(pairs)):
        key: dict[str, Any] = {"test": side.lower(), "group": kind}
        cells = []
        for term, cars in (("before", rows.car[rows.before == 1]), ("after", rows.car[rows.before == 0])):
            cells += [_decimal(cars.mean()), whole(len(cars))]
            if len(cars):
                estimates.append(vars(Estimate(term=term, headline=False, estimate=cars.mean(), n=len(cars))) | key)
        plain = _slope(rows, ["before"], side, cluster="iid", words=_CHANGE)
        clustered = _slope(rows, ["before"], side, cluster="auto", words=_CHANGE)
        cells += [_starred(clustered), probability(plain.p_value), probability(clustered.p_value)]
        sheet.line(f"{side}s, {kind}", cells)
        estimates.append(vars(replace(plain, spec="plain", headline=False, verdict="")) | key)
        estimates.append(vars(clustered) | key)
    sheet.quote(quoted)
    return sheet.table(), pd.DataFrame(estimates)


def _double_differences(
    title: str, samples: Mapping[str, pd.DataFrame], words: _Words, comparisons: int = 1
) -> tuple[TextTable, pd.DataFrame]:
    """Before less after where `flag` is 1, less the same where it is 0."""
    spans = []
    if len(samples) > 1:
        for label in samples:
            spans += [label, label]
    sheet = Sheet(title, ["Estimate", "Clustered p"] * len(samples), spans, numbered=False)
    types = _types(next(iter(samples.values())))
    columns = [_cells(pairs.assign(both=pairs.flag * pairs.before), types) for pairs in samples.values()]
    estimates = []
    for line in zip(*columns, strict=True):
        cells = []
        for label, (side, kind, rows) in zip(samples, line, strict=True):
            slope = _slope(rows, ["flag", "before", "both"], side, cluster="auto", words=words, comparisons=comparisons)
            cells += [_starred(slope), probability(slope.p_value)]
            estimates.append(vars(slope) | {"test": side.lower(), "group": kind, "period": label})
        sheet.line(f"{side}s, {kind}", cells)
    return sheet.table(), pd.DataFrame(estimates)


def _slope(
    pairs: pd.DataFrame, regressors: list[str], side: str, cluster: Any, words: _Words, comparisons: int = 1
) -> Estimate:
    """The last regressor's slope, with Bonferroni's p over so many `comparisons`, and its verdict."""
    if pairs.empty:
        return Estimate(spec="clustered", term="difference", status="not_applicable", note="No recommendation.")
    rows = pairs.reset_index(drop=True)
    fit = regress(rows, "car", regressors, entity="estimid", time="month", cluster=cluster, specs=(), intercept=True)
    fields: dict[Any, Any] = dict(fit.iloc[-1])
    slope = replace(Estimate(**fields), spec="clustered", term="difference", hypothesis=words.hypothesis)
    slope = replace(slope, p_value=min(slope.p_value * comparisons, 1))
    expected_sign = 1 if side == "Buy" else -1
    if rows.car[rows.before == 1].mean() * expected_sign <= 0:
        # Prices did not follow the advice before, so there was no reaction to weaken.
        return slope.judged(below="the difference is negative", above="the difference is positive")
    if side == "Buy":
        return slope.judged(below=words.strengthens, above=words.weakens)
    return slope.judged(below=words.weakens, above=words.strengthens)


def _findings(rows: pd.DataFrame, words: _Words, beside: str = "") -> list[str]:
    findings = []
    for row in rows[rows.headline & (rows.group == _EVERY) & (rows.verdict != "")].to_dict("records"):
        verdict = row["verdict"] if row["p_value"] < LEVEL else words.neither
        evidence = f"{_decimal(row['estimate'])}, {stated(row['p_value'])}"
        findings.append(f"For {row['test']}s{beside}, {verdict} ({evidence}).")
    return findings


def _decimal(value: float) -> str:
    return fixed(value, 4)


def _starred(estimate: Estimate) -> str:
    return _decimal(estimate.estimate) + stars(estimate.p_value)
