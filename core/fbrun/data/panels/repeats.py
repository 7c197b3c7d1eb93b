"""Rows that share a key: saying why they do, or keeping one of each."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd

from fbrun.base.errors import InputError
from fbrun.base.ledger import Ledger
from fbrun.base.messages import count, for_a_shell, in_formula
from fbrun.base.settings import Dataset
from fbrun.data.calendar import label
from fbrun.data.table import Table

_EXAMPLES = 3
_MOST_DISTINCTIONS = 3
_KEYS_TO_STUDY, _COLUMNS_TO_STUDY = 2000, 200
_FEW_COLLISIONS = 0.05  # of the rows, such as those around a changed year end


@dataclass(frozen=True)
class _Distinction:
    """The columns whose values differ among the rows of one key. Usually one is enough."""

    columns: list[str]
    values: list[str]  # of the first
    is_finer_than_entity: bool


@dataclass
class Repeats:
    """`records` have a row, the key, the period's `stated` date, known_at, value and share_factor."""

    records: pd.DataFrame
    key: list[str]
    key_columns: list[str]  # as the user named them
    frequency: str
    table: Table
    dataset: Dataset
    ledger: Ledger

    def resolved(self) -> pd.DataFrame:
        if not self.records.duplicated(self.key).any():
            return self.records
        self._refuse_shorter_periods()
        if self.dataset.duplicates == "refuse":
            raise InputError(f"{self._described()} {self._advice()}")

        keep, order = self.dataset.duplicates, ["known_at", "stated", "row"]
        # Whichever is kept, forecasts start from what came out first. A later filing must not undo the past.
        ordered = self.records.sort_values(order, ascending=[True, keep == "first", keep == "first"])
        chosen = ~ordered.duplicated(self.key)
        ties = int((ordered.duplicated([*self.key, "known_at", "stated"], keep=False) & chosen).sum())
        if ties:
            self._refuse_mixed_series(ordered[chosen], ties)
            self.ledger.note(f"For {count(ties, 'repeated key')} the dates tie, so the file's {keep} row was kept.")
        kept = self.ledger.keep(ordered, chosen, self.table.name, f"repeated key; kept the {keep}")
        if keep == "first":
            return kept
        return self._with_restatements(kept, self.records.sort_values(order, na_position="first"))

    def _with_restatements(self, kept: pd.DataFrame, by_date: pd.DataFrame) -> pd.DataFrame:
        stated = by_date.dropna(subset="value").drop_duplicates(self.key, keep="last")
        last = kept[self.key].merge(stated, how="left", on=self.key).set_axis(kept.index)
        value = last.value * (kept.share_factor / last.share_factor)
        is_restated = (last.known_at > kept.known_at) & (value != kept.value)
        if not is_restated.any():
            return kept
        self.ledger.note(
            f"Outcomes that were filed again with another value: {is_restated.sum():,}. Forecasts are scored against "
            "the last value. Models see the first, as they would have at the time."
        )
        return kept.assign(
            restated=value.where(is_restated, kept.value), restated_at=last.known_at.where(is_restated, kept.known_at)
        )

    @cached_property
    def _repeated(self) -> pd.DataFrame:
        return self.records[self.records.duplicated(self.key, keep=False)]

    def _refuse_shorter_periods(self) -> None:
        """Keeping one of each would drop whole periods."""
        distinct = self._repeated.drop_duplicates([*self.key, "stated"])
        collisions = distinct[distinct.duplicated(self.key, keep=False)]
        times = collisions.groupby(self.key).stated
        if (
            len(collisions)
            and ((times.max() - times.min()) == pd.Timedelta(hours=23)).all()
            and times.size().max() == 2
        ):
            raise InputError(
                f"{self.table.name} has two rows on the day when the clocks changed, at "
                f"{self.table.where(collisions.row.to_numpy()[:2])}. Its times look like local midnights that were "
                "stored in UTC. Convert them back to their own zone, or to plain dates."
            )
        if collisions.duplicated(self.key).sum() > max(_FEW_COLLISIONS * len(self.records), 5):
            _, first = next(iter(collisions.groupby(self.key, sort=False)))
            days = " and ".join(map(label, first.stated.head(2)))
            fix = "Say how long a period is with --frequency, or aggregate the rows to these periods."
            if first.stated.dt.normalize().nunique() == 1:
                days = " and ".join(map(str, first.stated.head(2)))
                fix = "The shortest period is a day. Aggregate the rows to days, or number the periods 1, 2, 3."
            raise InputError(
                f"{self.table.name} has {count(len(collisions), 'row')} with different dates that name one "
                f"{self.frequency} period, such as {days} at {self.table.where(first.row.to_numpy()[:2])}. {fix}"
            )

    def _refuse_mixed_series(self, kept: pd.DataFrame, ties: int) -> None:
        """In a long file, the order of the rows would choose among revenue, assets and so on."""
        found = self._distinction
        if found is None or found.is_finer_than_entity or 2 * ties < len(kept):
            return
        for column in found.columns:
            if self.table.holds_days(column) and len(found.columns) == 1:
                continue
            labels = self.table.text(column).iloc[kept.row].dropna().unique()
            if len(labels) > 1:
                raise InputError(f"--duplicates would mix several values of {column}. {self._advice()}")
            if len(labels):
                self.ledger.warn(f"--duplicates kept only the rows whose {column} is '{labels[0]}'.")

    def _described(self) -> str:
        groups = self._repeated.groupby(self.key, sort=False).row
        texts = [self.table.text(name) for name in self.key_columns]
        examples = []
        for _, rows in islice(groups, _EXAMPLES):
            values = ", ".join(text[rows.iloc[0]].removesuffix(" 00:00:00") for text in texts)
            examples.append(f"({values}) at {self.table.where(rows.to_numpy()[:2])}")
        if groups.ngroups > _EXAMPLES:
            examples.append("and more")
        keys = count(groups.ngroups, f"repeated ({', '.join(self.key_columns)}) key")
        return f"{self.table.name} has {keys}: {'; '.join(examples)}. The periods are {self.frequency}."

    def _advice(self) -> str:
        found, keep_one = self._distinction, "keep one row of each with --duplicates first|last."
        if found is None:
            author = ", name the --author" if self.dataset.target and not self.dataset.author else ""
            return f"Choose an --entity column that is unique within a period{author}, or {keep_one}"
        if len(found.columns) > 1:
            return self._advice_on_several(found.columns)
        (column,) = found.columns
        apart = f"The column '{column}' tells them apart ({', '.join(found.values[:5])})."
        if self.table.holds_days(column):
            return f"{apart} If it dates publication, add --known-at {column} and {keep_one}"
        advice = [apart]
        if found.is_finer_than_entity or not self.dataset.entity:
            advice.append(f"If it says what is forecast, use --entity {column}.")
        elif self.dataset.target and not self.dataset.author:
            advice.append(f"If it says who made the forecast, add --author {column}.")
        if not found.is_finer_than_entity:
            advice.append(f"To use one of its values, discard the rest: {self._keeping_one_value([column])}.")
        if 2 * len(self._repeated) < len(self.records):
            advice.append(f"If the rows are copies or corrections, {keep_one}")
        return " ".join(advice)

    def _advice_on_several(self, columns: list[str]) -> str:
        names = " and ".join(f"'{column}'" for column in columns)
        labels = [column for column in columns if not self.table.holds_days(column)]
        advice = f"Together, the columns {names} tell them apart. Give each its role, if it has one: --target, --author"
        advice += " or --known-at."
        if labels:
            advice += f" To use one value of each, discard the rest: {self._keeping_one_value(labels)}."
        return advice

    def _keeping_one_value(self, columns: list[str]) -> str:
        values = pd.DataFrame({column: self.table.text(column).iloc[self._repeated.row] for column in columns})
        first = values.bfill().iloc[0]
        return "--discard " + for_a_shell(" or ".join(f"{in_formula(name)} != {first[name]!r}" for name in columns))

    @cached_property
    def _distinction(self) -> _Distinction | None:
        """The few columns of labels that leave the fewest repeats, if they leave under half of them."""
        groups = self._repeated.groupby(self.key, sort=False).ngroup()
        rows = self._repeated[groups < _KEYS_TO_STUDY]
        keys = groups[rows.index].to_numpy()
        labels = self._labels(self.table.select(rows.row.to_numpy()), keys)

        def repeats_left(columns: list[str]) -> int:
            return int(labels[columns].assign(**{"": keys}).duplicated().sum())

        chosen: list[str] = []
        total = left = repeats_left([])
        while left > total / 10 and len(chosen) < min(_MOST_DISTINCTIONS, labels.shape[1]):
            unused = labels.columns.difference(chosen)
            fewest, _, column = min((repeats_left([*chosen, name]), labels[name].nunique(), name) for name in unused)
            if fewest == left:
                break
            chosen.append(column)
            left = fewest
        if 2 * left > total:
            return None
        first = labels[chosen[0]]
        owners = pd.Series(rows.entity.to_numpy()).groupby(first).nunique()
        is_finer = len(chosen) == 1 and rows.entity.nunique() > 1 and owners.max() == 1
        return _Distinction(chosen, list(first.dropna().unique()), bool(is_finer))

    def _labels(self, some: Table, keys: np.ndarray) -> pd.DataFrame:
        """The columns without a role that hold labels, codes or dates."""
        roles = [*self.key_columns, self.dataset.outcome, self.dataset.known_at, *self.dataset.given]
        taken = {some.find(name) for name in roles if name}
        found = {}
        for column in [name for name in some.distinct_columns if name not in taken][:_COLUMNS_TO_STUDY]:
            with suppress(InputError):  # it holds lists
                labels = some.text(column)
                if not some.is_numeric(column) or some.holds_days(column) or _are_codes(labels, keys):
                    found[column] = labels
        return pd.DataFrame(found, index=range(len(keys)))


def _are_codes(numbers: pd.Series, keys: np.ndarray) -> bool:
    """Whole numbers that recur, where amounts would differ in nearly every row."""
    return bool(numbers.dropna().str.fullmatch(r"\d+").all()) and numbers.nunique() <= max(len(keys) / 3, 2)
