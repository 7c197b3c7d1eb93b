"""Random firms, and their implied costs of capital one at a time, from the textbook equations."""

from math import nan, sqrt

import numpy as np
import pandas as pd
from scipy.optimize import brentq


def valuation_sample(rows, seed=0):
    random = np.random.default_rng(seed)
    book = random.lognormal(5, 2, rows)
    roe = random.normal(0.11, 0.07, rows) + random.normal(0.004, 0.01, (5, rows)).cumsum(axis=0)
    return pd.DataFrame(
        {
            "market_equity": book * random.lognormal(0.4, 0.7, rows),
            "book": book * np.where(random.random(rows) < 0.03, -1, 1),
            **{f"e{year + 1}": book * roe[year] * 1.05**year for year in range(5)},
            "payout": random.random(rows) * (random.random(rows) < 0.6),
            "industry_roe": random.uniform(0.08, 0.16, rows),
            "growth": random.uniform(-0.015, 0.05, rows),
        }
    )


def gls_path(firm):
    """Each year's ROE and opening book value."""
    roes, books = [], [firm.book]
    for year, earnings in enumerate((firm.e1, firm.e2, firm.e3, *[None] * 9), start=1):
        roes.append(earnings / books[-1] if year <= 3 else roes[2] + (firm.industry_roe - roes[2]) * (year - 3) / 9)
        books.append(books[-1] * (1 + roes[-1] * (1 - firm.payout)))
    return roes, books[:12]


def gls_value(rate, roes, books):
    residuals = sum((roes[k] - rate) * books[k] / (1 + rate) ** (k + 1) for k in range(11))
    return books[0] + residuals + (roes[11] - rate) * books[11] / (rate * (1 + rate) ** 11)


def ct_path(firm):
    earnings, books = (firm.e1, firm.e2, firm.e3, firm.e4, firm.e5), [firm.book]
    for each in earnings[:4]:
        books.append(books[-1] + each * (1 - firm.payout))
    return earnings, books


def ct_value(rate, earnings, books, growth):
    residuals = [earnings[k] - rate * books[k] for k in range(5)]
    tail = residuals[4] * (1 + growth) / ((rate - growth) * (1 + rate) ** 5)
    return books[0] + sum(residuals[k] / (1 + rate) ** (k + 1) for k in range(5)) + tail


def slow_rates(firm):
    price, dividend, rates = firm.market_equity, firm.payout * firm.e1, dict.fromkeys(("gls", "ct", "mpeg", "oj"), nan)

    def solved(value, lowest, *path):
        try:
            return brentq(lambda rate: value(rate, *path) - price, lowest + 1e-9, 1, xtol=1e-12)
        except ValueError:  # the same sign at both ends
            return nan

    if min((path := gls_path(firm))[1]) > 0:
        rates["gls"] = solved(gls_value, 0, *path)
    if min((path := ct_path(firm))[1]) > 0:
        rates["ct"] = solved(ct_value, max(firm.growth, 0), *path, firm.growth)
    if firm.e2 >= firm.e1 > 0:
        rates["mpeg"] = (dividend + sqrt(dividend**2 + 4 * price * (firm.e2 - firm.e1))) / (2 * price)
    if min(firm.e1, firm.e2, firm.e4) > 0:
        near = ((firm.e3 - firm.e2) / firm.e2 + (firm.e5 - firm.e4) / firm.e4) / 2
        half = (firm.growth + dividend / price) / 2
        if (radicand := half**2 + firm.e1 / price * (near - firm.growth)) >= 0:
            rates["oj"] = half + sqrt(radicand)
    return {name: rate if 0 < rate <= 1 else nan for name, rate in {"gordon": firm.e1 / price, **rates}.items()}
