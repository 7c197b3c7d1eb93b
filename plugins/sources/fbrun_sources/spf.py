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
_HORIZONS, _LAGS = range(5), range(1, 5)


@dataclass(frozen=True)
class SPF(Source):
    """The Survey of Professional Forecasters, from the Philadelphia Fed's workbooks as downloaded.

    The outcome is the percent growth over the four quarters that end at the target, or the unemployment rate.
    """

    folder: Path = Path()
    """It holds the survey's workbook and the real-time one, or subfolders that do."""
    variable: Variable = "PGDP"
    level: Literal["mean", "median", "individual"] = "mean"
    release: Annotated[int, Field(ge=1, le=200)] = 1
    """The outcome is from the vintage this many quarters after the target."""
    outlier_iqr: PositiveFloat | None = None
    """Drop individual forecasts this many interquartile ranges from their survey's median."""
    min_rows: PositiveInt | None = None
    """Drop respondents who answer fewer surveys in the whole sample."""
    also: tuple[Variable, ...] = ()
    """Other variables whose recent values are predictors too."""

    def __post_init__(self) -> None:
        if self.level != "individual" and (self.outlier_iqr or self.min_rows):
            raise ValueError("outlier_iqr and min_rows apply to respondents. Set level=individual too.")

    def load(self, inputs: Inputs) -> tuple[pd.DataFrame, Dataset]:
        survey = self.survey(inputs)
        series = {name: self.vintages(name, inputs) for name in dict.fromkeys([self.variable, *self.also])}
        quarters = pd.PeriodIndex(survey.quarter)
        predictors = {
            f"{name}_{lag}": _quarterly(name, vintages, quarters - lag, _middle(quarters))
            for name, vintages in series.items()
            for lag in _LAGS
        }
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
        beside = self.folder.expanduser().resolve().with_name("realtime") if self.folder.resolve().name else self.folder
        return Vintages.read([self.folder, *[beside] * beside.is_dir()], _SERIES[variable], inputs).quarterly()

    def survey(self, inputs: Inputs) -> pd.DataFrame:
        """Each answer's quarter and respondent, and its levels in columns 1 (the quarter before) to 6."""
        whole = "SPFmicrodata" if self.level == "individual" else f"{self.level}Level"
        own = f"Individual_{self.variable}" if self.level == "individual" else f"{self.level}_{self.variable}_level"
        files = data_files([self.folder], rf"{own}(\W.*|_\d.*)?|{whole}.*")
        if not files:
            raise InputError(
                f"There is no {own}.xlsx or {whole}.xlsx in {self.folder.resolve()}. Download one from the "
                "Philadelphia Fed, and name its folder with --set spf.folder=DIR."
            )
        read = {file: self._answers(file, file.name.lower().startswith(whole.lower()), inputs) for file in files}
        newest = max(read, key=lambda file: read[file].quarter.max())
        if len(read) > 1:
            inputs.ledger.note(f"Of {len(read)} workbooks, {newest.name} is used, since it has the latest survey.")
        return read[newest]

    def _answers(self, path: Path, has_sheets: bool, inputs: Inputs) -> pd.DataFrame:
        levels = {column: f"{self.variable}{column}" for column in range(1, 7)}
        who = ["ID"] * (self.level == "individual")
        table = inputs.read(
            path, ["YEAR", "QUARTER", *who, *levels.values()], sheet=self.variable if has_sheets else None
        )
        year, quarter = table.numbers("YEAR"), table.numbers("QUARTER")
        if len(odd := np.flatnonzero(~(np.isin(quarter, (1, 2, 3, 4)) & np.isin(year, range(1900, 2200))))) or not len(
            year
        ):
            place = f", {table.where(odd[:1])}," * bool(len(odd))
            raise InputError(f"{path.name}{place} has no valid YEAR and QUARTER. Download it again.")
        quarters = pd.PeriodIndex([f"{y:.0f}Q{q:.0f}" for y, q in zip(year, quarter, strict=True)], freq="Q")
        answers = pd.DataFrame({column: table.numbers(name) for column, name in levels.items()})
        return answers.assign(quarter=quarters, respondent=table.text("ID") if who else "")

    def _rows(self, survey: pd.DataFrame, vintages: Vintages, horizon: int) -> pd.DataFrame:
        quarters = pd.PeriodIndex(survey.quarter)
        targets, origins = quarters + horizon, _middle(quarters)
        published = _middle(targets + self.release)
        forecast, actual = survey[horizon + 2], vintages.at(targets, published)
        if self.variable not in _RATES:
            # Base years change, so a level is only ever divided by one from the same survey or vintage.
            if horizon >= 3:
                forecast = forecast / survey[horizon - 2]
            else:
                forecast = forecast / survey[1] * vintages.at(quarters - 1, origins) / vintages.at(targets - 4, origins)
            forecast, actual = 100 * (forecast - 1), 100 * (actual / vintages.at(targets - 4, published) - 1)
        columns = {"respondent": survey.respondent, "origin": origins, "target": targets.end_time.normalize()}
        return pd.DataFrame(columns | {"horizon": horizon, "spf": forecast, "actual": actual, "published": published})

    def _screened(self, rows: pd.DataFrame, inputs: Inputs) -> pd.DataFrame:
        ledger, stage = inputs.ledger, "survey"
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
    """When a quarter's survey is taken, and its vintage stands."""
    return pd.DatetimeIndex(quarters.start_time + pd.DateOffset(months=1, days=14))


def _quarterly(variable: str, vintages: Vintages, quarters: pd.PeriodIndex, dates: pd.DatetimeIndex) -> np.ndarray:
    """A rate, or the annualized growth, as it stood at each date."""
    level = vintages.at(quarters, dates)
    return level if variable in _RATES else np.asarray(400 * np.log(level / vintages.at(quarters - 1, dates)))
