"""What a column's name says about it. Plugins register the vendors' names, and the core knows only plain English."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

_PLAIN_NAMES = {
    "entity": ("entity", "firm", "company", "country", "id"),
    "cutoff": ("cutoff",),
    "origin": ("cutoff", "origin", "forecast_date", "survey_date", "survey", "vintage_date", "vintage", "made"),
    "target": ("target", "target_date", "target_period", "period_end", "period", "date"),
    "time": ("period_end", "period", "date", "time", "quarter", "month", "year"),
    "known_at": ("known_at", "announced", "filed", "filing_date", "published", "released", "available_date"),
    "outcome": ("outcome", "actual", "realized", "outturn", "earnings", "net_income", "eps", "y", "value"),
    "given": ("forecast", "consensus", "analysts", "estimate", "prediction"),
    "author": ("author", "analyst", "respondent", "forecaster"),
    "forecaster_column": ("model", "source", "method", "institution", "agency", "organisation", "organization"),
    "vintage": ("vintage", "vintage_date", "realtime_start", "release_date", "as_of"),
    "horizon_column": ("horizon",),
    "share_factor": ("share_factor", "split_factor", "adjustment_factor", "adj_factor"),
}


@dataclass(frozen=True)
class UsualNames:
    """For each role, the names that its column usually has, the likeliest first.

    Beside the roles of `Dataset` there are `share_factor`; `realized`, for roles that are known only after the
    origin; `fiscal_year`, for labels of years that may end as late as the next May; `fiscal_end`, for the targets
    of analysts' forecasts; and `cutoff`, for a backtest's last period of training.
    """

    registered: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def of(self, role: str) -> list[str]:
        return [*self.registered.get(role, ()), *_PLAIN_NAMES.get(role, ())]

    def among(self, columns: Iterable[str], role: str) -> list[str]:
        """The columns that have one of the role's names, whatever their case and punctuation."""
        by_letters: dict[str, list[str]] = {}
        for column in columns:
            by_letters.setdefault(_letters(column), []).append(column)
        wanted = dict.fromkeys(map(_letters, self.of(role)))
        return [column for letters in wanted for column in by_letters.get(letters, ())]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
