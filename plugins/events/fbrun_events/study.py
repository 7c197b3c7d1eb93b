"""An event study as tables and a figure."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from fbrun import (
    LEVEL,
    Bench,
    Chart,
    Estimate,
    Exhibit,
    InputError,
    Ledger,
    MissingColumn,
    Plot,
    Series,
    Study,
    Table,
    TextTable,
)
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
    """Abnormal returns around any events. `fbrun events` runs it.

    Its fields are the settings that `event_study` describes.
    """

    returns: File
    events: File
    event_columns: dict[str, str] = field(default_factory=dict)
    by: str | None = None

    title = "Event study"
    preamble = "The verdict is Kolari and Pynnonen's test at the 5% level, which allows for events that share days."

    def __post_init__(self) -> None:
        super().__post_init__()
        unknown = self.event_columns.keys() - {"security", "date", "time"}
        if unknown:
            raise ValueError(f"the events have no role '{unknown.pop()}'. Name their security, date or time.")

    def origin(self) -> tuple[str, bool]:
        name = self.events.name if isinstance(self.events, Path) else "the DataFrame"
        return name, False

    def exhibits(self) -> Mapping[str, Callable[[Bench], Exhibit]]:
        return {f"Abnormal returns: days {self.window[0]} to {self.window[1]}": self._exhibit}

    def _exhibit(self, bench: Bench) -> Exhibit:
        ledger = bench.inputs.ledger
        events, securities = self._read_events(bench)
        groups = self._groups(events)
        measured = self.measure(bench.inputs, self.returns, events, securities, self.event_columns)
        notes = _count_losses(events.name, measured.table, securities, ledger)
        bench.save("events.csv", _as_given(events, measured.table).join(measured.table))

        groups = self._measurable(groups, events, measured, ledger)
        by_group = {label: measured.among(members) for label, members in groups.items()}
        rows = pd.concat(self._estimates(abnormal).assign(group=label) for label, abnormal in by_group.items())
        differences = list(self._differences(measured, groups, by_group))
        compared = [pd.DataFrame([vars(estimate)]).assign(test=self.model) for estimate in differences]
        bench.record("events", pd.concat([rows, *compared]))

        overall = rows[rows.term == "car"]
        panels = [_table("", overall, by_day=False)]
        if differences:
            panels.append(_differences_table(differences))
        return Exhibit(
            panels=panels,
            charts=[self._chart(by_group)],
            notes=notes,
            findings=[*_findings(overall), *map(_compared, differences)],
            details=[_table("Each day", rows[rows.term == "abnormal_return"], by_day=True)],
        )

    def _read_events(self, bench: Bench) -> tuple[Table, pd.Series]:
        """The events, and each one's security."""
        header: list[str | tuple[str, ...]] = [names_for("date", self.event_columns)]
        if self.by:
            header.append(self.by)
        try:
            events = bench.inputs.read(self.events, header, name="the table of events")
            codes, names = identifiers(events, column_for(events, "security", self.event_columns))
        except MissingColumn as error:
            raise MissingColumn(f"{error} Name the events' own with --event-column ROLE=COLUMN.") from error
        return events, pd.Series(pd.Categorical.from_codes(codes, names))

    def _measurable(
        self, groups: Mapping[str, np.ndarray], events: Table, measured: Measured, ledger: Ledger
    ) -> dict[str, np.ndarray]:
        """The groups in which some event has an abnormal return."""
        has_car = (measured.table.reason == "").to_numpy()
        empty = [label for label, members in groups.items() if not (members & has_car).any()]
        if empty:
            ledger.note(f"Groups in which no event has an abnormal return: {', '.join(empty)}.")
        if self.by:
            blank = int((events.text(self.by).isna() & has_car).sum())
            if blank:
                ledger.note(f"Events with no {self.by}, which are in no group: {blank:,}.")
        return {label: members for label, members in groups.items() if label not in empty}

    def _groups(self, events: Table) -> dict[str, np.ndarray]:
        if not len(events):
            raise InputError(f"{events.name} has no rows below its header. Export the events again.")
        labels = events.text(self.by) if self.by else pd.Series(dtype="str")
        if labels.nunique() > _MOST_GROUPS:
            raise InputError(f"'{self.by}' has {labels.nunique():,} values, and the limit is {_MOST_GROUPS} groups.")
        groups = {f"{self.by} {label}": (labels == label).to_numpy() for label in sorted(labels.dropna().unique())}
        return {_EVERY: np.ones(len(events), bool), **groups}

    def _differences(
        self, measured: Measured, groups: Mapping[str, np.ndarray], by_group: Mapping[str, Abnormal]
    ) -> Iterator[Estimate]:
        """Test whether the groups differ. That one is significant and another is not does not show it."""
        labels = [label for label in groups if label != _EVERY]
        if len(labels) < 2:
            return
        grouped = np.any([groups[label] for label in labels], axis=0)
        both = measured.among(grouped)
        compared = labels[:1] if len(labels) == 2 else labels
        for label in compared:
            if len(labels) == 2:
                versus = labels[1]
                others = by_group[labels[1]]
            else:
                versus = "the other groups"
                others = measured.among(grouped & ~groups[label])
            estimate = difference(by_group[label], others, both, self.timing.window)
            if len(compared) > 1 and not np.isnan(estimate.p_value):
                adjusted = min(estimate.p_value * len(compared), 1)
                estimate = replace(estimate, p_value=adjusted, note=f"Bonferroni's p, for {len(compared)} groups")
            yield replace(
                estimate.judged("groups differ", "groups differ", "no difference"),
                group=f"{label} less {versus}",
                term="difference",
                hypothesis="the groups' mean abnormal returns are equal",
            )

    def _estimates(self, abnormal: Abnormal) -> pd.DataFrame:
        spans = {_EVERY: (abnormal.daily.sum(axis=1), abnormal.errors[:, -1], self.timing.window)}
        for at, day in enumerate(self.timing.window):
            spans[str(day)] = (abnormal.daily[:, at], abnormal.errors[:, at], range(day, day + 1))
        rows = []
        for period, (returns, errors, days) in spans.items():
            term = "car" if period == _EVERY else "abnormal_return"
            for estimate in tests(returns, errors, abnormal.freedom, mean_correlation(abnormal, days)):
                decides = period == _EVERY and estimate.spec == HEADLINE
                if decides:
                    estimate = estimate.judged("prices fall", "prices rise")
                if estimate.spec == "sign":
                    claim = "half of the abnormal returns are positive"
                else:
                    claim = "the mean abnormal return is 0"
                rows.append(vars(replace(estimate, period=period, term=term, headline=decides, hypothesis=claim)))
        return pd.DataFrame(rows).assign(test=self.model)

    def _chart(self, by_group: Mapping[str, Abnormal]) -> Chart:
        paths = [self._path(label, abnormal) for label, abnormal in by_group.items()]
        plot = Plot(paths, x_label="trading day", y_label="cumulative abnormal return, %", level=0)
        caption = "The mean cumulative abnormal return, with a 95% band that allows for shared days."
        return Chart("car path", caption, [plot])

    def _path(self, label: str, abnormal: Abnormal) -> Series:
        """The mean cumulative abnormal return, from 0 on the day before the window."""
        paths = pd.DataFrame(100 * abnormal.daily).dropna().cumsum(axis=1)
        factor = inflation(mean_correlation(abnormal, self.timing.window), tested_events(abnormal))
        critical_value = special.stdtrit(len(paths) - 1, 1 - LEVEL / 2)
        mean = paths.mean()
        margin = paths.sem() * float(critical_value * abs(factor) ** 0.5)
        return Series(
            x=[self.window[0] - 1, *self.timing.window],
            y=np.append(0, mean),
            label=label,
            style="both",
            low=np.append(0, mean - margin),
            high=np.append(0, mean + margin),
        )


