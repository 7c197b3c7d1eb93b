"""An event study as tables and a figure."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from fbrun import LEVEL, Bench, Chart, Estimate, Exhibit, InputError, Plot, Series, Study, Table, TextTable
from fbrun.formatting import probability, stars, stated, whole
from fbrun_events.abnormal import Abnormal
from fbrun_events.choices import File
from fbrun_events.columns import column_for, identifiers, names_for
from fbrun_events.design import Design, Measured
from fbrun_events.significance import HEADLINE, TESTS, difference, inflation, mean_correlation, tested_events, tests

_MOST_GROUPS = 20
_EVERY = "all"


@dataclass(frozen=True, kw_only=True)
class EventStudy(Design, Study):
    """Abnormal returns around any events. `fbrun events` runs it."""

    returns: File
    events: File
    event_columns: dict[str, str] = field(default_factory=dict)
    by: str | None = None

    title = "Event study"
    preamble = "The verdict is Kolari and Pynnonen's test at the 5% level, which allows for events that share days."

    def __post_init__(self) -> None:
        super().__post_init__()
        if unknown := self.event_columns.keys() - {"security", "date", "time"}:
            raise ValueError(f"the events have no role '{unknown.pop()}'. Name their security, date or time.")

    def origin(self) -> tuple[str, bool]:
        return self.events.name if isinstance(self.events, Path) else "the DataFrame", False

    def exhibits(self) -> Mapping[str, Callable[[Bench], Exhibit]]:
        return {f"Abnormal returns: days {self.window[0]} to {self.window[1]}": self._exhibit}

    def _exhibit(self, bench: Bench) -> Exhibit:
        ledger, roles = bench.inputs.ledger, self.event_columns
        header: list[str | tuple[str, ...]] = [names_for("date", roles), *filter(None, [self.by])]
        try:
            events = bench.inputs.read(self.events, header, name="the table of events")
            codes, names = identifiers(events, column_for(events, "security", roles))
        except InputError as error:
            hint = " Name the events' own with --event-column ROLE=COLUMN." * ("has no column" in str(error))
            raise InputError(f"{error}{hint}") from error
        securities, groups = pd.Series(pd.Categorical.from_codes(codes, names)), self._groups(events)
        measured = self.measure(bench.inputs, self.returns, events, securities, roles)
        table, left = measured.table, len(events)
        ledger.start(events.name, "events read", left)
        for reason, lost in (reasons := table.reason[table.reason != ""].value_counts()).items():
            ledger.lose(events.name, str(reason), lost, left := left - lost)
        if not left:
            raise InputError(f"No event has an abnormal return. The commonest reason: {reasons.index[0]}.")
        if repeats := int(table.assign(security=codes)[table.reason == ""].duplicated(["security", "event_day"]).sum()):
            ledger.note(f"Events that repeat another's security and day, and are kept: {repeats:,}.")
        bench.save("events.csv", _as_given(events, table).join(table))

        has_car = (table.reason == "").to_numpy()
        if empty := [label for label, members in groups.items() if not (members & has_car).any()]:
            ledger.note(f"Groups in which no event has an abnormal return: {', '.join(empty)}.")
        groups = {label: members for label, members in groups.items() if label not in empty}
        if self.by and (blank := int((events.text(self.by).isna() & has_car).sum())):
            ledger.note(f"Events with no {self.by}, which are in no group: {blank:,}.")
        found = {label: measured.among(members) for label, members in groups.items()}
        rows = pd.concat(self._estimates(own).assign(group=label) for label, own in found.items())
        differences = list(self._differences(measured, groups, found))
        compared = [pd.DataFrame([vars(each)]).assign(test=self.model) for each in differences]
        bench.record("events", pd.concat([rows, *compared]))
        overall = rows[rows.term == "car"]
        path = Plot(
            [self._path(label, own) for label, own in found.items()],
            "",
            "trading day",
            "cumulative abnormal return, %",
            0,
        )
        chart = Chart(
            "car path", "The mean cumulative abnormal return, with a 95% band that allows for shared days.", [path]
        )
        notes = [
            f"{left:,} of {len(events):,} events have an abnormal return. events.csv says why the others have none."
        ]
        notes += [f"{str(reason).capitalize()}: {lost:,}." for reason, lost in reasons.items()]
        days = _table("Each day", rows[rows.term == "abnormal_return"], "period")
        findings = [*_findings(overall), *map(_compared, differences)]
        panels = [_table("", overall, "group")]
        if differences:
            panels.append(_differences_table(differences))
        return Exhibit("", panels, [chart], notes, findings, details=[days])

    def _groups(self, events: Table) -> dict[str, np.ndarray]:
        if not len(events):
            raise InputError(f"{events.name} has no rows below its header. Export the events again.")
        labels = events.text(self.by) if self.by else pd.Series(dtype="str")
        if labels.nunique() > _MOST_GROUPS:
            raise InputError(f"'{self.by}' has {labels.nunique():,} values, and the limit is {_MOST_GROUPS} groups.")
        groups = {f"{self.by} {label}": (labels == label).to_numpy() for label in sorted(labels.dropna().unique())}
        return {_EVERY: np.ones(len(events), bool), **groups}

    def _differences(
        self, measured: Measured, groups: Mapping[str, np.ndarray], found: Mapping[str, Abnormal]
    ) -> Iterator[Estimate]:
        """One group's being significant and another's not is no evidence that they differ, so that is tested."""
        labels = [label for label in groups if label != _EVERY]
        if len(labels) < 2:
            return
        grouped = np.any([groups[label] for label in labels], axis=0)
        both = measured.among(grouped)
        compared = labels[:1] if len(labels) == 2 else labels
        for label in compared:
            if len(labels) == 2:
                versus, others = labels[1], found[labels[1]]
            else:
                versus, others = "the other groups", measured.among(grouped & ~groups[label])
            estimate = difference(found[label], others, both, self.timing.window)
            if len(compared) > 1 and not np.isnan(estimate.p_value):
                adjusted = min(estimate.p_value * len(compared), 1)
                estimate = replace(estimate, p_value=adjusted, note=f"Bonferroni's p, for {len(compared)} groups")
            yield replace(
                estimate.judged("groups differ", "groups differ", "no difference"),
                group=f"{label} less {versus}",
                term="difference",
                hypothesis="the groups' mean abnormal returns are equal",
            )

    def _estimates(self, found: Abnormal) -> pd.DataFrame:
        spans = {_EVERY: (found.daily.sum(axis=1), found.errors[:, -1], self.timing.window)}
        for at, day in enumerate(self.timing.window):
            spans[str(day)] = (found.daily[:, at], found.errors[:, at], range(day, day + 1))
        rows = []
        for period, (returns, errors, days) in spans.items():
            for each in tests(returns, errors, found.freedom, mean_correlation(found, days)):
                decides = (period, each.spec) == (_EVERY, HEADLINE)
                each = each.judged("prices fall", "prices rise") if decides else each
                claim = (
                    "half of the abnormal returns are positive"
                    if each.spec == "sign"
                    else "the mean abnormal return is 0"
                )
                term = "car" if period == _EVERY else "abnormal_return"
                rows.append(vars(replace(each, period=period, term=term, headline=decides, hypothesis=claim)))
        return pd.DataFrame(rows).assign(test=self.model)

    def _path(self, label: str, found: Abnormal) -> Series:
        paths = pd.DataFrame(100 * found.daily).dropna().cumsum(axis=1)
        factor = inflation(mean_correlation(found, self.timing.window), tested_events(found))
        mean, reach = (
            paths.mean(),
            paths.sem() * float(special.stdtrit(len(paths) - 1, 1 - LEVEL / 2) * abs(factor) ** 0.5),
        )
        from_zero = partial(np.append, 0)
        return Series(
            [self.window[0] - 1, *self.timing.window],
            from_zero(mean),
            label,
            "both",
            from_zero(mean - reach),
            from_zero(mean + reach),
        )


def _as_given(events: Table, ours: pd.DataFrame) -> pd.DataFrame:
    """Every column, under another name if it repeats one."""
    given: dict[str, pd.Series] = {}
    for position, name in enumerate(events.columns):
        while name in ours or name in given:
            name += "_given"
        given[name] = events.fetch(position).reset_index(drop=True)
    return pd.DataFrame(given)


def _table(title: str, rows: pd.DataFrame, across: str) -> TextTable:
    lines = []
    for (group, period), same in rows.groupby(["group", "period"], sort=False):
        found = {row.spec: row for row in same.itertuples()}
        line = {"Group": group, **({"Day": period} if across == "period" else {})}
        line |= {"Events": whole(found["t"].n), "Mean, %": f"{100 * same.estimate.iloc[0]:.3f}"}
        lines.append(line | {label: _statistic(found.get(spec)) for spec, label in TESTS.items()})
    cells = pd.DataFrame(lines)
    return TextTable(
        title, cells, frozenset(cells.columns[1:]), ["Test statistics. *, ** and *** mark 10%, 5% and 1%."]
    )


def _differences_table(differences: list[Estimate]) -> TextTable:
    lines = [
        {"Groups": each.group, "Mean, %": f"{100 * each.estimate:.3f}", "p": probability(each.p_value)}
        for each in differences
    ]
    notes = list(dict.fromkeys(each.note for each in differences if each.note))
    return TextTable("Differences", pd.DataFrame(lines), frozenset({"Mean, %", "p"}), notes)


def _statistic(row: Any) -> str:
    if row is None or pd.isna(row.statistic):
        return ""
    return f"{row.statistic:.2f}" + stars(row.p_value)


def _findings(rows: pd.DataFrame) -> Iterator[str]:
    for group, same in rows.groupby("group", sort=False):
        mean, verdict = (same[same.spec == spec].iloc[0] for spec in ("t", HEADLINE))
        which = f"{whole(mean.n)} events" if group == _EVERY else f"{whole(mean.n)} events with {group}"
        opening = f"The mean abnormal return is {mean.estimate:.2%} over {which}"
        if not verdict.verdict:
            yield f"{opening}."
        elif verdict.p_value >= LEVEL:
            yield f"{opening}: a mean of 0 is not rejected ({stated(verdict.p_value)})."
        elif verdict.estimate * mean.estimate > 0:
            yield f"{opening}: {verdict.verdict} ({stated(verdict.p_value)})."
        else:
            yield (
                f"{opening}. The test gives volatile stocks less weight, and its mean has the other sign "
                f"({verdict.estimate:.2f} standard errors, {stated(verdict.p_value)})."
            )


def _compared(estimate: Estimate) -> str:
    opening = f"For {estimate.group}, the difference is {estimate.estimate:.2%}"
    if not estimate.verdict:
        return f"{opening}. {estimate.note}"
    verdict = "the groups differ" if estimate.p_value < LEVEL else "it is not significant"
    evidence = "; ".join(filter(None, [stated(estimate.p_value), estimate.note]))
    return f"{opening}: {verdict} ({evidence})."
