"""An event study as tables and a figure."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import special

from fbrun import (
    LEVEL,
    Bench,
    Chart,
    Estimate,
    Exhibit,
    Floats,
    InputError,
    Ledger,
    MissingColumn,
    Plot,
    Series,
    Study,
    Table,
)
from fbrun.formatting import count
from fbrun_events import window_tables
from fbrun_events.abnormal import Abnormal
from fbrun_events.choices import File, HeldDay, Timing
from fbrun_events.columns import column_for, identifiers, names_for
from fbrun_events.design import Design, Measured
from fbrun_events.drift import Drift
from fbrun_events.groups import EVERY, Comparison, bonferroni, comparisons, shown
from fbrun_events.losses import count_without_bhar, count_without_car
from fbrun_events.quantiles import Breakpoints, Sorted, sort_events
from fbrun_events.significance import HEADLINE, difference, inflation, mean_correlation, tested_events, tests

_MOST_GROUPS = 20
_DRIFT = (2, 60)  # from day 2, since an event with no time of day may move prices on day 1
_LONG_WINDOW = 10


@dataclass(frozen=True, kw_only=True)
class EventStudy(Design, Study):
    """Abnormal returns around any events. `fbrun events` runs it.

    Its fields are the settings that `event_study` describes.
    """

    returns: File
    events: File
    event_columns: dict[str, str] = field(default_factory=dict)
    by: str | None = None
    sort: str | None = None
    quantiles: Annotated[int, Field(ge=2, le=10)] | None = None
    breakpoint_days: Annotated[int, Field(ge=1, le=50_000)] | None = None
    min_earlier: Annotated[int, Field(ge=2)] | None = None
    hold: tuple[HeldDay, HeldDay] | None = None
    delistings: File | None = None

    title = "Event study"
    preamble = "Verdicts are at the 5% level, and allow for events that share days."

    def __post_init__(self) -> None:
        super().__post_init__()
        unknown = self.event_columns.keys() - {"security", "date", "time"}
        if unknown:
            raise ValueError(f"the events have no role '{unknown.pop()}'. Name their security, date or time.")
        if not self.sort and (self.quantiles or self.breakpoint_days or self.min_earlier):
            raise ValueError("settings for quantiles need --sort, the column to sort the events on.")
        if self.hold and self.hold[0] > self.hold[1]:
            raise ValueError("the holding period's first day comes after its last. Write it as 2,60.")
        timing = self.timing
        if self.delistings is not None and not timing.hold:
            raise ValueError("delisting returns enter only buy-and-hold returns. Add --hold or --sort.")
        if timing.hold and timing.hold.start < timing.estimation.stop and self.model != "market-adjusted":
            raise ValueError("the holding period starts before the estimation period ends. Raise --gap.")

    @property
    def timing(self) -> Timing:
        if not self.hold and not self.sort:
            return super().timing
        first, last = self.hold or _DRIFT
        return replace(super().timing, hold=range(first, last + 1))

    @property
    def delisting_file(self) -> Path | pd.DataFrame | None:
        return self.delistings

    def origin(self) -> tuple[str, bool]:
        name = self.events.name if isinstance(self.events, Path) else "the DataFrame"
        return name, False

    def exhibits(self) -> Mapping[str, Callable[[Bench], Exhibit]]:
        days = f"days {self.window[0]} to {self.window[1]}"
        hold = self.timing.hold
        if hold:
            days += f", and held over {hold[0]} to {hold[-1]}"
        return {f"Abnormal returns: {days}": self._exhibit}

    def _exhibit(self, bench: Bench) -> Exhibit:
        ledger = bench.inputs.ledger
        events, securities = self._read_events(bench)
        groups = self._groups(events)
        values = self._sort_values(bench, events)
        measured = self.measure(bench.inputs, self.returns, events, securities, self.event_columns)
        without_car = count_without_car(events.name, measured.table, securities, ledger)
        table = measured.table
        sort = None
        if self.sort:
            sort = sort_events(self.sort, values, measured.dates, self._breakpoints, ledger)
            table = table.join(sort.as_columns())
        bench.save("events.csv", _as_given(events, table).join(table))

        groups = self._measurable(groups, events, measured, ledger)
        exhibit = self._window_exhibit(bench, measured, groups)
        bench.sample.update(Events=_covered(measured, securities), Returns=self.description)
        notes = [f"Returns are {self.description}.", without_car]
        if not self.timing.hold:
            return replace(exhibit, notes=notes)
        notes.append(count_without_bhar(f"{events.name} for holding", table, sort, ledger))
        drift = self._drift_exhibit(bench, measured, groups, sort)
        first, second = (drift, exhibit) if sort else (exhibit, drift)
        return Exhibit(
            panels=[*first.panels, *second.panels],
            charts=[*first.charts, *second.charts],
            notes=notes,
            findings=[*first.findings, *second.findings],
            details=exhibit.details,
        )

    def _drift_exhibit(
        self, bench: Bench, measured: Measured, groups: Mapping[str, np.ndarray], sort: Sorted | None
    ) -> Exhibit:
        ledger = bench.inputs.ledger
        if self.model == "market-adjusted":
            ledger.note("The benchmark of buy-and-hold returns is the market.")
        else:
            ledger.note(f"The benchmark of buy-and-hold returns is the {self.model} model, without its intercept.")
            if sort and len(self.timing.window) > _LONG_WINDOW:
                _warn_of_alphas(measured.table, sort, len(self.timing.window), ledger)
        paths = measured.paths if sort else {"bhar": measured.paths["bhar"]}
        exhibit, estimates = Drift(paths, groups, comparisons(groups), sort, self.by).report()
        bench.record("quantiles" if sort else "hold", pd.DataFrame(map(vars, estimates)).assign(test=self.model))
        return exhibit

    def _window_exhibit(self, bench: Bench, measured: Measured, groups: Mapping[str, np.ndarray]) -> Exhibit:
        by_group = {label: measured.among(members) for label, members in groups.items()}
        rows = pd.concat(self._estimates(abnormal).assign(group=label) for label, abnormal in by_group.items())
        differences = list(self._differences(measured, comparisons(groups), by_group))
        compared = [pd.DataFrame([vars(estimate)]).assign(test=self.model) for estimate in differences]
        bench.record("events", pd.concat([rows, *compared]))

        overall = rows[rows.term == "car"]
        title = f"CAR, days {self.window[0]} to {self.window[1]}" if self.timing.hold else ""
        panels = [window_tables.means_table(title, overall, self.by, by_day=False)]
        if differences:
            panels.append(window_tables.differences_table(differences, self.by))
        return Exhibit(
            panels=panels,
            charts=[self._chart(by_group)],
            findings=[
                *window_tables.findings(overall, self.by),
                *(window_tables.compared(each, self.by) for each in differences),
            ],
            details=[window_tables.means_table("Each day", rows[rows.term == "abnormal_return"], self.by, by_day=True)],
        )

    def _read_events(self, bench: Bench) -> tuple[Table, pd.Series]:
        """The events, and each one's security."""
        header: list[str | tuple[str, ...]] = [names_for("date", self.event_columns)]
        header += filter(None, [self.by, self.sort])
        try:
            events = bench.inputs.read(self.events, header, name="the table of events")
            codes, names = identifiers(events, column_for(events, "security", self.event_columns))
        except MissingColumn as error:
            raise MissingColumn(f"{error} Name the events' own with --event-column ROLE=COLUMN.") from error
        return events, pd.Series(pd.Categorical.from_codes(codes, names))

    def _sort_values(self, bench: Bench, events: Table) -> Floats:
        if not self.sort:
            return np.full(len(events), np.nan)
        if not events.is_numeric(self.sort):
            raise InputError(f"'{self.sort}' in {events.name} does not hold numbers. For labels, use --by.")
        bench.inputs.refuse_missing_codes(events, [self.sort])
        return events.numbers(self.sort)

    @property
    def _breakpoints(self) -> Breakpoints:
        count = self.quantiles or 5
        return Breakpoints(count, days=self.breakpoint_days or 365, fewest=self.min_earlier or 10 * count)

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
            raise InputError(
                f"'{self.by}' has {labels.nunique():,} values, and the limit is {_MOST_GROUPS} groups. For quantiles "
                "of a number, use --sort."
            )
        groups = {f"{self.by} {label}": (labels == label).to_numpy() for label in sorted(labels.dropna().unique())}
        return {EVERY: np.ones(len(events), bool), **groups}

    def _differences(
        self, measured: Measured, compared: Sequence[Comparison], by_group: Mapping[str, Abnormal]
    ) -> Iterator[Estimate]:
        if not compared:
            return
        both = measured.among(compared[0].members | compared[0].others)
        for comparison in compared:
            others = measured.among(comparison.others)
            estimate = difference(by_group[comparison.group], others, both, self.timing.window)
            yield replace(
                bonferroni(estimate, len(compared)),
                group=comparison.label,
                term="difference",
                hypothesis="the groups' mean abnormal returns are equal",
            )

    def _estimates(self, abnormal: Abnormal) -> pd.DataFrame:
        spans = {EVERY: (abnormal.daily.sum(axis=1), abnormal.errors[:, -1], self.timing.window)}
        for at, day in enumerate(self.timing.window):
            spans[str(day)] = (abnormal.daily[:, at], abnormal.errors[:, at], range(day, day + 1))
        rows = []
        for period, (returns, errors, days) in spans.items():
            term = "car" if period == EVERY else "abnormal_return"
            for estimate in tests(returns, errors, abnormal.freedom, mean_correlation(abnormal, days)):
                decides = period == EVERY and estimate.spec == HEADLINE
                if decides:
                    estimate = estimate.judged("prices fall", "prices rise")
                if estimate.spec == "sign":
                    claim = "half of the abnormal returns are positive"
                else:
                    claim = "the mean abnormal return is 0"
                rows.append(vars(replace(estimate, period=period, term=term, headline=decides, hypothesis=claim)))
        return pd.DataFrame(rows).assign(test=self.model)

    def _chart(self, by_group: Mapping[str, Abnormal]) -> Chart:
        paths = [self._path(shown(label, self.by), abnormal) for label, abnormal in by_group.items()]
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


def _covered(measured: Measured, securities: pd.Series) -> str:
    has_car = measured.table.car.notna().to_numpy()
    dates = pd.DatetimeIndex(measured.dates)[has_car]
    of = count(securities[has_car].nunique(), "security", "securities")
    return f"{has_car.sum():,}, of {of}, from {dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}"


def _warn_of_alphas(table: pd.DataFrame, sort: Sorted, days: int, ledger: Ledger) -> None:
    alphas = table.alpha.where(table.car.notna())
    gap = sum(sign * alphas[members].mean() for sign, members in sort.spread(np.ones(len(table), bool)))
    ledger.warn(
        f"A CAR subtracts the stock's earlier alpha on each of its {days} days, and news tends to follow earlier "
        f"returns. That adds {-days * gap:.2%} to top less bottom. For drift, read the BHAR, which has no alpha."
    )


def _as_given(events: Table, ours: pd.DataFrame) -> pd.DataFrame:
    """Every column of the events, renamed if its name is already taken."""
    given: dict[str, pd.Series] = {}
    for position, name in enumerate(events.columns):
        while name in ours or name in given:
            name += "_given"
        given[name] = events.fetch(position).reset_index(drop=True)
    return pd.DataFrame(given)
