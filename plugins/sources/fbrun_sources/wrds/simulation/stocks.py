"""Prices that embed known discount rates, and the statements that go with them.

Investors know each firm's fundamental from the day that it reports, and value its expected earnings at the firm's own
rate. The whole firm also grows by a random factor with mean 1. So a stock's expected return is its rate, and nothing
else predicts it.
"""

import numpy as np
import pandas as pd

from fbrun import Floats
from fbrun_sources.economy import MEAN_EARNINGS, PERSISTENCE

MEAN_RATE = 0.09
_MARKET_RISK = 0.025  # monthly standard deviations
_OWN_RISK = 0.035
_LEAST_VALUE = 1.0  # for a unit of size; a fundamental below about -4.5 would otherwise give none


class Growth:
    """Each firm's scale at each month end, from 1 at its first year end."""

    def __init__(self, years: pd.DataFrame, rates: Floats, random: np.random.Generator) -> None:
        spans = years.groupby("firm").period.agg(["min", "max"])
        self._first = spans["min"].to_numpy() - 3
        lengths = (spans["max"] - spans["min"]).to_numpy() + 28
        self._starts = np.cumsum(lengths) - lengths
        firm = np.repeat(np.arange(len(spans)), lengths)
        month = self._first[firm] + np.arange(len(firm)) - self._starts[firm]
        beta = random.normal(1 + 5 * (rates - MEAN_RATE), 0.3)[firm]
        market = random.normal(0, _MARKET_RISK, np.ptp(month) + 1)[month - month.min()]
        steps = beta * market + random.normal(0, _OWN_RISK, len(firm)) - ((beta * _MARKET_RISK) ** 2 + _OWN_RISK**2) / 2
        totals = np.cumsum(steps)
        self._scale = np.exp(totals - totals[self._starts + 3][firm])

    def at(self, firms: pd.Series, months: pd.Series) -> Floats:
        return np.asarray(self._scale[self._starts[firms] + months.to_numpy(np.int64) - self._first[firms]])


def value(years: pd.DataFrame) -> pd.Series:
    """The present value, at each year's end, of the earnings still to come."""
    unit = MEAN_EARNINGS / years.rate + years.fundamental * PERSISTENCE / (1 + years.rate - PERSISTENCE)
    return years["size"] * unit.clip(lower=_LEAST_VALUE)


def statements(years: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Compustat's items, in millions."""

    def lasting(mean: float, spread: float = 0.3) -> pd.Series:
        """A ratio that differs between firms, and a little between years."""
        usual = random.lognormal(np.log(mean), spread, years.firm.max() + 1)[years.firm]
        return pd.Series(usual * random.lognormal(0, 0.05, len(years)), years.index)

    ib = years.eps * years.outstanding
    ceq = years.book * years.outstanding
    at = ceq / (1 - years.leverage) * 1.25
    debt = 0.8 * at * years.leverage
    sale = at * lasting(1)
    dp = at * lasting(0.04)
    che = at * lasting(0.08)
    rect = at * lasting(0.12)
    invt = at * lasting(0.1)
    txp = at * lasting(0.01)
    ap = at * lasting(0.1)
    working = rect + invt - ap
    accruals = working.groupby(years.firm).diff().fillna(0) - dp
    pays_dividends = years.firm % 8 > 0
    dvt = (ib.clip(lower=0) * lasting(0.8, 0.15).clip(upper=1)).where(pays_dividends, 0)
    items = {"at": at, "lt": at - ceq, "ceq": ceq, "seq": ceq, "ib": ib, "dvt": dvt, "dvc": dvt, "sale": sale, "dp": dp}
    items |= {"che": che, "rect": rect, "invt": invt, "txp": txp, "ap": ap, "dlc": 0.2 * debt, "dltt": 0.8 * debt}
    items |= {"act": che + rect + invt, "lct": 0.2 * debt + txp + ap, "ppegt": at * lasting(0.6)}
    items |= {
        "oancf": (ib - accruals).where(years.year >= 1988),
        "cogs": sale * lasting(0.6, 0.1),
        "xsga": sale * lasting(0.2),
    }
    rare = {name: at * lasting(0.03, 1) for name in ("ivao", "ivst", "pstk", "intan", "xad")}
    rare["spi"] = -0.1 * dp * random.exponential(size=len(years))
    return pd.DataFrame(items | {name: values.mask(random.random(len(years)) < 0.3) for name, values in rare.items()})
