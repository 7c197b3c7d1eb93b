"""Which columns the models see. No screen can tell a later return from an earlier one, so the user says which."""

from dataclasses import dataclass, field

import pandas as pd

from fbrun.base.errors import InputError
from fbrun.base.messages import count, some_of
from fbrun.base.settings import EVERY_COLUMN, OWN_PAST
from fbrun.data.panels.columns import Columns

_PARTLY_NUMERIC = 0.05


@dataclass(frozen=True)
class Predictors:
    names: tuple[str, ...]  # in alphabetical order, so that no forecast depends on the order of the columns
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def choose_predictors(panel: Columns) -> Predictors:
    table, stated = panel.table, panel.dataset.predictors
    if not stated and panel.dataset.target:
        raise InputError(
            "Training a model on a forecast table needs --predictors: the columns known at each origin. "
            "To test forecasts that the table already holds, name them with --given."
        )
    words = {OWN_PAST} if stated is None else {word for word in stated if _is_word(word, panel)}
    names = {_named(panel, name) for name in stated or () if name not in words}
    if words and not panel.dataset.target:
        names.add(table.find(panel.outcome_column))
    elif OWN_PAST in words:
        raise InputError(
            f"--predictors {OWN_PAST} is for a history. In a forecast table, name the last outcome's column."
        )

    notes: list[str] = []
    warnings: list[str] = []
    others = [name for name in columns_without_a_role(panel) if name not in names]
    if EVERY_COLUMN in words:
        reasons = {name: reason_to_leave_out(panel, name) for name in others}
        names |= {name for name, reason in reasons.items() if not reason}
        left_out = [f"{name} ({reason})" for name, reason in reasons.items() if reason]
        if left_out:
            notes.append(f"--predictors {EVERY_COLUMN} leaves out {some_of(left_out, 12)}.")
        warnings += filter(None, (partly_numeric(panel, name) for name in others if name not in names))
    elif stated is None:
        unused = [name for name in others if not _why_never_a_predictor(panel, name)]
        if unused:
            notes.append(
                f"Models see only the outcome's own past, so {count(len(unused), 'other column')} went unused "
                f"({some_of(unused, 6)}). Add those that were public with their row, as in --predictors "
                f"{OWN_PAST},COLUMN, or --predictors {EVERY_COLUMN} if every one was."
            )
    listed = tuple(sorted(names))
    return Predictors(listed, [f"Predictors ({len(listed)}): {', '.join(listed)}.", *notes], warnings)


def columns_without_a_role(panel: Columns) -> list[str]:
    dataset = panel.dataset
    roles = [dataset.entity, dataset.time, dataset.target, panel.outcome_column, dataset.known_at, dataset.author]
    roles += [dataset.horizon_column, *panel.given]
    if panel.has("industry"):
        roles.append(panel.column("industry"))
    taken = {panel.table.find(name) for name in roles if name}
    return [name for name in panel.table.distinct_columns if name not in taken]


def reason_to_leave_out(panel: Columns, name: str) -> str:
    """Why `all` does not take a column, or nothing if it does."""
    table = panel.table
    for source in panel.sources_of(name):
        reason = _why_never_a_predictor(panel, source)
        if reason:
            return reason if source == name else f"derived from {source}"
    if table.holds_days(name):
        return "dates"
    if not table.is_numeric(name):
        return "not numbers"
    try:
        values = pd.Series(table.numbers(name, keep=False)[panel.records.row])
    except InputError as error:
        if panel.never_changes(table.text(name).iloc[panel.records.row]):
            return "a code"  # with a few letters, such as a CUSIP
        raise InputError(f"{error} If it is no predictor, list those that are with --predictors.") from None
    are_whole = not (values.dropna() % 1).any()
    return "a code" if are_whole and panel.never_changes(values) else ""


def partly_numeric(panel: Columns, name: str) -> str:
    """A warning, if a column of numbers has so much text in it that it counts as text."""
    share = panel.table.share_of_numbers(name)
    if not _PARTLY_NUMERIC < share <= 0.5 or panel.table.holds_days(name):
        return ""
    texts = panel.table.text(name)
    if panel.never_changes(texts.iloc[panel.records.row]):
        return ""
    commonest = texts[~texts.str.contains(r"\d")].mode()
    if commonest.empty:
        return ""
    return (
        f"{name} counts as text, since only {share:.0%} of it is numbers. If '{commonest[0]}' stands for no value, "
        f"add --missing {commonest[0]}."
    )


def _is_word(name: str, panel: Columns) -> bool:
    return name in (OWN_PAST, EVERY_COLUMN) and not panel.table.has(name)


def _named(panel: Columns, name: str) -> str:
    column = panel.column(name) if panel.dataset.target else panel.table.find(name)
    panel.refuse_if_later(column)
    reason = _why_never_a_predictor(panel, column)
    if reason:
        raise InputError(f"'{column}' cannot be a predictor: it is {reason}. Leave it out of --predictors.")
    return column


def _why_never_a_predictor(panel: Columns, column: str) -> str:
    if panel.is_later(column):
        return "known only later"
    if column in panel.share_factor_columns:
        return "a share factor, which tells of later splits"
    if panel.dataset.target and panel.names.among([column], "known_at") and panel.table.holds_days(column):
        return "a date of publication"
    return ""