def _count_losses(stage: str, table: pd.DataFrame, securities: pd.Series, ledger: Ledger) -> list[str]:
    """Enter the events that have no abnormal return in the ledger. Returns the table's notes about them."""
    left = len(table)
    ledger.start(stage, "events read", left)
    reasons = table.reason[table.reason != ""].value_counts()
    for reason, lost in reasons.items():
        left -= lost
        ledger.lose(stage, str(reason), lost, left)
    if not left:
        raise InputError(f"No event has an abnormal return. The commonest reason: {reasons.index[0]}.")
    kept = table.assign(security=securities)[table.reason == ""]
    repeats = int(kept.duplicated(["security", "event_day"]).sum())
    if repeats:
        ledger.note(f"Events that repeat another's security and day, and are kept: {repeats:,}.")
    notes = [f"{left:,} of {len(table):,} events have an abnormal return. events.csv says why the others have none."]
    return notes + [f"{str(reason).capitalize()}: {lost:,}." for reason, lost in reasons.items()]


def _as_given(events: Table, ours: pd.DataFrame) -> pd.DataFrame:
    """Every column of the events, renamed if its name is already taken."""
    given: dict[str, pd.Series] = {}
    for position, name in enumerate(events.columns):
        while name in ours or name in given:
            name += "_given"
        given[name] = events.fetch(position).reset_index(drop=True)
    return pd.DataFrame(given)


def _table(title: str, rows: pd.DataFrame, by_day: bool) -> TextTable:
    lines = []
    for (group, period), same in rows.groupby(["group", "period"], sort=False):
        by_spec = {row.spec: row for row in same.itertuples()}
        line = {"Group": group}
        if by_day:
            line["Day"] = period
        line |= {"Events": whole(by_spec["t"].n), "Mean, %": f"{100 * same.estimate.iloc[0]:.3f}"}
        lines.append(line | {label: _statistic(by_spec.get(spec)) for spec, label in TESTS.items()})
    cells = pd.DataFrame(lines)
    return TextTable(
        title, cells, frozenset(cells.columns[1:]), ["Test statistics. *, ** and *** mark 10%, 5% and 1%."]
    )


def _differences_table(differences: list[Estimate]) -> TextTable:
    lines = [
        {"Groups": estimate.group, "Mean, %": f"{100 * estimate.estimate:.3f}", "p": probability(estimate.p_value)}
        for estimate in differences
    ]
    notes = list(dict.fromkeys(estimate.note for estimate in differences if estimate.note))
    return TextTable("Differences", pd.DataFrame(lines), frozenset({"Mean, %", "p"}), notes)


def _statistic(row: Any) -> str:
    if row is None or pd.isna(row.statistic):
        return ""
    return f"{row.statistic:.2f}" + stars(row.p_value)


def _findings(rows: pd.DataFrame) -> Iterator[str]:
    for group, same in rows.groupby("group", sort=False):
        mean = same[same.spec == "t"].iloc[0]
        verdict = same[same.spec == HEADLINE].iloc[0]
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
