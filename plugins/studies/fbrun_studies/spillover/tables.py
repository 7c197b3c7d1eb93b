"""Mean abnormal returns before and after, and their differences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from fbrun import LEVEL, Bench, Estimate, Exhibit, NotApplicable, TextTable, regress
from fbrun.formatting import probability, stars, stated, whole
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
    """For the verdicts on a difference."""

    weakens: str
    strengthens: str
    neither: str
    hypothesis: str


_CHANGE = _Words(
    "the reaction weakens", "the reaction strengthens", "no change is found", "the reaction does not change"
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
    pairs, quoted = pairs.dropna(subset="group"), quoted or {}
    labels, panels, found, findings = sorted(pairs.group.unique()), [], [], []
    for label in labels:
        panel, rows = _panel(label.capitalize(), pairs[pairs.group == label], quoted.get(label))
        panels.append(panel)
        found.append(rows.assign(split=label, headline=False, verdict=""))
    for label in sorted(quoted.keys() - set(labels)):
        sheet = Sheet(f"{label.capitalize()}, as published", _HEADERS, numbered=False)
        sheet.quote(quoted[label])
        panels.append(sheet.table())

    compared = labels if len(labels) > 2 else labels[:-1]
    for label in compared:
        others = labels[1] if len(labels) == 2 else "the others"
        title = f"{label.capitalize()} less {others}"
        words = _Words(
            f"the reaction weakens more for {label} than for {others}",
            f"the reaction weakens less for {label} than for {others}",
            f"no difference is found between {label} and {others}",
            "the groups change alike",
        )
        flagged = pairs.assign(flag=(pairs.group == label).astype(float))
        panel, rows = _double_differences(title, {"Difference": flagged}, words, len(compared))
        panels.append(panel)
        found.append(rows.assign(split=f"{label} - {others}"))
        findings += _findings(rows, words)
    notes = [_NOTE]
    if len(compared) > 1:
        notes.append(f"The p-values of the differences between groups are Bonferroni's, for {len(compared)} groups.")
    if not compared:
        findings = [f"Every case here is {labels[0]}, so no groups can be compared."]
    bench.record(name, pd.concat(found))
    return Exhibit(panels=panels, notes=notes, findings=findings)


def against_controls(bench: Bench, samples: Mapping[str, tuple[pd.DataFrame, pd.DataFrame]]) -> Exhibit:
    stacked = {
        label: pd.concat([own.assign(flag=1.0), others.assign(flag=0.0)]) for label, (own, others) in samples.items()
    }
    panel, rows = _double_differences("", stacked, _CHANGE)
    bench.record("difference_in_differences", rows)
    note = "Before less after for the brokerage, less the same for other brokerages on the same stocks."
    findings = []
    for place, label in enumerate(samples):
        own = rows[rows.period == label]
        if place == 0:
            findings += _findings(own, _CHANGE, " beside other brokerages'")
        else:  # a placebo that fails undermines the finding
            failed = _findings(own[own.p_value < LEVEL], _CHANGE, " beside other brokerages'")
            findings += [f"The placebo {label.lower()} fails. {text}" for text in failed]
    return Exhibit(panels=[panel], notes=[note, _CLUSTERED], findings=findings)


def _present(pairs: pd.DataFrame) -> pd.DataFrame:
    if pairs.empty:
        raise NotApplicable("No recommendation falls around these dates.")
    return pairs


def _cells(pairs: pd.DataFrame, types: Sequence[str]) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for side in ("Buy", "Sell"):
        own = pairs[pairs.side == side]
        yield from ((side, kind, own if kind == _EVERY else own[own.type == kind]) for kind in (*types, _EVERY))


def _types(pairs: pd.DataFrame) -> list[str]:
    return sorted(set(pairs.type.dropna().unique()) - {_EVERY})


def _panel(title: str, pairs: pd.DataFrame, quoted: Mapping[str, str] | None) -> tuple[TextTable, pd.DataFrame]:
    sheet, found = Sheet(title, _HEADERS, numbered=False), []
    for side, kind, own in _cells(pairs, _types(pairs)):
        cell: dict[str, Any] = {"test": side.lower(), "group": kind}
        means = {term: own.car[own.before == value] for term, value in (("before", 1), ("after", 0))}
        plain, clustered = (_slope(own, ["before"], side, cluster, _CHANGE) for cluster in ("iid", "auto"))
        cells = [text for cars in means.values() for text in (_decimal(cars.mean()), whole(len(cars)))]
        sheet.line(
            f"{side}s, {kind}",
            [*cells, _starred(clustered), probability(plain.p_value), probability(clustered.p_value)],
        )
        found += [
            vars(Estimate(term=term, headline=False, estimate=cars.mean(), n=len(cars))) | cell
            for term, cars in means.items()
            if len(cars)
        ]
        found += [vars(replace(plain, spec="plain", headline=False, verdict="")) | cell, vars(clustered) | cell]
    sheet.quote(quoted)
    return sheet.table(), pd.DataFrame(found)


def _double_differences(
    title: str, samples: Mapping[str, pd.DataFrame], words: _Words, comparisons: int = 1
) -> tuple[TextTable, pd.DataFrame]:
    """Before less after where `flag` is 1, less the same where it is 0."""
    spans = [label for label in samples for _ in range(2)] if len(samples) > 1 else []
    sheet, found = Sheet(title, ["Estimate", "Clustered p"] * len(samples), spans, numbered=False), []
    types = _types(next(iter(samples.values())))
    for cells in zip(
        *(_cells(pairs.assign(both=pairs.flag * pairs.before), types) for pairs in samples.values()), strict=True
    ):
        side, kind, _ = cells[0]
        slopes = [_slope(own, ["flag", "before", "both"], side, "auto", words, comparisons) for _, _, own in cells]
        sheet.line(
            f"{side}s, {kind}", (text for each in slopes for text in (_starred(each), probability(each.p_value)))
        )
        found += [
            vars(each) | {"test": side.lower(), "group": kind, "period": label}
            for label, each in zip(samples, slopes, strict=True)
        ]
    return sheet.table(), pd.DataFrame(found)


def _slope(
    pairs: pd.DataFrame, regressors: list[str], side: str, cluster: Any, words: _Words, comparisons: int = 1
) -> Estimate:
    if pairs.empty:
        return Estimate(spec="clustered", term="difference", status="not_applicable", note="No recommendation.")
    rows = pairs.reset_index(drop=True)
    line = regress(
        rows, "car", regressors, entity="estimid", time="month", cluster=cluster, specs=(), intercept=True
    ).iloc[-1]
    fields: dict[Any, Any] = dict(line)
    found = replace(Estimate(**fields), spec="clustered", term="difference", hypothesis=words.hypothesis)
    found = replace(found, p_value=min(found.p_value * comparisons, 1))
    expected_sign = 1 if side == "Buy" else -1
    if rows.car[rows.before == 1].mean() * expected_sign <= 0:
        # Prices did not follow the advice before, so there was no reaction to weaken.
        return found.judged("the difference is negative", "the difference is positive")
    if side == "Buy":
        return found.judged(words.strengthens, words.weakens)
    return found.judged(words.weakens, words.strengthens)


def _findings(rows: pd.DataFrame, words: _Words, beside: str = "") -> list[str]:
    findings = []
    for row in rows[rows.headline & (rows.group == _EVERY) & (rows.verdict != "")].to_dict("records"):
        verdict = str(row["verdict"]).replace("not rejected", words.neither)
        evidence = f"{_decimal(row['estimate'])}, {stated(row['p_value'])}"
        findings.append(f"For {row['test']}s{beside}, {verdict} ({evidence}).")
    return findings


def _decimal(value: float) -> str:
    return "" if pd.isna(value) else f"{value:.4f}"


def _starred(estimate: Estimate) -> str:
    return _decimal(estimate.estimate) + stars(estimate.p_value)
