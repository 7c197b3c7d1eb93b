"""A model economy of firms, year by year. It holds assumptions about behaviour, and no result.

It extends section 2 of "Behavioral Machine Learning? Regularization and Forecast Bias": earnings are a
persistent fundamental plus a transitory shock, and everyone sees the fundamental only through a noisy signal.
Per-share amounts are `size` times a quantity in units of the fundamental's standard deviation.
"""

import numpy as np
import pandas as pd

from fbrun import Floats

PERSISTENCE = 0.9
MEAN_EARNINGS = 2.0
INNOVATION = float(np.sqrt(1 - PERSISTENCE**2))
_NOISE_PERSISTENCE = 0.3
_TRANSITORY = 0.45
COMMON_SHARE = 0.25  # of the innovation's standard deviation, for the average firm
_BURN_IN = 15
_DISCOUNT_RATE = 0.09


def simulate_economy(
    firms: int, first_year: int, last_year: int, random: np.random.Generator, common_share: float = COMMON_SHARE
) -> pd.DataFrame:
    """One row for each firm and fiscal year. A firm that exits is replaced by a new one."""
    state = _entrants(np.arange(firms), random).assign(age=random.integers(0, 20, firms))
    years = []
    for year in range(first_year - _BURN_IN, last_year + 1):
        state = _advance(state, random, common_share)
        if year >= first_year:
            years.append(state.assign(year=year))
        exit_chance = 0.04 + np.where(state.age < 5, 0.04, 0) + np.where(state.eps < 0, 0.10, 0)
        exits = random.random(firms) < exit_chance
        entrants = _entrants(state.firm.max() + 1 + np.arange(exits.sum()), random)
        state = pd.concat([state.loc[~exits, entrants.columns], entrants], ignore_index=True)
    return pd.concat(years, ignore_index=True)


def heavy_tailed(random: np.random.Generator, size: int) -> Floats:
    """Student's t with 4 degrees of freedom, at unit variance."""
    return random.standard_t(4, size) / 2**0.5


def _entrants(ids: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    count = len(ids)
    size = random.lognormal(-0.5, 0.45, count)
    return pd.DataFrame(
        {
            "firm": ids,
            "age": 0,
            "size": size,
            "loading": random.normal(1, 0.5, count),
            "usual_rd": random.lognormal(-3.2, 0.9, count).clip(max=0.5),
            "reports_rd": random.random(count) < 0.85,
            "report_month": random.integers(2, 4, count),
            "fundamental": heavy_tailed(random, count),
            "unit_noise": random.normal(size=count),
            "eps": np.nan,
            "price": np.nan,
            "book": size * MEAN_EARNINGS * random.lognormal(2, 0.3, count),
            "leverage": random.beta(2, 6, count),
        }
    )


def _advance(last: pd.DataFrame, random: np.random.Generator, common_share: float) -> pd.DataFrame:
    count = len(last)
    size = last["size"]

    def normal(spread: float) -> Floats:
        return random.normal(0, spread, count)

    common = common_share * last.loading * random.normal()
    news = INNOVATION * (common + np.sqrt(1 - common_share**2) * heavy_tailed(random, count))
    fundamental = PERSISTENCE * last.fundamental + news
    eps = size * (MEAN_EARNINGS + fundamental + _TRANSITORY * heavy_tailed(random, count))

    age = last.age + 1
    rd = last.usual_rd * np.exp(normal(0.25))
    noise = 0.25 + 0.45 * np.exp(-age / 8) + 2.5 * np.minimum(rd, 0.25)
    unit_noise = _NOISE_PERSISTENCE * last.unit_noise + normal(np.sqrt(1 - _NOISE_PERSISTENCE**2))
    signal = fundamental + noise * unit_noise

    # Managers invest on the signal, and borrow what their earnings do not cover.
    book = np.maximum(0.9 * last.book + 0.6 * eps + 0.3 * size, size)
    investment = 0.06 * np.exp(0.25 * signal.clip(-6, 6) + normal(0.35))
    roa = eps / book * (1 - last.leverage)
    debt_issuance = 0.5 * (investment - 0.6 * roa) + normal(0.03)
    # Investors discount the earnings that they expect, with some error of their own.
    expected = signal / (1 + noise**2) * PERSISTENCE / (1 + _DISCOUNT_RATE - PERSISTENCE)
    price = size * np.maximum(MEAN_EARNINGS / _DISCOUNT_RATE + expected, 2) * np.exp(normal(0.15))
    return last.assign(
        age=age,
        fundamental=fundamental,
        news=news,
        unit_noise=unit_noise,
        noise=noise,
        signal=signal,
        previous_eps=last.eps,
        eps=eps,
        rd=rd.where(last.reports_rd),
        book=book,
        roa=roa,
        investment=investment,
        debt_issuance=debt_issuance,
        leverage=(0.95 * last.leverage + debt_issuance).clip(0, 0.9),
        stock_return=price / last.price - 1,
        price=price,
        report_day=random.integers(1, 26, count),
    )
