"""The settings as keywords, for editors and type checkers. `make docs` writes this from their declarations."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

if TYPE_CHECKING:
    import pandas as pd


class DatasetKeywords(TypedDict, total=False):
    entity: str | None
    time: str | None
    outcome: str | None
    known_at: str | None
    lag: str | int | None
    predictors: str | Sequence[str] | None
    categories: str | Sequence[str]
    trusted: str | Sequence[str]
    realized: str | Sequence[str]
    target: str | None
    given: str | Sequence[str]
    also_given: str | Sequence[str]
    forecaster_column: str | None
    author: str | None
    horizon_column: str | None
    ahead: Mapping[int, str]
    earlier: Mapping[int, str]
    columns: Mapping[str, str]
    derive: Mapping[str, str]
    revision: Literal["edition", "horizon"] | None
    outturns: "str | Path | pd.DataFrame | None"
    outturn_period: str | None
    outturn_sheet: str | None
    vintage: str | None
    release: int | Literal["latest"]
    provisional: bool
    growth: int | None
    annualized: bool
    given_as: Literal["level", "growth"] | None
    filters: str | Sequence[str]
    discard: str | Sequence[str]
    duplicates: Literal["refuse", "first", "last"]
    frequency: str | None
    dated: Literal["start", "middle", "end"] | None
    missing: str | float | Sequence[str | float]
    encoding: str | None
    decimal: Literal[".", ","] | None
    date_format: str | None
    sheet: str | None
    window: str | int | Sequence[str | int]
    window_by: Literal["origin", "known_at"]
    refit: str | int | None
    per: str | None
    amounts: str | Sequence[str] | None
    min_train: int
    fill: Literal["median", "mean"]
    best_filled: int | None
    max_correlation: float | None
    bounds: bool
    winsorize: float


class GridKeywords(DatasetKeywords, total=False):
    horizons: int | Sequence[int] | Literal["all"]
    start: str | int | date | None
    until: str | int | date | None
    origins: Literal["first", "last", "all"] | None
    common_rows: bool
    require: str | Sequence[str]
    scale: str | None
    winsorize_sample: float
    seed: int
    sweep: Mapping[str, Any]
    device: Literal["cpu", "cuda"] | None
    labels: Mapping[str, str]
    digits: int | None
    beneath: Literal["se", "t", "p"]


class StudyKeywords(DatasetKeywords, total=False):
    start: str | int | date | None
    until: str | int | date | None
    scale: str | None
    winsorize_sample: float
    common_rows: bool
    device: Literal["cpu", "cuda"] | None
    labels: Mapping[str, str]
    digits: int | None
    seed: int
