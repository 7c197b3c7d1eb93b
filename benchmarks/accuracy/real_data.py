"""The data. The default predictors were chosen on the sets marked with a star, and only checked on the others."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from statsmodels import datasets

QUARTERLY = {"entity": "ticker", "time": "period_end", "known_at": "available_date", "duplicates": "first"}
ANNUAL = {"entity": "ticker", "time": "period_end"}
SERIES = {"time": "date", "outcome": "y"}


@dataclass(frozen=True)
class Panel:
    rows: pd.DataFrame  # unique_id, ds and y, with no gaps and one last date
    season: int
    years: int  # the last so many are forecast


def as_filed(folder: Path) -> dict[str, tuple[Any, dict[str, Any]]]:
    """Untouched files, each with its roles alone."""
    quarterly, annual, fred = folder / "sec/quarterly.csv", folder / "sec/annual.csv", _fred(folder)
    inflation, production = (100 * np.log(fred[name]).diff() for name in ("CPIAUCSL", "INDPRO"))
    macro = datasets.macrodata.load_pandas().data
    return {
        "Quarterly net income*": (quarterly, QUARTERLY | {"outcome": "net_income"}),
        "Annual net income*": (annual, ANNUAL | {"outcome": "netIncome"}),
        "Monthly inflation*": _series(inflation),
        "Industrial production*": _series(fred.INDPRO),
        "Its monthly growth*": _series(production),
        "Quarterly capital spending": (quarterly, QUARTERLY | {"outcome": "capex"}),
        "Quarterly book equity": (quarterly, QUARTERLY | {"outcome": "equity"}),
        "Annual operating cash flow": (annual, ANNUAL | {"outcome": "ocf"}),
        "Unemployment rate": _series(fred.UNRATE),
        "Term spread, which crosses zero": _series(fred.T10YFFM),
        "Housing starts": _series(fred.HOUST),
        "Quarterly real GDP": _series(macro.realgdp.set_axis(pd.date_range("1959", periods=len(macro), freq="QS"))),
        "Weekly carbon dioxide": _series(datasets.co2.load_pandas().data.co2),
        "Annual sunspots": _series(datasets.sunspots.load_pandas().data.set_index("YEAR").SUNACTIVITY),
    }


def beside_peers(folder: Path) -> dict[str, Panel]:
    """The peers take neither gaps nor dates of publication, so these are the series that have no gap."""
    filings = pd.read_csv(folder / "sec/quarterly.csv", parse_dates=["period_end"])
    quarters = (filings.period_end - pd.Timedelta(days=15)).dt.to_period("Q").dt.end_time.dt.normalize()
    filings = filings.assign(ds=quarters).drop_duplicates(["ticker", "ds"]).query("ds < '2025'")
    by_firm = filings.pivot(index="ds", columns="ticker")
    fred = _fred(folder).drop(columns=["CPIAUCSL", "INDPRO"])
    fred = fred.set_axis(fred.index + pd.offsets.MonthEnd(0)).loc["1960":"2014"]
    return {
        "Net income*": Panel(_unbroken(by_firm.net_income, 32), season=4, years=5),
        "Book equity": Panel(_unbroken(by_firm.equity, 32), season=4, years=5),
        "FRED-MD's other series*": Panel(_unbroken(fred, 240), season=12, years=10),
    }


def _fred(folder: Path) -> pd.DataFrame:
    table = pd.read_csv(folder / "fred-md/current.csv", skiprows=[1]).dropna(subset="sasdate")
    return table.set_index(pd.to_datetime(table.pop("sasdate"), format="%m/%d/%Y"))


def _series(values: pd.Series) -> tuple[pd.DataFrame, dict[str, Any]]:
    return pd.DataFrame({"date": values.index, "y": values.to_numpy()}), SERIES


def _unbroken(wide: pd.DataFrame, fewest: int) -> pd.DataFrame:
    """Each column since its last gap, if that leaves enough periods."""
    since_last_gap = wide.where(wide[::-1].notna().cummin()[::-1])
    long = since_last_gap.loc[:, since_last_gap.count() >= fewest].rename_axis(index="ds", columns="unique_id")
    return long.unstack().dropna().rename("y").reset_index()
