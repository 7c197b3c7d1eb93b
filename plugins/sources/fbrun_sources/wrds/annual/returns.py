"""Stock returns around each June: risk from the months before, and what was earned after."""

import numpy as np
import pandas as pd

from fbrun import Floats
from fbrun_sources.wrds.annual.delistings import with_delistings
from fbrun_sources.wrds.crsp import Crsp
from fbrun_sources.wrds.joins import looked_up
from fbrun_sources.wrds.raw import Raw

HELD = {f"return_{years}": years for years in (1, 2, 3)}
_RISK_MONTHS, _FEWEST_MONTHS = 60, 24


class Returns:
    def __init__(self, raw: Raw, crsp: Crsp) -> None:
        monthly = with_delistings(raw, crsp.returns)
        self._first, self._last = int(crsp.returns.month.min()), int(crsp.returns.month.max())
        self._permnos = pd.Index(monthly.permno.unique())
        self._matrix = np.full((self._last - self._first + 1, len(self._permnos)), np.nan)
        monthly = monthly[monthly.month.between(self._first, self._last)]
        self._matrix[monthly.month - self._first, self._permnos.get_indexer(pd.Index(monthly.permno))] = monthly.ret

        held = crsp.stocks.assign(month=crsp.stocks.month + 1, weight=crsp.stocks.prc * crsp.stocks.shrout)
        held["gain"] = held.weight * looked_up(monthly, held.index, permno=held.permno, month=held.month).ret
        sums = held.dropna(subset="gain").groupby("month")[["gain", "weight"]].sum()
        self._market = (sums.gain / sums.weight).reindex(range(self._first, self._last + 1)).to_numpy()

    def around(self, permnos: pd.Series, junes: pd.Series) -> pd.DataFrame:
        found = pd.DataFrame(np.nan, permnos.index, ["beta", "idiosyncratic_volatility", *HELD])
        for june, own in permnos.groupby(junes):
            stocks, now = self._permnos.get_indexer(pd.Index(own)), int(str(june)) - self._first + 1
            before = slice(max(now - _RISK_MONTHS, 0), now)
            risk = _market_model(self._matrix[before, stocks], self._market[before])
            found.loc[own.index] = np.column_stack(
                [*risk, *(self._held(stocks, now, years) for years in HELD.values())]
            )
        return found

    def _held(self, stocks: np.ndarray, start: int, years: int) -> Floats:
        """After a delisting, and in any month without a return, the money is in the market."""
        months = slice(start, start + 12 * years)
        if months.stop > len(self._matrix):
            return np.full(len(stocks), np.nan)
        own = self._matrix[months, stocks]
        return np.asarray(np.prod(1 + np.where(np.isnan(own), self._market[months, None], own), axis=0) - 1)


def _market_model(returns: Floats, market: Floats) -> tuple[Floats, Floats]:
    y = np.ma.masked_invalid(returns + 0 * market[:, None])
    x = np.ma.masked_invalid(0 * returns + market[:, None])
    y, x, count = y - y.mean(axis=0), x - x.mean(axis=0), y.count(axis=0)
    beta = np.ma.masked_where(count < _FEWEST_MONTHS, (x * y).sum(axis=0) / (x * x).sum(axis=0))
    return beta.filled(np.nan), (y - beta * x).std(axis=0, ddof=1).filled(np.nan)
