"""The Survey of Professional Forecasters, with outcomes and predictors as they were first published."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt

from fbrun import Dataset, InputError, Inputs, Source, Vintages
from fbrun_sources.folders import data_files
from fbrun_sources.realtime import is_current
from fbrun_sources.us_outcomes import SERIES, Growth, Outcome, Variable, mid_quarter, quarterly_levels

HORIZONS = range(5)
_LAGS = range(1, 5)


@dataclass(frozen=True)
class SPF(Source):
    """The Survey of Professional Forecasters, from the Philadelphia Fed's workbooks as downloaded.

    The outcome is a percent growth, or for unemployment, housing starts and interest rates the quarter's mean.

    Parameters
    ----------
    folder : Path
        The folder that holds the survey's workbook and the real-time one, directly or in subfolders.
    variable : str
        What is forecast, under the survey's name for it: PGDP, RGDP, CPI, UNEMP, TBILL and others.
    level : {"mean", "median", "individual"}
        A consensus, or each respondent's forecasts.
    release : int
        The outcome is from the vintage this many quarters after the target.
    outlier_iqr : float, optional
        Drop individual forecasts this many interquartile ranges from their survey's median.
    min_rows : int, optional
        Drop respondents who answer fewer surveys in the whole sample.
    also : tuple of str
        Other variables whose recent values are predictors too.
    growth : {"year", "quarter"}
        The outcome is the growth over the four quarters that end at the target, or the target's annualized growth.
    outturns : Path, optional
        A download from FRED, to use in place of the variable's real-time workbook. Interest rates need one.
    new_after : int
        A respondent's number that returns after this many years without an answer is taken to be someone else's.
    """

    folder: Path = Path()
    variable: Variable = "PGDP"
    level: Literal["mean", "median", "individual"] = "mean"
    release: Annotated[int, Field(ge=1, le=200)] = 1
    outlier_iqr: PositiveFloat | None = None
    min_rows: PositiveInt | None = None
    also: tuple[Variable, ...] = ()
    growth: Growth = "year"
    outturns: Path | None = None
    new_after: PositiveInt = 5

    def __post_init__(self) -> None:
        if self.level != "individual" and (self.outlier_iqr or self.min_rows):
            raise ValueError("outlier_iqr and min_rows apply to respondents. Set level=individual too.")

    def load(self, inputs: Inputs) -> tuple[pd.DataFrame, Dataset]:
        survey = self.survey(inputs)
        if self.level == "individual":
            survey = self._with_people(survey, inputs)
        series = {name: self.vintages(name, inputs) for name in dict.fromkeys([self.variable, *self.also])}
        outcome = Outcome(self.variable, series[self.variable], self.growth, self.release)
        inputs.labels.update(outcome=outcome.description, spf="SPF", authors="respondents")
        quarters = pd.PeriodIndex(survey.quarter)
        predictors: dict[str, np.ndarray] = {}
        for name, levels in series.items():
            predictors |= _recent_quarters(name, levels, quarters)
        rows = pd.concat([self._rows(survey, outcome, h).assign(**predictors) for h in HORIZONS], ignore_index=True)
        return self._screened(rows, inputs), Dataset(
            time="origin",
            target="target",
            outcome="actual",
            known_at="published",
            horizon_column="horizon",
            author="respondent" if self.level == "individual" else None,
            given=("spf",),
            outturns=outcome.vintages,
            predictors=tuple(predictors),
            frequency="quarterly",
            min_train=40,
        )

    def vintages(self, variable: str, inputs: Inputs) -> Vintages:
        """A variable's quarterly levels, from `outturns`, from `folder` or from a folder named realtime beside it."""
        is_from_fred = variable == self.variable or not SERIES[variable].real_time
        return quarterly_levels(variable, self.folder, self.outturns if is_from_fred else None, inputs)

    def survey(self, inputs: Inputs, folders: Sequence[Path] = ()) -> pd.DataFrame:
        """Each answer's quarter and respondent, and its figures in columns 1 (the quarter before) to 6."""
        folders = folders or [self.folder]
        # One workbook has a sheet for every variable, and the other has this variable alone.
        if self.level == "individual":
            combined = "SPFmicrodata"
            single = f"Individual_{self.variable}"
        else:
            combined = f"{self.level}Level"
            single = f"{self.level}_{self.variable}_level"
        files = data_files(folders, rf"{single}(\W.*|_\d.*)?|{combined}.*")
        if not files:
            raise InputError(
                f"There is no {single}.xlsx or {combined}.xlsx in {folders[0].resolve()}. Download one from the "
                "Philadelphia Fed, and name its folder with the source's option, as in --set spf.folder=DIR."
            )
        answers = {}
        for file in files:
            has_sheets = file.name.lower().startswith(combined.lower())
            answers[file] = self._answers(file, has_sheets, inputs)
        newest = max(answers, key=lambda file: answers[file].quarter.max())
        if len(answers) > 1:
            inputs.ledger.note(f"Of {len(answers)} workbooks, {newest.name} is used, since it has the latest survey.")
        return answers[newest]

    def _answers(self, path: Path, has_sheets: bool, inputs: Inputs) -> pd.DataFrame:
        levels = {column: f"{self.variable}{column}" for column in range(1, 7)}
        is_individual = self.level == "individual"
        keys = ["YEAR", "QUARTER", "ID"] if is_individual else ["YEAR", "QUARTER"]
        table = inputs.read(path, [*keys, *levels.values()], sheet=self.variable if has_sheets else None)
        year = table.numbers("YEAR")
        quarter = table.numbers("QUARTER")
        is_valid = np.isin(quarter, (1, 2, 3, 4)) & np.isin(year, range(1900, 2200))
        invalid = np.flatnonzero(~is_valid)
        if len(invalid) or not len(year):
            place = f", {table.where(invalid[:1])}," if len(invalid) else ""
            raise InputError(f"{path.name}{place} has no valid YEAR and QUARTER. Download it again.")
        quarters = pd.PeriodIndex([f"{y:.0f}Q{q:.0f}" for y, q in zip(year, quarter, strict=True)], freq="Q")
        answers = pd.DataFrame({column: table.numbers(name) for column, name in levels.items()})
        return answers.assign(quarter=quarters, respondent=table.text("ID") if is_individual else "")

    def forecasts(self, survey: pd.DataFrame, outcome: Outcome, horizon: int) -> pd.Series:
        """The answers at one horizon, in the outcome's units."""
        column, kind = horizon + 2, SERIES[self.variable].kind
        if kind == "rate" or (kind == "inflation" and outcome.growth == "quarter"):
            return survey[column]
        first = column - 1 if outcome.growth == "quarter" else max(column - 4, 1)
        # Base years change, so a level is only ever divided by one from the same survey or vintage.
        if kind == "inflation":
            ratio = (1 + survey[list(range(first + 1, column + 1))] / 100).prod(axis=1, skipna=False) ** 0.25
        else:
            ratio = survey[column] / survey[first]
        if outcome.growth == "quarter":
            return 100 * (ratio**4 - 1)
        if horizon < 3:
            quarters = pd.PeriodIndex(survey.quarter)
            ratio *= 1 + outcome.levels.growth(3 - horizon).at(quarters - 1, mid_quarter(quarters)) / 100
        return 100 * (ratio - 1)

    def _rows(self, survey: pd.DataFrame, outcome: Outcome, horizon: int) -> pd.DataFrame:
        quarters = pd.PeriodIndex(survey.quarter)
        return survey[["respondent"]].assign(
            origin=mid_quarter(quarters),
            horizon=horizon,
            spf=self.forecasts(survey, outcome, horizon),
            **outcome.columns(quarters + horizon),
        )

    def _with_people(self, survey: pd.DataFrame, inputs: Inputs) -> pd.DataFrame:
        """Some numbers were given out again, so one that returns after a long absence gets a new name."""
        ordered = survey.sort_values("quarter")
        numbers = pd.Series(4 * ordered.quarter.dt.year + ordered.quarter.dt.quarter)
        returns = numbers.groupby(ordered.respondent).diff() > 4 * self.new_after
        if not returns.any():
            return survey
        inputs.ledger.note(
            f"In {returns.sum()} cases a respondent's number returns after {self.new_after} years or more, and then "
            "counts as a new person's. See the option new_after."
        )
        since = ordered.quarter.astype("str").where(returns).groupby(ordered.respondent).ffill()
        return survey.assign(respondent=(ordered.respondent + " from " + since).fillna(ordered.respondent))

    def _screened(self, rows: pd.DataFrame, inputs: Inputs) -> pd.DataFrame:
        ledger = inputs.ledger
        stage = "survey"
        if self.outlier_iqr or self.min_rows:
            ledger.start(stage, "answers, at five horizons", len(rows))
        if self.outlier_iqr:
            answers = rows.groupby(["origin", "horizon"]).spf
            spread = answers.transform("quantile", 0.75) - answers.transform("quantile", 0.25)
            far = (rows.spf - answers.transform("median")).abs() > self.outlier_iqr * spread
            rows = ledger.keep(rows, ~far, stage, f"over {self.outlier_iqr:g} interquartile ranges from the median")
        if self.min_rows:
            enough = rows.groupby(["respondent", "horizon"]).spf.transform("count") >= self.min_rows
            rows = ledger.keep(
                rows, enough, stage, f"fewer than {self.min_rows} answers by the respondent at this horizon"
            )
            ledger.note("min_rows selects respondents on their whole record, which was not known at the origins.")
        return rows


def _recent_quarters(variable: str, levels: Vintages, quarters: pd.PeriodIndex) -> dict[str, np.ndarray]:
    """A rate, or the annualized log growth, in each of the last quarters, as it stood at each survey."""
    is_rate, origins = SERIES[variable].kind == "rate", mid_quarter(quarters)
    vintages, recent = levels if is_rate else levels.growth(1), {}
    for lag in _LAGS:
        values = np.where(is_current(levels, origins), vintages.at(quarters - lag, origins), np.nan)
        recent[f"{variable}_{lag}"] = values if is_rate else 400 * np.log1p(values / 100)
    return recent
