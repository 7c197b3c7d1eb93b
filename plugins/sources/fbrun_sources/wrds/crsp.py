"""CRSP's monthly file, legacy or CIZ: prices, returns, common stocks, and the share basis at any date."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun import InputError
from fbrun.calendar import MONTHLY
from fbrun_sources.wrds.joins import latest
from fbrun_sources.wrds.layouts import COMMON_STOCK, CRSP_TABLES
from fbrun_sources.wrds.raw import Raw

_LEGACY_NAMES = {
    "mthcaldt": "date",
    "mthret": "ret",
    "mthprc": "prc",
    "mthcumfacshr": "cfacshr",
    "secinfostartdt": "namedt",
    "secinfoenddt": "nameendt",
    "disexdt": "exdt",
    "disfacshr": "facshr",
}
_LEGACY_COMMON_STOCK = {"shrcd": (10, 11), "exchcd": (1, 2, 3)}
_ROUNDING = 0.005  # of a factor
_A_MONTH = pd.Timedelta(days=35)


class Shares:
    """CRSP's share factor on any day: 2 before a 2-for-1 split and 1 after. Its monthly file has only month ends.

    The distributions table dates the splits within their month. If `guess`, an undated split opens its month.
    """

    def __init__(self, monthly: pd.DataFrame, distributions: pd.DataFrame | None, guess: bool) -> None:
        self._guess = guess
        self._last_date = monthly.date.max()
        if distributions is None:
            splits = monthly[["permno", "date"]].head(0).assign(grown=1.0)
        else:
            splits = distributions[(distributions.facshr > -1) & (distributions.facshr != 0)].sort_values("exdt")
            splits = splits.assign(date=splits.exdt, grown=(1 + splits.facshr).groupby(splits.permno).cumprod())
        self._splits = splits[["permno", "date", "grown"]]
        ends = monthly.loc[monthly.cfacshr > 0, ["permno", "date", "cfacshr"]].sort_values("date")
        # `rest` is the factor with the dated splits taken out, so it moves only where a split is undated.
        ends["rest"] = ends.cfacshr * self._grown(ends.permno, ends.date)
        self._ends = ends.assign(next_rest=ends.groupby("permno").rest.shift(-1))

    def at(self, permnos: pd.Series, dates: pd.Series) -> pd.Series:
        """NaN before a stock's listing, after CRSP ends, and within the month of an undated split."""
        end = latest(self._ends, permnos, dates, "date")
        undated = (dates > end.date) & ((end.next_rest / end.rest - 1).abs() > _ROUNDING)
        rest = end.rest.mask(undated, end.next_rest if self._guess else np.nan)
        return (rest / self._grown(permnos, dates)).where(dates <= self._last_date + _A_MONTH)

    def _grown(self, permnos: pd.Series, dates: pd.Series) -> pd.Series:
        """How many shares one has become, through the dated splits so far."""
        return latest(self._splits, permnos, dates, "date").grown.fillna(1)


@dataclass(frozen=True)
class Crsp:
    stocks: pd.DataFrame  # US common stocks' month ends: permno, month, date, ret, prc, siccd
    shares: Shares
    returns: pd.DataFrame  # of every security: permno, month, ret, and any further columns asked for


def crsp_format(raw: Raw) -> str:
    """CIZ if both are there, since it runs later."""
    return "ciz" if raw.files("msf_v2") else "legacy"


def read_crsp(raw: Raw, guess_splits: bool, needing: tuple[str, ...] = (), more: tuple[str, ...] = ()) -> Crsp:
    """The monthly file must have the columns in `needing`. Those in `more` are blank if it lacks them."""
    layout = crsp_format(raw)
    tables = CRSP_TABLES[layout]
    prices = tables.prices
    names = tables.names
    distributions = tables.distributions
    monthly = raw.read(prices, needing=needing, more=more).rename(columns=_LEGACY_NAMES)
    monthly = monthly.assign(**{name: np.nan for name in more if name not in monthly})
    monthly = raw.unique(monthly.assign(month=MONTHLY.period_of(monthly.date)), ["permno", "month"], prices)
    dated = None
    if raw.files(distributions):
        dated = raw.read(distributions).rename(columns=_LEGACY_NAMES)
        dated = raw.unique(dated, ["permno", "exdt", "facshr"], distributions)
    shares = Shares(monthly, dated, guess_splits)

    rules = COMMON_STOCK if layout == "ciz" else _LEGACY_COMMON_STOCK
    codes = [*rules, "siccd"]
    if raw.files(names):
        name = latest(raw.read(names).rename(columns=_LEGACY_NAMES), monthly.permno, monthly.date, "namedt")
        monthly[codes] = name[codes].mask(monthly.date > name.nameendt)
    else:
        absent = [code for code in codes if code not in monthly]
        if absent:
            raise InputError(f"The table {prices} has no {', '.join(absent)}. Export it with them, or add {names}.")
    is_common = np.all([monthly[code].isin(values) for code, values in rules.items()], axis=0)
    # A negative price is a bid-ask midpoint, and a return below -1 is a code for a missing one.
    monthly = monthly.assign(prc=monthly.prc.abs(), ret=monthly.ret.where(monthly.ret >= -1))
    stocks = raw.keep(monthly, is_common, prices, "not a US common stock on the NYSE, AMEX or Nasdaq")
    stocks = raw.keep(stocks, stocks.prc > 0, prices, "no price")
    return Crsp(
        stocks=stocks[["permno", "month", "date", "ret", "prc", "siccd", *needing, *more]],
        shares=shares,
        returns=monthly[["permno", "month", "ret", *needing, *more]],
    )
