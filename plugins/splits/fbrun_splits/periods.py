"""Splits on the date of the origin."""

from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import Groups, InputError, NotApplicable, Panel, Sample, SampleSplit, read_date

_ANSWERS = {"1": 1, "true": 1, "yes": 1, "technical": 1, "0": 0, "false": 0, "no": 0, "non_technical": 0}


@dataclass(frozen=True)
class Period(SampleSplit):
    """Origins before and from given dates; by default, the median origin.

    Parameters
    ----------
    at : tuple of str or date
        The dates, or in integer time the periods, at which a new group starts.
    """

    at: tuple[str | int | date, ...] = ()

    def check(self, panel: Panel) -> None:
        self._cuts(panel)

    def split(self, sample: Sample) -> Groups:
        origins = sample.rows.origin
        cuts = self._cuts(sample.panel)
        if not cuts:
            later = origins[origins.dt.normalize() > origins.min()]
            if later.empty:
                raise NotApplicable("Every forecast has the same origin.")
            median = max(origins.quantile(0.5, "higher"), later.min()).normalize()
            cuts = {median: sample.panel.calendar.label(median)}
        names = list(cuts.values())
        middle = [f"{start} to before {end}" for start, end in pairwise(names)]
        labels = [f"before {names[0]}", *middle, f"from {names[-1]}"]
        codes = pd.DatetimeIndex(list(cuts)).searchsorted(origins, side="right")
        contrasts = {"later - earlier": {labels[1]: 1, labels[0]: -1}} if len(labels) == 2 else {}
        return Groups(pd.Series(pd.Categorical.from_codes(codes, pd.Index(labels))), contrasts=contrasts)

    def _cuts(self, panel: Panel) -> dict[pd.Timestamp, str]:
        """The first moment of each date, in order, with the date as the user wrote it."""
        dates = {str(at): read_date(str(at), "period.at", panel.calendar) for at in self.at}
        cuts = {pd.Timestamp(when.first_moment()[0]): text for text, when in dates.items()}
        return dict(sorted(cuts.items()))


@dataclass(frozen=True)
class Technical2013(SampleSplit):
    """Technical and non-technical authors, before and from 2013, with the difference-in-differences.

    Table 8 of "Behavioral Machine Learning? Regularization and Forecast Bias". The `technical` column says
    which authors are; or the data gives NAME_technical and NAME_non_technical beside the forecaster NAME.
    A model has no author, so its forecasts are split by date alone.

    Parameters
    ----------
    year : int
        The first year of the later period.
    """

    year: Annotated[int, Field(ge=1000, le=2999)] = 2013

    def split(self, sample: Sample) -> Groups:
        if not sample.panel.calendar.has_dates:
            raise NotApplicable("Integer time has no years. Use the split period, with period.at.")
        rows = _rows_by_kind(sample)
        if rows is not None:
            return self._by_kind_and_date(rows, technical=rows.author.cat.codes.to_numpy(), replaces_rows=True)
        if sample.rows.author.notna().any() or _marks_authors(sample):
            return self._by_kind_and_date(sample.rows, technical=_technical(sample), replaces_rows=False)
        before = f"before {self.year}"
        after = f"from {self.year}"
        labels = pd.Categorical.from_codes(self._period_codes(sample.rows), pd.Index([before, after]))
        return Groups(pd.Series(labels), contrasts={"change": {after: 1, before: -1}})

    def _by_kind_and_date(self, rows: pd.DataFrame, technical: np.ndarray, replaces_rows: bool) -> Groups:
        """`technical` is 1 or 0 for each row, or NaN if unknown."""
        other_before = f"non-technical, before {self.year}"
        other_after = f"non-technical, from {self.year}"
        technical_before = f"technical, before {self.year}"
        technical_after = f"technical, from {self.year}"
        names = pd.Index([other_before, other_after, technical_before, technical_after])
        codes = np.nan_to_num(2 * technical + self._period_codes(rows), nan=-1).astype(np.int64)
        contrasts = {
            "non-technical, change": {other_after: 1, other_before: -1},
            "technical, change": {technical_after: 1, technical_before: -1},
            "difference-in-differences": {other_before: 1, other_after: -1, technical_before: -1, technical_after: 1},
        }
        labels = pd.Series(pd.Categorical.from_codes(codes, names))
        return Groups(labels, contrasts=contrasts, rows=rows if replaces_rows else None)

    def _period_codes(self, rows: pd.DataFrame) -> np.ndarray:
        return np.where(rows.origin.dt.year >= self.year, 1, 0)


def _rows_by_kind(sample: Sample) -> pd.DataFrame | None:
    """The rows of NAME_non_technical and NAME_technical, which stand in for NAME's. None unless both are given."""
    kinds = pd.Index(["non_technical", "technical"])
    if not all(f"{sample.forecaster}_{kind}" in sample.panel.given for kind in kinds):
        return None
    parts = [sample.rows_of(f"{sample.forecaster}_{kind}", sample.horizon) for kind in kinds]
    authors = pd.Categorical.from_codes(np.repeat([0, 1], [len(part) for part in parts]), kinds)
    return pd.concat(parts, ignore_index=True).assign(author=authors)


def _marks_authors(sample: Sample) -> bool:
    """Given forecasts may be marked as technical even if the table names no author."""
    return sample.forecaster in sample.panel.given and sample.panel.has("technical")


def _technical(sample: Sample) -> np.ndarray:
    text = sample.text("technical")
    answers = text.str.lower().str.replace("-", "_").map(_ANSWERS)
    unreadable = text[text.notna() & answers.isna()]
    if len(unreadable):
        raise InputError(
            f"The technical column holds '{unreadable.iloc[0]}'. Write 1 or 0, true or false, or yes or no."
        )
    return answers.to_numpy(np.float64)
