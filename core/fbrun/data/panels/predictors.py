"""Which columns the models see. No screen can tell a later return from an earlier one, so the user says which."""

from dataclasses import dataclass, field

import pandas as pd

from fbrun.base.errors import InputError
from fbrun.base.messages import count, some_of
from fbrun.base.settings import EVERY_COLUMN, NO_COLUMN, OWN_PAST
from fbrun.data.panels.columns import Columns

_PARTLY_NUMERIC = 0.05


@dataclass(frozen=True)
class Choice:
    """What one forecaster is fitted on, where that differs from the run's settings."""

    predictors: tuple[str, ...] | None = None
    per: str | None = None
    roles: tuple[str, ...] | None = None  # the model's own inputs, which it takes as they are

    def __str__(self) -> str:
        per = [f"per {self.per}"] if self.per else []
        return ", ".join([*(self.roles or self.predictors or ()), *per])


AS_THE_RUN = Choice()


@dataclass(frozen=True)
class Predictors:
    """Columns are in alphabetical order, so that no forecast depends on their order in the file."""

    columns: tuple[str, ...]  # all that are read, with the outcome if its past is
    numbers: tuple[str, ...]
    labels: tuple[str, ...]  # what a model calls those
    categories: tuple[str, ...] = ()
    uses_history: bool = False
    per: str = NO_COLUMN
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def choose_predictors(panel: Columns, choice: Choice) -> Predictors:
    if choice.roles is not None:
        columns = tuple(map(panel.column, choice.roles))
        return Predictors(columns, numbers=columns, labels=choice.roles)
    table, stated = panel.table, choice.predictors or panel.dataset.predictors
    if not stated and panel.dataset.target:
        raise InputError(
            f"Training a model on a forecast table needs --predictors: {OWN_PAST}, or columns known at each origin. "
            "To test forecasts that the table already holds, name them with --given."
        )
    words = {OWN_PAST} if stated is None else {word for word in stated if _is_word(word, panel)}
    outcome = table.find(panel.outcome_column)
    named = {_named(panel, name) for name in stated or () if name not in words}
    categories = {name for name in named if _is_category(panel, name)}
    others = [name for name in columns_without_a_role(panel) if name not in named]
    notes: list[str] = []
    warnings: list[str] = []
    if EVERY_COLUMN in words:
        categories |= {_named(panel, name) for name in panel.dataset.categories}
        reasons = {name: reason_to_leave_out(panel, name) for name in others if name not in categories}
        named |= {name for name, reason in reasons.items() if not reason}
        if not panel.dataset.target and OWN_PAST not in words:
            named.add(outcome)
        left_out = [f"{name} ({reason})" for name, reason in reasons.items() if reason]
        if left_out:
            notes.append(f"--predictors {EVERY_COLUMN} leaves out {some_of(left_out, 12)}.")
        warnings += filter(None, (partly_numeric(panel, name) for name in reasons if name not in named))
    elif stated is None:
        notes += _about_unused(panel, others)

    uses_history = OWN_PAST in words
    numbers = tuple(sorted(named - categories))
    described = [*numbers, *(f"{name} (a category)" for name in sorted(categories))]
    if uses_history:
        described.insert(0, f"the past of {outcome}")
    per = _size(panel, choice.per or panel.dataset.per or (OWN_PAST if uses_history else NO_COLUMN))
    read = {*numbers, *categories, outcome if per == OWN_PAST else per} - {NO_COLUMN}
    return Predictors(
        columns=tuple(sorted(read | {outcome} if uses_history else read)),
        numbers=numbers,
        labels=numbers,
        categories=tuple(sorted(categories)),
        uses_history=uses_history,
        per=per,
        notes=[f"Predictors ({len(described)}): {', '.join(described)}.", *notes],
        warnings=warnings,
    )


def _size(panel: Columns, per: str) -> str:
    if per in (OWN_PAST, NO_COLUMN):
        return per
    column = panel.require(per)
    if column in panel.share_factor_columns:
        raise InputError(f"--per cannot be {column}: it is a share factor, which tells of later splits.")
    panel.numbers(column)  # refuses text
    return column


def _is_category(panel: Columns, name: str) -> bool:
    table = panel.table
    if name in map(table.find, panel.dataset.categories):
        return True
    if table.is_numeric(name) or table.text(name).isna().all():
        return False
    if table.holds_days(name):
        raise InputError(f"'{name}' holds dates, which cannot be a predictor. --derive a number of days from it.")
    doubt = partly_numeric(panel, name)
    if doubt:
        raise InputError(f"{doubt} If it holds labels, add --categories {name}.")
    return True


def _about_unused(panel: Columns, others: list[str]) -> list[str]:
    unused = [name for name in others if not _why_never_a_predictor(panel, name)]
    if not unused:
        return []
    return [
        f"Models see only the outcome's own past, so {count(len(unused), 'other column')} went unused "
        f"({some_of(unused, 6)}). Add those that were public with their row, as in --predictors "
        f"{OWN_PAST},COLUMN, or --predictors {OWN_PAST},{EVERY_COLUMN} if every one was."
    ]


def columns_without_a_role(panel: Columns) -> list[str]:
    dataset = panel.dataset
    roles = [dataset.entity, dataset.time, dataset.target, panel.outcome_column, dataset.known_at, dataset.author]
    roles += [dataset.horizon_column, *panel.given, *panel.per_forecaster]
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
