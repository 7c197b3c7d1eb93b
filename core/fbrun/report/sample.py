"""What was tested: dates, units and entities, for the top of a report and the note under each table."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun.contracts.findings import horizons_in_words
from fbrun.contracts.sample import Sample
from fbrun.contracts.variant import owner_and_value
from fbrun.data.calendar import Calendar
from fbrun.formatting import label


@dataclass(frozen=True)
class Extent:
    """Of all the tests' samples together. It is empty if no test had a row."""

    origins: tuple[pd.Timestamp, ...] = ()  # they include the first and the last
    targets: tuple[pd.Timestamp, ...] = ()
    horizons: tuple[int, ...] = ()
    entities: int = 0
    authors: int = 0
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
        return cls(
            origins=_ends(tables, "origin"),
            targets=_ends(tables, "target"),
            horizons=tuple(sample.horizon for sample in largest),
            entities=_distinct(tables, "entity"),
            authors=_distinct(tables, "author"),
            is_panel=by_size[-1].shape == "panel",
            has_weights=any(rows.error_size.max() > rows.error_size.min() for rows in tables),
        )

    def joined(self, other: "Extent") -> "Extent":
        """For two grids of one study. The counts are those of the larger."""
        return Extent(
            origins=self.origins + other.origins,
            targets=self.targets + other.targets,
            horizons=self.horizons + other.horizons,
            entities=max(self.entities, other.entities),
            authors=max(self.authors, other.authors),
        )

    def in_words(self) -> dict[str, str]:
        if not self.entities:
            return {}
        who = "one series" if self.entities == 1 else f"{self.entities:,} {label('entities')}"
        if self.authors > 1:
            who += f", forecast by {self.authors:,} {label('authors')}"
        return {
            "Covers": f"{who}, at {horizons_in_words(self.horizons)}",
            "Dates": f"forecasts made {_span(self.origins)}, for {_span(self.targets)}",
        }


def outcome_in_words(column: str, frequency: str, scale: str | None) -> str:
    """A label is taken to state the units. A bare column's are unknown."""
    described = label(column, "") or label("outcome", "")
    text = f"{described or label(column)} ({frequency})"
    if scale:
        return f"{text}, divided by {label(scale)}"
    return text if described else f"{text}, in the data's own units"


def _distinct(tables: list[pd.DataFrame], column: str) -> int:
    codes = np.concatenate([rows[column].cat.codes.unique() for rows in tables])
    return len(np.unique(codes[codes >= 0]))


def _ends(tables: list[pd.DataFrame], column: str) -> tuple[pd.Timestamp, ...]:
    return min(rows[column].min() for rows in tables), max(rows[column].max() for rows in tables)


def _span(dates: tuple[pd.Timestamp, ...]) -> str:
    return f"{Calendar.label(min(dates))} to {Calendar.label(max(dates))}"
