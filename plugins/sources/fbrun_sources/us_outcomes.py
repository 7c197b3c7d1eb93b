"""The US variables that the Survey of Professional Forecasters and the Greenbook forecast, and their outturns."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from fbrun import Floats, InputError, Inputs, Vintages, read_vintages
from fbrun_sources.folders import with_neighbours
from fbrun_sources.fred_md import date_column, without_codes
from fbrun_sources.realtime import is_current, real_time_series

Variable = Literal[
    "PGDP", "NGDP", "RGDP", "RCONSUM", "RNRESIN", "RRESINV", "RFEDGOV", "RSLGOV", "INDPROD", "EMP",
    "CPI", "CORECPI", "PCE", "COREPCE", "UNEMP", "HOUSING", "TBILL", "TBOND", "BOND", "BAABOND",
]  # fmt: skip
Growth = Literal["year", "quarter"]
_BY_MID_QUARTER = "45d"


class Series(NamedTuple):
    """A variable's names elsewhere."""

    real_time: str
    fred: str
    greenbook: str = ""
    kind: Literal["index", "inflation", "rate"] = "index"  # what the survey asks for; a rate is tested as it stands


SERIES = {
    "PGDP": Series("P", "GDPCTPI", "gPGDP"),
    "NGDP": Series("NOUTPUT", "GDP", "gNGDP"),
    "RGDP": Series("ROUTPUT", "GDPC1", "gRGDP"),
    "RCONSUM": Series("RCON", "PCECC96", "gRPCE"),
    "RNRESIN": Series("rinvbf", "PNFIC1", "gRBF"),
    "RRESINV": Series("rinvresid", "PRFIC1", "gRRES"),
    "RFEDGOV": Series("rgf", "FGCEC1", "gRGOVF"),
    "RSLGOV": Series("rgsl", "SLCEC1", "gRGOVSL"),
    "INDPROD": Series("ipt", "INDPRO", "gIP"),
    "EMP": Series("employ", "PAYEMS"),
    "CPI": Series("cpi", "CPIAUCSL", "gPCPI", "inflation"),
    "CORECPI": Series("pcpix", "CPILFESL", "gPCPIX", "inflation"),
    "PCE": Series("pcon", "PCEPI", "gPPCE", "inflation"),
    "COREPCE": Series("pconx", "PCEPILFE", "gPPCEX", "inflation"),
    "UNEMP": Series("ruc", "UNRATE", "UNEMP", "rate"),
    "HOUSING": Series("hstarts", "HOUST", "HSTART", "rate"),
    "TBILL": Series("", "TB3MS", kind="rate"),
    "TBOND": Series("", "GS10", kind="rate"),
    "BOND": Series("", "AAA", kind="rate"),
    "BAABOND": Series("", "BAA", kind="rate"),
}
_NAMES = {
    "PGDP": "the GDP price index",
    "NGDP": "nominal GDP",
    "RGDP": "real GDP",
    "RCONSUM": "real consumption",
    "RNRESIN": "real nonresidential investment",
    "RRESINV": "real residential investment",
    "RFEDGOV": "real federal spending",
    "RSLGOV": "real state and local spending",
    "INDPROD": "industrial production",
    "EMP": "payroll employment",
    "CPI": "the CPI",
    "CORECPI": "the core CPI",
    "PCE": "the PCE price index",
    "COREPCE": "the core PCE price index",
    "UNEMP": "the unemployment rate, in percent",
    "HOUSING": "housing starts, in millions a year",
    "TBILL": "the 3-month Treasury bill rate, in percent",
    "TBOND": "the 10-year Treasury yield, in percent",
    "BOND": "the Aaa corporate bond yield, in percent",
    "BAABOND": "the Baa corporate bond yield, in percent",
}


def quarterly_levels(variable: str, folder: Path, file: Path | None, inputs: Inputs) -> Vintages:
    """From the Real-Time Data Set, or else from a `file` of FRED's that has no vintages."""
    series = SERIES[variable]
    from_fred = f"the source's option `outturns` can name a download from FRED that has the column {series.fred}."
    if file is not None:
        table = without_codes(inputs.read(file, [series.fred]))[0]
        levels = read_vintages(table, date_column(table), series.fred, lag=_BY_MID_QUARTER, ledger=inputs.ledger)
        if series.real_time:
            inputs.ledger.warn(f"{file.name} has no vintages, so outcomes and models' inputs are as later revised.")
    elif series.real_time:
        levels = real_time_series(with_neighbours(folder, "realtime"), series.real_time, inputs, f"Or {from_fred}")
    else:
        raise InputError(f"{variable} is not revised, so it has no real-time workbook. Instead, {from_fred}")
    if variable == "HOUSING" and levels.records.value.median() > 100:  # published in thousands, forecast in millions
        levels = levels.with_records(levels.records.assign(value=levels.records.value / 1000))
    return levels.averaged(3)


@dataclass(frozen=True)
class Outcome:
    """What a variable's forecasts are scored against."""

    variable: str
    levels: Vintages
    growth: Growth
    release: int

    def __post_init__(self) -> None:
        if self.release > 1 and not self.levels.is_revised:
            raise InputError(
                f"{self.levels.name} has no vintages, so there is no release {self.release}. Leave it at 1."
            )

    @property
    def is_rate(self) -> bool:
        return SERIES[self.variable].kind == "rate"

    @property
    def description(self) -> str:
        name = _NAMES[self.variable]
        growth = "over four quarters" if self.growth == "year" else "over one quarter, annualized"
        what = f"the quarterly mean of {name}" if self.is_rate else f"the percent growth of {name} {growth}"
        return f"{what}, as of release {self.release}" if self.levels.is_revised else what

    @cached_property
    def vintages(self) -> Vintages:
        if self.is_rate:
            return self.levels
        return self.levels.growth(4) if self.growth == "year" else self.levels.growth(1, annualized=True)

    def columns(self, targets: pd.PeriodIndex) -> dict[str, Floats | pd.DatetimeIndex]:
        """Each target's last day, its outcome, and when that was published."""
        published = mid_quarter(targets + self.release)
        actual = np.where(is_current(self.levels, published), self.vintages.at(targets, published), np.nan)
        return {"target": targets.end_time.normalize(), "actual": actual, "published": published}


def mid_quarter(quarters: pd.PeriodIndex) -> pd.DatetimeIndex:
    """The 15th of each quarter's middle month, which dates both its survey and its vintage."""
    return pd.DatetimeIndex(quarters.start_time + pd.DateOffset(months=1, days=14))
