"""What was tested: dates, units and entities, for the top of a report and the note under each table."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun.base.messages import count
from fbrun.contracts.sample import Sample
from fbrun.contracts.variant import owner_and_value
from fbrun.data.calendar import Calendar


@dataclass(frozen=True)
class Extent:
    """Of all the tests' samples together. It is empty if no test had a row."""

    origins: str = ""
    targets: str = ""
    entities: str = ""
    is_panel: bool = False
    has_weights: bool = False  # whether the errors' likely sizes differ

    @classmethod
    def of(cls, samples: Iterable[Sample]) -> "Extent":
        # A forecaster's other samples at a horizon are parts of its largest.
        by_size = sorted((sample for sample in samples if len(sample.rows)), key=lambda sample: len(sample.rows))
        largest = list({(owner_and_value(each.forecaster)[0], each.horizon): each for each in by_size}.values())
        if not largest:
            return cls()
        tables = [sample.rows for sample in largest]
        entities, authors = _distinct(tables, "entity"), _distinct(tables, "author")
        who = "one series" if entities == 1 else f"{entities:,} entities"
        if authors > 1:
            who += f", forecast by {count(authors, 'author')}"
        has_weights = any(rows.error_size.max() > rows.error_size.min() for rows in tables)
        return cls(_span(tables, "origin"), _span(tables, "target"), who, by_size[-1].shape == "panel", has_weights)


def _distinct(tables: list[pd.DataFrame], column: str) -> int:
    codes = np.concatenate([rows[column].cat.codes.unique() for rows in tables])
    return len(np.unique(codes[codes >= 0]))


def _span(tables: list[pd.DataFrame], column: str) -> str:
    first, last = min(rows[column].min() for rows in tables), max(rows[column].max() for rows in tables)
    return f"{Calendar.label(first)} to {Calendar.label(last)}"
