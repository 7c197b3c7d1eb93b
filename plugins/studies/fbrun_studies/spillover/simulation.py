"""Simulated recommendations, cases and returns, in the layouts that the study reads."""

import numpy as np
import pandas as pd

_BROKERAGES = 80
_CASES = 200
_REACTIONS = np.array([0.02, 0.015, 0, -0.03, -0.04])  # to IBES's codes 1 to 5
_CODE_SHARES = (0.2, 0.25, 0.25, 0.2, 0.1)
_STOCK_DAYS_A_RECOMMENDATION = 12
_QUARTER = 63  # trading days


def simulate(stocks: int, spillover: float, seed: int) -> dict[str, pd.DataFrame]:
    """For three months after a case, prices react less to the brokerage, by the share `spillover`.

    That does not depend on the case's type or the adviser's gender. Each brokerage's standing also drifts from quarter
    to quarter, so its recommendations are not independent.
    """
    random = np.random.default_rng(seed)
    days = pd.bdate_range("2005-01-01", "2017-06-30")
    sizes = random.dirichlet(np.full(_BROKERAGES, 2))
    accused = random.choice(_BROKERAGES, _CASES, p=sizes)
    when = random.choice(np.flatnonzero((days.year >= 2007) & (days.year < 2016)), _CASES)
    standing = random.lognormal(0, 0.15, (_BROKERAGES, len(days) // _QUARTER + 1)).repeat(_QUARTER, axis=1)
    doubted = np.zeros(standing.shape, bool)
    for brokerage, day in zip(accused, when, strict=True):
        doubted[brokerage, day : day + _QUARTER] = True

    count = stocks * len(days) // _STOCK_DAYS_A_RECOMMENDATION
    author = random.choice(_BROKERAGES, count, p=sizes)
    code = random.choice(5, count, p=_CODE_SHARES)
    stock = random.integers(stocks, size=count)
    day = random.integers(len(days) - 1, size=count)
    late = random.random(count) < 0.2
    market = random.normal(0.0003, 0.01, len(days))
    returns = market[:, None] * random.normal(1, 0.3, stocks) + 0.012 * random.standard_t(5, (len(days), stocks))
    influence = standing * np.where(doubted, 1 - spillover, 1)
    reaction_day = np.where(late, day + 1, day)
    np.add.at(returns, (reaction_day, stock), _REACTIONS[code] * influence[author, day])

    permnos = (10_000 + np.arange(stocks)).astype(str)
    numbers = pd.Series(np.arange(_BROKERAGES)).astype("str")
    names = ("Simulated brokerage " + numbers).to_numpy()
    codes = ("SIM" + numbers).to_numpy()
    recommendations = {"permno": permnos[stock], "estimid": codes[author], "ireccd": code + 1, "anndats": days[day]}
    cases = {
        "brokerage": names[accused],
        "date": days[when],
        "type": random.choice(["regulatory", "criminal", "civil"], _CASES, p=(0.65, 0.25, 0.1)),
        "gender": random.choice(["male", "female"], _CASES, p=(0.8, 0.2)),
    }
    return {
        "recommendations": pd.DataFrame(recommendations).assign(anntims=np.where(late, "17:30:00", "09:00:00")),
        "cases": pd.DataFrame(cases),
        "links": pd.DataFrame({"brokerage": names, "estimid": codes}),
        "returns": pd.DataFrame(returns.clip(-0.95), columns=permnos).assign(date=days, vwretd=market),
    }
