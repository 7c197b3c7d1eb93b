"""Stock returns around each June: risk from the months before, and what was earned after."""

import numpy as np
import pandas as pd

from fbrun import Floats
from fbrun_sources.wrds.crsp import Crsp
from fbrun_sources.wrds.delistings import with_delistings
from fbrun_sources.wrds.joins import looked_up
from fbrun_sources.wrds.raw import Raw

HELD = {f"return_{years}": years for years in (1, 2, 3)}
_RISK_MONTHS = 60
_FEWEST_MONTHS = 24


class Returns:
    """Every stock's monthly returns, and those of the value-weighted market."""

    def __init__(self, raw: Raw, crsp: Crsp) -> None:
        monthly = with_delistings(raw, crsp.returns)
        self._first = int(crsp.returns.month.min())
        self._last = int(crsp.returns.month.max())
        self._permnos = pd.Index(monthly.permno.unique())
        self._matrix = np.full((self._last - self._first + 1, len(self._permnos)), np.nan)
        monthly = monthly[monthly.month.between(self._first, self._last)]
        self._matrix[monthly.month - self._first, self._permnos.get_indexer(pd.Index(monthly.permno))] = monthly.ret

        held = crsp.stocks.assign(month=crsp.stocks.month + 1, weight=crsp.stocks.prc * crsp.stocks.shrout)
        held["gain"] = held.weight * looked_up(monthly, held.index, permno=held.permno, month=held.month).ret
        sums = held.dropna(subset="gain").groupby("month")[["gain", "weight"]].sum()
        self._market = (sums.gain / sums.weight).reindex(range(self._first, self._last + 1)).to_numpy()

    def around(self, permnos: pd.Series, junes: pd.Series) -> pd.DataFrame:
        """Each stock's beta and idiosyncratic volatility up to its June, and its buy-and-hold returns from July."""
        measures = pd.DataFrame(np.nan, permnos.index, ["beta", "idiosyncratic_volatility", *HELD])
        for june, listed in permnos.groupby(junes):
            stocks = self._permnos.get_indexer(pd.Index(listed))
            july = int(str(june)) - self._first + 1
            before = slice(max(july - _RISK_MONTHS, 0), july)
            beta, volatility = _market_model(self._matrix[before, stocks], self._market[before])
            held = [self._held(stocks, july, years) for years in HELD.values()]
            measures.loc[listed.index] = np.column_stack([beta, volatility, *held])
        return measures

    def _held(self, stocks: np.ndarray, start: int, years: int) -> Floats:
        """After a delisting, and in any month without a return, the money is in the market."""
        months = slice(start, start + 12 * years)
        if months.stop > len(self._matrix):
            return np.full(len(stocks), np.nan)
        returns = self._matrix[months, stocks]
        returns = np.where(np.isnan(returns), self._market[months, None], returns)
        return np.asarray(np.prod(1 + returns, axis=0) - 1)


def _market_model(returns: Floats, market: Floats) -> tuple[Floats, Floats]:
    """Each column's beta and the standard deviation of its residuals."""
    # Adding 0 times the other spreads its NaNs, so that both have the same months.
    y = np.ma.masked_invalid(returns + 0 * market[:, None])
    x = np.ma.masked_invalid(0 * returns + market[:, None])
    count = y.count(axis=0)
    y = y - y.mean(axis=0)
    x = x - x.mean(axis=0)
    beta = np.ma.masked_where(count < _FEWEST_MONTHS, (x * y).sum(axis=0) / (x * x).sum(axis=0))
    return beta.filled(np.nan), (y - beta * x).std(axis=0, ddof=1).filled(np.nan)
