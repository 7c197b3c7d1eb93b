"""The Federal Reserve staff's forecasts, from the Philadelphia Fed's Greenbook and Tealbook workbook."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import Dataset, InputError, Inputs, Source
from fbrun_sources.folders import data_files, with_neighbours
from fbrun_sources.spf import HORIZONS as SURVEY_HORIZONS
from fbrun_sources.spf import SPF
from fbrun_sources.us_outcomes import SERIES, Growth, Outcome, Variable, mid_quarter, quarterly_levels

_HORIZONS = range(10)
_QUARTERS_BACK = 3  # that a year's growth can reach


@dataclass(frozen=True)
class Greenbook(Source):
    """The Federal Reserve staff's Greenbook and Tealbook forecasts, from the Philadelphia Fed's workbook.

    Parameters
    ----------
    folder : Path
        The folder that holds GBweb_Row_Format.xlsx and the real-time workbook, directly or in subfolders.
    variable : str
        What is forecast, under the name that the source `spf` has for it.
    edition : {"middle", "first", "last", "all"}
        Which of a quarter's Greenbooks to use: that nearest its middle, its first, its last, or every one.
    growth : {"quarter", "year"}
        The outcome is the quarter's annualized growth, or the growth over the four quarters that end with it.
    release : int
        The outcome is from the vintage this many quarters after the target.
    spf : {"mean", "median"}, optional
        Add the same quarter's Survey of Professional Forecasters, as the forecaster `spf`.
    outturns : Path, optional
        A download from FRED, to use in place of the real-time workbook.
    """

    folder: Path = Path()
    variable: Variable = "PGDP"
    edition: Literal["middle", "first", "last", "all"] = "middle"
    growth: Growth = "quarter"
    release: Annotated[int, Field(ge=1, le=200)] = 1
    spf: Literal["mean", "median"] | None = None
    outturns: Path | None = None

    def __post_init__(self) -> None:
        if not SERIES[self.variable].greenbook:
            held = ", ".join(name for name, series in SERIES.items() if series.greenbook)
            raise ValueError(f"the workbook has no forecasts of {self.variable}. Choose from {held}.")
        if self.spf and self.edition == "all":
            raise ValueError("spf has one survey a quarter, so it needs one Greenbook. Set edition=middle.")

    def load(self, inputs: Inputs) -> tuple[pd.DataFrame, Dataset]:
        books = self._chosen(self._books(inputs), inputs)
        levels = quarterly_levels(self.variable, self.folder, self.outturns, inputs)
        outcome = Outcome(self.variable, levels, self.growth, self.release)
        inputs.labels.update(outcome=outcome.description, greenbook="Greenbook", spf="SPF")
        rows = pd.concat([self._rows(books, outcome, horizon) for horizon in _HORIZONS], ignore_index=True)
        return self._with_survey(rows, outcome, inputs).drop(columns="quarter"), Dataset(
            time="origin",
            target="target",
            outcome="actual",
            known_at="published",
            horizon_column="horizon",
            given=("greenbook", "spf") if self.spf else ("greenbook",),
            outturns=outcome.vintages,
            revision="edition" if self.edition == "all" else "horizon",
            predictors=("history",),
            frequency="quarterly",
            min_train=40,
        )

    def _books(self, inputs: Inputs) -> pd.DataFrame:
        """Each Greenbook's date and quarter, and its figures in a column for each horizon."""
        files = data_files([self.folder], "GBweb_Row_Format.*")
        if not files:
            raise InputError(
                f"There is no GBweb_Row_Format.xlsx in {self.folder.resolve()}. Download the Greenbook data set in "
                "row format from the Philadelphia Fed, and name its folder with --set greenbook.folder=DIR."
            )
        books = {file: self._sheet(file, inputs) for file in files}
        newest = max(books, key=lambda file: books[file].origin.max())
        if len(books) > 1:
            inputs.ledger.note(f"Of {len(books)} workbooks, {newest.name} is used, since it has the latest Greenbook.")
        return books[newest]

    def _sheet(self, path: Path, inputs: Inputs) -> pd.DataFrame:
        sheet = SERIES[self.variable].greenbook
        names = {-back: f"{sheet}B{back}" for back in range(1, _QUARTERS_BACK + 1)}
        names |= {horizon: f"{sheet}F{horizon}" for horizon in _HORIZONS}
        table = inputs.read(path, ["GBdate", *names.values()], sheet=sheet)
        when = table.dates("GBdate")
        dates = pd.DatetimeIndex(when.dates)
        faulty = np.flatnonzero(dates.isna() | dates.duplicated() | bool(when.span))
        if len(faulty) or not len(dates):
            place = f", {table.where(faulty[:1])}," if len(faulty) else ""
            raise InputError(f"{path.name}{place} has no GBdate of its own, such as 19670329. Download it again.")
        inputs.refuse_missing_codes(table, list(names.values()))
        figures = pd.DataFrame({horizon: table.numbers(name) for horizon, name in names.items()})
        return figures.assign(origin=dates, quarter=dates.to_period("Q")).sort_values("origin", ignore_index=True)

    def _chosen(self, books: pd.DataFrame, inputs: Inputs) -> pd.DataFrame:
        inputs.ledger.start("Greenbooks", "editions read", len(books))
        if self.edition == "all":
            return books
        days = (books.origin - mid_quarter(pd.PeriodIndex(books.quarter))).dt.days
        distance = {"middle": days.abs(), "first": days, "last": -days}[self.edition]
        is_chosen = distance.groupby(books.quarter).rank(method="first") == 1
        kept = inputs.ledger.keep(books, is_chosen, "Greenbooks", f"not the {self.edition} one of its quarter")
        return kept.reset_index(drop=True)

    def _rows(self, books: pd.DataFrame, outcome: Outcome, horizon: int) -> pd.DataFrame:
        forecast = books[horizon]
        if self.growth == "year" and not outcome.is_rate:
            factors = 1 + books[list(range(horizon - _QUARTERS_BACK, horizon + 1))] / 100
            forecast = 100 * (factors.prod(axis=1, skipna=False) ** 0.25 - 1)
        targets = pd.PeriodIndex(books.quarter) + horizon
        return books[["quarter", "origin"]].assign(horizon=horizon, greenbook=forecast, **outcome.columns(targets))

    def _with_survey(self, rows: pd.DataFrame, outcome: Outcome, inputs: Inputs) -> pd.DataFrame:
        if not self.spf:
            return rows
        source = SPF(variable=self.variable, level=self.spf)
        survey = source.survey(inputs, with_neighbours(self.folder, "spf"))
        forecasts = pd.concat(
            survey[["quarter"]].assign(horizon=horizon, spf=source.forecasts(survey, outcome, horizon))
            for horizon in SURVEY_HORIZONS
        )
        inputs.ledger.note(
            "Each Greenbook meets the survey of its quarter, at the later of their two dates. Either may have seen a "
            "few weeks more than the other."
        )
        rows = rows.merge(forecasts, how="left", on=["quarter", "horizon"])
        both_out = np.maximum(rows.origin, mid_quarter(pd.PeriodIndex(rows.quarter)))
        return rows.assign(origin=both_out)
