"""Tables and findings of the abnormal returns in the event window."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from fbrun import LEVEL, Estimate, TextTable
from fbrun.formatting import STARS, fixed, probability, stars, stated, whole
from fbrun_events.groups import EVERY, shown
from fbrun_events.significance import HEADLINE, TESTS

_NOTE = (
    "The mean is of abnormal returns, in percent. The other columns are test statistics: the sign test's null is that "
    "half of the returns are positive, and the others' that the mean is 0. Verdicts come from Kolari and Pynnonen's, "
    f"which allows for events that share days. {STARS}"
)


def means_table(title: str, rows: pd.DataFrame, by: str | None, by_day: bool) -> TextTable:
    lines = []
    for (group, period), same in rows.groupby(["group", "period"], sort=False):
        by_spec = {row.spec: row for row in same.itertuples()}
        line = {"Group": shown(str(group), by)}
        if by_day:
            line["Day"] = str(period)
        line |= {"Events": whole(by_spec["t"].n), "Mean, %": fixed(100 * same.estimate.iloc[0], 3)}
        lines.append(line | {label: _statistic(by_spec.get(spec)) for spec, label in TESTS.items()})
    cells = pd.DataFrame(lines)
    return TextTable(title, cells, frozenset(cells.columns[1:]), [_NOTE])


def differences_table(differences: list[Estimate], by: str | None) -> TextTable:
    lines = [
        {"Groups": shown(each.group, by), "Mean, %": fixed(100 * each.estimate, 3), "p": probability(each.p_value)}
        for each in differences
    ]
    notes = list(dict.fromkeys(estimate.note for estimate in differences if estimate.note))
    return TextTable("Differences", pd.DataFrame(lines), frozenset({"Mean, %", "p"}), notes)


def _statistic(row: Any) -> str:
    if row is None or pd.isna(row.statistic):
        return ""
    return f"{row.statistic:.2f}" + stars(row.p_value)


def findings(rows: pd.DataFrame, by: str | None) -> Iterator[str]:
    for group, same in rows.groupby("group", sort=False):
        mean = same[same.spec == "t"].iloc[0]
        verdict = same[same.spec == HEADLINE].iloc[0]
        which = f"{whole(mean.n)} events"
        if group != EVERY:
            which += f" with {shown(str(group), by)}"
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


def compared(estimate: Estimate, by: str | None) -> str:
    opening = f"For {shown(estimate.group, by)}, the difference is {estimate.estimate:.2%}"
    if not estimate.verdict:
        return f"{opening}. {estimate.note}"
    verdict = "the groups differ" if estimate.p_value < LEVEL else "it is not significant"
    evidence = "; ".join(filter(None, [stated(estimate.p_value), estimate.note]))
    return f"{opening}: {verdict} ({evidence})."
