"""Data on which a forecaster is rational, or departs from it by a known amount.

A design is a function of a seed, and gives a `Draw`. Its defaults are rational.
"""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import fbrun
from panels import PERSISTENCE, ROLES, Economy, autoregression

YEARS = np.arange(1980, 2080)
QUARTERS = pd.period_range("1950Q1", periods=300, freq="Q").astype(str).to_numpy()
_BURN_IN = 60  # periods dropped, so that states and beliefs have forgotten their start


@dataclass(frozen=True)
class Draw:
    """A forecast table, and what `fbrun.run` needs to read it."""

    table: pd.DataFrame
    horizon: int = 1
    other_roles: dict = field(default_factory=dict)

    def run(self, **settings) -> fbrun.Results:
        roles = ROLES | self.other_roles
        return fbrun.run(self.table, horizons=self.horizon, jobs=1, cache=False, **roles, **settings)


def economy(seed: int, horizon: int = 1, **features) -> Draw:
    return Draw(Economy(**features).panel(seed, horizon), horizon)


def staggered(seed: int, penalty: float = 0.0) -> Draw:
    """Lognormal sizes and unequal loadings. Years end in different quarters, so neighbouring years share shocks."""
    random, firms, years = np.random.default_rng(seed), 300, 8
    last_quarter = random.choice(4, firms, p=[0.15, 0.15, 0.15, 0.55])
    quarterly_shocks = random.normal(size=4 * (years + 3) + 3)
    over_four_quarters = np.convolve(quarterly_shocks, np.full(4, 0.5), "valid")
    common = over_four_quarters.reshape(-1, 4)[:, last_quarter]
    shocks = random.normal(size=common.shape) + 0.5 * random.normal(1, 1, firms) * common
    fundamental = autoregression(shocks, PERSISTENCE)
    size = random.lognormal(0, 1.5, firms)
    outcomes = size * (fundamental + 0.3 * random.normal(size=common.shape))
    table = _forecast_table(size * fundamental / (1 + penalty), outcomes, PERSISTENCE, 1, YEARS)

    year_ends = np.array(["-03-31", "-06-30", "-09-30", "-12-31"])[last_quarter[table.firm]]
    for column in ("origin", "target"):
        table[column] = table[column].astype(str) + year_ends
    return Draw(table)


def own_signals(seed: int, firms: int, periods: int, common: float, own: float = 1.0, sticky: float = 0.0) -> Draw:
    """Each forecaster filters a noisy signal of its own outcome, and sees nothing else.

    `common` and `own` are the shocks' standard deviations. `sticky` is the share by which the Kalman gain is too small.
    """
    random, shape = np.random.default_rng(seed), (_BURN_IN + periods + 3, firms)
    persistence, noise = 0.8, 1.5
    shock_variance = common**2 + own**2
    shocks = common * random.normal(size=(shape[0], 1)) + own * random.normal(size=shape)
    states = _accumulated(shocks, persistence)
    signals = states + noise * random.normal(size=shape)

    prior_variance = shock_variance
    for _ in range(50):  # to the filter's steady state
        gain = prior_variance / (prior_variance + noise**2)
        prior_variance = persistence**2 * (1 - gain) * prior_variance + shock_variance
    beliefs = _filtered(signals, persistence, gain * (1 - sticky))
    dates = QUARTERS if periods > 30 else YEARS
    return Draw(_forecast_table(beliefs[_BURN_IN:], states[_BURN_IN:], persistence, 1, dates))


def survey(seed: int, authors: int = 20, periods: int = 30, sticky: float = 0.0) -> Draw:
    """Many authors forecast one outcome, each from a signal of their own."""
    table = own_signals(seed, authors, periods, common=1, own=0, sticky=sticky).table
    return Draw(table.assign(author=table.firm, firm=0), other_roles={"author": "author"})


def series(
    seed: int, periods: int, horizon: int, persistence: float, volatile: bool = False, sticky: float = 0.0
) -> Draw:
    """One quarterly AR(1). The slope on the revision is sticky / (1 - sticky)."""
    random, shape = np.random.default_rng(seed), (_BURN_IN + periods + horizon + 2, 1)
    shocks = random.normal(size=shape)
    if volatile:  # one standard deviation of log volatility doubles it
        shocks *= 2 ** autoregression(random.normal(size=shape), 0.9)
    states = _accumulated(shocks, persistence)
    beliefs = _filtered(states, persistence, 1 - sticky)
    table = _forecast_table(beliefs[_BURN_IN:], states[_BURN_IN:], persistence, horizon, QUARTERS)
    table[["analyst", "actual"]] += 2  # a mean of 0 would be too kind to the test of an intercept
    return Draw(table, horizon)


