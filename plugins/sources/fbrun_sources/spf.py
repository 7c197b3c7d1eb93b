"""The Survey of Professional Forecasters, with outcomes and predictors as they were first published."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt

from fbrun import Dataset, InputError, Inputs, Source
from fbrun_sources.folders import data_files
from fbrun_sources.realtime import Vintages

Variable = Literal["PGDP", "NGDP", "RGDP", "RCONSUM", "INDPROD", "UNEMP"]
_SERIES = {"PGDP": "P", "NGDP": "NOUTPUT", "RGDP": "ROUTPUT", "RCONSUM": "RCON", "INDPROD": "ipt", "UNEMP": "ruc"}
_RATES = {"UNEMP"}  # forecast as they stand; the others as growth
_HORIZONS = range(5)
_LAGS = range(1, 5)


@dataclass(frozen=True)
class SPF(Source):
    """The Survey of Professional Forecasters, from the Philadelphia Fed's workbooks as downloaded.

    The outcome is the percent growth over the four quarters that end at the target, or the unemployment rate.

    Parameters
    ----------
    folder : Path
        The folder that holds the survey's workbook and the real-time one, directly or in subfolders.
    variable : {"PGDP", "NGDP", "RGDP", "RCONSUM", "INDPROD", "UNEMP"}
        What is forecast.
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
    """

    folder: Path = Path()
    variable: Variable = "PGDP"
    level: Literal["mean", "median", "individual"] = "mean"
    release: Annotated[int, Field(ge=1, le=200)] = 1
    outlier_iqr: PositiveFloat | None = None
    min_rows: PositiveInt | None = None
    also: tuple[Variable, ...] = ()

    def __post_init__(self) -> None:
        if self.level != "individual" and (self.outlier_iqr or self.min_rows):
            raise ValueError("outlier_iqr and min_rows apply to respondents. Set level=individual too.")

    def load(self, inputs: Inputs) -> tuple[pd.DataFrame, Dataset]:
        survey = self.survey(inputs)
        series = {name: self.vintages(name, inputs) for name in dict.fromkeys([self.variable, *self.also])}
        quarters = pd.PeriodIndex(survey.quarter)
        predictors = {}
        for name, vintages in series.items():
            for lag in _LAGS:
                predictors[f"{name}_{lag}"] = _quarterly(name, vintages, quarters - lag, _middle(quarters))
        rows = pd.concat(
            [self._rows(survey, series[self.variable], h).assign(**predictors) for h in _HORIZONS], ignore_index=True
        )
        what = "unemployment rate" if self.variable in _RATES else f"growth of {self.variable} over four quarters"
        inputs.ledger.note(f"The outcome is the {what}, in percent, as of release {self.release}.")
        return self._screened(rows, inputs), Dataset(
            time="origin",
            target="target",
            outcome="actual",
            known_at="published",
            horizon_column="horizon",
            author="respondent" if self.level == "individual" else None,
            given=("spf",),
            predictors=tuple(predictors),
            frequency="quarterly",
            min_train=40,
        )

    def vintages(self, variable: str, inputs: Inputs) -> Vintages:
        """A variable's quarterly real-time series, from `folder` or from a folder named realtime beside it."""
        folders = [self.folder]
        beside = self.folder.expanduser().resolve().parent / "realtime"
        if beside.is_dir():
            folders.append(beside)
        return Vintages.read(folders, _SERIES[variable], inputs).quarterly()

    def survey(self, inputs: Inputs) -> pd.DataFrame:
        """Each answer's quarter and respondent, and its levels in columns 1 (the quarter before) to 6."""
        # One workbook has a sheet for every variable, and the other has this variable alone.
        if self.level == "individual":
            combined = "SPFmicrodata"
            single = f"Individual_{self.variable}"
        else:
            combined = f"{self.level}Level"
            single = f"{self.level}_{self.variable}_level"
        files = data_files([self.folder], rf"{single}(\W.*|_\d.*)?|{combined}.*")
        if not files:
            raise InputError(
                f"There is no {single}.xlsx or {combined}.xlsx in {self.folder.resolve()}. Download one from the "
                "Philadelphia Fed, and name its folder with --set spf.folder=DIR."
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

    def _rows(self, survey: pd.DataFrame, vintages: Vintages, horizon: int) -> pd.DataFrame:
        quarters = pd.PeriodIndex(survey.quarter)
        targets = quarters + horizon
        origins = _middle(quarters)
        published = _middle(targets + self.release)
        forecast = survey[horizon + 2]
        actual = vintages.at(targets, published)
        if self.variable not in _RATES:
            # Base years change, so a level is only ever divided by one from the same survey or vintage.
            if horizon >= 3:
                forecast = forecast / survey[horizon - 2]
            else:
                forecast = forecast / survey[1] * vintages.at(quarters - 1, origins) / vintages.at(targets - 4, origins)
            forecast = 100 * (forecast - 1)
            actual = 100 * (actual / vintages.at(targets - 4, published) - 1)
        columns = {"respondent": survey.respondent, "origin": origins, "target": targets.end_time.normalize()}
        return pd.DataFrame(columns | {"horizon": horizon, "spf": forecast, "actual": actual, "published": published})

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


def _middle(quarters: pd.PeriodIndex) -> pd.DatetimeIndex:
    """The 15th of each quarter's middle month, which dates both its survey and its vintage."""
    return pd.DatetimeIndex(quarters.start_time + pd.DateOffset(months=1, days=14))


def _quarterly(variable: str, vintages: Vintages, quarters: pd.PeriodIndex, dates: pd.DatetimeIndex) -> np.ndarray:
    """A rate, or the annualized growth, as it stood at each date."""
    level = vintages.at(quarters, dates)
    return level if variable in _RATES else np.asarray(400 * np.log(level / vintages.at(quarters - 1, dates)))
