"""Tables and figures of buy-and-hold returns, and of events sorted into quantiles."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fbrun import LEVEL, Chart, Estimate, Exhibit, Plot, Series, TextTable
from fbrun.formatting import STARS, fixed, number, stars, stated, whole
from fbrun.formatting import label as labelled
from fbrun_events.contrasts import Contrast, Paths, contrast_test
from fbrun_events.groups import EVERY, Comparison, bonferroni, shown
from fbrun_events.quantiles import Sorted

_SPREAD = "top less bottom"
_BAND_POINTS = 12
_NAMES = {"car": "CAR", "bhar": "BHAR"}
_LONG_NAMES = {"car": "cumulative abnormal return", "bhar": "buy-and-hold abnormal return"}


@dataclass(frozen=True)
class Drift:
    """What is tested in each group of events: its top quantile less its bottom one, or with no sort its mean."""

    paths: Mapping[str, Paths]  # by term: "car" or "bhar"
    groups: Mapping[str, np.ndarray]
    comparisons: Sequence[Comparison]
    sort: Sorted | None
    by: str | None

    def report(self) -> tuple[Exhibit, list[Estimate]]:
        headlines = {label: self._headlines(label, members) for label, members in self.groups.items()}
        differences = {comparison.label: self._differences(comparison) for comparison in self.comparisons}
        estimates = [estimate for line in (*headlines.values(), *differences.values()) for estimate in line]
        findings = [self._finding(estimate) for estimate in estimates if estimate.status == "ok"]
        if self.sort is None:
            lines = [self._line(label, headlines[label], members) for label, members in self.groups.items()]
            lines += [self._line(label, line) for label, line in differences.items()]
            panels = [self._table("Buy and hold", lines, estimates, rule=len(self.groups))]
            return Exhibit(panels=panels, charts=[self._band_chart()], findings=findings), estimates

        panels = []
        for label in self.groups:
            panel, by_quantile = self._quantile_panel(self.sort, label, headlines[label])
            panels.append(panel)
            estimates += by_quantile
        if differences:
            lines = [self._line(label, line) for label, line in differences.items()]
            compared = [estimate for line in differences.values() for estimate in line]
            panels.append(self._table(f"Differences in {_SPREAD}", lines, compared, rule=0))
        charts = [self._quantile_chart(self.sort), self._band_chart()]
        return Exhibit(panels=panels, charts=charts, findings=findings), estimates

    def _contrast(self, members: np.ndarray) -> Contrast:
        return self.sort.spread(members) if self.sort else [(1, members)]

    def _tested(self, contrast: Contrast, group: str, hypothesis: str) -> Iterator[Estimate]:
        for term, paths in self.paths.items():
            yield replace(contrast_test(paths, contrast), term=term, group=group, hypothesis=hypothesis)

    def _headlines(self, label: str, members: np.ndarray) -> list[Estimate]:
        if self.sort is None:
            tests = self._tested([(1, members)], label, "the mean abnormal return is 0")
            return [test.judged("prices fall", "prices rise") for test in tests]
        claim = "the top and bottom quantiles have equal mean abnormal returns"
        tests = self._tested(self.sort.spread(members), _within(label, _SPREAD), claim)
        return [test.judged("top earns less", "top earns more", "no difference") for test in tests]

    def _differences(self, comparison: Comparison) -> list[Estimate]:
        others = [(-sign, members) for sign, members in self._contrast(comparison.others)]
        group = f"{comparison.label}, {_SPREAD}" if self.sort else comparison.label
        tests = self._tested([*self._contrast(comparison.members), *others], group, "the groups do not differ")
        return [bonferroni(test, len(self.comparisons)) for test in tests]

    def _quantile_panel(self, sort: Sorted, label: str, spread: list[Estimate]) -> tuple[TextTable, list[Estimate]]:
        lines = []
        estimates = []
        for quantile in range(1, sort.count + 1):
            members = self.groups[label] & (sort.quantiles == quantile)
            group = _within(label, f"{sort.column} quantile {quantile}")
            tests = self._tested([(1, members)], group, "the mean abnormal return is 0")
            line = [replace(test, headline=False) for test in tests]
            name = {1: "1, lowest", sort.count: f"{sort.count}, highest"}.get(quantile, str(quantile))
            lines.append(self._line(name, line, members))
            estimates += line
        lines.append(self._line(_SPREAD.capitalize(), spread))
        title = f"Quantiles of {labelled(sort.column)}"
        if label != EVERY:
            title += f": {shown(label, self.by)}"
        return self._table(title, lines, [*estimates, *spread], rule=sort.count, first="Quantile"), estimates

    def _line(self, name: str, estimates: Sequence[Estimate], members: np.ndarray | None = None) -> list[str]:
        """A table's row. Only a row for one set of `members` has medians."""
        held = self.paths["bhar"]
        line = [shown(name, self.by)]
        if self.sort:
            has_members = members is not None and members.any()
            line.append(number(float(np.median(self.sort.values[members]))) if has_members else "")
        for estimate in estimates:
            mean = fixed(100 * estimate.estimate, 2) + stars(estimate.p_value)
            line += [whole(estimate.n), mean, "" if np.isnan(estimate.statistic) else f"{estimate.statistic:.2f}"]
        returns = np.array([]) if members is None else held.daily[members & held.measured].sum(axis=1)
        return [*line, fixed(100 * float(np.median(returns)), 2) if len(returns) else ""]

    def _table(
        self, title: str, lines: list[list[str]], estimates: Sequence[Estimate], rule: int, first: str = "Group"
    ) -> TextTable:
        header = [first, "Median value"] if self.sort else [first]
        for term in self.paths:
            name = _NAMES[term]
            header += [f"{name} N", f"{name}, %", f"{name} t"]
        cells = pd.DataFrame(lines, columns=[*header, "Median BHAR, %"])
        spans = ". ".join(
            f"{_NAMES[term]} is the {_LONG_NAMES[term]} over {_days(paths)}" for term, paths in self.paths.items()
        )
        notes = [
            f"{spans}. The t statistics allow for shared dates, overlapping windows, repeated securities and "
            f"skewness. {STARS}",
            *dict.fromkeys(estimate.note for estimate in estimates if estimate.note),
        ]
        rules = frozenset({rule} if 0 < rule < len(lines) else ())
        return TextTable(title, cells, frozenset(cells.columns[1:]), notes, rules=rules)

    def _finding(self, estimate: Estimate) -> str:
        subject = shown(estimate.group, self.by)
        sorted_on = f"Sorted on {labelled(self.sort.column)}, the" if self.sort else "The"
        opening = (
            f"{sorted_on} mean {_LONG_NAMES[estimate.term]} over {_days(self.paths[estimate.term])} is "
            f"{estimate.estimate:.2%} for {subject}"
        )
        if not estimate.verdict:
            return f"{opening}. {estimate.note}"
        verdict = estimate.verdict if estimate.p_value < LEVEL else "it is not significant"
        evidence = "; ".join(filter(None, [stated(estimate.p_value), estimate.note]))
        return f"{opening}: {verdict} ({evidence})."

    def _quantile_chart(self, sort: Sorted) -> Chart:
        plots = []
        for term, paths in self.paths.items():
            series = [
                _mean_path(paths, [(1, sort.quantiles == quantile)], f"quantile {quantile}")
                for quantile in range(1, sort.count + 1)
                if (paths.measured & (sort.quantiles == quantile)).any()
            ]
            if series:
                plots.append(Plot(series, _days(paths).capitalize(), "trading day", f"{_LONG_NAMES[term]}, %", 0))
        return Chart(
            "drift", f"Mean abnormal returns by quantile of {labelled(sort.column)}. Quantile 1 is the lowest.", plots
        )

    def _band_chart(self) -> Chart:
        paths = self.paths["bhar"]
        days = np.unique(np.linspace(paths.days[0], paths.days[-1], _BAND_POINTS).round().astype(int)).tolist()
        series = []
        for label, members in self.groups.items():
            contrast = self._contrast(members)
            if all((part & paths.measured).any() for _, part in contrast):
                tests = [contrast_test(paths.until(day), contrast) for day in days]
                low = 100 * np.array([0, *(test.conf_low for test in tests)])
                high = 100 * np.array([0, *(test.conf_high for test in tests)])
                x = [paths.days[0] - 1, *days]
                series += [
                    _mean_path(paths, contrast, shown(label, self.by)),
                    Series(x, np.full(len(x), np.nan), shown(label, self.by), "line", low, high),
                ]
        plot = Plot(series, x_label="trading day", y_label=f"{_LONG_NAMES['bhar']}, %", level=0)
        if self.sort:
            return Chart(
                "drift spread",
                f"The top quantile of {labelled(self.sort.column)} less the bottom, with a 95% band.",
                [plot],
            )
        return Chart("bhar path", "The mean buy-and-hold abnormal return, with a 95% band.", [plot])


def _mean_path(paths: Paths, contrast: Contrast, label: str) -> Series:
    """From 0 on the day before the window."""
    means = [sign * paths.daily[members & paths.measured].mean(axis=0) for sign, members in contrast]
    return Series([paths.days[0] - 1, *paths.days], np.append(0, 100 * np.sum(means, axis=0).cumsum()), label)


def _days(paths: Paths) -> str:
    return f"days {paths.days[0]} to {paths.days[-1]}"


def _within(group: str, part: str) -> str:
    return part if group == EVERY else f"{group}, {part}"