def rivals(seed: int, firms: int, periods: int, size_spread: float = 0.0, worse: float = 1.0) -> Draw:
    """Two forecasters add persistent noise of their own to the best forecast. The rival's is `worse` times as large."""
    random, shape = np.random.default_rng(seed), (periods + 3, firms)
    persistence, dates = 0.8, QUARTERS if periods > 30 else YEARS
    size = random.lognormal(0, size_spread, firms)
    states = autoregression(random.normal(size=shape), persistence)

    def forecasts(noise: float) -> pd.DataFrame:
        beliefs = states + noise / persistence * autoregression(random.normal(size=shape), 0.5)
        return _forecast_table(size * beliefs, size * states, persistence, 1, dates)

    table = forecasts(0.3).assign(rival=forecasts(0.3 * worse).analyst)
    return Draw(table, other_roles={"given": ["analyst", "rival"]})


def filings(seed: int, path: Path, slope: float = 0.0) -> Draw:
    """Ridge's forecasts of real firms' net income. Random signs make the errors unpredictable, but keep their sizes."""
    rows = _ridge_forecasts(path)
    signs = np.random.default_rng(seed).choice([-1, 1], len(rows))
    actual = rows.near + signs * (rows.actual - rows.near) + slope * (rows.near - rows.far)
    outcomes = pd.DataFrame({"firm": rows.firm, "target": rows.year, "actual": actual})
    near = outcomes.assign(origin=rows.year - 1, analyst=rows.near)
    far = outcomes.assign(origin=rows.year - 2, analyst=rows.far)
    return Draw(pd.concat([near, far], ignore_index=True))


@cache
def _ridge_forecasts(path: Path) -> pd.DataFrame:
    """One row for each firm and year, with the forecasts from one year before (near) and from two (far)."""
    roles = {"entity": "ticker", "time": "period_end", "outcome": "netIncome"}
    forecasts = fbrun.run(path, forecasters="ridge", tests="cg", jobs=1, cache=False, **roles).forecasts
    ridge = forecasts[forecasts.forecaster == "ridge"]
    wide = ridge.pivot_table(["forecast", "actual"], ["entity", "target"], "horizon").dropna()
    rows = pd.DataFrame({"near": wide.forecast[1], "far": wide.forecast[2], "actual": wide.actual[1]}).reset_index()
    rows["year"] = (rows.target - pd.Timedelta(days=15)).dt.year  # a year of 53 weeks may end in early January
    return rows.rename(columns={"entity": "firm"}).drop_duplicates(["firm", "year"])


def _accumulated(shocks: np.ndarray, persistence: float) -> np.ndarray:
    path = shocks.copy()
    for period in range(1, len(path)):
        path[period] += persistence * path[period - 1]
    return path


def _filtered(signals: np.ndarray, persistence: float, gain: float) -> np.ndarray:
    """Beliefs that move a share `gain` of the way from what was expected to the signal."""
    return _accumulated(gain * signals, persistence * (1 - gain))


def _forecast_table(
    beliefs: np.ndarray, outcomes: np.ndarray, persistence: float, horizon: int, dates: np.ndarray
) -> pd.DataFrame:
    """Forecasts at `horizon`, and those that they revise. The arrays have a row a period, and a column a firm."""
    periods, firms = outcomes.shape
    origin, firm = np.indices((periods - horizon - 1, firms)).reshape(2, -1)
    tables = []
    for ahead in (horizon, horizon + 1):
        columns = {
            "firm": firm,
            "origin": dates[origin],
            "target": dates[origin + ahead],
            "analyst": persistence**ahead * beliefs[origin, firm],
            "actual": outcomes[origin + ahead, firm],
        }
        # The first origin's nearer forecast revises nothing.
        tables.append(pd.DataFrame(columns)[(origin > 0) | (ahead > horizon)])
    return pd.concat(tables, ignore_index=True)
