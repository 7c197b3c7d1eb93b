"""Mean abnormal returns before and after, and their differences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from fbrun import Bench, Estimate, Exhibit, NotApplicable, TextTable, probability, regress, stars, stated, whole
from fbrun_studies.journal import Sheet

_EVERY = "all"
_HEADERS = ["Before", "N", "After", "N", "Difference", "Plain p", "Clustered p"]
_CLUSTERED = (
    "One recommendation can serve several cases, which the plain t test ignores. The clustered test takes the more "
    "cautious of the jackknives by brokerage and by month, and carries the stars and the verdict."
)
_NOTE = f"Mean abnormal returns. The difference is before less after. {_CLUSTERED}"


def before_and_after(bench: Bench, name: str, pairs: pd.DataFrame, quoted: Mapping[str, str] | None) -> Exhibit:
    panel, rows = _panel("", _present(pairs), quoted)
    bench.record(name, rows)
    return Exhibit(panels=[panel], notes=[_NOTE], findings=list(_findings(rows)))


def by_group(bench: Bench, name: str, pairs: pd.DataFrame, quoted: Mapping[str, str] | None) -> Exhibit:
    if _present(pairs).group.isna().all():
        raise NotApplicable("The cases have no gender column. Name one to divide them by, with spillover.by.")
    made = {str(label): _panel(str(label).capitalize(), own, None) for label, own in pairs.groupby("group")}
    panels, found = (
        [panel for panel, _ in made.values()],
        [rows.assign(split=label) for label, (_, rows) in made.items()],
    )
    findings = [f"{label.capitalize()}: {text}" for label, (_, rows) in made.items() for text in _findings(rows)]
    if len(made) == 2:
        first, second = made
        both = pairs.dropna(subset="group")
        panel, rows = _double_differences(
            f"{first.capitalize()} less {second}", {"Difference": both.assign(flag=(both.group == first) * 1.0)}, quoted
        )
        panels, found = [*panels, panel], [*found, rows.assign(split=f"{first} - {second}")]
    bench.record(name, pd.concat(found))
    return Exhibit(panels=panels, notes=[_NOTE], findings=findings)


def against_controls(bench: Bench, samples: Mapping[str, tuple[pd.DataFrame, pd.DataFrame]]) -> Exhibit:
    stacked = {
        label: pd.concat([own.assign(flag=1.0), others.assign(flag=0.0)]) for label, (own, others) in samples.items()
    }
    panel, rows = _double_differences("", stacked, None)
    bench.record("difference_in_differences", rows)
    note = "Before less after for the brokerage, less the same for other brokerages on the same stocks."
    return Exhibit(
        panels=[panel], notes=[note, _CLUSTERED], findings=list(_findings(rows[rows.period == next(iter(samples))]))
    )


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
        plain, clustered = (_slope(own, ["before"], side, cluster) for cluster in ("iid", "auto"))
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
    title: str, samples: Mapping[str, pd.DataFrame], quoted: Mapping[str, str] | None
) -> tuple[TextTable, pd.DataFrame]:
    """Before less after where `flag` is 1, less the same where it is 0."""
    spans = [label for label in samples for _ in range(2)] if len(samples) > 1 else []
    sheet, found = Sheet(title, ["Estimate", "Clustered p"] * len(samples), spans, numbered=False), []
    types = _types(next(iter(samples.values())))
    for cells in zip(
        *(_cells(pairs.assign(both=pairs.flag * pairs.before), types) for pairs in samples.values()), strict=True
    ):
        side, kind, _ = cells[0]
        slopes = [_slope(own, ["flag", "before", "both"], side, "auto") for _, _, own in cells]
        sheet.line(
            f"{side}s, {kind}", (text for each in slopes for text in (_starred(each), probability(each.p_value)))
        )
        found += [
            vars(each) | {"test": side.lower(), "group": kind, "period": label}
            for label, each in zip(samples, slopes, strict=True)
        ]
    sheet.quote(quoted)
    return sheet.table(), pd.DataFrame(found)


def _slope(pairs: pd.DataFrame, regressors: list[str], side: str, cluster: Any) -> Estimate:
    if pairs.empty:
        return Estimate(spec="clustered", term="difference", status="not_applicable", note="No recommendation.")
    rows = pairs.reset_index(drop=True)
    line = regress(
        rows, "car", regressors, entity="estimid", time="month", cluster=cluster, specs=(), intercept=True
    ).iloc[-1]
    words = ("the reaction strengthens", "the reaction weakens")[:: 1 if side == "Buy" else -1]
    fields: dict[Any, Any] = dict(line)
    named = replace(Estimate(**fields), spec="clustered", term="difference", hypothesis="the reaction does not change")
    return named.judged(*words)


def _findings(rows: pd.DataFrame) -> Iterator[str]:
    for row in rows[rows.headline & (rows.group == _EVERY) & (rows.verdict != "")].to_dict("records"):
        verdict = str(row["verdict"]).replace("not rejected", "no change is found")
        yield f"For {row['test']}s, {verdict} ({_decimal(row['estimate'])}, {stated(row['p_value'])})."


def _decimal(value: float) -> str:
    return "" if pd.isna(value) else f"{value:.4f}"


def _starred(estimate: Estimate) -> str:
    return _decimal(estimate.estimate) + stars(estimate.p_value)
