"""Proposing the roles of a table's columns, from their names and contents."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fbrun.base.errors import InputError
from fbrun.base.messages import some_of
from fbrun.base.settings import HEADINGS, OWN_PAST, Dataset, checked
from fbrun.base.spans import INTEGER
from fbrun.data.calendar import day_numbers
from fbrun.data.panels.names import UsualNames
from fbrun.data.panels.opening import check_roles, open_panel
from fbrun.data.panels.outturn_tables import vintage_headings
from fbrun.data.panels.panel import Panel
from fbrun.data.panels.predictors import reason_to_leave_out
from fbrun.data.screens import leaks, screening
from fbrun.data.table import Table
from fbrun.tools.inspecting.outturns import is_matrix, outturn_roles, restates_periods
from fbrun.tools.inspecting.toml import Line

_CONSENSUS = {"consensus", "estimate", "estimated", "est", "expected", "meanest", "medest", "surpmean"}
_WORDS = {  # that mark a role within a longer heading, such as "Target quarter"
    "origin": {"origin", "made", "issued", "survey", "vintage", "forecast"},
    "target": {"target", "for"},
    "known_at": {"announced", "filed", "published", "released", "release", "announcement", "reported"},
    "outcome": {"actual", "actuals", "outcome", "outturn", "realized", "realised", "reported"},
    "given": {"forecast", "forecasts", "nowcast", "prediction", "predicted", "ahead", *_CONSENSUS},
    "horizon_column": {"horizon", "ahead"},
}
_NO_ROLE = {"error", "errors", "revision", "lag", "lagged", "last", "previous", "surprise", "num", "number", "std"}
_NO_POINT_FORECAST = (
    r"[-_](lo|hi)[-_][\d.]+$|[-_]ql?[-_]?[\d.]+$|-(loc|scale|df|std)$|^(index|level_0|fold|unnamed: \d+)$"
)
_MEANINGS = {
    "entity": "who is forecast",
    "time": "the period",
    "target": "the period that is forecast",
    "outturns": "the file of outcomes",
    "outturn_period": "its periods",
    "vintage": "when each outturn came out",
    "outcome": "the realized value",
    "known_at": "when the outcome became public",
    "given": "forecasts made elsewhere",
    "forecaster_column": "each of its values is a forecaster",
    "author": "who made them",
    "horizon_column": "in periods",
}
_IF_ABSENT = {
    "entity": "none is needed for a single series",
    "known_at": "name it if there is one. Otherwise outcomes count as public `lag` after their period",
    "target": "name it if the rows are forecasts. `time` is then when each was made",
}


class Proposal:
    def __init__(self, table: Table, names: UsualNames, stated: dict[str, Any], beside: Path | None = None) -> None:
        if not len(table):
            raise InputError(f"{table.name} has no rows below its header. Export the data again.")
        self.table, self.names, self.roles, self.doubts = table, names, dict(stated), dict[str, str]()
        self.stated = set(stated)
        self.columns, self.beside = table.distinct_columns, beside
        self.panel: Panel | None = None  # once the roles are found, if it opens
        periods = [*filter(None, (stated.get("target"), stated.get("time")))]
        periods = periods or [*names.among(self.columns, "target"), *self._named("time", self.columns)]
        has_cutoff = bool(names.among(self.columns, "cutoff"))
        if periods and (stated.get("frequency") == INTEGER or table.holds_counts(periods[0], has_cutoff)):
            roles = ("origin", "target", "time", "known_at")
            table.counted = {
                *map(table.find, periods),
                *(name for role in roles for name in names.among(self.columns, role)),
            }

    @property
    def has_data(self) -> bool:
        return len(self.table) > 2 and bool(self._dates and self._numbers)

    @property
    def is_backtest(self) -> bool:
        return "target" in self.roles and bool(self.names.among([self.roles.get("time", "")], "cutoff"))

    def lines(self) -> list[Line]:
        self._propose_own_vintages()
        self._propose_dates()
        self._propose_announcements()
        is_table = "target" in self.roles or self._has_announcements
        if is_table and not self._has_announcements:
            self._propose_outturns()
        if not self._has_outturns_elsewhere:
            self._take("outcome", self._named("outcome", self._numbers))
        if is_table:
            self._take("author", self._named("author", self.columns))
        if is_table and not self._has_announcements:
            self._take("horizon_column", list(filter(self._is_whole, self._named("horizon_column", self._numbers))))
        given = self._models() if self.is_backtest else self._free(self._named("given", self._numbers))
        if is_table and not given and self._has_outturns_elsewhere:  # then `value` is not the outcome
            given = self._free(self._named("outcome", self._numbers))[:1]
        if is_table and len(self.roles.get("given", given)) == 1:
            self._propose_forecasters()
        if is_table and given:
            self.roles.setdefault("given", given)
        elif is_table and "given" not in self.roles:
            self.doubts["given"] = "name their columns, to test them"
        if is_table and "time" in self.roles and self.table.dates(self.roles["time"]).span == 12:
            self.doubts["time"] = "A YEAR COUNTS AS ITS LAST DAY; for editions within it, derive date(year, month, day)"
        self._propose_entity()
        if "outcome" not in self.roles and not self._has_outturns_elsewhere:
            self.doubts["outcome"] = f"CHOOSE ONE of {', '.join(self._free(self._numbers)[:12]) or 'your columns'}"

        return self._role_lines(is_table) + self._sheet_lines() + self._advice_lines(is_table, given)

    @property
    def _has_outturns_elsewhere(self) -> bool:
        """In another file, or in a matrix's columns."""
        return "outturns" in self.roles or self.roles.get("vintage") == HEADINGS

    def _propose_own_vintages(self) -> None:
        """A table of vintages has two columns of dates, as one of forecasts does, but looks back."""
        if self.roles.keys() & {"target", "vintage", "outturns", "known_at"}:
            return
        if is_matrix(self.table):
            self.roles["vintage"] = HEADINGS
            self.columns = [name for name in self.columns if name not in vintage_headings(self.table)]
            return
        vintages = self.names.among(self._dates, "vintage")
        periods = [self.roles["time"]] if "time" in self.roles else self._named("time", self._dates)
        periods = [name for name in periods if name not in vintages]
        if vintages and periods and restates_periods(self.table, periods[0], vintages[0]):
            self.roles |= {"time": periods[0], "vintage": vintages[0]}

    @property
    def _has_announcements(self) -> bool:
        return "time" not in self.roles

    def _propose_announcements(self) -> None:
        """A history with a consensus, and with days on which things came out, holds announcements."""
        roles = self.roles
        if self.stated & {"time", "ahead", "earlier"} or roles.keys() & {"vintage", "outturns"}:
            return
        if "target" in roles and "target" not in self.stated and "time" in roles:
            return
        forecasts = self._free(self._named("given", self._numbers))
        if not roles.get("given") and not any(_words(name) & _CONSENSUS for name in forecasts):
            return
        if "known_at" not in roles and "time" in roles and self._has_scattered_days(roles["time"]):
            roles["known_at"] = roles.pop("time")
        if "known_at" in roles:
            if "time" in roles:
                roles.setdefault("target", roles.pop("time"))
            self.doubts.pop("time", None)
            self.doubts["known_at"] = "EACH ROW IS TAKEN FOR AN ANNOUNCEMENT, with the last forecast before it"

    def _has_scattered_days(self, name: str) -> bool:
        """Periods' dates fall on a few days of the month."""
        when = self.table.dates(name)
        days = pd.DatetimeIndex(when.dates).dropna()
        if when.span or when.are_counts or days.empty:
            return False
        return bool(np.mean((days.day > 7) & (days.day < 24) & (days.day != 15)) > 0.1)

    def _propose_outturns(self) -> None:
        own = [name for name in self._named("outcome", self._numbers) if name.casefold() != "value"]
        if self.beside and not own and not self.roles.keys() & {"outturns", "outcome"}:
            self.roles["outturns"], self.doubts["outturns"] = str(self.beside), "A GUESS, from its name"
        if "outturns" in self.roles:
            self.roles = outturn_roles(checked(Dataset, self.roles), self.names) | self.roles

    def _propose_forecasters(self) -> None:
        labels = [name for name in self._free(self.columns) if name not in (*self._numbers, *self._dates)]
        varied = [name for name in self.names.among(labels, "forecaster_column") if self.table.text(name).nunique() > 1]
        self._take("forecaster_column", varied)

    def _models(self) -> list[str]:
        """In a backtest, every other column of numbers is a model's forecast, or a bound of its interval."""
        entities = self._named("entity", self.columns)
        others = [name for name in self._free(self._numbers) if name not in entities]
        aside = [name for name in others if re.search(_NO_POINT_FORECAST, name, re.IGNORECASE)]
        if aside:
            self.doubts["given"] = f"{some_of(aside, 4)} are left aside, since they are not point forecasts"
        return [name for name in others if name not in aside]

    def _sheet_lines(self) -> list[Line]:
        sheet, *others = self.table.sheets or [""]
        if not sheet or "sheet" in self.roles:
            return []
        return [Line("sheet", sheet, f"the others are {some_of(others, 6)}" if others else "the only one")]

    def _role_lines(self, is_table: bool) -> list[Line]:
        meanings = _MEANINGS | ({"time": "when the forecast was made"} if is_table else {})
        if self._has_announcements:
            meanings["target"] = "the period that is reported"
        if self.is_backtest:
            meanings["time"] = "the last period that the models saw"
        if self.is_backtest or self.roles.keys() & {"outturns", "vintage"}:
            del meanings["known_at"]
        if "vintage" in self.roles and not is_table:
            del meanings["target"]
        lines = []
        for role, meaning in meanings.items():
            remark = self.doubts.get(role, "" if role in self.roles else _IF_ABSENT.get(role, ""))
            if role == "target" and self._has_announcements and role not in self.roles:
                remark = "name it if there is one"
            if remark or role in self.roles:
                lines.append(Line(role, self.roles.get(role), f"{meaning}: {remark}" if remark else meaning))
        return lines + [Line(key, value) for key, value in self.roles.items() if key not in meanings]

    def _advice_lines(self, is_table: bool, given: list[str]) -> list[Line]:
        """Settings that are left commented out, and whatever would stop a run."""
        default = "needed to train a model" if is_table else "by default, only the outcome's past"
        predictors, objections = self._screened()
        if self._has_announcements:
            default = "by default, the outcome's past, the forecasts and the last two surprises"
            predictors = [OWN_PAST, *self.roles.get("given", ()), *predictors]
        others: dict[str, tuple[Any, str]] = {
            "predictors": (predictors, f"keep only what was public at the origin; {default}"),
        }
        if self.is_backtest:
            others = {}
        if "vintage" in self.roles:
            others["release"] = (1, 'which to score against: the first, a later one, or "latest"')
        if self.roles.keys() & {"outturns", "vintage"}:
            season = self.panel.calendar.season if self.panel is not None else 4
            others["growth"] = (season, "for the percent growth over so many periods, if the outturns are levels")
        if self.panel is not None:
            others["frequency"] = (self.panel.frequency, "as the dates show it")
        if self.panel is not None and self.panel.lag:
            others["lag"] = (self.panel.lag, "used if there is no known_at")
        if not self.is_backtest:
            others["window"] = ("expanding", 'or a span, such as "10y"')
        if given and not is_table and not self.roles.keys() & {"ahead", "earlier", "vintage"}:
            by_horizon = {_horizon_in(name, place): name for place, name in enumerate(given, start=1)}
            others = {
                "ahead": (by_horizon, "CHOOSE this if they are forecasts, by horizon, made in the row's period"),
                "earlier": (by_horizon, "or this if they were made earlier, for the row's period"),
            } | others
        lines = [Line(key, *other, active=False) for key, other in others.items() if key not in self.roles]
        return lines + [Line("", None, f"SETTLE THIS: {text}") for text in objections]

    def _screened(self) -> tuple[list[str], list[str]]:
        """The columns that could be predictors, and what would stop a run, by the rules of a run."""
        never = [*self.names.among(self.columns, "realized"), *self.names.among(self.columns, "share_factor")]
        never += self.roles.get("realized", ())
        candidates = [name for name in self._free(self._numbers) if name not in never]
        own_past = [] if "target" in self.roles or self._has_announcements else [OWN_PAST]
        if "outcome" not in self.roles and not self._has_outturns_elsewhere:
            return own_past + candidates, []
        try:
            whole = self.table.select(np.arange(len(self.table)))
            dataset = checked(Dataset, self.roles)
            check_roles(dataset)
            self.panel = panel = open_panel(whole, dataset, self.names)
            horizon = int(panel.records.horizon.mode()[0]) if panel.dataset.target else 1
            screening.screen_data(panel, [horizon], from_source=False)
        except InputError as error:
            return own_past + candidates, [str(error)]
        usable = []
        for name in candidates:
            with suppress(InputError):  # it has stray text
                if not reason_to_leave_out(panel, name):
                    usable.append(name)
        leaking = {suspect.column for suspect in leaks.suspects_among(panel, horizon, usable)}
        return own_past + [name for name in usable if name not in leaking], panel.ledger.objections

    def _propose_dates(self) -> None:
        dates = self._dates
        has_own_vintages = "vintage" in self.roles and "outturns" not in self.roles
        origins = [] if has_own_vintages else self._named("origin", dates)
        if "target" in self.roles or (origins and set(self._named("target", dates)) - set(origins)):
            self._take("time", origins)
            self._take("target", self._named("target", dates))
        is_dated_by_vintages = bool(self.roles.keys() & {"vintage", "outturns"})
        if not is_dated_by_vintages:
            self._take("known_at", self._named("known_at", dates))
        self._take("time", self._named("time", dates))
        if "time" not in self.roles and self._free(dates):
            self._take("time", dates)
            self.doubts["time"] = "A GUESS, the first column of dates"
        has_forecasts = self.roles.get("given") or any(_words(name) & _CONSENSUS for name in self._numbers)
        if "time" not in self.roles and not ("known_at" in self.roles and has_forecasts):
            raise InputError(
                f"No column of {self.table.name} holds dates such as 2015-12-31, 2015Q4 or 2015. Name the column "
                "with --time, even if it numbers the periods 1, 2, 3. For a publisher's own layout, see the sources in "
                "`fbrun list`."
            )
        for role in ("time", "target", "known_at"):
            if role in self.roles:
                self.table.dates(self.roles[role])  # refuses those that read two ways
        if "known_at" not in self.roles and not is_dated_by_vintages:
            self._take("known_at", list(filter(self._follows_the_period, self._free(dates))))
            if "known_at" in self.roles:
                self.doubts["known_at"] = "A GUESS, since it follows the period"

    def _period(self) -> str:
        return str(self.roles.get("target") or self.roles.get("time") or self.roles["known_at"])

    def _follows_the_period(self, name: str) -> bool:
        with suppress(InputError):
            when = self.table.dates(name)
            later = (when.dates > self.table.dates(self._period()).dates)[~np.isnat(when.dates)]
            return not when.span and bool(later.mean() > 0.95)
        return False

    def _propose_entity(self) -> None:
        """The first identifier that makes each row's key unique, or else the one that comes closest."""
        roles = ["time", "author", "forecaster_column", *([] if self._has_outturns_elsewhere else ["vintage"])]
        others = [self.roles[role] for role in roles if self.roles.get(role) not in (None, self._period())]
        key = [pd.Series(day_numbers(self.table.dates(self._period()).dates)), *map(self.table.text, others)]

        def repeats(*names: str) -> int:
            return int(pd.concat([*key, *map(self.table.text, names)], axis=1, ignore_index=True).duplicated().sum())

        if "entity" in self.roles or not repeats():
            return
        labels = [name for name in self.columns if name not in (*self._numbers, *self._dates)]
        named = self._named("entity", self.columns)
        counts = {name: repeats(name) for name in self._free(named)}
        if not counts or min(counts.values()) == repeats():  # an id may name the forecaster, and tell nothing more
            named = []
            unnamed = self._free([*labels[:5], *filter(self._is_whole, self._numbers[:5])])
            counts |= {name: repeats(name) for name in unnamed}
        if not counts:
            self.doubts["entity"] = "CHOOSE ONE, since periods repeat"
            return
        self.roles["entity"] = best = min(counts, key=counts.__getitem__)
        if counts[best]:
            self.doubts["entity"] = f"{counts[best]:,} ROWS REPEAT A KEY; `fbrun check` says why"
        elif not named:
            self.doubts["entity"] = "A GUESS, the first column that tells a period's rows apart"

    def _take(self, role: str, candidates: Sequence[str]) -> None:
        free = self._free(candidates)
        if free and role not in self.roles:
            self.roles[role] = free[0]

    def _free(self, names: Sequence[str]) -> list[str]:
        elsewhere = ("outturns", "outturn_period", "vintage", "outcome") if "outturns" in self.roles else ()
        own = [role for role in _MEANINGS if role not in elsewhere]
        taken = {name.casefold() for role in own for name in np.ravel(self.roles.get(role, []))}
        return [name for name in names if name.casefold() not in taken]

    def _named(self, role: str, among: Sequence[str]) -> list[str]:
        worded = [name for name in among if _words(name) & _WORDS.get(role, set()) and not _words(name) & _NO_ROLE]
        return self.names.among(among, role) or worded

    def _is_whole(self, name: str) -> bool:
        with suppress(InputError):
            return not np.nansum(self.table.numbers(name) % 1)
        return False

    def _counts_days(self, name: str) -> bool:
        return bool(self.table.text(name).dropna().str.fullmatch(r"\d{5}").all())

    @cached_property
    def _dates(self) -> list[str]:
        """A column that is named like a date counts even if it is unreadable, so that the user hears why."""
        named = {name for role in ("origin", "target", "time", "known_at") for name in self._named(role, self.columns)}
        first = self.table.select(np.arange(min(len(self.table), 500)))
        found = []
        for name in self.columns:
            if name in self.table.counted:
                found.append(name)
                continue
            try:
                years = first.dates(name).dates.astype("datetime64[Y]")
                is_date = not np.isnat(years).all() and np.nanmax(years) < np.datetime64("2101")
                is_date &= name in named or name not in self._named("entity", self.columns)
                could_be_amounts = first.is_numeric(name) and not (first.dates(name).span or first.holds_days(name))
                is_date &= name in named or not could_be_amounts
            except InputError:
                is_date = name in named and (not first.is_numeric(name) or self._counts_days(name))
                is_date = is_date and bool(first.text(name).str.contains(r"\d").any())  # a season's name is a label
            if is_date:
                found.append(name)
        return found

    @cached_property
    def _numbers(self) -> list[str]:
        return [name for name in self.columns if name not in self._dates and self.table.is_numeric(name)]


def _words(name: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)  # as in reportedEPS
    return set(re.findall(r"[^\W\d_]+", spaced.casefold()))


def _horizon_in(name: str, otherwise: int) -> int:
    if "nowcast" in _words(name):
        return 0
    number = re.search(r"\d+", name)
    return int(number[0]) if number else otherwise
