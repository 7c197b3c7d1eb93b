"""Which screens apply to which columns, and whether a finding stops a run or only warns."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from fbrun.base.arrays import Floats
from fbrun.base.errors import InputError
from fbrun.base.settings import NO_COLUMN
from fbrun.base.threads import in_threads
from fbrun.data.panels.panel import Panel
from fbrun.data.panels.predictors import Predictors
from fbrun.data.screens import keys, leaks, share_factors, values


class _Look(NamedTuple):
    """What one predictor showed."""

    warnings: list[str]
    objection: str
    sampled: dict[int, Floats]  # by horizon, its values in the rows that are screened for leaks


def screen_data(panel: Panel, horizons: Collection[int], from_source: bool) -> None:
    """All that does not depend on the models. A source answers for its own dates and share basis."""
    ledger = panel.ledger
    if _is_new(panel, "keys"):
        for warning in keys.look_alikes(panel):
            ledger.warn(warning)
        for objection in _outcome_realized_later(panel):
            ledger.object(objection)
    if not from_source and _is_new(panel, ("file", *horizons)):
        for objection in (*keys.far_future(panel), *share_factors.objections(panel)):
            ledger.object(objection)
        for warning in share_factors.warnings(panel, horizons):
            ledger.warn(warning)
    screen_codes(panel, from_source)
    tested = {panel.table.find(name) for name in (panel.outcome_column, *panel.given)} - panel.table.added
    for name in sorted(tested):
        _warn_of_odd_values(panel, name)
    for horizon in horizons if not from_source else ():
        if _is_new(panel, ("given", horizon)):
            for suspect in leaks.suspects_among(panel, horizon, list(panel.given)):
                if suspect.is_copy:
                    ledger.warn(f"{suspect} Check that these are forecasts, and when they were made.")


def screen_predictors(
    panel: Panel, chosen: Predictors, horizons: Iterable[int], from_source: bool, jobs: int | None = None
) -> None:
    table = panel.table
    trusted = {table.find(name) for name in panel.dataset.trusted}
    own_outcome = set() if panel.dataset.target else {table.find(panel.outcome_column)}  # public with its row
    given = set(map(table.find, panel.given))
    samples = {horizon: leaks.sampled_rows(panel, horizon) for horizon in horizons}

    def look_at(name: str) -> _Look:
        """Every screen at once, since a column of a large file is slow to read and is not kept."""
        is_raw = name not in table.added and not (from_source and name in trusted)
        asks_values = is_raw and _is_new(panel, ("values", name))
        asks_codes = is_raw and _is_new(panel, ("codes", name))
        may_leak = name not in trusted | own_outcome
        waiting = [horizon for horizon in samples if may_leak and _is_new(panel, ("leak", name, horizon))]
        if not (asks_values or asks_codes or waiting):
            return _Look([], "", {})
        with table.holding(name) as numbers:
            return _Look(
                warnings=list(values.oddities(panel, name)) if asks_values else [],
                objection=values.missing_codes(panel, name) if asks_codes else "",
                sampled={horizon: numbers[samples[horizon].row] for horizon in waiting},
            )

    for start in range(0, len(chosen.numbers), leaks.COLUMNS_AT_ONCE):
        names = chosen.numbers[start : start + leaks.COLUMNS_AT_ONCE]
        looks = dict(zip(names, in_threads(look_at, names, jobs), strict=True))
        for look in looks.values():
            for warning in look.warnings:
                panel.ledger.warn(warning)
            if look.objection:
                panel.ledger.object(look.objection)
        for horizon, rows in samples.items():
            columns = {name: look.sampled[horizon] for name, look in looks.items() if horizon in look.sampled}
            for suspect in leaks.suspects(panel, rows, columns):
                if suspect.column in given and not suspect.is_copy:  # a good forecast does resemble its outcome
                    continue
                del looks[suspect.column]
                panel.ledger.object(
                    f"{suspect} Leave it out of --predictors, or name it in --realized. If it truly was known at the "
                    f"origin, add --trusted {suspect.column}."
                )
    screen_codes(panel, from_source)


def screen_codes(panel: Panel, from_source: bool) -> None:
    """Of every column read as numbers so far. Tests and splits read more, so a run asks again at its end."""
    table = panel.table
    vouched_for = {table.find(name) for name in panel.dataset.trusted} if from_source else set()
    for name in sorted(table.read_as_numbers - table.added - vouched_for):
        if _is_new(panel, ("codes", name)):
            objection = values.missing_codes(panel, name)
            if objection:
                panel.ledger.object(objection)


def stop_at_objections(panel: Panel) -> None:
    if panel.ledger.objections:
        raise InputError("\n".join(panel.ledger.objections[:10]))


def _warn_of_odd_values(panel: Panel, name: str) -> None:
    if _is_new(panel, ("values", name)):
        for warning in values.oddities(panel, name):
            panel.ledger.warn(warning)


def _outcome_realized_later(panel: Panel) -> list[str]:
    """A history's row is public with its outcome, which for next year's return is a year on."""
    if panel.dataset.target or panel.dataset.lag:
        return []
    sources = panel.sources_of(panel.table.find(panel.outcome_column))
    return [
        f"The outcome comes from '{column}', which is realized after its row's date, so models would train on it too "
        f"early. Give a --lag that covers it, in place of any --known-at; or if the row's date already does, say "
        f"--column {role}={NO_COLUMN}."
        for column, role in panel.realized_roles.items()
        if column in sources
    ]


def _is_new(panel: Panel, question: object) -> bool:
    """A study's grids share one panel, and need not screen it again."""
    if question in panel.screened:
        return False
    panel.screened.add(question)
    return True
