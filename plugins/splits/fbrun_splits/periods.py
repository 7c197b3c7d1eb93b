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
    """Origins before and from given dates; by default, the median origin."""

    at: tuple[str | date, ...] = ()

    def check(self, panel: Panel) -> None:
        self._cuts()

    def split(self, sample: Sample) -> Groups:
        origins = sample.rows.origin
        cuts = self._cuts()
        if not cuts:
            later = origins[origins.dt.normalize() > origins.min()]
            if later.empty:
                raise NotApplicable("Every forecast has the same origin.")
            median = max(origins.quantile(0.5, "higher"), later.min()).normalize()
            cuts = {median: f"{median:%Y-%m-%d}"}
        names = list(cuts.values())
        labels = [f"before {names[0]}", *(f"{a} to before {b}" for a, b in pairwise(names)), f"from {names[-1]}"]
        codes = pd.DatetimeIndex(list(cuts)).searchsorted(origins, side="right")
        contrasts = {"later - earlier": {labels[1]: 1, labels[0]: -1}} if len(labels) == 2 else {}
        return Groups(pd.Series(pd.Categorical.from_codes(codes, pd.Index(labels))), contrasts=contrasts)

    def _cuts(self) -> dict[pd.Timestamp, str]:
        cuts = {pd.Timestamp(read_date(str(at), "period.at").first_moment()[0]): str(at) for at in self.at}
        return dict(sorted(cuts.items()))


@dataclass(frozen=True)
class Technical2013(SampleSplit):
    """Technical and non-technical authors, before and from 2013, with the difference-in-differences.

    Table 8 of "Behavioral Machine Learning? Regularization and Forecast Bias". The `technical` column says
    which authors are; or the data gives NAME_technical and NAME_non_technical beside the forecaster NAME.
    A model has no author, so its forecasts are split by date alone.
    """

    year: Annotated[int, Field(ge=1000, le=2999)] = 2013

    def split(self, sample: Sample) -> Groups:
        before, after = f"before {self.year}", f"from {self.year}"
        rows = _rows_by_kind(sample)
        late = ((sample.rows if rows is None else rows).origin.dt.year >= self.year).to_numpy(np.int64)
        if rows is None and sample.rows.author.isna().all() and not _marks_authors(sample):
            labels = pd.Categorical.from_codes(late, pd.Index([before, after]))
            return Groups(pd.Series(labels), contrasts={"change": {after: 1, before: -1}})

        names = [f"{kind}, {when}" for kind in ("non-technical", "technical") for when in (before, after)]
        technical = _technical(sample) if rows is None else rows.author.cat.codes.to_numpy()
        codes = np.nan_to_num(2 * technical + late, nan=-1).astype(np.int64)
        contrasts = {
            "non-technical, change": {names[1]: 1, names[0]: -1},
            "technical, change": {names[3]: 1, names[2]: -1},
            "difference-in-differences": dict(zip(names, (1, -1, -1, 1), strict=True)),
        }
        return Groups(pd.Series(pd.Categorical.from_codes(codes, pd.Index(names))), contrasts=contrasts, rows=rows)


def _rows_by_kind(sample: Sample) -> pd.DataFrame | None:
    """A consensus may come with that of each kind of author, which then stand in for it."""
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
    if len(odd := text[text.notna() & answers.isna()]):
        raise InputError(f"The technical column holds '{odd.iloc[0]}'. Write 1 or 0, true or false, or yes or no.")
    return answers.to_numpy(np.float64)
